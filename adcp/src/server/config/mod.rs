//! An agent's settings from a TOML file: where it listens, its store, its upstreams and its callers.

mod directory;
mod signing;
pub(crate) mod syntax;
#[cfg(feature = "media-buy")]
mod verifier;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde::Deserialize;

pub use directory::{Directory, Tenant};

use super::{ApiKeys, Listen, Server};
use crate::mode::{Mode, ModeTag, Secret};
use crate::platform::{Caller, Platform};
use crate::{Error, Result};

/// A configuration file. [The guide](crate::guide::configuration) lists its keys.
///
/// An unknown key, or a misspelt mode, is an error that names its line.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    listen: Option<String>,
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
    calls_per_second: Option<f64>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct CallerEntry {
    name: String,
    token: Option<String>,
    token_env: Option<String>,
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
        text.parse().map_err(|error: Error| refuse(&error.cause_text().unwrap_or_default()))
    }

    /// Where to listen. The default is port 3000 on loopback.
    pub fn listen(&self) -> Listen {
        self.listen.as_deref().map_or(Listen::from(3000), Listen::from)
    }

    /// The agent's origin as buyers reach it: `public_url`, or else where it listens.
    pub fn public_url(&self) -> String {
        let local = || format!("http://{}", self.listen.as_deref().unwrap_or("127.0.0.1:3000"));
        self.public_url.as_deref().map_or_else(local, |url| url.trim_end_matches('/').to_owned())
    }

    /// Your own settings, from the table `[adapter]`. It is empty if the file has none.
    pub fn adapter<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        let refuse =
            |error: toml::de::Error| Error::config(format!("[adapter]: {}", syntax::fault(&error)));
        self.adapter.clone().try_into().map_err(refuse)
    }

    /// The callers' credentials, and their tenants.
    pub fn api_keys(&self) -> ApiKeys {
        let add = |keys: ApiKeys, caller: &CallerEntry| {
            let who = Caller::new(&caller.name);
            let who = caller
                .billing
                .iter()
                .fold(who, |who, parties| who.with("billing", parties.clone()));
            let who = caller.agent_url.iter().fold(who, |who, url| who.with("agent_url", &**url));
            let who =
                caller.brand_domain.iter().fold(who, |who, own| who.with("brand_domain", &**own));
            keys.key(caller.token.as_deref().unwrap_or_default(), who)
        };
        let mut keys = self.caller.iter().fold(ApiKeys::new(), add);
        keys.tenants = self.tenants().collect();
        keys
    }

    /// Each caller's name, with its tenant.
    fn tenants(&self) -> impl Iterator<Item = (String, String)> {
        self.caller.iter().map(|caller| (caller.name.clone(), caller.tenant.clone()))
    }

    /// The callers' accounts, for the resolver.
    pub fn directory(&self) -> Directory {
        Directory::new(&self.caller)
    }

    /// The upstreams, for calls before the agent has started. One that the server would refuse is an error.
    #[cfg(feature = "media-buy")]
    pub(crate) fn routing<U: crate::upstream::Upstream>(
        &self,
    ) -> Result<(crate::upstream::Routing<U>, crate::upstream::Isolation)> {
        use crate::mode::{Live, Mock, Sandbox};
        use crate::upstream::{HttpLimits, Isolation, Routing, Target};
        let (mut targets, mut quotas) = (Vec::new(), Vec::new());
        for (mode, upstream) in &self.upstream {
            let url = Some(upstream.url.clone());
            targets.push(match mode {
                Mode::Live => Target::new(url, upstream.secret::<Live>()),
                Mode::Sandbox => Target::new(url, upstream.secret::<Sandbox>()),
                Mode::Mock => Target::new(url, upstream.secret::<Mock>()),
            });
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
            if parts.contains(&true) && (parts.contains(&false) || upstream.token.is_none()) {
                return Err(format!("{place}: OAuth needs all of token_url, client_id and token"));
            }
        }
        let (mut names, mut tokens) = (HashSet::new(), HashSet::new());
        for (index, caller) in self.caller.iter_mut().enumerate() {
            let place = format!("caller[{index}]");
            if caller.test_mode == Some(Mode::Live) {
                return Err(format!("{place}.test_mode must be \"sandbox\" or \"mock\""));
            }
            read_secret(&format!("{place}.token"), &mut caller.token, caller.token_env.as_deref())?;
            let token = caller.token.as_deref().map(str::trim).filter(|token| !token.is_empty());
            if !tokens.insert(
                token.ok_or_else(|| format!("{place}.token is missing or empty"))?.to_owned(),
            ) {
                return Err(format!("{place}.token is also an earlier caller's"));
            } else if caller.name.is_empty() || !names.insert(caller.name.clone()) {
                return Err(format!("{place}.name is empty, or also an earlier caller's"));
            }
        }
        #[cfg(feature = "media-buy")]
        for (index, entry) in self.verifier.iter_mut().enumerate() {
            self.verifiers.push(entry.load(index)?);
        }
        let signing = self.request_signing.as_ref();
        self.signing = signing.map(|entry| entry.load(|name| names.contains(name))).transpose()?;
        Ok(())
    }
}

/// Fills in the value of `key` from the variable that `KEY_env` names.
fn read_secret(
    key: &str,
    value: &mut Option<String>,
    variable: Option<&str>,
) -> Result<(), String> {
    let Some(name) = variable else { return Ok(()) };
    if value.is_some() {
        return Err(format!("{key} and {key}_env are both given"));
    }
    let text =
        std::env::var(name).map_err(|_| format!("{key}_env: the variable {name} is not set"))?;
    *value = Some(text.trim().to_owned());
    Ok(())
}

impl std::str::FromStr for Config {
    type Err = Error;

    fn from_str(text: &str) -> Result<Config> {
        let mut config: Config = syntax::parse(text).map_err(Error::config)?;
        config.finish().map_err(Error::config)?;
        Ok(config)
    }
}

impl UpstreamEntry {
    fn secret<M: ModeTag>(&self) -> Secret<M> {
        match (&self.token, &self.token_url, &self.client_id) {
            (Some(secret), Some(token_url), Some(client_id)) => {
                Secret::oauth(token_url, client_id, secret, None)
            }
            (Some(token), ..) => Secret::bearer(token),
            (None, ..) => Secret::none(),
        }
    }
}

impl<P: Platform> Server<P> {
    /// Takes the store, the upstreams, the callers' tenants, the public URL, request signing and the verifiers from `config`.
    pub fn configure(mut self, config: &Config) -> Self {
        for (mode, upstream) in &config.upstream {
            self = match mode {
                Mode::Live => self.live(&upstream.url, upstream.secret()),
                Mode::Sandbox => self.sandbox(&upstream.url, upstream.secret()),
                Mode::Mock => self.mock(&upstream.url, upstream.secret()),
            };
            self = upstream
                .calls_per_second
                .into_iter()
                .fold(self, |own, rate| own.quota(*mode, rate));
        }
        self.setup.tenants.extend(config.tenants());
        if config.caller.iter().any(|caller| caller.test_mode.is_some()) {
            let account = field!(GetAdcpCapabilitiesResponse.account);
            self = self.capabilities(serde_json::json!({ account: { "sandbox": true } }));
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
