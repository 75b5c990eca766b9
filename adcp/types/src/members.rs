//! Containers for the members of the wire types.

use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;

use crate::json::{Map, Value};

/// A member for which `null` and absence differ: in an update, `null` clears and absence keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Nullable<T> {
    /// The member is left out.
    #[default]
    Absent,
    /// The member is `null`.
    Null,
    /// The member has a value.
    Value(T),
}

impl<T> Nullable<T> {
    /// The value, if there is one.
    pub fn value(&self) -> Option<&T> {
        match self {
            Nullable::Value(value) => Some(value),
            _ => None,
        }
    }

    /// Takes the value, if there is one.
    pub fn into_value(self) -> Option<T> {
        match self {
            Nullable::Value(value) => Some(value),
            _ => None,
        }
    }

    /// Whether the member is left out.
    pub fn is_absent(&self) -> bool {
        matches!(self, Nullable::Absent)
    }

    /// Whether the member is `null`.
    pub fn is_null(&self) -> bool {
        matches!(self, Nullable::Null)
    }

    /// Applies this update to a stored value: keeps it, clears it or replaces it.
    pub fn apply_to(self, stored: &mut Option<T>) {
        if !self.is_absent() {
            *stored = self.into_value();
        }
    }
}

impl<T> From<Option<T>> for Nullable<T> {
    /// `None` is `null`.
    fn from(value: Option<T>) -> Self {
        value.map_or(Nullable::Null, Nullable::Value)
    }
}

/// One value or a list of them, written as it came. Either way it derefs to a slice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OneOrMany<T> {
    /// A bare value.
    One(T),
    /// A list.
    Many(Vec<T>),
}

impl<T> Deref for OneOrMany<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            OneOrMany::One(one) => std::slice::from_ref(one),
            OneOrMany::Many(many) => many,
        }
    }
}

impl<T> From<T> for OneOrMany<T> {
    fn from(one: T) -> Self {
        OneOrMany::One(one)
    }
}

impl<T> From<Vec<T>> for OneOrMany<T> {
    fn from(many: Vec<T>) -> Self {
        OneOrMany::Many(many)
    }
}

impl<T, const N: usize> From<[T; N]> for OneOrMany<T> {
    fn from(many: [T; N]) -> Self {
        OneOrMany::Many(many.into())
    }
}

impl From<&str> for OneOrMany<String> {
    fn from(one: &str) -> Self {
        OneOrMany::One(one.to_owned())
    }
}

/// The members of an object that its schema does not declare. It derefs to a JSON [`Map`].
///
/// While empty it is one word and allocates nothing.
#[derive(Clone, Debug, Default)]
pub struct Extra(Option<Box<Beside>>);

#[derive(Clone, Debug, Default)]
struct Beside {
    members: Map<String, Value>,
    /// The required members that a tolerant reading found no value for, each with its placeholder's JSON.
    unstated: Vec<(&'static str, Vec<u8>)>,
}

impl Extra {
    /// No members.
    pub const fn new() -> Extra {
        Extra(None)
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.0.iter().flat_map(|own| &own.members)
    }

    pub(crate) fn unstated(&self) -> &[(&'static str, Vec<u8>)] {
        self.0.as_ref().map_or(&[], |own| &own.unstated)
    }

    pub(crate) fn mark_unstated(&mut self, key: &'static str, placeholder: Vec<u8>) {
        self.0.get_or_insert_default().unstated.push((key, placeholder));
    }
}

impl Deref for Extra {
    type Target = Map<String, Value>;

    fn deref(&self) -> &Self::Target {
        static EMPTY: LazyLock<Map<String, Value>> = LazyLock::new(Map::new);
        self.0.as_ref().map_or_else(|| &*EMPTY, |own| &own.members)
    }
}

impl DerefMut for Extra {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0.get_or_insert_default().members
    }
}

impl PartialEq for Extra {
    fn eq(&self, other: &Extra) -> bool {
        **self == **other
    }
}

impl From<Map<String, Value>> for Extra {
    fn from(members: Map<String, Value>) -> Extra {
        Extra(Some(Box::new(Beside { members, unstated: Vec::new() })))
    }
}
