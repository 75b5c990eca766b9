//! `adcp-gen import` and `adcp-gen diff`.

use std::path::Path;
use std::process::Command;

use adcp_tests::peers::output;
use adcp_tests::programs::{binary, free_port};
use axum::extract::Path as Name;
use axum::http::StatusCode;
use serde_json::{Value, json};

/// A release of one tool, by path.
fn files() -> Value {
    json!({
        "manifest.json": {
            "adcp_version": "9.0.0",
            "tools": {"buy": {"request_schema": "buy.json", "response_schema": "core/order.json"}},
            "error_codes": {"SOLD_OUT": {"recovery": "terminal"}, "BUSY": {"recovery": "transient"}},
        },
        "buy.json": {
            "description": "Prose.",
            "properties": {
                "order": {"$ref": "core/order.json"},
                "note": {"type": "string", "maxLength": 9},
                "description": {"type": "string"},
            },
        },
        "core/order.json": {"properties": {"state": {"enum": ["open", "shut"]}, "old": {}}},
    })
}

fn write(folder: &Path, files: &Value) {
    for (path, content) in files.as_object().unwrap() {
        std::fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
        std::fs::write(folder.join(path), content.to_string()).unwrap();
    }
}

/// Runs the command in `folder`, with the loopback `port` as the only place to download from.
fn adcp_gen(folder: &Path, port: u16, arguments: &str) -> (i32, String) {
    let output = Command::new(binary("adcp-gen"))
        .args(arguments.split(' '))
        .current_dir(folder)
        .env("ADCP_RELEASES_URL", format!("http://127.0.0.1:{port}/"))
        .env("NO_PROXY", "127.0.0.1")
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn a_folder_an_archive_and_a_version_import_alike() {
    let scratch = tempfile::tempdir().unwrap();
    let here = scratch.path();
    write(&here.join("adcp-9.0.0/schemas"), &files());
    write(&here.join("adcp-9.0.0"), &json!({"manifest.json": {}}));
    output(Command::new("tar").args(["czf", "9.0.0.tgz", "adcp-9.0.0"]).current_dir(here));
    let listing = output(Command::new("sha256sum").arg("9.0.0.tgz").current_dir(here));
    std::fs::write(here.join("9.0.0.tgz.sha256"), &listing).unwrap();

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, served) = (listener.local_addr().unwrap().port(), here.to_owned());
    let file = async move |Name(name): Name<String>| {
        std::fs::read(served.join(name)).map_err(|_| StatusCode::NOT_FOUND)
    };
    let site = axum::Router::new().route("/{name}", axum::routing::get(file));
    tokio::spawn(axum::serve(listener, site).into_future());

    let read = |path: &str| std::fs::read_to_string(here.join("schemas").join(path)).unwrap();
    for source in ["adcp-9.0.0", "9.0.0.tgz", "9.0.0"] {
        let (code, printed) = adcp_gen(here, port, &format!("import {source}"));
        assert_eq!(code, 0, "{printed}");
        let request: Value = serde_json::from_str(&read("release/buy.json")).unwrap();
        assert!(
            request.get("description").is_none()
                && request["properties"]["description"].is_object()
        );
        assert_eq!(read("lock.toml").contains(&listing[..64]), source != "adcp-9.0.0");
        assert!(!here.join("schemas/release/stale.json").exists());
        std::fs::write(here.join("schemas/release/stale.json"), "{}").unwrap();
    }

    let refused = |arguments: &str, cause: &str| {
        let (code, printed) = adcp_gen(here, port, arguments);
        assert!(code == 2 && printed.contains(cause), "{printed}");
        assert!(here.join("schemas/release/stale.json").exists(), "the pinned release is kept");
    };
    refused("import adcp-9.0.0 --checksum 00", "its checksum is");
    refused("import 9.0.1", "404");
    refused("import elsewhere", "no such folder");
    refused("import adcp-9.0.0/manifest.json", "not a release archive");
    write(here, &json!({"own/release/notes.json": {}}));
    refused("import 9.0.0 --out own", "left alone");
    std::fs::write(here.join("9.0.0.tgz.sha256"), "0".repeat(64)).unwrap();
    refused("import 9.0.0", "its checksum is");
    refused("import 9.0.0.tgz", "its checksum is");
    std::fs::remove_file(here.join("adcp-9.0.0/schemas/core/order.json")).unwrap();
    refused("import adcp-9.0.0", "buy.json#/properties/order");
}

#[test]
fn a_diff_lists_each_change_and_marks_what_breaks() {
    let scratch = tempfile::tempdir().unwrap();
    let mut new = files();
    new["manifest.json"]["tools"]["sell"] = new["manifest.json"]["tools"]["buy"].clone();
    new["manifest.json"]["error_codes"] = json!({"BUSY": {"recovery": "terminal"}, "LATE": {}});
    new["buy.json"]["description"] = json!("Other prose.");
    new["buy.json"]["properties"]["note"] = json!({"allOf": [{"type": "string"}], "maxLength": 10});
    new["buy.json"]["properties"]["size"] = json!({"type": "number"});
    new["buy.json"]["required"] = json!(["size", "order"]);
    new["core/order.json"] = json!({"properties": {"state": {"$ref": "state.json"}, "due": {}}});
    new["core/state.json"] = json!({"enum": ["open", "held"]});
    write(&scratch.path().join("old"), &files());
    write(&scratch.path().join("new"), &new);
    let diff = |arguments: &str| adcp_gen(scratch.path(), free_port(), arguments);

    let (code, printed) = diff("diff old new");
    let lines = printed.lines().filter(|line| line.starts_with(' '));
    let lines: Vec<_> =
        lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(
        lines,
        [
            "added sell",
            r#"BREAKING changed BUSY: recovery: "transient" -> "terminal""#,
            "added LATE",
            "BREAKING removed SOLD_OUT",
            "BREAKING changed buy.json order: now required",
            "BREAKING added buy.json size: required",
            "added core/order.json due: optional",
            "BREAKING removed core/order.json old",
            r#"added core/state.json: "held""#,
            r#"BREAKING removed core/state.json: "shut""#,
            "changed buy.json note: maxLength 9 -> 10",
            "added core/state.json",
        ]
    );
    assert_eq!(code, 0);
    let (code, printed) = diff("diff old new --json --fail-on-breaking");
    assert_eq!(
        (code, &serde_json::from_str::<Value>(&printed).unwrap()["breaking"]),
        (1, &json!(6))
    );
    assert_eq!(diff("diff new new --fail-on-breaking").0, 0);
}
