//! Builds and runs this workspace's programs.

#[path = "../../adcp/examples/demo/cargo.rs"]
mod cargo;

use std::collections::BTreeSet;
use std::fs::File;
use std::net::{Ipv4Addr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::net::TcpSocket;

/// The workspace's folder.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests crate is inside the workspace")
}

/// The path of a freshly built binary of the workspace.
pub fn binary(name: &str) -> PathBuf {
    build("--bin", name).join(name)
}

/// The path of a freshly built example.
pub fn example(name: &str) -> PathBuf {
    build("--example", name).join("examples").join(name)
}

/// Builds a target once per process, in the running program's profile, and returns that profile's folder.
fn build(kind: &str, name: &str) -> PathBuf {
    static BUILT: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
    let mut built = BUILT.lock();
    if !built.contains(name) {
        output(cargo().args(["build", "--workspace", "--profile", profile, kind, name]));
        built.insert(name.to_owned());
    }
    let program = std::env::current_exe().expect("the running program has a path");
    let folder =
        program.ancestors().find(|folder| folder.ends_with("debug") || folder.ends_with("release"));
    folder.expect("the running program is in a target folder").to_owned()
}

/// Cargo, in the workspace's folder.
pub fn cargo() -> Command {
    let mut command = cargo::command();
    command.current_dir(root());
    command
}

/// Runs a command to its end and returns what it printed. Panics, with its errors, if it fails.
pub fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {}\n{printed}{errors}", output.status);
    printed
}

/// A free loopback port, which no other test is given for as long as this process runs.
///
/// It is below the range from which the system gives ports to other sockets. Nothing listens on it
/// here, since a process that another thread starts at that moment would keep the listener open.
pub fn free_port() -> u16 {
    static HELD: Mutex<Vec<File>> = Mutex::new(Vec::new());
    let locks = root().join("target/ports");
    std::fs::create_dir_all(&locks).expect("the target folder is writable");
    let reserve = |port: &u16| -> std::io::Result<()> {
        let lock = File::create(locks.join(port.to_string()))?;
        lock.try_lock()?;
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv4Addr::LOCALHOST, *port).into())?;
        HELD.lock().push(lock);
        Ok(())
    };
    let mut candidates = std::iter::repeat_with(|| fastrand::u16(20_000..32_000)).take(1_000);
    candidates.find(|port| reserve(port).is_ok()).expect("a free port")
}

/// A child process that is killed when this is dropped.
#[derive(Debug)]
pub struct Process(pub Child);

impl Process {
    /// Starts `command` and waits until it accepts connections on the loopback `port`.
    pub fn listening(command: &mut Command, port: u16) -> Process {
        let child = command
            .stdin(Stdio::null())
            .spawn()
            .unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let mut process = Process(child);
        let deadline = Instant::now() + Duration::from_secs(900);
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            if let Ok(Some(status)) = process.0.try_wait() {
                panic!("{command:?} ended before it listened: {status}");
            }
            assert!(Instant::now() < deadline, "{command:?} did not listen on port {port}");
            std::thread::sleep(Duration::from_millis(5));
        }
        process
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
