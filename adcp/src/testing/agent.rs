//! An adopter's agent as a child process, configured for a test.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::net::TcpSocket;
use tokio::process::{Child, Command};
use toml::{Table, Value};

use crate::mode::Mode;
use crate::server::config::syntax;
use crate::{Client, Error, Result};

const START_LIMIT: Duration = Duration::from_secs(120);

/// A program that takes `--config FILE`, running against a test upstream. It stops when dropped.
#[derive(Debug)]
pub struct AgentProcess {
    address: SocketAddr,
    token: Option<Token>,
    process: Child,
    _config: TemporaryFile,
}

struct Token(String);

impl std::fmt::Debug for Token {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Token")
    }
}

#[derive(Debug)]
struct TemporaryFile(PathBuf);

impl Drop for TemporaryFile {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

impl TemporaryFile {
    /// Only its owner can read it, since a configuration may hold tokens.
    fn with(text: &str) -> Result<TemporaryFile> {
        let file =
            TemporaryFile(std::env::temp_dir().join(format!("adcp-{}.toml", uuid::Uuid::new_v4())));
        let mut options = std::fs::File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        std::io::Write::write_all(
            &mut options.write(true).create_new(true).open(&file.0)?,
            text.as_bytes(),
        )?;
        Ok(file)
    }
}

/// The upstream of an [`AgentProcess`]. A [`MockServer`](super::MockServer) converts to one.
#[derive(Clone, Debug)]
pub struct TestUpstream {
    mode: Mode,
    url: String,
}

impl TestUpstream {
    /// Any server at `url`, such as a fake of your ad server, as the upstream of mock accounts.
    /// They have an overlay, so they can run the official storyboards.
    pub fn mock(url: impl Into<String>) -> TestUpstream {
        TestUpstream { mode: Mode::Mock, url: url.into() }
    }

    /// Any server at `url` as the upstream of sandbox accounts, which can be certified.
    pub fn sandbox(url: impl Into<String>) -> TestUpstream {
        TestUpstream { mode: Mode::Sandbox, url: url.into() }
    }
}

#[cfg(feature = "mock")]
impl From<&super::MockServer> for TestUpstream {
    fn from(mock: &super::MockServer) -> TestUpstream {
        TestUpstream::mock(mock.url())
    }
}

impl AgentProcess {
    /// Starts `program` with a copy of the [`Config`](crate::server::Config) file at `config`.
    ///
    /// The copy listens on a free loopback port, keeps its state in memory, and has only `upstream`
    /// and the callers in its mode. So the test cannot reach any other system, and needs no other
    /// secret. If the file has no upstream in sandbox mode, its mock upstream and callers stand in.
    pub async fn spawn(
        program: impl AsRef<Path>,
        config: impl AsRef<Path>,
        upstream: impl Into<TestUpstream>,
    ) -> Result<AgentProcess> {
        AgentProcess::start(program.as_ref(), config.as_ref(), Some(upstream.into())).await
    }

    /// Like [`spawn`](Self::spawn), for an agent with no upstream. The copy has none, and keeps the sandbox callers too.
    pub async fn spawn_alone(
        program: impl AsRef<Path>,
        config: impl AsRef<Path>,
    ) -> Result<AgentProcess> {
        AgentProcess::start(program.as_ref(), config.as_ref(), None).await
    }

    async fn start(
        program: &Path,
        path: &Path,
        upstream: Option<TestUpstream>,
    ) -> Result<AgentProcess> {
        let failed = |what: &Path, why: &dyn std::fmt::Display| {
            Error::config(format!("{}: {why}", what.display()))
        };
        let text = std::fs::read_to_string(path).map_err(|why| failed(path, &why))?;
        let config = syntax::parse(&text).map_err(|why| failed(path, &why))?;
        let (address, _reserved) = reserve_port()?;
        let config = for_test(config, address, upstream).map_err(|why| failed(path, &why))?;
        let caller = config.get("caller").and_then(|callers| callers.get(0));
        let text = |key| caller?.get(key)?.as_str();
        let token = text("token")
            .or_else(|| caller?.get("tokens")?.get(0)?.as_str())
            .map(str::to_owned)
            .or_else(|| std::env::var(text("token_env")?).ok());

        let file = TemporaryFile::with(&config.to_string())?;
        let mut command = Command::new(program);
        command.arg("--config").arg(&file.0).stdin(Stdio::null()).kill_on_drop(true);
        let process = command.spawn().map_err(|why| failed(program, &why))?;
        let mut agent = AgentProcess { address, token: token.map(Token), process, _config: file };
        let listening = tokio::time::timeout(START_LIMIT, agent.listening()).await;
        let listening =
            listening.unwrap_or_else(|_| Err(format!("it did not listen within {START_LIMIT:?}")));
        listening.map(|()| agent).map_err(|why| failed(program, &why))
    }

    async fn listening(&mut self) -> Result<(), String> {
        while tokio::net::TcpStream::connect(self.address).await.is_err() {
            if let Ok(Some(status)) = self.process.try_wait() {
                return Err(format!("it ended before it listened ({status}); see what it printed"));
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }

    /// Its base URL.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// A client with the token of the file's first caller in the upstream's mode.
    pub fn client(&self) -> Result<Client> {
        let token = self
            .token
            .as_ref()
            .ok_or_else(|| Error::config("no `[[caller]]` in the test's mode has a token"))?;
        Ok(Client::mcp(self.url())?.bearer(&token.0))
    }
}

/// A free loopback port, and a socket that keeps the system from giving it to another program.
///
/// The socket does not listen, so the agent can bind the port too. Only Linux allows that, and elsewhere
/// the port is let go.
fn reserve_port() -> Result<(SocketAddr, Option<TcpSocket>)> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    Ok((socket.local_addr()?, cfg!(target_os = "linux").then_some(socket)))
}

fn for_test(
    mut config: Table,
    address: SocketAddr,
    upstream: Option<TestUpstream>,
) -> Result<Table, &'static str> {
    let upstreams = config.remove("upstream");
    // The mode of the file's callers that are kept, and the mode that they are given.
    let mut modes = vec![(Mode::Mock, Mode::Mock), (Mode::Sandbox, Mode::Sandbox)];
    if let Some(TestUpstream { mode, url }) = upstream {
        let stated = |mode: Mode| Some((mode, upstreams.as_ref()?.get(mode.as_str())?.as_table()?));
        let (model, upstream) =
            stated(mode).or(stated(Mode::Mock)).ok_or("it has no `[upstream.mock]`")?;
        let mut upstream = upstream.clone();
        upstream.insert("url".into(), url.into());
        let only = Table::from_iter([(mode.as_str().to_owned(), upstream.into())]);
        config.insert("upstream".into(), only.into());
        modes = vec![(model, mode)];
    }
    config.insert("listen".into(), address.to_string().into());
    config.insert("public_url".into(), format!("http://{address}").into());
    for key in
        ["store_env", "console", "operator", "inbox_webhook", "egress_proxy", "egress_proxy_env"]
    {
        config.remove(key);
    }
    config.insert("store".into(), "memory:".into());
    if let Some(callers) = config.get_mut("caller").and_then(Value::as_array_mut) {
        callers.retain_mut(|caller| {
            let Some(mode) = caller.get_mut("mode") else { return false };
            let kept = modes.iter().find(|(stated, _)| mode.as_str() == Some(stated.as_str()));
            kept.map(|(_, given)| *mode = given.as_str().into()).is_some()
        });
    }
    Ok(config)
}
