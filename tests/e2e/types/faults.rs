//! Faults that other implementations' types have had.

use adcp::types::*;
use serde_json::{Value, json};

/// Reads `document`, and checks that it is written back as it came, by `Wire` and by serde.
fn kept<T: Wire + serde::Serialize>(document: Value) -> T {
    let read = T::from_value(&document).unwrap();
    assert_eq!(read.to_value(), document);
    assert_eq!(serde_json::to_value(&read).unwrap(), document);
    read
}

fn update(mut members: Value) -> Value {
    members["account"] = json!({"account_id": "a1"});
    members["media_buy_id"] = json!("mb1");
    members["idempotency_key"] = json!("0123456789abcdef");
    members
}

#[test]
fn unknown_keys_survive_inside_a_union_arm() {
    let image = json!({
        "asset_type": "image", "url": "https://cdn.example/a.png", "width": 1, "height": 1,
        "x_crop": {"top": 2},
    });
    let manifest: CreativeManifest =
        kept(json!({"format_kind": "image", "assets": {"hero": image}, "x_top": null}));
    let AssetUnion::Image(image) = &manifest.assets["hero"][0] else { panic!("{manifest:?}") };
    assert_eq!(image.extra["x_crop"], json!({"top": 2}));
}

#[test]
fn a_start_is_asap_or_a_time() {
    assert_eq!(kept::<StartTiming>(json!("asap")), StartTiming::Asap);
    let at = "2099-01-01T00:00:00Z";
    assert_eq!(kept::<StartTiming>(json!(at)), StartTiming::At(at.into()));
    let error =
        UpdateMediaBuyRequest::from_value(&update(json!({"start_time": "soon"}))).unwrap_err();
    assert_eq!(error.pointer(), "/start_time");
}

#[test]
fn null_and_absent_differ() {
    assert_eq!(MediaBuyCapabilities::new().to_value(), json!({}));

    let cap_after = |members| {
        let mut cap = Some(50.0);
        kept::<UpdateMediaBuyRequest>(update(members)).daily_budget_cap.apply_to(&mut cap);
        cap
    };
    assert_eq!(cap_after(json!({"daily_budget_cap": null})), None);
    assert_eq!(cap_after(json!({})), Some(50.0));
    assert_eq!(cap_after(json!({"daily_budget_cap": 70})), Some(70.0));

    let buy = json!({"media_buy_id": "mb1", "confirmed_at": null, "revision": 1, "packages": []});
    assert!(kept::<CreateMediaBuySuccess>(buy).confirmed_at.is_null());
}

#[test]
fn urls_match_by_meaning_and_keep_their_spelling() {
    let format = |url: &str| kept::<FormatId>(json!({"agent_url": url, "id": "banner"}));
    let offered = format("https://formats.example");
    assert_eq!(offered, format("https://formats.example/"));
    assert_eq!(offered, format("https://FORMATS.example:443"));
    assert_ne!(offered, format("https://formats.example/other"));
    assert_eq!(format("https://a.example/%7e%2f"), format("https://a.example/~%2F"));
    assert_ne!(format("https://a.example/%zz"), format("https://a.example/%ZZ"));

    let time: DateTime = kept(json!("2099-01-01T09:00:00.50+09:00"));
    assert_eq!(time.timestamp().unwrap().to_string(), "2099-01-01T00:00:00.5Z");
}

#[test]
fn a_whole_float_is_an_integer() {
    let read =
        |revision: f64| UpdateMediaBuyRequest::from_value(&update(json!({"revision": revision})));
    let written = String::from_utf8(read(6.0).unwrap().to_vec()).unwrap();
    assert!(written.contains(r#""revision":6,"#), "{written}");
    assert_eq!(read(6.5).unwrap_err().pointer(), "/revision");
    assert_eq!(read(1e30).unwrap_err().pointer(), "/revision");
}

#[test]
fn unknown_codes_values_and_arms_are_kept() {
    let recovery = |error: Value| kept::<ErrorInfo>(error).recovery_kind();
    assert_eq!(
        recovery(json!({"code": "X_ACME_HOLD", "message": "m", "recovery": "terminal"})),
        Recovery::Terminal
    );
    assert_eq!(recovery(json!({"code": "X_ACME_HOLD", "message": "m"})), Recovery::Transient);
    assert_eq!(recovery(json!({"code": "BUDGET_TOO_LOW", "message": "m"})), Recovery::Correctable);

    assert!(matches!(kept(json!("hologram")), Channel::Unrecognized(name) if name == "hologram"));
    let barter: PricingOption =
        kept(json!({"pricing_model": "barter", "pricing_option_id": "p", "currency": "USD"}));
    assert!(matches!(barter, PricingOption::Unrecognized(_)));
    assert_eq!(barter.pricing_model(), Some("barter"));
}

#[test]
fn overlapping_arms_go_by_what_the_value_holds() {
    assert!(matches!(
        kept(json!({"formats": ["wav"]})),
        AssetRequirements::AudioAssetRequirements(_)
    ));
    // It is valid as a bare reference, and cannot be read as the declaration that it resembles.
    let odd = json!({"format_option_id": "a", "format_kind": "image", "params": {"width": "wide"}});
    assert!(matches!(kept(odd), PlacementDefinitionFormatOption::Unrecognized(_)));
}

#[test]
fn a_submitted_answer_with_a_warning_is_no_failure() {
    let warning = json!({"code": "X_SLOW", "message": "takes a day"});
    let answer = kept(json!({"status": "submitted", "task_id": "t1", "errors": [warning]}));
    let CreateMediaBuyResponse::Submitted(task) = answer else { panic!("{answer:?}") };
    assert_eq!(task.errors.unwrap()[0].code.as_str(), "X_SLOW");
    assert!(matches!(
        kept(json!({"status": "failed", "errors": [warning]})),
        CreateMediaBuyResponse::Error(_)
    ));
}
