//! The official peers: the TypeScript and Python SDKs, with their schemas, vectors and storyboards.
//!
//! They are installed on first use, which needs `node`, `npm` and `python3`. They go in the folder
//! that `ADCP_PEERS` names, or else in `adcp-rust-peers` in the user's cache folder.
//! Everything here blocks: in an async test, use a multi-threaded runtime or `spawn_blocking`.

mod install;
mod official;
mod referee;
mod report;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

pub use install::{folder, frameworks, json_schema_suite, mcp_conformance};
pub use official::{ExampleAgent, OfficialMock, SPECIALISMS};
pub use referee::Referee;
pub use report::{Report, Step, Verdict};

pub use crate::programs::output;

/// A bundle of storyboards, with the schemas that its answers are held to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Set {
    /// The official 3.1.18 bundle. The runner sends `adcp_version` `3.1`.
    V3_1,
    /// The 3.2.0-beta.5 storyboards held to the 3.2.7 schemas. The runner sends `3.2`.
    /// It is a strict test, but no official certification.
    V3_2,
}

impl Set {
    /// The folder of storyboards and test kits: the runner's `--compliance-dir`.
    pub fn bundle(self) -> PathBuf {
        match self {
            Set::V3_1 => bundle("3.1.18"),
            Set::V3_2 => folder().join("set-3.2/compliance"),
        }
    }

    /// The folder of schemas, each with its `$id`: the runner's `--schema-root`.
    pub fn schemas(self) -> PathBuf {
        match self {
            Set::V3_1 => sdk().join("dist/lib/schemas-data/3.1"),
            Set::V3_2 => folder().join("set-3.2/schemas"),
        }
    }

    /// The file of a test kit, such as `acme-outdoor`.
    pub fn kit(self, name: &str) -> PathBuf {
        self.bundle().join(format!("test-kits/{name}.yaml"))
    }
}

/// The folder of the npm package `@adcp/sdk`.
pub fn sdk() -> PathBuf {
    folder().join(install::SDK)
}

/// An official bundle: `3.0.25`, `3.1.18` or `3.2.0-beta.5`. Its vectors are in `test-vectors`.
pub fn bundle(version: &str) -> PathBuf {
    sdk().join("compliance/cache").join(version)
}

/// The Python SDK's copy of a release's schemas: `3.0`, `3.1` or `3.2` (which is 3.2.7).
pub fn schemas(release: &str) -> PathBuf {
    folder().join(install::PYTHON_SDK).join("_schemas").join(release)
}

/// The 3.2.7 test vectors.
pub fn vectors() -> PathBuf {
    folder().join(install::PYTHON_SDK).join("_compliance/3.2.7/test-vectors")
}

/// Python, with `adcp` and `jsonschema` (every format checked) to import.
pub fn python() -> Command {
    let mut command = install::python_in(folder());
    // Without its bytecode, the SDK is compiled again at every start.
    command.env_remove("PYTHONDONTWRITEBYTECODE");
    command
}

/// Node, kept to loopback. `require` finds the npm packages; for `import`, see [`script`].
pub fn node() -> Command {
    let mut command = Command::new("node");
    command
        .arg("--require")
        .arg(own_script("loopback.cjs"))
        .env("NODE_PATH", folder().join("js/node_modules"))
        .env("ADCP_SKIP_VERSION_CHECK", "1");
    command
}

/// Like [`node`], and runs TypeScript too. It is one process, so killing it leaves nothing behind.
pub fn tsx() -> Command {
    let mut command = node();
    command.arg("--import").arg(folder().join("js/node_modules/tsx/dist/loader.mjs"));
    command
}

/// The official `adcp` command.
pub fn official_command() -> Command {
    let mut command = node();
    command.arg(sdk().join("bin/adcp.js"));
    command
}

/// Copies a one-file script to where its `import`s find the npm packages, and returns the copy.
pub fn script(source: impl AsRef<Path>) -> PathBuf {
    let source = source.as_ref();
    let text =
        std::fs::read(source).unwrap_or_else(|error| panic!("{}: {error}", source.display()));
    let mut hash = DefaultHasher::new();
    text.hash(&mut hash);
    let scripts = folder().join("js/scripts");
    let name = source.file_name().expect("a script has a name").to_string_lossy();
    let copy = scripts.join(format!("{:016x}-{name}", hash.finish()));
    let draft = tempfile::NamedTempFile::new_in(scripts).expect("the peers' folder is writable");
    std::fs::write(&draft, text).expect("the script is written");
    draft.persist(&copy).expect("the script is moved into place");
    copy
}

fn own_script(name: &str) -> PathBuf {
    crate::programs::root().join("tests/src/peers").join(name)
}

/// Every file under `folder` with this extension, in order.
pub fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries =
        std::fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let mut found = Vec::new();
    for path in entries.map(|entry| entry.expect("a folder's entry").path()) {
        if path.is_dir() {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|own| own == extension) {
            found.push(path);
        }
    }
    found.sort();
    found
}
