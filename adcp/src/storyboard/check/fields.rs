//! Checks on the members of an answer.

use serde_json::{Value, json};

use super::Evidence;
use crate::storyboard::report::Outcome;
use crate::storyboard::value::{Path, among, items, same};

const TASK_STATUSES: [&str; 9] = [
    "submitted",
    "working",
    "input-required",
    "completed",
    "canceled",
    "failed",
    "rejected",
    "auth-required",
    "unknown",
];

/// Judges the one value at the check's path.
fn one(
    on: &Evidence<'_>,
    expected: impl Into<Value>,
    holds: impl FnOnce(Option<&Value>) -> bool,
) -> Outcome {
    if on.path().has_wildcard() {
        return Outcome::of(
            false,
            "a path to one value; `field_contains` takes `[*]`",
            on.path().0,
        );
    }
    let found = on.path().value_or_length(&on.seen.data);
    Outcome::of(holds(found.as_ref()), expected, found)
}

pub(super) fn present(on: &Evidence<'_>) -> Outcome {
    one(on, "a value", |found| found.is_some_and(|found| !found.is_null()))
}

/// The list and the field of a path such as `products[*].name`.
pub(super) fn split_at_items(path: &str) -> Option<(Path<'_>, Path<'_>)> {
    let (list, field) = path.split_once("[*].")?;
    let (list, field) = (Path(list), Path(field));
    (!field.0.is_empty() && !list.has_wildcard() && !field.has_wildcard()).then_some((list, field))
}

pub(super) fn all_present(on: &Evidence<'_>) -> Outcome {
    let path = on.path().0;
    let Some((list, field)) = split_at_items(path) else {
        return Outcome::of(false, "a path with one `[*]`", path);
    };
    let listed = match list.present(&on.seen.data) {
        Some(Value::Array(listed)) if !listed.is_empty() => listed,
        None | Some(Value::Array(_)) => return Outcome::moot("there are no items to inspect"),
        Some(other) => return Outcome::of(false, "array", other.clone()),
    };
    let lacking = listed.iter().enumerate().filter(|(_, item)| field.present(item).is_none());
    let pointers: Vec<_> = lacking
        .take(100)
        .map(|(at, _)| format!("{}/{at}{}", list.pointer(), field.pointer()))
        .collect();
    Outcome::of(pointers.is_empty(), path, pointers)
}

pub(super) fn absent(on: &Evidence<'_>) -> Outcome {
    one(on, Value::Null, |found| found.is_none_or(Value::is_null))
}

pub(super) fn value(on: &Evidence<'_>) -> Outcome {
    one(on, on.expected(), |found| found.is_some_and(|found| among(found, &on.wanted)))
}

pub(super) fn value_or_absent(on: &Evidence<'_>) -> Outcome {
    // Beside `media_buy_status`, `status` is the task's, and the buy's older `status` is absent.
    let data = &on.seen.data;
    let is_of_task = on.check.check == "field_value_or_absent"
        && on.path().0 == "status"
        && data.get("media_buy_status").is_some()
        && TASK_STATUSES.iter().any(|status| data["status"] == *status);
    one(on, on.expected(), |found| is_of_task || found.is_none_or(|found| among(found, &on.wanted)))
}

pub(super) fn pattern(on: &Evidence<'_>) -> Outcome {
    let pattern = on.check.pattern.as_deref().unwrap_or_default();
    let matches =
        |text: &str| regex::Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(text));
    one(on, json!({ "pattern": pattern }), |found| {
        found.and_then(Value::as_str).is_some_and(matches)
    })
}

/// Whether `found` has all that `wanted` has. Each wanted item of a list takes an item of its own.
fn covers(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        (Value::Object(found), Value::Object(wanted)) => wanted
            .iter()
            .all(|(key, wanted)| found.get(key).is_some_and(|found| covers(found, wanted))),
        (Value::Array(found), Value::Array(wanted)) if !wanted.is_empty() => {
            let mut free: Vec<_> = found.iter().collect();
            wanted.iter().all(|wanted| {
                free.iter()
                    .position(|found| covers(found, wanted))
                    .map(|at| free.remove(at))
                    .is_some()
            })
        }
        _ => same(found, wanted),
    }
}

pub(super) fn contains(on: &Evidence<'_>) -> Outcome {
    let found = on.path().all(&on.seen.data);
    let holds = found.iter().any(|found| on.wanted.iter().any(|wanted| covers(found, wanted)));
    Outcome::of(holds, on.expected(), found.into_iter().take(100).cloned().collect::<Value>())
}

pub(super) fn length(on: &Evidence<'_>) -> Outcome {
    let found = on.path().get(&on.seen.data);
    let Some(length) = found.and_then(Value::as_array).map(Vec::len) else {
        return Outcome::of(false, "array", found.cloned());
    };
    let (min, max) = (on.check.min, on.check.max);
    if on.wanted.is_empty() {
        let holds = (min.unwrap_or(0)..=max.unwrap_or(usize::MAX)).contains(&length);
        return Outcome::of(holds, json!({ "min": min, "max": max }), length);
    }
    Outcome::of(among(&length.into(), &on.wanted), on.expected(), length)
}

/// Judges against the context value that the check names, or else its `value`.
fn against(on: &Evidence<'_>, judge: impl FnOnce(&Value) -> Outcome) -> Outcome {
    match &on.check.context_key {
        Some(key) => on.turn.context.get(key).map_or_else(
            || {
                Outcome::NotApplicable(format!(
                    "context_key_absent: no earlier step gave `{key}` a value"
                ))
            },
            judge,
        ),
        None => judge(&on.expected()),
    }
}

pub(super) fn compare(on: &Evidence<'_>, relation: &str, holds: fn(&f64, &f64) -> bool) -> Outcome {
    against(on, |bound| {
        one(on, format!("a number {relation} {bound}"), |found| {
            found
                .and_then(Value::as_f64)
                .zip(bound.as_f64())
                .is_some_and(|(found, bound)| holds(&found, &bound))
        })
    })
}

pub(super) fn equals_context(on: &Evidence<'_>) -> Outcome {
    against(on, |kept| one(on, kept.clone(), |found| found.is_some_and(|found| same(found, kept))))
}

pub(super) fn in_context(on: &Evidence<'_>) -> Outcome {
    against(on, |kept| {
        one(on, kept.clone(), |found| found.is_some_and(|found| among(found, items(kept))))
    })
}

pub(super) fn all_in_context(on: &Evidence<'_>) -> Outcome {
    against(on, |kept| {
        let strays =
            on.path().all(&on.seen.data).into_iter().filter(|found| !among(found, items(kept)));
        let strays: Vec<_> = strays.take(100).cloned().collect();
        Outcome::of(kept.is_array() && strays.is_empty(), kept.clone(), strays)
    })
}

/// Judges the values at the path in each successful answer of a parallel dispatch, and how many differ.
fn across(
    on: &Evidence<'_>,
    expected: Value,
    holds: impl FnOnce(&[Value], usize) -> bool,
) -> Outcome {
    if on.seen.others.is_empty() {
        return Outcome::moot("the step has no `parallel_dispatch`");
    }
    let answers = std::iter::once(on.seen).chain(&on.seen.others).filter(|seen| seen.ok);
    let found: Vec<_> =
        answers.map(|seen| on.path().value_or_length(&seen.data).unwrap_or_default()).collect();
    let distinct = found
        .iter()
        .enumerate()
        .filter(|(at, value)| !value.is_null() && !among(value, &found[..*at]))
        .count();
    Outcome::of(
        holds(&found, distinct),
        expected,
        json!({ "observed_cardinality": distinct, "observed_values": found }),
    )
}

pub(super) fn equal_across(on: &Evidence<'_>) -> Outcome {
    across(on, "the same value in every answer".into(), |found, distinct| {
        found.len() > 1 && distinct == 1 && !found.contains(&Value::Null)
    })
}

pub(super) fn distinct_across(on: &Evidence<'_>) -> Outcome {
    across(on, json!({ "allowed_values": on.wanted }), |_, distinct| {
        among(&distinct.into(), &on.wanted)
    })
}
