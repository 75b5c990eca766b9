//! Fetching a bundle, and choosing from it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use adcp::storyboard::{Archives, Bundle, Selection};
use adcp_tests::net;
use axum::{Router, routing::get};
use serde_json::json;

use crate::agent::Agent;

/// A release archive, of the version that the SDK's own schemas have.
fn archive() -> Vec<u8> {
    let index = json!({
        "adcp_version": "3.2.1", "universal": ["basics"],
        "protocols": [{ "id": "signals", "has_baseline": true }, { "id": "media-buy", "has_baseline": true }],
        "specialisms": [{ "id": "signal-owned", "protocol": "signals" }, { "id": "sales-guaranteed", "protocol": "media-buy" }],
    });
    let story = |id: &str, more: &str| {
        format!(
            "id: {id}\n{more}\nphases:\n  - {{ id: p, steps: [{{ id: a, task: list_tools }}] }}\n"
        )
    };
    let files = [
        ("index.json", index.to_string()),
        ("universal/basics.yaml", story("basics", "track: core")),
        ("protocols/signals/index.yaml", story("signals", "track: signals")),
        ("protocols/media-buy/index.yaml", story("buys", "track: media_buy")),
        ("protocols/media-buy/scenarios/shared.yaml", story("buys/shared", "track: media_buy")),
        (
            "specialisms/signal-owned/index.yaml",
            story("owned", "track: signals\nrequires_scenarios: [buys/shared]"),
        ),
        ("specialisms/sales-guaranteed/index.yaml", story("guaranteed", "track: media_buy")),
    ];
    let mut tar =
        tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (name, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        tar.append_data(&mut header, format!("adcp-3.2.1/compliance/{name}"), text.as_bytes())
            .unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

/// Serves the archive as versions 3.2.1 and 3.2.7, as 3.2.2 with a wrong checksum, and in place of the npm archive.
async fn releases(cache: &std::path::Path) -> (Archives, Arc<AtomicUsize>) {
    let (archive, fetches) = (archive(), Arc::<AtomicUsize>::default());
    let (sum, count) =
        (hex::encode(ring::digest::digest(&ring::digest::SHA256, &archive)), fetches.clone());
    let listed = get(move || async move { format!("{sum}  3.2.1.tgz\n") });
    let routes = Router::new()
        .route("/3.2.1.tgz.sha256", listed.clone())
        .route("/3.2.7.tgz.sha256", listed)
        .route("/3.2.2.tgz.sha256", get(|| async { "0".repeat(64) }))
        .fallback(move || async move {
            count.fetch_add(1, Ordering::SeqCst);
            archive
        });
    let mut archives = Archives::new(cache);
    archives.releases = net::serve(|_| routes).await;
    archives.npm_registry.clone_from(&archives.releases);
    (archives, fetches)
}

#[tokio::test]
async fn a_bundle_is_fetched_once_and_only_if_it_matches_its_checksum() {
    let cache = tempfile::tempdir().unwrap();
    let (archives, fetches) = releases(cache.path()).await;
    for (version, cause) in [
        ("3.2.2", "does not match its checksum"),
        ("3.2.7", "does not match its pinned checksum"),
        ("3.1.18", "does not match its pinned checksum"),
        ("../3.2.1", "is not a version"),
    ] {
        let error = archives.fetch(version).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(cache.path().read_dir().unwrap().count(), 0);
    fetches.store(0, Ordering::SeqCst);
    for _ in 0..2 {
        assert_eq!(
            Bundle::from_dir(archives.fetch("3.2.1").await.unwrap()).unwrap().all().unwrap().len(),
            6
        );
    }
    assert_eq!(fetches.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn an_assessment_selects_by_capabilities_specialism_platform_type_or_name() {
    let cache = tempfile::tempdir().unwrap();
    let bundle =
        Bundle::from_dir(releases(cache.path()).await.0.fetch("3.2.1").await.unwrap()).unwrap();
    let agent = Agent::new(
        "get_adcp_capabilities",
        |_| json!({ "supported_protocols": ["signals"], "specialisms": ["signal-owned"] }),
    )
    .await;
    for (selection, expected) in [
        (Selection::Capabilities, "core: basics; signals: signals owned; media_buy: buys/shared"),
        (
            Selection::platform_type("audio_platform").unwrap(),
            "core: basics; media_buy: buys buys/shared guaranteed",
        ),
        (Selection::Named(vec!["owned".into()]), "media_buy: buys/shared; signals: owned"),
    ] {
        let report = adcp::storyboard::comply(&agent.client(), &bundle, &selection).await.unwrap();
        report.assert_passed();
        let track = |(name, stories): (&str, Vec<&adcp::storyboard::StoryboardResult>)| {
            format!(
                "{name}: {}",
                stories.iter().map(|story| story.id.as_str()).collect::<Vec<_>>().join(" ")
            )
        };
        assert_eq!(report.tracks().into_iter().map(track).collect::<Vec<_>>().join("; "), expected);
    }
    let late = agent
        .runner()
        .timeout(Duration::ZERO)
        .comply(&bundle, &Selection::Capabilities)
        .await
        .unwrap();
    assert_eq!(late.to_summary()["completeness"], "timed_out");
    assert!(
        bundle
            .select(&Selection::Capabilities, &json!({ "specialisms": ["signal-owned"] }))
            .is_err()
    );
}
