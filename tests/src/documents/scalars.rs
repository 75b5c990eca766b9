//! Random strings and numbers.

use fastrand::Rng;
use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::{Value, json};

use super::layers::Place;

/// One of the values that every `const` and `enum` among `layers` allows, if there is any such.
pub(super) fn listed(layers: &[Place<'_>], rng: &mut Rng) -> Option<Value> {
    let lists = layers.iter().filter_map(|layer| {
        let only = layer.schema.get("const").map(std::slice::from_ref);
        only.or_else(|| layer.schema["enum"].as_array().map(Vec::as_slice))
    });
    let lists: Vec<_> = lists.collect();
    let shared =
        lists.first()?.iter().filter(|value| lists.iter().all(|list| list.contains(value)));
    rng.choice(shared.collect::<Vec<_>>()).cloned()
}

/// The tightest of the limits that `keyword` sets.
pub(super) fn bound(
    layers: &[Place<'_>],
    keyword: &str,
    tighter: fn(f64, f64) -> f64,
) -> Option<f64> {
    layers.iter().filter_map(|layer| layer.schema[keyword].as_f64()).reduce(tighter)
}

pub(super) fn of_kind(kind: &str, layers: &[Place<'_>], rng: &mut Rng) -> Value {
    let limit = |keyword, tighter| bound(layers, keyword, tighter);
    let least = limit("minimum", f64::max).or(limit("exclusiveMinimum", f64::max)).unwrap_or(-5.0);
    let most = limit("maximum", f64::min).or(limit("exclusiveMaximum", f64::min));
    let number = least + rng.f64() * (most.unwrap_or(least + 5000.0) - least);
    match kind {
        "string" => text(layers, rng).into(),
        "number" => json!(number),
        "integer" => json!(number.round() as i64),
        "boolean" => rng.bool().into(),
        _ => Value::Null,
    }
}

fn text(layers: &[Place<'_>], rng: &mut Rng) -> String {
    let stated = |keyword| layers.iter().find_map(|layer| layer.schema[keyword].as_str());
    let pattern = match (stated("format"), stated("pattern")) {
        (Some("date-time"), _) => r"20[3-9]\d-0[1-9]-1\dT1\d:[0-5]\d:00(\.50)?(Z|\+09:00|-00:30)",
        (Some("date"), _) => r"20[3-9]\d-0[1-9]-1\d",
        (Some("uuid"), _) => "[0-9a-f]{8}-0000-4000-8000-[0-9A-F]{12}",
        (Some("email"), _) => r"[a-z]{3}@[a-z]{4}\.example",
        (Some("uri" | "uri-template"), Some(own)) if rng.bool() => own,
        (Some("uri" | "uri-template"), _) => {
            r"https://[a-zA-Z]{4}\.example(:443)?(/|/%7e[a-z]{2})?"
        }
        (_, Some(own)) => own,
        (Some("hostname"), _) => r"[a-z]{4}\.example",
        _ => {
            let least = bound(layers, "minLength", f64::max).unwrap_or(1.0) as usize;
            let most = bound(layers, "maxLength", f64::min).unwrap_or(f64::MAX) as usize;
            let letters: Vec<_> = "abcdefghijKLM 019_\"\\\né😀".chars().collect();
            let length = (least + rng.usize(..8)).min(most);
            return (0..length).filter_map(|_| rng.choice(&letters)).collect();
        }
    };
    let least = bound(layers, "minLength", f64::max).unwrap_or(0.0) as usize;
    spell(pattern, 3.max(least as u32 + 1), least as u32, rng)
}

/// A string that matches `pattern`, unless a lookahead forbids it.
pub(super) fn matching(pattern: &str, rng: &mut Rng) -> String {
    spell(pattern, 3, 0, rng)
}

/// An open-ended repetition is taken from `least` to `most` more times than it must be.
fn spell(pattern: &str, most: u32, least: u32, rng: &mut Rng) -> String {
    // The parser knows no lookahead, so each becomes a group that is left out.
    let plain = pattern.replace("(?=", "(?<skip>").replace("(?!", "(?<skip>");
    let named: String = plain
        .split("(?<skip")
        .enumerate()
        .map(|(index, part)| match index {
            0 => part.to_owned(),
            _ => format!("(?<skip{index}{part}"),
        })
        .collect();
    let hir = regex_syntax::parse(&named).unwrap_or_else(|error| panic!("{pattern}: {error}"));
    let mut out = String::new();
    walk(&hir, &(least..=most), rng, &mut out);
    out
}

fn walk(hir: &Hir, spare: &std::ops::RangeInclusive<u32>, rng: &mut Rng, out: &mut String) {
    match hir.kind() {
        HirKind::Literal(literal) => out.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) => {
            let within = |letter: &char| {
                class.iter().any(|range| (range.start()..=range.end()).contains(letter))
            };
            out.extend(rng.choice((' '..='~').filter(within).collect::<Vec<_>>()));
        }
        HirKind::Repetition(repeat) => {
            let times = (repeat.min + rng.u32(spare.clone())).min(repeat.max.unwrap_or(u32::MAX));
            let times = if repeat.max == Some(1) { rng.u32(repeat.min..=1) } else { times };
            (0..times).for_each(|_| walk(&repeat.sub, spare, rng, out));
        }
        HirKind::Capture(group) if group.name.is_none() => walk(&group.sub, spare, rng, out),
        HirKind::Concat(parts) => parts.iter().for_each(|part| walk(part, spare, rng, out)),
        HirKind::Alternation(arms) => walk(&arms[rng.usize(..arms.len())], spare, rng, out),
        _ => {}
    }
}
