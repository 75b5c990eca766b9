//! Shows simulated delivery in a buy's report.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::simulation::{COUNTERS, FINALITY, GAUGES, add_counters, table};
use super::vendor_metrics;
use crate::Result;
use crate::controller::json::{Object, number};
use crate::domain::buy::{BuyRecord, PackageRecord};
use crate::server::Call;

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
    let claim = pointer!(
        GetAdcpCapabilitiesResponse.media_buy.conversion_tracking.per_creative_attribution
    );
    let names_creatives = call.engine.registry.capability(claim).is_some_and(|own| *own == true);
    let mut weighed = 0.0;
    for package in &buy.packages {
        let (id, from) = (package.package.package_id.as_str(), weighed / whole);
        weighed += weight(package);
        let share = portion(&counters, from, weighed / whole);
        let at = lines.get(id).copied().unwrap_or_else(|| {
            let blank = json!({ "package_id": id, "spend": 0, "pricing_model": "cpm", "rate": 0, "currency": buy.currency() });
            row.append("by_package", blank);
            row.list("by_package").len() - 1
        });
        let line = &mut row["by_package"][at];
        add_counters(line, &share);
        if names_creatives {
            add_to_creatives(line, package, &share);
        }
        line.patch(&latest.only(&FINALITY));
        if buy.packages.len() == 1 {
            line.patch(&latest.only(&GAUGES));
        }
        line.fill(&json!({ "vendor_metric_values": latest[vendor_metrics::VALUES][id] }));
    }
    Ok(true)
}

/// The part of the counters between two fractions of the whole. Adjacent parts add up exactly.
fn portion(counters: &Value, from: f64, to: f64) -> Value {
    let mut share = json!({});
    for (key, amount) in counters.entries().filter_map(|(key, own)| Some((key, own.as_f64()?))) {
        let unit = if key == "spend" || key.ends_with("_value") { 100.0 } else { 1.0 };
        let upto =
            |part: f64| if part < 1.0 { (amount * part * unit).round() / unit } else { amount };
        share.set(key, number(upto(to) - upto(from)));
    }
    share
}

/// Divides a package's share evenly among its creatives.
fn add_to_creatives(line: &mut Value, package: &PackageRecord, share: &Value) {
    let assigned = package.package.creative_assignments.as_deref().unwrap_or_default();
    let fraction = |index: usize| index as f64 / assigned.len() as f64;
    for (index, assignment) in assigned.iter().enumerate() {
        let id = assignment.creative_id.as_str();
        let known = line.list("by_creative").iter().position(|own| own["creative_id"] == id);
        let at = known.unwrap_or_else(|| {
            line.append("by_creative", json!({ "creative_id": id, "impressions": 0, "spend": 0 }));
            line.list("by_creative").len() - 1
        });
        let part = portion(share, fraction(index), fraction(index + 1));
        add_counters(&mut line["by_creative"][at], &part);
    }
}
