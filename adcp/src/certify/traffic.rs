//! Tells whether a field changes what the agent writes to its upstream.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::wire::words;

/// How often each word stands in the upstream writes of one request.
#[derive(Clone, Debug, Default)]
pub(super) struct Writes(BTreeMap<String, usize>);

impl Writes {
    /// From the digests that an agent on this SDK gives. It is none if a write's payload was not recorded.
    pub fn of_digests(calls: &Value) -> Option<Writes> {
        let calls: Vec<&Vec<Value>> =
            calls.as_array()?.iter().map(Value::as_array).collect::<Option<_>>()?;
        Some(calls.into_iter().flatten().filter_map(Value::as_str).collect())
    }

    /// From the calls of `query_upstream_traffic`. It is none if one has no payload to compare.
    pub fn of_recorded(calls: &[Value]) -> Option<Writes> {
        let text = |call: &Value| {
            let payload = call.get("payload")?;
            let payload = payload.as_str().map_or_else(|| payload.to_string(), str::to_owned);
            Some(format!("{} {payload}", call["endpoint"]))
        };
        let writes =
            calls.iter().filter(|call| !["GET", "HEAD"].iter().any(|own| call["method"] == *own));
        let texts: Vec<String> = writes.map(text).collect::<Option<_>>()?;
        Some(texts.iter().flat_map(|text| words::of(text)).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn count(&self, word: &str) -> usize {
        self.0.get(word).copied().unwrap_or_default()
    }

    fn total(&self) -> usize {
        self.0.values().sum()
    }

    /// Whether these writes differ from those of one other request, which was sent both `before` and `after`.
    ///
    /// Whatever differs between those two is noise, such as ids and times. A clock that reads the
    /// same in both read the same between them.
    pub fn differ_from(&self, before: &Writes, after: &Writes) -> bool {
        let mut steady = before.0.iter().map(|(word, count)| (word, after.count(word).min(*count)));
        steady.any(|(word, count)| self.count(word) < count)
            || self.total() > before.total().max(after.total())
    }
}

impl<'a> FromIterator<&'a str> for Writes {
    fn from_iter<I: IntoIterator<Item = &'a str>>(words: I) -> Writes {
        let mut counts = BTreeMap::new();
        words.into_iter().for_each(|word| *counts.entry(word.to_owned()).or_default() += 1);
        Writes(counts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_and_clocks_are_no_difference_but_a_field_or_a_value_is() {
        let mut random = fastrand::Rng::with_seed(19);
        for _ in 0..200 {
            let mut second = random.u32(0..9);
            let mut call = |rest: &str| {
                second += random.u32(0..2);
                let text =
                    format!("<line ref='{}' at='12:00:{second:02}'>{rest}</line>", random.u64(..));
                words::of(&text).collect::<Writes>()
            };
            let usual = "<pacing>even</pacing>";
            let before = call(usual);
            let (same, other, more) = (
                call(usual),
                call("<pacing>asap</pacing>"),
                call(&format!("{usual}<geo>US</geo>")),
            );
            let after = call(usual);
            assert!(!same.differ_from(&before, &after));
            assert!(other.differ_from(&before, &after) && more.differ_from(&before, &after));
        }
    }
}
