//! Signs ordinary steps with the bundle's public test key, where its test kit asks for that.

use serde_json::{Value, json};

use super::agent::Seen;
use super::{Flow, Turn};
use crate::client::Client;
use crate::storyboard::bundle::Release;
use crate::storyboard::report::SkipReason::NotApplicable;
use crate::storyboard::report::cause;
use crate::storyboard::value::{among, items};
use crate::wire::signing::SigningKey;

/// The lists of `request_signing` that name the tools whose signatures an agent verifies.
const LISTS: [&str; 2] = ["required_for", "supported_for"];

/// The first of the bundle's test keys whose id is wanted.
pub(crate) fn test_key(
    release: &Release,
    is_wanted: impl Fn(&Value) -> bool,
) -> Result<SigningKey, String> {
    let set =
        release.data("test-vectors/request-signing/keys.json").map_err(|error| cause(&error))?;
    let key = items(&set["keys"]).iter().find(|key| is_wanted(&key["kid"]));
    let key = key.ok_or("the bundle lacks the test key")?;
    let private = json!({
        "kty": key["kty"], "crv": key["crv"], "x": key["x"], "y": key["y"].as_str().unwrap_or_default(),
        "d": key["_private_d_for_test_only"],
    });
    let loaded = SigningKey::from_jwk(&private.to_string()).map_err(|error| error.to_string())?;
    Ok(loaded.with_kid(key["kid"].as_str().unwrap_or_default()))
}

impl Turn<'_> {
    fn is_listed(&self, list: &str, tool: &str) -> bool {
        among(&tool.into(), items(&self.agent.capabilities["request_signing"][list]))
    }

    /// The client that signs this step, if it is to be signed. It keeps the caller's other credentials.
    pub(super) fn signing_client(&self, tool: &str) -> Flow<Option<Client>> {
        let release = &self.step.story.release;
        let verifies = self.agent.capabilities["request_signing"]["supported"] == true;
        // A step that chooses its credentials tests those alone.
        let may_sign = verifies && self.is_official() && self.step.spec.auth.is_none();
        let Some(rules) = may_sign.then(|| release.signing_rules()).flatten() else {
            return Ok(None);
        };
        let is_selected = |list: &&str| {
            rules["operation_selection"][format!("sign_{list}")] == true
                && self.is_listed(list, tool)
        };
        if !LISTS.iter().any(is_selected)
            || among(&tool.into(), items(&rules["bootstrap_operations_unsigned"]))
        {
            return Ok(None);
        }
        let key = test_key(release, |id| *id == rules["signing_keyid"])
            .map_err(|why| NotApplicable.because(format!("`{tool}` cannot be signed: {why}")))?;
        let client =
            self.agent.signing_client.get_or_init(|| self.agent.client.clone().signer(key));
        Ok(Some(client.clone()))
    }

    /// Skips a step that was refused for the runner's way of signing, which says nothing of its subject.
    pub(super) fn pass_signature_gates(
        &self,
        tool: &str,
        is_signed: bool,
        seen: &Seen,
    ) -> Flow<()> {
        let is_refused = |code| seen.code() == Some(code) || seen.is_challenge_of(code);
        let why = if is_signed && is_refused("request_signature_rate_abuse") {
            "the test key has made as many signatures as the agent takes for now".to_owned()
        } else if !is_signed
            && !self.step.spec.expect_error
            && is_refused("request_signature_required")
            && LISTS.iter().any(|list| self.is_listed(list, tool))
        {
            format!("the agent takes this call to `{tool}` only if it is signed")
        } else {
            return Ok(());
        };
        Err(NotApplicable.because(why).into())
    }
}
