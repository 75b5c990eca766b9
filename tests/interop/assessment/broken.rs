//! The overlay hides nothing: a `guaranteed_seller` with one idle handler fails a storyboard.
//!
//! An idle handler answers with success and does no work, which is harder to catch than an error.
//! This crate's `build.rs` makes that seller from the example's source.

use adcp_tests::examples::Example;
use adcp_tests::peers::{OfficialMock, Referee, Set};
use adcp_tests::programs::{example, root};

/// Each tool, and the storyboard and step that catch its idle handler.
const CAUGHT: [(&str, &str, &str); 7] = [
    ("get_products", "invalid_transitions", "get_products_brief"),
    ("create_media_buy", "pending_creatives_to_start", "assign_creative_to_package"),
    ("update_media_buy", "pending_creatives_to_start", "assign_creative_to_package"),
    (
        "get_media_buys",
        "inline_creatives_without_sync",
        "get_canonical_media_buy_after_inline_replacement",
    ),
    ("get_media_buy_delivery", "delivery_reporting", "get_viewability_delivery"),
    ("sync_creatives", "pending_creatives_to_start", "assign_creative_to_package"),
    ("list_creatives", "dependency_impairment", "force_creative_approved"),
];

#[test]
fn each_idle_handler_fails_a_storyboard() {
    let source =
        std::fs::read_to_string(root().join("adcp/examples/guaranteed_seller/main.rs")).unwrap();
    let handlers = source.matches("-> Reply<").count() - source.matches("async fn resume(").count();
    assert_eq!(handlers, CAUGHT.len(), "each of the example's tools needs a row here");
    for (tool, storyboard, step) in CAUGHT {
        let mock = OfficialMock::start("sales-guaranteed");
        let idle = |config| format!("{config}# idle: {tool}");
        let agent = Example::built(example("idle_seller"), "guaranteed_seller", &mock.url, idle);
        // On set 3.1 that step fails for every agent, as the runner lacks its schema.
        let set = if tool == "list_creatives" { Set::V3_2 } else { Set::V3_1 };
        let report = Referee::new(agent.url())
            .set(set)
            .storyboard(&format!("media_buy_seller/{storyboard}"));
        assert!(
            report.failed().any(|failed| failed.id == step),
            "an idle {tool} went unnoticed at {step}: {report}"
        );
    }
}
