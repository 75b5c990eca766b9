//! A seller as a process of its own: the test program, started again to run its ignored test `seller_process`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::programs::Process;

const SETTINGS: &str = "ADCP_TEST_SELLER";

/// It is killed when it is dropped.
pub struct Node {
    /// Its process.
    pub process: Process,
    /// Its MCP endpoint.
    pub url: String,
}

impl Node {
    /// Starts it as a supervisor would: again, if its store is not ready.
    pub async fn start(store: &str, upstream: &str) -> Node {
        crate::net::until("the seller's start", || Node::under(":", store, upstream)).await
    }

    /// Starts it after the shell command `setup`, such as a `ulimit`. It is none if it ends instead.
    pub async fn under(setup: &str, store: &str, upstream: &str) -> Option<Node> {
        let mut command = Command::new("sh");
        command
            .args(["-c", &format!("{setup} && exec \"$@\""), "sh"])
            .arg(std::env::current_exe().unwrap());
        command
            .args(["seller_process", "--ignored", "--nocapture"])
            .env(SETTINGS, format!("{upstream} {store}"));
        let mut process = Process(
            command
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
        );
        let (said, (tell, told)) =
            (process.0.stderr.take().unwrap(), tokio::sync::oneshot::channel());
        std::thread::spawn(move || {
            let mut lines = BufReader::new(said).lines().map_while(Result::ok);
            let _ = tell
                .send(lines.find_map(|line| Some(line.split_once("listening on ")?.1.to_owned())));
            lines.for_each(|line| eprintln!("seller: {line}"));
        });
        Some(Node { url: told.await.unwrap()?, process })
    }
}

/// In a process that a [`Node`] started, its upstream and its store.
pub fn settings() -> Option<(String, String)> {
    let settings = std::env::var(SETTINGS).ok()?;
    settings.split_once(' ').map(|(upstream, store)| (upstream.to_owned(), store.to_owned()))
}
