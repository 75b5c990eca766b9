//! The commands of an operator and of a publisher.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use adcp_tests::{net, programs};

use super::*;

/// Runs `adcp` in `folder`, and gives its exit code and what it wrote to stdout and stderr.
fn adcp(folder: &Path, words: &str) -> (i32, String, String) {
    let mut command = Command::new(programs::binary("adcp"));
    command.args(words.split(' ')).current_dir(folder).env("ADCP_STORE", "sqlite:state.db");
    let (output, text) = (command.output().unwrap(), |bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn printed(folder: &Path, words: &str) -> Value {
    let (code, out, error) = adcp(folder, words);
    assert_eq!(code, 0, "{words}: {out}{error}");
    serde_json::from_str(&out).unwrap_or(Value::String(out))
}

async fn desk_on(file: &Path) -> Desk {
    let (seller, store) =
        (Seller::default(), Store::open(&format!("sqlite:{}", file.display())).await.unwrap());
    let agent = seller.server().store(store.clone()).spawn().await.unwrap();
    Desk { seller, agent, staff: Operator::new(store.clone()), store }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_that_is_taken_while_serving_has_the_buys_and_what_waits() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, mut request) = (folder.path(), buy("Small", 500));
    assert_eq!(adcp(folder, "backup copy.db").0, 2, "there is no store yet");
    let desk = desk_on(&folder.join("state.db")).await;
    request["idempotency_key"] = "the-small-buy-0001".into();
    desk.book("live", request.clone()).await;
    let submitted = desk.call("create_media_buy", buy("Large", 20_000)).await;
    printed(folder, "backup copy.db");
    assert_eq!(folder.join("copy.db").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    for taken in ["copy.db", "state.db"] {
        let (code, _, error) = adcp(folder, &format!("backup {taken}"));
        assert!(code == 2 && error.contains("exists already"), "{error}");
    }

    let restored = desk_on(&folder.join("copy.db")).await;
    assert_eq!(restored.call("create_media_buy", request).await["replayed"], true);
    restored.staff.approve(&restored.asked().await).await.unwrap();
    assert_eq!(restored.ending(&submitted).await["status"], "completed");
    assert_eq!(restored.seller.writes(), ["Large"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn staff_approve_and_find_a_buy_from_the_shell() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, desk) = (folder.path(), desk_on(&folder.path().join("state.db")).await);
    let submitted = desk.call("create_media_buy", buy("Large", 20_000)).await;
    let item = printed(folder, "work inbox");
    assert_eq!((&item["kind"], &item["title"]), (&json!("approval"), &json!("Large")));
    let id = item["id"].as_str().unwrap();
    printed(folder, &format!("work approve {id} --as ana"));
    let (code, _, error) = adcp(folder, &format!("work decline {id} No --as ben"));
    assert!(code != 0 && error.contains("approved by ana"), "{error}");
    assert_eq!(desk.ending(&submitted).await["status"], "completed");

    assert_eq!(printed(folder, "buys list large --mode sandbox"), "");
    let listed = printed(folder, "buys list large --brand boots.example --status active");
    let shown = printed(folder, &format!("buys show {}", listed["reference"].as_str().unwrap()));
    assert_eq!(shown["actions"], json!([printed(folder, "work log")]));
    assert_eq!(shown["actions"][0]["author"], "ana");
}

#[test]
fn keygen_makes_new_keys_and_replaces_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let keys = [(); 2].map(|()| adcp(folder, "keygen").1);
    assert!(keys[0] != keys[1] && keys[0].trim().len() == 53, "{keys:?}");
    let set = printed(folder, "keygen --signing-key own.pem --algorithm es256");
    assert!(set["keys"][0]["crv"] == "P-256" && set["keys"][0].get("d").is_none(), "{set}");
    assert_eq!(folder.join("own.pem").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(adcp(folder, "keygen --signing-key own.pem").0, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_adagents_file_that_is_written_passes_the_check_and_a_broken_one_does_not() {
    let (folder, desk) = (tempfile::tempdir().unwrap(), Desk::open().await);
    let folder = folder.path();
    let mut file = printed(folder, &format!("adagents {} --auth live", desk.agent.url()));
    assert_eq!(file["authorized_agents"][0]["url"], desk.agent.url());
    assert_eq!(file["properties"][0]["identifiers"][0]["value"], "news.example");
    let save = |name: &str, text: String| std::fs::write(folder.join(name), text).unwrap();
    save("good.json", format!("\u{feff}{file:#}").replace('\n', "\r\n"));
    printed(folder, "check good.json");
    assert_eq!(
        printed(folder, &format!("adagents {} --auth live --from good.json", desk.agent.url())),
        file
    );

    let published = axum::routing::get(file.to_string());
    let site =
        net::serve(|_| axum::Router::new().route("/.well-known/adagents.json", published)).await;
    let report = printed(folder, &format!("check {site} --json"));
    assert_eq!(
        (&report["files"][0]["found"], &report["files"][1]["found"]),
        (&json!(true), &json!(false))
    );
    assert_eq!(adcp(folder, &format!("check {site} --kind brand")).0, 1);

    file["authorized_agents"][0]["property_ids"][0] = "invented".into();
    file["properties"][0]["property_type"] = "blog".into();
    save("bad.json", file.to_string());
    save("brand.json", json!({ "house": 7 }).to_string());
    save("cut-adagents.json", "{\"authorized_agents\": [".into());
    for (name, faults) in [
        ("bad.json", &["/properties/0/property_type", "/authorized_agents/0/property_ids/0"][..]),
        ("brand.json", &["not a valid brand.json"]),
        ("cut-adagents.json", &["[json]"]),
    ] {
        let (code, out, _) = adcp(folder, &format!("check {name}"));
        assert!(code == 1 && faults.iter().all(|own| out.contains(own)), "{out}");
    }
    assert_eq!(adcp(folder, "check missing.json").0, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn oauth_sends_its_scope_and_audience_and_takes_a_lifetime_in_a_string() {
    let issue = async |form: String| match form.contains("scope=buy")
        && form.contains("audience=ads")
    {
        true => (
            axum::http::StatusCode::OK,
            json!({ "access_token": "live", "expires_in": "3599" }).to_string(),
        ),
        false => {
            (axum::http::StatusCode::BAD_REQUEST, json!({ "error": "invalid_scope" }).to_string())
        }
    };
    let (issuer, desk) =
        (net::serve(|_| axum::Router::new().fallback(issue)).await, Desk::open().await);
    let call = format!(
        r#"call {} get_products {{"buying_mode":"wholesale"}} --json --oauth-token-url {issuer} --client-id a --client-secret b"#,
        desk.agent.url()
    );
    let listed = printed(programs::root(), &format!("{call} --scope buy --audience ads"));
    assert_eq!(listed["products"][0]["product_id"], "sports");
    let (code, out, error) = adcp(programs::root(), &call);
    assert!(code != 0 && error.contains("invalid_scope"), "{out}{error}");
}
