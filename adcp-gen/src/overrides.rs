//! The exceptions in `overrides.toml`.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::ReleaseError;
use crate::meanings::Meanings;
use crate::normalise::names::pascal;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Overrides {
    pub reserved: Group<Vec<String>>,
    pub envelope: Group<Vec<String>>,
    pub rename: Vec<Group<BTreeMap<String, String>>>,
    /// An id type's name, and the `x-entity` marks and member names that take it.
    pub ids: Group<BTreeMap<String, Id>>,
    pub retype: Vec<Group<BTreeMap<String, String>>>,
    pub raw: Group<Vec<String>>,
    /// A struct's name, and its lists whose items are `Shared`.
    pub shared: Group<BTreeMap<String, Vec<String>>>,
    pub once_optional: Group<BTreeMap<String, Vec<String>>>,
    pub documents: Group<BTreeMap<String, Vec<String>>>,
    pub domains: Group<BTreeMap<String, Domain>>,
    pub tool_domains: Group<BTreeMap<String, String>>,
    pub supplied_tools: Group<Vec<String>>,
    pub specialism_tools: Group<BTreeMap<String, Vec<String>>>,
    #[serde(skip)]
    pub lines: Lines,
    #[serde(skip)]
    pub meanings: Meanings,
}

/// Entries that share a reason. The reason is for readers, and an entry cannot go without one.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Group<T> {
    #[serde(rename = "reason")]
    _reason: String,
    pub entries: T,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Id {
    pub entities: Vec<String>,
    pub member: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Domain {
    #[serde(rename = "trait")]
    pub name: String,
    pub feature: Option<String>,
}

/// Our own one-line descriptions, from `summaries.toml`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Lines {
    pub tools: BTreeMap<String, String>,
    pub types: BTreeMap<String, String>,
}

impl Overrides {
    pub fn load() -> Result<Overrides, ReleaseError> {
        let mut overrides: Overrides = toml::from_str(include_str!("../overrides.toml"))
            .map_err(|error| ReleaseError::new("overrides.toml", error))?;
        overrides.lines = toml::from_str(include_str!("../summaries.toml"))
            .map_err(|error| ReleaseError::new("summaries.toml", error))?;
        overrides.meanings = Meanings::load()?;
        Ok(overrides)
    }

    /// The name chosen in place of a derived one.
    pub fn renamed(&self, derived: &str) -> Option<&str> {
        self.rename.iter().find_map(|group| group.entries.get(derived)).map(String::as_str)
    }

    /// The names that the type `name` would have had if it had not been renamed.
    pub fn former_names(&self, name: &str) -> BTreeSet<String> {
        let renamed = self.rename.iter().flat_map(|group| &group.entries);
        let formers = renamed.filter(|(former, new)| *new == name && !former.contains("::"));
        let spell = |former: &str| {
            let last = former.trim_end_matches('#').rsplit('/').next().unwrap_or_default();
            if former.contains(".json") {
                pascal(last.trim_end_matches(".json"))
            } else {
                former.into()
            }
        };
        let names = formers.map(|(former, _)| spell(former));
        names.filter(|own| own != name && own.starts_with(char::is_alphabetic)).collect()
    }

    /// The schema whose type stands in for the one at `path`.
    pub fn retyped(&self, path: &str) -> Option<&str> {
        self.retype.iter().find_map(|group| group.entries.get(path)).map(String::as_str)
    }

    /// Whether the items of a struct's list are `Shared`.
    pub fn is_shared(&self, name: &str, list: &str) -> bool {
        self.shared.entries.get(name).is_some_and(|lists| lists.iter().any(|own| own == list))
    }

    /// Whether `path` lies in a schema of the protocol's envelope.
    pub fn is_envelope(&self, path: &str) -> bool {
        self.envelope.entries.iter().any(|file| path.starts_with(file))
    }
}
