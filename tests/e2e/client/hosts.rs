//! What model hosts and other MCP and A2A clients need of our server.

use adcp::Client;
use adcp_tests::examples::Example;
use adcp_tests::net::http;
use serde_json::{Value, json};

use crate::fake::CARD;
use crate::seller::Seller;

/// The keywords that Gemini's `Schema` has. The other hosts take these and more.
const KEYWORDS: [&str; 12] = [
    "type",
    "format",
    "description",
    "enum",
    "items",
    "maxItems",
    "properties",
    "required",
    "minimum",
    "maximum",
    "pattern",
    "anyOf",
];

fn is_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|own: char| own.is_ascii_alphabetic() || own == '_')
        && name.chars().all(|own| own.is_ascii_alphanumeric() || own == '_')
}

/// Adds each rule of a host that the schema at `at` breaks.
fn judge(schema: &Value, at: &str, faults: &mut Vec<String>) {
    let members = schema.as_object().unwrap();
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    let properties = || schema["properties"].as_object().into_iter().flatten();
    let rules = [
        (
            "OpenAI, VS Code: an array has items",
            schema["type"] != "array" || schema["items"].is_object(),
        ),
        ("Gemini: only its own keywords", members.keys().all(|own| KEYWORDS.contains(&&**own))),
        (
            "Gemini: one type, or only anyOf",
            if members.contains_key("anyOf") {
                members.len() == 1
            } else {
                schema["type"].is_string()
            },
        ),
        (
            "Gemini: an enum is of strings",
            list("enum").all(|own| own.is_string() && schema["type"] == "string"),
        ),
        (
            "Gemini: a string's format is date-time",
            members.get("format").is_none_or(|own| own == "date-time"),
        ),
        (
            "Gemini: what is required is defined",
            list("required").all(|own| properties().any(|(name, _)| own == name)),
        ),
        ("Anthropic, Gemini: a property's name", properties().all(|(name, _)| is_name(name))),
    ];
    faults.extend(rules.iter().filter(|own| !own.1).map(|own| format!("{at}: {}", own.0)));
    properties().for_each(|(name, own)| judge(own, &format!("{at}.{name}"), faults));
    list("anyOf").chain(members.get("items")).for_each(|own| judge(own, at, faults));
}

#[test]
fn the_rules_catch_what_hosts_refuse() {
    for bad in [
        json!({ "type": "array" }),
        json!({ "const": 1 }),
        json!({ "type": ["string", "null"] }),
        json!({ "type": "object", "required": ["a"] }),
        json!({ "type": "object", "properties": { "a": {} } }),
    ] {
        let mut faults = Vec::new();
        judge(&bad, "", &mut faults);
        assert!(!faults.is_empty(), "{bad}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_examples_tools_keep_to_the_rules_of_every_major_host() {
    for name in [
        "guaranteed_seller",
        "non_guaranteed_seller",
        "social_seller",
        "signals_agent",
        "si_agent",
        "creative_template_agent",
        "creative_ad_server_agent",
        "governance_agent",
    ] {
        let agent = Example::start(name, "http://127.0.0.1:9");
        let config = std::fs::read_to_string(agent.folder().join("agent.toml")).unwrap();
        let callers = config.split("[[caller]]").skip(1);
        let tokens = callers.filter_map(|own| own.split("token = \"").nth(1)?.split('"').next());
        let mut faults = Vec::new();
        for token in tokens {
            let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" });
            let response = http().post(agent.url()).bearer_auth(token).json(&request).send().await;
            let text = response.unwrap().text().await.unwrap();
            let tools = serde_json::from_str::<Value>(&text).unwrap()["result"]["tools"].take();
            println!("{name}: {} bytes", text.len());
            assert!(
                text.len() <= 84_000 && (1..=128).contains(&tools.as_array().unwrap().len()),
                "{name}"
            );
            let inputs =
                tools.as_array().unwrap().iter().map(|own| &own["inputSchema"]["properties"]);
            let inputs = Vec::from_iter(inputs.flat_map(|own| own.as_object().unwrap().values()));
            let unexplained = inputs.iter().filter(|own| own["description"].is_null());
            let choices = Vec::from_iter(unexplained.map(|own| &own["anyOf"][0]["description"]));
            println!("{name}: {} of {} inputs are choices", choices.len(), inputs.len());
            assert!(choices.iter().all(|own| own.is_string()), "{name}: {text}");
            assert!(choices.len() * 20 <= inputs.len(), "{name}");
            for tool in tools.as_array().unwrap() {
                let (name, schema) = (tool["name"].as_str().unwrap(), &tool["inputSchema"]);
                // OpenAI and Anthropic take no union at the top, and OpenAI a description of 1,024 characters.
                assert!(is_name(name) && tool["description"].as_str().unwrap().len() <= 1024);
                assert!(schema["type"] == "object" && schema["properties"].is_object(), "{name}");
                judge(schema, name, &mut faults);
                if name == "create_media_buy" {
                    let package = &schema["properties"]["packages"]["items"]["properties"];
                    for field in ["product_id", "pricing_option_id", "budget"] {
                        assert!(package[field]["type"].is_string(), "{field}: {schema}");
                    }
                    assert!(schema["properties"]["brand"]["properties"]["domain"].is_object());
                    assert!(schema["properties"]["account"].to_string().contains("operator"));
                }
            }
        }
        faults.dedup();
        assert!(faults.is_empty(), "{name}: {faults:#?}");
    }
}

#[tokio::test]
async fn mcp_has_its_slash_its_batches_and_its_code_for_an_unknown_tool() {
    let agent = Seller::default().server().spawn().await.unwrap();
    let call = |id, name| json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": { "name": name, "arguments": { "brief": "any" } } });
    let ready = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
    let batch = json!([call(1, "get_products"), ready, call(2, "made_up")]);
    let send = |revision| {
        let request = http().post(agent.url() + "/").bearer_auth("ann");
        request.header("mcp-protocol-version", revision).json(&batch).send()
    };
    let replies: Value = send("2025-03-26").await.unwrap().json().await.unwrap();
    // The first has no `buying_mode`, as before version 3.
    assert!(replies[0]["result"]["structuredContent"]["products"].is_array(), "{replies}");
    assert_eq!((&replies[1]["error"]["code"], replies.get(2)), (&json!(-32602), None));
    assert_eq!(send("2025-06-18").await.unwrap().status(), 400);
}

#[tokio::test]
async fn any_page_may_read_the_public_card_and_an_unknown_a2a_task_is_not_found() {
    let agent = Seller::default().server().spawn().await.unwrap();
    let card = http().get(agent.base_url() + CARD).header("origin", "https://tools.example");
    let card = card.bearer_auth("ann").send().await.unwrap();
    assert_eq!(card.headers()["access-control-allow-origin"], "*");
    assert!(!card.text().await.unwrap().contains("comply_test_controller"));
    let own = Client::a2a(agent.base_url()).unwrap().bearer("ann").tools().await.unwrap();
    assert!(own.iter().any(|tool| tool.name == "comply_test_controller"));

    let part = json!({ "data": { "skill": "get_adcp_capabilities", "input": {} } });
    let message =
        json!({ "messageId": "m", "role": "ROLE_USER", "taskId": "made-up", "parts": [part] });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": { "message": message } });
    let reply =
        http().post(agent.base_url() + "/a2a").bearer_auth("ann").json(&request).send().await;
    assert_eq!(reply.unwrap().json::<Value>().await.unwrap()["error"]["code"], -32001);
}
