//! Starts the servers that are measured, each on a free loopback port.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use adcp_tests::peers;
use adcp_tests::postgres::Postgres;
use adcp_tests::programs::{Process, example, free_port, root};
use serde_json::Value;

use crate::inputs;

pub struct Running {
    process: Process,
    port: u16,
    pub began: Instant,
    /// The most CPU time that it is given to warm up for each row.
    pub warm_up: Duration,
    /// The `adcp_version` that its requests must state.
    pub pin: Option<&'static str>,
}

impl Running {
    /// Has each request name this release.
    pub fn pinned(self, release: &'static str) -> Running {
        Running { pin: Some(release), ..self }
    }

    pub fn pid(&self) -> u32 {
        self.process.0.id()
    }

    pub fn megabytes(&self, field: &str) -> f64 {
        adcp_tests::usage::megabytes(self.pid(), field).expect("the server runs")
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }
}

fn start(warm_up_millis: u64, command: impl FnOnce(&str) -> Command) -> Running {
    let port = free_port();
    let mut command = command(&port.to_string());
    let began = Instant::now();
    let process = Process::listening(command.stdout(Stdio::null()).stderr(Stdio::null()), port);
    Running { process, port, began, warm_up: Duration::from_millis(warm_up_millis), pin: None }
}

fn with(mut command: Command, arguments: &[&str]) -> Command {
    command.args(arguments);
    command
}

pub fn script(name: &str) -> PathBuf {
    root().join("tests/benches/compare").join(name)
}

/// A scratch folder, and the choice of rows.
pub struct Lab {
    folder: tempfile::TempDir,
    only: Vec<String>,
}

impl Lab {
    pub fn new(only: Vec<String>) -> Lab {
        Lab { folder: tempfile::tempdir().expect("a temporary folder"), only }
    }

    pub fn wants(&self, row: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|text| row.contains(text))
    }

    /// A path in the scratch folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file in the scratch folder, and gives its path.
    pub fn file(&self, name: &str, content: &Value) -> String {
        let path = self.path(name);
        std::fs::write(&path, content.to_string()).expect("the folder is writable");
        path.display().to_string()
    }

    pub fn catalogue(&self, products: usize, product: fn(usize) -> Value) -> String {
        self.file(&format!("{}.json", fastrand::u64(..)), &(0..products).map(product).collect())
    }

    pub fn sqlite(&self) -> String {
        format!("sqlite:{}/{}.db", self.folder.path().display(), fastrand::u64(..))
    }

    /// Runs `compare` on each wanted kind of store, with its name and a source of empty ones.
    pub async fn each_store(&self, compare: impl AsyncFn(&str, &dyn Fn() -> String)) {
        if self.wants("SQLite") {
            compare("SQLite", &|| self.sqlite()).await;
        }
        if self.wants("Postgres") {
            let server = Postgres::start();
            compare("Postgres", &|| server.new_database()).await;
        }
    }

    /// `bench_seller`, which answers any brief but `two` with all its products.
    pub fn ours(&self, products: usize, store: Option<&str>) -> Running {
        let store = store.map(|url| format!("--store={url}"));
        self.ours_of(&self.catalogue(products, inputs::product), store.as_deref().as_slice())
    }

    /// The same, with the products in the file `catalogue`, and with further `flags`.
    pub fn ours_of(&self, catalogue: &str, flags: &[&str]) -> Running {
        let program = example("bench_seller");
        start(200, |port| {
            with(with(Command::new(program), &["--port", port, "--products", catalogue]), flags)
        })
    }

    fn own_role(&self, role: &str, arguments: &[&str]) -> Running {
        let program = std::env::current_exe().expect("this program has a path");
        start(200, |port| with(with(Command::new(program), &["--serve", role, port]), arguments))
    }

    /// A bare server that gives `answer` to every request.
    pub fn floor(&self, answer: &Value) -> Running {
        self.own_role("floor", &[&self.file("answer.json", answer)])
    }

    /// An upstream that lists two products.
    pub fn upstream(&self) -> Running {
        self.floor(&(0..2).map(inputs::product).collect())
    }

    /// The seller with more tools, many accounts, an upstream, and a buyer's public key.
    pub fn wide(&self, upstream: &Running, accounts: usize, key: &Value) -> Running {
        self.own_role(
            "wide",
            &[&upstream.url(""), &accounts.to_string(), &key.to_string(), "memory:"],
        )
    }

    /// The same seller on SQLite, in a process that the kernel denies more than `bytes` of data.
    pub fn capped(&self, upstream: &Running, bytes: usize) -> Running {
        let program = std::env::current_exe().expect("this program has a path");
        start(200, |port| {
            let mut capped = with(Command::new("prlimit"), &[&format!("--data={bytes}")]);
            // With an arena for each thread, glibc keeps what each long request has freed.
            capped.arg(program).env("MALLOC_ARENA_MAX", "1");
            with(capped, &["--serve", "wide", port, &upstream.url(""), "1", "null", &self.sqlite()])
        })
    }

    /// The seller that pages, on this store.
    pub fn with_history(&self, store: &str) -> Running {
        self.own_role("indexed", &[store])
    }

    /// Its compiler keeps speeding it up for some thousands of requests.
    pub fn typescript(&self, catalogue: &str) -> Running {
        let mut node = peers::node();
        node.env("NODE_ENV", "production");
        self.peer(node, &peers::script(script("seller.mjs")), catalogue, 10_000)
    }

    /// It takes a request with no version for an old buyer's, whose formats these products lack.
    pub fn python(&self, catalogue: &str) -> Running {
        self.peer(peers::python(), &script("seller.py"), catalogue, 500).pinned("3.2")
    }

    fn peer(&self, mut command: Command, script: &Path, catalogue: &str, warm_up: u64) -> Running {
        command.arg(script);
        start(warm_up, |port| with(command, &[port, catalogue]))
    }
}
