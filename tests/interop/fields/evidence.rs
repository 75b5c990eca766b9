//! What could be seen of one request from outside, and how that differs from another's.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value;

/// The `response`, the `upstream`'s `writes` and `parameters`, the staff's `tickets`, and `later` reads.
#[derive(Clone, Default)]
pub struct Observation(pub Value);

/// An error, whether it failed the request or one item of it.
pub struct Refusal {
    pub code: String,
    /// The fields that it names, without indexes.
    pub paths: Vec<String>,
    pub message: String,
}

/// The scalars and empty lists in a value, each by its pointer.
pub type Scalars = BTreeMap<String, Value>;

pub fn scalars(value: &Value) -> Scalars {
    let mut found = Scalars::new();
    visit(value, "", &mut |pointer, value| {
        let is_scalar = value.as_array().map_or(!value.is_object(), Vec::is_empty);
        if is_scalar && !value.is_null() && !is_the_clock(value) {
            found.insert(pointer.to_owned(), value.clone());
        }
    });
    found
}

fn visit<'a>(value: &'a Value, pointer: &str, each: &mut impl FnMut(&str, &'a Value)) {
    each(pointer, value);
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        visit(item, &format!("{pointer}/{index}"), each);
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        visit(field, &format!("{pointer}/{name}"), each);
    }
}

/// Whether a value is a time that follows from the clock. The sweep sends midnights and far years.
fn is_the_clock(value: &Value) -> bool {
    let time = value.as_str().and_then(|text| text.parse::<Timestamp>().ok());
    time.is_some_and(|time| {
        let days_away = (time.as_second() - Timestamp::now().as_second()).abs() / 86_400;
        time.as_second() % 86_400 != 0 && days_away < 400
    })
}

/// A pointer or an error's `field` without its indexes, as in `packages.bid_price`.
pub fn path(pointer: &str) -> String {
    let steps = pointer.split(['/', '.', '[', ']']);
    steps.filter(|step| !step.chars().all(char::is_numeric)).collect::<Vec<_>>().join(".")
}

impl Observation {
    pub fn failed(&self) -> bool {
        self.0["response"].get("adcp_error").is_some()
    }

    pub fn wrote(&self) -> bool {
        self.0["upstream"]["writes"].get(0).is_some()
    }

    pub fn refusals(&self) -> Vec<Refusal> {
        let mut found = Vec::new();
        visit(&self.0["response"], "", &mut |_, error| {
            let (Some(code), Some(message)) = (error["code"].as_str(), error["message"].as_str())
            else {
                return;
            };
            let issues = error["issues"].as_array().into_iter().flatten();
            let places = issues.map(|issue| &issue["pointer"]).chain([&error["field"]]);
            let paths = places.filter_map(Value::as_str).map(path).collect();
            found.push(Refusal { code: code.to_owned(), paths, message: message.to_owned() });
        });
        found
    }

    /// How many items the lists at a path without indexes have.
    pub fn count(&self, list: &str) -> usize {
        let mut count = 0;
        visit(&self.0, "", &mut |pointer, value| {
            if let Some(items) = value.as_array().filter(|_| path(pointer) == list) {
                count += items.len();
            }
        });
        count
    }

    /// Each pointer at which `other` differs, with this one's value there, or null if it has none.
    pub fn changes(&self, other: &Observation, noise: &BTreeSet<String>) -> Scalars {
        let (mut ours, theirs) = (scalars(&self.0), scalars(&other.0));
        for pointer in theirs.keys() {
            ours.entry(pointer.clone()).or_default();
        }
        ours.retain(|pointer, value| {
            !noise.contains(pointer) && theirs.get(pointer) != Some(value)
        });
        ours
    }
}

/// Whether a scalar that was found holds the one that was sent as the field `name`.
pub fn holds((pointer, found): (&String, &Value), sent: &Value, name: &str) -> bool {
    match (found, sent) {
        (Value::String(found), Value::String(sent)) => found.contains(sent),
        (_, Value::Bool(_)) if !pointer.split('/').any(|step| step == name) => false,
        (Value::String(found), _) => found.parse::<Value>().is_ok_and(|found| found == *sent),
        (Value::Number(found), Value::Number(sent)) => found.as_f64() == sent.as_f64(),
        _ => found == sent,
    }
}
