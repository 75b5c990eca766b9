//! Reads a proposal as the first release stored it.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::types::{BrandKey, CanonicalProposal, Wire};

/// That release left the brand out of a draft that named none. It is now a brand with no domain.
pub(super) fn proposal<'de, D: Deserializer<'de>>(from: D) -> Result<CanonicalProposal, D::Error> {
    let mut stored = Value::deserialize(from)?;
    let terms = stored.get_mut(field!(CanonicalProposal.commercial_terms));
    if let Some(terms) = terms.and_then(Value::as_object_mut) {
        terms.entry(field!(CommercialTerms.brand)).or_insert_with(|| BrandKey::new("").to_value());
    }
    CanonicalProposal::from_value(&stored).map_err(D::Error::custom)
}
