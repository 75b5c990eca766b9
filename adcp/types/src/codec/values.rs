//! Readers and writers of the types that members are made of.

use std::collections::BTreeMap;

use serde::Serialize;

use super::object::{close, put_key};
use super::{Codec, Filled, Out, Reading, text};
use crate::json::{Kind, Map, Node, Value, write_str};
use crate::{Nullable, OneOrMany, ReadError};

fn serialize(out: &mut Out, value: &impl Serialize) {
    serde_json::to_writer(&mut out.json, value)
        .expect("numbers and JSON values can always be written");
}

/// Implements [`Codec`] for a type that has a default and is read whole. A number names the value that stands for none.
macro_rules! plain {
    ($type:ty $(= $unstated:expr)?, |$node:ident| $read:expr, |$value:ident, $out:ident| $put:expr) => {
        impl Codec for $type {
            fn blank() -> Self {
                Self::default()
            }

            fn fill(&mut self, $node: Node<'_>, _reading: &mut Reading) -> Filled {
                $(if _reading.is_unstated() {
                    *self = $unstated;
                    return Ok(());
                })?
                *self = $read;
                Ok(())
            }

            fn put(&self, $out: &mut Out) {
                let $value = self;
                $put
            }
        }
    };
}

plain!(String, |node| text(node)?.to_owned(), |value, out| write_str(&mut out.json, value));
plain!(Value, |node| node.to_value(), |value, out| serialize(out, value));
plain!(
    Map<String, Value>,
    |node| match node.to_value() {
        Value::Object(members) => members,
        _ => return Err(ReadError::expected("an object", node)),
    },
    |value, out| serialize(out, value)
);
plain!(
    bool,
    |node| node.as_bool().ok_or_else(|| ReadError::expected("a boolean", node))?,
    |value, out| serialize(out, value)
);
plain!(
    i64 = i64::MIN,
    |node| node.as_i64().ok_or_else(|| match node.kind() {
        Kind::Number => ReadError::new("expected a whole number that fits in 64 bits"),
        _ => ReadError::expected("an integer", node),
    })?,
    |value, out| serialize(out, value)
);
plain!(
    f64 = f64::NAN,
    |node| node.as_f64().filter(|number| number.is_finite()).ok_or_else(|| match node.kind() {
        Kind::Number => ReadError::new("the number is too large"),
        _ => ReadError::expected("a number", node),
    })?,
    |value, out| {
        // A whole number is written as one: 6, not 6.0. serde_json writes NaN and infinity as null.
        let whole = *value as i64;
        if whole as f64 == *value && whole != i64::MAX {
            serialize(out, &whole)
        } else {
            serialize(out, value)
        }
    }
);

impl<T: Codec> Codec for Box<T> {
    fn blank() -> Self {
        Box::new(T::blank())
    }

    fn fill(&mut self, node: Node<'_>, reading: &mut Reading) -> Filled {
        T::fill(self, node, reading)
    }

    fn put(&self, out: &mut Out) {
        T::put(self, out);
    }
}

impl<T: Codec> Codec for Option<T> {
    fn blank() -> Self {
        None
    }

    fn fill(&mut self, node: Node<'_>, reading: &mut Reading) -> Filled {
        if !node.is_null() {
            *self = Some(T::blank());
        }
        match self {
            Some(value) => match value.fill(node, reading) {
                Ok(()) => Ok(()),
                fault => {
                    *self = None;
                    fault
                }
            },
            None => Ok(()),
        }
    }

    fn put(&self, out: &mut Out) {
        match self {
            Some(value) => value.put(out),
            None => null(out),
        }
    }

    #[allow(
        clippy::redundant_pattern_matching,
        reason = "`is_none` would be built once for each type"
    )]
    fn is_absent(&self) -> bool {
        matches!(self, None)
    }
}

impl<T: Codec> Codec for Nullable<T> {
    fn blank() -> Self {
        Nullable::Absent
    }

    fn fill(&mut self, node: Node<'_>, reading: &mut Reading) -> Filled {
        *self = if node.is_null() { Nullable::Null } else { Nullable::Value(T::blank()) };
        match self {
            Nullable::Value(value) => {
                value.fill(node, reading).inspect_err(|_| *self = Nullable::Absent)
            }
            _ => Ok(()),
        }
    }

    fn put(&self, out: &mut Out) {
        match self {
            Nullable::Value(value) => value.put(out),
            _ => null(out),
        }
    }

    fn is_absent(&self) -> bool {
        matches!(self, Nullable::Absent)
    }
}

fn null(out: &mut Out) {
    out.json.extend_from_slice(b"null");
}

impl<T: Codec> Codec for Vec<T> {
    fn blank() -> Self {
        Vec::new()
    }

    fn fill(&mut self, node: Node<'_>, reading: &mut Reading) -> Filled {
        *self = Vec::with_capacity(capacity(node));
        fill_list(self, node, reading)
    }

    fn put(&self, out: &mut Out) {
        let (start, mut rest) = (out.json.len(), self.as_slice());
        while let [item, later @ ..] = rest {
            out.json.push(b',');
            item.put(out);
            rest = later;
        }
        close(&mut out.json, start, *b"[]");
    }
}

/// Room for a list's items, bounded so that a long list of wrong items costs no memory.
fn capacity(node: Node<'_>) -> usize {
    node.len().min(64)
}

/// A list of any type, so that reading one is built only once.
pub(super) trait List {
    /// Adds a blank item.
    fn add(&mut self) -> &mut dyn Codec;

    /// Leaves the first `count` items.
    fn keep(&mut self, count: usize);
}

impl<T: Codec> List for Vec<T> {
    fn add(&mut self) -> &mut dyn Codec {
        self.push_mut(T::blank())
    }

    fn keep(&mut self, count: usize) {
        self.truncate(count);
    }
}

fn fill_list(list: &mut dyn List, node: Node<'_>, reading: &mut Reading) -> Filled {
    if let Some(tolerance) = &mut reading.tolerance {
        tolerance.met_list = true;
    }
    if node.kind() != Kind::Array {
        return Err(ReadError::expected("an array", node));
    } else if reading.tolerance.is_some() {
        return super::tolerant::fill_list(list, node, reading);
    }
    node.items().enumerate().try_for_each(|(index, item)| {
        list.add().fill(item, reading).map_err(|error| error.inside(&index.to_string()))
    })
}

impl<T: Codec> Codec for OneOrMany<T> {
    fn blank() -> Self {
        OneOrMany::Many(Vec::new())
    }

    fn fill(&mut self, node: Node<'_>, reading: &mut Reading) -> Filled {
        if node.kind() != Kind::Array {
            *self = OneOrMany::One(T::blank());
        }
        match self {
            OneOrMany::One(one) => one.fill(node, reading),
            OneOrMany::Many(many) => many.fill(node, reading),
        }
    }

    fn put(&self, out: &mut Out) {
        match self {
            OneOrMany::One(one) => one.put(out),
            OneOrMany::Many(many) => many.put(out),
        }
    }
}

impl<T: Codec> Codec for BTreeMap<String, T> {
    fn blank() -> Self {
        BTreeMap::new()
    }

    fn fill(&mut self, node: Node<'_>, reading: &mut Reading) -> Filled {
        if node.kind() != Kind::Object {
            return Err(ReadError::expected("an object", node));
        }
        for (key, entry) in node.entries() {
            let mut value = T::blank();
            value.fill(entry, reading).map_err(|error| error.inside(key))?;
            self.insert(key.to_owned(), value);
        }
        Ok(())
    }

    fn put(&self, out: &mut Out) {
        let start = out.json.len();
        for (key, value) in self {
            put_key(&mut out.json, key);
            value.put(out);
        }
        close(&mut out.json, start, *b"{}");
    }
}
