//! A plan and all that is committed under it. It is one record, so a check and its reservation are one atomic write.
//!
//! Amounts are in minor units of the plan's currency.

use std::collections::{BTreeMap, BTreeSet};

use adcp::governance::Claims;
use adcp::platform::Records;
use adcp::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Governor, forbidden, invalid};

pub type AdjustmentType = ReportPlanAdjustmentRequestAdjustmentType;

#[derive(Clone, Serialize, Deserialize)]
pub struct Ledger {
    pub plan: SyncPlansRequestPlan,
    pub plan_hash: String,
    pub version: i64,
    /// The URL of the buying agent.
    pub owner: String,
    /// By the `sub` of their tokens.
    pub actions: BTreeMap<String, Action>,
}

/// One approved request. Its amount is reserved from its approval until it is reported as failed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Action {
    /// The intent's token, and its claims.
    pub token: String,
    pub intent: Claims,
    pub purchase_type: PurchaseType,
    pub amount: i64,
    /// How many checks it has had.
    pub checks: u32,
    /// Whether a manager approved it.
    pub is_reviewed: bool,
    /// Whether the seller has asked to carry it out.
    pub is_executed: bool,
    /// How it ended, and the idempotency key of the report that said so.
    pub outcome: Option<(OutcomeType, String)>,
    /// The seller's id for it, as the buyer reported it.
    pub seller_reference: Option<String>,
    /// The media buy, as the seller named it.
    pub media_buy_id: Option<String>,
    pub delivery: Delivery,
    pub adjustments: BTreeMap<String, Adjustment>,
}

/// What the seller and the buyer have said of an action's delivery.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Delivery {
    /// The sequence and the digest of the seller's last statement.
    pub last: Option<(i64, String)>,
    pub stated_spend: i64,
    pub observed_spend: i64,
    /// The ids of the statements that are in dispute, and of those whose periods are closed.
    pub disputed: BTreeSet<String>,
    pub closed: BTreeSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Adjustment {
    pub kind: AdjustmentType,
    pub amount: i64,
    pub state: ReportPlanAdjustmentState,
    /// The idempotency keys of its report and its review.
    pub keys: Vec<String>,
}

impl Action {
    pub fn has_failed(&self) -> bool {
        matches!(self.outcome, Some((OutcomeType::Failed, _)))
    }

    /// Its amount before adjustments, or nothing once it has failed.
    pub fn committed(&self) -> i64 {
        if self.has_failed() { 0 } else { self.amount }
    }

    /// The sum of its verified adjustments of the kinds that `counts`.
    pub fn verified(&self, counts: impl Fn(&AdjustmentType) -> bool) -> i64 {
        let is_verified = |own: &&Adjustment| own.state == ReportPlanAdjustmentState::Verified;
        let verified = self.adjustments.values().filter(is_verified);
        verified.filter(|own| counts(&own.kind)).map(|own| own.amount).sum()
    }

    /// What the seller may still deliver in all.
    pub fn obligation(&self) -> i64 {
        self.amount - self.verified(|kind| *kind == AdjustmentType::Decommitment)
    }
}

impl Ledger {
    pub fn records(cx: &Ctx<Governor>) -> Records<'_, Ledger> {
        cx.records("plan")
    }

    /// The id of each action's plan, which sellers are never told.
    pub fn index(cx: &Ctx<Governor>) -> Records<'_, PlanId> {
        cx.records("plan of action")
    }

    /// A plan of the caller's own. Another's looks like one that does not exist.
    pub async fn owned(cx: &Ctx<Governor>, id: &str) -> Result<Ledger> {
        let found = Ledger::records(cx).get(id).await?;
        found.filter(|own| cx.account().is(&own.owner)).ok_or_else(no_plan)
    }

    /// Changes a plan's ledger atomically. `change` runs again if another request came first.
    pub async fn change<T>(
        cx: &Ctx<Governor>,
        id: &str,
        mut change: impl FnMut(&mut Ledger) -> Result<T>,
    ) -> Result<(Ledger, T)> {
        let mut result = None;
        let apply = |stored: Option<Ledger>| {
            let mut ledger = stored.ok_or_else(no_plan)?;
            result = Some(change(&mut ledger)?);
            Ok(ledger)
        };
        let ledger = Ledger::records(cx).update(id, apply).await?;
        Ok((ledger, result.ok_or_else(|| Error::internal("the change did not run"))?))
    }

    pub fn action(&mut self, id: &str) -> Result<&mut Action> {
        self.actions.get_mut(id).ok_or_else(no_action)
    }

    /// An amount in the plan's currency, from the field `at`.
    pub fn minor(&self, amount: f64, currency: &str, at: &str) -> Result<i64> {
        if currency != self.plan.budget.currency || amount < 0.0 {
            return Err(invalid(at, "an amount is in the plan's currency, and is not negative"));
        }
        Ok(Money::rounded(amount, currency).map_err(|error| error.at(at))?.minor())
    }

    /// A figure of the plan's own, such as its total.
    pub fn limit(&self, amount: f64) -> Result<i64> {
        self.minor(amount, &self.plan.budget.currency, "/plans")
    }

    pub fn major(&self, minor: i64) -> f64 {
        minor as f64 / 10_f64.powi(Money::decimal_places(&self.plan.budget.currency) as i32)
    }

    /// A sum over the actions that have not failed.
    pub fn sum(&self, amount: impl Fn(&Action) -> i64) -> i64 {
        self.actions.values().filter(|own| !own.has_failed()).map(amount).sum()
    }

    /// Whether a verified adjustment of this kind gives budget back.
    pub fn restores(&self, kind: &AdjustmentType) -> bool {
        let net = SyncPlansRequestPlanBudgetAccountingMode::VerifiedNetCost;
        *kind == AdjustmentType::Decommitment
            || (self.plan.budget.accounting_mode == Some(net) && *kind != AdjustmentType::Makegood)
    }

    /// How much of the budget an action takes.
    pub fn held_by(&self, action: &Action) -> i64 {
        action.amount - action.verified(|kind| self.restores(kind))
    }

    pub fn committed(&self) -> i64 {
        self.sum(|action| self.held_by(action))
    }

    pub fn remaining(&self) -> Result<i64> {
        Ok(self.limit(self.plan.budget.total)? - self.committed())
    }

    /// The totals that an adjustment's response and an audit share.
    pub fn totals(&self) -> serde_json::Value {
        let gross = self.sum(|action| action.amount);
        let reported = self.sum(|action| action.adjustments.values().map(|own| own.amount).sum());
        let refunded = self.sum(|action| action.verified(|kind| *kind != AdjustmentType::Makegood));
        let mode = self.plan.budget.accounting_mode.as_ref();
        serde_json::json!({
            "accounting_mode": mode.map_or("gross_commitment", |mode| mode.as_str()),
            "gross_committed": self.major(gross),
            "adjustments_reported": self.major(reported),
            "adjustments_verified": self.major(self.sum(|action| action.verified(|_| true))),
            "net_cost": self.major(gross - refunded),
            "headroom_restored": self.major(gross - self.committed()),
            "ledger_committed": self.major(self.committed()),
            "net_committed": self.major(self.committed()),
        })
    }
}

fn no_plan() -> Error {
    Error::new(ErrorCode::PlanNotFound, "no such plan").at("/plan_id")
}

pub fn no_action() -> Error {
    forbidden("this governance_context is not of this plan or caller").at("/governance_context")
}
