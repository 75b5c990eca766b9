//! What an agent's capabilities mean for calls to it: the release, replay and signatures.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use adcp_types::{ErrorCode, Idempotency, ToolInfo, Wire, json::Value};

use super::{
    Client,
    answer::{list, misconfigured, quote},
    retry::Repeat,
    send::shown,
    step::succeeded,
};
use crate::{
    Error, Result,
    wire::{
        Version,
        signing::{Coverage, Profile},
    },
};

/// How long capabilities are used before they are read again.
const FRESH: Duration = Duration::from_secs(3600);

/// An agent's answer to `get_adcp_capabilities`.
pub(super) struct Declared {
    pub(super) capabilities: Value,
    /// The newest release that both sides speak.
    release: Option<String>,
    read_at: Instant,
}

/// The release that `3.2`, `3.2.7` or `3.2-beta.5` belongs to.
fn release_of(text: &str) -> Option<Version> {
    let mut parts = text.split(['.', '-']);
    Some(Version::new(parts.next()?.parse().ok()?, parts.next()?.parse().ok()?))
}

/// A prerelease matches only exactly, so one is named only if the agent has nothing else.
fn shared_release(adcp: &Value) -> Option<String> {
    let ours = Version::current();
    let mut listed = list(&adcp[field!(AdcpCapabilities.supported_versions)])
        .filter_map(Value::as_str)
        .peekable();
    if listed.peek().is_none() {
        let mut majors = list(&adcp[field!(AdcpCapabilities.major_versions)])
            .filter_map(Value::as_f64)
            .peekable();
        let fits = majors.peek().is_none() || majors.any(|major| major == f64::from(ours.major));
        return fits.then(|| ours.to_string());
    }
    let known = listed.filter_map(|text| Some((text, release_of(text)?)));
    let (text, release) = known
        .filter(|(_, release)| release.major == ours.major && *release <= ours)
        .max_by_key(|(text, release)| (!text.contains('-'), *release))?;
    Some(if text.contains('-') { text.to_owned() } else { release.to_string() })
}

impl Declared {
    /// The profile that the agent verifies, if it verifies signatures.
    fn signing(&self) -> Option<Profile> {
        let signing = &self.capabilities[field!(GetAdcpCapabilitiesResponse.request_signing)];
        let coverage = serde_json::from_value(
            signing[field!(GetAdcpCapabilitiesRequestSigning.covers_content_digest)].clone(),
        );
        let releases =
            list(&self.capabilities["adcp"][field!(AdcpCapabilities.supported_versions)]);
        let newest = releases.filter_map(|text| release_of(text.as_str()?)).max();
        (signing["supported"] == true).then(|| match coverage.unwrap_or(Coverage::Either) {
            Coverage::Required if newest >= Some(Version::new(3, 2)) => Profile::V3_2,
            coverage => Profile::V3_1(coverage),
        })
    }
}

impl Client {
    /// Declares this release in each typed call, in place of the newest that both sides speak.
    pub fn pin_version(self, release: Version) -> Client {
        self.set(|settings| settings.release = Some(release))
    }

    /// Sends changes to an agent whose capabilities lack `adcp.idempotency`, which AdCP requires.
    /// They are never retried.
    pub fn allow_undeclared_idempotency(self) -> Client {
        self.set(|settings| settings.allow_undeclared = true)
    }

    /// The agent's capabilities, read once an hour.
    pub(super) async fn declared(&self) -> Result<Arc<Declared>> {
        self.retrying(Repeat::Harmless, || self.limited(self.declared_once())).await
    }

    async fn declared_once(&self) -> Result<Arc<Declared>> {
        let mut known = self.connection.declared.lock().await;
        if let Some(declared) = known.as_ref().filter(|known| known.read_at.elapsed() < FRESH) {
            return Ok(declared.clone());
        }
        let capabilities = Box::pin(self.read_capabilities()).await?;
        let release = shared_release(&capabilities["adcp"]);
        let declared = Arc::new(Declared { capabilities, release, read_at: Instant::now() });
        *self.connection.signing.lock() = declared.signing();
        Ok(known.insert(declared).clone())
    }

    pub(super) async fn forget_declared(&self) {
        *self.connection.declared.lock().await = None;
    }

    /// Capabilities name the signing profile, so an agent that shows them only to signed callers
    /// is asked in each profile in turn.
    async fn read_capabilities(&self) -> Result<Value> {
        let input = format!(r#"{{"adcp_major_version":{}}}"#, Version::current().major);
        let read = || async {
            let answer = self.attempt("get_adcp_capabilities", input.as_bytes(), None).await?;
            Ok(Value::from_slice(&succeeded(&answer)?)?)
        };
        let mut profiles = [Profile::V3_2, Profile::V3_1(Coverage::Either)].into_iter();
        let guesses = self.settings.credentials.signer.is_some() && self.settings.signing.is_none();
        loop {
            let read = read().await;
            let denied =
                read.as_ref().is_err_and(|e: &Error| e.code().as_str().starts_with("AUTH_"));
            match profiles.next().filter(|_| denied && guesses) {
                Some(profile) => *self.connection.signing.lock() = Some(profile),
                None => return read,
            }
        }
    }

    /// The `adcp_version` to send.
    pub(super) fn release(&self, declared: &Declared) -> Result<String> {
        let pinned = self.settings.release.map(|release| release.to_string());
        pinned.or_else(|| declared.release.clone()).ok_or_else(|| {
            let adcp = &declared.capabilities["adcp"];
            let theirs = adcp
                .get(field!(AdcpCapabilities.supported_versions))
                .unwrap_or(&adcp[field!(AdcpCapabilities.major_versions)]);
            let (agent, ours) = (shown(self.url()), Version::current());
            let theirs = quote(&theirs.to_string());
            let message = format!("{agent} speaks AdCP {theirs}, and this client up to {ours}");
            Error::new(ErrorCode::VersionUnsupported, message)
        })
    }

    /// What a repeat of this request would do. `tool` is `None` for one that AdCP does not define.
    pub(super) fn repeat<'a>(
        &self,
        declared: &Declared,
        tool: Option<&ToolInfo>,
        key: Option<&'a str>,
    ) -> Result<Repeat<'a>> {
        let replays = declared.capabilities["adcp"]["idempotency"]["supported"].as_bool();
        let need = tool.map(|tool| tool.idempotency);
        if need == Some(Idempotency::Required)
            && replays.is_none()
            && !self.settings.allow_undeclared
        {
            let agent = shown(self.url());
            return Err(misconfigured(format!(
                "{agent} does not declare `adcp.idempotency`, so no change was sent to it"
            ))
            .suggestion("If you accept that, use `allow_undeclared_idempotency`."));
        }
        Ok(match (need, key) {
            _ if tool.is_some_and(|tool| !tool.mutating) => Repeat::Harmless,
            (Some(Idempotency::Optional), None) => Repeat::Harmless,
            (Some(Idempotency::Optional | Idempotency::Required), Some(key))
                if replays == Some(true) =>
            {
                Repeat::Replayed(key)
            }
            _ => Repeat::Unsafe,
        })
    }
}
