//! The ad servers' adapters on their fakes under the official runner, and macro translation under the official vectors.

use adcp::creative::Macros;
use adcp_tests::ad_servers::{AD_MANAGER, REVIVE, Site};
use adcp_tests::peers::{self, Referee, Set, Step};
use serde_json::{Value, json};

#[test]
fn each_adapter_passes_all_of_sales_guaranteed() {
    for adapter in [REVIVE, AD_MANAGER] {
        let site = Site::running(adapter);
        let report = Referee::new(site.url()).storyboard("sales_guaranteed");
        let own = |step: &&Step| step.storyboard == "sales_guaranteed";
        let counts = (report.passed().filter(own).count(), report.skipped().filter(own).count());
        assert_eq!((counts, report.failed().count()), ((8, 0), 0), "{adapter}: {report}");
    }
}

#[test]
fn the_ad_manager_adapter_passes_its_list_on_set_3_2() {
    let site = Site::running(AD_MANAGER);
    let report = Referee::new(site.url()).set(Set::V3_2).full();
    super::hold_to_list(&report, AD_MANAGER, "3.2");
}

#[test]
fn macros_are_translated_as_the_official_vectors_say() {
    let file = std::fs::read(peers::vectors().join("universal-macro-translation.json")).unwrap();
    let file: Value = serde_json::from_slice(&file).unwrap();
    let vectors = file["vectors"].as_array().unwrap();
    assert!(vectors.len() > 20);
    for vector in vectors {
        let macros = vector["mapping"].as_object().unwrap().iter().fold(
            Macros::new(),
            |macros, (name, to)| {
                let name = name.trim_matches(['{', '}']);
                match to["native"].as_str() {
                    Some(token) => macros.native(name, token),
                    None => macros.value(name, to["value"].as_str().unwrap()),
                }
            },
        );
        let (expected, got) = match macros.translate(vector["input_pixel_url"].as_str().unwrap()) {
            Ok(own) => (
                &vector["expected"],
                json!({
                    "url": own.url, "dropped_params": own.dropped_params, "unmapped_macros": own.unmapped_macros,
                    "dropped_consent_macros": own.dropped_consent_macros, "frozen_consent_macros": own.frozen_consent_macros,
                    "suspect_native_values": own.suspect_native_values,
                }),
            ),
            Err(error) => (
                &vector["expected_error"],
                json!({ "code": "unsafe_native_mapping", "macro": error.0 }),
            ),
        };
        assert_eq!(*expected, got, "{}", vector["name"]);
    }
}
