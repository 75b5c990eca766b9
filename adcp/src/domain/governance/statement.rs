//! A seller's statement of what a buy has delivered.

use std::ops::Range;

use jiff::Timestamp;

use crate::domain::buy::BuyRecord;
use crate::types::{
    CheckGovernanceRequestDeliveryMetrics as Statement,
    CheckGovernanceRequestDeliveryMetricsReportingPeriod as Period, MediaBuyDelivery,
};
use crate::{Error, Result};

/// The statement of a buy's lifetime figures at the end of `period`, without its digest.
///
/// Its id and sequence are its time. So one that is made again after a lost response is a new one, and conflicts with none.
pub(crate) fn statement(
    buy: &BuyRecord,
    lifetime: &MediaBuyDelivery,
    period: Range<Timestamp>,
    now: Timestamp,
) -> Result<Statement> {
    let currency = lifetime.currency.as_deref().or(buy.currency());
    let (spend, currency) = lifetime.totals.spend.zip(currency).ok_or_else(|| {
        Error::config("a governance agent's delivery check needs the buy's spend and currency")
    })?;
    let mut statement = Statement::new(Period::new(period.start, period.end))
        .statement_id(format!("{}-{}", buy.id(), now.as_millisecond()))
        .sequence(now.as_millisecond())
        .issued_at(now)
        .cumulative_spend(spend)
        .currency(currency);
    statement.cumulative_impressions = lifetime.totals.impressions.map(|count| count as i64);
    Ok(statement)
}
