//! One reading a day of each buy's lifetime delivery, for staff to see against its plan.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::domain::buy::BuyRecord;
use crate::domain::reports::delay;
use crate::platform::scope_of;
use crate::server::Call;
use crate::store::{Store, Table};
use crate::types::MediaBuyDelivery;
use crate::{Money, Result};

/// Says that the points are wanted, and so that every running buy is read daily.
#[derive(Clone)]
pub(crate) struct Charts;

/// What a buy had delivered by some time, as the upstream reported it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeliveryPoint {
    /// The time that the figures reach.
    pub at: Timestamp,
    /// The spend since the buy began.
    pub spend: Money,
    /// The impressions since then, if they are reported.
    pub impressions: Option<f64>,
}

pub(super) fn are_wanted(call: Call<'_>) -> bool {
    call.engine.registry.setting::<Charts>().is_some()
}

/// The points of the buy with this store scope and id, by their dates.
pub(crate) fn table<'a>(store: &'a Store, ledger: &str, buy: &str) -> Table<'a, DeliveryPoint> {
    Table::new(store, "delivery_point", scope_of(&[ledger, buy]))
}

/// Keeps a lifetime row that was read at `began`, unless it is not in the buy's currency.
pub(super) async fn keep(
    call: Call<'_>,
    buy: &BuyRecord,
    row: &MediaBuyDelivery,
    began: Timestamp,
) -> Result<()> {
    let mut currencies = row.by_package.iter().map(|line| &line.currency).chain(&row.currency);
    let spend =
        row.totals.spend.unwrap_or_else(|| row.by_package.iter().map(|line| line.spend).sum());
    let Some(spend) =
        buy.money(spend).filter(|own| currencies.all(|stated| stated == own.currency()))
    else {
        return Ok(());
    };
    let at = began.checked_sub(delay(&buy.offers)).unwrap_or(began);
    let at = buy.ended_at().map_or(at, |end| end.min(at));
    let point = DeliveryPoint { at, spend, impressions: row.totals.impressions };
    let table = table(&call.engine.store, &call.scope().holder_scope(&[]), buy.id());
    table.put(&at.strftime("%F").to_string(), &point).await
}
