//! The seven platforms. Each is a table of routes over a fixture.

pub(super) mod ad_server;
mod ad_tags;
pub(super) mod auction;
pub(super) mod conversations;
mod dice;
mod estimates;
mod forecast;
pub(super) mod guaranteed;
mod inventory;
pub(super) mod oauth;
mod proposals;
pub(super) mod signals;
pub(super) mod social;
pub(super) mod templates;

use serde_json::Value;

use super::js;

/// The `generated_at` of every made-up forecast, so that the same question gets the same answer.
const FORECAST_TIME: &str = "2026-04-01T00:00:00.000Z";

/// Targeting as it seeds a forecast: text as it is, and anything else as sorted JSON.
fn targeting_seed(targeting: &Value) -> Value {
    match targeting {
        Value::Null | Value::String(_) => targeting.clone(),
        other => js::sorted(other).into(),
    }
}

/// A flight as it seeds a forecast. The official mock hashes the word `undefined` for a missing date.
fn flight_seed(flight: &Value) -> String {
    let [end, start] = [&flight["end"], &flight["start"]]
        .map(|date| if date.is_string() { js::stringify(date) } else { "undefined".into() });
    format!(r#"{{"end":{end},"start":{start}}}"#)
}

/// Whether a conversion event has its name and time.
fn is_event(event: &Value) -> bool {
    event["event_name"].is_string() && event["event_time"].is_number()
}
