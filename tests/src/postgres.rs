//! A throwaway Postgres server on loopback, from the distribution's package.

use std::fs::File;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::programs::{Process, free_port, output};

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

    /// The URL of a new, empty database.
    pub fn new_database(&self) -> String {
        let name = format!("store{}", fastrand::u64(..));
        self.sql(&format!("CREATE DATABASE {name}"));
        format!("{}?dbname={name}", self.url())
    }

    /// Restarts it with a certificate for `localhost` from an authority of its own, and has it refuse plain connections.
    /// Gives that authority's certificate, and an unrelated one.
    pub fn require_tls(&mut self) -> [PathBuf; 2] {
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
        for own in [
            "-subj /CN=authority -keyout own.key -out own.crt",
            "-subj /CN=authority -keyout other.key -out other.crt",
            "-subj /CN=localhost -keyout data/server.key -out data/server.crt -CA own.crt -CAkey own.key \
             -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost",
        ] {
            output(self.run(on_path("openssl")).args(request.split(' ').chain(own.split(' '))));
        }
        self.sql("ALTER SYSTEM SET ssl = on");
        let rules = self.folder.path().join("data/pg_hba.conf");
        std::fs::write(rules, "hostssl all all 127.0.0.1/32 scram-sha-256")
            .expect("the rules are writable");
        self.restart();
        ["own.crt", "other.crt"].map(|name| self.folder.path().join(name))
    }

    /// Starts PgBouncer before it, with this many sessions to share in transaction mode. Gives the URL too.
    pub fn pooler(&self, sessions: usize) -> (Process, String) {
        let port = free_port();
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\n\
             default_pool_size = {sessions}\n",
            self.port
        );
        for (name, text) in
            [("pooler.ini", settings), ("users", format!("\"adcp\" \"{PASSWORD}\"\n"))]
        {
            std::fs::write(self.folder.path().join(name), text).expect("the folder is writable");
        }
        let pooler =
            Process::listening(self.run(on_path("pgbouncer")).args(["-q", "pooler.ini"]), port);
        (pooler, self.url().replace(&self.port.to_string(), &port.to_string()))
    }

    /// Runs SQL and returns what it printed, without headings.
    pub fn sql(&self, statements: &str) -> String {
        self.sql_at(&self.url(), statements)
    }

    /// The same, by way of `url`.
    pub fn sql_at(&self, url: &str, statements: &str) -> String {
        output(self.command("psql").args(["-XAtq", "-c", statements, url])).trim().to_owned()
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
        self.run(programs().join(program))
    }

    fn run(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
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

/// A program on `PATH`, or in `/usr/sbin`, which is not on every user's.
fn on_path(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut places =
        std::env::split_paths(&path).chain(["/usr/sbin".into()]).map(|own| own.join(name));
    places.find(|own| own.exists()).unwrap_or_else(|| panic!("run `apt-get install {name}`"))
}
