//! An adopter's agent as a child process, configured for a test.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::net::TcpSocket;
use tokio::process::{Child, Command};
use toml::{Table, Value};

use super::MockServer;
use crate::server::config::syntax;
use crate::{Client, Error, Result};

const START_LIMIT: Duration = Duration::from_secs(120);

/// A program that takes `--config FILE`, running against a mock upstream. It stops when dropped.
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

impl AgentProcess {
    /// Starts `program` with a copy of the [`Config`](crate::server::Config) file at `config`.
    ///
    /// The copy listens on a free loopback port, keeps its state in memory, and has `mock` as its
    /// only upstream and only the callers in mock mode. So the test cannot reach a live or sandbox
    /// system, and needs none of their secrets.
    pub async fn spawn(
        program: impl AsRef<Path>,
        config: impl AsRef<Path>,
        mock: &MockServer,
    ) -> Result<AgentProcess> {
        let (program, path) = (program.as_ref(), config.as_ref());
        let failed = |what: &Path, why: &dyn std::fmt::Display| {
            Error::config(format!("{}: {why}", what.display()))
        };
        let text = std::fs::read_to_string(path).map_err(|why| failed(path, &why))?;
        let config = syntax::parse(&text).map_err(|why| failed(path, &why))?;
        let (address, _reserved) = reserve_port()?;
        let config = for_test(config, address, mock).map_err(|why| failed(path, &why))?;
        let caller = config.get("caller").and_then(|callers| callers.get(0));
        let text = |key| caller?.get(key)?.as_str();
        let token =
            text("token").map(str::to_owned).or_else(|| std::env::var(text("token_env")?).ok());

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

    /// A client with the token of the file's first caller in mock mode.
    pub fn client(&self) -> Result<Client> {
        let token = self
            .token
            .as_ref()
            .ok_or_else(|| Error::config("no `[[caller]]` has a token and `mode = \"mock\"`"))?;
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
    mock: &MockServer,
) -> Result<Table, &'static str> {
    let upstream = config.get("upstream").and_then(|upstreams| upstreams.get("mock")?.as_table());
    let mut upstream = upstream.ok_or("it has no `[upstream.mock]`")?.clone();
    upstream.insert("url".into(), mock.url().into());
    config
        .insert("upstream".into(), Table::from_iter([("mock".to_owned(), upstream.into())]).into());
    config.insert("listen".into(), address.to_string().into());
    config.insert("public_url".into(), format!("http://{address}").into());
    config.remove("store_env");
    config.insert("store".into(), "memory:".into());
    if let Some(callers) = config.get_mut("caller").and_then(Value::as_array_mut) {
        callers.retain(|caller| caller.get("mode").and_then(Value::as_str) == Some("mock"));
    }
    Ok(config)
}
