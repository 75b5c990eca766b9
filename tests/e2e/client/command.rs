//! `adcp call`.

use adcp_tests::{buyer::buy, programs::binary};
use serde_json::{Value, json};

use crate::{
    fake::{CARD, Fake},
    typed::{bought, report, submitted},
};

/// Runs the command, and returns its exit code and what it wrote to stdout and stderr.
async fn call(arguments: &[&str], token: Option<&str>) -> (i32, String, String) {
    let program = tokio::task::spawn_blocking(|| binary("adcp")).await.unwrap();
    let mut command = tokio::process::Command::new(program);
    command
        .arg("call")
        .args(arguments)
        .env_remove("ADCP_AUTH_TOKEN")
        .envs(token.map(|t| ("ADCP_AUTH_TOKEN", t)));
    let output = command.output().await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[tokio::test]
async fn json_is_the_answer_alone_and_the_token_may_come_from_the_environment() {
    let fake = Fake::agent([json!({ "status": "completed", "revision": 6.0, "rate": 6.5 })]).await;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\u{feff}{\r\n\t\"brief\": \"é\"\r\n}\r\n").unwrap();
    let (card, at_file) = (format!("{}{CARD}", fake.url), format!("@{}", file.path().display()));
    let (code, out, _) = call(&[&card, "get_products", &at_file, "--json"], Some("secret")).await;
    assert_eq!(code, 0);
    assert_eq!(
        serde_json::from_str::<Value>(&out).unwrap(),
        json!({ "status": "completed", "revision": 6, "rate": 6.5 })
    );
    assert_eq!(fake.inputs("get_products"), [json!({ "brief": "é" })]);
    assert_eq!(fake.seen().pop().unwrap().header("authorization"), "Bearer secret");
}

#[tokio::test]
async fn a_failure_is_one_call_and_a_nonzero_exit_with_the_agents_text_made_inert() {
    let error = json!({ "adcp_error": { "code": "X_ACME_HOLD", "message": "wait\u{1b}[2J" } });
    let fake = Fake::agent([error.clone()]).await;
    let (code, out, _) = call(&[&fake.url, "get_products", "--auth", "t", "--json"], None).await;
    assert_eq!((code, serde_json::from_str::<Value>(&out).unwrap()), (1, error));
    let (code, out, err) = call(&[&fake.url, "get_products", "--protocol", "a2a"], None).await;
    let shown = out + &err;
    assert!(
        code == 1
            && shown.contains("X_ACME_HOLD")
            && shown.contains("transient")
            && !shown.contains('\u{1b}'),
        "{shown}"
    );
    assert_eq!(fake.inputs("get_products").len(), 2);
    let (code, _, err) = call(&[&fake.url, "get_products", "{\"a\":\n1,}"], None).await;
    assert!(code == 2 && err.contains("line 2"), "{err}");
}

#[tokio::test]
async fn a_missing_key_is_minted_and_a_task_is_awaited() {
    let fake = Fake::agent([submitted(), report("completed", bought())]).await;
    let mut request = serde_json::to_value(buy("p")).unwrap();
    request.as_object_mut().unwrap().remove("idempotency_key");
    let (code, out, _) =
        call(&[&fake.url, "create_media_buy", &request.to_string(), "--wait"], None).await;
    assert!(code == 0 && out.contains("media_buy_id: mb-1"), "{out}");
    call(&[&fake.url, "create_media_buy", &request.to_string(), "--raw"], None).await;
    let sent = fake.inputs("create_media_buy");
    assert_eq!((sent[0]["idempotency_key"].is_string(), &sent[1]), (true, &request));
}
