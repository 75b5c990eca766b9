//! What must hold for the recorded store, in whichever database it is.

use std::time::{Duration, Instant};

use adcp::mode::Mode;
use adcp::operator::{BuySearch, Operator};
use adcp::server::{Claims, Verdict};
use adcp::store::Store;
use adcp_tests::examples::Example;
use serde_json::{Value, json};

use super::fixture::{AdServer, recorded};

/// A database of format 1 that holds the recorded store.
pub trait Database {
    fn load() -> Self;
    fn url(&self) -> String;
    fn format(&self) -> i64;
    /// Makes each commit fail that would store a buy under a tenant, or lets them through again.
    fn break_moves_of_buys(&self, broken: bool);
}

async fn call(seller: &Example, caller: &str, tool: &str, request: Value) -> Value {
    seller.call(&format!("{caller}-token"), tool, request).await
}

/// Sends a recorded request again.
async fn resend(seller: &Example, name: &str) -> Value {
    let text = |field: &str| recorded(name)[field].as_str().unwrap();
    call(seller, text("caller"), text("tool"), recorded(name)["request"].clone()).await
}

/// The result that a response is, or that its task comes to.
async fn outcome(seller: &Example, response: &Value) -> Value {
    let Some(task) = response.get("task_id") else { return response.clone() };
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        let poll = json!({ "task_id": task, "include_result": true });
        let report = call(seller, "acme", "get_task_status", poll).await;
        if let Some(result) = report.get("result") {
            return result.clone();
        }
        assert!(Instant::now() < deadline, "{report}");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

async fn buy(seller: &Example, caller: &str, account: &Value, id: &Value) -> Value {
    let request = json!({ "account": account, "media_buy_ids": [id], "include_history": 10 });
    let response = call(seller, caller, "get_media_buys", request).await;
    response["media_buys"].get(0).unwrap_or(&response).clone()
}

async fn recorded_buy(seller: &Example, caller: &str, name: &str) -> Value {
    buy(seller, caller, &recorded(name)["request"]["account"], &recorded(name)["media_buy_id"])
        .await
}

async fn library(seller: &Example, caller: &str, account: &str) -> String {
    let request = json!({ "account": { "account_id": account } });
    let response = call(seller, caller, "list_creatives", request).await;
    assert!(response["creatives"].is_array(), "{response}");
    response["creatives"].to_string()
}

/// The ad server keeps neither a buy's name nor a creative's assets, so these show whose records are read.
async fn each_tenant_reads_its_own(seller: &Example) {
    // The tenant that never used the account asks first.
    assert_eq!(library(seller, "rival", "2002").await, "[]");
    assert!(library(seller, "colleague", "2002").await.contains("spot.mp4"));

    let theirs = library(seller, "rival", "1001").await;
    assert!(theirs.contains("rival-hero.mp4") && !theirs.contains("acme-"), "{theirs}");
    let ours = library(seller, "colleague", "1001").await;
    assert!(ours.contains("acme-own.mp4") && !ours.contains("rival-"), "{ours}");

    for (name, owner, other) in [
        ("booked", "colleague", "rival"),
        ("natural", "acme", "rival"),
        ("acme_mixed", "colleague", "rival"),
        ("rival_mixed", "rival", "acme"),
    ] {
        let own = recorded_buy(seller, owner, name).await;
        assert_eq!(own["name"], name, "{own}");
        assert_eq!(
            own["history"].as_array().unwrap().last().unwrap()["action"],
            "created",
            "{own}"
        );
        let hidden = recorded_buy(seller, other, name).await;
        assert!(hidden.get("media_buy_id").is_none(), "{hidden}");
    }
    let assigned = &recorded_buy(seller, "rival", "rival_mixed").await["packages"][0];
    assert!(assigned.to_string().contains("\"hero\""), "{assigned}");
}

pub async fn everything_is_read_replayed_and_finished<D: Database>() {
    let (database, ads) = (D::load(), AdServer::start().await);
    assert_eq!(database.format(), 1);
    let store = Store::open(&database.url()).await.unwrap();
    assert_eq!(database.format(), 2);
    staff_find_each_buy_once(&store).await;
    let example = ads.seller(&database.url()).await;
    let seller = &example;
    each_tenant_reads_its_own(seller).await;
    // Some have moved to their tenants meanwhile.
    staff_find_each_buy_once(&store).await;

    let orders = ads.mock.count("orders").await.unwrap();
    for name in ["account", "natural", "spot", "booked", "acme_mixed", "rival_mixed", "deferred"] {
        let replay = resend(seller, name).await;
        assert_eq!(replay["replayed"], true, "{name}: {replay}");
        assert_eq!(replay["media_buy_id"], recorded(name)["media_buy_id"], "{name}");
    }
    accounts_are_listed(seller).await;
    tasks_and_tickets_end(seller, &store).await;
    held_claims_are_settled(seller, &store).await;
    assert_eq!(ads.mock.count("orders").await.unwrap(), orders, "an order was made twice");
    proposals_are_bought(example, &database.url()).await;
}

async fn staff_find_each_buy_once(store: &Store) {
    let staff = Operator::new(store.clone());
    staff.index().await.unwrap();
    for (name, buyer) in
        [("booked", "acme"), ("natural", "acme"), ("acme_mixed", "acme"), ("rival_mixed", "rival")]
    {
        let mut search = BuySearch::new(Mode::Live);
        (search.words, search.buyer) = (Some(name.into()), Some(buyer.into()));
        let found = staff.buys(&search, 9).await.unwrap().buys;
        assert_eq!(
            Vec::from_iter(found.iter().map(|own| &*own.media_buy_id)),
            [&recorded(name)["media_buy_id"]],
            "{name}"
        );
        assert_eq!(
            staff.buy(&found[0].reference).await.unwrap().unwrap().history[0].action,
            "created"
        );
    }
}

async fn accounts_are_listed(seller: &Example) {
    let listed = call(seller, "acme", "list_accounts", json!({})).await;
    let accounts = listed["accounts"].as_array().unwrap();
    let count =
        |field: &str, value: &str| accounts.iter().filter(|own| own[field] == value).count();
    assert_eq!(
        [
            count("payment_terms", "net_30"),
            count("account_id", "1001"),
            count("account_id", "2002")
        ],
        [1; 3],
        "{listed}"
    );
}

async fn tasks_and_tickets_end(seller: &Example, store: &Store) {
    assert_eq!(outcome(seller, recorded("extended")).await["revision"], 3);
    let request = json!({ "account": { "account_id": "2002" } });
    let listed = call(seller, "acme", "list_tasks", request).await;
    assert_eq!(listed["query_summary"]["total_matching"], 2, "{listed}");

    let approved = outcome(seller, recorded("deferred")).await;
    let booked =
        buy(seller, "acme", &json!({ "account_id": "1001" }), &approved["media_buy_id"]).await;
    assert_eq!(
        (&booked["name"], booked["total_budget"].as_f64()),
        (&json!("deferred"), Some(150_000.0)),
        "{approved} {booked}"
    );

    assert_eq!(recorded_buy(seller, "acme", "booked").await["end_time"], "2099-02-01T00:00:00Z");
    let operator = Operator::new(store.clone());
    let [ticket] = &operator.waiting().await.unwrap()[..] else { panic!("one ticket waits") };
    operator.confirm(&ticket.id).await.unwrap();
    let confirmed = outcome(seller, recorded("waiting")).await;
    assert_eq!(confirmed["status"], "completed", "{confirmed}");
    let changed = recorded_buy(seller, "acme", "booked").await;
    assert_eq!(changed["end_time"], "2099-03-01T00:00:00Z", "{changed}");
    let history = changed["history"].as_array().unwrap();
    let actions: Vec<_> = history.iter().rev().map(|entry| &entry["action"]).collect();
    let change = ["change_submitted", "updated_dates"];
    assert_eq!(actions, [&["created"][..], &change, &change].concat(), "{changed}");
}

async fn held_claims_are_settled(seller: &Example, store: &Store) {
    let claims = Claims::new(store.clone());
    let held = claims.list().await.unwrap();
    assert_eq!(held.len(), 2);
    let claim = held.iter().find(|claim| claim.account == "1001").unwrap();
    let found = json!({
        "media_buy_id": "ord_found", "confirmed_at": "2026-01-01T00:00:00Z", "revision": 1,
        "packages": [{ "package_id": "li_found" }],
    });
    claims.settle(&claim.id, Verdict::Done(found)).await.unwrap();
    let settled = resend(seller, "settled").await;
    assert_eq!(settled["media_buy_id"], "ord_found", "{settled}");

    // The ad server is offered the same key as before, and so gives the order that it already made.
    let retried = outcome(seller, &resend(seller, "retried").await).await;
    assert!(retried["media_buy_id"].is_string(), "{retried}");
    assert!(claims.list().await.unwrap().is_empty());
}

async fn proposals_are_bought(example: Example, url: &str) {
    let config = adcp::server::Config::load(example.folder().join("agent.toml")).unwrap();
    let listing = json!({ "account": { "account_id": "2002" }, "buying_mode": "wholesale" });
    let products = call(&example, "acme", "get_products", listing).await["products"].take();
    drop(example);
    let seller = super::scheduling::start(&config, url, &products).await;
    let write = async |tool: &str, request: Value| {
        adcp_tests::shop::call(&seller, "acme-token", tool, request).await
    };

    let refinement =
        json!({ "proposal_id": recorded("draft")["proposal_id"], "action": "finalize" });
    let finalized = write("refine_proposals", json!({ "refinements": [refinement] })).await;
    assert_eq!(finalized["results"][0]["proposal"]["proposal_status"], "committed", "{finalized}");

    let acceptance = json!({
        "account": { "account_id": "2002" },
        "proposal_id": recorded("held")["proposal_id"],
        "proposal_terms_digest": recorded("held")["terms_digest"],
    });
    let accepted = write("accept_proposal", acceptance).await;
    assert_eq!(accepted["media_buy_id"], "scheduled", "{accepted}");
}

pub async fn two_nodes_finish_an_upgrade_that_was_interrupted<D: Database>() {
    let (database, ads) = (D::load(), AdServer::start().await);
    let url = database.url();
    database.break_moves_of_buys(true);
    let stopped = ads.seller(&url).await;
    let request = json!({ "account": { "account_id": "1001" } });
    let refused = call(&stopped, "rival", "list_creatives", request).await;
    assert_eq!(refused["adcp_error"]["code"], "SERVICE_UNAVAILABLE", "{refused}");
    drop(stopped);
    let store = Store::open(&url).await.unwrap();
    let left = async |kind| store.list(kind, r#"["live","1001"]"#, None, 9).await.unwrap().len();
    assert_eq!((left("creative").await, left("media_buy").await), (0, 2), "it stopped halfway");

    // The job that waits has to open the account too, so it must not be left to finish the move alone.
    let (first, second) = tokio::join!(ads.seller(&url), ads.seller(&url));
    database.break_moves_of_buys(false);
    tokio::join!(each_tenant_reads_its_own(&first), each_tenant_reads_its_own(&second));
    assert_eq!(left("media_buy").await, 0);
}
