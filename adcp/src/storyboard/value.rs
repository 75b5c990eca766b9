//! Paths into JSON, and JSON's own idea of equality.

use serde_json::{Map, Value};

/// A path such as `packages[0].budget`, in which `[*]` stands for every item.
#[derive(Clone, Copy)]
pub(crate) struct Path<'p>(pub &'p str);

impl<'p> Path<'p> {
    fn segments(self) -> impl Iterator<Item = &'p str> {
        let path = self.0.strip_prefix("$.").unwrap_or(self.0);
        path.split(['.', '[']).filter(|part| !part.is_empty()).map(|part| match part {
            "]" => "*",
            _ => part.strip_suffix(']').unwrap_or(part),
        })
    }

    pub fn has_wildcard(self) -> bool {
        self.segments().any(|segment| segment == "*")
    }

    /// The value at the path, which may be `null`.
    pub fn get(self, root: &Value) -> Option<&Value> {
        self.segments().try_fold(root, child)
    }

    /// The value at the path, unless it is `null`.
    pub fn present(self, root: &Value) -> Option<&Value> {
        self.get(root).filter(|value| !value.is_null())
    }

    /// The value at the path, where `length` after a list is its length.
    pub fn value_or_length(self, root: &Value) -> Option<Value> {
        let length =
            || Some(Path(self.0.strip_suffix(".length")?).get(root)?.as_array()?.len().into());
        self.get(root).cloned().or_else(length)
    }

    pub fn text(self, root: &Value) -> Option<&str> {
        self.get(root)?.as_str()
    }

    /// Every value that the path reaches.
    pub fn all(self, root: &Value) -> Vec<&Value> {
        self.segments().fold(vec![root], |found, segment| match segment {
            "*" => found.into_iter().flat_map(items).collect(),
            _ => found.into_iter().filter_map(|value| child(value, segment)).collect(),
        })
    }

    /// Writes `value`, making the objects and lists on the way. A list grows by one item at most.
    pub fn set(self, root: &mut Value, value: Value) -> Option<()> {
        let mut at = root;
        for segment in self.segments().take(64) {
            let index = segment.parse::<usize>().ok();
            if at.is_null() {
                *at = if index.is_some() { Value::Array(Vec::new()) } else { Map::new().into() };
            }
            at = match at {
                Value::Array(list) => {
                    if index == Some(list.len()) {
                        list.push(Value::Null);
                    }
                    list.get_mut(index?)?
                }
                other => other.as_object_mut()?.entry(segment).or_insert(Value::Null),
            };
        }
        *at = value;
        Some(())
    }

    /// The path as an RFC 6901 pointer.
    pub fn pointer(self) -> String {
        let mut pointer = String::new();
        self.segments().for_each(|part| crate::types::json::push_pointer(&mut pointer, part));
        pointer
    }
}

fn child<'v>(value: &'v Value, segment: &str) -> Option<&'v Value> {
    match value {
        Value::Array(list) => list.get(segment.parse::<usize>().ok()?),
        _ => value.get(segment),
    }
}

/// The items of a list; none for anything else.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The items of a list, or the value itself.
pub(crate) fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Equality in which `6` and `6.0` are one number.
pub(crate) fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

pub(crate) fn among(value: &Value, list: &[Value]) -> bool {
    list.iter().any(|item| same(item, value))
}

/// Whether `test` holds for the value or for anything inside it. It is given each one's key.
pub(crate) fn anywhere(value: &Value, test: &mut impl FnMut(&str, &Value) -> bool) -> bool {
    fn visit(key: &str, value: &Value, test: &mut impl FnMut(&str, &Value) -> bool) -> bool {
        test(key, value)
            || match value {
                Value::Array(list) => list.iter().any(|item| visit("", item, test)),
                Value::Object(members) => members.iter().any(|(key, item)| visit(key, item, test)),
                _ => false,
            }
    }
    visit("", value, test)
}

/// Lets `edit` change the value and then everything inside it. It is given the nearest key.
pub(crate) fn edit_all(key: &str, value: &mut Value, edit: &mut impl FnMut(&str, &mut Value)) {
    edit(key, value);
    match value {
        Value::Array(list) => list.iter_mut().for_each(|item| edit_all(key, item, edit)),
        Value::Object(members) => {
            members.iter_mut().for_each(|(key, item)| edit_all(key, item, edit))
        }
        _ => {}
    }
}

pub(crate) fn uuid() -> String {
    uuid::Uuid::new_v4().to_string()
}
