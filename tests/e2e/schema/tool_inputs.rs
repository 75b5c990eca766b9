//! The input schemas that `tools/list` shows.

use adcp::schema::Schemas;
use adcp::types::{TOOLS, tool};
use adcp_tests::documents::Documents;
use serde_json::json;

use crate::{compile, issues};

#[test]
fn each_is_small_stands_alone_and_admits_every_valid_request() {
    let documents = Documents::pinned();
    for tool in TOOLS.iter() {
        let outline = Schemas::pinned().input_schema(tool, 3_000);
        let text = outline.to_string();
        assert!(text.len() <= 3_000 && !text.contains("$ref"), "{}: {text}", tool.name);
        assert!(!outline["properties"].as_object().unwrap().is_empty(), "{}: {text}", tool.name);
        assert!(["anyOf", "oneOf", "allOf"].iter().all(|union| outline.get(union).is_none()));
        let schema = compile(&outline).unwrap();
        for seed in 0..2 {
            let request = documents.make(tool.request_schema, seed);
            assert_eq!(issues(&schema, &request), [], "{}: {request}", tool.name);
        }
    }
}

#[test]
fn a_buy_can_be_written_from_its_input_schema() {
    let outline = Schemas::pinned().input_schema(tool("create_media_buy").unwrap(), 4_000);
    let members = &outline["properties"];
    assert!(outline["required"].as_array().unwrap().contains(&json!("idempotency_key")));
    let account = &members["account"]["properties"];
    assert_eq!(account["account_id"]["type"], "string");
    assert_eq!(account["brand"]["required"], json!(["domain"]));
    assert_eq!(members["brand"]["required"], json!(["domain"]));
    assert_eq!(members["end_time"]["format"], "date-time");
    assert_eq!(members["packages"]["items"]["properties"]["budget"]["type"], "number");
}
