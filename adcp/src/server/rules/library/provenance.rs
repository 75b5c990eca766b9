//! Holds a creative's provenance to a product's `creative_policy`. Whether it is true is the verifier's to say.

use serde_json::{Value, json};

use crate::server::rules::values::Object;
use crate::types::Url;
use crate::types::json::push_pointer;
use crate::{Error, Result};

/// Each requirement, the member that meets it, and the code for a creative that lacks that.
const REQUIREMENTS: [(&str, &str, &str); 4] = [
    (
        "require_digital_source_type",
        "digital_source_type",
        "PROVENANCE_DIGITAL_SOURCE_TYPE_MISSING",
    ),
    (
        "require_synthetic_depiction",
        "synthetic_depiction",
        "PROVENANCE_SYNTHETIC_DEPICTION_MISSING",
    ),
    ("require_disclosure_metadata", "disclosure", "PROVENANCE_DISCLOSURE_MISSING"),
    ("require_embedded_provenance", "embedded_provenance", "PROVENANCE_EMBEDDED_MISSING"),
];

/// Each asset of a creative, with the nearest provenance that gives its source type, or else the creative's.
pub(super) fn assets(creative: &Value) -> Vec<(&Value, &Value)> {
    fn nearest<'a>(asset: &'a Value, outer: &'a Value) -> (&'a Value, &'a Value) {
        let own = &asset["provenance"];
        (asset, if own.has("digital_source_type") { own } else { outer })
    }
    let components = creative["component_assets"].entries().map(|(_, slots)| slots);
    let translations =
        creative["localization"].list("target_variants").iter().map(|own| &own["assets"]);
    let slots = [&creative["assets"]]
        .into_iter()
        .chain(components)
        .chain(translations)
        .flat_map(Object::entries);
    let mut found = Vec::new();
    for asset in slots
        .flat_map(|(_, slot)| slot.as_array().map_or(std::slice::from_ref(slot), Vec::as_slice))
    {
        let (_, claim) = nearest(asset, &creative["provenance"]);
        found.push((asset, claim));
        if asset["asset_type"] == "card" {
            let parts = ["media", "landing_page_url"].into_iter().filter_map(|key| asset.get(key));
            found.extend(parts.map(|part| nearest(part, claim)));
        }
    }
    found
}

/// A creative's own provenance, and each that replaces it on an asset.
pub(super) fn declared(creative: &Value) -> Vec<&Value> {
    let parts = [creative].into_iter().chain(assets(creative).into_iter().map(|(asset, _)| asset));
    parts.map(|part| &part["provenance"]).filter(|own| own.is_object()).collect()
}

/// The URL of each verifier that a provenance object names.
pub(super) fn named_verifiers(provenance: &Value) -> impl Iterator<Item = &Value> {
    let marks = provenance.list("embedded_provenance").iter().chain(provenance.list("watermarks"));
    marks.map(|mark| &mark["verify_agent"]["agent_url"]).filter(|url| url.is_string())
}

/// The pointer of `part`, which lies within `whole`. It takes a search, so it is only for an error.
pub(super) fn pointer(whole: &Value, part: &Value) -> Option<String> {
    if std::ptr::eq(whole, part) {
        return Some(String::new());
    }
    let mut items = whole.as_array().into_iter().flatten().enumerate();
    let item =
        items.find_map(|(index, item)| pointer(item, part).map(|rest| (index.to_string(), rest)));
    let member = || {
        whole
            .entries()
            .find_map(|(key, member)| pointer(member, part).map(|rest| (key.clone(), rest)))
    };
    let (step, rest) = item.or_else(member)?;
    let mut path = String::new();
    push_pointer(&mut path, &step);
    Some(path + &rest)
}

fn states(provenance: &Value, member: &str) -> bool {
    match (member, &provenance[member]) {
        // A disclosure that is required must say where.
        ("disclosure", own) => own["required"] == false || !own.list("jurisdictions").is_empty(),
        (_, Value::Array(marks)) => !marks.is_empty(),
        (_, own) => !own.is_null(),
    }
}

/// Checks every provenance object of the creative at the pointer `at`.
pub(crate) fn check(creative: &Value, policy: &Value, at: &str) -> Result<()> {
    if policy.is_null() {
        return Ok(());
    }
    let (declared, required) = (declared(creative), policy["provenance_required"] == true);
    if required && declared.is_empty() {
        let message = "this seller requires provenance on creatives";
        return Err(Error::new("PROVENANCE_REQUIRED", message).at(format!("{at}/provenance")));
    }
    let place = |part| at.to_owned() + &pointer(creative, part).unwrap_or_default();
    let accepted = policy.list("accepted_verifiers").iter();
    let accepted: Vec<&str> = accepted.map(|verifier| verifier.word("agent_url")).collect();
    let is_foreign = |url: &&Value| {
        let url = Url::from(url.as_str().unwrap_or_default());
        !accepted.is_empty() && !accepted.iter().any(|own| url == *own)
    };
    for provenance in declared {
        if let Some(url) = named_verifiers(provenance).find(is_foreign) {
            let message = "the verify_agent is not among the seller's accepted_verifiers";
            return Err(Error::new("PROVENANCE_VERIFIER_NOT_ACCEPTED", message)
                .at(place(url))
                .details(json!({ "accepted_verifiers": accepted })));
        }
        let unmet = |(flag, member, _): &(&str, &str, &str)| {
            required
                && policy["provenance_requirements"][flag] == true
                && !states(provenance, member)
        };
        if let Some((_, member, code)) = REQUIREMENTS.into_iter().find(unmet) {
            return Err(Error::new(code, format!("this seller requires provenance.{member}"))
                .at(format!("{}/{member}", place(provenance))));
        }
    }
    Ok(())
}
