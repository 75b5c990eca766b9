//! What an earlier release says in other words.

use serde_json::{Value, json};

use crate::types::json::Node;
use crate::wire::{Version, status_in_3_0};

fn outcome_member(version: Version, tool: &str) -> Option<&'static str> {
    (version == Version::new(3, 0)).then(|| status_in_3_0(tool))?
}

/// Whether an answer means something else in `version` even though it is valid there.
pub(super) fn misleads(version: Version, tool: &str) -> bool {
    outcome_member(version, tool).is_some()
}

/// Adds the members that `version` wants and that follow from the answer or the request.
pub(super) fn answer(version: Version, tool: &str, request: Node<'_>, answer: &mut Value) {
    if let (Some(member), Value::Object(members)) = (outcome_member(version, tool), &mut *answer) {
        match members.get(member).cloned() {
            Some(outcome) => members.insert("status".into(), outcome),
            None => members.shift_remove("status"),
        };
    }
    match tool {
        "check_governance" => supply(answer, "plan_id", request.get("plan_id").map(Node::to_value)),
        "get_media_buy_delivery" => {
            let currency = sole_currency(answer);
            supply(answer, "currency", currency);
        }
        "get_adcp_capabilities" => {
            // A flag promises all languages, so support for only some cannot be said.
            let support = answer.pointer_mut("/media_buy/execution/targeting/language");
            if let Some(support) =
                support.filter(|support| **support == json!({ "supported": true }))
            {
                *support = true.into();
            }
        }
        "get_products" if version == Version::new(3, 0) => {
            for product in each(answer, "products") {
                let named = list(product, "format_options")
                    .iter()
                    .flat_map(|option| list(option, "v1_format_ref"));
                let named: Vec<Value> = named.cloned().collect();
                supply(product, "format_ids", (!named.is_empty()).then(|| named.into()));
            }
        }
        "get_signals" if version == Version::new(3, 0) => {
            for signal in each(answer, "signals") {
                let id = signal_id(&signal["signal_ref"]);
                supply(signal, "signal_id", id);
            }
        }
        _ => {}
    }
}

fn signal_id(reference: &Value) -> Option<Value> {
    let id = &reference["signal_id"];
    match reference["scope"].as_str()? {
        "data_provider" => Some(
            json!({ "source": "catalog", "data_provider_domain": reference["data_provider_domain"], "id": id }),
        ),
        "signal_source" => Some(
            json!({ "source": "agent", "agent_url": reference["signal_source_url"], "id": id }),
        ),
        _ => None,
    }
}

/// The one currency of a delivery report. With no figures at all, it is ISO 4217's "no currency".
fn sole_currency(report: &Value) -> Option<Value> {
    let buys = list(report, "media_buy_deliveries");
    let rows = buys.iter().flat_map(|buy| list(buy, "by_package").iter().chain([buy]));
    let mut stated = rows.filter_map(|row| row.get("currency"));
    match stated.next() {
        Some(first) => stated.all(|other| other == first).then(|| first.clone()),
        None => buys.is_empty().then(|| "XXX".into()),
    }
}

fn supply(object: &mut Value, key: &str, value: Option<Value>) {
    if let (Value::Object(members), Some(value)) = (object, value) {
        members.entry(key).or_insert(value);
    }
}

pub(super) fn list<'v>(object: &'v Value, key: &str) -> &'v [Value] {
    object[key].as_array().map_or(&[], Vec::as_slice)
}

fn each<'v>(object: &'v mut Value, key: &str) -> impl Iterator<Item = &'v mut Value> + use<'v> {
    object.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}
