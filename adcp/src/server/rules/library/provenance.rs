//! Holds a creative's provenance to a product's `creative_policy`. It checks what is declared, not whether that is true.

use serde_json::{Value, json};

use crate::server::rules::values::Object;
use crate::types::Url;
use crate::{Error, Result};

/// Each requirement, what meets it, and the code for a creative that lacks that.
const REQUIREMENTS: [(&str, &str, &str); 4] = [
    (
        "require_digital_source_type",
        "/digital_source_type",
        "PROVENANCE_DIGITAL_SOURCE_TYPE_MISSING",
    ),
    (
        "require_synthetic_depiction",
        "/synthetic_depiction",
        "PROVENANCE_SYNTHETIC_DEPICTION_MISSING",
    ),
    ("require_disclosure_metadata", "/disclosure/required", "PROVENANCE_DISCLOSURE_MISSING"),
    ("require_embedded_provenance", "/embedded_provenance/0", "PROVENANCE_EMBEDDED_MISSING"),
];

/// Checks every provenance object of a creative: its own, and each that replaces it on an asset.
pub(crate) fn check(creative: &Value, policy: &Value) -> Result<()> {
    let assets = creative["assets"]
        .entries()
        .flat_map(|(_, slot)| slot.as_array().map_or(std::slice::from_ref(slot), Vec::as_slice));
    let declared: Vec<&Value> =
        [creative].into_iter().chain(assets).filter_map(|part| part.get("provenance")).collect();
    let required = policy["provenance_required"] == true;
    if required && declared.is_empty() {
        return Err(Error::new(
            "PROVENANCE_REQUIRED",
            "this seller requires provenance on creatives",
        ));
    }
    for provenance in declared {
        check_verifiers(provenance, policy)?;
        let unmet = |(flag, place, _): &(&str, &str, &str)| {
            required
                && policy["provenance_requirements"][flag] == true
                && provenance.pointer(place).is_none()
        };
        if let Some((_, place, code)) = REQUIREMENTS.into_iter().find(unmet) {
            return Err(Error::new(
                code,
                format!(
                    "this seller requires provenance{}",
                    place.replace("/0", "").replace('/', ".")
                ),
            ));
        }
    }
    Ok(())
}

fn check_verifiers(provenance: &Value, policy: &Value) -> Result<()> {
    let accepted: Vec<&str> = policy
        .list("accepted_verifiers")
        .iter()
        .map(|verifier| verifier.word("agent_url"))
        .collect();
    let marks = provenance.list("embedded_provenance").iter().chain(provenance.list("watermarks"));
    let mut named = marks.filter_map(|mark| mark["verify_agent"]["agent_url"].as_str());
    if !accepted.is_empty()
        && named.any(|url| {
            let url = Url::from(url);
            !accepted.iter().any(|own| url == *own)
        })
    {
        let error = Error::new(
            "PROVENANCE_VERIFIER_NOT_ACCEPTED",
            "the verify_agent is not among the seller's accepted_verifiers",
        );
        return Err(error.details(json!({ "accepted_verifiers": accepted })));
    }
    Ok(())
}
