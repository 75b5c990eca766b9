use adcp::testing::Script;
use axum::{Json, Router, routing::post};
use serde_json::{Value, json};

use crate::{Agent, account, column, image, link, refusal, text};

async fn agent() -> Agent {
    Agent::live("creative_ad_server_agent", "creative-ad-server").await
}

fn native(id: &str, title: &str) -> Value {
    let assets = json!({ "title": text(title), "advertiser_name": text("Shop"), "landing_page_url": link("https://shop.example") });
    json!({ "creative_id": id, "name": id, "format_kind": "native_in_feed", "assets": assets })
}

async fn sync(agent: &Agent, creatives: Value, mode: &str) -> Value {
    agent.write("sync_creatives", json!({ "account": account("a.example"), "creatives": creatives, "validation_mode": mode })).await
}

#[tokio::test]
async fn a_creative_is_checked_hosted_tagged_and_billed_for_its_account_alone() {
    let agent = agent().await;
    let creatives = json!([native("long", &"x".repeat(81)), native("good", "<script>{cb}")]);
    assert_eq!(
        refusal(&sync(&agent, creatives.clone(), "strict").await),
        ("VALIDATION_ERROR", "creatives[0].assets.title")
    );
    assert_eq!(agent.mock.traffic().await.unwrap().total(), 0);
    assert_eq!(
        column(&sync(&agent, creatives, "lenient").await["creatives"], "action"),
        json!(["failed", "created"])
    );

    let build = |brand| {
        agent.write("build_creative", json!({ "account": account(brand), "creative_id": "good", "target_capability_id": "native_in_feed" }))
    };
    let built = build("a.example").await;
    let assets = &built["creative_manifest"]["assets"];
    assert_eq!(assets["advertiser_name"], text("Shop"), "{built}");
    assert!(
        assets["serving_tag"]["content"]
            .as_str()
            .unwrap()
            .contains("<h3>&#60;script&#62;&#123;cb&#125;</h3>")
    );
    assert_eq!(refusal(&build("b.example").await).0, "CREATIVE_NOT_FOUND");

    let usage = [("first", 100.0), ("second", 1.0), ("first", 100.0)].map(|(buy, cost)| {
        json!({ "account": account("a.example"), "creative_id": "good", "pricing_option_id": built["pricing_option_id"],
            "media_buy_id": buy, "impressions": 1_000_000, "vendor_cost": cost, "currency": "USD" })
    });
    let period = json!({ "start": "2027-01-01T00:00:00Z", "end": "2027-01-31T00:00:00Z" });
    let reported =
        agent.write("report_usage", json!({ "reporting_period": period, "usage": usage })).await;
    assert_eq!(
        (&reported["accepted"], column(&reported["errors"], "field")),
        (&json!(1), json!(["usage[1].vendor_cost", "usage[2].creative_id"]))
    );
}

#[tokio::test]
async fn a_licensed_account_is_shown_no_price_and_its_usage_is_not_taken() {
    let (agent, licensed) = (agent().await, json!({ "account_id": "acct_acme_creative" }));
    agent
        .write(
            "sync_creatives",
            json!({ "account": licensed, "creatives": [native("good", "Sale")] }),
        )
        .await;
    let listed =
        agent.read("list_creatives", json!({ "account": licensed, "include_pricing": true })).await;
    assert_eq!(column(&listed["creatives"], "pricing_options"), json!([null]));

    let usage = [account("a.example"), licensed].map(|account| {
        json!({ "account": account, "creative_id": "good", "impressions": 1000, "vendor_cost": 0.1, "currency": "USD" })
    });
    let period = json!({ "start": "2027-01-01T00:00:00Z", "end": "2027-01-31T00:00:00Z" });
    let reported =
        agent.write("report_usage", json!({ "reporting_period": period, "usage": usage })).await;
    assert_eq!(
        column(&reported["errors"], "code"),
        json!(["CREATIVE_NOT_FOUND", "BILLING_OUT_OF_BAND"])
    );
    assert_eq!(
        (&reported["accepted"], &reported["errors"][1]["field"]),
        (&json!(0), &json!("usage[1]"))
    );
}

#[tokio::test]
async fn languages_are_read_back_whole_and_a_bad_replacement_changes_nothing() {
    let agent = agent().await;
    let mut creative = json!({
        "creative_id": "sale", "name": "Sale", "format_kind": "image",
        "assets": { "image": image(300, 250), "headline": text("Sale") },
        "localization": {
            "source": { "locale_variant_id": "en", "locale": "en-US" },
            "target_variants": [{ "locale_variant_id": "es", "locale": "es-MX", "assets": { "headline": text("Oferta") } }],
            "default_locale_variant_id": "en", "unmatched_locale_action": "serve_default",
        },
    });
    let first = sync(&agent, json!([creative]), "strict").await;
    let shown = &first["creatives"][0]["localization"];
    assert_eq!(
        shown["variants"][1]["assets"],
        json!({ "image": image(300, 250), "headline": text("Oferta") }),
        "{first}"
    );

    creative["localization"]["target_variants"][0]["locale"] = "en-US".into();
    let second = sync(&agent, json!([creative]), "strict").await;
    assert_eq!(refusal(&second).1, "creatives[0].localization.target_variants[0]");
    let listed = agent.read("list_creatives", json!({ "account": account("a.example") })).await;
    assert_eq!(&listed["creatives"][0]["localization"], shown);
}

#[tokio::test]
async fn a_status_that_changes_upstream_is_announced_and_the_delivery_is_logged() {
    let agent = Agent::mocked("creative_ad_server_agent", "creative-ad-server").await;
    let (heard, mut hooks) = tokio::sync::mpsc::unbounded_channel();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let receive = move |Json(body): Json<Value>| async move {
        let echo = json!({ "challenge": body["challenge"] });
        heard.send(body).unwrap();
        Json(echo)
    };
    tokio::spawn(
        axum::serve(listener, Router::new().route("/secret", post(receive))).into_future(),
    );
    let mut entry = account("a.example");
    entry["billing"] = "operator".into();
    entry["notification_configs"] = json!([{ "subscriber_id": "ops", "url": format!("{origin}/secret"), "event_types": ["creative.status_changed"] }]);
    let synced = agent.write("sync_accounts", json!({ "accounts": [entry] })).await;
    assert_eq!(synced["accounts"][0]["action"], "created", "{synced}");
    assert_eq!(hooks.recv().await.unwrap()["type"], "webhook.challenge");

    let hosted = sync(&agent, json!([native("post", "Hello")]), "strict").await;
    let url = format!(
        "{}/v1/creatives/{}",
        agent.mock.url(),
        hosted["creatives"][0]["platform_id"].as_str().unwrap()
    );
    let review = adcp::wire::http::client()
        .no_proxy()
        .build()
        .unwrap()
        .patch(url)
        .bearer_auth(agent.mock.key());
    review
        .header("x-network-code", "net_acmeoutdoor")
        .json(&json!({ "status": "rejected" }))
        .send()
        .await
        .unwrap();

    let list = || {
        agent.read(
            "list_creatives",
            json!({ "account": account("a.example"), "include_webhook_activity": true }),
        )
    };
    assert_eq!(list().await["creatives"][0]["status"], "rejected");
    let hook = tokio::time::timeout(std::time::Duration::from_secs(60), hooks.recv())
        .await
        .unwrap()
        .unwrap();
    assert_eq!(
        (&hook["transition"]["from"], &hook["transition"]["to"]),
        (&json!("approved"), &json!("rejected"))
    );
    let activity = loop {
        let activity = list().await["creatives"][0]["webhook_activity"].take();
        if activity[0]["status"] != "pending" {
            break activity;
        }
    };
    assert_eq!(
        (column(&activity, "status"), column(&activity, "url")),
        (json!(["success"]), json!([origin]))
    );
    assert_eq!(activity[0]["idempotency_key"], hook["idempotency_key"]);
}

#[tokio::test]
async fn a_test_account_may_put_creative_ids_outside_the_filters() {
    let agent = Agent::mocked("creative_ad_server_agent", "creative-ad-server").await;
    sync(&agent, json!([native("a", "A"), native("b", "B")]), "strict").await;
    let list = |ids| {
        agent
            .read("list_creatives", json!({ "account": account("a.example"), "creative_ids": ids }))
    };
    assert_eq!(column(&list(json!(["a"])).await["creatives"], "creative_id"), json!(["a"]));
    assert_eq!(refusal(&list(json!(7)).await).1, "creative_ids");
}

#[tokio::test]
async fn a_build_that_fails_half_way_is_finished_by_its_retry_with_one_creative() {
    let agent = agent().await;
    let before = agent.mock.count("creatives").await.unwrap();
    agent.mock.script(Script::matching("POST", "/render$").times(100)).await.unwrap();
    let request = json!({ "account": account("a.example"), "target_capability_id": "placeholder_300x250", "idempotency_key": "one-key-for-both-tries" });
    refusal(&agent.read("build_creative", request.clone()).await);
    agent.mock.clear_scripts().await.unwrap();
    let built = agent.read("build_creative", request).await;
    assert!(built["creative_manifest"]["assets"]["serving_tag"].is_object(), "{built}");
    assert_eq!(agent.mock.count("creatives").await.unwrap(), before + 1);
}
