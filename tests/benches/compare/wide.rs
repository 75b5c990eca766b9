//! A seller for the rows that `bench_seller` has no tools for.

use std::collections::HashMap;

use adcp::prelude::*;
use adcp::server::{Limits, RequestSigning};
use adcp::store::Store;
use adcp::wire::signing::{Jwk, Keyring};

struct Wide {
    /// Each account's own credential for the upstream.
    tokens: HashMap<String, String>,
    products: Vec<Product>,
}

#[adcp::platform]
impl Platform for Wide {
    async fn resolve(&self, _: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        let id = if let Some(AccountKey::Id(id)) = key { id.as_str() } else { "acc_0" };
        let token = self.tokens.get(id).ok_or_else(Error::account_not_found)?;
        Ok(Account::<Self>::new(id, Mode::Live, ()).with_secret(Live::secret(token)))
    }
}

#[adcp::platform]
impl Sales for Wide {
    async fn get_products(&self, ask: GetProductsRequest, cx: &Ctx<Self>) -> Reply<GetProducts> {
        let brief = ask.brief.unwrap_or_default();
        let products = match brief.strip_prefix("upstream ") {
            Some(delay) => cx.upstream().get(["after", delay]).await?,
            None => self.products[..brief.parse().unwrap_or(self.products.len())].to_vec(),
        };
        done(GetProductsResponse::new().products(products).cache_scope("public"))
    }

    async fn create_media_buy(
        &self,
        _: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        let id = format!("mb_{:x}", fastrand::u64(..));
        let packages = (0..cx.order().lines().count()).map(|at| Package::new(format!("{id}_{at}")));
        let made = CreateMediaBuySuccess::new(id.as_str(), DateTime::now(), 1, packages);
        done(made.media_buy_status(MediaBuyStatus::PendingCreatives))
    }

    async fn get_media_buy_delivery(
        &self,
        ask: GetMediaBuyDeliveryRequest,
        _: &Ctx<Self>,
    ) -> Reply<GetMediaBuyDelivery> {
        done(delivery(ask))
    }

    async fn sync_audiences(
        &self,
        ask: SyncAudiencesRequest,
        _: &Ctx<Self>,
    ) -> Reply<SyncAudiences> {
        done(SyncAudiencesSuccess::new(ask.audiences.iter().flatten().map(|audience| {
            SyncedAudience::new(audience.audience_id.as_str(), "updated")
                .uploaded_count(audience.add.as_ref().map_or(0, Vec::len) as i64)
        })))
    }
}

#[adcp::platform]
impl Creative for Wide {
    async fn sync_creatives(
        &self,
        ask: SyncCreativesRequest,
        _: &Ctx<Self>,
    ) -> Reply<SyncCreatives> {
        let creatives = ask.creatives.into_iter().flatten();
        done(SyncCreativesSuccess::new(
            creatives.map(|creative| SyncedCreative::new(creative.creative_id, "created")),
        ))
    }
}

/// A week's report of each buy that is asked for.
pub fn delivery(ask: GetMediaBuyDeliveryRequest) -> GetMediaBuyDeliveryResponse {
    let row = |id: MediaBuyId| {
        let package = PackageDelivery::new(format!("{id}_0"), 412.5, "cpm", 8.25, "EUR");
        let totals = MediaBuyDeliveryTotals::new().impressions(50_000).spend(412.5);
        MediaBuyDelivery::new(id, "active", totals, [package.impressions(50_000)])
    };
    let period = ReportingPeriod::new("2099-03-01T00:00:00Z", "2099-03-08T00:00:00Z");
    let rows = ask.media_buy_ids.into_iter().flatten().map(row);
    GetMediaBuyDeliveryResponse::new(period, rows).currency("EUR")
}

/// `arguments` are the upstream's URL, the number of accounts, the buyer's public key or `null`, and the store's URL.
pub async fn serve(port: u16, arguments: &[String]) -> Result<()> {
    let [upstream, accounts, key, store] = arguments else { panic!("expected four arguments") };
    let account = |index: usize| (format!("acc_{index}"), format!("token-{index}"));
    let tokens = (0..=accounts.parse().expect("a count")).map(account).collect();
    let products = (0..50).map(|index| Product::from_value(&crate::inputs::product(index)));
    let seller = Wide { tokens, products: products.collect::<Result<_, _>>()? };
    let keys = ApiKeys::new().key("test-token", Caller::new("buyer"));
    let mut server = Server::new(seller, keys.key("heavy-token", Caller::new("heavy")))
        .live(upstream, Live::secret("shared"))
        .public_url(format!("http://127.0.0.1:{port}"))
        .limits(Limits::default().without_rates())
        .store(Store::open(store).await?);
    if let Some(key) = serde_json::from_str::<Option<Jwk>>(key)? {
        server = server.request_signing(RequestSigning::new(Keyring::new().pin("buyer", key)));
    }
    server.serve(port).await
}
