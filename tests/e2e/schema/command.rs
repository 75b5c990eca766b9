//! `adcp validate`.

use std::process::Command;

use adcp_tests::programs::binary;
use serde_json::{Value, json};

/// The exit code and all that was printed.
fn validate(tool: &str, text: &[u8], flags: &[&str]) -> (i32, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let mut command = Command::new(binary("adcp"));
    let output = command.args(["validate", tool, "request"]).arg(file.path()).args(flags).output();
    let output = output.unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[test]
fn a_valid_file_comes_back_through_its_type() {
    let request = json!({"buying_mode": "brief", "brief": "é", "x_own": {"a": null}});
    let saved = format!("\u{FEFF}{request:#}\n").replace('\n', "\r\n");
    let (code, printed) = validate("get_products", saved.as_bytes(), &["--print"]);
    assert_eq!((code, serde_json::from_str::<Value>(&printed).unwrap()), (0, request));
}

#[test]
fn faults_give_exit_code_1() {
    let request = br#"{"buying_mode": "any", "brief": 7}"#;
    let (code, printed) = validate("get_products", request, &["--print"]);
    assert!(code == 1 && printed.contains("/buying_mode: ") && printed.contains("/brief: "));
    let (code, printed) = validate("get_products", request, &["--json"]);
    let report: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!((code, &report["issues"][1]["keyword"]), (1, &json!("type")));

    let cases: [(&[u8], &str); 3] = [
        (b"{\n\"a\": 1,}", "line 2"),
        (br#"{"a":1,"a":1}"#, "duplicate"),
        (b"\xFF\xFE{\0", "UTF-16"),
    ];
    for (text, cause) in cases {
        let (code, printed) = validate("get_products", text, &[]);
        assert!(code == 1 && printed.contains(cause), "{printed}");
    }
}

#[test]
fn a_wrong_call_gives_exit_code_2() {
    let (code, printed) = validate("get_product", b"{}", &[]);
    assert!(code == 2 && printed.contains("get_products"), "{printed}");
    assert_eq!(validate("get_products", b"{}", &["--schema-root", "/no/such/folder"]).0, 2);
}
