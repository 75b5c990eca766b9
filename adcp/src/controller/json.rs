//! Reading and editing JSON objects, for rules that treat many members alike.

use jiff::Timestamp;
use serde_json::{Map, Value};

use crate::types::{DateTime, Wire};
use crate::{Error, Result};

/// An object's members. Whatever is missing or of another type reads as empty.
pub(crate) trait Object {
    fn has(&self, key: &str) -> bool;
    fn word(&self, key: &str) -> &str;
    fn amount(&self, key: &str) -> Option<f64>;
    fn instant(&self, key: &str) -> Option<Timestamp>;
    fn list(&self, key: &str) -> &[Value];
    fn list_mut(&mut self, key: &str) -> &mut [Value];
    fn entries(&self) -> impl Iterator<Item = (&String, &Value)>;
    /// Sets a member, or with `null` removes it.
    fn set(&mut self, key: &str, value: impl Into<Value>);
    fn unset(&mut self, key: &str) -> Option<Value>;
    /// Takes an array out.
    fn unlist(&mut self, key: &str) -> Vec<Value>;
    fn append(&mut self, key: &str, item: Value);
    fn only(&self, keys: &[&str]) -> Value;
    fn except(&self, keys: &[&str]) -> Value;
    /// Adds the members of `other` that this lacks.
    fn fill(&mut self, other: &Value);
    /// [Sets](Self::set) each member of `other`.
    fn patch(&mut self, other: &Value);
}

impl Object for Value {
    fn has(&self, key: &str) -> bool {
        member(self, key).is_some_and(|value| !value.is_null())
    }

    fn word(&self, key: &str) -> &str {
        member(self, key).and_then(Value::as_str).unwrap_or_default()
    }

    fn amount(&self, key: &str) -> Option<f64> {
        member(self, key)?.as_f64()
    }

    fn instant(&self, key: &str) -> Option<Timestamp> {
        instant(member(self, key)?.as_str()?)
    }

    fn list(&self, key: &str) -> &[Value] {
        member(self, key).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    fn list_mut(&mut self, key: &str) -> &mut [Value] {
        self.get_mut(key).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }

    fn set(&mut self, key: &str, value: impl Into<Value>) {
        match (value.into(), self) {
            (Value::Null, object) => drop(object.unset(key)),
            (value, Value::Object(members)) => drop(members.insert(key.to_owned(), value)),
            (value, other) => *other = Map::from_iter([(key.to_owned(), value)]).into(),
        }
    }

    fn unset(&mut self, key: &str) -> Option<Value> {
        member(self, key)?;
        self.as_object_mut()?.shift_remove(key)
    }

    fn unlist(&mut self, key: &str) -> Vec<Value> {
        match self.unset(key) {
            Some(Value::Array(items)) => items,
            _ => Vec::new(),
        }
    }

    fn append(&mut self, key: &str, item: Value) {
        match self.get_mut(key) {
            Some(Value::Array(items)) => items.push(item),
            _ => self.set(key, vec![item]),
        }
    }

    fn only(&self, keys: &[&str]) -> Value {
        copied(self.entries().filter(|(key, _)| keys.contains(&key.as_str())))
    }

    fn except(&self, keys: &[&str]) -> Value {
        copied(self.entries().filter(|(key, _)| !keys.contains(&key.as_str())))
    }

    fn fill(&mut self, other: &Value) {
        for (key, value) in other.entries() {
            if member(self, key).is_none() {
                self.set(key, value.clone());
            }
        }
    }

    fn patch(&mut self, other: &Value) {
        for (key, value) in other.entries() {
            self.set(key, value.clone());
        }
    }
}

/// A member of an object. Among a few, comparing keys is quicker than hashing one.
pub(crate) fn member<'a>(object: &'a Value, key: &str) -> Option<&'a Value> {
    match object.as_object()? {
        few if few.len() <= 24 => few.iter().find(|(own, _)| *own == key).map(|(_, value)| value),
        many => many.get(key),
    }
}

fn copied<'a>(members: impl Iterator<Item = (&'a String, &'a Value)>) -> Value {
    Value::Object(members.map(|(key, value)| (key.clone(), value.clone())).collect())
}

/// A computed amount, without the noise of binary fractions. A whole one is an integer, as on the wire.
pub(crate) fn number(amount: f64) -> Value {
    const EXACT: f64 = 9e9;
    let amount = if amount.abs() < EXACT { (amount * 1e6).round() / 1e6 } else { amount };
    if amount.fract() == 0.0 && amount.abs() < 9e15 {
        (amount as i64).into()
    } else {
        amount.into()
    }
}

pub(crate) fn instant(text: &str) -> Option<Timestamp> {
    text.parse().or_else(|_| DateTime::from(text).timestamp()).ok()
}

/// The present, as the wire spells it.
pub(crate) fn now() -> Value {
    DateTime::now().as_str().into()
}

/// Reads back a request or answer that a rule has edited.
pub(crate) fn typed<W: Wire>(value: &Value) -> Result<W> {
    W::from_value(value).map_err(Error::internal)
}
