use adcp::creative::{escape_url, fill_item_macros};
use serde_json::{Value, json};

use crate::{Agent, account, column, image, link, refusal, text};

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

#[tokio::test]
async fn what_the_studio_cannot_apply_is_refused_before_any_call() {
    let agent = Agent::live("creative_template_agent", "creative-template").await;
    let build = json!({ "target_capability_id": "display_300x250", "creative_manifest": manifest(300, 250) });
    let preview = json!({ "request_type": "single", "creative_manifest": manifest(300, 250) });
    for (tool, base, field, value) in [
        ("build_creative", &build, "message", json!("Make it blue.")),
        ("build_creative", &build, "brand", json!({ "domain": "a.example" })),
        ("build_creative", &build, "macro_values", json!({ "CLICK_URL": "https://a.example" })),
        ("build_creative", &build, "max_variants", json!(3)),
        ("build_creative", &build, "variant_axis", json!({ "dimension": "best_of_n" })),
        ("build_creative", &build, "max_creatives", json!(3)),
        ("build_creative", &build, "max_spend", json!({ "amount": 5, "currency": "USD" })),
        ("build_creative", &build, "transformer_id", json!("voice")),
        ("build_creative", &build, "creative_id", json!("hero")),
        ("preview_creative", &preview, "inputs", json!([{ "name": "Night" }])),
        ("preview_creative", &preview, "template_id", json!("other")),
    ] {
        let mut request = base.clone();
        request[field] = value;
        assert_eq!(refusal(&agent.write(tool, request).await), ("UNSUPPORTED_FEATURE", field));
    }
    let larger = json!({ "agent_url": "https://studio.example", "id": "display_300x250", "width": 600, "height": 500 });
    let resized = json!({ "target_format_id": larger, "creative_manifest": manifest(300, 250) });
    assert_eq!(
        refusal(&agent.write("build_creative", resized).await),
        ("FORMAT_NOT_SUPPORTED", "target_format_id")
    );
    let item = json!({ "creative_manifest": manifest(300, 250), "template_id": "other" });
    let batch = json!({ "request_type": "batch", "requests": [item] });
    let batch = agent.read("preview_creative", batch).await;
    assert_eq!(batch["results"][0]["errors"][0]["code"], "UNSUPPORTED_FEATURE", "{batch}");
    assert_eq!(agent.mock.traffic().await.unwrap().total(), 0);

    let mut plain = build;
    (plain["mode"], plain["max_variants"]) = ("execute".into(), 1.into());
    assert!(agent.write("build_creative", plain).await["creative_manifest"].is_object());
}

#[tokio::test]
async fn no_format_is_rendered_if_another_lacks_an_asset() {
    let agent = Agent::live("creative_template_agent", "creative-template").await;
    let request = json!({ "target_capability_ids": ["display_300x250", "audio_30s"], "creative_manifest": manifest(300, 250) });
    let answer = agent.write("build_creative", request).await;
    assert_eq!(refusal(&answer), ("VALIDATION_ERROR", "creative_manifest.assets.script"));
    assert_eq!(agent.mock.count("renders").await.unwrap(), 0);
}

#[tokio::test]
async fn a_preview_comes_in_the_format_asked_for_and_states_its_real_quality() {
    let agent = Agent::live("creative_template_agent", "creative-template").await;
    let request = json!({ "request_type": "single", "creative_manifest": manifest(300, 250), "output_format": "html", "quality": "production" });
    let shown = agent.read("preview_creative", request).await;
    assert!(shown["previews"][0]["renders"][0]["preview_html"].is_string(), "{shown}");
    assert_eq!(shown["quality_used"], "draft");
}

/// An ad server that hosts the creative `hero`, which has these assets beside its image and link.
async fn ad_server(more: Value) -> Agent {
    let agent = Agent::live("creative_ad_server_agent", "creative-ad-server").await;
    host(&agent, manifest(300, 250), more).await;
    agent
}

async fn host(agent: &Agent, mut creative: Value, more: Value) {
    (creative["creative_id"], creative["name"]) = ("hero".into(), "Hero".into());
    creative["assets"].as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let request = json!({ "account": account("a.example"), "creatives": [creative] });
    let synced = agent.write("sync_creatives", request).await;
    assert!(synced["creatives"][0]["platform_id"].is_string(), "{synced}");
}

#[tokio::test]
async fn delivery_is_reported_by_creative_and_date_and_never_as_one_media_buys() {
    let agent = ad_server(json!({})).await;
    let report = |mut request: Value| {
        request["account"] = account("a.example");
        agent.read("get_creative_delivery", request)
    };
    let by_buy = report(json!({ "media_buy_ids": ["buy-a"] })).await;
    assert_eq!(refusal(&by_buy), ("UNSUPPORTED_FEATURE", "media_buy_ids"));

    let days = |start: &str, end: &str| {
        report(json!({ "creative_ids": ["hero", "absent"], "start_date": start, "end_date": end }))
    };
    assert_eq!(refusal(&days("2025-02-30", "2025-03-01").await).1, "start_date");
    assert_eq!(refusal(&days("2025-03-02", "2025-03-01").await).1, "start_date");
    let impressions =
        |report: Value| report["creatives"][0]["totals"]["impressions"].as_f64().unwrap();
    let both = days("2025-03-01", "2025-03-02").await;
    assert_eq!(column(&both["errors"], "code"), json!(["CREATIVE_NOT_FOUND"]));
    let both = impressions(both);
    let first = impressions(days("2025-03-01", "2025-03-01").await);
    assert_eq!(first + impressions(days("2025-03-02", "2025-03-02").await), both);

    // A new size is a new creative on the ad server, and what the old one delivered still counts.
    host(&agent, manifest(728, 90), json!({})).await;
    assert!(impressions(days("2025-03-01", "2025-03-02").await) > both);
    assert_eq!(agent.mock.traffic().await.unwrap().calls("GET /v1/creatives/{id}/delivery"), 5);
}

#[tokio::test]
async fn a_tag_has_the_librarys_assets_with_their_trackers_and_no_others() {
    let tracker = |event: &str| json!({ "asset_type": "pixel_tracker", "event": event, "url": format!("https://count.example/{event}") });
    let agent =
        ad_server(json!({ "seen": tracker("impression"), "taken": tracker("click") })).await;
    let mut request = json!({ "account": account("a.example"), "creative_id": "hero", "target_capability_id": "display_300x250" });
    let built = agent.write("build_creative", request.clone()).await;
    let tag = built["creative_manifest"]["assets"]["serving_tag"]["content"].as_str().unwrap();
    assert!(tag.contains(r#"src="https://count.example/impression""#), "{tag}");
    assert!(tag.contains(r#"ping="https://count.example/click""#), "{tag}");

    request["creative_manifest"] = manifest(728, 90);
    let other = agent.write("build_creative", request).await;
    assert_eq!(refusal(&other), ("UNSUPPORTED_FEATURE", "creative_manifest"));
    let as_video = json!({ "account": account("a.example"), "request_type": "single", "creative_id": "hero", "target_capability_id": "vast_30s" });
    assert_eq!(refusal(&agent.read("preview_creative", as_video).await).0, "FORMAT_NOT_SUPPORTED");
}

#[tokio::test]
async fn a_test_account_is_warned_of_what_a_live_one_is_refused_and_a_purged_creative_is_gone() {
    let agent = Agent::mocked("creative_ad_server_agent", "creative-ad-server").await;
    host(&agent, manifest(300, 250), json!({})).await;
    let build = json!({
        "account": account("a.example"), "creative_id": "hero", "target_capability_id": "display_300x250",
        "media_buy_id": "buy-a", "message": "Make it blue.",
    });
    let built = agent.write("build_creative", build.clone()).await;
    assert!(built["message"].as_str().unwrap().contains("not applied"), "{built}");
    for (buy, expected) in [("buy-a", json!(["hero"])), ("buy-b", json!([]))] {
        let request = json!({ "account": account("a.example"), "media_buy_ids": [buy] });
        let report = agent.read("get_creative_delivery", request).await;
        assert_eq!(column(&report["creatives"], "creative_id"), expected);
        assert_eq!(column(&report["errors"], "field"), json!(["media_buy_ids"]));
    }

    let purged = agent.control("force_creative_purge", json!({ "creative_id": "hero" })).await;
    assert_eq!(purged["success"], true, "{purged}");
    assert_eq!(refusal(&agent.write("build_creative", build).await).0, "CREATIVE_NOT_FOUND");
    let preview = json!({ "request_type": "single", "creative_id": "hero" });
    assert_eq!(refusal(&agent.read("preview_creative", preview).await).0, "CREATIVE_NOT_FOUND");
}

#[tokio::test]
async fn a_tracker_that_the_tag_cannot_fire_is_named() {
    let agent = ad_server(json!({})).await;
    let mut creative = manifest(300, 250);
    (creative["creative_id"], creative["name"]) = ("seen".into(), "Seen".into());
    for (slot, event) in [("shown", "impression"), ("in_view", "viewable_mrc_50")] {
        let url = format!("https://count.example/{slot}");
        creative["assets"][slot] =
            json!({ "asset_type": "pixel_tracker", "event": event, "url": url });
    }
    let request = json!({ "account": account("a.example"), "creatives": [creative] });
    let warnings = agent.write("sync_creatives", request).await["creatives"][0]["warnings"].take();
    assert_eq!(warnings, json!(["The tag neither shows nor fires these assets: in_view."]));
}
