//! Damaged requests through the parser, the validator and the types.
//!
//! `ADCP_FUZZ_SECONDS=600 cargo test --workspace --test schema fuzz -- --nocapture` is the long run.

use std::time::{Duration, Instant};

use adcp::schema::Schemas;
use adcp::types::json::{Doc, ErrorKind, Node};
use adcp::types::{ReadError, Tool, ToolInfo, Wire, tools};
use adcp_tests::damage;
use adcp_tests::documents::Documents;
use fastrand::Rng;
use serde_json::Value;

type Reader = fn(Node<'_>) -> Option<ReadError>;

fn readers() -> Vec<(&'static ToolInfo, Reader)> {
    fn row<T: Tool>() -> (&'static ToolInfo, Reader) {
        (T::INFO, |node| T::Request::read(node).err())
    }
    macro_rules! rows {
        ($($group:ident $domain:literal { $($marker:ident $name:ident $request:ident $doc:literal;)* })*) => {
            vec![$($(row::<tools::$marker>(),)*)*]
        };
    }
    adcp::types::for_each_tool!(rows)
}

/// Says how far `text` got: 0 if it is not JSON, 1 if it is invalid, 2 if it is valid.
fn check(tool: &ToolInfo, read: Reader, text: &[u8]) -> usize {
    let shown = String::from_utf8_lossy(text);
    let theirs =
        serde_json::from_slice::<Value>(text.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(text));
    let doc = match Doc::parse(text) {
        Ok(doc) => doc,
        Err(error) => {
            let stricter = matches!(error.kind(), ErrorKind::DuplicateKey | ErrorKind::TooDeep);
            assert!(stricter || theirs.is_err(), "{error}: {shown}");
            return 0;
        }
    };
    let value = theirs.unwrap_or_else(|error| panic!("{error}: {shown}"));
    assert_eq!(doc.root().to_value(), value, "{shown}");
    let fault = read(doc.root());
    let Err(issues) = Schemas::pinned().get(tool.request_schema).unwrap().validate(doc.root())
    else {
        // The schemas set no bound on most integers; the types hold 64 bits.
        if let Some(fault) = fault.filter(|fault| !has_huge_number(&value) && !in_odd_slot(fault)) {
            panic!("{} cannot read {shown}: {fault}", tool.name);
        }
        return 2;
    };
    assert!(!issues.is_empty(), "{}: no issue for {shown}", tool.name);
    for issue in issues {
        let parent = issue.pointer.rsplit_once('/').map_or("", |(parent, _)| parent);
        let place = if issue.keyword == "required" { parent } else { &issue.pointer };
        assert!(issue.keyword != "schema" && value.pointer(place).is_some(), "{issue}: {shown}");
    }
    1
}

/// The schemas check no asset whose slot's name breaks their pattern. The types read it all the same.
fn in_odd_slot(fault: &ReadError) -> bool {
    let usual = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_';
    let slots = fault.pointer().split("/assets/").skip(1).filter_map(|rest| rest.split('/').next());
    slots.into_iter().any(|slot| slot.is_empty() || !slot.bytes().all(usual))
}

fn has_huge_number(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_huge_number),
        Value::Object(members) => members.values().any(has_huge_number),
        _ => value.as_f64().is_some_and(|number| number.abs() >= i64::MAX as f64),
    }
}

#[test]
fn fuzz_requests() {
    let seconds = adcp_tests::env::setting("ADCP_FUZZ_SECONDS", 0);
    let end = Instant::now() + Duration::from_secs(seconds);
    let (documents, readers) = (Documents::pinned(), readers());
    let mut reached = [0_u64; 3];
    for seed in (0..).take_while(|seed| *seed == 0 || Instant::now() < end) {
        let mut rng = Rng::with_seed(seed);
        for (tool, read) in &readers {
            let request = documents.make(tool.request_schema, seed);
            for _ in 0..40 {
                let mut text = Wire::to_vec(&damage::value(&request, &mut rng));
                if rng.bool() {
                    damage::bytes(&mut text, &mut rng);
                }
                reached[check(tool, *read, &text)] += 1;
            }
        }
    }
    println!("not JSON, invalid, valid: {reached:?}");
    assert!(reached.iter().all(|count| *count > 100));
}
