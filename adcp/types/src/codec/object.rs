//! Reading and writing structs.

use super::{Codec, Filled, Out, Reading};
use crate::json::{Doc, Kind, Node, write_str};
use crate::{Extra, ReadError};

/// The one value that a schema allows.
pub(crate) enum Constant {
    Text(&'static str),
    /// Any other value, as JSON text.
    Json(&'static str),
}

impl Constant {
    pub(super) fn matches(&self, node: Node<'_>) -> bool {
        match *self {
            Constant::Text(text) => node.as_str() == Some(text),
            Constant::Json(json) if node.raw() == json => true,
            Constant::Json(_) if node.kind() == Kind::Bool => false,
            Constant::Json(json) => {
                Doc::parse(json.as_bytes()).is_ok_and(|own| match node.as_f64() {
                    Some(number) => own.root().as_f64() == Some(number),
                    None => own.root().to_value() == node.to_value(),
                })
            }
        }
    }
}

impl Codec for Constant {
    fn blank() -> Self {
        Constant::Json("null")
    }

    fn fill(&mut self, node: Node<'_>, _: &mut Reading) -> Filled {
        self.check(node)
    }

    fn put(&self, out: &mut Out) {
        match self {
            Constant::Text(text) => write_str(&mut out.json, text),
            Constant::Json(json) => out.json.extend_from_slice(json.as_bytes()),
        }
    }
}

impl Constant {
    pub(super) fn check(&self, node: Node<'_>) -> Filled {
        match self {
            _ if self.matches(node) => Ok(()),
            Constant::Text(text) => Err(ReadError::new(format!("expected {text:?}"))),
            Constant::Json(json) => Err(ReadError::new(format!("expected {json}"))),
        }
    }
}

/// The members of a struct. The generator refuses a name that JSON would have to escape.
pub struct Shape {
    pub(crate) tags: &'static [(&'static str, Constant)],
    /// Each field's name as it is written, `,"name":`, and whether it is required.
    pub(crate) keys: &'static [(&'static str, bool)],
}

/// A generated struct.
pub trait Shaped {
    /// Its members.
    const SHAPE: &'static Shape;
}

/// The name in one of [`Shape::keys`].
fn name(written: &str) -> &str {
    &written[2..written.len() - 2]
}

impl Shape {
    /// The name of each field on the wire, and whether it is required. A constant tag counts as a field.
    pub fn fields(&self) -> impl Iterator<Item = (&'static str, bool)> + use<> {
        let tags = self.tags.iter().map(|tag| (tag.0, true));
        tags.chain(self.keys.iter().map(|key| (name(key.0), key.1)))
    }

    pub(super) fn position(&self, key: &str) -> Option<usize> {
        self.keys.iter().position(|known| known.0.len() == key.len() + 4 && name(known.0) == key)
    }

    pub(crate) fn fill(
        &self,
        node: Node<'_>,
        reading: &mut Reading,
        fields: &mut [&mut dyn Codec],
        extra: &mut Extra,
    ) -> Filled {
        if node.kind() != Kind::Object {
            return Err(ReadError::expected("an object", node));
        }
        if let Some(unwanted) = reading.completing.take() {
            return self.complete(node, unwanted, fields, extra);
        }
        if reading.tolerance.is_some() {
            return self.fill_tolerantly(node, reading, fields, extra);
        }
        let mut missing = self.tags.len() + self.keys.iter().filter(|key| key.1).count();
        for (key, value) in node.entries() {
            if let Some(index) = self.position(key) {
                let (field, required) = (&mut *fields[index], self.keys[index].1);
                field.fill(value, reading).map_err(|error| error.inside(key))?;
                missing -= usize::from(required);
                // A null where the schema gives it no meaning reads as unset, and is kept.
                if required || !field.is_absent() || reading.drops_idle_nulls {
                    continue;
                }
            } else if let Some((_, tag)) = self.tags.iter().find(|tag| tag.0 == key) {
                tag.check(value).map_err(|error| error.inside(key))?;
                missing -= 1;
                continue;
            }
            if !reading.only_defined {
                extra.insert(key.to_owned(), value.to_value());
            }
        }
        if missing == 0 {
            return Ok(());
        }
        let required = self.keys.iter().filter(|key| key.1).map(|key| name(key.0));
        let mut required = self.tags.iter().map(|tag| tag.0).chain(required);
        let absent = required.find(|key| node.get(key).is_none()).unwrap_or_default();
        Err(ReadError::missing().inside(absent))
    }

    /// Adds the members of `node` that the struct lacks, but for nulls and the `unwanted`.
    fn complete(
        &self,
        node: Node<'_>,
        unwanted: &[&str],
        fields: &mut [&mut dyn Codec],
        extra: &mut Extra,
    ) -> Filled {
        for (key, value) in node.entries() {
            let had = || extra.members().next().is_some() && extra.contains_key(key);
            if value.is_null() || unwanted.contains(&key) || had() {
                continue;
            }
            match self.position(key) {
                Some(index) if self.keys[index].1 || !fields[index].is_absent() => {}
                Some(index) => fields[index]
                    .fill(value, &mut Reading::default())
                    .map_err(|error| error.inside(key))?,
                None => drop(extra.insert(key.to_owned(), value.to_value())),
            }
        }
        Ok(())
    }

    /// Begins to write a struct.
    pub(crate) fn open<'a>(&'a self, out: &'a mut Out) -> Open<'a> {
        let start = out.json.len();
        for (key, tag) in self.tags {
            [",\"", key, "\":"].iter().for_each(|part| out.json.extend_from_slice(part.as_bytes()));
            tag.put(out);
        }
        Open { shape: self, out, start, written: [0; 4] }
    }
}

/// A struct that is being written.
pub(crate) struct Open<'a> {
    shape: &'a Shape,
    out: &'a mut Out,
    start: usize,
    /// A bit for each field so far. The generator refuses a struct of more than 256.
    written: [u64; 4],
}

/// Writes the field at `index`.
#[inline(never)]
pub(crate) fn put(to: &mut Open<'_>, index: usize, field: &dyn Codec) {
    to.out.json.extend_from_slice(to.shape.keys[index].0.as_bytes());
    to.written[index / 64] |= 1 << (index % 64);
    field.put(to.out);
}

/// Writes an optional field, if it is set. Most are not, so that test is made without a call.
#[inline]
pub(crate) fn put_any<T: Codec>(to: &mut Open<'_>, index: usize, field: &T) {
    if !field.is_absent() {
        put(to, index, field);
    }
}

impl Open<'_> {
    #[inline(never)]
    pub fn close(&mut self, extra: &Extra) {
        let (shape, out) = (self.shape, &mut *self.out);
        for (key, value) in extra.members() {
            // A field wins over an extra of its name, so that no key is written twice.
            let is_written = |index: usize| self.written[index / 64] >> (index % 64) & 1 == 1;
            if !shape.position(key).is_some_and(is_written)
                && shape.tags.iter().all(|tag| tag.0 != key)
            {
                put_key(&mut out.json, key);
                value.put(out);
            }
        }
        close(&mut out.json, self.start, *b"{}");
        if let unstated @ [_, ..] = extra.unstated() {
            super::tolerant::drop_unstated(&mut out.json, self.start, unstated);
        }
    }
}

/// Begins an object's entry: a comma, the key and a colon.
#[inline]
pub(super) fn put_key(out: &mut Vec<u8>, key: &str) {
    out.push(b',');
    write_str(out, key);
    out.push(b':');
}

/// Ends an object or an array that began at `start`, each of whose entries follows a comma.
#[inline]
pub(super) fn close(out: &mut Vec<u8>, start: usize, [open, close]: [u8; 2]) {
    match out.get_mut(start) {
        Some(first) => *first = open,
        None => out.push(open),
    }
    out.push(close);
}
