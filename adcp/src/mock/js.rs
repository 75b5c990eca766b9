//! JSON, numbers, dates and URLs as JavaScript treats them.
//!
//! The official mock runs on Node, and its hashes, roundings and leniencies show in its answers.

use std::io;

use jiff::Timestamp;
use jiff::civil::Date;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use ring::digest::{SHA256, digest};
use serde::Serialize;
use serde_json::Value;

/// A day in milliseconds.
pub(super) const DAY: i64 = 86_400_000;

/// Reads an object's members. One of another type counts as absent.
pub(super) trait Members {
    fn text(&self, key: &str) -> Option<&str>;
    /// Text that is not empty.
    fn filled(&self, key: &str) -> Option<&str>;
    /// Text, empty if absent.
    fn word(&self, key: &str) -> &str;
    fn number(&self, key: &str) -> Option<f64>;
    /// A number, zero if absent.
    fn amount(&self, key: &str) -> f64;
    /// An array's items, none if absent.
    fn list(&self, key: &str) -> &[Value];
    /// The strings among an array's items.
    fn texts(&self, key: &str) -> Vec<&str>;
    /// An object of those of these members that are present.
    fn pick(&self, keys: &[&str]) -> Value;
    /// The object without these members.
    fn without(&self, keys: &[&str]) -> Value;
}

impl Members for Value {
    fn text(&self, key: &str) -> Option<&str> {
        self[key].as_str()
    }

    fn filled(&self, key: &str) -> Option<&str> {
        self.text(key).filter(|text| !text.is_empty())
    }

    fn word(&self, key: &str) -> &str {
        self.text(key).unwrap_or_default()
    }

    fn number(&self, key: &str) -> Option<f64> {
        self[key].as_f64()
    }

    fn amount(&self, key: &str) -> f64 {
        self.number(key).unwrap_or_default()
    }

    fn list(&self, key: &str) -> &[Value] {
        self[key].as_array().map_or(&[], Vec::as_slice)
    }

    fn texts(&self, key: &str) -> Vec<&str> {
        self.list(key).iter().filter_map(Value::as_str).collect()
    }

    fn pick(&self, keys: &[&str]) -> Value {
        keys.iter().filter_map(|key| Some((*key, self.get(key)?.clone()))).collect()
    }

    fn without(&self, keys: &[&str]) -> Value {
        let members = self.as_object().into_iter().flatten();
        let kept = members.filter(|(key, _)| !keys.contains(&key.as_str()));
        kept.map(|(key, value)| (key, value.clone())).collect()
    }
}

/// Leaves out an object's null members, as JavaScript leaves out undefined ones.
pub(super) fn defined(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    object
}

/// Appends to an array, which it starts if there is none.
pub(super) fn push(array: &mut Value, item: Value) {
    match array {
        Value::Array(items) => items.push(item),
        absent => *absent = vec![item].into(),
    }
}

/// Adds to a counter, which starts at zero.
pub(super) fn add(counter: &mut Value, more: usize) {
    *counter = (counter.as_u64().unwrap_or_default() + more as u64).into();
}

/// `JSON.stringify`: every number is a double, and a whole one has no fraction.
pub(super) fn stringify(value: &Value) -> String {
    struct Doubles;
    impl serde_json::ser::Formatter for Doubles {
        fn write_f64<W: io::Write + ?Sized>(&mut self, out: &mut W, n: f64) -> io::Result<()> {
            out.write_all(ryu_js::Buffer::new().format(n).as_bytes())
        }
        fn write_i64<W: io::Write + ?Sized>(&mut self, out: &mut W, n: i64) -> io::Result<()> {
            self.write_f64(out, n as f64)
        }
        fn write_u64<W: io::Write + ?Sized>(&mut self, out: &mut W, n: u64) -> io::Result<()> {
            self.write_f64(out, n as f64)
        }
    }
    let mut out = Vec::new();
    // Writing a `Value` to memory cannot fail.
    let _ = value.serialize(&mut serde_json::Serializer::with_formatter(&mut out, Doubles));
    String::from_utf8(out).unwrap_or_default()
}

/// Orders every object's members as JavaScript does: array indices first, ascending.
pub(super) fn indices_first(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(indices_first).collect(),
        Value::Object(members) => {
            let index = |key: &str| key.parse::<u32>().ok().filter(|n| n.to_string() == key);
            let mut members = Vec::from_iter(members);
            members.sort_by_cached_key(|(key, _)| index(key).unwrap_or(u32::MAX));
            members.into_iter().map(|(key, value)| (key, indices_first(value))).collect()
        }
        other => other,
    }
}

/// Like [`stringify`], with the members of every object in order of name.
pub(super) fn sorted(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    stringify(&value)
}

/// `Number(text)`, with `None` for NaN.
pub(super) fn number(text: &str) -> Option<f64> {
    let text = text.trim();
    let whole = |radix| u64::from_str_radix(&text[2..], radix).ok().map(|n| n as f64);
    match text.as_bytes() {
        [] => Some(0.0),
        [b'0', b'x' | b'X', ..] => whole(16),
        [b'0', b'o' | b'O', ..] => whole(8),
        [b'0', b'b' | b'B', ..] => whole(2),
        _ if text.contains(['n', 'N']) && !text.ends_with("Infinity") => None,
        _ => text.parse().ok(),
    }
}

/// `Math.round`: a half goes up.
pub(super) fn round(n: f64) -> f64 {
    if n - n.floor() >= 0.5 { n.ceil() } else { n.floor() }
}

/// Rounds to two decimals.
pub(super) fn cents(n: f64) -> f64 {
    round(n * 100.0) / 100.0
}

/// The time in Unix milliseconds.
pub(super) fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

/// `toISOString`, for a time in the years 0 to 9999.
pub(super) fn iso(millisecond: i64) -> Option<String> {
    let time = Timestamp::from_millisecond(millisecond).ok()?;
    Some(format!("{time:.3}"))
}

/// The time this many milliseconds from now, as text.
pub(super) fn stamp(ahead: i64) -> String {
    iso(now() + ahead).unwrap_or_default()
}

/// `Date.parse` for ISO 8601. A time with no offset is UTC, and a day past its month's end rolls over.
pub(super) fn parse_date(text: &str) -> Option<i64> {
    let (day, clock) = text.split_once(['T', 't', ' ']).unwrap_or((text, "00:00"));
    let mut parts = day.splitn(3, '-');
    let year = parts.next().filter(|year| year.len() == 4)?.parse().ok()?;
    let month = parts.next().map_or(Ok(1), str::parse).ok()?;
    let day = parts.next().map_or(Ok(1), str::parse).ok().filter(|day| (1..=31).contains(day))?;
    let first = Date::new(year, month, 1).ok()?;
    let offset = if clock.contains(['Z', 'z', '+', '-']) { "" } else { "Z" };
    let start: Timestamp = format!("{first}T{clock}{offset}").parse().ok()?;
    Some(start.as_millisecond() + (day - 1i64) * DAY)
}

/// `decodeURIComponent`, with `None` where it throws.
pub(super) fn decode_component(text: &str) -> Option<String> {
    let escaped = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    let decoded = percent_decode_str(text).decode_utf8().ok()?;
    text.split('%').skip(1).all(escaped).then(|| decoded.into_owned())
}

/// `encodeURIComponent`.
pub(super) fn encode_component(text: &str) -> String {
    const ESCAPED: &AsciiSet = &{
        let set = NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'!');
        set.remove(b'~').remove(b'*').remove(b'\'').remove(b'(').remove(b')')
    };
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// The SHA-256 of a value's JSON, in hexadecimal.
pub(super) fn fingerprint(value: &Value) -> String {
    hex::encode(digest(&SHA256, stringify(value).as_bytes()))
}
