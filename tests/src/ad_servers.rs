//! Runs an ad server's adapter on its fake, each as a process, from the files that `adcp new` writes.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::programs::{Process, binary, free_port, root};

/// The adapters, by the names that `adcp new --upstream` takes.
pub const REVIVE: &str = "revive";
/// See [`REVIVE`].
pub const AD_MANAGER: &str = "google-ad-manager";

/// A publisher's folder and its fake ad server. Its processes stop when it is dropped.
#[derive(Debug)]
pub struct Site {
    /// The adapter.
    pub adapter: &'static str,
    /// The fake's origin.
    pub upstream: String,
    port: u16,
    agent: Option<Process>,
    _fake: Process,
    folder: TempDir,
}

impl Site {
    /// Starts the fake with `flags`, and writes the agent's files.
    pub fn new(adapter: &'static str, flags: &[&str]) -> Site {
        let (folder, fake_port, port) =
            (tempfile::tempdir().expect("a temporary folder"), free_port(), free_port());
        let mut fake = Command::new(binary(&format!("adcp-{adapter}-fake")));
        fake.args(["--port", &fake_port.to_string()])
            .args(flags)
            .current_dir(&folder)
            .stdout(Stdio::null());
        let (_fake, upstream) =
            (Process::listening(&mut fake, fake_port), format!("http://127.0.0.1:{fake_port}"));
        let site = Site { adapter, upstream, port, agent: None, _fake, folder };
        for name in ["agent.toml", "products.toml"] {
            let template = root().join("adcp/templates/upstreams").join(adapter).join(name);
            std::fs::copy(template, site.path(name)).expect("the template is there");
        }
        for (usual, own) in crate::examples::addresses(port, &site.upstream) {
            site.edit("agent.toml", usual, &own);
        }
        site.edit(
            "agent.toml",
            "\"products.toml",
            &format!("\"{}", site.path("products.toml").display()),
        );
        if adapter == AD_MANAGER {
            site.edit(
                "agent.toml",
                "fake-key.json",
                &site.path("fake-key.json").display().to_string(),
            );
        }
        site
    }

    /// Like [`new`](Self::new), with the agent running.
    pub fn running(adapter: &'static str) -> Site {
        Site::new(adapter, &[]).start()
    }

    /// A file of its folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Replaces each `from` in a file, which must have one.
    pub fn edit(&self, name: &str, from: &str, to: &str) {
        let text = std::fs::read_to_string(self.path(name)).expect("the file is there");
        assert!(text.contains(from), "{name} has no {from}");
        std::fs::write(self.path(name), text.replace(from, to)).expect("the folder is writable");
    }

    /// The agent's configuration, to run it in this process.
    pub fn config(&self) -> adcp::server::Config {
        adcp::server::Config::load(self.path("agent.toml")).expect("the file is sound")
    }

    /// The command that runs the agent.
    pub fn command(&self) -> Command {
        let mut command = Command::new(binary(&format!("adcp-{}", self.adapter)));
        command.args(["--config", "agent.toml"]).current_dir(&self.folder);
        command
    }

    /// Starts the agent.
    pub fn start(mut self) -> Site {
        self.agent = Some(Process::listening(&mut self.command(), self.port));
        self
    }

    /// Kills the agent, and starts it again.
    pub fn restart(mut self) -> Site {
        self.agent = None;
        self.start()
    }

    /// How many of the fake's line items or campaigns that are not archived have this in their name.
    pub async fn lines_named(&self, name: &str) -> usize {
        let list = if self.adapter == REVIVE { "campaigns" } else { "all/LineItem" };
        let response = crate::net::http().get(format!("{}/fake/{list}", self.upstream)).send();
        let all: Vec<String> =
            response.await.expect("the fake answers").json().await.expect("it gives a list");
        all.iter().filter(|own| own.contains(name) && !own.contains("<isArchived>true")).count()
    }

    /// The agent's MCP endpoint.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/mcp", self.port)
    }
}
