//! Vendors' clients, and what `Http` keeps of a response.

use std::io::Write as _;
use std::sync::Arc;
use std::time::Duration;

use adcp::prelude::*;
use adcp::upstream::{Endpoint, Upstream, Usage};
use axum::routing::{get, post};
use parking_lot::Mutex;

use super::*;

/// A client that has a copy for each request, and announces its calls only if it `REPORTS`.
struct Vendor<const REPORTS: bool>(Usage);

impl<const REPORTS: bool> Upstream for Vendor<REPORTS> {
    const REPORTS_CALLS: bool = REPORTS;

    async fn connect(_: &Endpoint) -> Result<Self> {
        Ok(Vendor(Usage::default()))
    }

    fn for_request(&self, usage: &Usage) -> Option<Self> {
        Some(Vendor(usage.clone()))
    }
}

/// A buy's name says how its one call ends. It counts the calls that may have booked.
#[derive(Clone, Default)]
struct Plain<const REPORTS: bool>(Arc<Mutex<usize>>);

#[adcp::platform(domains(Sales))]
impl<const REPORTS: bool> Platform for Plain<REPORTS> {
    type Upstream = Vendor<REPORTS>;

    async fn resolve(&self, _: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        Ok(Account::new("main", Mode::Mock, ()))
    }
}

#[adcp::platform]
impl<const REPORTS: bool> Sales for Plain<REPORTS> {
    async fn create_media_buy(
        &self,
        req: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        let (usage, busy) = (&cx.upstream().0, Error::new(ErrorCode::RateLimited, "busy"));
        match req.name.as_deref() {
            Some("busy read") => usage.read("getForecast").await?.wrote_nothing(),
            Some("busy write") => {
                usage.write("createOrders").await?.payload(&json!({ "budget": 7 })).wrote_nothing()
            }
            Some("says so") => return Err(busy.wrote_nothing()),
            _ if REPORTS => usage.write("createOrders").await?.may_have_written(),
            _ => {}
        }
        *self.0.lock() += usize::from(req.name.as_deref() == Some("lost"));
        Err(busy)
    }
}

/// The codes that two attempts at each of these buys get.
async fn codes<const REPORTS: bool>(names: &[&str]) -> (Vec<String>, Buyer, Spawned) {
    let (seller, keys) = (Plain::<REPORTS>::default(), ApiKeys::new().key("a", Caller::new("a")));
    let agent = Server::new(seller.clone(), keys)
        .mock("http://vendor.example/api", Mock::secret("key"))
        .spawn()
        .await
        .unwrap();
    let (buyer, mut codes) = (Buyer::new(agent.url(), "a"), Vec::new());
    for name in names {
        let request = order(name, 1, json!({}));
        buyer.create(&request).await;
        codes.push(code(&buyer.create(&request).await).to_owned());
    }
    assert_eq!(*seller.0.lock(), 1, "a lost write is not sent again");
    (codes, buyer, agent)
}

#[tokio::test]
async fn any_use_of_a_client_is_a_possible_write_unless_its_error_says_otherwise() {
    assert_eq!(
        codes::<false>(&["lost", "says so"]).await.0,
        ["IDEMPOTENCY_IN_FLIGHT", "RATE_LIMITED"]
    );
}

#[tokio::test]
async fn a_client_that_reports_its_calls_frees_the_key_and_records_its_traffic() {
    let (codes, buyer, _agent) = codes::<true>(&["busy write", "busy read", "lost"]).await;
    assert_eq!(codes, ["RATE_LIMITED", "RATE_LIMITED", "IDEMPOTENCY_IN_FLIGHT"]);
    let ask = json!({ "account": { "account_id": "main", "sandbox": true }, "scenario": "query_upstream_traffic", "params": {} });
    let traffic = buyer.call("comply_test_controller", &ask).await;
    let first = &traffic["recorded_calls"][0];
    assert_eq!(
        (&first["path"], &first["payload"]),
        (&json!("/api/createOrders"), &json!({ "budget": 7 })),
        "{traffic}"
    );
}

/// Makes a write outside its steps, or its steps out of the attribute's sight.
struct Careless;

#[adcp::platform]
impl Platform for Careless {
    async fn resolve(&self, _: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        Ok(Account::new("main", Mode::Live, ()))
    }
}

async fn hidden_step(cx: &Ctx<Careless>) -> Result<usize> {
    cx.step("order", || cx.upstream().post(["create_order"], &json!({}))).await
}

#[adcp::platform]
impl Sales for Careless {
    #[steps]
    async fn create_media_buy(
        &self,
        _: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        let order: usize = cx.upstream().post(["create_order"], &json!({})).await?;
        done(CreateMediaBuySuccess::new(order.to_string(), DateTime::now(), 1, [Package::new("1")]))
    }

    async fn update_media_buy(
        &self,
        _: UpdateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<UpdateMediaBuy> {
        done(UpdateMediaBuySuccess::new(hidden_step(cx).await?.to_string(), 1))
    }
}

async fn careless(upstream: &str) -> Spawned {
    let keys = ApiKeys::new().key("a", Caller::new("a"));
    Server::new(Careless, keys).live(upstream, Live::secret("key")).spawn().await.unwrap()
}

#[tokio::test]
async fn a_handler_that_could_not_be_run_again_safely_writes_nothing() {
    let ads = AdServer::start().await;
    let agent = careless(&ads.url).await;
    let buyer = Buyer::new(agent.url(), "a");
    assert_eq!(code(&buyer.create(&order("buy", 1, json!({}))).await), "CONFIGURATION_ERROR");
    let paused = buyer.call("update_media_buy", &update(0, json!({ "paused": true }))).await;
    assert_eq!((code(&paused), ads.orders().len()), ("CONFIGURATION_ERROR", 0));
}

#[tokio::test]
async fn http_keeps_a_soap_fault_and_reads_a_date_and_gzip() {
    const FAULT: &str = "<soap:Fault>QuotaError.EXCEEDED_QUOTA</soap:Fault>";
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    zipped.write_all(b"[1, 2]").unwrap();
    let zipped = zipped.finish().unwrap();
    let busy = (
        axum::http::StatusCode::TOO_MANY_REQUESTS,
        [("retry-after", "Fri, 31 Dec 2100 23:59:59 GMT")],
    );
    let router = axum::Router::new()
        .route("/soap", post((axum::http::StatusCode::INTERNAL_SERVER_ERROR, FAULT)))
        .route("/busy", get(busy))
        .route("/zipped", get(([("content-encoding", "gzip")], zipped)));
    let agent = careless(&serve(|_| router).await).await;
    let cx = agent.contexts().open::<Careless>(&Caller::new("a"), None).await.unwrap();
    let http = cx.upstream();

    let fault = http.post::<()>(["soap"], &()).await.unwrap_err();
    assert_eq!(fault.upstream_bytes(), Some(FAULT.as_bytes()));
    assert!(!fault.to_value().to_string().contains("Quota"));
    assert_eq!(
        http.get::<()>(["busy"]).await.unwrap_err().retry_delay(),
        Some(Duration::from_secs(3600))
    );
    assert_eq!(http.get::<Vec<u8>>(["zipped"]).await.unwrap(), [1, 2]);
}
