//! Holds each lifetime reading of a buy to its guarantees, and raises what is missed.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::domain::buy::{Billing, BuyRecord};
use crate::domain::reports::delay;
use crate::domain::terms::{Makegood, RaisedBreach};
use crate::mode::Mode;
use crate::platform::timer::StoredTimer;
use crate::platform::{Job, scope_of};
use crate::server::Call;
use crate::services::reports::{self, readings};
use crate::services::sales;
use crate::services::sales::ledger::{self, Ledger};
use crate::store::{Store, Table, Write};
use crate::types::{DateTime, ErrorCode, MediaBuyDelivery, ReportingPeriod};
use crate::wire::digest::short_digest;
use crate::{Error, Result};

/// The stored name of the timer that tells the adopter.
const NOTICE: &str = "BreachNotice";

/// The kind of the records of the open notices, which have no scope.
pub(crate) const NOTICES: &str = "breach";

/// A breach that the monitor has raised.
///
/// It waits in [`Operator::breaches`](crate::operator::Operator::breaches) until it is made good or dismissed. To be
/// told in code too, implement `Timer<BreachNotice>` and list it in `timers(BreachNotice)`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BreachNotice {
    /// What to grant or dismiss it by.
    pub id: String,
    /// Which upstream has the buy.
    pub mode: Mode,
    /// The account.
    pub account_id: String,
    /// The account's tenant, if it has one.
    pub tenant: Option<String>,
    /// The buy.
    pub media_buy_id: String,
    /// The buyer's name for it.
    #[serde(default)]
    pub name: Option<String>,
    /// The caller that booked it, if that is known.
    #[serde(default)]
    pub caller: Option<String>,
    /// Its currency, which a credit must be in.
    #[serde(default)]
    pub currency: Option<String>,
    /// Its brand, purchase order and the like.
    pub billing: Billing,
    /// The term, the shortfall and the remedies.
    pub breach: RaisedBreach,
    /// The store scope of the buy.
    ledger: String,
}

pub(crate) fn notices(store: &Store) -> Table<'_, BreachNotice> {
    Table::new(store, NOTICES, String::new())
}

/// The id of the notice of one of a ledger's breaches.
pub(crate) fn notice_id(ledger: &str, buy: &str, breach: &str) -> String {
    format!("breach_{}", short_digest(scope_of(&[ledger, buy, breach]).as_bytes(), 12))
}

/// Raises each breach that a row shows for the first time. The reading began at `began`, and says that it covers `period`.
pub(crate) async fn check(
    call: Call<'_>,
    buy: &BuyRecord,
    row: &MediaBuyDelivery,
    (began, period): (Timestamp, &ReportingPeriod),
) -> Result<()> {
    if !buy.has_guarantees() || !readings::has_figures(row) {
        return Ok(());
    }
    let complete = began.checked_sub(delay(&buy.offers)).unwrap_or(began);
    // Figures that reach the buy's end are as good as of the time that they were read.
    let stated =
        period.end.timestamp().ok().filter(|end| buy.ended_at().is_none_or(|own| *end < own));
    let (as_of, now) =
        (stated.map_or(complete, |end| end.min(complete)), reports::now(call.engine));
    if buy.new_breaches(row, as_of, now).is_empty() {
        return Ok(());
    }
    // The seller's staff may have changed the flight or a budget since the buy was last read.
    if let Err(error) = Box::pin(sales::current(call, buy.id())).await {
        tracing::warn!(%error, "a buy could not be read, so its breach waits for the next reading");
        return Ok(());
    }
    let mut count = 0;
    let raise = |buy: &mut BuyRecord| {
        let (new, mut writes) = (buy.new_breaches(row, as_of, now), Vec::new());
        for breach in &new {
            writes.extend(tell(call, buy, breach, now)?);
        }
        count = new.len();
        buy.breaches.extend(new);
        Ok(writes)
    };
    Ledger::of(call).update_with(buy, raise).await?;
    if count > 0 {
        tracing::warn!(
            media_buy_id = buy.id().as_str(),
            count,
            "a buy has missed its terms; see `adcp work breaches`"
        );
        metrics::counter!("adcp_breaches_total", "mode" => call.mode().as_str())
            .increment(count as u64);
    }
    Ok(())
}

/// The writes that tell the operator and the adopter's handler.
fn tell(
    call: Call<'_>,
    buy: &BuyRecord,
    breach: &RaisedBreach,
    now: Timestamp,
) -> Result<Vec<Write>> {
    let (scope, ledger) = (call.scope(), call.scope().holder_scope(&[]));
    let notice = BreachNotice {
        id: notice_id(&ledger, buy.id(), &breach.breach_id),
        mode: call.mode(),
        account_id: scope.account.id.clone(),
        tenant: scope.account.tenant.clone(),
        media_buy_id: buy.id().to_string(),
        name: buy.state.name.clone(),
        caller: buy.booking().map(|own| own.actor.clone()),
        currency: buy.currency().map(str::to_owned),
        billing: buy.billing.clone(),
        breach: breach.clone(),
        ledger,
    };
    let mut writes =
        vec![notices(&scope.store).write(&notice.id, &notice)?.due(now.as_millisecond())];
    if call.engine.registry.jobs.contains(&NOTICE) {
        let job = Job { name: NOTICE.into(), state: serde_json::to_value(&notice)? };
        writes.push(StoredTimer::set(scope, &notice.id, now.min(Timestamp::now()), job)?);
    }
    Ok(writes)
}

/// Records a makegood on a buy of the ledger with this store scope, and takes its breach off the operator's list.
/// It fails if a condition of the `further` writes does.
pub(crate) async fn grant(
    store: &Store,
    (scope, buy, breach): (&str, &str, &str),
    makegood: Makegood,
    further: &[Write],
) -> Result<()> {
    let mut last = None;
    let grant = |buy: Option<BuyRecord>| {
        let mut buy = buy.ok_or_else(Error::media_buy_not_found)?;
        // The buy is as it was, so what conflicted was one of those.
        if !further.is_empty() && last.replace(buy.clone()).is_some_and(|last| last == buy) {
            return Err(Error::new(
                ErrorCode::Conflict,
                "the breach changed meanwhile; look again",
            ));
        }
        buy.grant(breach, makegood, &DateTime::now())?;
        let done = Write::delete(notices(store).key(&notice_id(scope, buy.id(), breach)));
        Ok((buy, [further, &[done]].concat()))
    };
    ledger::replace(store, (scope, buy), grant).await.map(drop)
}

impl BreachNotice {
    /// Where its buy and breach are stored, as [`grant`] takes that.
    pub(crate) fn place(&self) -> (&str, &str, &str) {
        (&self.ledger, &self.media_buy_id, &self.breach.breach_id)
    }
}
