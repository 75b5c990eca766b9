//! Reads the hard targeting that a brief states in so many words.
//!
//! It knows two forms, and leaves all other prose to the handler: "only in the US, CA and MX",
//! with ISO country codes, and "only to people ages 18 through 44".

use serde_json::{Value, json};

use crate::server::rules::values::Object;

/// The overlay that a brief insists on, or `null`.
pub(super) fn hard_targeting(brief: &str) -> Value {
    let mut overlay = Value::Null;
    if !brief.contains("only ") && !brief.contains("Only ") {
        return overlay;
    }
    for sentence in brief.split(['.', ';', '\n']) {
        let words: Vec<&str> =
            sentence.split([' ', ',', ':', '-', '–']).filter(|word| !word.is_empty()).collect();
        let mut clauses = words.split(|word| word.eq_ignore_ascii_case("only"));
        let mut before = clauses.next().unwrap_or_default();
        for clause in clauses {
            let negated =
                before.iter().any(|word| word.eq_ignore_ascii_case("not") || word.ends_with("n't"));
            match clause {
                _ if negated => {}
                ["in", places @ ..] => overlay.fill(&json!({ "geo_countries": countries(places) })),
                ["to", people @ ..] => overlay.fill(&json!({ "demographics": ages(people) })),
                _ => {}
            }
            before = clause;
        }
    }
    overlay
}

/// The countries, if the clause is a list of their codes and nothing else.
fn countries(words: &[&str]) -> Option<Vec<String>> {
    let codes = words.iter().filter(|word| !matches!(**word, "the" | "and" | "or"));
    let codes = codes.map(|code| match *code {
        "UK" => Some("GB".to_owned()),
        "EU" | "NY" => None,
        code => (code.len() == 2 && code.bytes().all(|byte| byte.is_ascii_uppercase()))
            .then(|| code.to_owned()),
    });
    codes.collect::<Option<Vec<_>>>().filter(|codes| !codes.is_empty())
}

fn ages(words: &[&str]) -> Option<Value> {
    let start = words.iter().position(|word| matches!(*word, "ages" | "aged"))?;
    let (min, max) = match words[start + 1..] {
        [min, "through" | "to", max, ..] | [min, max, ..] => {
            (min.parse::<u8>().ok()?, max.parse::<u8>().ok()?)
        }
        _ => return None,
    };
    (min <= max && max <= 150)
        .then(|| json!({ "age": { "min": min, "max": max, "include_unknown": false } }))
}
