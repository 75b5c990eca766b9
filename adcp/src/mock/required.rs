//! Reads the members that a request's body must have, or refuses the request.

use serde_json::Value;

use super::answer::{Outcome, ensure, error, invalid};

/// A string member that the request must have.
pub(super) fn need_text<'a>(body: &'a Value, key: &str) -> Outcome<&'a str> {
    body[key].as_str().ok_or_else(|| invalid(format!("Send {key} as a string.")))
}

/// A string member that the request must have, and not empty.
pub(super) fn need_filled<'a>(body: &'a Value, key: &str) -> Outcome<&'a str> {
    let text = need_text(body, key)?;
    ensure(!text.is_empty(), &format!("{key} is empty.")).map(|()| text)
}

/// String members that the request must have.
pub(super) fn need_texts(body: &Value, keys: &[&str]) -> Outcome<()> {
    keys.iter().try_for_each(|key| need_text(body, key).map(drop))
}

/// A number that the request must have.
pub(super) fn need_number(body: &Value, key: &str) -> Outcome<f64> {
    body[key].as_f64().ok_or_else(|| invalid(format!("Send {key} as a number.")))
}

/// An array that must hold something, or else the error is `empty_KEY`.
pub(super) fn need_items<'a>(body: &'a Value, key: &str) -> Outcome<&'a [Value]> {
    let items = body[key].as_array().filter(|items| !items.is_empty()).map(Vec::as_slice);
    let message = || format!("Send {key} as an array with at least one item.");
    items.ok_or_else(|| error(400, &format!("empty_{key}"), message()))
}

/// A member that must be one of `choices`, or else the error is `code`.
pub(super) fn need_choice<'a>(
    body: &'a Value,
    key: &str,
    choices: &[&str],
    code: &str,
) -> Outcome<&'a str> {
    let chosen = body[key].as_str().filter(|text| choices.contains(text));
    chosen.ok_or_else(|| error(400, code, format!("Choose {key} from {}.", choices.join(", "))))
}
