//! What a plan allows. Each rule gives the findings that deny an action.

use adcp::prelude::*;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::ledger::{Action, Ledger};

/// The days over which commitments add up to a plan's threshold, so that splitting a buy does not avoid a review.
pub const WINDOW_DAYS: i64 = 30;

pub fn finding(
    category: &str,
    severity: EscalationSeverity,
    explanation: impl Into<String>,
) -> Value {
    json!({ "category_id": category, "severity": severity, "explanation": explanation.into() })
}

pub fn breach(category: &str, explanation: impl Into<String>) -> Value {
    finding(category, EscalationSeverity::Critical, explanation)
}

/// Where and when an action would run, as far as its request says.
#[derive(Default)]
pub struct Reach<'a> {
    /// Countries, or regions such as `US-NY`.
    pub countries: Vec<&'a str>,
    pub channels: Vec<&'a str>,
    pub times: Vec<Timestamp>,
}

pub fn reach(plan: &SyncPlansRequestPlan, seller: &str, reach: &Reach<'_>) -> Vec<Value> {
    let mut found = Vec::new();
    if plan
        .approved_sellers
        .value()
        .is_some_and(|all| !all.iter().any(|own| own.as_str() == seller))
    {
        found.push(breach("seller_compliance", "The seller is not one of the plan's."));
    }
    let is_outside = |place: &&&str| {
        let country = place.split('-').next().unwrap_or_default();
        plan.countries.as_ref().is_some_and(|all| !all.iter().any(|own| own == country))
    };
    if let Some(country) = reach.countries.iter().find(is_outside) {
        found.push(breach(
            "geo_compliance",
            format!("{country:.8} is outside the plan's countries."),
        ));
    }
    let allowed = plan.channels.as_ref().and_then(|own| own.allowed.as_ref());
    let is_barred = |channel: &&&str| {
        allowed.is_some_and(|all| !all.iter().any(|own| own.as_str() == **channel))
    };
    if let Some(channel) = reach.channels.iter().find(is_barred) {
        found.push(breach(
            "channel_compliance",
            format!("{channel:.40} is not one of the plan's channels."),
        ));
    }
    let flight = plan.flight.start.timestamp().ok().zip(plan.flight.end.timestamp().ok());
    if !reach
        .times
        .iter()
        .all(|time| flight.is_some_and(|(start, end)| (start..=end).contains(time)))
    {
        found.push(breach("flight_compliance", "The dates are outside the plan's flight."));
    }
    found
}

/// Whether `amount` more fits in the plan, and in the seller's share of it.
pub fn budget(ledger: &Ledger, seller: &str, amount: i64) -> Result<Vec<Value>> {
    let mut found = Vec::new();
    let (budget, remaining) = (&ledger.plan.budget, ledger.remaining()?);
    if amount > remaining {
        let (asked, left) = (ledger.major(amount), ledger.major(remaining));
        let why =
            format!("{asked} {} is more than the {left} that the plan has left.", budget.currency);
        found.push(breach("budget_authority", why));
    }
    let held = ledger.sum(|own| if own.intent.aud == seller { ledger.held_by(own) } else { 0 });
    if let Some(share) = budget.per_seller_max_pct
        && held + amount > ledger.limit(budget.total * share / 100.0)?
    {
        found
            .push(breach("budget_authority", format!("One seller may have {share}% of the plan.")));
    }
    Ok(found)
}

/// Whether a manager must approve `amount` more.
pub fn review(ledger: &Ledger, amount: i64) -> Result<Option<Value>> {
    let since = Timestamp::now().as_second() - WINDOW_DAYS * 24 * 3600;
    let counts = |own: &Action| !own.is_reviewed && own.intent.iat >= since;
    let unreviewed = ledger.sum(|own| if counts(own) { own.amount } else { 0 }) + amount;
    let threshold = ledger.plan.budget.reallocation_threshold.map(|own| ledger.limit(own));
    let mut policies = ledger.plan.custom_policies.iter().flatten();
    let is_needed = ledger.plan.human_review_required == Some(true)
        || policies.any(|own| own.requires_human_review == Some(true))
        || threshold.transpose()?.is_some_and(|threshold| unreviewed > threshold);
    let why = "A manager must approve this, by sending the check with ext.human_approval.";
    Ok(is_needed.then(|| breach("human_review", why)))
}
