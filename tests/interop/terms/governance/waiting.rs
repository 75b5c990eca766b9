//! Buys that wait for staff or are interrupted, on a seller with no steps and on the ad servers' adapters.

use adcp::governance::{Claims, new_id};
use adcp::operator::Operator;
use adcp::prelude::*;
use adcp::server::{Spawned, WebhookSettings};
use adcp::store::Store;
use adcp::testing::{StepFaults, Trial};
use adcp_tests::ad_servers::{AD_MANAGER, REVIVE, Site};
use adcp_tests::net::until;
use adcp_tests::shop::{account, call};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::world::*;

const CREATE: &str = "create_media_buy";
/// The bearer of the adapters' sandbox caller.
const CERTIFIER: &str = "certify-this-agent";

/// A buyer at a seller whose staff approve its buys.
struct Desk<'a> {
    seller: &'a Spawned,
    bearer: &'a str,
    staff: &'a Operator,
}

impl Desk<'_> {
    async fn submit(&self, request: Value) -> Value {
        let submitted = call(self.seller, self.bearer, CREATE, request).await;
        assert_eq!(submitted["status"], "submitted", "{submitted}");
        submitted
    }

    /// Has staff approve the one buy that waits, and gives its result or its error.
    async fn approve(&self, submitted: &Value) -> Value {
        let [waiting] = &self.staff.approvals().await.unwrap()[..] else { panic!("one waits") };
        self.staff.approve(&waiting.id).await.unwrap();
        self.ended(submitted).await
    }

    async fn ended(&self, submitted: &Value) -> Value {
        let asked = json!({ "task_id": submitted["task_id"], "include_result": true });
        let task = until("the task to end", async || {
            let task = call(self.seller, self.bearer, "get_task_status", asked.clone()).await;
            Some(task).filter(|own| own["status"] == "completed" || own["status"] == "failed")
        })
        .await;
        task.get("error").unwrap_or(&task["result"]).clone()
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`buys_that_wait` runs it"]
async fn a_buy_that_waits_for_staff_outlives_its_intent_but_not_its_plan() {
    let World { shop, seller, staff, mut governor } = World::start(3600).await;
    shop.0.lock().asks_staff = true;
    governor.plan("p", 1000, Value::Null).await;
    let (desk, url) = (Desk { seller: &seller, bearer: "live", staff: &staff }, seller.url());

    let request = governor.approved("p", &url, CREATE, &order(400), 400).await;
    let claims = governor.issuer().read(request["governance_context"].as_str().unwrap()).unwrap();
    let brief = Claims { exp: Timestamp::now().as_second() + 20, ..claims };
    let token = governor.issuer().sign(&brief).await.unwrap();
    let submitted = desk.submit(with_token(&request, token)).await;
    let has_expired = async || (Timestamp::now().as_second() > brief.exp).then_some(());
    until("the intent to expire", has_expired).await;
    assert_eq!(desk.approve(&submitted).await["planned_delivery"]["total_budget"], 400);

    let submitted = desk.submit(governor.approved("p", &url, CREATE, &order(400), 400).await).await;
    governor.plan("p", 500, Value::Null).await;
    assert_eq!(desk.approve(&submitted).await["code"], "GOVERNANCE_DENIED");
    assert_eq!(shop.calls(CREATE).len(), 1);

    // One that staff approve while the agent is down is booked only once it is back.
    governor.plan("p", 2000, Value::Null).await;
    let submitted = desk.submit(governor.approved("p", &url, CREATE, &order(400), 400).await).await;
    governor.process.stop();
    staff.approve(&staff.approvals().await.unwrap()[0].id).await.unwrap();
    tokio::time::sleep(std::time::Duration::from_secs(3)).await;
    assert_eq!(shop.calls(CREATE).len(), 1);
    governor.process.restart();
    assert_eq!(desk.ended(&submitted).await["planned_delivery"]["total_budget"], 400);
}

/// A buy of the adapters' first product, with a name of its own.
fn homepage(budget: u32) -> Value {
    let mut request = order(budget);
    let end = Timestamp::now().as_second() + SignedDuration::from_hours(5 * 24).as_secs();
    request["end_time"] = json!(Timestamp::from_second(end).unwrap());
    request["packages"][0]["product_id"] = "homepage".into();
    request["name"] = format!("governed-{}", new_id()).into();
    request
}

fn config(site: &Site) -> Config {
    Config::load(site.path("agent.toml")).unwrap()
}

async fn an_adapter_books_only_what_is_still_approved<P: Platform>(site: &Site, server: Server<P>) {
    let ((tls, address), store) = (listener().await, Store::memory());
    let server = server.webhooks(WebhookSettings::new().allow(Mode::Sandbox, &address));
    let seller = server.store(store.clone()).spawn().await.unwrap();
    let (url, staff) = (seller.url(), Operator::new(store));
    let governor = Governor::start(tls, &url, 3600);
    governor.plan("p", 250_000, Value::Null).await;
    let desk = Desk { seller: &seller, bearer: CERTIFIER, staff: &staff };
    let send = async |tool: &str, request: Value| call(&seller, CERTIFIER, tool, request).await;

    // A buy this large waits for staff. The first came before the account had an agent.
    let early = desk.submit(homepage(200_000)).await;
    send("sync_governance", governor.registration()).await;
    assert_eq!(desk.approve(&early).await["code"], "PERMISSION_DENIED");
    assert_eq!(ending(&send(CREATE, homepage(1000)).await), "PERMISSION_DENIED");

    let withdrawn = governor.approved("p", &url, CREATE, &homepage(200_000), 200_000).await;
    let submitted = desk.submit(withdrawn.clone()).await;
    governor.withdraw(MANAGER, "p", &withdrawn["governance_context"]).await;
    assert_eq!(desk.approve(&submitted).await["code"], "GOVERNANCE_DENIED");
    assert_eq!(site.lines_named("governed-").await, 0);

    let large = governor.approved("p", &url, CREATE, &homepage(200_000), 200_000).await;
    let submitted = desk.submit(large).await;
    assert_eq!(desk.approve(&submitted).await["planned_delivery"]["total_budget"], 200_000);
    let made =
        send(CREATE, governor.approved("p", &url, CREATE, &homepage(1000), 1000).await).await;
    assert_eq!(site.lines_named("governed-").await, 2, "{made}");

    let change = |mut change: Value| {
        (change["account"], change["idempotency_key"]) = (account(BRAND), new_id().into());
        change["media_buy_id"] = made["media_buy_id"].clone();
        change
    };
    let budget = |amount: u32| {
        let package = json!({ "package_id": made["packages"][0]["package_id"], "budget": amount });
        change(json!({ "packages": [package] }))
    };
    let raise = governor.approved("p", &url, "update_media_buy", &budget(1500), 500).await;
    assert_eq!(ending(&send("update_media_buy", budget(1500)).await), "PERMISSION_DENIED");
    assert_eq!(ending(&send("update_media_buy", raise).await), "completed");
    assert_eq!(governor.audit("p").await["budget"]["committed"], 201_500);
    drop(governor);
    for change in
        [budget(800), change(json!({ "paused": true })), change(json!({ "canceled": true }))]
    {
        let response = send("update_media_buy", change).await;
        assert_eq!(ending(&response), "completed", "{response}");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`buys_that_wait` runs it"]
async fn revive_books_only_what_is_still_approved() {
    let site = Site::new(REVIVE, &[]);
    let server = adcp_revive::server(&config(&site)).await.unwrap();
    an_adapter_books_only_what_is_still_approved(&site, server).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`buys_that_wait` runs it"]
async fn ad_manager_books_only_what_is_still_approved() {
    let site = Site::new(AD_MANAGER, &[]);
    let server = adcp_google_ad_manager::server(&config(&site)).await.unwrap();
    an_adapter_books_only_what_is_still_approved(&site, server).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`buys_that_wait` runs it"]
async fn whichever_step_is_interrupted_a_buy_is_booked_and_charged_once() {
    const SELLER: &str = "https://publisher.example";
    let (site, (tls, address)) = (Site::new(REVIVE, &[]), listener().await);
    let server = adcp_revive::server(&config(&site)).await.unwrap().public_url(SELLER);
    let server = server.webhooks(WebhookSettings::new().allow(Mode::Sandbox, &address));
    let faults = StepFaults::start(server, Caller::new("certifier")).await.unwrap();
    let governor = Governor::start(tls, SELLER, 3600);
    let registration = Wire::from_value(&governor.registration()).unwrap();
    faults.call::<SyncGovernance>(&registration).await.unwrap().unwrap();
    governor.plan("p", 1_000_000, Value::Null).await;

    let next = async || {
        // The approval is of the request as its type writes it.
        let request = CreateMediaBuyRequest::from_value(&homepage(1000))?.to_value();
        Ok(Wire::from_value(&governor.approved("p", SELLER, CREATE, &request, 1000).await)?)
    };
    let check = async |trial: &Trial<CreateMediaBuy>| {
        let lines = site.lines_named(trial.request.name.as_ref().unwrap()).await;
        assert_eq!(lines, usize::from(trial.outcome.is_ok()), "{trial}");
        Ok(())
    };
    let sent = faults.each(next, check).await.unwrap();
    assert!(sent > 10);
    assert_eq!(governor.audit("p").await["budget"]["committed"], sent * 1000);
}
