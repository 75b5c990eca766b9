//! A creative's provenance: what a product requires of it, and whether it is true.

use adcp::mode::Mode;
use adcp::server::{Config, Limits, Spawned, Verifier};
use adcp_tests::detector::{Detector, TOKEN};
use axum::Json;
use axum::extract::Path;
use axum::response::Redirect;
use axum::routing::post;

use super::*;

const VERIFIER: &str = "https://verifier.example";

/// `guaranteed_seller` in `mode`, with a verifier for `verified` accounts.
async fn verifying(mode: &str, verified: &str) -> (Shop, Detector, Spawned) {
    let detector = Detector::default();
    let served = detector.spawn().await;
    (verifying_at(&served.url(), mode, verified).await, detector, served)
}

async fn verifying_at(url: &str, mode: &str, verified: &str) -> Shop {
    let mock = MockServer::spawn("sales-guaranteed").await.unwrap();
    let entry = format!(
        "[[verifier]]\nagent_url = '{VERIFIER}'\nurl = '{url}'\ntoken = '{TOKEN}'\nmode = '{verified}'"
    );
    let edit =
        |config: String| config.replace("[upstream.mock]", &format!("[upstream.{mode}]")) + &entry;
    let agent = Example::edited("guaranteed_seller", mock.url(), edit);
    let bearer = if mode == "live" { "demo-acme-outdoor-live-v1" } else { "demo-acme-outdoor-v1" };
    Shop { agent, mock, bearer }
}

fn claiming(id: &str, source: &str) -> Value {
    with(spot(id), json!({ "provenance": { "digital_source_type": source } }))
}

fn naming(url: &str) -> Value {
    json!([{ "method": "provenance_markers", "provider": "P", "verify_agent": { "agent_url": url } }])
}

#[tokio::test]
async fn a_requirement_that_is_unmet_is_named_with_its_place() {
    let shop = Shop::mock().await;
    let policy = json!({
        "co_branding": "none", "landing_page": "any", "templates_available": false, "provenance_required": true,
        "provenance_requirements": { "require_disclosure_metadata": true },
        "accepted_verifiers": [{ "agent_url": VERIFIER }],
    });
    let product = json!({ "product_id": "careful", "fixture": { "creative_policy": policy } });
    shop.control("seed_product", product).await;
    let told = |id, provenance| with(spot(id), json!({ "provenance": provenance }));
    let (exempt, place) = (
        json!({ "required": false }),
        json!([{ "country": "DE", "regulation": "eu_ai_act_article_50" }]),
    );
    let mut replaced = told("replaced", json!({ "disclosure": exempt }));
    replaced["assets"]["video_main"]["provenance"] =
        json!({ "digital_source_type": "digital_capture" });
    let creatives = json!([
        told("nowhere", json!({ "disclosure": { "required": true } })),
        replaced,
        told(
            "foreign",
            json!({ "disclosure": exempt, "embedded_provenance": naming("https://other.example") })
        ),
        told("placed", json!({ "disclosure": { "required": true, "jurisdictions": place } })),
        told(
            "exempt",
            json!({ "disclosure": exempt, "embedded_provenance": naming("https://Verifier.example:443/") })
        ),
    ]);
    let synced = shop.call("sync_creatives", json!({ "creatives": creatives })).await;
    assert_eq!(
        each(&synced["creatives"], "action"),
        ["failed", "failed", "failed", "created", "created"]
    );
    let faults = [
        ("PROVENANCE_DISCLOSURE_MISSING", "creatives[0].provenance.disclosure"),
        ("PROVENANCE_DISCLOSURE_MISSING", "creatives[1].assets.video_main.provenance.disclosure"),
        (
            "PROVENANCE_VERIFIER_NOT_ACCEPTED",
            "creatives[2].provenance.embedded_provenance[0].verify_agent.agent_url",
        ),
    ];
    for (index, (code, field)) in faults.into_iter().enumerate() {
        let error = &synced["creatives"][index]["errors"][0];
        assert_eq!((&error["code"], &error["field"]), (&json!(code), &json!(field)));
    }
}

#[tokio::test]
async fn a_claim_that_the_verifier_refutes_never_reaches_the_upstream() {
    let (shop, detector, _served) = verifying("live", "live").await;
    let mut lie = claiming("generated-true", "digital_capture");
    lie["provenance"]["embedded_provenance"] = naming("https://other.example");
    let creatives = json!([
        lie,
        claiming("photo", "digital_capture"),
        claiming("generated-true-and-said-so", "trained_algorithmic_media"),
        claiming("generated-true-but-doubtful", "digital_capture"),
        spot("generated-true-with-no-claim"),
    ]);
    let synced = shop
        .call("sync_creatives", json!({ "creatives": creatives, "validation_mode": "lenient" }))
        .await;
    assert_eq!(
        each(&synced["creatives"], "action"),
        ["failed", "created", "created", "created", "created"]
    );
    let error = &synced["creatives"][0]["errors"][0];
    assert_eq!(error["code"], "PROVENANCE_CLAIM_CONTRADICTED");
    assert_eq!(error["field"], "creatives[0].provenance.digital_source_type");
    let details = json!({
        "agent_url": VERIFIER, "substituted_for": "https://other.example", "feature_id": "ai_generated",
        "confidence": 0.95, "claimed_value": "digital_capture", "observed_value": true,
    });
    assert_eq!(error["details"], details);
    assert_eq!((shop.mock.count("creatives").await.unwrap(), detector.asked.lock().len()), (4, 4));

    let inline = package(json!({ "creatives": [claiming("generated-true", "digital_capture")] }));
    let refused = shop.create(json!({ "packages": [inline] })).await;
    let field = "packages[0].creatives[0].provenance.digital_source_type";
    assert_eq!(refusal(&refused), ("PROVENANCE_CLAIM_CONTRADICTED", field));
    assert_eq!(
        (&refused["adcp_error"]["details"]["agent_url"], shop.orders().await),
        (&json!(VERIFIER), 0)
    );
}

#[tokio::test]
async fn nothing_is_stored_while_the_verifier_gives_no_result_and_a_retry_pays_once() {
    let (shop, detector, served) = verifying("live", "live").await;
    let creatives =
        json!([claiming("photo", "digital_capture"), claiming("unreadable", "digital_capture")]);
    let sync = json!({ "idempotency_key": "the-same-key-both-times", "creatives": creatives });
    for _ in 0..2 {
        assert_eq!(
            refusal(&shop.call("sync_creatives", sync.clone()).await).0,
            "SERVICE_UNAVAILABLE"
        );
    }
    assert_eq!(detector.asked.lock().len(), 1);
    served.shutdown().await;
    let another = json!({ "creatives": [claiming("another", "digital_capture")] });
    let down = shop.call("sync_creatives", another).await;
    assert_eq!(refusal(&down).0, "SERVICE_UNAVAILABLE");
    assert_eq!(shop.mock.count("creatives").await.unwrap(), 0);
}

#[tokio::test]
async fn each_asset_answers_for_its_own_claim_wherever_it_is() {
    let (shop, _, _served) = verifying("live", "live").await;
    let image = |name: &str, source: Option<&str>| {
        let image = json!({ "asset_type": "image", "url": format!("https://cdn.example/{name}.png"), "width": 1, "height": 1 });
        source.into_iter().fold(image, |image, own| {
            with(image, json!({ "provenance": { "digital_source_type": own } }))
        })
    };
    let card = |media| json!([{ "asset_type": "card", "media": media }]);
    let having = |id: &str, slot: &str, asset: Value| {
        let mut creative = claiming(id, "digital_capture");
        creative["assets"][slot] = asset;
        creative
    };
    let admitted = Some("trained_algorithmic_media");
    let mut only_the_card =
        having("card", "cards", card(image("generated-true", Some("human_edits"))));
    only_the_card["provenance"] = json!({ "digital_source_type": admitted });
    let creatives = json!([
        having("generated-true", "decoy", image("honest", admitted)),
        only_the_card,
        having("honest", "cards", card(image("generated-true", admitted))),
        having("silent", "extra", with(image("generated-true", None), json!({ "provenance": {} }))),
    ]);
    let synced = shop
        .call("sync_creatives", json!({ "creatives": creatives, "validation_mode": "lenient" }))
        .await;
    assert_eq!(
        each(&synced["creatives"], "action"),
        ["failed", "failed", "created", "failed"],
        "{synced}"
    );
    let field = &synced["creatives"][1]["errors"][0]["field"];
    assert_eq!(field, "creatives[1].assets.cards[0].media.provenance.digital_source_type");
}

#[tokio::test]
async fn the_same_assets_are_paid_for_once_and_a_caller_has_a_limit() {
    let (shop, detector) = (adcp_tests::shop::Shop::default(), Detector::default());
    let (served, mut limits) = (detector.spawn().await, Limits::default());
    limits.verifications_per_hour = 2;
    let verifier = Verifier::new(Mode::Live, VERIFIER, &served.url(), Some(TOKEN)).unwrap();
    let seller = shop.server().verifier(verifier).limits(limits).spawn().await.unwrap();
    let sync = async |caller, creatives: Value| {
        let request = json!({ "account": account("a.example"), "creatives": creatives });
        adcp_tests::shop::call(&seller, caller, "sync_creatives", request).await
    };
    let photo = claiming("photo", "digital_capture");
    let twins = json!([photo, with(photo.clone(), json!({ "creative_id": "twin" }))]);
    for creatives in [twins.clone(), twins] {
        assert_eq!(sync("live", creatives).await["status"], "completed");
    }
    assert_eq!(detector.asked.lock().len(), 1);
    // The limit has room for one of these, which is finished although the request is refused.
    let third =
        json!([claiming("second", "digital_capture"), claiming("third", "digital_capture")]);
    let refused = sync("live", third.clone()).await;
    assert_eq!(detector.asked.lock().len(), 2);
    assert_eq!(
        (refusal(&refused).0, &refused["adcp_error"]["retry_after"]),
        ("RATE_LIMITED", &json!(1800))
    );
    assert_eq!(sync("other", third).await["status"], "completed");
}

#[tokio::test]
async fn a_translation_is_verified_with_its_source() {
    let (shop, detector) = (adcp_tests::shop::Shop::default(), Detector::default());
    let served = detector.spawn().await;
    let verifier = Verifier::new(Mode::Live, VERIFIER, &served.url(), Some(TOKEN)).unwrap();
    let localizes = json!({ "creative": { "has_creative_library": true, "localization": { "locale_matching": "rfc4647_lookup" } } });
    let seller = shop.server().capabilities(localizes).verifier(verifier).spawn().await.unwrap();
    let spanish = json!({ "locale_variant_id": "es", "locale": "es", "assets": spot("generated-true")["assets"] });
    let localization = json!({
        "source": { "locale_variant_id": "en", "locale": "en" }, "target_variants": [spanish],
        "default_locale_variant_id": "en", "unmatched_locale_action": "serve_default",
    });
    let creative =
        with(claiming("photo", "digital_capture"), json!({ "localization": localization }));
    let request = json!({ "account": account("a.example"), "creatives": [creative] });
    let synced = adcp_tests::shop::call(&seller, "live", "sync_creatives", request).await;
    assert_eq!(synced["adcp_error"]["code"], "PROVENANCE_CLAIM_CONTRADICTED", "{synced}");
}

#[tokio::test]
async fn a_live_verifier_hears_nothing_of_a_mock_account() {
    let (shop, detector, _served) = verifying("mock", "live").await;
    let sync = json!({ "creatives": [claiming("generated-true", "digital_capture")] });
    assert_eq!(shop.call("sync_creatives", sync).await["creatives"][0]["action"], "created");
    assert!(detector.asked.lock().is_empty());
}

#[tokio::test]
async fn an_observation_is_kept_without_the_verifiers_own_data_and_refuses_nothing() {
    let (shop, _, _served) = verifying("mock", "mock").await;
    let provenance = json!({ "human_oversight": "edited", "disclosure": { "required": false } });
    let creatives = json!([with(spot("edited"), json!({ "provenance": provenance }))]);
    let kept = async || {
        shop.control("query_provenance_audit_observations", json!({ "creative_id": "edited" }))
            .await
    };
    shop.call("sync_creatives", json!({ "creatives": creatives, "dry_run": true })).await;
    assert_eq!(kept().await["audit_observations"], json!([]));
    let synced = shop.call("sync_creatives", json!({ "creatives": creatives })).await;
    assert_eq!(synced["creatives"][0]["action"], "created");
    let observed = kept().await;
    let claimed = json!({ "human_oversight": "edited", "disclosure_required": false });
    let details = json!({ "agent_url": VERIFIER, "claimed_value": claimed });
    assert_eq!(each(&observed["audit_observations"], "details"), [&details]);
    assert!(!observed.to_string().contains("private"), "{observed}");
    shop.call("sync_creatives", json!({ "creatives": [spot("edited")] })).await;
    assert_eq!(kept().await["audit_observations"], observed["audit_observations"]);
}

#[test]
fn a_live_verifiers_token_is_never_sent_in_the_clear() {
    let config = format!("[[verifier]]\nagent_url = '{VERIFIER}'\nurl = 'http://verifier.example'");
    let error = config.parse::<Config>().err().unwrap();
    assert!(
        error.cause_text().unwrap().starts_with("verifier[0]: a verifier's url must be https"),
        "{error:?}"
    );
}

#[tokio::test]
async fn a_verifier_is_asked_only_at_its_own_address_and_read_only_to_a_limit() {
    // It clears every creative, with as many bytes of padding as its path says.
    let clears = async |Path(padding): Path<usize>, Json(message): Json<Value>| {
        let result = json!({ "feature_id": "ai_generated", "value": false });
        let response = json!({ "results": [result], "message": " ".repeat(padding) });
        let result = json!({ "protocolVersion": "2025-06-18", "structuredContent": response });
        Json(json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }))
    };
    let routes = axum::Router::new()
        .route("/padded/{bytes}", post(clears))
        .route("/moved", post(async || Redirect::temporary("/padded/0")))
        .route("/near/mcp", post(move |message| clears(Path(0), message)));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async { axum::serve(listener, routes).await });

    for (path, is_heard) in
        [("padded/0", true), ("padded/1100000", false), ("moved", false), ("near", false)]
    {
        let shop = verifying_at(&format!("http://{address}/{path}"), "live", "live").await;
        let creatives = json!({ "creatives": [claiming("photo", "digital_capture")] });
        let synced = shop.call("sync_creatives", creatives).await;
        let expected = if is_heard { Value::Null } else { "SERVICE_UNAVAILABLE".into() };
        assert_eq!(synced["adcp_error"]["code"], expected, "{path}: {synced}");
    }
}
