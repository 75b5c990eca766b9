use adcp::testing::Script;
use serde_json::{Value, json};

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
    let sync = |audiences| {
        agent.write(
            "sync_audiences",
            json!({ "account": account("a.example"), "audiences": audiences }),
        )
    };
    let fans = json!({ "audience_id": "fans", "add": [member] });
    let refused = sync(json!([fans, { "audience_id": "gone", "remove": [member] }])).await;
    assert_eq!(refusal(&refused), ("UNSUPPORTED_FEATURE", "audiences[1].remove"));
    let synced = sync(json!([fans])).await;
    assert_eq!(column(&synced["audiences"], "action"), json!(["created"]), "{synced}");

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
    assert_eq!(refusal(&agent.read("log_event", batch.clone()).await).0, "IDEMPOTENCY_IN_FLIGHT");
    let under_a_new_key = agent.write("log_event", batch).await;
    assert_eq!(under_a_new_key["partial_failures"][0]["code"], "CONFLICT", "{under_a_new_key}");
}

/// What the platform holds of one kind, read as the agent would.
async fn upstream(agent: &Agent, kind: &str, list: &str) -> Vec<Value> {
    let (http, origin) = (adcp_tests::net::http(), agent.mock.url());
    let grant = "grant_type=client_credentials&client_id=walled_garden_test_client_001\
                 &client_secret=walled_garden_test_secret_do_not_use_in_prod";
    let form = ("content-type", "application/x-www-form-urlencoded");
    let read = async |request: reqwest::RequestBuilder| -> Value {
        serde_json::from_slice(&request.send().await.unwrap().bytes().await.unwrap()).unwrap()
    };
    let token =
        read(http.post(format!("{origin}/oauth/token")).header(form.0, form.1).body(grant)).await;
    let url = format!("{origin}/v1.3/advertiser/adv_acme_us/{kind}/list");
    let held = read(http.get(url).bearer_auth(token["access_token"].as_str().unwrap())).await;
    held[list].as_array().unwrap_or_else(|| panic!("{held}")).clone()
}

fn own(mut request: Value) -> Value {
    request["account"] = account("a.example");
    request
}

#[tokio::test]
async fn an_audience_with_a_member_whom_the_platform_cannot_match_is_refused() {
    let agent = agent().await;
    let members = json!([
        { "external_id": "one", "hashed_email": "a".repeat(64) },
        { "external_id": "two", "uids": [{ "type": "uid2", "value": "token" }] },
    ]);
    let audiences =
        json!([{ "audience_id": "opt-outs", "audience_type": "suppression", "add": members }]);
    let row = &agent.write("sync_audiences", own(json!({ "audiences": audiences }))).await["audiences"]
        [0];
    assert_eq!([&row["action"], &row["errors"][0]["field"]], ["failed", "audiences[0].add[1]"]);
    assert_eq!(row.get("uploaded_count"), None);
    assert_eq!(upstream(&agent, "custom_audience", "audiences").await.len(), 0);
}

#[tokio::test]
async fn a_purchase_that_is_logged_twice_reaches_the_platform_once() {
    let agent = agent().await;
    let sources = own(json!({ "event_sources": [{ "event_source_id": "site" }] }));
    agent.write("sync_event_sources", sources.clone()).await;
    let event = json!({ "event_id": "order", "event_type": "purchase", "event_time": "2027-01-01T00:00:00Z", "user_match": { "hashed_email": "a".repeat(64) } });
    for processed in [1, 0] {
        let logged =
            agent.write("log_event", json!({ "event_source_id": "site", "events": [event] })).await;
        assert_eq!(logged["events_processed"], processed, "{logged}");
        agent.write("sync_event_sources", sources.clone()).await;
    }
    assert_eq!(upstream(&agent, "pixel", "pixels").await[0]["events_received_24h"], 1);
}

#[tokio::test]
async fn what_the_platform_cannot_do_is_refused_before_any_write() {
    let agent = agent().await;
    let catalog = |field: &str, value: Value| json!({ "catalogs": [{ "catalog_id": "c", "type": "product", "items": [{ "sku": "a" }], field: value }] });
    let feed = json!({ "catalogs": [{ "catalog_id": "c", "type": "product", "url": "https://a.example/feed" }] });
    let event =
        json!({ "event_id": "e", "event_type": "lead", "event_time": "2027-01-01T00:00:00Z" });
    let deleting = |list: &str, item: Value| json!({ list: [item], "delete_missing": true });
    for (tool, request, field) in [
        (
            "sync_audiences",
            json!({ "audiences": [{ "audience_id": "a", "delete": true }] }),
            "audiences[0].delete",
        ),
        ("sync_audiences", deleting("audiences", json!({ "audience_id": "a" })), "delete_missing"),
        ("sync_catalogs", feed, "catalogs[0].url"),
        ("sync_catalogs", catalog("ids", json!(["a"])), "catalogs[0].ids"),
        ("sync_catalogs", catalog("content_id_type", json!("sku")), "catalogs[0].content_id_type"),
        (
            "sync_catalogs",
            catalog("conversion_events", json!(["lead"])),
            "catalogs[0].conversion_events",
        ),
        (
            "sync_event_sources",
            deleting("event_sources", json!({ "event_source_id": "s" })),
            "delete_missing",
        ),
        (
            "log_event",
            json!({ "event_source_id": "s", "events": [event], "test_event_code": "t" }),
            "test_event_code",
        ),
        ("sync_accounts", json!({ "accounts": [], "delete_missing": true }), "delete_missing"),
    ] {
        assert_eq!(refusal(&agent.write(tool, own(request)).await), ("UNSUPPORTED_FEATURE", field));
    }

    let mut mixed = catalog("name", json!("Whole"));
    mixed["catalogs"]
        .as_array_mut()
        .unwrap()
        .push(json!({ "catalog_id": "empty", "type": "product" }));
    let strict = agent.write("sync_catalogs", own(mixed.clone())).await;
    assert_eq!(refusal(&strict), ("INVALID_REQUEST", "catalogs[1].items"));
    (mixed["validation_mode"], mixed["dry_run"]) = ("lenient".into(), true.into());
    let lenient = agent.write("sync_catalogs", own(mixed)).await;
    assert_eq!(column(&lenient["catalogs"], "action"), json!(["created", "failed"]));

    let source = json!({ "event_source_id": "s", "allowed_domains": ["a.example", "b.example"] });
    let synced = agent.write("sync_event_sources", own(json!({ "event_sources": [source] }))).await;
    assert_eq!(
        synced["event_sources"][0]["errors"][0]["field"],
        "event_sources[0].allowed_domains"
    );

    for (kind, list) in
        [("custom_audience", "audiences"), ("catalog", "catalogs"), ("pixel", "pixels")]
    {
        assert_eq!(upstream(&agent, kind, list).await.len(), 0, "{kind}");
    }
    assert_eq!(agent.write("sync_catalogs", own(json!({}))).await["catalogs"], json!([]));
}

#[tokio::test]
async fn an_account_has_its_advertisers_currency_and_clock() {
    let agent = agent().await;
    let entry = |currency: &str| {
        let mut entry = account("a.example");
        (entry["billing"], entry["currency"]) = ("operator".into(), currency.into());
        entry
    };
    let synced =
        agent.write("sync_accounts", json!({ "accounts": [entry("USD"), entry("JPY")] })).await;
    assert_eq!(column(&synced["accounts"], "action"), json!(["created", "failed"]), "{synced}");
    let financials = agent.read("get_account_financials", own(json!({}))).await;
    assert_eq!(synced["accounts"][0]["timezone"], financials["timezone"]);
}

#[tokio::test]
async fn a_creative_that_is_synced_again_unchanged_makes_no_second_post() {
    let agent = agent().await;
    for (width, action, posts) in [(300, "created", 1), (300, "unchanged", 1), (600, "updated", 2)]
    {
        let mut image = crate::image(width, 250);
        image["url"] = format!("https://cdn.example/{width}.png").into();
        let post = json!({ "creative_id": "post", "name": "Post", "format_kind": "image", "assets": { "image_main": image } });
        let synced = agent.write("sync_creatives", own(json!({ "creatives": [post] }))).await;
        assert_eq!(synced["creatives"][0]["action"], action, "{synced}");
        assert_eq!(upstream(&agent, "creative", "creatives").await.len(), posts);
    }
}
