//! All that staff are shown of one buy.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::index::{entries, reference};
use super::{
    Action, BuySummary, DeliveryPoint, Item, Operator, PackageSummary, actions, approvals,
};
use crate::domain::buy::{Billing, BuyRecord};
use crate::services::creatives::library::Library;
use crate::services::reports::points;
use crate::services::sales::ledger;
use crate::store::Key;
use crate::terms::{CancellationCharge, RaisedBreach, Statement};
use crate::types::{CreativeStatus, CreativeToSync, MediaBuyState};
use crate::{Money, Result};

/// A buy as it was agreed, and as the upstream last reported it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Buy {
    /// Whose it is, its status and its budget.
    pub summary: BuySummary,
    /// Its brand, purchase order and the like.
    pub billing: Billing,
    /// Its own fields, such as pacing and caps. The `packages` here are empty.
    pub state: MediaBuyState,
    /// Its packages, with their terms.
    pub packages: Vec<PackageSummary>,
    /// The impressions that are guaranteed, if any package has a goal.
    pub goal: Option<u64>,
    /// The creatives that its packages have.
    pub creatives: Vec<AssignedCreative>,
    /// Its last hundred revisions, oldest first.
    pub history: Vec<HistoryEntry>,
    /// What staff have done with it, from its approval on, oldest first.
    pub actions: Vec<Action>,
    /// How many of the buyer's changes have not ended yet.
    pub waiting_changes: usize,
    /// The terms that it has missed.
    pub breaches: Vec<RaisedBreach>,
    /// The charge for each cancellation.
    pub cancellations: Vec<CancellationCharge>,
    /// Its statement, once it has ended and its delivery has been read.
    pub statement: Option<Statement>,
    /// One reading for each day on which the agent had a console.
    pub delivery: Vec<DeliveryPoint>,
    /// What even delivery would have spent, at each time that a package starts or ends.
    pub plan: Vec<(Timestamp, Money)>,
}

/// A creative on a buy.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AssignedCreative {
    /// Its id.
    pub creative_id: String,
    /// The packages that have it.
    pub package_ids: Vec<String>,
    /// Its status as the upstream last reported it, if the library has it.
    pub status: Option<CreativeStatus>,
    /// The creative as the buyer last synced it.
    pub creative: Option<CreativeToSync>,
}

/// One revision of a buy.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HistoryEntry {
    /// Its number.
    pub revision: i64,
    /// When it was made.
    pub at: Timestamp,
    /// The caller that made it, or `seller` for a change that was seen upstream.
    pub actor: String,
    /// What it was, such as `created` or `paused`.
    pub action: String,
}

/// Each package's budget, spread evenly over its flight. Packages that share a budget follow the buy's.
fn plan(buy: &BuyRecord) -> Vec<(Timestamp, Money)> {
    let of_packages =
        buy.running().map(|own| own.dates().or(buy.dates()).flight().zip(own.package.budget));
    let parts: Option<Vec<_>> = of_packages.collect();
    let parts = parts.filter(|parts| !parts.is_empty() && buy.allocated() <= buy.total());
    let whole =
        || Vec::from_iter(buy.dates().flight().map(|flight| (flight, buy.state.total_budget)));

    // The rate of spend changes only at these times.
    let mut changes = BTreeMap::<Timestamp, f64>::new();
    for (flight, budget) in parts.unwrap_or_else(whole) {
        let rate = budget / flight.end.duration_since(flight.start).as_secs_f64().max(1.0);
        *changes.entry(flight.start).or_default() += rate;
        *changes.entry(flight.end).or_default() -= rate;
    }
    let (mut spent, mut rate, mut last) = (0.0, 0.0, None);
    let point = |(at, change): (Timestamp, f64)| {
        spent += rate * at.duration_since(last.replace(at).unwrap_or(at)).as_secs_f64();
        rate += change;
        Some((at, buy.money(spent)?))
    };
    changes.into_iter().filter_map(point).collect()
}

impl Buy {
    /// What even delivery would have spent by `at`.
    pub fn planned_by(&self, at: Timestamp) -> Option<f64> {
        let later = self.plan.iter().position(|(own, _)| *own > at);
        let Some(later) = later else { return self.plan.last().map(|(_, all)| all.to_f64()) };
        let Some(((from, before), (to, after))) =
            later.checked_sub(1).map(|own| (self.plan[own], self.plan[later]))
        else {
            return Some(0.0);
        };
        let share = at.duration_since(from).as_secs_f64() / to.duration_since(from).as_secs_f64();
        Some(before.to_f64() + share * (after.to_f64() - before.to_f64()))
    }
}

impl Item {
    /// The [reference](BuySummary::reference) of the booked buy that it is about.
    pub fn buy(&self) -> Option<String> {
        match self {
            Item::Change(own) => Some(reference(own.ledger.as_ref()?, &own.media_buy_id)),
            Item::Breach(own) => Some(reference(own.place().0, &own.media_buy_id)),
            _ => None,
        }
    }
}

impl Operator {
    /// The buy with this [reference](BuySummary::reference).
    pub async fn buy(&self, reference: &str) -> Result<Option<Buy>> {
        let Some(entry) = entries(&self.store).get(reference).await? else { return Ok(None) };
        let key = Key::new(ledger::KIND, &entry.ledger, &entry.media_buy_id);
        let Some(record) = self.store.get(&key).await? else { return Ok(None) };
        let buy = BuyRecord::decode(&record.value)?;
        let summary = BuySummary::of(&key, &buy, Some(&entry))?;

        let mut uses = BTreeMap::<&str, Vec<String>>::new();
        for own in buy.packages.iter().map(|own| &own.package) {
            for each in own.creative_assignments.iter().flatten() {
                uses.entry(&each.creative_id).or_default().push(own.package_id.to_string());
            }
        }
        let stored =
            Library::table_in(&self.store, key.scope.clone()).get_many(uses.keys()).await?;
        let creatives =
            uses.into_iter().zip(stored).map(|((id, package_ids), stored)| AssignedCreative {
                creative_id: id.to_owned(),
                package_ids,
                creative: stored.as_ref().and_then(|own| own.creative.synced().cloned()),
                status: stored.map(|own| own.status),
            });
        let creatives = creatives.collect();

        let mut done = Vec::new();
        for log in summary.logs() {
            done.extend(actions::log(&self.store, log).all().await?);
        }
        done.sort_by_key(|own| own.at);
        let packages = buy.packages.iter().map(|own| {
            let budget = own.package.budget.and_then(|own| buy.money(own));
            PackageSummary::new(own, &buy.offers, (budget, own.dates().or(buy.dates()).flight()))
        });
        let history = buy.history.iter().map(|own| HistoryEntry {
            revision: own.revision,
            at: own.timestamp.parse().unwrap_or_default(),
            actor: own.actor.clone(),
            action: own.action.clone(),
        });
        Ok(Some(Buy {
            summary,
            packages: packages.collect(),
            goal: buy.running().filter_map(|own| buy.goal(own)).reduce(u64::saturating_add),
            creatives,
            history: history.collect(),
            actions: done,
            waiting_changes: buy.waiting.len(),
            statement: buy.statement(),
            delivery: points::table(&self.store, &key.scope, &key.id).all().await?,
            plan: plan(&buy),
            billing: buy.billing,
            state: buy.state,
            breaches: buy.breaches,
            cancellations: buy.cancellations,
        }))
    }
}

impl BuySummary {
    /// The names of the logs of what staff have done with it.
    pub(super) fn logs(&self) -> impl Iterator<Item = String> + use<> {
        self.request.as_deref().map(approvals::log_of).into_iter().chain([self.reference.clone()])
    }
}
