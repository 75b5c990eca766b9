//! Names for the arms of a union.

use serde_json::Value;

use super::layer::{Layer, constant};
use super::names::{pascal, whole_file};
use super::unions::Draft;
use crate::model::{Guard, kinds};

/// Whether `top` is the schema of a tool's whole answer.
pub(super) fn is_answer(top: &Layer<'_>) -> bool {
    whole_file(&top.path).is_some_and(|file| file.ends_with("-response.json"))
}

/// The name for an arm of an answer that is no success.
pub(super) fn outcome(guard: &Guard) -> Option<&'static str> {
    let tag = |key, value: Value| guard.tags.iter().any(|tag| tag.0 == key && tag.1 == value);
    if tag("status", "submitted".into()) {
        Some("Submitted")
    } else if tag("status", "failed".into())
        || tag("success", false.into())
        || guard.required.iter().any(|name| name == "errors")
    {
        Some("Error")
    } else {
        None
    }
}

/// A distinct name for each arm: its first word, with more only while another arm has the same.
pub(super) fn names(union: &Layer<'_>, drafts: &[Draft<'_>]) -> Vec<String> {
    let mut words: Vec<_> = drafts.iter().map(|draft| words(draft, drafts)).collect();
    if is_answer(union) {
        let successes = drafts.iter().filter(|draft| outcome(&draft.guard).is_none()).count();
        for (words, draft) in words.iter_mut().zip(drafts) {
            let first = outcome(&draft.guard).or((successes == 1).then_some("Success"));
            words.splice(0..0, first.map(str::to_owned));
        }
    }
    let mut names: Vec<String> = Vec::new();
    for (index, own) in words.iter().enumerate() {
        let mut rivals: Vec<_> = (0..words.len()).filter(|other| *other != index).collect();
        let mut name = String::new();
        for (place, word) in own.iter().enumerate() {
            let before = rivals.len();
            rivals.retain(|other| words[*other].get(place) == Some(word));
            if place == 0 || rivals.len() < before {
                name.push_str(word);
            }
            if rivals.is_empty() {
                break;
            }
        }
        while names.contains(&name) || name == "Unrecognized" {
            name.push_str("Alternative");
        }
        names.push(name);
    }
    names
}

/// What can be said of an arm, most telling first.
fn words(draft: &Draft<'_>, all: &[Draft<'_>]) -> Vec<String> {
    let guard = &draft.guard;
    let referred = draft.whole.as_ref().map(|whole| whole.name.clone());
    if let Some(value) = constant(&draft.site.layers) {
        return vec![match value {
            Value::Bool(yes) => if *yes { "Yes" } else { "No" }.to_owned(),
            _ => tag_word("", value),
        }];
    }
    let objects = || all.iter().filter(|other| other.guard.kinds == kinds::OBJECT);
    let mut words = Vec::new();
    if guard.kinds == kinds::OBJECT {
        let mut tags: Vec<_> =
            guard.tags.iter().filter(|tag| guard.required.contains(&tag.0)).collect();
        tags.retain(|tag| !all.iter().all(|other| other.guard.tags.contains(tag)));
        // The member that most arms are told apart by comes first.
        let spread = |key: &str| {
            objects().filter(|other| other.guard.tags.iter().any(|tag| tag.0 == key)).count()
        };
        tags.sort_by_key(|tag| std::cmp::Reverse(spread(&tag.0)));
        words.extend(tags.iter().map(|(key, value)| tag_word(key, value)));
    }
    words.extend(referred);
    if guard.kinds == kinds::OBJECT {
        let shared =
            |name: &String| objects().filter(|other| other.guard.required.contains(name)).count();
        let own = guard.required.iter().filter(|name| shared(name) < objects().count());
        let mut own: Vec<_> =
            own.filter(|name| guard.tags.iter().all(|tag| tag.0 != **name)).collect();
        own.sort_by_key(|name| shared(name));
        words.extend(own.into_iter().map(|name| pascal(name)));
    }
    let timed = draft.site.layers.iter().any(|layer| layer.schema["format"] == "date-time");
    let kind = match guard.kinds {
        kinds::BOOL => "Bool",
        kinds::INTEGER | kinds::NUMBER => "Number",
        kinds::STRING if timed => "At",
        kinds::STRING => "Text",
        kinds::ARRAY => "List",
        _ => "Details",
    };
    words.push(kind.to_owned());
    words
}

fn tag_word(key: &str, value: &Value) -> String {
    match value {
        Value::String(text) => pascal(text),
        Value::Bool(true) => pascal(key),
        Value::Bool(false) => pascal(&format!("not_{key}")),
        other => pascal(&format!("{key}_{other}")),
    }
}
