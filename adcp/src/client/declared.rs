//! What an agent's capabilities mean for calls to it: the release, replay and signatures.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use adcp_types::{ErrorCode, Idempotency, ToolInfo, Wire, json::Value};

use super::{
    Client,
    answer::{NO_TOOL, is_auth_failure, misconfigured, quote},
    retry::Repeat,
    send::shown,
    step::succeeded,
};
use crate::wire::members::list;
use crate::{
    Error, Result,
    schema::Schemas,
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
    /// The newest prerelease, if it is newer than that.
    prerelease: Option<String>,
    /// Whether it takes a request that names a version.
    pub(super) takes_versions: bool,
    read_at: Instant,
}

/// The newest release that both sides speak. A prerelease matches only exactly, so unless `newest` is set,
/// one is named only if the agent has nothing else.
fn shared_release(adcp: &Value, newest: bool) -> Option<String> {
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
    let known = listed.filter_map(|text| Some((text, Version::release_of(text)?)));
    let (text, release) =
        known.filter(|(_, release)| release.major == ours.major && *release <= ours).max_by_key(
            |(text, release)| (newest || !text.contains('-'), *release, !text.contains('-')),
        )?;
    Some(if text.contains('-') { text.to_owned() } else { release.to_string() })
}

impl Declared {
    /// The schemas of a call that names `release`. An agent that lists no releases is from before 3.1, which added the list.
    pub(super) fn schemas(&self, release: &str) -> Schemas {
        let listed = &self.capabilities["adcp"][field!(AdcpCapabilities.supported_versions)];
        let release =
            if listed.is_array() { Version::release_of(release) } else { Some(Version::new(3, 0)) };
        let earlier = release.and_then(|own| Schemas::earlier(&own.to_string()));
        earlier.unwrap_or_else(|| Schemas::pinned().clone())
    }

    /// The profile that the agent verifies, if it verifies signatures.
    fn signing(&self) -> Option<Profile> {
        let signing = &self.capabilities[field!(GetAdcpCapabilitiesResponse.request_signing)];
        let coverage = serde_json::from_value(
            signing[field!(GetAdcpCapabilitiesRequestSigning.covers_content_digest)].clone(),
        );
        let releases =
            list(&self.capabilities["adcp"][field!(AdcpCapabilities.supported_versions)]);
        let newest = releases.filter_map(|text| Version::release_of(text.as_str()?)).max();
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
        let (capabilities, takes_versions) = Box::pin(self.read_capabilities()).await?;
        let [release, newest] = [false, true].map(|own| shared_release(&capabilities["adcp"], own));
        let prerelease = newest.filter(|own| Some(own) != release.as_ref());
        let read_at = Instant::now();
        let declared =
            Arc::new(Declared { capabilities, release, prerelease, takes_versions, read_at });
        *self.connection.signing.lock() = declared.signing();
        Ok(known.insert(declared).clone())
    }

    pub(super) async fn forget_declared(&self) {
        *self.connection.declared.lock().await = None;
    }

    /// The capabilities, and whether the agent gave them to a request that named a version.
    async fn read_capabilities(&self) -> Result<(Value, bool)> {
        let input = format!(r#"{{"adcp_major_version":{}}}"#, Version::current().major);
        match self.capabilities_for(&input).await {
            Ok(capabilities) => Ok((capabilities, true)),
            Err(error) if error.code().as_str() == NO_TOOL => {
                let agent = shown(self.url());
                let why = format!(
                    "{agent} has no `get_adcp_capabilities`, so it speaks AdCP 2 or none, and typed calls need 3"
                );
                Err(Error::new(ErrorCode::VersionUnsupported, why)
                    .suggestion("Use `call_raw`, which sends a request as you wrote it."))
            }
            Err(error) if error.is_transient() || is_auth_failure(&error) => Err(error),
            Err(error) => self.capabilities_for("{}").await.map(|own| (own, false)).or(Err(error)),
        }
    }

    /// Capabilities name the signing profile, so an agent that shows them only to signed callers
    /// is asked in each profile in turn.
    async fn capabilities_for(&self, input: &str) -> Result<Value> {
        let read = || async {
            let answer = self.attempt("get_adcp_capabilities", input.as_bytes(), None).await?;
            Ok(Value::from_slice(&succeeded(&answer)?)?)
        };
        let mut profiles = [Profile::V3_2, Profile::V3_1(Coverage::Either)].into_iter();
        let guesses = self.settings.credentials.signer.is_some() && self.settings.signing.is_none();
        loop {
            let read = read().await;
            let denied = read.as_ref().is_err_and(is_auth_failure);
            match profiles.next().filter(|_| denied && guesses) {
                Some(profile) => *self.connection.signing.lock() = Some(profile),
                None => return read,
            }
        }
    }

    /// The version fields for a call of `tool`. There are none for an agent that refuses them.
    pub(super) fn version_fields(
        &self,
        declared: &Declared,
        tool: &str,
    ) -> Result<Vec<(&'static str, Value)>> {
        let major = self.settings.release.unwrap_or_else(Version::current).major;
        let fields = [
            (field!(SyncAccountsRequest.adcp_version), self.release(declared, tool)?.into()),
            (field!(SyncAccountsRequest.adcp_major_version), major.into()),
        ];
        Ok(fields.into_iter().filter(|_| declared.takes_versions).collect())
    }

    /// The `adcp_version` for a call of `tool`. A prerelease is named if only that has the tool.
    pub(super) fn release(&self, declared: &Declared, tool: &str) -> Result<String> {
        let pinned = self.settings.release.map(|release| release.to_string());
        let lacks_tool = || {
            let schemas = declared.release.as_deref().and_then(Schemas::earlier);
            let both = schemas.zip(adcp_types::tool(tool));
            both.is_some_and(|(schemas, tool)| schemas.get(tool.request_schema).is_err())
        };
        let prerelease = declared.prerelease.clone().filter(|_| lacks_tool());
        pinned.or(prerelease).or_else(|| declared.release.clone()).ok_or_else(|| {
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
