//! How a request names an account.

use serde::{Deserialize, Serialize};

use crate::types::json::Node;
use crate::wire::digest::short_digest;

/// The account that a request names. It is the buyer's claim, for the resolver to check.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AccountKey {
    /// An id that the seller gave out.
    Id(String),
    /// A brand and its operator.
    Natural(NaturalKey),
}

/// An account named by brand and operator. Every field is part of its identity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NaturalKey {
    /// The brand's domain.
    pub brand: String,
    /// One brand among those of that domain.
    pub brand_id: Option<String>,
    /// The brand's countries, sorted.
    pub countries: Vec<String>,
    /// The domain of whoever buys for the brand.
    pub operator: String,
    /// The id of a unit within the operator.
    pub operator_unit: Option<String>,
    /// The account's fixed currency.
    pub currency: Option<String>,
    /// The account's time zone.
    pub timezone: Option<String>,
    /// Whether the buyer asks for its test account. This selects among accounts and never sets a mode.
    pub sandbox: bool,
}

impl AccountKey {
    /// Reads an account reference, or any object with the same members. It is none if it names no account.
    pub(crate) fn read(reference: Node<'_>) -> Option<AccountKey> {
        let text = |node: Option<Node<'_>>| Some(node?.as_str()?.to_owned());
        if let Some(id) = text(reference.get(field!(AccountRefId.account_id))) {
            return Some(AccountKey::Id(id));
        }
        let brand = reference.get("brand")?;
        let countries = brand.get("countries").into_iter().flat_map(|list| list.items());
        let mut countries: Vec<String> =
            countries.filter_map(|country| text(Some(country))).collect();
        countries.sort_unstable();
        Some(AccountKey::Natural(NaturalKey {
            brand: text(brand.get("domain"))?,
            brand_id: text(brand.get(field!(BrandRef.brand_id))),
            countries,
            operator: text(reference.get("operator"))?,
            operator_unit: text(
                reference
                    .get(field!(AccountRefNatural.operator_unit))
                    .and_then(|unit| unit.get("id")),
            ),
            currency: text(reference.get("currency")),
            timezone: text(reference.get("timezone")),
            sandbox: reference.get("sandbox").and_then(|flag| flag.as_bool()).unwrap_or(false),
        }))
    }

    /// Whether the buyer asks for a test account.
    pub fn wants_sandbox(&self) -> bool {
        matches!(self, AccountKey::Natural(key) if key.sandbox)
    }
}

impl NaturalKey {
    /// An account id for this key within `namespace`, such as a tenant. It is opaque and never changes.
    pub fn stable_id(&self, namespace: &str) -> String {
        let countries = self.countries.join(",");
        let [brand_id, unit, currency, timezone] =
            [&self.brand_id, &self.operator_unit, &self.currency, &self.timezone]
                .map(|part| part.as_deref().unwrap_or(""));
        let sandbox = if self.sandbox { "sandbox" } else { "" };
        let parts = [
            namespace,
            &self.brand,
            brand_id,
            &countries,
            &self.operator,
            unit,
            currency,
            timezone,
            sandbox,
        ];
        format!("acct_{}", short_digest(super::scope_of(&parts).as_bytes(), 12))
    }
}
