//! The official mock upstreams and example agents, as processes.

use std::process::Stdio;

use super::{node, own_script, script, sdk, tsx};
use crate::programs::{Process, free_port};

/// Each specialism that has a mock, and the official example agent that calls that mock.
const EXAMPLES: [(&str, &str); 7] = [
    ("sales-guaranteed", "hello_seller_adapter_guaranteed.ts"),
    ("sales-non-guaranteed", "hello_seller_adapter_non_guaranteed.ts"),
    ("sales-social", "hello_seller_adapter_social.ts"),
    ("signal-marketplace", "hello_signals_adapter_marketplace.ts"),
    ("creative-template", "hello_creative_adapter_template.ts"),
    ("creative-ad-server", "hello_creative_adapter_ad_server.ts"),
    ("sponsored-intelligence", "hello_si_adapter_brand.ts"),
];

/// The specialisms that have an official mock and example agent.
pub const SPECIALISMS: [&str; 7] = {
    let [a, b, c, d, e, f, g] = EXAMPLES;
    [a.0, b.0, c.0, d.0, e.0, f.0, g.0]
};

/// The official mock upstream, with its default credentials. It stops when dropped.
#[derive(Debug)]
pub struct OfficialMock {
    /// Its origin, with no trailing slash.
    pub url: String,
    /// Its bearer key, or for `sales-social` its OAuth client secret.
    pub key: String,
    /// The `X-Mock-Control-Token` of its `/_scenario` routes.
    pub control_token: String,
    /// Its process.
    pub process: Process,
}

impl OfficialMock {
    /// Starts the mock of a specialism, such as `sales-guaranteed`, on a free port.
    pub fn start(specialism: &str) -> OfficialMock {
        let mut command = node();
        command.arg(script(own_script("official-mock.mjs"))).arg(specialism);
        let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().expect("node runs");
        let mut process = Process(child);
        let printed = process.0.stdout.take().expect("a pipe");
        let [url, key, control_token] = serde_json::Deserializer::from_reader(printed)
            .into_iter::<[String; 3]>()
            .next()
            .and_then(Result::ok)
            .unwrap_or_else(|| panic!("the official {specialism} mock did not start"));
        OfficialMock { url, key, control_token, process }
    }
}

/// An official TypeScript example agent. It stops when dropped.
#[derive(Debug)]
pub struct ExampleAgent {
    /// Its MCP endpoint.
    pub url: String,
    /// Its process.
    pub process: Process,
}

impl ExampleAgent {
    /// Starts a specialism's example, which calls the mock at `upstream` with that mock's default
    /// credentials and accepts the bearer `token`.
    pub fn start(specialism: &str, upstream: &str, token: &str) -> ExampleAgent {
        let (_, file) = EXAMPLES
            .iter()
            .find(|(name, _)| *name == specialism)
            .unwrap_or_else(|| panic!("{specialism} has no official example"));
        let port = free_port();
        let mut command = tsx();
        command
            .arg(sdk().join("examples").join(file))
            .env("NODE_ENV", "development")
            .env("PORT", port.to_string())
            .env("UPSTREAM_URL", upstream)
            .env("ADCP_AUTH_TOKEN", token)
            .stdout(Stdio::null());
        let process = Process::listening(&mut command, port);
        ExampleAgent { url: format!("http://127.0.0.1:{port}/mcp"), process }
    }
}
