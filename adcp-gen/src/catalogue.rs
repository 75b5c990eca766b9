//! The tools, domains and specialisms of a release's manifest.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use crate::normalise::names::pascal;
use crate::overrides::Overrides;
use crate::{Release, ReleaseError};

#[derive(Deserialize)]
pub(crate) struct Tool {
    #[serde(skip)]
    pub name: String,
    #[serde(rename = "protocol")]
    pub domain: String,
    pub summary: Option<String>,
    pub mutating: bool,
    pub idempotency_requirement: Option<String>,
    pub request_schema: String,
    pub response_schema: String,
    #[serde(default)]
    pub async_response_schemas: Vec<String>,
    pub deprecated_in: Option<String>,
}

impl Tool {
    pub fn marker(&self) -> String {
        pascal(&self.name)
    }

    pub fn schemas(&self) -> impl Iterator<Item = &String> {
        [&self.request_schema, &self.response_schema]
            .into_iter()
            .chain(&self.async_response_schemas)
    }
}

pub(crate) struct Specialism {
    /// As a capabilities answer spells it: `sales-guaranteed`.
    pub name: String,
    pub domain: String,
    /// The tools that an adapter must write itself.
    pub tools: Vec<String>,
}

pub(crate) struct Catalogue<'a> {
    overrides: &'a Overrides,
    /// In the order of their names.
    pub tools: Vec<Tool>,
    pub specialisms: Vec<Specialism>,
}

impl<'a> Catalogue<'a> {
    pub fn read(release: &Release, overrides: &'a Overrides) -> Result<Self, ReleaseError> {
        let section = |name: &str| release.manifest[name].as_object().into_iter().flatten();
        let mut tools = Vec::new();
        for (name, entry) in section("tools") {
            let mut tool = Tool::deserialize(entry).map_err(|error| {
                ReleaseError::new(format!("manifest.json#/tools/{name}"), error)
            })?;
            tool.name.clone_from(name);
            if let Some(domain) = overrides.tool_domains.entries.get(name) {
                tool.domain.clone_from(domain);
            }
            if let Some(line) = overrides.lines.tools.get(name) {
                tool.summary = Some(line.clone());
            }
            tools.push(tool);
        }
        tools.sort_by(|a, b| a.name.cmp(&b.name));

        let mut specialisms = Vec::new();
        for (name, entry) in section("specialisms") {
            let name = name.replace('_', "-");
            let listed = entry["entry_point_tools"].as_array().into_iter().flatten();
            let added = overrides.specialism_tools.entries.get(&name).into_iter().flatten();
            let needed: BTreeSet<_> =
                listed.filter_map(Value::as_str).chain(added.map(String::as_str)).collect();
            let written = tools.iter().map(|tool| &tool.name).filter(|tool| {
                needed.contains(tool.as_str()) && !overrides.supplied_tools.entries.contains(tool)
            });
            let domain = entry["protocol"].as_str().unwrap_or_default().to_owned();
            specialisms.push(Specialism { name, domain, tools: written.cloned().collect() });
        }
        Ok(Catalogue { overrides, tools, specialisms })
    }

    /// The name of a domain's trait.
    pub fn trait_name(&self, domain: &str) -> String {
        let known = self.overrides.domains.entries.get(domain);
        known.map_or_else(|| pascal(domain), |known| known.name.clone())
    }

    /// Whether `features` include a domain. One that has no feature is always there.
    pub fn is_enabled(&self, domain: &str, features: &[&str]) -> bool {
        let known = self.overrides.domains.entries.get(domain);
        let feature = known.and_then(|known| known.feature.as_deref());
        feature.is_none_or(|feature| features.contains(&feature))
    }

    /// The names that the SDK's prelude takes, and so no type may.
    pub fn reserved(&self) -> BTreeSet<String> {
        let tools =
            self.tools.iter().flat_map(|tool| [tool.marker(), self.trait_name(&tool.domain)]);
        let specialisms = self.specialisms.iter().map(|specialism| pascal(&specialism.name));
        let ids = self.overrides.ids.entries.keys();
        tools
            .chain(specialisms)
            .chain(self.overrides.reserved.entries.iter().chain(ids).cloned())
            .collect()
    }
}
