//! Callers of 3.0 and 3.1 get answers in their own release's terms.

mod agent;

use adcp::schema::Schemas;
use adcp::types::json::Doc;
use adcp::types::{Wire, tool};
use adcp_tests::buyer::{buy, product};
use serde_json::{Value, json};

use agent::Agent;

/// The answer, which must be valid under the caller's release.
async fn answer(release: &str, name: &str, request: Value, given: Value) -> Value {
    let answer = Agent::start().await.call(release, name, request, Some(given)).await;
    assert_eq!(answer["adcp_error"], Value::Null);
    assert_eq!(answer["adcp_version"], release);
    let schemas = Schemas::earlier(release).unwrap_or_else(|| Schemas::pinned().clone());
    let schema = schemas.get(tool(name).unwrap().response_schema).unwrap();
    assert_eq!(
        schema.validate(Doc::parse(&Wire::to_vec(&answer)).unwrap().root()),
        Ok(()),
        "{answer}"
    );
    answer
}

async fn products(release: &str, products: Value) -> Value {
    let given = json!({"products": products, "cache_scope": "public"});
    answer(release, "get_products", json!({"buying_mode": "wholesale"}), given).await["products"]
        .take()
}

#[tokio::test]
async fn newer_values_and_offers_are_left_out() {
    let share = json!({
        "pricing_option_id": "share", "pricing_model": "revenue_share", "currency": "USD", "event_type": "purchase",
        "event_source_id": "shop", "commission_rate": 0.1, "commission_basis_description": "Net sales",
    });
    let (mut mixed, mut newer) = (product("mixed"), product("newer"));
    mixed["pricing_options"].as_array_mut().unwrap().insert(0, share.clone());
    mixed["reporting_capabilities"]["available_reporting_frequencies"] = json!(["weekly", "daily"]);
    newer["pricing_options"] = json!([share]);
    let offered = json!([newer, mixed]);
    assert_eq!(products("3.2", offered.clone()).await, offered);
    for release in ["3.1", "3.0"] {
        assert_eq!(products(release, offered.clone()).await, json!([product("mixed")]));
    }
}

#[tokio::test]
async fn a_price_is_never_offered_without_its_terms() {
    let mut radio = product("radio");
    radio["pricing_options"] = json!([{
        "pricing_option_id": "cpp", "pricing_model": "cpp", "currency": "USD", "fixed_price": 90,
        "parameters": {"demographic": "A18-49", "demographic_system": "nielsen_audio"},
    }]);
    assert_eq!(products("3.1", json!([radio])).await, json!([]));
}

#[tokio::test]
async fn a_long_answer_is_trimmed_throughout() {
    let mut long = product("long");
    let vendor =
        |index| json!({"vendor": {"domain": "vendor.example"}, "metric_id": format!("m{index}")});
    let (mut newer, plain): (Vec<_>, Vec<_>) =
        (0..5000).map(|index| (vendor(index), vendor(index))).unzip();
    newer.iter_mut().for_each(|metric| metric["vendor"]["countries"] = json!(["US"]));
    long["reporting_capabilities"]["vendor_metrics"] = newer.into();
    assert_eq!(
        products("3.1", json!([long])).await[0]["reporting_capabilities"]["vendor_metrics"],
        json!(plain)
    );
}

#[tokio::test]
async fn format_ids_come_from_the_format_options_for_3_0() {
    let mut newer = product("newer");
    let named = newer.as_object_mut().unwrap().remove("format_ids").unwrap();
    newer["format_options"] =
        json!([{"format_kind": "video_hosted", "params": {}, "v1_format_ref": named}]);
    assert_eq!(products("3.0", json!([newer])).await[0]["format_ids"], named);
}

#[tokio::test]
async fn status_is_the_buy_s_own_in_3_0() {
    let booked = json!({
        "media_buy_id": "mb1", "media_buy_status": "pending_creatives", "revision": 1, "confirmed_at": null,
        "packages": [{"package_id": "p1"}],
    });
    let old = answer("3.0", "create_media_buy", buy("ctv").to_value(), booked.clone()).await;
    assert_eq!((&old["status"], old.get("confirmed_at")), (&json!("pending_creatives"), None));
    assert_eq!(old["packages"][0]["package_id"], "p1");
    assert_eq!(
        answer("3.1", "create_media_buy", buy("ctv").to_value(), booked).await["status"],
        "completed"
    );
}

fn library(formats: [Value; 2]) -> Value {
    let creatives = formats.into_iter().zip(["a", "b"]).map(|(mut creative, id)| {
        let at = "2099-01-01T00:00:00Z";
        let members = json!({"creative_id": id, "name": id, "status": "approved", "created_date": at, "updated_date": at});
        creative.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
        creative
    });
    json!({
        "creatives": creatives.collect::<Vec<_>>(),
        "query_summary": {"total_matching": 2, "returned": 2},
        "pagination": {"has_more": false},
    })
}

#[tokio::test]
async fn a_record_is_never_left_out_in_silence() {
    let named = json!({"format_id": {"agent_url": "https://formats.example", "id": "banner"}});
    let listed = answer(
        "3.0",
        "list_creatives",
        json!({}),
        library([named, json!({"format_kind": "image"})]),
    )
    .await;
    assert_eq!(listed["creatives"].as_array().unwrap().len(), 1);
    assert_eq!(
        (&listed["errors"][0]["code"], &listed["errors"][0]["field"]),
        (&json!("VERSION_UNSUPPORTED"), &json!("creatives"))
    );
}

#[tokio::test]
async fn a_request_may_be_valid_under_its_own_release_alone() {
    let agent = Agent::start().await;
    let code = async |release, request: &Value| {
        agent.call(release, "create_media_buy", request.clone(), None).await["adcp_error"]["code"]
            .take()
    };
    let mut request = buy("ctv").to_value();
    request["reporting_webhook"] = json!({
        "url": "https://buyer.example/reports", "reporting_frequency": "daily", "requested_metrics": ["video_completions"],
        "authentication": {"schemes": ["Bearer"], "credentials": "c".repeat(32)},
    });
    assert_eq!(
        code("3.0", &request).await,
        "UNSUPPORTED_FEATURE",
        "it is valid, and is held to its product"
    );
    assert_eq!(code("3.2", &request).await, "INVALID_REQUEST");
    // 3.0 does not know this member, but the handler would read it.
    request["packages"][0]["min_spend_target"] = json!(-5);
    assert_eq!(code("3.0", &request).await, "INVALID_REQUEST");
}
