//! A mock upstream as a child process.

mod script;

use std::collections::BTreeMap;
use std::env;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::mock::{Announcement, Specialism};
use std::io::{Error, Result};

pub use script::Script;

/// The name that an adopter gives their mock binary.
const BINARY: &str = "adcp-mock";
const TIMEOUT: Duration = Duration::from_secs(60);

/// A mock upstream in a process of its own, on a free loopback port. It stops when dropped.
///
/// [`crate::guide::mock_server`] has an example.
#[derive(Debug)]
pub struct MockServer {
    about: Announcement,
    http: reqwest::Client,
    process: Process,
}

#[derive(Debug)]
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if it has already ended.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl MockServer {
    /// Starts the mock of a specialism, given as a marker, a [`Specialism`] or a name.
    ///
    /// It runs the program that `ADCP_MOCK_SERVER` names, or else the crate's own `adcp-mock`
    /// binary, which Cargo builds for integration tests: see [`crate::mock::main`].
    pub async fn spawn(specialism: impl AsRef<str>) -> Result<MockServer> {
        MockServer::spawn_with(program()?, specialism).await
    }

    /// Like [`MockServer::spawn`], with this program: `adcp`, or one that calls [`crate::mock::main`].
    pub async fn spawn_with(
        program: impl AsRef<Path>,
        specialism: impl AsRef<str>,
    ) -> Result<MockServer> {
        let specialism: Specialism = specialism.as_ref().parse().map_err(failure)?;
        let program = program.as_ref();
        let unstarted =
            |cause: String| failure(format!("{} did not start a mock: {cause}", program.display()));
        let child = Command::new(program)
            .args([
                "mock-server",
                specialism.as_str(),
                "--port",
                "0",
                "--json",
                "--until-stdin-closes",
            ])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        let mut process = Process(child.map_err(|cause| unstarted(cause.to_string()))?);
        let printed = process.0.stdout.take();
        let reading = tokio::task::spawn_blocking(|| BufReader::new(printed?).lines().next()?.ok());
        let line = match tokio::time::timeout(TIMEOUT, reading).await {
            Ok(Ok(Some(line))) => line,
            Ok(_) => return Err(unstarted("it ended without printing an address".into())),
            Err(_) => return Err(unstarted(format!("it printed nothing in {TIMEOUT:?}"))),
        };
        let about =
            serde_json::from_str(&line).map_err(|_| unstarted(format!("it printed {line:?}")))?;
        let http =
            crate::wire::http::client().no_proxy().timeout(TIMEOUT).build().map_err(failure)?;
        Ok(MockServer { about, http, process })
    }

    /// Its origin, such as `http://127.0.0.1:41234`.
    pub fn url(&self) -> &str {
        &self.about.url
    }

    /// Its bearer key, or for `sales-social` its OAuth client secret.
    pub fn key(&self) -> &str {
        &self.about.key
    }

    /// Its OAuth client id, for `sales-social`. Tokens come from `/oauth/token`.
    pub fn client_id(&self) -> Option<&str> {
        self.about.client_id.as_deref()
    }

    /// The `X-Mock-Control-Token` of its `/_scenario` routes.
    pub fn control_token(&self) -> &str {
        &self.about.control_token
    }

    /// Its process id.
    pub fn process_id(&self) -> u32 {
        self.process.0.id()
    }

    /// Returns it to its fixture: records, tokens, scripts, webhooks and traffic are forgotten.
    pub async fn reset(&self) -> Result<()> {
        self.ask(Method::POST, "/_scenario/reset", None).await.map(drop)
    }

    /// Has it give a scripted answer in place of a route's own.
    pub async fn script(&self, script: Script) -> Result<()> {
        self.ask(Method::POST, "/_scenario/script", Some(script.0)).await.map(drop)
    }

    /// Drops the scripts that are not used up.
    pub async fn clear_scripts(&self) -> Result<()> {
        self.ask(Method::DELETE, "/_scenario/scripts", None).await.map(drop)
    }

    /// The calls that it has had since it started or was reset.
    pub async fn traffic(&self) -> Result<Traffic> {
        serde_json::from_value(self.ask(Method::GET, "/_debug/traffic", None).await?)
            .map_err(failure)
    }

    /// How many records of a kind it holds, such as `orders` or `creatives`.
    pub async fn count(&self, kind: &str) -> Result<u64> {
        let state = self.ask(Method::GET, "/_scenario/state", None).await?;
        state["snapshot"][kind]
            .as_u64()
            .ok_or_else(|| failure(format!("this mock keeps no {kind}")))
    }

    /// Has it post a webhook to a loopback URL, and returns the status of the answer.
    pub async fn emit_webhook(&self, url: &str, payload: Value) -> Result<u16> {
        let request = json!({ "url": url, "payload": payload });
        let attempt = self.ask(Method::POST, "/_scenario/webhooks/emit", Some(request)).await?;
        u16::deserialize(&attempt["status"]).map_err(|_| failure(&attempt["error"]))
    }

    async fn ask(&self, method: Method, path: &str, body: Option<Value>) -> Result<Value> {
        let mut request = self.http.request(method, format!("{}{path}", self.url()));
        if let Some(body) = body {
            request = request.json(&body);
        }
        let request = request.header("x-mock-control-token", self.control_token());
        let response = request.send().await.map_err(failure)?;
        let accepted = response.status().is_success();
        let answer: Value = response.json().await.map_err(failure)?;
        if accepted {
            Ok(answer)
        } else {
            Err(failure(format!("the mock refused {path}: {}", answer["message"])))
        }
    }
}

/// Never a program on `PATH`, where `adcp` may be the official command.
fn program() -> Result<PathBuf> {
    let named =
        env::var_os("ADCP_MOCK_SERVER").or_else(|| env::var_os(format!("CARGO_BIN_EXE_{BINARY}")));
    // A test program is in `target/PROFILE/deps`, and the crate's binaries are one folder up.
    let built = || {
        let folder = env::current_exe().ok()?.parent()?.parent()?.to_owned();
        Some(folder.join(BINARY).with_extension(env::consts::EXE_EXTENSION))
            .filter(|path| path.is_file())
    };
    named.map(PathBuf::from).or_else(built).ok_or_else(|| {
        failure(format!(
            "no mock program was found: put `fn main() -> std::process::ExitCode {{ adcp::mock::main() }}` \
             in src/bin/{BINARY}.rs and the test in tests/, or set ADCP_MOCK_SERVER to the `adcp` command"
        ))
    })
}

fn failure(cause: impl std::fmt::Display) -> Error {
    Error::other(cause.to_string())
}

/// How often each of a mock's routes was called.
///
/// A route is named by its method and pattern, such as `GET /v1/orders/{id}`. A scripted answer is
/// counted under the path that was asked for. A call refused for its credential or tenant is not counted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Traffic {
    traffic: BTreeMap<String, u64>,
}

impl Traffic {
    /// The calls to one route.
    pub fn calls(&self, route: &str) -> u64 {
        self.traffic.get(route).copied().unwrap_or_default()
    }

    /// The calls to all routes.
    pub fn total(&self) -> u64 {
        self.traffic.values().sum()
    }

    /// Each route that was called, with its count, in order of name.
    pub fn routes(&self) -> impl Iterator<Item = (&str, u64)> {
        self.traffic.iter().map(|(route, calls)| (route.as_str(), *calls))
    }
}
