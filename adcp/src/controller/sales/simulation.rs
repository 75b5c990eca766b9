//! `simulate_delivery` and `simulate_budget_spend`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Result;
use crate::controller::json::{Object, number};
use crate::controller::{Refusal, text};
use crate::domain::buy::{BuyRecord, PackageRecord};
use crate::server::Call;
use crate::services::sales::current;
use crate::services::sales::ledger::Ledger;
use crate::store::Table;
use crate::types::json::Node;

/// The figures that add up.
const COUNTERS: [&str; 9] = [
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
const GAUGES: [&str; 7] = [
    "reach",
    "frequency",
    "reach_unit",
    "reach_window",
    "viewability",
    "dooh_metrics",
    "vendor_metric_values",
];

/// How final the figures are.
const FINALITY: [&str; 3] = ["is_final", "finalized_at", "measurement_window"];

/// Ratios, each with its numerator and denominator.
const RATIOS: [(&str, &str, &str); 5] = [
    ("ctr", "clicks", "impressions"),
    ("completion_rate", "completed_views", "impressions"),
    ("cost_per_click", "spend", "clicks"),
    ("cost_per_acquisition", "spend", "conversions"),
    ("roas", "conversion_value", "spend"),
];

#[derive(Default, Serialize, Deserialize)]
struct Simulated {
    /// The counters of each `delivery_date`. Those with none are under the empty date.
    days: BTreeMap<String, Value>,
    latest: Value,
}

impl Simulated {
    /// The counters within a range of dates, whose end is not included.
    fn counters(&self, range: &Value) -> Value {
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

fn table(call: Call<'_>) -> Table<'_, Simulated> {
    crate::controller::table(call, "simulated_delivery")
}

fn add_counters(sum: &mut Value, more: &Value) {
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
    let buy = current(call, text(params, "media_buy_id")?)
        .await?
        .ok_or_else(|| Refusal::not_found("media buy"))?;
    Ok(Ledger::of(call).update(&buy, |_| Ok(())).await?)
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
    given.set("spend", spent["amount"].clone());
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
        stored.latest.patch(
            &given.only(&[&GAUGES[..], &FINALITY, &["vendor_metric_values_by_package"]].concat()),
        );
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

/// Adds what was simulated to a buy's delivery, shared among its packages by budget. Says whether there was any.
pub(super) async fn add(
    call: Call<'_>,
    buy: &BuyRecord,
    row: &mut Value,
    range: &Value,
) -> Result<bool> {
    let Some(simulated) = table(call).get(buy.id()).await? else { return Ok(false) };
    call.touched_overlay();
    let (mut counters, latest) = (simulated.counters(range).only(&COUNTERS), &simulated.latest);
    // A simulated level of budget spend is a floor under the spend that is reported.
    let reported = row["totals"].amount("spend").unwrap_or_default();
    if let Some(level) = latest
        .amount("budget_spent")
        .filter(|level| *level > reported + counters.amount("spend").unwrap_or_default())
    {
        counters.set("spend", number(level - reported));
    }
    add_counters(&mut row["totals"], &counters);
    row["totals"].patch(&latest.only(&GAUGES));
    row.patch(&latest.only(&["is_final", "finalized_at"]));
    let weight =
        |own: &PackageRecord| own.package.budget.unwrap_or_default().max(f64::MIN_POSITIVE);
    let whole = buy.packages.iter().map(weight).sum::<f64>();
    let lines: BTreeMap<String, usize> = row
        .list("by_package")
        .iter()
        .map(|line| line.word("package_id").to_owned())
        .zip(0..)
        .collect();
    let mut weighed = 0.0;
    for package in &buy.packages {
        let (id, from) = (package.package.package_id.as_str(), weighed / whole);
        weighed += weight(package);
        let mut share = json!({});
        for (key, amount) in
            counters.entries().filter_map(|(key, amount)| Some((key, amount.as_f64()?)))
        {
            let unit = if key == "spend" || key.ends_with("_value") { 100.0 } else { 1.0 };
            let upto =
                |part: f64| if part < 1.0 { (amount * part * unit).round() / unit } else { amount };
            share.set(key, number(upto(weighed / whole) - upto(from)));
        }
        let at = lines.get(id).copied().unwrap_or_else(|| {
            let blank = json!({ "package_id": id, "spend": 0, "pricing_model": "cpm", "rate": 0, "currency": buy.currency() });
            row.append("by_package", blank);
            row.list("by_package").len() - 1
        });
        let line = &mut row["by_package"][at];
        add_counters(line, &share);
        line.patch(&latest.only(&FINALITY));
        if buy.packages.len() == 1 {
            line.patch(&latest.only(&GAUGES));
        }
        line.fill(
            &json!({ "vendor_metric_values": latest["vendor_metric_values_by_package"][id] }),
        );
    }
    Ok(true)
}

/// Drops what was simulated for a buy.
pub(super) async fn forget(call: Call<'_>, id: &str) -> Result<()> {
    table(call).delete(id).await
}
