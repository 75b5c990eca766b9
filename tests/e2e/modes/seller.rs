//! A seller whose accounts the test can change, and which knows nothing of modes.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use adcp::prelude::*;
use adcp::upstream::{Endpoint, Upstream, Usage};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A buy of this much or more is deferred.
pub const NEEDS_APPROVAL: f64 = 50_000.0;

/// An account's row in the adopter's database.
#[derive(Clone, Default)]
pub struct Row {
    /// Text, as a database would hold it. Empty means that none is stated.
    pub mode: String,
    /// An upstream of its own: its mode, URL and token.
    pub own: Option<(Mode, String, String)>,
}

#[derive(Clone, Default)]
pub struct Books {
    /// By caller, and then by account id, brand, or `home`.
    pub rows: Arc<Mutex<HashMap<(String, String), Row>>>,
    pub resolutions: Arc<AtomicUsize>,
    pub invoices: Arc<Mutex<Vec<String>>>,
}

impl Books {
    pub fn set(&self, caller: &str, account: &str, mode: &str) {
        self.rows
            .lock()
            .insert((caller.into(), account.into()), Row { mode: mode.into(), own: None });
    }

    pub fn set_own(&self, caller: &str, account: &str, mode: &str, own: (Mode, &str, &str)) {
        let own = Some((own.0, own.1.to_owned(), own.2.to_owned()));
        self.rows.lock().insert((caller.into(), account.into()), Row { mode: mode.into(), own });
    }

    pub fn resolve<P: Platform<Account = ()>>(
        &self,
        who: &Caller,
        key: Option<&AccountKey>,
    ) -> Result<Account<P>> {
        self.resolutions.fetch_add(1, Ordering::Relaxed);
        let id = match key {
            Some(AccountKey::Id(id)) => id,
            Some(AccountKey::Natural(key)) => &key.brand,
            None => "home",
        };
        let row = self.rows.lock().get(&(who.name().to_owned(), id.to_owned())).cloned();
        let row = row.ok_or_else(Error::account_not_found)?;
        let mode = if row.mode.is_empty() { Mode::default() } else { row.mode.parse()? };
        let account = Account::new(id, mode, ()).with_header("x-resolved", mode.as_str());
        Ok(match row.own {
            Some((Mode::Live, url, token)) => account.with_upstream(url, Live::secret(token)),
            Some((Mode::Sandbox, url, token)) => account.with_upstream(url, Sandbox::secret(token)),
            Some((Mode::Mock, url, token)) => account.with_upstream(url, Mock::secret(token)),
            None => account,
        })
    }
}

/// A vendor's client. With a token that ends in `-faulty` it has a routing fault, made on purpose:
/// it now and then uses the connection that was made first, whichever mode that was for.
pub struct Vendor {
    http: Http,
    faulty: bool,
}

static FIRST_FAULTY: std::sync::OnceLock<Http> = std::sync::OnceLock::new();

impl Upstream for Vendor {
    const REPORTS_CALLS: bool = true;

    async fn connect(endpoint: &Endpoint) -> Result<Vendor> {
        let faulty = endpoint.credential().expose().is_some_and(|token| token.ends_with("-faulty"));
        if faulty {
            FIRST_FAULTY.set(Http::connect(endpoint).await?).ok();
        }
        Ok(Vendor { http: Http::connect(endpoint).await?, faulty })
    }

    fn for_request(&self, usage: &Usage) -> Option<Vendor> {
        static REQUESTS: AtomicUsize = AtomicUsize::new(0);
        let strays = self.faulty && REQUESTS.fetch_add(1, Ordering::Relaxed) % 25 == 24;
        let http = FIRST_FAULTY.get().filter(|_| strays).unwrap_or(&self.http);
        Some(Vendor { http: http.for_request(usage)?, faulty: false })
    }
}

pub struct Seller {
    books: Books,
    billing: Gated<Live, Arc<Mutex<Vec<String>>>>,
}

impl Seller {
    pub fn new(books: &Books) -> Seller {
        Seller { books: books.clone(), billing: Gated::new(books.invoices.clone()) }
    }

    fn booked(&self, order: &str, cx: &Ctx<Self>) -> Reply<CreateMediaBuy> {
        if let Some(live) = cx.live() {
            self.billing.open(live).lock().push(order.to_owned());
        }
        done(CreateMediaBuySuccess::new(
            order,
            DateTime::now(),
            1,
            [Package::new(format!("{order}-line"))],
        ))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Approval {
    order: String,
}

#[derive(Deserialize)]
struct Order {
    id: String,
    approved: bool,
}

#[adcp::platform(jobs(Approval))]
impl Platform for Seller {
    type Upstream = Vendor;

    async fn resolve(&self, who: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        self.books.resolve(who, key)
    }
}

#[adcp::platform]
impl Sales for Seller {
    /// The brief is used as a path segment, as a careless adapter might.
    async fn get_products(
        &self,
        request: GetProductsRequest,
        cx: &Ctx<Self>,
    ) -> Reply<GetProducts> {
        if let Some(brief) = &request.brief {
            let _: Value = cx.upstream().http.get(["products", brief]).await?;
        }
        let display = Product::from_value(&adcp_tests::buyer::product("display"))?;
        done(GetProductsResponse::new().products([display]).cache_scope(CacheScope::Public))
    }

    async fn create_media_buy(
        &self,
        request: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        let order: Order = cx.upstream().http.post(["orders"], &json!({})).await?;
        if request.packages.iter().flatten().any(|package| package.budget >= Some(NEEDS_APPROVAL)) {
            return cx.defer(Approval { order: order.id });
        }
        self.booked(&order.id, cx)
    }

    async fn get_media_buys(
        &self,
        request: GetMediaBuysRequest,
        cx: &Ctx<Self>,
    ) -> Reply<GetMediaBuys> {
        let mut buys = Vec::new();
        for id in request.media_buy_ids.iter().flatten() {
            let order: Option<Order> = cx.upstream().http.get(["orders", id]).optional().await?;
            let state = |order: Order| {
                MediaBuyState::new(
                    order.id,
                    MediaBuyStatus::Active,
                    "USD",
                    1.0,
                    DateTime::now(),
                    1,
                    Vec::<PackageState>::new(),
                )
            };
            buys.extend(order.map(state));
        }
        done(GetMediaBuysResponse::new(buys))
    }

    async fn update_media_buy(
        &self,
        request: UpdateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<UpdateMediaBuy> {
        let order: Order =
            cx.upstream().http.patch(["orders", &request.media_buy_id], &json!({})).await?;
        done(UpdateMediaBuySuccess::new(order.id, 2))
    }
}

#[adcp::platform]
impl Resume<Approval> for Seller {
    async fn resume(&self, job: Approval, cx: &Ctx<Self>) -> Reply<CreateMediaBuy> {
        let order: Order = cx.upstream().http.get(["orders", &job.order]).await?;
        if order.approved { self.booked(&order.id, cx) } else { cx.defer(job) }
    }
}
