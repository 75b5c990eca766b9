//! A seller with no upstream, whose books a test can read and change.

use std::collections::HashMap;
use std::sync::Arc;

use adcp::platform::Provision;
use adcp::prelude::*;
use adcp::server::Spawned;
use parking_lot::Mutex;
use serde_json::{Value, json};

/// What the seller knows, and what it has been asked.
#[derive(Debug, Default)]
pub struct Books {
    /// Its products.
    pub products: Vec<Value>,
    /// Its formats.
    pub formats: Vec<Value>,
    /// The status of a brand's accounts, if not active. A brand under `.new` has none until it is provisioned.
    pub statuses: HashMap<String, &'static str>,
    /// What each package has spent. With none, delivery cannot be read.
    pub spend: Option<f64>,
    /// Whether it panics once it has booked a buy.
    pub crashes: bool,
    /// Whether each buy waits for its staff.
    pub asks_staff: bool,
    /// Each change that reached it: the tool, the mode and the request.
    pub calls: Vec<(&'static str, Mode, Value)>,
}

/// The seller. Clones share their books.
#[derive(Clone, Debug, Default)]
pub struct Shop(pub Arc<Mutex<Books>>);

impl Shop {
    /// A server whose callers `live`, `other` and `mock` have their names as bearers. The caller
    /// `passthrough` may choose only operator billing.
    pub fn server(&self) -> Server<Shop> {
        let keys = ["live", "other", "mock"]
            .into_iter()
            .fold(ApiKeys::new(), |keys, name| keys.key(name, Caller::new(name)));
        let passthrough = Caller::new("passthrough").with("billing", ["operator"]);
        Server::new(self.clone(), keys.key("passthrough", passthrough))
            .capabilities(json!({ "media_buy": { "buying_modes": ["brief", "wholesale"] } }))
    }

    /// The requests of `tool` that reached the seller.
    pub fn calls(&self, tool: &str) -> Vec<Value> {
        let books = self.0.lock();
        books
            .calls
            .iter()
            .filter(|(name, ..)| *name == tool)
            .map(|(.., request)| request.clone())
            .collect()
    }

    fn log(&self, tool: &'static str, mode: Mode, request: &impl Wire) -> usize {
        let calls = &mut self.0.lock().calls;
        calls.push((tool, mode, request.to_value()));
        calls.len()
    }
}

/// A reference to the account of a brand.
pub fn account(brand: &str) -> Value {
    json!({ "brand": { "domain": brand }, "operator": "agency.example" })
}

/// Calls a tool as `caller`, with a new idempotency key, and gives the answer or error as it came.
pub async fn call(agent: &Spawned, caller: &str, tool: &str, mut request: Value) -> Value {
    if request.get("idempotency_key").is_none() {
        request["idempotency_key"] = format!("key-{:032x}", fastrand::u128(..)).into();
    }
    let client = Client::mcp(agent.url()).expect("a valid URL").bearer(caller);
    let answer = client.call_raw(tool, &request).await.expect("the agent answers");
    answer.data.unwrap_or(answer.body)
}

fn made<W: Wire>(value: Value) -> Result<W> {
    Ok(W::from_value(&value)?)
}

fn packages(buy: usize, count: usize) -> Value {
    (0..count).map(|index| json!({ "package_id": format!("pkg-{buy}-{index}") })).collect()
}

#[adcp::platform]
impl Platform for Shop {
    type Upstream = NoUpstream;

    async fn resolve(&self, who: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        let mode = match who.name() {
            "mock" => Mode::Mock,
            _ if key.is_some_and(AccountKey::wants_sandbox) => Mode::Sandbox,
            _ => Mode::Live,
        };
        let key = match key {
            None => return Ok(Account::new(format!("home-{}", who.name()), mode, ())),
            Some(AccountKey::Id(_)) => return Err(Error::account_not_found()),
            Some(AccountKey::Natural(key)) => key,
        };
        let status = self.0.lock().statuses.get(&key.brand).copied();
        let status = status
            .or((!key.brand.ends_with(".new")).then_some("active"))
            .ok_or_else(Error::account_not_found)?;
        let mode = if key.brand == "always-live.example" { Mode::Live } else { mode };
        Ok(Account::new(key.stable_id(who.name()), mode, ()).with_status(status.into()))
    }

    async fn provision(&self, _: &Caller, asked: &Provision<'_>) -> Result<bool> {
        if let (AccountKey::Natural(key), None, false) = (asked.key, asked.mode, asked.dry_run) {
            self.log("provision", Mode::Live, asked.entry);
            self.0.lock().statuses.insert(key.brand.clone(), "pending_approval");
        }
        Ok(asked.mode.is_none())
    }
}

#[adcp::platform]
impl Accounts for Shop {
    async fn report_usage(&self, req: ReportUsageRequest, cx: &Ctx<Self>) -> Reply<ReportUsage> {
        self.log("report_usage", cx.mode(), &req);
        let foreign = req.usage.iter().enumerate().filter(|(_, record)| record.currency != "USD");
        let errors: Vec<_> = foreign
            .map(|(index, _)| {
                Error::invalid(format!("/usage/{index}/currency"), "not USD").to_value()
            })
            .collect();
        done(made::<ReportUsageResponse>(
            json!({ "accepted": req.usage.len() - errors.len(), "errors": errors }),
        )?)
    }
}

#[adcp::platform]
impl Sales for Shop {
    async fn get_products(&self, _: GetProductsRequest, _: &Ctx<Self>) -> Reply<GetProducts> {
        let products = self.0.lock().products.clone();
        done(made::<GetProductsResponse>(
            json!({ "products": products, "cache_scope": "account" }),
        )?)
    }

    async fn create_media_buy(
        &self,
        req: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        if self.0.lock().asks_staff {
            cx.approval(&req, "Every buy is reviewed").await?;
        }
        let buy = self.log("create_media_buy", cx.mode(), &req);
        assert!(!self.0.lock().crashes, "the shop was told to crash");
        done(made::<CreateMediaBuySuccess>(json!({
            "media_buy_id": format!("buy-{buy}"), "media_buy_status": "active", "revision": 1,
            "confirmed_at": DateTime::now(), "packages": packages(buy, req.packages.unwrap_or_default().len()),
        }))?)
    }

    #[applies(new_packages)]
    async fn update_media_buy(
        &self,
        req: UpdateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<UpdateMediaBuy> {
        let change = self.log("update_media_buy", cx.mode(), &req);
        for package in req.packages.iter().flatten() {
            let terms =
                cx.agreed_terms(&req.media_buy_id, &package.package_id).await?.unwrap_or_default();
            self.log("agreed_terms", cx.mode(), &terms.members());
        }
        let added = packages(change, req.new_packages.unwrap_or_default().len());
        done(made::<UpdateMediaBuySuccess>(
            json!({ "media_buy_id": req.media_buy_id, "revision": 1, "affected_packages": added }),
        )?)
    }

    async fn get_media_buy_delivery(
        &self,
        req: GetMediaBuyDeliveryRequest,
        _: &Ctx<Self>,
    ) -> Reply<GetMediaBuyDelivery> {
        let spend = self.0.lock().spend.ok_or_else(|| Error::internal("reports are down"))?;
        let rows = req.media_buy_ids.iter().flatten().map(|id| {
            let row = |index| json!({
                "package_id": format!("{}-{index}", id.replace("buy", "pkg")), "spend": spend,
                "pricing_model": "cpm", "rate": 12.5, "currency": "USD",
            });
            json!({ "media_buy_id": id, "status": "active", "totals": { "spend": spend * 2.0 }, "by_package": [row(0), row(1)] })
        });
        let period = json!({ "start": DateTime::now(), "end": DateTime::now() });
        let report = json!({ "reporting_period": period, "currency": "USD", "media_buy_deliveries": Vec::from_iter(rows) });
        done(made::<GetMediaBuyDeliveryResponse>(report)?)
    }
}

#[adcp::platform]
impl Creative for Shop {
    async fn list_creative_formats(
        &self,
        _: ListCreativeFormatsRequest,
        _: &Ctx<Self>,
    ) -> Reply<ListCreativeFormats> {
        done(made::<ListCreativeFormatsResponse>(json!({ "formats": self.0.lock().formats }))?)
    }

    async fn sync_creatives(
        &self,
        req: SyncCreativesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<SyncCreatives> {
        self.log("sync_creatives", cx.mode(), &req);
        let rows = req.creatives.iter().flatten().map(|own| json!({ "creative_id": own.creative_id, "action": "created", "status": "approved" }));
        done(made::<SyncCreativesSuccess>(json!({ "creatives": Vec::from_iter(rows) }))?)
    }
}
