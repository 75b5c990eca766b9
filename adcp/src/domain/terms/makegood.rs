//! A breach as a buy keeps it, and what the seller grants for it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Breach, extension};
use crate::Money;
use crate::types::{MakegoodRemedy, PackageId};

/// The key of a buy's breaches in the SDK's extension.
pub(crate) const BREACHES: &str = "breaches";

/// A term of one package that the monitor found missed. It is raised once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RaisedBreach {
    /// Tells it from the buy's other breaches.
    pub breach_id: String,
    /// The package.
    pub package_id: PackageId,
    /// When it was found.
    pub raised_at: Timestamp,
    /// The term, with the figures of that time.
    pub missed: Breach,
    /// See [`Breach::shortfall`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shortfall: Option<f64>,
    /// The remedies that the terms allow, the preferred one first. Where they name none, any may be granted.
    pub available_remedies: Vec<MakegoodRemedy>,
    /// What the seller has granted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub makegood: Option<Makegood>,
}

impl RaisedBreach {
    /// The breaches in the `ext` of a row of `get_media_buys`, oldest first.
    pub fn of(ext: Option<&Value>) -> Vec<RaisedBreach> {
        extension::get(ext, BREACHES).unwrap_or_default()
    }
}

/// What a seller grants for a breach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "remedy", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Makegood {
    /// More impressions, free of charge. The seller books them in its ad server.
    AdditionalDelivery {
        /// How many.
        impressions: u64,
    },
    /// A credit toward later buys of the account.
    Credit {
        /// In the buy's currency.
        amount: Money,
    },
    /// A reduction of this buy's invoice.
    InvoiceAdjustment {
        /// In the buy's currency.
        amount: Money,
    },
}

impl Makegood {
    /// Its money, if it has any.
    pub fn amount(self) -> Option<Money> {
        match self {
            Makegood::AdditionalDelivery { .. } => None,
            Makegood::Credit { amount } | Makegood::InvoiceAdjustment { amount } => Some(amount),
        }
    }

    /// The protocol's name for it.
    pub fn remedy(self) -> MakegoodRemedy {
        match self {
            Makegood::AdditionalDelivery { .. } => MakegoodRemedy::AdditionalDelivery,
            Makegood::Credit { .. } => MakegoodRemedy::Credit,
            Makegood::InvoiceAdjustment { .. } => MakegoodRemedy::InvoiceAdjustment,
        }
    }
}
