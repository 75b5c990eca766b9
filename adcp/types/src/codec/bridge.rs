//! The standard traits of the generated types, each a call into the type's reader or writer.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Codec, Filled, Out, text};
use crate::Wire;
use crate::json::{Node, Value, write_str};
use crate::wire::written_value;

fn to_value(value: &dyn Codec) -> Value {
    written_value(&Out::of(value, Vec::new(), false))
}

/// Whether two values are equal as JSON, with their URLs in normal form. For a struct of many
/// members this compiles much faster than a derived comparison.
pub(crate) fn equal(values: [&dyn Codec; 2]) -> bool {
    let [one, other] = values.map(|value| Out::of(value, Vec::new(), true));
    one == other || written_value(&one) == written_value(&other)
}

pub(crate) fn fill_text<T: for<'a> From<&'a str>>(value: &mut T, node: Node<'_>) -> Filled {
    *value = T::from(text(node)?);
    Ok(())
}

pub(crate) fn put_text(text: &str, out: &mut Out) {
    write_str(&mut out.json, text);
}

pub(crate) fn serialize<S: Serializer>(value: &dyn Codec, to: S) -> Result<S::Ok, S::Error> {
    to_value(value).serialize(to)
}

pub(crate) fn deserialize<'de, T: Wire, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
    T::from_value(&Value::deserialize(from)?).map_err(serde::de::Error::custom)
}

/// Shows a value as its name and its JSON, without what is unset or secret.
pub(crate) fn debug(name: &str, value: &dyn Codec, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let mut value = to_value(value);
    crate::secrets::mask(&mut value);
    if f.alternate() { write!(f, "{name} {value:#}") } else { write!(f, "{name} {value}") }
}

/// Makes a type with a [`Codec`] `Wire`, `Serialize` and `Deserialize`.
macro_rules! named {
    ($name:ident) => {
        impl $crate::codec::Named for $name {}

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                $crate::codec::bridge::serialize(self, to)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                $crate::codec::bridge::deserialize(from)
            }
        }
    };
}

/// The traits of a struct or a union.
macro_rules! composite {
    ($name:ident) => {
        named!($name);

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                $crate::codec::bridge::debug(stringify!($name), self, f)
            }
        }
    };
}

/// The traits of a string on the wire that has `as_str` and `From<&str>`. `$fill` reads it, and
/// `$put` writes it.
macro_rules! textual {
    ($name:ident, $fill:path, $put:path) => {
        named!($name);

        impl $crate::codec::Codec for $name {
            #[inline]
            fn blank() -> Self {
                Self::from("")
            }

            fn fill(
                &mut self,
                node: $crate::json::Node<'_>,
                _: &mut $crate::codec::Reading,
            ) -> $crate::codec::Filled {
                $fill(self, node)
            }

            fn put(&self, out: &mut $crate::codec::Out) {
                $put(self.as_str(), out)
            }
        }

        impl From<String> for $name {
            #[inline]
            fn from(text: String) -> Self {
                Self::from(text.as_str())
            }
        }

        impl std::fmt::Display for $name {
            #[inline]
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::fmt::Debug for $name {
            #[inline]
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Debug::fmt(self.as_str(), f)
            }
        }
    };
}

/// The traits of an open enum. Values are equal when the wire spells them alike.
macro_rules! open_enum {
    ($name:ident) => {
        textual!($name, $crate::codec::bridge::fill_text, $crate::codec::bridge::put_text);

        impl PartialEq for $name {
            #[inline]
            fn eq(&self, other: &Self) -> bool {
                self.as_str() == other.as_str()
            }
        }

        impl Eq for $name {}

        impl std::hash::Hash for $name {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.as_str().hash(state)
            }
        }
    };
}

/// The traits of a struct around an `Arc<str>`, which is cheap to clone.
macro_rules! shared_text {
    ($name:ident, $fill:path, $put:path) => {
        textual!($name, $fill, $put);

        impl $name {
            /// The text, exactly as it was read or given.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(if text.is_empty() { Default::default() } else { text.into() })
            }
        }

        impl From<&String> for $name {
            fn from(text: &String) -> Self {
                Self::from(text.as_str())
            }
        }

        impl From<&$name> for $name {
            fn from(other: &$name) -> Self {
                other.clone()
            }
        }

        impl From<$name> for String {
            fn from(own: $name) -> String {
                own.as_str().to_owned()
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl PartialEq<str> for $name {
            #[allow(clippy::cmp_owned, reason = "a URL has other spellings")]
            fn eq(&self, other: &str) -> bool {
                self.as_str() == other || *self == Self::from(other)
            }
        }

        impl PartialEq<&str> for $name {
            fn eq(&self, other: &&str) -> bool {
                *self == **other
            }
        }

        impl PartialEq<String> for $name {
            fn eq(&self, other: &String) -> bool {
                *self == **other
            }
        }
    };
}

/// The traits of an id.
macro_rules! id {
    ($name:ident) => {
        shared_text!($name, $crate::codec::bridge::fill_text, $crate::codec::bridge::put_text);

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }
    };
}
