//! `adcp storyboard`.

use std::path::Path;

use adcp_tests::programs;
use serde_json::{Value, json};

use crate::agent::{Agent, TOKEN};

const STORY: &str = "id: mine
phases:
  - id: p
    steps:
      - { id: find, task: get_products, sample_request: {}, context_outputs: [{ key: id, path: id }] }
      - { id: buy, task: create_media_buy, sample_request: { id: $context.id }, validations: [{ check: field_value, path: got, value: p1 }] }
";

/// Runs a shell command in a folder that has the storyboard, and returns its exit code, output and errors.
async fn shell(folder: &Path, line: &str) -> (i32, String, String) {
    std::fs::write(folder.join("mine.yaml"), STORY).unwrap();
    let mut command = tokio::process::Command::new("sh");
    command.arg("-c").arg(format!("adcp() {{ \"$ADCP\" \"$@\"; }}; {line}")).current_dir(folder);
    let ended = command
        .env("ADCP", programs::binary("adcp"))
        .env("ADCP_AUTH_TOKEN", TOKEN)
        .output()
        .await
        .unwrap();
    (
        ended.status.code().unwrap(),
        String::from_utf8(ended.stdout).unwrap(),
        String::from_utf8(ended.stderr).unwrap(),
    )
}

async fn seller(tools: &str, id: &'static str) -> Agent {
    Agent::new(tools, move |call| json!({ "id": id, "got": call.input["id"] })).await
}

#[tokio::test]
async fn the_exit_code_tells_a_pass_from_all_else() {
    let folder = tempfile::tempdir().unwrap();
    let both = "get_products create_media_buy";
    let (right, wrong, partial) = (
        seller(both, "p1").await.url,
        seller(both, "p2").await.url,
        seller("get_products", "p1").await.url,
    );
    for (url, flags, code, said) in [
        (&right, "", 0, "2 passed, 0 failed"),
        (&right, "--format junit", 0, r#"<testsuite name="mine" tests="2" failures="0""#),
        (&wrong, "--json", 1, r#""overall_passed": false"#),
        (&partial, "", 1, "not a pass"),
        (&partial, "--allow-skips", 0, "1 missing_tool"),
        (&right, "--guard-loopback", 2, "--allow-live"),
        (&right, "--guard-loopback --allow-live", 0, "2 passed"),
        (&right.replace("/mcp", "/nowhere"), "--json", 2, r#""overall_status": "unreachable""#),
    ] {
        let (ended, out, errors) =
            shell(folder.path(), &format!("adcp storyboard run {url} --file mine.yaml {flags}"))
                .await;
        assert!(
            ended == code && format!("{out}{errors}").contains(said),
            "{flags}: {ended}\n{out}{errors}"
        );
    }
}

#[tokio::test]
async fn the_command_in_a_failure_reruns_its_step() {
    let (folder, agent) =
        (tempfile::tempdir().unwrap(), seller("get_products create_media_buy", "it's $HOME").await);
    let line = format!(
        "adcp storyboard run {} mine --compliance-dir . --json --summary-output s.json --html r.html",
        agent.url
    );
    let report: Value = serde_json::from_str(&shell(folder.path(), &line).await.1).unwrap();
    let (code, out, errors) =
        shell(folder.path(), report["failures"][0]["fix_command"].as_str().unwrap()).await;
    assert!(code == 1 && out.contains("buy: FAILED"), "{out}{errors}");
    assert_eq!(
        agent.inputs("create_media_buy").iter().filter(|buy| buy["id"] == "it's $HOME").count(),
        2
    );
    let written = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&written("s.json")).unwrap()["failed"], 1);
    assert!(written("r.html").starts_with("<!doctype html>"));
}

#[tokio::test]
async fn a_shell_goes_one_step_at_a_time() {
    let (folder, agent) =
        (tempfile::tempdir().unwrap(), seller("get_products create_media_buy", "p1").await);
    let step = format!("adcp storyboard step {} mine --file mine.yaml", agent.url);
    let first: Value =
        serde_json::from_str(&shell(folder.path(), &format!("{step} find --json")).await.1)
            .unwrap();
    assert_eq!(first["next"]["step_id"], "buy");
    assert_eq!(
        shell(folder.path(), &format!("{step} buy --context '{}'", first["context"])).await.0,
        0
    );
    assert_eq!(shell(folder.path(), &format!("{step} buy")).await.0, 1);
    assert_eq!(
        shell(folder.path(), &format!(r#"{step} buy --request '{{"id":"p1"}}'"#)).await.0,
        0
    );
}

#[tokio::test]
async fn list_and_show() {
    let folder = tempfile::tempdir().unwrap();
    let listed = shell(folder.path(), "adcp storyboard list --builtin").await.1;
    assert!(listed.contains("\nenvelope ") && listed.contains("\nretail_media "), "{listed}");
    assert!(
        shell(folder.path(), "adcp storyboard show --file mine.yaml")
            .await
            .1
            .contains("buy (create_media_buy)")
    );
    let (code, _, errors) = shell(folder.path(), "adcp storyboard show nothing --builtin").await;
    assert!(code == 2 && errors.starts_with("error: no storyboard is named `nothing`"), "{errors}");
}
