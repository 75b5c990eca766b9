use adcp::testing::Script;
use serde_json::json;

use crate::{Agent, account, column, link, refusal};

async fn agent() -> Agent {
    Agent::live("social_seller", "sales-social").await
}

#[tokio::test]
async fn events_are_screened_by_their_source_and_never_go_to_a_guessed_account() {
    let agent = agent().await;
    let source = json!({ "event_source_id": "site", "event_types": ["purchase"], "value_currencies": ["USD"], "allowed_domains": ["a.example"] });
    let register = |brand| {
        agent.write(
            "sync_event_sources",
            json!({ "account": account(brand), "event_sources": [source] }),
        )
    };
    assert_eq!(register("a.example").await["event_sources"][0]["action"], "created");
    let listed =
        agent.write("sync_event_sources", json!({ "account": account("a.example") })).await;
    assert_eq!(column(&listed["event_sources"], "action"), json!(["unchanged"]));

    let event = |id: &str, kind: &str, currency: &str, host: &str| {
        json!({ "event_id": id, "event_type": kind, "event_time": "2027-01-01T00:00:00Z", "event_source_url": format!("https://{host}/"),
            "user_match": { "hashed_email": "a".repeat(64) }, "custom_data": { "value": 5, "currency": currency } })
    };
    let events = [
        event("good", "purchase", "USD", "shop.a.example"),
        event("good", "purchase", "USD", "shop.a.example"),
        event("type", "lead", "USD", "a.example"),
        event("money", "purchase", "EUR", "a.example"),
        event("host", "purchase", "USD", "nota.example"),
    ];
    let batch = json!({ "event_source_id": "site", "events": events });
    let logged = agent.write("log_event", batch.clone()).await;
    assert_eq!(
        (&logged["events_received"], &logged["events_processed"]),
        (&json!(5), &json!(1)),
        "{logged}"
    );
    assert_eq!(column(&logged["partial_failures"], "event_id"), json!(["type", "money", "host"]));

    register("b.example").await;
    assert_eq!(refusal(&agent.write("log_event", batch).await).0, "ACCOUNT_AMBIGUOUS");
}

#[tokio::test]
async fn a_preview_shows_the_synced_catalogs_items_with_their_values_encoded() {
    let agent = agent().await;
    let items = json!([{ "sku": "a&b", "title": "<i>" }, { "sku": "second" }, { "sku": "third" }]);
    let catalog = json!({ "catalog_id": "gear", "type": "product", "items": items });
    let sync = |catalogs| {
        agent.write(
            "sync_catalogs",
            json!({ "account": account("a.example"), "catalogs": catalogs }),
        )
    };
    assert_eq!(
        refusal(&sync(json!([catalog, catalog])).await),
        ("VALIDATION_ERROR", "catalogs[1].catalog_id")
    );
    assert_eq!(sync(json!([catalog])).await["catalogs"][0]["item_count"], 3);

    let assets = json!({
        "products": { "asset_type": "catalog", "type": "product", "catalog_id": "gear", "ids": ["a&b", "third"] },
        "click_url": link("https://t.example/?sku={SKU}"),
    });
    let request = json!({ "request_type": "single", "creative_manifest": { "format_kind": "image_carousel", "assets": assets } });
    let preview = agent.read("preview_creative", request.clone()).await;
    let page = preview["previews"][0]["renders"][0]["preview_html"]
        .as_str()
        .unwrap_or_else(|| panic!("{preview}"));
    assert!(
        page.contains("?sku=a%26b")
            && page.contains("?sku=third")
            && !page.contains("second")
            && !page.contains("<i>"),
        "{page}"
    );
    let foreign = agent.example.call(crate::OTHER_BUYER, "preview_creative", request).await;
    assert_eq!(refusal(&foreign).0, "REFERENCE_NOT_FOUND");
}

#[tokio::test]
async fn an_audience_is_listed_with_its_status_and_a_removal_is_not_pretended() {
    let agent = Agent::mocked("social_seller", "sales-social").await;
    let member = json!({ "external_id": "one", "hashed_email": "a".repeat(64) });
    let audiences = json!([{ "audience_id": "fans", "add": [member] }, { "audience_id": "gone", "remove": [member] }]);
    let synced = agent
        .write("sync_audiences", json!({ "account": account("a.example"), "audiences": audiences }))
        .await;
    assert_eq!(column(&synced["audiences"], "action"), json!(["created", "failed"]), "{synced}");
    assert_eq!(synced["audiences"][1]["errors"][0]["code"], "UNSUPPORTED_FEATURE");

    let statuses = async || {
        column(
            &agent.write("sync_audiences", json!({ "account": account("a.example") })).await["audiences"],
            "status",
        )
    };
    assert_eq!(statuses().await, json!(["ready"]));
    let forced = agent
        .control("force_audience_status", json!({ "audience_id": "fans", "status": "suspended" }))
        .await;
    assert_eq!(
        (&forced["previous_state"], statuses().await),
        (&json!("ready"), json!(["suspended"]))
    );
}

#[tokio::test]
async fn events_whose_fate_is_unknown_are_not_sent_again() {
    let agent = agent().await;
    let sources = json!({ "account": account("a.example"), "event_sources": [{ "event_source_id": "site" }] });
    agent.write("sync_event_sources", sources).await;
    let event = json!({ "event_id": "e", "event_type": "lead", "event_time": "2027-01-01T00:00:00Z", "user_match": { "hashed_email": "a".repeat(64) } });
    let batch = json!({ "event_source_id": "site", "events": [event], "idempotency_key": "one-key-for-both-tries" });
    agent.mock.script(Script::matching("POST", "/track$").times(100)).await.unwrap();
    refusal(&agent.read("log_event", batch.clone()).await);
    agent.mock.clear_scripts().await.unwrap();
    assert_eq!(refusal(&agent.read("log_event", batch).await).0, "IDEMPOTENCY_IN_FLIGHT");
}
