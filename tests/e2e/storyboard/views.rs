//! What the reports show, and what they keep out.

use adcp::storyboard::Report;
use axum::{Router, response::Html, routing::get};
use serde_json::json;

use crate::agent::{Agent, TOKEN, steps};

const HOSTILE: &str = "</pre><script>alert(1)</script>]]>\u{1b}[2J\u{0}'$(id)";

async fn report() -> Report {
    let story = steps(
        "id: good, task: get_products, sample_request: {}, context_outputs: [{ key: name, path: name }]
         id: bad, task: get_products, sample_request: { name: $context.name, authentication: { credentials: hook-secret-1 } }, validations: [{ check: field_value, path: name, value: fine }, { check: field_absent, path: access_token }]
         id: absent, task: get_signals",
    );
    let agent = Agent::new("get_products", |call| match call.input["name"].is_null() {
        true => json!({ "name": HOSTILE, "ext": { "adcp_overlay": true } }),
        false => {
            json!({ "name": HOSTILE, "access_token": "issued-secret-2", "bank": { "bic": "BANKSECRET" }, "rights_key": "rights-secret-4", "note": format!("{TOKEN} hook-secret-1"), TOKEN: 1 })
        }
    });
    let client =
        adcp::Client::mcp(format!("{}?key=query-secret-3", agent.await.url)).unwrap().bearer(TOKEN);
    story.run(&client).await.unwrap()
}

#[tokio::test]
async fn no_view_shows_a_secret_or_obeys_an_agents_text() {
    let report = report().await;
    let marked_up = [report.to_html(), report.to_junit()];
    let others = [
        format!("{report:#}"),
        report.to_json().to_string(),
        report.to_file_json().to_string(),
        report.to_summary().to_string(),
        json!(report).to_string(),
    ];
    for view in marked_up.iter().chain(&others) {
        for hidden in [
            TOKEN,
            "hook-secret-1",
            "issued-secret-2",
            "query-secret-3",
            "BANKSECRET",
            "rights-secret-4",
            "\u{1b}",
            "\u{0}",
        ] {
            assert!(!view.contains(hidden), "{hidden:?} is in\n{view}");
        }
    }
    marked_up.iter().for_each(|view| {
        assert!(
            !view.contains("<script") && !view.contains("]]>") && view.contains("&#60;script&#62;"),
            "{view}"
        )
    });
}

#[tokio::test]
async fn a_failure_shows_its_line_both_values_and_how_to_rerun_it() {
    let text = report().await.to_string();
    for part in [
        "story / bad: FAILED",
        "story.yaml:6: - { id: bad",
        "expected  \"fine\"",
        "actual    \"</pre>",
        "/mcp story bad --context '{\"name\":",
        r"'\''$(id)",
    ] {
        assert!(text.contains(part), "{part} is not in\n{text}");
    }
}

#[tokio::test]
async fn each_view_counts_verdicts_apart_and_names_the_overlays_steps() {
    let report = report().await;
    assert!(report.to_string().contains("1 passed, 1 failed, 1 skipped, 0 seeded"));
    assert!(report.to_junit().contains(r#"tests="3" failures="1" errors="0" skipped="1""#));
    let json = report.to_json();
    let steps = &json["tracks"][0]["scenarios"][0]["steps"];
    assert_eq!(
        json!([
            steps[0]["passed"],
            steps[1]["passed"],
            steps[2]["passed"],
            steps[2]["skip_reason"]
        ]),
        json!([true, false, false, "missing_tool"])
    );
    assert_eq!(json["failures"][0]["validation"]["json_pointer"], "/name");
    assert_eq!(json["overlay_steps"], json!([{ "storyboard_id": "story", "step_id": "good" }]));
}

#[tokio::test]
async fn each_view_counts_apart_the_passes_that_the_overlay_helped() {
    let story = steps(
        "id: helped, task: ping, sample_request: { mark: true }
         id: alone, task: ping, sample_request: { mark: false }
         id: also_alone, task: ping, sample_request: {}
         id: failed, task: ping, sample_request: { mark: true }, validations: [{ check: field_present, path: a }]",
);
    let agent = Agent::new("ping", |call| json!({ "ext": { "adcp_overlay": call.input["mark"] } }));
    let report = agent.await.run(&story).await;
    let counts = [
        &report.to_json()["summary"]["steps_passed_with_overlay"],
        &report.to_file_json()["passed_with_overlay_count"],
        &report.to_summary()["passed_with_overlay"],
    ];
    assert_eq!(counts, [1, 1, 1]);
    for view in [report.to_string(), report.to_html()] {
        assert!(view.contains("Overlay: 1 passed with its help, 2 without"), "{view}");
        assert!(view.contains("0 seeded (1 passed with the overlay)"), "{view}");
    }
    let junit = report.to_junit();
    assert!(junit.contains(r#"<property name="passed_with_overlay" value="1"/>"#), "{junit}");
    assert_eq!(junit.matches(r#"<property name="overlay" value="true"/>"#).count(), 1);
}

#[tokio::test]
#[should_panic(expected = "missing_tool")]
async fn a_skipped_step_is_not_a_pass() {
    let agent = Agent::new("get_products", |_| json!({})).await;
    agent.run(&steps("id: a, task: get_products\nid: b, task: get_signals")).await.assert_passed();
}

#[tokio::test]
async fn the_json_views_name_each_schema_once_and_rank_the_causes_of_skips() {
    let story = steps(
        "id: a, task: get_products, validations: [{ check: response_schema }]
         id: b, task: get_products, validations: [{ check: response_schema }]
         id: c, task: get_media_buys
         id: d, task: get_signals
         id: e, task: get_signals",
    );
    let report = Agent::new("get_products", |_| json!({})).await.run(&story).await;
    let id = format!("/schemas/{}/media-buy/get-products-response.json", report.adcp_version);
    let used =
        json!([{ "schema_id": id, "schema_url": format!("https://adcontextprotocol.org{id}") }]);
    assert_eq!(report.to_json()["summary"]["schemas_used"], used);
    assert_eq!(report.to_file_json()["schemas_used"], used);
    let causes = report.to_summary()["skip_causes"].take();
    let rows =
        causes.as_array().unwrap().iter().map(|row| {
            json!([row["cause"], row["count"], row["affected"].as_array().map(Vec::len)])
        });
    assert_eq!(
        rows.collect::<Vec<_>>(),
        [json!(["missing_tool: get_signals", 2, 1]), json!(["missing_tool: get_media_buys", 1, 1])]
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs `chromium` on the PATH"]
async fn in_a_browser_the_page_filters_and_opens_steps() {
    let reader = format!("<body><script type=module>{}</script>", include_str!("browser.mjs"));
    let page = report().await.to_html();
    let pages = Router::new().route("/", get(Html(reader))).route("/report", get(Html(page)));
    let (url, profile) = (adcp_tests::net::serve(|_| pages).await, tempfile::tempdir().unwrap());
    let mut browser = std::process::Command::new("chromium");
    browser.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]);
    browser.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]);
    browser.arg(format!("--user-data-dir={}", profile.path().display()));
    // Chromium's sandbox refuses to start as root.
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&profile.path().metadata().unwrap()) == 0 {
        browser.arg("--no-sandbox");
    }
    let shown = adcp_tests::peers::output(browser.args(["--dump-dom", &url]));
    let title = shown.split("<title>").nth(1).and_then(|rest| rest.split("</title>").next());
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(title.expect(&shown)).unwrap(),
        json!({
            "atFirst": [["passed", "failed", "skipped"], 0], "filtered": ["failed"],
            "opened": ["Request", "Answer", "Run this step again"],
            "markupIsText": true, "scripts": 0, "fitsAPhone": true,
        })
    );
}
