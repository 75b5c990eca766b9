//! Reads as much as can be read of a value that breaks its schema, and makes nothing up.

use super::values::List;
use super::{Codec, Filled, Out, Reading, Shape};
use crate::json::{Doc, Node};
use crate::{Extra, ReadError};

/// A product's prices are read whole or not at all: without its `fixed_price`, an option would be an auction.
const PRICES: &str = "pricing_options";

/// A part of a value that a [tolerant reading](crate::Wire::read_tolerantly) went without.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gap {
    /// Where it is.
    pub pointer: String,
    /// What is wrong, at that place or within it.
    pub fault: ReadError,
    /// Whether it is an item that is left out of its list. Otherwise it is a member that has no value.
    pub is_item: bool,
}

/// The state of a tolerant reading.
#[derive(Default)]
pub(crate) struct Tolerance {
    /// Their pointers are relative to the value that is being read.
    pub gaps: Vec<Gap>,
    /// How many structs are open.
    depth: usize,
    /// Set while a member that has no value is given its placeholder.
    pub is_unstated: bool,
    /// Set by a list that is given its placeholder.
    pub met_list: bool,
    /// Set within a list of prices.
    is_strict: bool,
}

impl Reading {
    pub(crate) fn is_unstated(&self) -> bool {
        self.tolerance.as_ref().is_some_and(|own| own.is_unstated)
    }

    /// Reads the member or item at `key`. Its gaps are kept only if it is read.
    fn within(&mut self, key: &str, value: &mut dyn Codec, node: Node<'_>) -> Filled {
        let before = self.state().gaps.len();
        let filled = value.fill(node, self);
        let gaps = &mut self.state().gaps;
        if filled.is_err() {
            gaps.truncate(before);
        }
        for gap in &mut gaps[before..] {
            gap.pointer.insert_str(0, ReadError::new("").inside(key).pointer());
        }
        filled
    }

    fn note(&mut self, key: &str, fault: ReadError, is_item: bool) {
        let pointer = ReadError::new("").inside(key).pointer().to_owned();
        self.state().gaps.push(Gap { pointer, fault, is_item });
    }

    fn state(&mut self) -> &mut Tolerance {
        self.tolerance.get_or_insert_default()
    }
}

/// Whether a struct is of no use without its required member `key`.
fn is_essential(key: &str) -> bool {
    key == "id" || key.ends_with("_id") || key == PRICES
}

/// Gives a required member the value that stands for none, and says whether it is a list.
fn make_unstated(field: &mut dyn Codec) -> bool {
    let tolerance = Tolerance { is_unstated: true, ..Tolerance::default() };
    let mut reading = Reading { tolerance: Some(Box::new(tolerance)), ..Reading::default() };
    // What cannot be read from an empty object stays blank.
    let _ = Doc::parse(b"{}").map(|empty| field.fill(empty.root(), &mut reading));
    reading.state().met_list
}

impl Shape {
    pub(super) fn fill_tolerantly(
        &self,
        node: Node<'_>,
        reading: &mut Reading,
        fields: &mut [&mut dyn Codec],
        extra: &mut Extra,
    ) -> Filled {
        if reading.is_unstated() {
            let required = fields.iter_mut().zip(self.keys).filter(|(_, key)| key.1);
            required.for_each(|(field, _)| _ = make_unstated(*field));
            return Ok(());
        }
        reading.state().depth += 1;
        let filled = self.fill_members(node, reading, fields, extra);
        reading.state().depth -= 1;
        filled
    }

    fn fill_members(
        &self,
        node: Node<'_>,
        reading: &mut Reading,
        fields: &mut [&mut dyn Codec],
        extra: &mut Extra,
    ) -> Filled {
        for (key, tag) in self.tags {
            let found = node.get(key).ok_or_else(ReadError::missing);
            found.and_then(|own| tag.check(own)).map_err(|error| error.inside(key))?;
        }
        let is_strict = reading.state().is_strict;
        let has_id = self.fields().any(|(key, required)| required && is_essential(key));
        for ((key, required), field) in self.fields().skip(self.tags.len()).zip(fields.iter_mut()) {
            reading.state().is_strict = is_strict || key == PRICES;
            let filled = match node.get(key) {
                Some(value) => reading.within(key, *field, value),
                None if required => Err(ReadError::missing()),
                None => Ok(()),
            };
            reading.state().is_strict = is_strict;
            let Err(fault) = filled else { continue };
            if is_strict || (required && is_essential(key)) {
                return Err(fault.inside(key));
            }
            if required {
                // A response that is about a list says nothing without it, and an empty one would mislead.
                if make_unstated(*field) && reading.state().depth == 1 && !has_id {
                    return Err(fault.inside(key));
                }
                extra.mark_unstated(key, Out::of(*field, Vec::new(), false));
            }
            reading.note(key, fault, false);
        }
        for (key, value) in node.entries() {
            if self.position(key).is_none() && self.tags.iter().all(|tag| tag.0 != key) {
                extra.insert(key.to_owned(), value.to_value());
            }
        }
        Ok(())
    }
}

/// Reads the items that can be read. A list that would be left empty is not read.
pub(super) fn fill_list(list: &mut dyn List, node: Node<'_>, reading: &mut Reading) -> Filled {
    let (mut first_fault, mut count) = (None, 0);
    for (index, item) in node.items().enumerate() {
        match fill_item(list.add(), index, item, reading) {
            Some(fault) => {
                list.keep(count);
                first_fault.get_or_insert(fault);
            }
            None => count += 1,
        }
    }
    first_fault.filter(|_| count == 0).map_or(Ok(()), Err)
}

fn fill_item(
    item: &mut dyn Codec,
    index: usize,
    node: Node<'_>,
    reading: &mut Reading,
) -> Option<ReadError> {
    let key = index.to_string();
    let fault = reading.within(&key, item, node).err()?;
    reading.note(&key, fault.clone(), true);
    Some(fault.inside(&key))
}

/// Takes each member that still has its placeholder out of the object that begins at `start`.
#[cold]
pub(super) fn drop_unstated(json: &mut Vec<u8>, start: usize, unstated: &[(&str, Vec<u8>)]) {
    let whole = json.split_off(start);
    let Ok(doc) = Doc::parse_written(&whole) else { return json.extend(whole) };
    for (key, value) in doc.root().entries() {
        if !unstated.iter().any(|own| own.0 == key && own.1 == value.raw().as_bytes()) {
            super::object::put_key(json, key);
            json.extend_from_slice(value.raw().as_bytes());
        }
    }
    super::object::close(json, start, *b"{}");
}
