//! The flags that the storyboard commands share.

use std::error::Error;
use std::path::{Path, PathBuf};

use adcp::client::{Client, Protocol};
use adcp::storyboard::{Bundle, Reading, Runner, WebhookListener};
use clap::ValueEnum;

use crate::connect;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Where storyboards come from.
#[derive(clap::Args)]
#[command(next_help_heading = "Storyboards")]
pub struct Source {
    /// A storyboard file of your own
    #[arg(long, value_name = "FILE")]
    pub file: Option<PathBuf>,
    /// The storyboards that ship with this command
    #[arg(long, conflicts_with_all = ["compliance_version", "compliance_dir"])]
    builtin: bool,
    /// The version of the official storyboards, fetched on first use [default: 3.1.18]
    #[arg(long, value_name = "VERSION")]
    compliance_version: Option<String>,
    /// A folder of storyboards: an official bundle, or your own
    #[arg(long, value_name = "DIR")]
    compliance_dir: Option<PathBuf>,
    /// The folder of schemas that answers are held to
    #[arg(long, value_name = "DIR", alias = "validator-source")]
    schema_root: Option<PathBuf>,
    /// Whether requests go as written, or are completed as the official runner does [default: by source]
    #[arg(long)]
    reading: Option<ReadAs>,
}

#[derive(Clone, Copy, ValueEnum)]
enum ReadAs {
    Literal,
    Official,
}

/// The official bundle that a file is in.
fn bundle_of(file: &Path) -> Option<PathBuf> {
    let is_bundle =
        |folder: &&Path| folder.join("index.json").is_file() && folder.join("universal").is_dir();
    file.canonicalize().ok()?.ancestors().find(is_bundle).map(Path::to_owned)
}

impl Source {
    /// The bundle. A test kit or a file that lies in one names it too.
    pub async fn bundle(&self, kit: Option<&Path>) -> Result<Bundle> {
        let around = self.file.as_deref().into_iter().chain(kit).find_map(bundle_of);
        let folder = match (
            self.compliance_dir.clone().or(around.filter(|_| !self.builtin)),
            &self.compliance_version,
        ) {
            (Some(folder), _) => Some(folder),
            (None, None) if self.builtin || self.file.is_some() => None,
            (None, version) => Some(
                adcp::storyboard::Archives::from_env()?
                    .fetch(version.as_deref().unwrap_or(Bundle::DEFAULT_VERSION))
                    .await?,
            ),
        };
        let bundle = match (folder, &self.schema_root) {
            (Some(folder), Some(schemas)) => Bundle::with_schemas(folder, schemas)?,
            (Some(folder), None) => Bundle::from_dir(folder)?,
            (None, Some(schemas)) => Bundle::builtin_with_schemas(schemas)?,
            (None, None) => Bundle::builtin(),
        };
        if let Some(version) =
            self.compliance_version.as_ref().filter(|version| *version != bundle.version())
        {
            return Err(format!(
                "--compliance-version is {version}, and the folder holds {}",
                bundle.version()
            )
            .into());
        }
        Ok(match self.reading() {
            Some(reading) => bundle.reading(reading),
            None => bundle,
        })
    }

    fn reading(&self) -> Option<Reading> {
        self.reading.map(|reading| match reading {
            ReadAs::Literal => Reading::Literal,
            ReadAs::Official => Reading::Official,
        })
    }

    /// The storyboard of `--file`, if there is one.
    pub fn story(&self, bundle: &Bundle) -> Result<Option<adcp::storyboard::Storyboard>> {
        let Some(file) = &self.file else { return Ok(None) };
        let story = bundle.file(file)?;
        Ok(Some(match self.reading() {
            Some(reading) => story.reading(reading),
            None => story,
        }))
    }
}

/// How the agent is called.
#[derive(clap::Args)]
#[command(next_help_heading = "Agent")]
pub struct Connection {
    /// The bearer token, or USER:PASSWORD with `--auth-scheme basic`
    #[arg(long, value_name = "TOKEN", env = "ADCP_AUTH_TOKEN", hide_env_values = true)]
    auth: Option<String>,
    /// A header for every request to the agent, such as a tenant's name
    #[arg(long, short = 'H', value_name = "NAME=VALUE", value_parser = pair)]
    header: Vec<(String, String)>,
    /// How `--auth` is sent
    #[arg(long, value_name = "SCHEME", value_parser = ["bearer", "basic"], default_value = "bearer")]
    auth_scheme: String,
    /// `mcp` or `a2a` [default: whichever the agent speaks]
    #[arg(long, alias = "transport")]
    protocol: Option<Protocol>,
    /// Allow plain HTTP to hosts other than loopback
    #[arg(long)]
    allow_http: bool,
}

/// How the agent is called, and what a run is given.
#[derive(clap::Args)]
#[command(next_help_heading = "Agent")]
pub struct Target {
    #[command(flatten)]
    pub connection: Connection,
    /// Let steps change accounts that are not shown to be test accounts. They spend money
    #[arg(long)]
    allow_live: bool,
    /// Guard an agent on loopback like any other, as a tunnel needs
    #[arg(long)]
    guard_loopback: bool,
    /// A test kit, in place of the one that each storyboard names
    #[arg(long, value_name = "FILE")]
    pub test_kit: Option<PathBuf>,
    /// The brand and operator of the sandbox account that the runner uses
    #[arg(long, value_name = "DOMAIN")]
    brand: Option<String>,
    /// Give `$context.KEY` a value: JSON, or else text
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    set: Vec<(String, String)>,
    /// The agent for the steps that say `agent: NAME`
    #[arg(long, value_name = "NAME=URL", value_parser = pair)]
    agent: Vec<(String, String)>,
    /// That agent's bearer token; without `--agent`, another caller of the same agent
    #[arg(long, value_name = "NAME=TOKEN", value_parser = pair)]
    agent_auth: Vec<(String, String)>,
    /// An address to probe: `webhook`, `context` or `identity`
    #[arg(long, value_name = "NAME=URL", value_parser = pair)]
    endpoint: Vec<(String, String)>,
    /// Put a contract in scope, such as parallel_dispatch_runner
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    contract: Vec<String>,
    /// The same as `--contract seeded_state`
    #[arg(long)]
    asserts_seeded_state: bool,
    /// Receive the agent's webhooks on loopback
    #[arg(long, value_name = "MODE", num_args = 0..=1, default_missing_value = "loopback", value_parser = ["loopback", "proxy"])]
    #[arg(requires_if("proxy", "webhook_receiver_public_url"))]
    webhook_receiver: Option<String>,
    /// The port to receive them on [default: a free one]
    #[arg(long, value_name = "PORT")]
    webhook_receiver_port: Option<u16>,
    /// The address of a proxy or tunnel that leads to that port
    #[arg(long, value_name = "URL")]
    webhook_receiver_public_url: Option<String>,
    /// The agent's public keys, to verify its webhooks with
    #[arg(long, value_name = "FILE")]
    webhook_jwks: Option<PathBuf>,
}

fn pair(text: &str) -> std::result::Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("expected NAME=VALUE")
}

/// Reads JSON that is given in place, or as `@FILE`.
pub fn json<T: serde::de::DeserializeOwned>(flag: &str, given: &str) -> Result<T> {
    let text = match given.strip_prefix('@') {
        Some(file) => std::fs::read_to_string(file).map_err(|error| format!("{file}: {error}"))?,
        None => given.to_owned(),
    };
    Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("{flag}: {error}"))?)
}

impl Connection {
    fn anonymous(&self, url: &str) -> Result<Client> {
        Ok(connect::anonymous(url, self.protocol, self.allow_http)?)
    }

    pub fn client(&self, url: &str) -> Result<Client> {
        let add = |client: Client, (name, value): &(String, String)| client.header(name, value);
        let client = self.header.iter().fold(self.anonymous(url)?, add);
        let client = connect::authenticated(client, &self.auth_scheme, self.auth.as_deref());
        Ok(client.ok_or("with `--auth-scheme basic`, --auth is USER:PASSWORD")?)
    }
}

impl Target {
    pub async fn runner(&self, client: &Client) -> Result<Runner> {
        let mut runner = Runner::new(client);
        if let Some(kit) = &self.test_kit {
            runner = runner.test_kit_file(kit)?;
        }
        if let Some(brand) = &self.brand {
            runner = runner.brand(brand);
        }
        if let Some(file) = &self.webhook_jwks {
            runner = runner.webhook_keys(json("--webhook-jwks", &format!("@{}", file.display()))?);
        }
        if self.webhook_receiver.is_some() || self.webhook_receiver_public_url.is_some() {
            let listener = WebhookListener::bind(
                ([127, 0, 0, 1], self.webhook_receiver_port.unwrap_or(0)).into(),
            )
            .await?;
            runner = runner.webhooks(
                self.webhook_receiver_public_url
                    .iter()
                    .fold(listener, |listener, url| listener.public_url(url)),
            );
        }
        for (name, _) in self.agent.iter().chain(&self.agent_auth) {
            let of = |pairs: &[(String, String)]| {
                pairs.iter().find(|(own, _)| own == name).map(|(_, value)| value.clone())
            };
            let peer = self
                .connection
                .anonymous(&of(&self.agent).unwrap_or_else(|| client.url().to_string()))?;
            runner =
                runner.agent(name, &of(&self.agent_auth).into_iter().fold(peer, Client::bearer));
        }
        for (key, value) in &self.set {
            runner = runner.value(
                key,
                serde_json::from_str(value)
                    .unwrap_or_else(|_| serde_json::Value::from(value.as_str())),
            );
        }
        runner =
            self.endpoint.iter().fold(runner, |runner, (name, url)| runner.endpoint(name, url));
        let seeded = self.asserts_seeded_state.then_some("seeded_state");
        runner =
            self.contract.iter().map(String::as_str).chain(seeded).fold(runner, Runner::contract);
        runner = if self.guard_loopback { runner.guard_loopback() } else { runner };
        Ok(if self.allow_live { runner.allow_live() } else { runner })
    }

    /// The flags with which `step` meets the same agent and storyboard. None holds a secret or allows spending.
    pub fn rerun_flags(&self, source: &Source) -> Vec<String> {
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let valued = [
            ("--file", path(&source.file)),
            ("--compliance-version", source.compliance_version.clone()),
            ("--compliance-dir", path(&source.compliance_dir)),
            ("--schema-root", path(&source.schema_root)),
            (
                "--reading",
                source
                    .reading
                    .and_then(|reading| Some(reading.to_possible_value()?.get_name().to_owned())),
            ),
            ("--test-kit", path(&self.test_kit)),
            ("--brand", self.brand.clone()),
            ("--protocol", self.connection.protocol.map(|protocol| protocol.to_string())),
            (
                "--auth-scheme",
                Some(self.connection.auth_scheme.clone()).filter(|scheme| scheme != "bearer"),
            ),
        ];
        let contracts = self.contract.iter().map(|name| ("--contract", Some(name.clone())));
        let switches = [
            ("--builtin", source.builtin),
            ("--allow-http", self.connection.allow_http),
            ("--guard-loopback", self.guard_loopback),
            ("--webhook-receiver", self.webhook_receiver.is_some()),
        ];
        let valued = valued
            .into_iter()
            .chain(contracts)
            .filter_map(|(flag, value)| Some([flag.to_owned(), value?]))
            .flatten();
        valued
            .chain(
                switches.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.to_owned()),
            )
            .collect()
    }
}
