//! The answer to `get_adcp_capabilities`, derived from the impls, the claims and the rules.

use std::collections::HashMap;

use parking_lot::RwLock;
use serde_json::{Value, json};

use super::Engine;
use super::envelope::Sealed;
use crate::mode::Mode;
use crate::types::json::{Doc, Node};
use crate::types::{
    AdcpCapabilities, AdcpCapabilitiesIdempotencySupported, GetAdcpCapabilitiesComplianceTesting,
    GetAdcpCapabilitiesResponse, TaskStatus, Wire,
};
use crate::wire::Version;
use crate::wire::digest::short_digest;
use crate::{Error, Result};

/// The tools that make an agent one of a protocol, whatever it claims.
const PROTOCOLS: [(&str, &[&str]); 6] = [
    (
        field!(GetAdcpCapabilitiesResponse.media_buy),
        &["get_products", "list_products", "create_media_buy", "buy_products"],
    ),
    ("signals", &["get_signals", "activate_signal"]),
    (
        "governance",
        &[
            "check_governance",
            "get_creative_features",
            "create_property_list",
            "create_collection_list",
            "create_content_standards",
        ],
    ),
    (field!(GetAdcpCapabilitiesResponse.sponsored_intelligence), &["si_initiate_session"]),
    ("creative", &["build_creative", "preview_creative"]),
    ("brand", &["get_brand_identity", "get_rights"]),
];

/// The finished answers, by the mode of the caller's home account and the release served.
#[derive(Default)]
pub(crate) struct Capabilities(RwLock<HashMap<(Option<Mode>, Version), Sealed>>);

/// Merges `more` into `base`, object by object. Arrays are joined if `join`, and otherwise replaced. A null removes.
pub(crate) fn merge(base: &mut Value, more: Value, join: bool) {
    match (base, more) {
        (Value::Object(base), Value::Object(more)) => {
            for (name, value) in more {
                if value.is_null() {
                    base.shift_remove(&name);
                } else {
                    merge(base.entry(name).or_insert(Value::Null), value, join);
                }
            }
        }
        (Value::Array(base), Value::Array(more)) if join => {
            let new: Vec<Value> = more.into_iter().filter(|item| !base.contains(item)).collect();
            base.extend(new);
        }
        (_, Value::Null) => {}
        (base, more) => *base = more,
    }
}

impl Engine {
    pub(crate) fn capabilities_for(
        &self,
        home: Option<Mode>,
        input: Node<'_>,
        version: Version,
    ) -> Result<Sealed> {
        let cached = self.capabilities.0.read().get(&(home, version)).cloned();
        let whole = match cached {
            Some(whole) => whole,
            None => {
                let whole = self.describe(home, version)?;
                self.capabilities.0.write().insert((home, version), whole.clone());
                whole
            }
        };
        let Some(asked) = input.get("protocols") else { return Ok(whole) };
        let mut answer = whole.to_value()?;
        let unasked = PROTOCOLS
            .iter()
            .filter(|(protocol, _)| asked.items().all(|item| item.as_str() != Some(protocol)));
        merge(&mut answer, unasked.map(|(protocol, _)| (*protocol, Value::Null)).collect(), false);
        Ok(Sealed::answered(answer.to_vec()))
    }

    /// The whole answer for a caller whose home account is in the mode `home`.
    pub(crate) fn describe(&self, home: Option<Mode>, version: Version) -> Result<Sealed> {
        let registry = &self.registry;
        let handles = |name: &&str| {
            // A social seller must preview its own posts, which makes it a creative agent only if it states formats.
            let borrowed = *name == "preview_creative"
                && registry.claims("sales-social")
                && registry.capability("/creative/supported_formats").is_none();
            !borrowed && crate::types::tool(name).is_some_and(|tool| registry.offers(tool))
        };
        let claimed = |protocol: &str| {
            registry.claims.iter().any(|(_, claimed)| claimed.replace('-', "_") == protocol)
        };
        let protocols = PROTOCOLS
            .iter()
            .filter(|(protocol, tools)| claimed(protocol) || tools.iter().any(handles));
        let idempotency =
            AdcpCapabilitiesIdempotencySupported::new(self.limits.replay_millis() / 1000)
                .in_flight_max_seconds((self.limits.in_flight_millis() + 999) / 1000);
        let releases = Version::supported().filter(|release| *release <= self.newest_release);
        let adcp = AdcpCapabilities::new([i64::from(version.major)], idempotency)
            .supported_versions(releases.map(|release| release.to_string()));
        let mut answer = GetAdcpCapabilitiesResponse::new(adcp, protocols.map(|own| own.0))
            .status(TaskStatus::Completed)
            .adcp_version(version.to_string())
            .webhook_signing(self.outbox.capabilities(home.unwrap_or(Mode::Live)));
        if !registry.claims.is_empty() {
            answer = answer.specialisms(registry.claims.iter().map(|(id, _)| *id));
        }
        let mut answer = answer.to_value();
        merge(&mut answer, registry.capabilities.clone(), true);
        merge(&mut answer, registry.declared.clone(), false);
        // Last of all, so that nothing that was declared can show the controller to a live caller.
        let scenarios = home
            .filter(|mode| mode.is_test())
            .and_then(|mode| Some(self.controller.as_ref()?.scenarios(self, mode)))
            .filter(|names| !names.is_empty());
        let testing =
            scenarios.map(|names| GetAdcpCapabilitiesComplianceTesting::new(names).to_value());
        merge(
            &mut answer,
            json!({ field!(GetAdcpCapabilitiesResponse.compliance_testing): testing }),
            false,
        );

        stamp(&mut answer);

        let body = answer.to_vec();
        let tool = <crate::tools::GetAdcpCapabilities as crate::types::Tool>::INFO;
        let doc = Doc::parse(&body).map_err(Error::config)?;
        self.response_schema(tool)?.validate(doc.root()).map_err(|issues| {
            let faults: Vec<_> = issues.iter().map(ToString::to_string).collect();
            Error::config(format!("the capabilities break their schema: {}", faults.join("; ")))
        })?;
        let asked = Doc::parse(b"{}").map_err(Error::internal)?;
        let earlier = super::compat::answer(version, tool, asked.root(), doc.root())?;
        Ok(Sealed::answered(earlier.unwrap_or(body)))
    }
}

/// Gives the capabilities a version that changes when they do, whichever release they are read in.
fn stamp(capabilities: &mut Value) {
    let release = field!(GetAdcpCapabilitiesResponse.adcp_version);
    let others =
        capabilities.as_object().into_iter().flatten().filter(|(name, _)| *name != release);
    let text = json!(Vec::from_iter(others)).to_string();
    let at = pointer!(GetAdcpCapabilitiesResponse.adcp.capability_changes);
    if let Some(Value::Object(changes)) = capabilities.pointer_mut(at) {
        let version = changes.entry(field!(AdcpCapabilitiesCapabilityChanges.capabilities_version));
        version.or_insert_with(|| short_digest(text.as_bytes(), 12).into());
    }
}
