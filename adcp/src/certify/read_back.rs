//! Compares a field that was sent with the media buy or the creative that is read back.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::probes::{Probe, is_within};
use crate::domain::terms::extension::{DIFFERENCES, EXTENSION};
use crate::types::{DateTime, MediaBuyStatus};

const PAUSED: &str = pointer!(UpdateMediaBuyRequest.paused);
const CANCELED: &str = pointer!(UpdateMediaBuyRequest.canceled);
const TOTAL: &str = pointer!(UpdateMediaBuyRequest.total_budget);
const NEW_PACKAGES: &str = pointer!(UpdateMediaBuyRequest.new_packages);
const BUDGET: &str = pointer!(UpdateMediaBuyRequest.packages.budget);
const ASSIGNED: &str = pointer!(UpdateMediaBuyRequest.packages.creative_assignments);
pub(super) const INLINE: &str = pointer!(UpdateMediaBuyRequest.packages.creatives);
const TARGETING: &str = pointer!(UpdateMediaBuyRequest.packages.targeting_overlay);

/// What a read says of a value.
#[derive(Debug, PartialEq)]
pub(super) enum Reading {
    Same,
    /// It has this instead, or `null` for nothing.
    Other(Value),
    /// It does not tell.
    Silent,
}

impl Reading {
    fn of(is_same: bool, found: &Value) -> Reading {
        if is_same { Reading::Same } else { Reading::Other(found.clone()) }
    }
}

/// What a media buy's `row` says of the value that was `sent`. A field that the upstream `reports` must be there.
pub(super) fn of_buy(probe: &Probe, sent: &Value, row: &Value, reports: &[String]) -> Reading {
    let (field, packages) = (probe.field.as_str(), &row[field!(MediaBuyState.packages)]);
    let status = &row[field!(MediaBuyState.status)];
    let currency = &row[field!(MediaBuyState.currency)];
    let found = row.pointer(&probe.place()).filter(|found| !found.is_null());
    if let Some(setting) = difference(field, &packages[0]) {
        return Reading::Other(setting.clone());
    }
    match (field, found) {
        (PAUSED, _) => match MediaBuyStatus::from(status.as_str().unwrap_or_default()) {
            MediaBuyStatus::Paused => Reading::of(*sent == true, status),
            MediaBuyStatus::Active => Reading::of(*sent == false, status),
            _ => Reading::Silent,
        },
        (CANCELED, _) => Reading::of(*status == MediaBuyStatus::Canceled.as_str(), status),
        (NEW_PACKAGES, _) => {
            let count = packages.as_array().map_or(0, Vec::len);
            Reading::of(count > 1, &json!({ field!(MediaBuyState.packages): count }))
        }
        (ASSIGNED | INLINE, _) => {
            let approvals = &packages[0][field!(PackageState.creative_approvals)];
            let ids = |list: &Value| -> Vec<Value> {
                let all = list.as_array().into_iter().flatten();
                all.map(|own| own[field!(CreativeAssignment.creative_id)].clone()).collect()
            };
            let placed = ids(approvals);
            match approvals.is_null() {
                true => Reading::Silent,
                false => {
                    Reading::of(covers(&placed.clone().into(), &ids(sent).into()), &placed.into())
                }
            }
        }
        (TOTAL, Some(_))
            if currency.is_string() && !covers(currency, &sent[field!(TotalBudget.currency)]) =>
        {
            Reading::Other(json!({ field!(TotalBudget.currency): currency }))
        }
        (TOTAL | BUDGET, Some(found)) => {
            let sent = sent.get(field!(TotalBudget.amount)).unwrap_or(sent).as_f64();
            // An ad server that books whole impressions is off by less than one unit of the currency.
            let is_near = |(sent, found): (f64, f64)| (sent - found).abs() < (sent / 1e4).max(1.0);
            Reading::of(sent.zip(found.as_f64()).is_some_and(is_near), found)
        }
        (_, Some(found)) => Reading::of(covers(found, sent), found),
        (_, None) => {
            // A handler's targeting is all that there is, unless it names the kinds that it reports.
            let has_targeting = packages[0][field!(PackageState.targeting_overlay)].is_object()
                && !reports.iter().any(|own| is_within(own, TARGETING));
            let is_reported = reports.iter().any(|own| own == field || is_within(field, own));
            match is_reported || (has_targeting && is_within(field, TARGETING)) {
                true => Reading::of(*sent == false, &Value::Null),
                false => Reading::Silent,
            }
        }
    }
}

/// The setting of the ad server's by which, as the agent says, a `field` of the package is not in force.
fn difference<'a>(field: &str, package: &'a Value) -> Option<&'a Value> {
    let field = if field == TOTAL { BUDGET } else { field };
    let all = package[field!(PackageState.ext)][EXTENSION][DIFFERENCES].as_array()?;
    let is_about = |own: &&Value| {
        let own = [pointer!(MediaBuyState.packages), own["field"].as_str().unwrap_or("?")].concat();
        field == own || is_within(field, &own)
    };
    all.iter().find(is_about).map(|own| &own["setting"])
}

/// What a listed creative's `row` says of the assets that were `sent`. An ad server names its slots as it likes,
/// so this looks for the address of each file.
pub(super) fn of_assets(sent: &Value, row: &Value) -> Reading {
    let Some(found) = row.get(field!(ListedCreative.assets)).filter(|own| own.is_object()) else {
        return Reading::Silent;
    };
    let addresses = |assets: &Value| -> Vec<Value> {
        let all = assets.as_object().into_iter().flat_map(|all| all.values());
        all.filter_map(|asset| asset.get(field!(ImageAsset.url)).cloned()).collect()
    };
    match (addresses(sent), addresses(found)) {
        (sent, _) if sent.is_empty() => Reading::Silent,
        (sent, kept) => Reading::of(sent.iter().all(|url| kept.contains(url)), &kept.into()),
    }
}

/// Whether `found` has all that was `sent`. A list's order does not matter, and times may be a minute apart.
fn covers(found: &Value, sent: &Value) -> bool {
    let instant = |text: &str| DateTime::from(text).timestamp().ok();
    let is_near =
        |(one, other): (Timestamp, Timestamp)| one.duration_since(other).abs().as_secs() <= 60;
    match (found, sent) {
        (Value::Object(found), Value::Object(sent)) => {
            sent.iter().all(|(name, sent)| found.get(name).is_some_and(|found| covers(found, sent)))
        }
        (Value::Array(found), Value::Array(sent)) => {
            found.len() == sent.len()
                && sent.iter().all(|sent| found.iter().any(|found| covers(found, sent)))
        }
        (Value::Number(found), Value::Number(sent)) => found
            .as_f64()
            .zip(sent.as_f64())
            .is_some_and(|(found, sent)| (found - sent).abs() < 0.005),
        (Value::String(found), Value::String(sent)) => {
            found == sent || instant(found).zip(instant(sent)).is_some_and(is_near)
        }
        _ => found == sent,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(field: &str, sent: Value, row: Value, reports: &[&str]) -> Reading {
        let reports: Vec<String> = reports.iter().map(|own| (*own).to_owned()).collect();
        of_buy(&Probe::of(field), &sent, &row, &reports)
    }

    #[test]
    fn a_missing_field_counts_only_if_the_upstream_reports_it() {
        let end = json!("2099-01-01T00:00:00Z");
        assert_eq!(read("/end_time", end.clone(), json!({}), &["/end"]), Reading::Silent);
        assert_eq!(read("/end_time", end, json!({}), &["/end_time"]), Reading::Other(Value::Null));
        let (geo, targeted) = (
            "/packages/targeting_overlay/geo_countries",
            json!({ "packages": [{ "targeting_overlay": {} }] }),
        );
        assert_eq!(read(geo, json!(["US"]), json!({ "packages": [{}] }), &[]), Reading::Silent);
        assert_eq!(read(geo, json!(["US"]), targeted, &[]), Reading::Other(Value::Null));
    }

    #[test]
    fn spelling_and_rounding_are_no_difference_but_an_hour_or_a_country_is() {
        let end = |found: &str| {
            read("/end_time", json!("2099-01-01T05:00:00Z"), json!({ "end_time": found }), &[])
        };
        assert_eq!(end("2098-12-31T23:59:59-05:00"), Reading::Same);
        assert_ne!(end("2099-01-01T06:00:00Z"), Reading::Same);
        let budget = |found: f64| {
            read("/packages/budget", json!(1000), json!({ "packages": [{ "budget": found }] }), &[])
        };
        assert_eq!(budget(999.996), Reading::Same);
        assert_ne!(budget(1001.0), Reading::Same);
        assert!(covers(&json!(["CA", "US"]), &json!(["US", "CA"])));
        assert!(!covers(&json!(["CA", "US", "GB"]), &json!(["US", "CA"])));
    }

    #[test]
    fn a_buy_that_has_not_begun_does_not_show_a_pause() {
        let paused = |status: &str| read("/paused", json!(true), json!({ "status": status }), &[]);
        assert_eq!(paused("paused"), Reading::Same);
        assert_eq!(paused("active"), Reading::Other(json!("active")));
        assert_eq!(paused("pending_start"), Reading::Silent);
    }
}
