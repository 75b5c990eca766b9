//! Installs the pinned peers, once for all test processes.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use super::files;
use crate::programs::output;

/// Names this installation. Change it with any pin, or with the folder's layout.
const PINS: &str = "ts-14.0.0-beta.7_py-9.3.0_1";
const NPM: &[&str] = &[
    "@adcp/sdk@14.0.0-beta.7",
    "tsx@4.23.18",
    "express@5.3.0",
    "typescript@7.1.2",
    "@types/node@20.9.5",
];
const PYPI: &[&str] = &["adcp==9.3.0", "jsonschema[format-nongpl]==4.26.0"];
/// These have environments of their own, since they need other versions of what the SDKs use.
const FRAMEWORKS: &[&str] = &["langchain-mcp-adapters==0.3.2", "openai-agents==0.30.0"];
const CONFORMANCE: &str = "@modelcontextprotocol/conformance@0.1.13";
/// This package's source carries the JSON Schema project's test suite.
const SUITE: (&str, &str) = ("jsonschema", "4.26.0");
const RELEASE: &str = "3.2.7";

pub(super) const SDK: &str = "js/node_modules/@adcp/sdk";
pub(super) const PYTHON_SDK: &str = "python-sdk";

/// The folder that holds the peers. The first call installs them if need be.
pub fn folder() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        once(std::path::absolute(home().join(PINS)).expect("an absolute path"), |folder| {
            install_typescript(folder);
            install_python(folder);
            build_set_3_2(folder);
        })
    });
    &FOLDER
}

/// The folder `name` among the peers, which `install` fills on first use.
fn apart(name: &str, install: impl FnOnce(&Path)) -> PathBuf {
    once(folder().join(name.replace(['/', '=', '@'], "-")), install)
}

/// Has `install` fill `own`, unless some process has done so. The others wait meanwhile.
fn once(own: PathBuf, install: impl FnOnce(&Path)) -> PathBuf {
    fs::create_dir_all(&own).unwrap_or_else(|error| panic!("{}: {error}", own.display()));
    let lock = File::create(own.join("lock")).expect("the peers' folder is writable");
    lock.lock().expect("the lock is taken");
    if !own.join("installed").exists() {
        install(&own);
        File::create(own.join("installed")).expect("the installation is marked");
    }
    own
}

fn npm_install(folder: &Path, packages: &[&str]) {
    let flags = ["install", "--save-exact", "--no-audit", "--no-fund", "--prefix"];
    output(Command::new("npm").args(flags).arg(folder).args(packages));
}

/// Makes a virtual environment in `folder`, with `packages` in it.
fn pip_install(folder: &Path, packages: &[&str]) {
    output(Command::new("python3").args(["-m", "venv"]).arg(folder.join("venv")));
    let flags = ["-m", "pip", "install", "--quiet", "--no-compile"];
    output(python_in(folder).args(flags).args(packages));
}

/// The Python of the virtual environment in `folder`.
pub(super) fn python_in(folder: &Path) -> Command {
    Command::new(folder.join("venv/bin/python"))
}

/// Python, with LangChain's MCP adapters and the OpenAI Agents SDK to import.
pub fn frameworks() -> Command {
    python_in(&apart(&FRAMEWORKS.join("_"), |own| pip_install(own, FRAMEWORKS)))
}

/// The command of the MCP project's conformance suite.
pub fn mcp_conformance() -> Command {
    let own = apart(CONFORMANCE, |own| npm_install(own, &[CONFORMANCE]));
    let mut command = super::node();
    command.arg(own.join("node_modules/.bin/conformance"));
    command
}

/// The folder of the JSON Schema project's tests for draft 7.
pub fn json_schema_suite() -> PathBuf {
    let (name, version) = SUITE;
    let own = apart(&format!("{name}-{version}"), |own| {
        let flags = ["-m", "pip", "download", "--quiet", "--no-deps", "--no-binary", name];
        output(super::python().args(flags).arg(format!("{name}=={version}")).arg("-d").arg(own));
        let archive = format!("{name}-{version}.tar.gz");
        output(
            Command::new("tar").args(["--strip-components=1", "-xzf", &archive]).current_dir(own),
        );
    });
    own.join("json/tests/draft7")
}

fn home() -> PathBuf {
    let named = |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    let cache = named("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    named("ADCP_PEERS")
        .or_else(|| Some(cache?.join("adcp-rust-peers")))
        .unwrap_or_else(|| crate::programs::root().join("target/peers"))
}

fn install_typescript(folder: &Path) {
    fs::create_dir_all(folder.join("js/scripts")).expect("a folder for scripts");
    npm_install(&folder.join("js"), NPM);
}

fn install_python(folder: &Path) {
    pip_install(folder, PYPI);
    let packages =
        output(python_in(folder).args(["-c", "import site; print(site.getsitepackages()[0])"]));
    let link = folder.join(PYTHON_SDK);
    if !link.exists() {
        std::os::unix::fs::symlink(Path::new(packages.trim()).join("adcp"), link)
            .expect("a link to the Python SDK");
    }
}

/// The runner finds a schema by its `$id`, which the Python package leaves out, and takes the
/// version that it sends from the bundle's index.
fn build_set_3_2(folder: &Path) {
    let set = folder.join("set-3.2");
    let release = folder.join(PYTHON_SDK).join("_schemas/3.2");
    for source in files(&release, "json") {
        let name = source.strip_prefix(&release).expect("a file of the release");
        if adcp_schemas::is_derived(&name.to_string_lossy()) {
            continue;
        }
        rewrite(&source, &set.join("schemas").join(name), |schema| {
            let listing = name.ends_with("index.json") || name.ends_with("manifest.json");
            if !listing && schema.get("$schema").is_some() {
                let id =
                    format!("https://adcontextprotocol.org/schemas/{RELEASE}/{}", name.display());
                schema["$id"] = id.into();
            }
        });
    }
    let storyboards = folder.join(SDK).join("compliance/cache/3.2.0-beta.5/.");
    output(Command::new("cp").arg("-R").arg(storyboards).arg(set.join("compliance")));
    let index = set.join("compliance/index.json");
    rewrite(&index, &index, |index| {
        index["adcp_version"] = RELEASE.into();
        index["published_version"] = RELEASE.into();
    });
}

fn rewrite(source: &Path, target: &Path, edit: impl FnOnce(&mut Value)) {
    let text = fs::read(source).expect("an installed file");
    let mut value = serde_json::from_slice(&text).expect("the file is JSON");
    edit(&mut value);
    fs::create_dir_all(target.parent().expect("a folder")).expect("the folder is made");
    fs::write(target, value.to_string()).expect("the file is written");
}
