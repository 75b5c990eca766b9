//! The seller as a process of its own: the test program, started again to run [`seller_process`].

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use adcp_tests::programs::Process;

use super::{Hook, Seller, keys, limits};

const SETTINGS: &str = "ADCP_TEST_SELLER";

/// It is killed when it is dropped.
pub struct Node {
    pub process: Process,
    pub url: String,
}

impl Node {
    /// Starts it as a supervisor would: again, if its store is not ready.
    pub async fn start(store: &str, upstream: &str) -> Node {
        super::until("the seller's start", || Node::under(":", store, upstream)).await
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

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "this is the seller that other tests start as a process"]
async fn seller_process() {
    let Ok(settings) = std::env::var(SETTINGS) else { return };
    let (upstream, store) = settings.split_once(' ').unwrap();
    let limits = limits(|limits| {
        (limits.handler_timeout, limits.late_writes) =
            (Duration::from_secs(15), Duration::from_secs(3));
    });
    let server = Seller::with(Hook::Search).server_with(upstream, keys());
    server.store_url(store).limits(limits.without_rates()).serve(0).await.unwrap();
}
