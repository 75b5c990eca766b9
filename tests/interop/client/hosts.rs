//! Agent frameworks and the MCP conformance suite.

use std::process::Command;

use adcp_tests::peers::{self, output};
use adcp_tests::programs::{Process, binary, example, free_port};
use serde_json::Value;

/// A seller of 50 products, and its address.
fn seller() -> (Process, String) {
    let (file, port) = (tempfile::NamedTempFile::new().unwrap(), free_port());
    let products = (0..50).map(|number| adcp_tests::buyer::product(&format!("product-{number}")));
    std::fs::write(&file, Value::from_iter(products).to_string()).unwrap();
    let mut command = Command::new(example("bench_seller"));
    command.args(["--port", &port.to_string(), "--products"]).arg(file.path());
    (Process::listening(&mut command, port), format!("http://127.0.0.1:{port}/mcp"))
}

#[test]
fn fifty_products_reach_the_model_through_langchain_and_openai_agents() {
    let (_seller, url) = seller();
    let printed = output(peers::frameworks().arg(super::script("frameworks.py")).arg(url));
    let shown: [String; 2] = serde_json::from_str(&printed).unwrap();
    for text in shown {
        assert!(text.len() > 16 << 10, "{text}");
        assert!((0..50).all(|number| text.contains(&format!("product-{number}"))), "{text}");
    }
}

fn assert_conforms(command: &mut Command) {
    let folder = tempfile::tempdir().unwrap();
    let printed = command.current_dir(&folder).output().unwrap();
    let text = String::from_utf8_lossy(&[printed.stdout, printed.stderr].concat()).into_owned();
    assert!(
        printed.status.success() && text.contains(" 0 failed") && !text.contains("Passed: 0/"),
        "{text}"
    );
}

/// The other scenarios need tools of fixed names, or capabilities that an agent does not declare.
#[test]
fn the_server_passes_the_conformance_scenarios_that_apply() {
    let (_seller, url) = seller();
    for scenario in ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"] {
        assert_conforms(peers::mcp_conformance().args([
            "server",
            "--url",
            &url,
            "--scenario",
            scenario,
        ]));
    }
}

/// The other scenarios are of elicitation and of OAuth's browser flow, which the client does not offer.
#[test]
fn the_client_passes_the_conformance_scenarios_that_apply() {
    for (scenario, call) in [
        ("initialize", ""),
        ("tools_call", r#"add_numbers "{\"a\":1,\"b\":2}""#),
        ("sse-retry", "test_reconnection"),
    ] {
        // The suite adds the address as the last argument. Its tools give no AdCP object, which is no fault here.
        let command =
            format!("sh -c '{} call \"$0\" {call} --protocol mcp; true'", binary("adcp").display());
        assert_conforms(peers::mcp_conformance().args([
            "client",
            "--command",
            &command,
            "--scenario",
            scenario,
        ]));
    }
}
