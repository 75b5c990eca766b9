//! What the generated readers and writers are made of.
//!
//! The work is done by a few functions over `dyn Codec`, so that each generated type adds only a
//! table and three short functions to the build.

#[macro_use]
pub(crate) mod bridge;
mod object;
mod tolerant;
mod union;
mod values;

use std::collections::BTreeMap;

pub(crate) use self::object::{Constant, put, put_any};
pub use self::object::{Shape, Shaped};
pub use self::tolerant::Gap;
pub(crate) use self::union::{Arm, choose};
use crate::ReadError;
use crate::json::Node;

pub(crate) type Filled = Result<(), ReadError>;

/// The offset of each union's value, and the schemas of the arm that it was read as, or none for an
/// unrecognized arm.
type Arms = Vec<(usize, Option<&'static [&'static str]>)>;

/// How a value is being read.
#[derive(Default)]
pub struct Reading {
    /// Set if the unions that are met are to be noted.
    pub(crate) arms: Option<Arms>,
    /// Set if the next struct only takes the members that it lacks, and none of these.
    pub(crate) completing: Option<&'static [&'static str]>,
    /// Whether the members that a struct's schema does not define are dropped.
    pub(crate) only_defined: bool,
    /// Whether a null that the schema gives no meaning is dropped.
    pub(crate) drops_idle_nulls: bool,
    /// Set if what cannot be read is gone without.
    pub(crate) tolerance: Option<Box<tolerant::Tolerance>>,
}

/// JSON that is being written.
pub struct Out {
    pub(crate) json: Vec<u8>,
    /// Whether it is only to be compared, so that URLs are written in normal form.
    pub(crate) compared: bool,
}

impl Out {
    pub(crate) fn of(value: &dyn Codec, json: Vec<u8>, compared: bool) -> Vec<u8> {
        let mut out = Out { json, compared };
        value.put(&mut out);
        out.json
    }
}

/// A value that is read in place.
pub trait Codec {
    /// A placeholder to read into.
    fn blank() -> Self
    where
        Self: Sized;

    /// Makes a blank value the one at `node`.
    fn fill(&mut self, node: Node<'_>, reading: &mut Reading) -> Filled;

    /// Appends the value's JSON.
    fn put(&self, out: &mut Out);

    /// Whether an optional member with this value is left out.
    fn is_absent(&self) -> bool {
        false
    }
}

/// A type that is [`Wire`](crate::Wire). Lists and strings are not, since its methods would hide
/// theirs.
pub trait Named: Codec {}

pub(crate) fn set<T>(member: &mut Option<T>, value: impl Into<T>) {
    *member = Some(value.into());
}

pub(crate) fn set_boxed<T>(member: &mut Option<Box<T>>, value: impl Into<T>) {
    *member = Some(Box::new(value.into()));
}

pub(crate) fn set_list<T>(member: &mut Option<Vec<T>>, items: impl IntoIterator<Item: Into<T>>) {
    *member = Some(list(items));
}

/// A setter's list.
pub(crate) fn list<T>(items: impl IntoIterator<Item = impl Into<T>>) -> Vec<T> {
    items.into_iter().map(Into::into).collect()
}

/// A setter's map.
pub(crate) fn map<T>(
    entries: impl IntoIterator<Item = (impl Into<String>, impl Into<T>)>,
) -> BTreeMap<String, T> {
    entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

/// A new idempotency key.
pub(crate) fn fresh_key() -> String {
    uuid::Uuid::new_v4().to_string()
}

/// The string at `node`.
pub(crate) fn text(node: Node<'_>) -> Result<&str, ReadError> {
    node.as_str().ok_or_else(|| ReadError::expected("a string", node))
}
