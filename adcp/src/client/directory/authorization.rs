//! Writes the `adagents.json` under which buyers accept an agent's products.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use adcp_types::json::Value;
use adcp_types::{DateTime, ErrorCode};
use serde_json::json;

use super::publisher::{Selection, domains, names_domain, texts};
use super::{Publisher, given_domain, normal_domain, revokes};
use crate::wire::members::list;
use crate::{Error, Result};

/// A publisher's `adagents.json` that lets one agent sell its products.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Authorization {
    /// The whole file.
    pub file: Value,
    /// The ids of the properties that were added. A product does not say what a property is, so each is the publisher's website.
    pub assumed: Vec<String>,
}

fn refused(why: impl Into<String>) -> Error {
    Error::new(ErrorCode::InvalidRequest, why)
}

fn selectors(product: &Value) -> impl Iterator<Item = &Value> {
    list(&product["publisher_properties"])
}

impl Authorization {
    /// The publishers that some products name. Each has a file of its own.
    pub fn publishers(products: &[Value]) -> Vec<String> {
        let named = products.iter().flat_map(selectors).flat_map(domains);
        Vec::from_iter(BTreeSet::from_iter(named.filter_map(normal_domain)))
    }

    /// Adds to the `present` file of `domain`, or to an empty one, what the agent at `agent_url` lacks to sell `products`.
    pub fn new(
        domain: &str,
        agent_url: &str,
        products: &[Value],
        present: Option<Value>,
    ) -> Result<Authorization> {
        let domain = given_domain(domain)?;
        let is_here = |selector: &&Value| names_domain(selector, &domain);
        let sold = products.iter().map(|own| (own, Vec::from_iter(selectors(own).filter(is_here))));
        let sold = Vec::from_iter(sold.filter(|(_, selectors)| !selectors.is_empty()));
        let blank =
            || json!({ "$schema": "https://adcontextprotocol.org/schemas/v3/adagents.json" });
        let mut file = present.unwrap_or_else(blank);
        if sold.is_empty() {
            return Err(refused(format!("no product names {domain}")));
        } else if !file.is_object() || file.get("authoritative_location").is_some() {
            return Err(refused(
                "the present file is no listing; if it points to another, start from that one",
            ));
        } else if revokes(&file, &domain) {
            return Err(refused(format!("the present file revokes {domain}")));
        }

        let publisher = |file: &Value| Publisher {
            domain: domain.clone(),
            file: Arc::new(file.clone()),
            revoked: false,
        };
        let all = Vec::from_iter(sold.iter().flat_map(|(_, selectors)| selectors).copied());
        let added = missing_properties(&publisher(&file), &all);
        let assumed =
            added.iter().filter_map(|own| own["property_id"].as_str()).map(str::to_owned).collect();
        append(&mut file, "properties", added)?;

        let (before, mut wanted) = (publisher(&file), Selection::default());
        let unauthorized =
            sold.iter().filter(|(own, selectors)| before.check(agent_url, selectors, own).is_err());
        for selector in unauthorized.flat_map(|(_, selectors)| selectors) {
            wanted.add(&selector["selection_type"], selector);
        }
        let picked =
            before.own(&before.file["properties"]).into_iter().filter(|own| wanted.picks(own));
        let (with_ids, without): (Vec<_>, Vec<_>) =
            picked.partition(|own| own["property_id"].is_string());
        let ids = Vec::from_iter(with_ids.into_iter().map(|own| &own["property_id"]));
        for (kind, name, members) in
            [("property_ids", "property_ids", ids), ("inline_properties", "properties", without)]
        {
            if !members.is_empty() {
                let purpose = format!("Advertising on {domain}");
                let entry = json!({ "url": agent_url, "authorized_for": purpose, "authorization_type": kind, name: members });
                append(&mut file, "authorized_agents", vec![entry])?;
                file["last_updated"] = DateTime::now().to_string().into();
            }
        }

        let after = publisher(&file);
        sold.iter()
            .try_for_each(|(own, selectors)| after.check(agent_url, selectors, own).map(drop))
            .map_err(refused)?;
        Ok(Authorization { file, assumed })
    }
}

fn append(file: &mut Value, name: &str, more: Vec<Value>) -> Result<()> {
    match &mut file[name] {
        Value::Array(present) => present.extend(more),
        absent @ Value::Null => *absent = more.into(),
        _ => return Err(refused(format!("`{name}` in the present file is not a list"))),
    }
    Ok(())
}

/// A property for each id and tag that the selectors name and the publisher lacks, or one for its site if it has none.
fn missing_properties(publisher: &Publisher, selectors: &[&Value]) -> Vec<Value> {
    let (domain, listed) = (&publisher.domain, publisher.own(&publisher.file["properties"]));
    let named =
        |name: &str| BTreeSet::from_iter(selectors.iter().flat_map(|own| texts(&own[name])));
    let website = |id: &str, name: &str| {
        let identifiers = json!([{ "type": "domain", "value": domain }]);
        json!({ "property_id": id, "property_type": "website", "name": name, "identifiers": identifiers, "publisher_domain": domain })
    };
    let mut ids: HashSet<&str> =
        listed.iter().filter_map(|own| own["property_id"].as_str()).collect();
    let mut added = Vec::from_iter(
        named("property_ids").into_iter().filter(|id| ids.insert(id)).map(|id| website(id, id)),
    );

    let tags: HashSet<&str> = listed.iter().flat_map(|own| texts(&own["tags"])).collect();
    let new_tags =
        Vec::from_iter(named("property_tags").into_iter().filter(|tag| !tags.contains(tag)));
    if !new_tags.is_empty() || (listed.is_empty() && added.is_empty()) {
        let mut id = domain.replace(['.', '-'], "_");
        while ids.contains(&*id) {
            id.push_str("_site");
        }
        let mut site = website(&id, domain);
        if !new_tags.is_empty() {
            site["tags"] = new_tags.into();
        }
        added.push(site);
    }
    added
}
