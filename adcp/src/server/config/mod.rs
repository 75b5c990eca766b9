//! An agent's settings from a TOML file: where it listens, its store, its upstreams and its callers.

mod directory;
mod jwt;
mod roster;
mod secrets;
mod signing;
mod staff;
pub(crate) mod syntax;
#[cfg(feature = "media-buy")]
mod verifier;

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::Path;

use serde::Deserialize;

pub use directory::{Directory, Tenant};
pub(crate) use roster::{Members, Roster};

use self::secrets::{read_secret, take_keys};
use super::{ApiKeys, Listen, Server};
use crate::mode::{Live, Mock, Mode, ModeTag, Sandbox, Secret};
use crate::platform::Platform;
use crate::upstream::Target;
use crate::wire::destination::Destinations;
use crate::{Error, Result};

/// A configuration file. [The guide](crate::guide::configuration) lists its keys.
///
/// An unknown key, or a misspelt mode, is an error that names its line.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    listen: Option<Listen>,
    store: Option<String>,
    store_env: Option<String>,
    public_url: Option<String>,
    #[serde(default)]
    sandbox_on_live_host: bool,
    #[serde(default)]
    upstream: BTreeMap<Mode, UpstreamEntry>,
    #[serde(default)]
    caller: Vec<CallerEntry>,
    #[serde(default)]
    heirs: BTreeMap<String, String>,
    #[serde(skip)]
    pub(super) roster: Roster,
    jwt: Option<jwt::JwtEntry>,
    #[serde(skip)]
    access_tokens: Option<super::Jwt>,
    egress_proxy: Option<String>,
    egress_proxy_env: Option<String>,
    pub(super) console: Option<staff::ConsoleEntry>,
    #[serde(default)]
    operator: Vec<staff::OperatorEntry>,
    pub(super) inbox_webhook: Option<staff::WebhookEntry>,
    pub(super) keep_ended_buys_days: Option<NonZeroU16>,
    request_signing: Option<signing::SigningEntry>,
    #[serde(skip)]
    signing: Option<super::RequestSigning>,
    #[cfg(feature = "media-buy")]
    #[serde(default)]
    verifier: Vec<verifier::VerifierEntry>,
    #[cfg(feature = "media-buy")]
    #[serde(skip)]
    verifiers: Vec<super::Verifier>,
    #[serde(default)]
    adapter: toml::Table,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct UpstreamEntry {
    url: String,
    token: Option<String>,
    token_env: Option<String>,
    token_url: Option<String>,
    client_id: Option<String>,
    scope: Option<String>,
    audience: Option<String>,
    calls_per_second: Option<f64>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct CallerEntry {
    name: String,
    token: Option<String>,
    token_env: Option<String>,
    #[serde(default)]
    tokens: Vec<String>,
    token_file: Option<String>,
    /// What its access tokens call it.
    subject: Option<String>,
    tenant: String,
    #[serde(default)]
    mode: Mode,
    /// The mode of the accounts that it names with `sandbox: true`, if that is not its own.
    test_mode: Option<Mode>,
    /// The upstream's id for it in its test accounts, if that differs.
    test_tenant: Option<String>,
    #[serde(default)]
    accounts: BTreeMap<String, Mode>,
    /// The billing parties that it may choose, if not all that the agent supports.
    billing: Option<Vec<String>>,
    /// The URL by which its governance agent knows it.
    agent_url: Option<String>,
    /// The domain whose `brand.json` must list its governance agent.
    brand_domain: Option<String>,
}

impl Config {
    /// Reads the file that the program's arguments name, as `--config FILE`.
    pub fn from_args() -> Result<Config> {
        let arguments: Vec<_> = std::env::args_os().skip(1).collect();
        match &arguments[..] {
            [flag, path] if flag == "--config" => Config::load(path),
            [joined]
                if let Some(path) =
                    joined.to_str().and_then(|joined| joined.strip_prefix("--config=")) =>
            {
                Config::load(path)
            }
            _ => Err(Error::config("the only argument is --config FILE")),
        }
    }

    /// Reads the file at `path`.
    pub fn load(path: impl AsRef<Path>) -> Result<Config> {
        let path = path.as_ref();
        let refuse =
            |why: &dyn std::fmt::Display| Error::config(format!("{}: {why}", path.display()));
        let text = std::fs::read_to_string(path).map_err(|error| refuse(&error))?;
        let config: Config =
            text.parse().map_err(|error: Error| refuse(&error.cause_text().unwrap_or_default()))?;
        config.roster.file.get_or_init(|| path.to_owned());
        Ok(config)
    }

    /// Reads the file's callers and operators again, for all that was made from this configuration.
    /// A file with any mistake changes nothing. `serve` does this at SIGHUP.
    pub fn reload(&self) -> Result<()> {
        self.roster.reload()
    }

    /// Where to listen. The default is port 3000 on loopback.
    pub fn listen(&self) -> Listen {
        self.listen.clone().unwrap_or(Listen::from(3000))
    }

    /// The agent's origin as buyers reach it: `public_url`, or else where it listens.
    pub fn public_url(&self) -> String {
        let local = || format!("http://{}", self.listen());
        self.public_url.as_deref().map_or_else(local, |url| url.trim_end_matches('/').to_owned())
    }

    /// Your own settings, from the table `[adapter]`. It is empty if the file has none.
    pub fn adapter<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        let refuse =
            |error: toml::de::Error| Error::config(format!("[adapter]: {}", syntax::fault(&error)));
        self.adapter.clone().try_into().map_err(refuse)
    }

    /// The callers' API keys, their access tokens if the file has `[jwt]`, and their tenants.
    pub fn api_keys(&self) -> ApiKeys {
        ApiKeys::of_file(self.roster.clone(), self.access_tokens.clone())
    }

    /// The callers' accounts, for the resolver.
    pub fn directory(&self) -> Directory {
        Directory(self.roster.clone())
    }

    /// The upstreams, for calls before the agent has started. One that the server would refuse is an error.
    #[cfg(feature = "media-buy")]
    pub(crate) fn routing<U: crate::upstream::Upstream>(
        &self,
    ) -> Result<(crate::upstream::Routing<U>, crate::upstream::Isolation)> {
        use crate::upstream::{HttpLimits, Isolation, Routing};
        let (mut targets, mut quotas) = (Vec::new(), Vec::new());
        for (mode, upstream) in &self.upstream {
            targets.push(upstream.target(*mode));
            quotas.extend(upstream.calls_per_second.map(|rate| (*mode, rate)));
        }
        let mut isolation = Isolation::new(self.sandbox_on_live_host);
        Ok((Routing::new(targets, &quotas, HttpLimits::default(), &mut isolation)?, isolation))
    }

    /// Reads the secrets that are in the environment, and checks what the file's shape cannot.
    fn finish(&mut self) -> Result<(), String> {
        read_secret("store", &mut self.store, self.store_env.as_deref())?;
        for (mode, upstream) in &mut self.upstream {
            let place = format!("upstream.{mode}");
            read_secret(
                &format!("{place}.token"),
                &mut upstream.token,
                upstream.token_env.as_deref(),
            )?;
            let parts = [&upstream.token_url, &upstream.client_id].map(Option::is_some);
            let has_options = upstream.scope.is_some() || upstream.audience.is_some();
            if (has_options || parts.contains(&true))
                && (parts.contains(&false) || upstream.token.is_none())
            {
                return Err(format!("{place}: OAuth needs all of token_url, client_id and token"));
            }
        }
        let mut members = Members::default();
        for (index, caller) in self.caller.iter_mut().enumerate() {
            let place = format!("caller[{index}]");
            if caller.test_mode == Some(Mode::Live) {
                return Err(format!("{place}.test_mode must be \"sandbox\" or \"mock\""));
            }
            let single = (&mut caller.token, caller.token_env.as_deref());
            let keys =
                take_keys(&place, single, (&mut caller.tokens, caller.token_file.as_deref()))?;
            members.add_caller(caller, keys).map_err(|why| format!("{place}.{why}"))?;
            if caller.subject.is_some() && self.jwt.is_none() {
                return Err(format!("{place}.subject needs a [jwt] table"));
            }
        }
        self.finish_staff(&mut members)?;
        self.roster = Roster::new(members);

        read_secret("egress_proxy", &mut self.egress_proxy, self.egress_proxy_env.as_deref())?;
        let reach =
            self.egress_proxy.iter().try_fold(Destinations::new(), |own, url| own.proxy(url));
        let reach = reach.map_err(|why| format!("egress_proxy: {why}"))?;
        let load =
            |own: &jwt::JwtEntry| own.load(self.public_url() + "/mcp", self.roster.clone(), &reach);
        self.access_tokens = self.jwt.as_ref().map(load).transpose()?;
        #[cfg(feature = "media-buy")]
        for (index, entry) in self.verifier.iter_mut().enumerate() {
            self.verifiers.push(entry.load(index)?);
        }
        let signing = self.request_signing.as_ref();
        let is_caller = |name: &str| self.caller.iter().any(|own| own.name == name);
        self.signing = signing.map(|entry| entry.load(is_caller, &reach)).transpose()?;
        Ok(())
    }
}

impl std::str::FromStr for Config {
    type Err = Error;

    fn from_str(text: &str) -> Result<Config> {
        if syntax::parse::<toml::Table>(text).is_ok_and(|keys| keys.is_empty()) {
            return Err(Error::config("it is empty, and an agent needs at least its callers"));
        }
        let mut config: Config = syntax::parse(text).map_err(Error::config)?;
        config.finish().map_err(Error::config)?;
        Ok(config)
    }
}

impl UpstreamEntry {
    /// The upstream of the table `[upstream.MODE]`, whose credential is that mode's.
    fn target(&self, mode: Mode) -> Target {
        let url = Some(self.url.clone());
        match mode {
            Mode::Live => Target::new(url, self.secret::<Live>()),
            Mode::Sandbox => Target::new(url, self.secret::<Sandbox>()),
            Mode::Mock => Target::new(url, self.secret::<Mock>()),
        }
    }

    fn secret<M: ModeTag>(&self) -> Secret<M> {
        match (&self.token, &self.token_url, &self.client_id) {
            (Some(secret), Some(token_url), Some(client_id)) => {
                let own = Secret::oauth(token_url, client_id, secret, self.scope.as_deref());
                self.audience.iter().fold(own, Secret::audience)
            }
            (Some(token), ..) => Secret::bearer(token),
            (None, ..) => Secret::none(),
        }
    }
}

impl<P: Platform> Server<P> {
    /// Takes all of `config` but where to listen, the callers' credentials and their accounts.
    pub fn configure(mut self, config: &Config) -> Self {
        for (mode, upstream) in &config.upstream {
            self.adapter.targets.push(upstream.target(*mode));
            self = upstream
                .calls_per_second
                .into_iter()
                .fold(self, |own, rate| own.quota(*mode, rate));
        }
        if config.caller.iter().any(|caller| caller.test_mode.is_some()) {
            let account = field!(GetAdcpCapabilitiesResponse.account);
            self = self.capabilities(serde_json::json!({ account: { "sandbox": true } }));
        }
        self.setup.rosters.push(config.roster.clone());
        self.setup.egress_proxy = config.egress_proxy.clone().or(self.setup.egress_proxy);
        #[cfg(feature = "media-buy")]
        {
            self = self.configure_staff(config);
        }
        self.setup.heirs.extend(config.heirs.clone());
        self = config.store.iter().fold(self, Server::store_url);
        self = config.signing.iter().cloned().fold(self, Server::request_signing);
        #[cfg(feature = "media-buy")]
        for verifier in &config.verifiers {
            self = self.verifier(verifier.clone());
        }
        self = config.public_url.iter().fold(self, Server::public_url);
        if config.sandbox_on_live_host { self.sandbox_on_live_host() } else { self }
    }
}
