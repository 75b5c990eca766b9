//! Seeded damage to documents, for tests of what refuses them.

use adcp::types::json::push_pointer;
use fastrand::Rng;
use serde_json::{Value, json};

/// A copy of `document` with one value replaced, removed, repeated, added or moved.
pub fn value(document: &Value, rng: &mut Rng) -> Value {
    let mut places = Vec::new();
    pointers(document, &mut String::new(), &mut places);
    let pick = |rng: &mut Rng| places[rng.usize(..places.len())].as_str();
    let other = document.pointer(pick(rng)).expect("it was just listed").clone();
    let mut damaged = document.clone();
    let target = damaged.pointer_mut(pick(rng)).expect("it was just listed");
    match (rng.u8(..4), &mut *target) {
        (0 | 1, Value::Object(members)) if !members.is_empty() => {
            let key = members.keys().nth(rng.usize(..members.len())).cloned();
            members.shift_remove(&key.expect("it is in range"));
        }
        (2, Value::Object(members)) => {
            let key = pick(rng).rsplit('/').next().unwrap_or_default();
            members.insert(key.to_owned(), other);
        }
        (0, Value::Array(items)) => items.clear(),
        (1, Value::Array(items)) => items.extend(items.first().cloned()),
        (0, Value::String(text)) => text.push_str([" ", "x", "-", "%", "é", "/"][rng.usize(..6)]),
        (1, Value::String(text)) => _ = text.pop(),
        (2, Value::String(text)) => *text = text.to_uppercase().repeat(rng.usize(1..3)),
        (0 | 1, Value::Number(number)) => {
            let number = number.as_f64().unwrap_or_default();
            *target = json!([-number, number + 0.5, number * 1e6, 0.0, -1.0][rng.usize(..5)]);
        }
        _ => {
            let odd = [json!(null), json!(true), json!(7), json!(""), json!([]), json!({}), other];
            *target = odd[rng.usize(..odd.len())].clone();
        }
    }
    damaged
}

fn pointers(value: &Value, at: &mut String, all: &mut Vec<String>) {
    all.push(at.clone());
    let inner: Vec<(String, &Value)> = match value {
        Value::Object(members) => members.iter().map(|(key, value)| (key.clone(), value)).collect(),
        Value::Array(items) => (0..).map(|index: u32| index.to_string()).zip(items).collect(),
        _ => return,
    };
    for (step, value) in inner {
        let length = at.len();
        push_pointer(at, &step);
        pointers(value, at, all);
        at.truncate(length);
    }
}

/// Changes, cuts, repeats or inserts a few bytes of JSON text.
pub fn bytes(text: &mut Vec<u8>, rng: &mut Rng) {
    const PIECES: &[&str] = &[
        "\"",
        "\\",
        "\\u",
        "\\ud83d",
        "\\u0000",
        "{",
        "}",
        "[",
        "]",
        ",",
        ":",
        "-",
        "0",
        ".",
        "e999",
        "null",
        "\u{FEFF}",
        "\r\n",
        "\u{10FFFF}",
        "18446744073709551616",
        "\"a\":1,",
    ];
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=text.len());
        let span = start..text.len().min(start + rng.usize(..24));
        match rng.u8(..8) {
            0 => text.truncate(start),
            1 | 2 => _ = text.drain(span),
            3 => _ = text.splice(start..start, text[span].to_vec()),
            4 => text.insert(start, rng.u8(..)),
            5 => _ = text.splice(start..start, std::iter::repeat_n(b'[', rng.usize(..300))),
            _ => _ = text.splice(start..start, PIECES[rng.usize(..PIECES.len())].bytes()),
        }
    }
}
