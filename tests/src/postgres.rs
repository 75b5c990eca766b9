//! A throwaway Postgres server on loopback, from the distribution's package.

use std::fs::File;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::peers::output;
use crate::programs::free_port;

/// The password of the server's one user.
pub const PASSWORD: &str = "correct-horse-battery";
/// The user and group `nobody`, who run the server when the tests run as root, which it refuses.
const NOBODY: u32 = 65534;

/// A server with an empty database. It is stopped and removed when this is dropped.
#[derive(Debug)]
pub struct Postgres {
    folder: TempDir,
    port: u16,
    as_nobody: bool,
    server: Option<Child>,
}

impl Postgres {
    /// Creates and starts one. Panics if Postgres is not installed.
    pub fn start() -> Postgres {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let as_nobody = folder.path().metadata().expect("the folder exists").uid() == 0;
        if as_nobody {
            chown(folder.path(), Some(NOBODY), Some(NOBODY)).expect("root can give a folder away");
        }
        std::fs::write(folder.path().join("password"), PASSWORD).expect("the folder is writable");
        let mut postgres = Postgres { folder, port: free_port(), as_nobody, server: None };
        let options = "-D data -U adcp -A scram-sha-256 --pwfile password --no-sync --locale C";
        output(postgres.command("initdb").args(options.split(' ')));
        postgres.resume();
        postgres
    }

    /// The URL for `Store::open`.
    pub fn url(&self) -> String {
        format!("postgres://adcp:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    /// Runs SQL and returns what it printed, without headings.
    pub fn sql(&self, statements: &str) -> String {
        let mut psql = self.command("psql");
        output(psql.args(["-XAtq", "-c", statements]).arg(self.url())).trim().to_owned()
    }

    /// Ends the server as a crash would, with no checkpoint.
    pub fn crash(&mut self) {
        if let Some(mut server) = self.server.take() {
            let _ =
                self.command("pg_ctl").args(["kill", "QUIT", &server.id().to_string()]).status();
            let _ = server.wait();
        }
    }

    /// Starts the stopped server on its port, and waits until it has recovered.
    pub fn resume(&mut self) {
        let (log, port) = (self.folder.path().join("log"), self.port.to_string());
        let mut command = self.command("postgres");
        command.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &port]);
        command.stderr(File::create(&log).expect("the folder is writable"));
        self.server = Some(command.spawn().expect("postgres starts"));
        let deadline = Instant::now() + Duration::from_secs(60);
        let mut probe = self.command("pg_isready");
        probe.args(["-q", "-h", "127.0.0.1", "-U", "adcp", "-d", "postgres", "-p", &port]);
        while !probe.status().expect("pg_isready runs").success() {
            let said = std::fs::read_to_string(&log).unwrap_or_default();
            assert!(Instant::now() < deadline, "Postgres did not start:\n{said}");
            std::thread::sleep(Duration::from_millis(30));
        }
    }

    /// Crashes the server and starts it again.
    pub fn restart(&mut self) {
        self.crash();
        self.resume();
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(programs().join(program));
        command.current_dir(self.folder.path()).env_clear().stdin(Stdio::null());
        if self.as_nobody {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

/// The folder of Postgres's programs: Debian's, which is not on `PATH`, or else one on `PATH`.
fn programs() -> PathBuf {
    let versions = Path::new("/usr/lib/postgresql").read_dir().into_iter().flatten().flatten();
    let path = std::env::var_os("PATH").unwrap_or_default();
    versions
        .map(|version| version.path().join("bin"))
        .chain(std::env::split_paths(&path))
        .find(|folder| folder.join("initdb").exists())
        .expect("Postgres is not installed: run `apt-get install postgresql`")
}
