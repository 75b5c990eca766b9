use adcp::creative::{escape_url, fill_item_macros};
use serde_json::{Value, json};

use crate::{Agent, column, image, link, refusal, text};

fn manifest(width: u32, height: u32) -> Value {
    json!({ "format_kind": "image", "assets": { "image": image(width, height), "click_url": link("https://shop.example") } })
}

#[tokio::test]
async fn a_build_answers_in_the_buyers_own_spelling_and_a_bad_one_renders_nothing() {
    let agent = Agent::live("creative_template_agent", "creative-template").await;
    let mut wordy = manifest(300, 250);
    wordy["assets"]["headline"] = text(&"é".repeat(41));
    for (request, expected) in [
        (
            json!({ "target_capability_ids": ["display_300x250", "absent"] }),
            ("FORMAT_NOT_SUPPORTED", "target_capability_ids[1]"),
        ),
        (
            json!({ "target_capability_id": "display_300x250", "mode": "estimate" }),
            ("UNSUPPORTED_FEATURE", "mode"),
        ),
        (
            json!({ "target_capability_id": "display_300x250", "creative_manifest": wordy }),
            ("VALIDATION_ERROR", "creative_manifest.assets.headline"),
        ),
    ] {
        assert_eq!(refusal(&agent.write("build_creative", request).await), expected);
    }
    assert_eq!(agent.mock.count("renders").await.unwrap(), 0);

    let name = json!({ "agent_url": "https://studio.example", "id": "display_728x90" });
    let named = agent
        .write(
            "build_creative",
            json!({ "target_format_id": name, "creative_manifest": manifest(1200, 628) }),
        )
        .await;
    assert_eq!(
        (&named["creative_manifest"]["format_id"], named["creative_manifest"].get("format_kind")),
        (&name, None)
    );
    assert_eq!(named["creative_manifest"]["assets"]["image_main"]["width"], 728);

    let script =
        json!({ "format_kind": "audio_hosted", "assets": { "script": text("Go further.") } });
    let audio = agent
        .write(
            "build_creative",
            json!({ "target_capability_id": "audio_30s", "creative_manifest": script }),
        )
        .await;
    assert_eq!(audio["creative_manifest"]["format_kind"], "audio_hosted", "{audio}");
    assert_eq!(audio["creative_manifest"]["assets"]["audio_main"]["asset_type"], "audio");
}

#[tokio::test]
async fn one_preview_of_a_batch_fails_alone() {
    let agent = Agent::live("creative_template_agent", "creative-template").await;
    let requests = [manifest(728, 90), manifest(10, 10), manifest(300, 250)]
        .map(|own| json!({ "creative_manifest": own }));
    let batch = agent
        .read("preview_creative", json!({ "request_type": "batch", "requests": requests }))
        .await;
    assert_eq!(column(&batch["results"], "success"), json!([true, false, true]), "{batch}");
    assert_eq!(batch["results"][0]["response"]["previews"][0]["preview_id"], "display_728x90");
    assert_eq!(batch["results"][1]["errors"][0]["code"], "FORMAT_NOT_SUPPORTED");
}

#[test]
fn a_catalog_value_stays_one_value_of_a_url() {
    let filled =
        |sku: &str| fill_item_macros("https://t.example/?s={SKU}", None, &json!({ "sku": sku }));
    assert_eq!(filled("cafe\u{301}"), "https://t.example/?s=caf%C3%A9");
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let sku: String = (0..12).map(|_| rng.char('\0'..='\u{ff}')).collect();
        let url = reqwest::Url::parse(&filled(&sku)).unwrap();
        assert_eq!(url.query_pairs().collect::<Vec<_>>(), [("s".into(), sku.as_str().into())]);
    }
    assert_eq!(escape_url("javascript://%0Aalert(1)"), None);
    assert_eq!(
        escape_url("https://a.example/?\"&{CACHEBUSTER}").unwrap(),
        "https://a.example/?&#34;&amp;{CACHEBUSTER}"
    );
}

#[tokio::test]
async fn a_preflight_names_what_is_wrong_with_a_creative_and_renders_nothing() {
    let agent = Agent::live("creative_template_agent", "creative-template").await;
    let declared = agent.read("get_adcp_capabilities", json!({})).await;
    assert_eq!(declared["supported_protocols"], json!(["governance", "creative"]));
    let features = column(&declared["governance"]["creative_features"], "feature_id");

    let check =
        |creative| agent.write("get_creative_features", json!({ "creative_manifest": creative }));
    let good = check(manifest(300, 250)).await;
    assert_eq!(column(&good["results"], "feature_id"), features);
    assert_eq!(column(&good["results"], "value"), json!([true, true]));
    let mut bad = manifest(300, 250);
    bad["assets"]["headline"] = text(&"é".repeat(41));
    bad["assets"]["click_url"] = link("http://shop.example");
    let found = check(bad.clone()).await;
    assert_eq!(column(&found["results"], "value"), json!([false, false]));
    assert_eq!(found["results"][0]["details"]["field"], "creative_manifest.assets.headline");

    let only = |ids| {
        agent
            .write("get_creative_features", json!({ "creative_manifest": bad, "feature_ids": ids }))
    };
    assert_eq!(
        column(&only(json!(["https_assets"])).await["results"], "feature_id"),
        json!(["https_assets"])
    );
    assert_eq!(refusal(&only(json!(["https_assets", "malware"])).await).1, "feature_ids[1]");
    assert_eq!(agent.mock.traffic().await.unwrap().total(), 0);
}
