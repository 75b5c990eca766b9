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

/// One of a creative's provenance objects.
pub(super) struct Declared<'a> {
    /// Where it is in the creative.
    pub pointer: String,
    pub provenance: &'a Value,
}

impl<'a> Declared<'a> {
    /// The pointer and the URL of each verifier that it names.
    pub fn verifiers(&self) -> impl Iterator<Item = (String, &'a str)> {
        ["embedded_provenance", "watermarks"].into_iter().flat_map(move |list| {
            self.provenance.list(list).iter().enumerate().filter_map(move |(index, mark)| {
                let url = mark["verify_agent"]["agent_url"].as_str()?;
                Some((format!("{}/{list}/{index}/verify_agent/agent_url", self.pointer), url))
            })
        })
    }

    fn has(&self, member: &str) -> bool {
        match (member, &self.provenance[member]) {
            // A disclosure that is required must say where.
            ("disclosure", own) => {
                own["required"] == false || !own.list("jurisdictions").is_empty()
            }
            (_, Value::Array(marks)) => !marks.is_empty(),
            (_, own) => !own.is_null(),
        }
    }
}

/// A creative's own provenance, and each that replaces it on an asset.
pub(super) fn declared(creative: &Value) -> Vec<Declared<'_>> {
    let mut parts = vec![(String::new(), creative)];
    for (name, slot) in creative["assets"].entries() {
        let mut pointer = "/assets".to_owned();
        push_pointer(&mut pointer, name);
        match slot.as_array() {
            Some(assets) => parts.extend(
                assets
                    .iter()
                    .enumerate()
                    .map(|(index, asset)| (format!("{pointer}/{index}"), asset)),
            ),
            None => parts.push((pointer, slot)),
        }
    }
    let parts = parts.into_iter().filter(|(_, part)| part.has("provenance"));
    parts
        .map(|(at, part)| Declared { pointer: at + "/provenance", provenance: &part["provenance"] })
        .collect()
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
    for own in declared {
        check_verifiers(&own, policy, at)?;
        let unmet = |(flag, member, _): &(&str, &str, &str)| {
            required && policy["provenance_requirements"][flag] == true && !own.has(member)
        };
        if let Some((_, member, code)) = REQUIREMENTS.into_iter().find(unmet) {
            return Err(Error::new(code, format!("this seller requires provenance.{member}"))
                .at(format!("{at}{}/{member}", own.pointer)));
        }
    }
    Ok(())
}

fn check_verifiers(declared: &Declared<'_>, policy: &Value, at: &str) -> Result<()> {
    let accepted = policy.list("accepted_verifiers").iter();
    let accepted: Vec<&str> = accepted.map(|verifier| verifier.word("agent_url")).collect();
    let is_foreign = |(_, url): &(String, &str)| {
        let url = Url::from(*url);
        !accepted.is_empty() && !accepted.iter().any(|own| url == *own)
    };
    let Some((pointer, _)) = declared.verifiers().find(is_foreign) else { return Ok(()) };
    let message = "the verify_agent is not among the seller's accepted_verifiers";
    Err(Error::new("PROVENANCE_VERIFIER_NOT_ACCEPTED", message)
        .at(format!("{at}{pointer}"))
        .details(json!({ "accepted_verifiers": accepted })))
}
