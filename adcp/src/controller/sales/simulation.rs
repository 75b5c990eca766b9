//! `simulate_delivery` and `simulate_budget_spend`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{purge, vendor_metrics};
use crate::Result;
use crate::controller::json::{Object, number};
use crate::controller::{Refusal, text};
use crate::domain::buy::BuyRecord;
use crate::server::Call;
use crate::services::sales::current;
use crate::services::sales::ledger::Ledger;
use crate::store::Table;
use crate::types::json::Node;
use crate::types::{OptimizationGoal, OptimizationGoalEventTarget as Target};

/// The figures that add up.
pub(super) const COUNTERS: [&str; 9] = [
    "impressions",
    "clicks",
    "views",
    "completed_views",
    "plays",
    "conversions",
    "conversion_value",
    "commissionable_value",
    "spend",
];

/// The figures of which the latest holds.
pub(super) const GAUGES: [&str; 7] = [
    "reach",
    "frequency",
    "reach_unit",
    "reach_window",
    "viewability",
    "dooh_metrics",
    "vendor_metric_values",
];

/// How final the figures are.
pub(super) const FINALITY: [&str; 3] = ["is_final", "finalized_at", "measurement_window"];

/// Ratios, each with its numerator and denominator.
const RATIOS: [(&str, &str, &str); 5] = [
    ("ctr", "clicks", "impressions"),
    ("completion_rate", "completed_views", "impressions"),
    ("cost_per_click", "spend", "clicks"),
    ("cost_per_acquisition", "spend", "conversions"),
    ("roas", "conversion_value", "spend"),
];

/// What a conversion is worth, in the buy's currency, where a simulation must have a value and gives none.
const CONVERSION_VALUE: f64 = 100.0;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Simulated {
    /// The counters of each `delivery_date`. Those with none are under the empty date.
    days: BTreeMap<String, Value>,
    pub latest: Value,
}

impl Simulated {
    /// The counters within a range of dates, whose end is not included.
    pub fn counters(&self, range: &Value) -> Value {
        let within = |day: &str| {
            day.is_empty()
                || (day >= range.word("start_date")
                    && (!range.has("end_date") || day < range.word("end_date")))
        };
        let mut sum = json!({});
        self.days
            .iter()
            .filter(|(day, _)| within(day))
            .for_each(|(_, counters)| add_counters(&mut sum, counters));
        sum
    }
}

pub(super) fn table(call: Call<'_>) -> Table<'_, Simulated> {
    crate::controller::table(call, "simulated_delivery")
}

pub(super) fn add_counters(sum: &mut Value, more: &Value) {
    for (key, amount) in COUNTERS.into_iter().filter_map(|key| Some((key, more.amount(key)?))) {
        sum.set(key, number(sum.amount(key).unwrap_or_default() + amount));
    }
    for (key, above, below) in RATIOS.into_iter().filter(|(_, above, _)| more.has(above)) {
        if let Some((above, below)) =
            sum.amount(above).zip(sum.amount(below).filter(|below| *below > 0.0))
        {
            let ratio = above / below;
            sum.set(
                key,
                number(if matches!(key, "ctr" | "completion_rate") {
                    ratio.min(1.0)
                } else {
                    ratio
                }),
            );
        }
    }
}

/// The buy that a scenario names. One that was made elsewhere is entered in the ledger.
async fn named(params: Node<'_>, call: Call<'_>) -> Result<BuyRecord, Refusal> {
    let id = text(params, "media_buy_id")?;
    let buy = if purge::is_purged(call, id).await? { None } else { current(call, id).await? };
    let buy = buy.ok_or_else(|| Refusal::not_found("media buy"))?;
    Ok(Ledger::of(call).update(&buy, |_| Ok(())).await?)
}

/// Whether a package of the buy optimizes for the value of its conversions.
fn seeks_value(buy: &BuyRecord) -> bool {
    let mut goals = buy.packages.iter().flat_map(|own| &own.package.optimization_goals).flatten();
    goals.any(|goal| {
        let OptimizationGoal::Event(goal) = goal else { return false };
        matches!(goal.target.as_deref(), Some(Target::PerAdSpend(_) | Target::MaximizeValue(_)))
    })
}

pub(super) async fn simulate_delivery(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let (buy, mut given) = (named(params, call).await?, params.to_value());
    let simulated = given.except(&["media_buy_id"]);
    let spent = given.unset("reported_spend").unwrap_or_default();
    if spent.has("currency") && buy.currency().is_some_and(|own| spent["currency"] != own) {
        return Err(Refusal::invalid_params(
            "`params.reported_spend` must be in the buy's currency",
        ));
    }
    if given.has(field!(DeliveryMetrics.dooh_metrics)) && buy.packages.len() > 1 {
        return Err(Refusal::invalid_params("`params.dooh_metrics` needs a buy of one package"));
    }
    given.set("spend", spent["amount"].clone());
    if let Some(count) = given.amount("conversions").filter(|_| seeks_value(&buy)) {
        given.fill(&json!({ "conversion_value": number(count * CONVERSION_VALUE) }));
    }
    let of_vendors = vendor_metrics::by_package(&given, &buy)?;
    let (figures, finality) =
        (given.only(&[&COUNTERS[..], &GAUGES].concat()), given.only(&FINALITY));
    crate::controller::fixtures::conforms(&figures, "core/delivery-metrics.json")?;
    let well_typed = |(key, value): (&String, &Value)| match key.as_str() {
        "is_final" => value.is_boolean(),
        "finalized_at" => given.instant(key).is_some(),
        _ => value.is_string(),
    };
    if !finality.entries().all(well_typed) {
        return Err(Refusal::invalid_params(
            "is_final must be a boolean, finalized_at a time and measurement_window a string",
        ));
    }
    let add = |stored: Option<Simulated>| {
        let mut stored = stored.unwrap_or_default();
        add_counters(
            stored.days.entry(given.word("delivery_date").to_owned()).or_default(),
            &figures,
        );
        vendor_metrics::keep(&mut stored.latest, &of_vendors, &given["measurement_window"]);
        stored.latest.patch(&given.only(&[&GAUGES[..], &FINALITY].concat()));
        if stored.latest["is_final"] != true {
            stored.latest.unset("finalized_at");
        }
        Ok(stored)
    };
    let stored = table(call).update(buy.id(), add).await?;
    let mut cumulative = stored.counters(&Value::Null).only(&COUNTERS);
    if let Some(amount) = cumulative.unset("spend") {
        cumulative.set("reported_spend", json!({ "amount": amount, "currency": buy.currency() }));
    }
    cumulative.fill(&stored.latest.only(&GAUGES));
    Ok(json!({ "simulated": simulated, "cumulative": cumulative }))
}

pub(super) async fn simulate_budget_spend(
    params: Node<'_>,
    call: Call<'_>,
) -> Result<Value, Refusal> {
    if params.get("media_buy_id").is_none() {
        return Err(Refusal::invalid_params(
            "only a media buy has a budget here; send `params.media_buy_id`",
        ));
    }
    let (buy, percentage) =
        (named(params, call).await?, params.to_value().amount("spend_percentage"));
    let percentage = percentage
        .ok_or_else(|| Refusal::invalid_params("`params.spend_percentage` must be a number"))?;
    let budget = Some(buy.state.total_budget).filter(|budget| *budget > 0.0);
    let budget = budget.ok_or_else(|| Refusal::invalid_params("the buy has no budget"))?;
    let spent = number(budget * percentage / 100.0);
    let set = |stored: Option<Simulated>| {
        let mut stored = stored.unwrap_or_default();
        stored.latest.set("budget_spent", spent.clone());
        Ok(stored)
    };
    table(call).update(buy.id(), set).await?;
    let money = |amount: Value| json!({ "amount": amount, "currency": buy.currency() });
    Ok(
        json!({ "simulated": { "spend_percentage": number(percentage), "computed_spend": money(spent), "budget": money(number(budget)) } }),
    )
}

/// Drops what was simulated for a buy.
pub(super) async fn forget(call: Call<'_>, id: &str) -> Result<()> {
    table(call).delete(id).await
}
