//! A seller whose ad server, which is in memory, finds things by id and pages. So what grows with history is the SDK's.

use std::collections::HashMap;

use adcp::prelude::*;
use adcp::server::Limits;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

#[derive(Default)]
struct Advertiser {
    /// Each buy's budget, by the number that ends its id.
    buys: Vec<f64>,
    creatives: Vec<CreativeId>,
    created: HashMap<CreativeId, DateTime>,
}

struct Indexed {
    products: Vec<Shared<Product>>,
    advertisers: Mutex<HashMap<String, Advertiser>>,
}

#[derive(Serialize, Deserialize)]
struct Booking;

impl Indexed {
    fn with<T>(&self, cx: &Ctx<Self>, use_it: impl FnOnce(&mut Advertiser) -> T) -> T {
        use_it(self.advertisers.lock().entry(cx.holder()).or_default())
    }

    fn book(&self, cx: &Ctx<Self>) -> CreateMediaBuySuccess {
        let id = self.with(cx, |own| {
            own.buys.push(cx.order().lines().map(|line| line.budget.to_f64()).sum());
            format!("{}_{}", cx.holder(), own.buys.len() - 1)
        });
        let package = Package::new(format!("{id}_0"));
        CreateMediaBuySuccess::new(id, DateTime::now(), 1, [package]).media_buy_status("active")
    }
}

/// The places of one page among `count` things, and how it ends.
fn page(asked: Option<Box<PaginationRequest>>, count: usize) -> (Vec<usize>, PaginationResponse) {
    let asked = asked.unwrap_or_default();
    let from = asked.cursor.and_then(|cursor| cursor.parse().ok()).unwrap_or(0);
    let end = count.min(from + asked.max_results.unwrap_or(50) as usize);
    let mut paged = PaginationResponse::new(end < count);
    paged.cursor = (end < count).then(|| end.to_string());
    ((from..end).collect(), paged)
}

#[adcp::platform(jobs(Booking))]
impl Platform for Indexed {
    type Upstream = NoUpstream;

    async fn resolve(&self, _: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        let id = if let Some(AccountKey::Id(id)) = key { id.as_str() } else { "home" };
        Ok(Account::new(id, Mode::Live, ()))
    }
}

#[adcp::platform]
impl Resume<Booking> for Indexed {
    async fn resume(&self, _: Booking, cx: &Ctx<Self>) -> Reply<CreateMediaBuy> {
        done(self.book(cx))
    }
}

#[adcp::platform]
impl Sales for Indexed {
    async fn get_products(&self, _: GetProductsRequest, _: &Ctx<Self>) -> Reply<GetProducts> {
        done(GetProductsResponse::new().products(self.products.clone()).cache_scope("public"))
    }

    async fn create_media_buy(
        &self,
        ask: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        if ask.name.as_deref() == Some("later") { cx.defer(Booking) } else { done(self.book(cx)) }
    }

    /// It is only asked for a new name, which the SDK keeps.
    async fn update_media_buy(
        &self,
        ask: UpdateMediaBuyRequest,
        _: &Ctx<Self>,
    ) -> Reply<UpdateMediaBuy> {
        done(UpdateMediaBuySuccess::new(ask.media_buy_id, 1))
    }

    async fn get_media_buys(
        &self,
        ask: GetMediaBuysRequest,
        cx: &Ctx<Self>,
    ) -> Reply<GetMediaBuys> {
        done(self.with(cx, |own| {
            let number = |id: &MediaBuyId| id.strip_prefix(&cx.holder())?.get(1..)?.parse().ok();
            let (places, paged) = match &ask.media_buy_ids {
                Some(ids) => {
                    (ids.iter().filter_map(number).collect(), PaginationResponse::new(false))
                }
                None => page(ask.pagination, own.buys.len()),
            };
            let state = |at: usize| {
                let (id, budget) = (format!("{}_{at}", cx.holder()), *own.buys.get(at)?);
                let package = PackageState::new(format!("{id}_0")).budget(budget);
                Some(MediaBuyState::new(id, "active", "EUR", budget, None, 1, [package]))
            };
            GetMediaBuysResponse::new(places.into_iter().filter_map(state)).pagination(paged)
        }))
    }

    async fn get_media_buy_delivery(
        &self,
        ask: GetMediaBuyDeliveryRequest,
        _: &Ctx<Self>,
    ) -> Reply<GetMediaBuyDelivery> {
        done(crate::wide::delivery(ask))
    }
}

#[adcp::platform]
impl Creative for Indexed {
    async fn sync_creatives(
        &self,
        ask: SyncCreativesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<SyncCreatives> {
        let store = |creative: CreativeToSync| {
            let id = creative.creative_id;
            let is_new = self.with(cx, |own| {
                let is_new = own.created.insert(id.clone(), DateTime::now()).is_none();
                own.creatives.extend(is_new.then(|| id.clone()));
                is_new
            });
            SyncedCreative::new(id, if is_new { "created" } else { "updated" }).status("approved")
        };
        done(SyncCreativesSuccess::new(ask.creatives.into_iter().flatten().map(store)))
    }

    async fn list_creatives(
        &self,
        ask: ListCreativesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<ListCreatives> {
        done(self.with(cx, |own| {
            let (ids, paged) = match ask.filters.and_then(|filters| filters.creative_ids) {
                Some(ids) => (ids, PaginationResponse::new(false)),
                None => {
                    let (places, paged) = page(ask.pagination, own.creatives.len());
                    (places.into_iter().map(|at| own.creatives[at].clone()).collect(), paged)
                }
            };
            let row = |id: CreativeId| {
                let at = own.created.get(&id)?;
                Some(ListedCreative::new(id, "Spring", "approved", at.clone(), at.clone()))
            };
            let summary = CreativeQuerySummary::new(own.creatives.len() as i64, 0);
            ListCreativesResponse::new(summary, paged, ids.into_iter().filter_map(row))
        }))
    }
}

pub async fn serve(port: u16, store: &str) -> Result<()> {
    let products =
        (0..2).map(|index| Product::from_value(&crate::inputs::product(index)).map(Into::into));
    let seller =
        Indexed { products: products.collect::<Result<_, _>>()?, advertisers: Mutex::default() };
    Server::new(seller, ApiKeys::new().key("test-token", Caller::new("buyer")))
        .limits(Limits::default().without_rates())
        .store_url(store)
        .serve(port)
        .await
}
