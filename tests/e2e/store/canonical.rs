//! RFC 8785.

use adcp::types::json::Doc;
use adcp::wire::jcs;
use serde_json::{Map, Value};

fn canonical(text: &str, skip: &[&[&str]]) -> String {
    let mut out = Vec::new();
    jcs::write(Doc::parse(text.as_bytes()).unwrap().root(), &mut out, skip);
    String::from_utf8(out).unwrap()
}

#[test]
fn numbers_and_strings_have_one_spelling() {
    assert_eq!(
        canonical("[5000.0, 5e3, -0, -0.0, -12, 0.10, 1e21, 1e20, 1e-7, 9007199254740993]", &[]),
        "[5000,5000,0,0,-12,0.1,1e+21,100000000000000000000,1e-7,9007199254740992]"
    );
    assert_eq!(canonical(r#"[ "\u00e9\/\u000A\u001F", null ]"#, &[]), r#"["é/\n\u001f",null]"#);
}

#[test]
fn only_the_named_paths_are_left_out() {
    let text = r#"{"k":1,"p":{"k":2,"c":3,"a":{"c":4,"s":5}},"q":[{"c":6}]}"#;
    assert_eq!(
        canonical(text, &[&["k"], &["p", "a", "c"], &["q", "c"]]),
        r#"{"p":{"a":{"s":5},"c":3,"k":2},"q":[{"c":6}]}"#
    );
}

#[test]
fn keys_are_in_utf16_order() {
    let letters = ['\0', 'a', 'é', '\u{D7FF}', '\u{E000}', '\u{FFFF}', '😀', '\u{10FFFF}'];
    let mut random = fastrand::Rng::with_seed(3);
    let word = |_| (0..random.usize(..5)).map(|_| letters[random.usize(..8)]).collect();
    let mut keys: Vec<String> = (0..2000).map(word).collect();
    let object = |keys: &[String]| {
        let members: Map<_, _> = keys.iter().map(|key| (key.clone(), Value::Null)).collect();
        Value::Object(members).to_string()
    };
    let shuffled = object(&keys);
    keys.sort_by_key(|key| key.encode_utf16().collect::<Vec<_>>());
    assert_eq!(canonical(&shuffled, &[]), object(&keys));
}
