//! Runs an example agent as a process, from the configuration that ships beside it.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::programs::{self, Process, free_port};

/// The addresses in a shipped configuration, each with what replaces it. The upstream's goes last,
/// since its port may start with 3000.
pub(crate) fn addresses(port: u16, upstream: &str) -> [(&'static str, String); 2] {
    [
        ("127.0.0.1:3000", format!("127.0.0.1:{port}")),
        ("http://127.0.0.1:4500", upstream.to_owned()),
    ]
}

/// A running example, with a store of its own. It stops when dropped.
#[derive(Debug)]
pub struct Example {
    process: Option<Process>,
    program: PathBuf,
    folder: TempDir,
    port: u16,
}

impl Example {
    /// Starts the example `name` on a free port, with `upstream` as its mock.
    pub fn start(name: &str, upstream: &str) -> Example {
        Example::edited(name, upstream, |config| config)
    }

    /// Like [`start`](Self::start), with the text of its configuration changed by `edit`.
    pub fn edited(name: &str, upstream: &str, edit: impl FnOnce(String) -> String) -> Example {
        Example::built(programs::example(name), name, upstream, edit)
    }

    /// Like [`edited`](Self::edited), with another program in the example's place.
    pub fn built(
        program: PathBuf,
        name: &str,
        upstream: &str,
        edit: impl FnOnce(String) -> String,
    ) -> Example {
        let shipped = programs::root().join(format!("adcp/examples/{name}.toml"));
        let (folder, port) = (tempfile::tempdir().expect("a temporary folder"), free_port());
        let mut config = std::fs::read_to_string(shipped).expect("the example has a configuration");
        for (usual, own) in addresses(port, upstream) {
            config = config.replace(usual, &own);
        }
        std::fs::write(folder.path().join("agent.toml"), edit(config))
            .expect("the folder is writable");
        let mut example = Example { process: None, program, folder, port };
        example.restart();
        example
    }

    /// Kills the agent.
    pub fn stop(&mut self) {
        self.process = None;
    }

    /// Kills the agent, and starts it again on the same port and store.
    pub fn restart(&mut self) {
        self.stop();
        let mut command = Command::new(&self.program);
        command.args(["--config", "agent.toml"]).current_dir(self.folder());
        self.process = Some(Process::listening(&mut command, self.port));
    }

    /// Its working folder, which has its configuration and its store.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Its origin, where its A2A card is.
    pub fn origin(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Its MCP endpoint.
    pub fn url(&self) -> String {
        format!("{}/mcp", self.origin())
    }

    /// Calls a tool over MCP, and gives the AdCP answer or error as it came.
    pub async fn call(&self, bearer: &str, tool: &str, arguments: Value) -> Value {
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": tool, "arguments": arguments } });
        let response = crate::net::http()
            .post(self.url())
            .bearer_auth(bearer)
            .json(&body)
            .send()
            .await
            .expect("the agent answers");
        let mut answer: Value = response.json().await.expect("the answer is JSON");
        answer.pointer_mut("/result/structuredContent").map(Value::take).unwrap_or(answer)
    }
}
