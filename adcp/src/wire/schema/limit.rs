//! The keywords that look at one value and hold no further schema.

use std::collections::HashSet;
use std::sync::Arc;

use adcp_types::json::{Doc, Kind, Node, fingerprint};
use serde_json::Value;

use super::SchemaError;
use super::format::{self, Format};
use super::library::{Library, Place};
use super::pattern::Pattern;
use super::table::Table;
use crate::wire::jcs;

/// A message lists at most this many allowed values or members.
const LISTED: usize = 40;

/// A set of the kinds of value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Kinds(pub u8);

impl Kinds {
    pub const NONE: Kinds = Kinds(0);
    pub const ALL: Kinds = Kinds(0x3F);
    pub const NAMED: [(&'static str, Kind); 6] = [
        ("object", Kind::Object),
        ("array", Kind::Array),
        ("string", Kind::String),
        ("number", Kind::Number),
        ("boolean", Kind::Bool),
        ("null", Kind::Null),
    ];

    #[inline(always)]
    pub fn of(kind: Kind) -> Kinds {
        Kinds(1 << kind as u8)
    }

    #[inline(always)]
    pub fn has(self, kind: Kind) -> bool {
        self.0 & Kinds::of(kind).0 != 0
    }
}

pub(super) enum Limit {
    Values(Box<Values>),
    Integer,
    Minimum(f64),
    Maximum(f64),
    Above(f64),
    Below(f64),
    MultipleOf(f64),
    /// The least length of a string, an array or an object.
    AtLeast(Kind, usize),
    AtMost(Kind, usize),
    Pattern(Arc<Pattern>),
    Format(&'static Format),
    Unique,
}

/// An `enum` or a `const`.
pub(super) struct Values {
    keyword: &'static str,
    strings: Table<()>,
    /// The canonical forms of the values that are not strings.
    others: Vec<Vec<u8>>,
}

impl Values {
    fn limit(keyword: &'static str, values: &[Value]) -> Limit {
        let strings = Table::new(values.iter().filter_map(|value| Some((value.as_str()?, ()))));
        let others = values.iter().filter(|value| !value.is_string()).filter_map(|value| {
            Doc::parse(value.to_string().as_bytes()).ok().map(|doc| canonical(doc.root()))
        });
        Limit::Values(Box::new(Values { keyword, strings, others: others.collect() }))
    }

    #[inline]
    fn holds(&self, node: Node<'_>) -> bool {
        match node.as_str() {
            Some(text) => self.strings.get(text).is_some(),
            None if self.others.iter().any(|other| other == node.raw().as_bytes()) => true,
            None if node.as_bool().is_some() || self.others.is_empty() => false,
            None => self.others.contains(&canonical(node)),
        }
    }

    /// The values, as they would follow "must be".
    pub fn wanted(&self) -> String {
        let others = self.others.iter().map(|other| String::from_utf8_lossy(other).into_owned());
        one_of(self.strings.iter().map(|(text, ())| format!("{text:?}")).chain(others).collect())
    }
}

/// `a`, or `one of a, b`.
pub(super) fn one_of(choices: Vec<String>) -> String {
    if choices.len() == 1 { listed(choices) } else { format!("one of {}", listed(choices)) }
}

pub(super) fn listed(items: Vec<String>) -> String {
    match items.split_at_checked(LISTED) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => items.join(", "),
    }
}

fn canonical(node: Node<'_>) -> Vec<u8> {
    let mut text = Vec::new();
    jcs::write(node, &mut text, &[]);
    text
}

/// A cheap digest that equal values share.
fn outline(node: Node<'_>) -> u32 {
    let mixed = |digest: u32| digest.wrapping_mul(0x9E37_79B9).rotate_left(13);
    let member = |(key, value): (&str, _)| mixed(fingerprint(key.as_bytes()) ^ outline(value));
    match node.kind() {
        Kind::Object => node.entries().map(member).fold(0, u32::wrapping_add),
        Kind::Array => node.items().fold(1, |digest, item| mixed(digest ^ outline(item))),
        // Adding zero makes -0 the same as 0.
        Kind::Number => fingerprint(&(node.as_f64().unwrap_or_default() + 0.0).to_le_bytes()),
        _ => fingerprint(node.as_str().unwrap_or(node.raw()).as_bytes()),
    }
}

/// The index of the first item that equals an earlier one.
fn repeated(array: Node<'_>) -> Option<usize> {
    const FEW: usize = 24;
    let mut seen = [0; FEW];
    let is_new = |(index, item)| {
        seen[index] = outline(item);
        !seen[..index].contains(&seen[index])
    };
    if array.len() < 2 || (array.len() <= FEW && array.items().enumerate().all(is_new)) {
        return None;
    }
    if array.items().any(|item| item.kind() != Kind::String) {
        let mut seen = HashSet::with_capacity(array.len());
        return array.items().position(|item| !seen.insert(canonical(item)));
    }
    let mut seen = HashSet::with_capacity(array.len());
    array.items().filter_map(Node::as_str).position(|text| !seen.insert(text))
}

impl Limit {
    /// The limit that `keyword` of the schema at `place` sets; `None` if it is of another sort.
    pub fn read(
        library: &Library,
        place: &Place,
        keyword: &str,
        value: &Value,
    ) -> Result<Option<Limit>, SchemaError> {
        let bad = |wanted: &str| place.at(keyword).error(format_args!("must be {wanted}"));
        let number = || value.as_f64().ok_or_else(|| bad("a number"));
        let text = || value.as_str().ok_or_else(|| bad("a string"));
        let count = || match number()? {
            count if count >= 0.0 && count.fract() == 0.0 => Ok(count as usize),
            _ => Err(bad("a count")),
        };
        Ok(Some(match keyword {
            "const" => Values::limit("const", std::slice::from_ref(value)),
            "enum" => Values::limit("enum", value.as_array().ok_or_else(|| bad("an array"))?),
            "minimum" => Limit::Minimum(number()?),
            "maximum" => Limit::Maximum(number()?),
            "exclusiveMinimum" => Limit::Above(number()?),
            "exclusiveMaximum" => Limit::Below(number()?),
            "multipleOf" => Limit::MultipleOf(number()?),
            "minLength" => Limit::AtLeast(Kind::String, count()?),
            "maxLength" => Limit::AtMost(Kind::String, count()?),
            "minItems" => Limit::AtLeast(Kind::Array, count()?),
            "maxItems" => Limit::AtMost(Kind::Array, count()?),
            "minProperties" => Limit::AtLeast(Kind::Object, count()?),
            "maxProperties" => Limit::AtMost(Kind::Object, count()?),
            "pattern" => Limit::Pattern(library.pattern(text()?, place)?),
            "format" => Limit::Format(format::named(text()?).ok_or_else(|| bad("a known format"))?),
            "uniqueItems" if value == true => Limit::Unique,
            _ => return Ok(None),
        }))
    }

    /// The kinds of value that this can refuse.
    pub fn kinds(&self) -> Kinds {
        Kinds::of(match self {
            Limit::Values(_) => return Kinds::ALL,
            Limit::AtLeast(kind, _) | Limit::AtMost(kind, _) => *kind,
            Limit::Pattern(_) | Limit::Format(_) => Kind::String,
            Limit::Unique => Kind::Array,
            _ => Kind::Number,
        })
    }

    #[inline(always)]
    pub fn holds(&self, node: Node<'_>) -> bool {
        match self {
            Limit::Values(values) => values.holds(node),
            Limit::Integer => {
                node.as_f64().is_none_or(|n| n == (n as i64) as f64 || n.abs() > 1e18)
            }
            Limit::Minimum(bound) => node.as_f64().is_none_or(|n| n >= *bound),
            Limit::Maximum(bound) => node.as_f64().is_none_or(|n| n <= *bound),
            Limit::Above(bound) => node.as_f64().is_none_or(|n| n > *bound),
            Limit::Below(bound) => node.as_f64().is_none_or(|n| n < *bound),
            Limit::MultipleOf(step) => node.as_f64().is_none_or(|n| (n / step).fract() == 0.0),
            // A character takes one to four bytes, so most strings need no counting.
            Limit::AtLeast(Kind::String, least) => node.as_str().is_none_or(|text| {
                text.len().div_ceil(4) >= *least || text.chars().count() >= *least
            }),
            Limit::AtMost(Kind::String, most) => node
                .as_str()
                .is_none_or(|text| text.len() <= *most || text.chars().count() <= *most),
            Limit::AtLeast(kind, least) => node.len() >= *least || node.kind() != *kind,
            Limit::AtMost(kind, most) => node.len() <= *most || node.kind() != *kind,
            Limit::Pattern(pattern) => node.as_str().is_none_or(|text| pattern.matches(text)),
            Limit::Format(format) => node.as_str().is_none_or(format.holds),
            Limit::Unique => repeated(node).is_none(),
        }
    }

    /// The keyword, and the message for a `node` that breaks it.
    pub fn fault(&self, node: Node<'_>) -> (&'static str, String) {
        let length = |kind, keywords: [&'static str; 3], side, count| {
            let (keyword, unit) = match kind {
                Kind::String => (keywords[0], "character"),
                Kind::Array => (keywords[1], "item"),
                _ => (keywords[2], "member"),
            };
            (
                keyword,
                format!("must have at {side} {count} {unit}{}", if count == 1 { "" } else { "s" }),
            )
        };
        match self {
            Limit::Values(values) => (values.keyword, format!("must be {}", values.wanted())),
            Limit::Integer => ("type", "must be an integer".to_owned()),
            Limit::Minimum(bound) => ("minimum", format!("must be at least {bound}")),
            Limit::Maximum(bound) => ("maximum", format!("must be at most {bound}")),
            Limit::Above(bound) => ("exclusiveMinimum", format!("must be more than {bound}")),
            Limit::Below(bound) => ("exclusiveMaximum", format!("must be less than {bound}")),
            Limit::MultipleOf(step) => ("multipleOf", format!("must be a multiple of {step}")),
            Limit::AtLeast(kind, count) => {
                length(*kind, ["minLength", "minItems", "minProperties"], "least", *count)
            }
            Limit::AtMost(kind, count) => {
                length(*kind, ["maxLength", "maxItems", "maxProperties"], "most", *count)
            }
            Limit::Pattern(pattern) => ("pattern", format!("must match {}", pattern.source)),
            Limit::Format(format) => ("format", format!("must be {}", format.wanted)),
            Limit::Unique => {
                let index = repeated(node).unwrap_or_default();
                ("uniqueItems", format!("must have no item twice, but item {index} is a repeat"))
            }
        }
    }
}
