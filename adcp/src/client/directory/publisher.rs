//! Reads what one publisher's `adagents.json` allows an agent.

use std::{collections::HashSet, sync::Arc};

use adcp_types::{DateTime, json::Value};

use super::{is_domain, normal_domain};
use crate::wire::members::list;
use crate::{
    client::answer::quote,
    wire::{canonical_url, signing::Jwks},
};

/// The most entries of one agent that are read, which bounds the work that a file can cause.
const MAX_GRANTS: usize = 256;

/// A publisher's `adagents.json`.
#[derive(Clone, Debug)]
pub struct Publisher {
    pub(super) domain: String,
    pub(super) file: Arc<Value>,
    pub(super) revoked: bool,
}

/// One entry of `authorized_agents` that is in force.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Grant {
    /// The publisher's domain.
    pub publisher: String,
    /// The ids, or else the names, of the properties that it covers.
    pub properties: Vec<String>,
    /// The countries that it is limited to. `None` is everywhere.
    pub countries: Option<Vec<String>>,
    /// The keys that the publisher pins for the agent's webhooks. They outrank its `brand.json`.
    pub signing_keys: Option<Jwks>,
    /// The whole entry.
    pub entry: Value,
}

pub(super) fn texts(value: &Value) -> impl Iterator<Item = &str> {
    list(value).filter_map(Value::as_str)
}

/// The publishers that a selector names.
pub(super) fn domains(selector: &Value) -> impl Iterator<Item = &str> {
    selector["publisher_domain"].as_str().into_iter().chain(texts(&selector["publisher_domains"]))
}

/// Whether a selector names the publisher `domain`, which is in its normal form.
pub(super) fn names_domain(selector: &Value, domain: &str) -> bool {
    domains(selector).filter_map(normal_domain).any(|own| own == domain)
}

fn label(property: &Value) -> &str {
    property["property_id"].as_str().or(property["name"].as_str()).unwrap_or_default()
}

/// The properties that some selectors, or an entry's own ids or tags, pick.
#[derive(Default)]
pub(super) struct Selection<'a> {
    all: bool,
    ids: HashSet<&'a str>,
    tags: HashSet<&'a str>,
}

impl<'a> Selection<'a> {
    /// Adds a selector of this kind, and says whether the kind is known.
    pub(super) fn add(&mut self, kind: &Value, selector: &'a Value) -> bool {
        match kind.as_str() {
            Some("all") => self.all = true,
            Some("by_id" | "property_ids") => self.ids.extend(texts(&selector["property_ids"])),
            Some("by_tag" | "property_tags") => self.tags.extend(texts(&selector["property_tags"])),
            _ => return false,
        }
        true
    }

    pub(super) fn picks(&self, property: &Value) -> bool {
        self.all
            || property["property_id"].as_str().is_some_and(|id| self.ids.contains(id))
            || texts(&property["tags"]).any(|tag| self.tags.contains(tag))
    }
}

/// A time that cannot be read puts the entry out of force.
fn in_force(entry: &Value) -> bool {
    let now = jiff::Timestamp::now();
    let time = |value: &Value| DateTime::from(value.as_str()?).timestamp().ok();
    entry.get("effective_from").is_none_or(|from| time(from).is_some_and(|from| from <= now))
        && entry
            .get("effective_until")
            .is_none_or(|until| time(until).is_some_and(|until| now < until))
}

impl Publisher {
    /// The whole file.
    pub fn json(&self) -> &Value {
        &self.file
    }

    /// What the agent at `agent_url` may sell now. It is empty if the publisher has been revoked.
    pub fn grants(&self, agent_url: &str) -> Vec<Grant> {
        let listed = self.own(&self.file["properties"]);
        self.entries(agent_url)
            .map(|entry| self.grant(entry, &self.covered(entry, &listed)))
            .collect()
    }

    fn entries(&self, agent_url: &str) -> impl Iterator<Item = &Value> {
        let names = move |url: &str| canonical_url::same(url, agent_url);
        list(&self.file["authorized_agents"])
            .filter(move |entry| !self.revoked && entry["url"].as_str().is_some_and(names))
            .filter(|entry| in_force(entry))
            .take(MAX_GRANTS)
    }

    /// The members of a list that name this publisher, or none.
    pub(super) fn own<'a>(&self, members: &'a Value) -> Vec<&'a Value> {
        let is_own = |member: &&Value| {
            member.get("publisher_domain").is_none_or(|d| is_domain(d, &self.domain))
        };
        list(members).filter(is_own).collect()
    }

    fn covered<'a>(&self, entry: &'a Value, listed: &[&'a Value]) -> Vec<&'a Value> {
        let mut selection = Selection::default();
        match entry["authorization_type"].as_str() {
            Some("inline_properties") => return self.own(&entry["properties"]),
            Some("property_ids" | "property_tags") => {
                _ = selection.add(&entry["authorization_type"], entry)
            }
            Some("publisher_properties") => {
                for selector in list(&entry["publisher_properties"]) {
                    if names_domain(selector, &self.domain) {
                        selection.add(&selector["selection_type"], selector);
                    }
                }
            }
            _ => {}
        }
        listed.iter().copied().filter(|property| selection.picks(property)).collect()
    }

    fn grant(&self, entry: &Value, covered: &[&Value]) -> Grant {
        let keys =
            |keys| serde_json::from_value(serde_json::json!({ "keys": keys })).unwrap_or_default();
        Grant {
            publisher: self.domain.clone(),
            properties: covered.iter().map(|property| label(property).to_owned()).collect(),
            countries: entry
                .get("countries")
                .map(|codes| texts(codes).map(str::to_owned).collect()),
            signing_keys: entry.get("signing_keys").map(keys),
            entry: entry.clone(),
        }
    }

    /// Whether an entry that is limited to some placements or collections holds all of the product's.
    fn admits(&self, entry: &Value, product: &Value) -> bool {
        let placements = self.own(&product["placements"]);
        let within = |allowed: HashSet<&str>| {
            let is_allowed = |placement: &&Value| {
                placement["placement_id"].as_str().is_some_and(|id| allowed.contains(id))
            };
            !placements.is_empty() && placements.iter().all(is_allowed)
        };
        let tagged = |tags| {
            let tags: HashSet<_> = texts(tags).collect();
            let defined = list(&self.file["placements"]);
            let defined =
                defined.filter(|placement| texts(&placement["tags"]).any(|tag| tags.contains(tag)));
            defined.filter_map(|placement| placement["placement_id"].as_str()).collect()
        };
        entry.get("placement_ids").is_none_or(|ids| within(texts(ids).collect()))
            && entry.get("placement_tags").is_none_or(|tags| within(tagged(tags)))
            && entry.get("collections").is_none_or(|allowed| {
                let (allowed, sold) = (collections(allowed), collections(&product["collections"]));
                let is_allowed =
                    |sold: &(&str, _)| allowed.contains(sold) || allowed.contains(&(sold.0, None));
                !sold.is_empty() && sold.iter().all(is_allowed)
            })
    }

    /// The grants that cover all that a product's `selectors` pick, or why they do not.
    pub(super) fn check(
        &self,
        agent_url: &str,
        selectors: &[&Value],
        product: &Value,
    ) -> Result<Vec<Grant>, String> {
        let (domain, agent) = (&self.domain, quote(agent_url));
        let mut sold = Selection::default();
        if !selectors.iter().all(|selector| sold.add(&selector["selection_type"], selector)) {
            return Err(format!("the product selects properties of {domain} in an unknown way"));
        }
        let listed = self.own(&self.file["properties"]);
        let (mut grants, mut allowed) = (Vec::new(), HashSet::new());
        for entry in self.entries(agent_url).filter(|entry| self.admits(entry, product)) {
            let covered = self.covered(entry, &listed);
            let picked: Vec<_> = covered.iter().filter(|property| sold.picks(property)).collect();
            grants.extend((!picked.is_empty()).then(|| self.grant(entry, &covered)));
            allowed.extend(picked.into_iter().map(|property| label(property)));
        }
        let picked =
            listed.iter().filter(|property| sold.picks(property)).map(|property| label(property));
        match picked.chain(sold.ids.iter().copied()).find(|property| !allowed.contains(property)) {
            Some(property) => Err(format!(
                "{domain} does not let {agent} sell {:?} as this product does",
                quote(property)
            )),
            None if grants.is_empty() => {
                Err(format!("{domain} lets {agent} sell nothing that this product selects"))
            }
            None => Ok(grants),
        }
    }
}

/// Each collection that some selectors name. `None` stands for all of a publisher's.
fn collections(selectors: &Value) -> HashSet<(&str, Option<&str>)> {
    let mut named = HashSet::new();
    for selector in list(selectors) {
        let domain = selector["publisher_domain"].as_str().unwrap_or_default();
        match selector.get("collection_ids") {
            Some(ids) => named.extend(texts(ids).map(|id| (domain, Some(id)))),
            None => _ = named.insert((domain, None)),
        }
    }
    named
}
