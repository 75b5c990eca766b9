//! Decides whether two answers agree, apart from generated ids, times and prose.
//!
//! Ids are paired, not masked: once two are seen in the same place, each must always meet the other.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::Value;

/// Members whose text is each mock's own, unless a request supplied it. Those all start with `sent`.
const PROSE: &[&str] = &[
    "assistant_message",
    "conversation_summary",
    "cta",
    "description",
    "display_name",
    "error",
    "headline",
    "inventory_status",
    "message",
    "name",
    "reason",
    "reviewer_note",
    "script",
    "summary",
    "tagline",
];

/// Members whose text has an id, an origin or a template's name inside it.
const EMBEDDING: &[&str] = &[
    "audio_url",
    "checkout_url",
    "preview_url",
    "tag_html",
    "tag_javascript",
    "tag_url",
    "vast_xml",
];

#[derive(Default)]
pub struct Pairs {
    /// Our id for each official one.
    ids: HashMap<String, String>,
    /// Our words for official ones that show inside other text.
    pub phrases: HashMap<String, String>,
    /// Official ids first seen since this was last emptied, with their prefixes.
    pub fresh: Vec<(String, String)>,
}

/// The prefix of a generated id, and the length of the rest.
pub fn generated(text: &str) -> Option<(&str, usize)> {
    let (prefix, random) = text.rsplit_once('_')?;
    let is_random =
        random.len() >= 8 && random.bytes().all(|digit| digit.is_ascii_hexdigit() || digit == b'-');
    (is_random && !prefix.contains(' ')).then_some((prefix, random.len()))
}

impl Pairs {
    pub fn pair(&mut self, prefix: &str, official: &str, ours: &str) -> bool {
        let paired = self.ids.entry(official.into()).or_insert_with(|| {
            self.fresh.push((prefix.into(), official.into()));
            ours.into()
        });
        paired == ours
    }

    /// The text with our ids in place of the official ones.
    pub fn translate(&self, official: &str) -> String {
        let ends_word = |letter: char| !letter.is_ascii_alphanumeric() && !"_-".contains(letter);
        let pieces = official.split_inclusive(ends_word).flat_map(|piece| {
            let (word, end) = piece.split_at(piece.trim_end_matches(ends_word).len());
            [self.ids.get(word).map_or(word, String::as_str), end]
        });
        pieces.collect()
    }

    /// The first difference. With `by_chance`, figures were drawn from a generated id, so any agree.
    pub fn compare(
        &mut self,
        at: &str,
        official: &Value,
        ours: &Value,
        by_chance: bool,
    ) -> Result<(), String> {
        let key = at.rsplit('/').next().unwrap();
        let agree = match (official, ours) {
            (Value::Object(a), Value::Object(b))
                if a.len() == b.len() && a.keys().all(|key| b.contains_key(key)) =>
            {
                return a.iter().try_for_each(|(key, a)| {
                    self.compare(&format!("{at}/{key}"), a, &b[key], by_chance)
                });
            }
            (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
                let mut both = a.iter().zip(b).enumerate();
                return both.try_for_each(|(n, (a, b))| {
                    self.compare(&format!("{at}/{n}"), a, b, by_chance)
                });
            }
            (Value::String(a), Value::String(b)) => a == b || self.texts_agree(key, a, b),
            (Value::Number(a), Value::Number(b)) => {
                // The official mock counts down from 3600 while it answers.
                a == b
                    || (key == "expires_in" && *official == 3599)
                    || (by_chance && key != "similarity_pct")
            }
            _ => official == ours,
        };
        agree.then_some(()).ok_or_else(|| format!("at {at}: official {official}, ours {ours}"))
    }

    fn texts_agree(&mut self, key: &str, official: &str, ours: &str) -> bool {
        if let Some(shape) = generated(official) {
            return generated(ours) == Some(shape) && self.pair(shape.0, official, ours);
        }
        if let (Ok(a), Ok(b)) = (official.parse::<Timestamp>(), ours.parse::<Timestamp>()) {
            return official.len() == ours.len() && a.duration_since(b).as_secs().abs() < 60;
        }
        if key == "next_cursor" {
            return self.pair("cursor", official, ours);
        }
        if EMBEDDING.contains(&key) {
            return self.reword(official) == ours;
        }
        let is_prose =
            PROSE.contains(&key) && official.contains(' ') && !official.starts_with("sent");
        if is_prose && key == "name" {
            self.phrases.insert(official.into(), ours.into());
        }
        is_prose && ours.contains(' ')
    }

    pub fn reword(&self, official: &str) -> String {
        self.phrases
            .iter()
            .fold(self.translate(official), |text, (from, to)| text.replace(from, to))
    }
}

#[test]
fn only_ids_times_and_prose_may_differ() {
    use serde_json::json;
    let mut pairs = Pairs::default();
    let mut agree = |a: Value, b: Value| pairs.compare("", &a, &b, false).is_ok();
    assert!(agree(
        json!({ "id": "ord_aaaaaaaa", "message": "a b" }),
        json!({ "id": "ord_bbbbbbbb", "message": "c d" })
    ));
    assert!(!agree(json!("ord_aaaaaaaa"), json!("ord_cccccccc")));
    assert!(!agree(json!({ "name": "sent a" }), json!({ "name": "sent b" })));
    assert!(!agree(json!({ "code": "a b" }), json!({ "code": "c d" })));
    assert!(!agree(json!({ "n": 1 }), json!({ "n": 1.0 })));
    assert!(!agree(json!({}), json!({ "extra": null })));
    assert!(!agree(json!("2026-01-01T00:00:00Z"), json!("2026-01-02T00:00:00Z")));
}
