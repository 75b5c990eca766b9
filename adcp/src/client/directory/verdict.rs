//! Judges an `adagents.json` or a `brand.json`: by its schema, and by what it refers to.

use std::collections::HashSet;

use adcp_types::json::{Doc, Limits, Value};
use adcp_types::{DateTime, ErrorCode};
use serde::Serialize;

use super::publisher::texts;
use super::{Directory, MAX_NETWORK_FILE, MAX_REDIRECTS, keys::MAX_BRAND_FILE};
use crate::schema::{Issue, MAX_ISSUES, Schemas};
use crate::wire::destination::MAX_DOCUMENT;
use crate::wire::members::list;
use crate::{Error, Result};

const LOCATION: &str = "authoritative_location";

/// A file that a domain publishes under `/.well-known`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WellKnown {
    /// Says which agents may sell a publisher's properties.
    Adagents,
    /// Describes a brand or an operator, and its agents.
    Brand,
}

impl WellKnown {
    /// Its name, which is also its schema's.
    pub fn name(self) -> &'static str {
        match self {
            WellKnown::Adagents => "adagents.json",
            WellKnown::Brand => "brand.json",
        }
    }

    /// The kind that a file's name suggests.
    pub fn of_name(name: &str) -> Option<WellKnown> {
        let kinds = [("adagents", WellKnown::Adagents), ("brand", WellKnown::Brand)];
        kinds.into_iter().find(|(word, _)| name.to_lowercase().contains(word)).map(|own| own.1)
    }

    fn of_content(file: &Value) -> Option<WellKnown> {
        let has = |names: &[&str]| names.iter().any(|name| file.get(name).is_some());
        let declared =
            file["$schema"].as_str().and_then(|url| WellKnown::of_name(url.rsplit('/').next()?));
        declared
            .or(has(&["authorized_agents"]).then_some(WellKnown::Adagents))
            .or(has(&["house", "brands", "agents", "names"]).then_some(WellKnown::Brand))
    }
}

/// What was found of one file.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FileVerdict {
    /// Its URL or its path.
    pub place: String,
    /// What it was judged as.
    pub kind: WellKnown,
    /// Whether there is such a file.
    #[serde(rename = "found")]
    pub is_found: bool,
    /// Its first hundred faults.
    pub issues: Vec<Issue>,
}

impl FileVerdict {
    /// Judges the `text` of a file. With no `kind`, its content must show which it is.
    pub fn of(place: &str, kind: Option<WellKnown>, text: &[u8]) -> Result<FileVerdict> {
        let unknown = |why: &dyn std::fmt::Display| {
            Error::new(ErrorCode::InvalidRequest, format!("{place}: {why}"))
        };
        let verdict =
            |kind, issues| FileVerdict { place: place.to_owned(), kind, is_found: true, issues };
        let doc =
            match (Doc::parse_with(text, &Limits { items: usize::MAX, ..Limits::default() }), kind)
            {
                (Ok(doc), _) => doc,
                (Err(why), Some(kind)) => {
                    return Ok(verdict(
                        kind,
                        vec![Issue::new(why.pointer(), "json", why.to_string())],
                    ));
                }
                (Err(why), None) => return Err(unknown(&why)),
            };
        let file = doc.root().to_value();
        let kind = kind.or_else(|| WellKnown::of_content(&file));
        let kind = kind.ok_or_else(|| {
            unknown(&"it does not show whether it is an adagents.json or a brand.json")
        })?;
        let schema = Schemas::pinned().get(kind.name()).map_err(Error::internal)?;
        let mut issues = schema.validate(doc.root()).err().unwrap_or_default();
        if kind == WellKnown::Adagents {
            issues.extend(broken_references(&file));
        }
        issues.truncate(MAX_ISSUES);
        Ok(verdict(kind, issues))
    }
}

/// What the schema cannot see: an id that is used twice, and an agent that is given what the file does not have.
fn broken_references(file: &Value) -> Vec<Issue> {
    let (mut issues, mut ids) = (Vec::new(), HashSet::new());
    let mut owned_ids = HashSet::new();
    for (at, property) in list(&file["properties"]).enumerate() {
        let Some(id) = property["property_id"].as_str() else { continue };
        ids.insert(id);
        if !owned_ids.insert((id, property["publisher_domain"].as_str())) {
            issues.push(Issue::new(
                format!("/properties/{at}/property_id"),
                "reference",
                "is also an earlier property's",
            ));
        }
    }
    let tags =
        |name: &str| HashSet::from_iter(list(&file[name]).flat_map(|own| texts(&own["tags"])));
    let placements =
        list(&file["placements"]).filter_map(|own| own["placement_id"].as_str()).collect();
    let defined = [
        ("property_ids", ids, "is the id of none of the file's `properties`"),
        ("property_tags", tags("properties"), "is a tag of none of the file's `properties`"),
        ("placement_ids", placements, "is the id of none of the file's `placements`"),
        ("placement_tags", tags("placements"), "is a tag of none of the file's `placements`"),
    ];
    for (at, entry) in list(&file["authorized_agents"]).enumerate() {
        for (name, known, message) in &defined {
            let unknown = list(&entry[name])
                .enumerate()
                .filter(|(_, own)| own.as_str().is_some_and(|own| !known.contains(own)));
            issues.extend(unknown.map(|(place, _)| {
                Issue::new(format!("/authorized_agents/{at}/{name}/{place}"), "reference", *message)
            }));
        }
        let time = |name: &str| DateTime::from(entry[name].as_str()?).timestamp().ok();
        if time("effective_from")
            .zip(time("effective_until"))
            .is_some_and(|(from, until)| until <= from)
        {
            issues.push(Issue::new(
                format!("/authorized_agents/{at}/effective_until"),
                "order",
                "must be after `effective_from`",
            ));
        }
    }
    issues
}

impl Directory {
    /// Judges the file that `origin` publishes as a buyer would fetch it, and then the one that it points to.
    ///
    /// It is an error only if the host gives no answer, or fails.
    pub async fn check_published(&self, origin: &str, kind: WellKnown) -> Result<Vec<FileVerdict>> {
        let (own, pointed) = match kind {
            WellKnown::Adagents => ((MAX_DOCUMENT, MAX_REDIRECTS), MAX_NETWORK_FILE),
            WellKnown::Brand => ((MAX_BRAND_FILE, MAX_REDIRECTS), MAX_BRAND_FILE),
        };
        let (first, next) =
            self.judge(&format!("{origin}/.well-known/{}", kind.name()), kind, own).await?;
        let Some(next) = next.filter(|_| first.issues.is_empty()) else { return Ok(vec![first]) };
        let (mut second, further) = self.judge(&next, kind, (pointed, 0)).await?;
        if !second.is_found {
            second.issues.push(Issue::new("", "fetch", "the first file points to it"));
        } else if further.is_some() && kind == WellKnown::Adagents {
            second.issues.push(Issue::new(
                format!("/{LOCATION}"),
                "reference",
                "may not point on a second time",
            ));
        }
        Ok(vec![first, second])
    }

    /// A verdict, and the URL that the file points to.
    async fn judge(
        &self,
        url: &str,
        kind: WellKnown,
        (max, redirects): (usize, usize),
    ) -> Result<(FileVerdict, Option<String>)> {
        let mut verdict =
            FileVerdict { place: url.to_owned(), kind, is_found: true, issues: Vec::new() };
        match self.fetch_bytes(url, max, redirects).await {
            Ok(Some(text)) => {
                let file: Value = adcp_types::Wire::from_slice(&text).unwrap_or_default();
                return Ok((
                    FileVerdict::of(url, Some(kind), &text)?,
                    file[LOCATION].as_str().map(str::to_owned),
                ));
            }
            Ok(None) => verdict.is_found = false,
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => verdict.issues.push(Issue::new("", "fetch", error.message())),
        }
        Ok((verdict, None))
    }
}
