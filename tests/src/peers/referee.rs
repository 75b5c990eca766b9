//! Grades a running agent with the official storyboard runner.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{Report, Set, files, official_command};

/// A run of the official runner: by default set 3.1, over MCP, with the `acme-outdoor` kit.
#[derive(Clone, Debug)]
pub struct Referee {
    url: String,
    set: Set,
    protocol: String,
    kit: String,
    bearer: Option<String>,
    runner: Option<PathBuf>,
    flags: Vec<OsString>,
}

impl Referee {
    /// Grades the agent at `url`: its MCP endpoint, or its origin for A2A.
    pub fn new(url: impl Into<String>) -> Referee {
        Referee {
            url: url.into(),
            set: Set::V3_1,
            protocol: "mcp".into(),
            kit: "acme-outdoor".into(),
            bearer: None,
            runner: None,
            flags: Vec::new(),
        }
    }

    /// Chooses the storyboards and schemas.
    pub fn set(self, set: Set) -> Referee {
        Referee { set, ..self }
    }

    /// Chooses `mcp` or `a2a`.
    pub fn protocol(self, protocol: &str) -> Referee {
        Referee { protocol: protocol.into(), ..self }
    }

    /// Chooses the test kit by name.
    pub fn kit(self, kit: &str) -> Referee {
        Referee { kit: kit.into(), ..self }
    }

    /// Replaces the kit's bearer, `demo-KIT-v1`.
    pub fn bearer(self, bearer: &str) -> Referee {
        Referee { bearer: Some(bearer.into()), ..self }
    }

    /// Runs another program that takes the official runner's flags and writes its report.
    pub fn runner(self, program: impl Into<PathBuf>) -> Referee {
        Referee { runner: Some(program.into()), ..self }
    }

    /// Adds an argument to the runner's command line.
    pub fn arg(mut self, argument: impl Into<OsString>) -> Referee {
        self.flags.push(argument.into());
        self
    }

    /// Runs every storyboard that the agent's capabilities select.
    pub fn full(&self) -> Report {
        self.run(&[], &self.storyboards())
    }

    /// Runs one storyboard or bundle, and the scenarios that it requires.
    pub fn storyboard(&self, id: &str) -> Report {
        self.run(&[id.as_ref()], &self.storyboards())
    }

    /// Runs the storyboard in a file.
    pub fn file(&self, path: impl AsRef<Path>) -> Report {
        let path = path.as_ref();
        self.run(&["--file".as_ref(), path.as_os_str()], &[path.to_owned()])
    }

    fn storyboards(&self) -> Vec<PathBuf> {
        let bundle = self.set.bundle();
        let folders = ["universal", "protocols", "specialisms"];
        folders.iter().flat_map(|folder| files(&bundle.join(folder), "yaml")).collect()
    }

    fn run(&self, selection: &[&OsStr], storyboards: &[PathBuf]) -> Report {
        let bearer = self.bearer.clone().unwrap_or_else(|| format!("demo-{}-v1", self.kit));
        let mut command = self.runner.as_ref().map_or_else(official_command, Command::new);
        command.args(["storyboard", "run", &self.url]).args(selection);
        command.arg("--compliance-dir").arg(self.set.bundle());
        match self.set {
            Set::V3_1 => command.args(["--compliance-version", "3.1.18"]),
            Set::V3_2 => command.arg("--schema-root").arg(self.set.schemas()),
        };
        command
            .arg("--test-kit")
            .arg(self.set.kit(&self.kit))
            .args(["--protocol", &self.protocol, "--auth", &bearer])
            .args(["--allow-http", "--webhook-receiver", "--timeout", "1200", "--json"])
            .args(&self.flags);
        // A file, because Node drops what a pipe has not taken when it exits.
        let printed = tempfile::NamedTempFile::new().expect("a temporary file");
        command.stdin(Stdio::null()).stdout(printed.reopen().expect("the file opens"));
        let ended = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let text = std::fs::read(&printed).expect("the file is read");
        let raw = serde_json::from_slice(&text).unwrap_or_else(|error| {
            panic!(
                "{command:?} gave no report ({error}):\n{}",
                String::from_utf8_lossy(&ended.stderr)
            )
        });
        Report::read(raw, storyboards)
    }
}
