//! What an ended buy comes to.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::extension;
use crate::Money;
use crate::types::{PackageId, PerformanceStandard};

/// The key of a buy's statement in the SDK's extension.
pub(crate) const STATEMENT: &str = "statement";

/// The account of a buy that has ended, in exact money.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Statement {
    /// When the flight ended, or the buy was canceled.
    pub ended_at: Timestamp,
    /// When its delivery was read.
    pub read_at: Timestamp,
    /// Whether the delivery and every fee are settled. A makegood may still be granted.
    pub is_final: bool,
    /// The budget, with that of any canceled package.
    pub agreed: Money,
    /// The spend that the ad server reports.
    pub delivered: Money,
    /// The part of that spend which is over budget, and is not due.
    pub over_budget: Money,
    /// The cancellation fees. It is none while one is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fees: Option<Money>,
    /// The part of those fees that was worked out on money which later figures show as spent, and is not due.
    pub fee_rebate: Money,
    /// The makegoods that reduce this invoice.
    pub invoice_adjustments: Money,
    /// The makegoods that count toward later buys.
    pub credits: Money,
    /// The impressions that were granted as makegoods.
    pub additional_impressions: u64,
    /// `delivered`, less `over_budget`, plus `fees`, less `fee_rebate` and `invoice_adjustments`. It is never below zero.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amount_due: Option<Money>,
    /// Each package that the ad server reported on.
    pub packages: Vec<StatementLine>,
}

/// One package of a [`Statement`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StatementLine {
    /// The package.
    pub package_id: PackageId,
    /// Its budget, unless it shared the buy's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agreed: Option<Money>,
    /// Its spend.
    pub delivered: Money,
    /// Its impressions, if they are reported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impressions: Option<f64>,
    /// The standards that their vendor did not measure. They were neither met nor missed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmeasured: Vec<PerformanceStandard>,
}

impl Statement {
    /// The statement in the `ext` of a row of `get_media_buys`, if the buy has one yet.
    pub fn of(ext: Option<&Value>) -> Option<Statement> {
        extension::get(ext, STATEMENT)
    }
}
