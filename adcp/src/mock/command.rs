//! The `mock-server` command, which `adcp` and an adopter's own mock binary share.

use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::process::ExitCode;

use clap::Parser;
use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;

use super::Specialism;
use super::server::Mock;

/// The arguments of `mock-server`.
#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// The kind of platform to stand in for
    #[arg(value_parser = PossibleValuesParser::new(Specialism::ALL.map(Specialism::as_str))
        .try_map(|name| name.parse::<Specialism>()))]
    specialism: Specialism,
    /// The port to listen on; 0 takes a free one
    #[arg(long, value_name = "N", default_value_t = 4500)]
    port: u16,
    /// The address to listen on
    #[arg(long, value_name = "ADDRESS", default_value_t = Ipv4Addr::LOCALHOST.into())]
    host: IpAddr,
    /// The bearer key, in place of the default; sales-social uses OAuth and has none
    #[arg(long, value_name = "KEY", value_parser = NonEmptyStringValueParser::new())]
    api_key: Option<String>,
    /// The X-Mock-Control-Token of the /_scenario routes [default: a random one]
    #[arg(long, value_name = "TOKEN", value_parser = NonEmptyStringValueParser::new())]
    control_token: Option<String>,
    /// Print the address and credentials as one line of JSON
    #[arg(long)]
    json: bool,
    /// Stop when standard input closes, so that the mock cannot outlive its parent
    #[arg(long)]
    until_stdin_closes: bool,
}

/// What a mock prints once it listens.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Announcement {
    /// Its origin, with no trailing slash.
    pub url: String,
    /// Its bearer key, or its OAuth client secret.
    pub key: String,
    /// Its OAuth client id, if it uses OAuth.
    pub client_id: Option<String>,
    /// The `X-Mock-Control-Token` of its `/_scenario` routes.
    pub control_token: String,
}

impl Options {
    /// Listens, prints where, and serves until the process is stopped.
    pub async fn serve(self) -> io::Result<()> {
        let address = SocketAddr::new(self.host, self.port);
        let listener = TcpListener::bind(address).await.map_err(|error| {
            io::Error::new(error.kind(), format!("cannot listen on {address}: {error}"))
        })?;
        let url = format!("http://{}", listener.local_addr()?);
        let mock = Mock::new(self.specialism.platform(), url, self.api_key, self.control_token)?;
        let text = if self.json { serde_json::to_string(&mock.about)? } else { banner(&mock) };
        // A parent that has stopped reading is no reason to stop serving.
        let _ = writeln!(io::stdout(), "{text}");

        let (closed, on_close) = tokio::sync::oneshot::channel();
        if self.until_stdin_closes {
            std::thread::spawn(move || closed.send(io::copy(&mut io::stdin(), &mut io::sink())));
        }
        tokio::select! {
            served = axum::serve(listener, mock.router()) => served,
            Ok(_) = on_close => Ok(()),
        }
    }
}

fn banner(mock: &Mock) -> String {
    let Announcement { url, key, client_id, control_token } = &mock.about;
    let (platform, tenancy) = (mock.platform, &mock.platform.tenancy);
    let mut lines = vec![format!("The {} mock is listening at {url}", platform.name)];
    lines.push(match client_id {
        Some(id) => format!("OAuth: POST /oauth/token with client_id={id} client_secret={key}"),
        None => format!("Authorization: Bearer {key}"),
    });
    lines.push(format!("X-Mock-Control-Token: {control_token}"));
    lines.push(format!("Tenants, named by {}:", tenancy.named_by));
    lines.extend(
        mock.tenants()
            .iter()
            .map(|tenant| format!("  {} for {}", tenancy.id_of(tenant), tenant[tenancy.domain])),
    );
    lines.push("Routes:".into());
    lines.push(format!("  GET /_lookup/{}?{}=DOMAIN", tenancy.kind, tenancy.domain));
    let routes = platform.open.iter().chain(platform.routes);
    lines.extend(routes.map(|(route, _)| format!("  {route}")));
    lines.join("\n")
}

/// Mock upstreams for AdCP agents
#[derive(Parser)]
enum Program {
    /// Run a mock upstream
    MockServer(Options),
}

/// The whole of a mock binary. It takes the arguments of `adcp`, from `mock-server` on.
///
/// Cargo builds no dependency's binaries, so a crate whose tests start a mock keeps this in
/// `src/bin/adcp-mock.rs`:
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     adcp::mock::main()
/// }
/// ```
pub fn main() -> ExitCode {
    let Program::MockServer(options) = Program::parse();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    match runtime.and_then(|runtime| runtime.block_on(options.serve())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
