//! Which storyboards an assessment runs.

use std::collections::HashSet;

use serde_json::Value;

use super::{Bundle, on_the_wire};
use crate::storyboard::format::Storyboard;
use crate::storyboard::value::{Path, items};
use crate::{Error, Result};

/// A kind of business, as the specialisms that it is expected to have.
#[derive(Clone, Copy, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct PlatformType {
    /// Its name, such as `retail_media`.
    pub name: &'static str,
    /// Its specialisms.
    pub specialisms: &'static [&'static str],
}

const fn platform(name: &'static str, specialisms: &'static [&'static str]) -> PlatformType {
    PlatformType { name, specialisms }
}

/// Every platform type.
pub static PLATFORM_TYPES: &[PlatformType] = &[
    platform("display_ad_server", &["sales-guaranteed", "sales-non-guaranteed"]),
    platform("video_ad_server", &["sales-guaranteed", "sales-non-guaranteed"]),
    platform("audio_platform", &["sales-guaranteed"]),
    platform("linear_tv_platform", &["sales-broadcast-tv"]),
    platform("social_platform", &["sales-social", "audience-sync"]),
    platform("retail_media", &["sales-catalog-driven", "audience-sync"]),
    platform("search_platform", &["sales-non-guaranteed"]),
    platform("dsp", &["sales-non-guaranteed", "audience-sync"]),
    platform("pmax_platform", &["sales-catalog-driven", "creative-generative"]),
    platform("generative_dsp", &["sales-non-guaranteed", "creative-generative"]),
    platform("ai_ad_network", &["sales-catalog-driven", "sponsored-intelligence"]),
    platform("ai_platform", &["sponsored-intelligence"]),
    platform("creative_ad_server", &["creative-ad-server"]),
    platform("creative_transformer", &["creative-template"]),
    platform("signal_marketplace", &["signal-marketplace"]),
    platform("data_provider", &["signal-owned"]),
];

/// Which storyboards to run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Selection {
    /// The universal ones, and those of each protocol and specialism that the agent declares.
    #[default]
    Capabilities,
    /// The universal ones, and those of these specialisms and of their protocols.
    Specialisms(Vec<String>),
    /// Those with these ids. The name of a folder or file in the bundle stands for all in it.
    Named(Vec<String>),
}

impl Selection {
    /// The specialisms of one of the [`PLATFORM_TYPES`].
    ///
    /// # Errors
    /// No platform type has this name.
    pub fn platform_type(name: &str) -> Result<Selection> {
        let found = PLATFORM_TYPES.iter().find(|known| known.name == name.replace('-', "_"));
        let found = found.ok_or_else(|| {
            let names: Vec<_> = PLATFORM_TYPES.iter().map(|known| known.name).collect();
            Error::config(format!(
                "no platform type is named `{name}`; there are {}",
                names.join(", ")
            ))
        })?;
        Ok(Selection::Specialisms(found.specialisms.iter().map(|&name| name.to_owned()).collect()))
    }
}

fn texts<'v>(capabilities: &'v Value, path: &str) -> Vec<&'v str> {
    Path(path).all(capabilities).into_iter().filter_map(Value::as_str).collect()
}

impl Bundle {
    /// The storyboards of a selection, each after the scenarios that it requires.
    ///
    /// # Errors
    /// A name is unknown, or the capabilities do not fit this bundle.
    pub fn select(&self, selection: &Selection, capabilities: &Value) -> Result<Vec<Storyboard>> {
        let chosen = match selection {
            Selection::Named(names) => {
                names.iter().map(|name| self.named(name)).collect::<Result<Vec<_>>>()?.concat()
            }
            _ if self.index.is_null() => self.all()?,
            Selection::Specialisms(names) => {
                let names: Vec<_> = names.iter().map(String::as_str).collect();
                let protocols = names.iter().filter_map(|name| self.protocol_of(name).transpose());
                self.claimed(&protocols.collect::<Result<Vec<_>>>()?, &names)?
            }
            Selection::Capabilities => self.declared(capabilities)?,
        };
        let ids: HashSet<_> = chosen.iter().map(Storyboard::id).collect();
        let mut ordered = Vec::new();
        for story in &chosen {
            let required = story.file.requires_scenarios.iter();
            let mut story = story.clone();
            for id in required.filter(|id| !ids.contains(id.as_str())) {
                // An official bundle is not the user's to mend, so the rest of it still runs.
                if !self.index.is_null() && self.find(id)?.is_none() {
                    story.missing_scenarios.push(id.clone());
                } else {
                    ordered.push(self.get(id)?);
                }
            }
            ordered.push(story);
        }
        let mut seen = HashSet::new();
        ordered.retain(|story| seen.insert(story.id().to_owned()));
        Ok(ordered)
    }

    /// The storyboards in the folder or file with this name, or else the one with this id.
    ///
    /// # Errors
    /// The name is unknown, or a file holds a mistake.
    pub fn named(&self, name: &str) -> Result<Vec<Storyboard>> {
        for parent in ["", "universal/", "protocols/", "specialisms/"] {
            let group = self.group(&format!("{parent}{name}"))?;
            if !group.is_empty() {
                return Ok(group);
            }
        }
        Ok(vec![self.get(name)?])
    }

    fn declared(&self, capabilities: &Value) -> Result<Vec<Storyboard>> {
        let (version, versions) =
            (self.version(), texts(capabilities, "adcp.supported_versions[*]"));
        if !versions.is_empty()
            && !versions.iter().any(|served| on_the_wire(served) == on_the_wire(version))
        {
            return Err(Error::config(format!(
                "these storyboards are of version {version}, and the agent serves {versions:?}; choose with --compliance-version"
            )));
        }
        let protocols = texts(capabilities, "supported_protocols[*]");
        let protocols: Vec<_> = protocols.iter().map(|name| name.replace('_', "-")).collect();
        let specialisms = texts(capabilities, "specialisms[*]");
        for specialism in &specialisms {
            if let Some(needed) =
                self.protocol_of(specialism)?.filter(|needed| !protocols.contains(needed))
            {
                return Err(Error::config(format!(
                    "the agent claims `{specialism}`, but its supported_protocols lack `{needed}`"
                )));
            }
        }
        self.claimed(&protocols, &specialisms)
    }

    /// The protocol of a specialism; none for one that has become universal.
    fn protocol_of(&self, specialism: &str) -> Result<Option<String>> {
        match items(&self.index["specialisms"]).iter().find(|known| known["id"] == specialism) {
            Some(known) => Ok(known["protocol"].as_str().map(str::to_owned)),
            None if texts(&self.index, "universal[*]").contains(&specialism) => Ok(None),
            None => Err(Error::config(format!(
                "version {} has no specialism {specialism:?}; it has {}",
                self.version(),
                texts(&self.index, "specialisms[*].id").join(", ")
            ))),
        }
    }

    fn claimed(&self, protocols: &[String], specialisms: &[&str]) -> Result<Vec<Storyboard>> {
        let mut stories = self.group("universal")?;
        for protocol in protocols {
            let known =
                items(&self.index["protocols"]).iter().find(|known| known["id"] == **protocol);
            if known.is_some_and(|known| known["has_baseline"] == true) {
                stories.extend(self.group(&format!("protocols/{protocol}"))?);
            }
        }
        for specialism in specialisms {
            stories.extend(self.group(&format!("specialisms/{specialism}"))?);
        }
        Ok(stories)
    }
}
