//! Storyboard files: as people save them, and with their mistakes.

use adcp::storyboard::{Bundle, Storyboard};
use serde_json::json;

use crate::agent::Agent;

const CLEAN: &str = r#"id: sample
phases:
  - id: one
    steps:
      - id: first
        task: get_products
        sample_request:
          countries: [NO, SE]
          start: 2099-01-01
          budget: 5000
        validations:
          - check: field_present
            path: products
"#;

fn mistake(text: &str) -> String {
    Storyboard::parse("s.yaml", text).unwrap_err().cause_text().unwrap().to_owned()
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let forms = [
        CLEAN.to_owned(),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "  \n\n"),
        CLEAN.replace("phases:", "title:\nphases:"),
        format!("# a note\n---\n{CLEAN}...\n"),
        CLEAN.replace("sample_request:\n", "sample_request:\n          <<: &base { budget: 1 }\n"),
        serde_saphyr::from_str::<serde_json::Value>(&CLEAN.replace("NO", "'NO'"))
            .unwrap()
            .to_string(),
    ];
    for form in forms {
        let path = folder.path().join("s.yaml");
        std::fs::write(&path, &form).unwrap();
        let story = Storyboard::from_file(path).unwrap_or_else(|error| panic!("{error}\n{form}"));
        assert_eq!(
            json!(story.step("first").unwrap().request()),
            json!({ "countries": ["NO", "SE"], "start": "2099-01-01", "budget": 5000 })
        );
    }
}

#[test]
fn a_mistake_gets_its_line_and_cause() {
    for (right, wrong, start) in [
        (
            "field_present",
            "field_presnt",
            "s.yaml:12: unknown check `field_presnt`; did you mean `field_present`?",
        ),
        (
            "validations",
            "validation",
            "s.yaml:11: unknown member `validation`; did you mean `validations`?",
        ),
        ("            path: products\n", "", "s.yaml:12: `field_present` needs a `path`"),
        ("        task: get_products\n", "", "s.yaml:5: step `first` has no `task`"),
        (
            "    steps:",
            "    depends_on: [later]\n    steps:",
            "s.yaml:3: `depends_on` names `later`",
        ),
        ("    steps:", "    skip_if: today\n    steps:", "s.yaml:4: `today` is not"),
        ("task: get_products", "task: get_products\n        stateful: maybe", "s.yaml:7: "),
        ("budget: 5000", "budget: 5000\n          budget: 6000", "s.yaml:11: "),
        ("          budget", "\tbudget", "s.yaml:9: while scanning a plain scalar, found a tab"),
    ] {
        let said = mistake(&CLEAN.replace(right, wrong));
        assert!(said.starts_with(start), "{said}");
    }
}

#[test]
fn bombs_depth_and_size_are_refused() {
    let levels: String = (1..12)
        .map(|level| {
            format!("  l{level}: &l{level} [{}]\n", vec![format!("*l{}", level - 1); 9].join(", "))
        })
        .collect();
    let wide = format!(
        "  long: &long {}\n  many: [{}]\n",
        "x".repeat(1 << 20),
        vec!["*long"; 5000].join(",")
    );
    let deep = format!("  deep: {}{}\n", "[".repeat(10_000), "]".repeat(10_000));
    for context in
        [format!("  l0: &l0 x\n{levels}"), wide, deep, format!("  big: {}", "x".repeat(5 << 20))]
    {
        assert!(mistake(&format!("{CLEAN}context:\n{context}")).starts_with("s.yaml"));
    }
}

#[test]
fn the_built_in_storyboards_load_and_are_supported() {
    let all = Bundle::builtin().all().unwrap();
    assert!(!all.is_empty());
    all.iter().for_each(|story| assert_eq!(story.unsupported(), [], "{}", story.id()));
}

/// Whatever a file says and an agent answers, there is an error or a report.
#[tokio::test]
async fn no_edit_of_a_file_or_answer_causes_a_panic() {
    let mut random = fastrand::Rng::with_seed(7);
    let odd = [
        "null",
        "[]",
        "{}",
        "-1",
        "1e300",
        "''",
        "'$context.'",
        "'{{prior_step.'",
        "'a[*][9]..b'",
        "é",
        "[[1]]",
        "true",
    ];
    let keys = [
        "account",
        "packages",
        "start_time",
        "end_time",
        "refine",
        "ext",
        "pagination",
        "accounts",
        "products",
        "status",
        "media_buys",
        "errors",
        "adcp_error",
        "media_buy_id",
        "proposal_id",
    ];
    let tools = [
        "create_media_buy",
        "get_products",
        "get_media_buys",
        "sync_accounts",
        "list_accounts",
        "comply_test_controller",
        "build_creative",
    ];
    let agent = Agent::new(&tools.join(" "), |call| call.input["answer"].clone()).await;
    let (runner, mut ran) = (agent.runner().guard_loopback().allow_live(), 0);
    for round in 0..150 {
        let mut object = || {
            format!(
                "{{ {}: {} }}",
                keys[random.usize(..keys.len())],
                odd[random.usize(..odd.len())]
            )
        };
        let (objects, tool) = ([object(), object(), object(), object()], |at: usize| {
            tools[(round + at) % tools.len()]
        });
        let [context, request, first, second] = objects;
        let value = odd[round % odd.len()];
        let text = format!(
            "id: s\ncontext: {context}\nphases: [{{ id: p, steps: [
              {{ id: a, task: {}, sample_request: {{ answer: {first} }} }},
              {{ id: b, task: {}, sample_request: {{ <<: {request}, answer: {second} }}, context_inputs: [{{ key: account, inject_at: {value} }}] }},
              {{ id: c, task: {}, sample_request: {request}, validations: [{{ check: field_contains, path: 'a[*]', value: {value} }}] }} ] }}]",
            tool(0), tool(round / 7), tool(3),
        );
        if let Ok(story) = Storyboard::parse("s.yaml", &text) {
            let report =
                runner.run(&[story.reading(adcp::storyboard::Reading::Official)]).await.unwrap();
            assert_eq!(report.steps().count(), 3);
            ran += 1;
        }
        let mut torn = text.into_bytes();
        torn.remove(random.usize(..torn.len()));
        drop(Storyboard::parse("s.yaml", &String::from_utf8_lossy(&torn)));
    }
    assert!(ran > 50, "only {ran} ran");
}

#[test]
fn a_slip_in_pasting_is_named() {
    for (text, cause) in [
        ("```yaml\nid: s\nphases: []\n```", "Markdown fence"),
        ("id:\u{a0}s\nphases: []", "no-break space"),
        ("", "the file is empty"),
    ] {
        let error = mistake(text);
        assert!(error.starts_with("s.yaml:1: ") && error.contains(cause), "{error}");
    }
}
