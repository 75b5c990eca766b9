//! Reads parts of JSON whose shape has not been checked.

use serde_json::Value;

use crate::types::json::Node;

/// The items of the list `name`, not yet read. Anything but a list has none.
pub(crate) fn items<'a>(object: Node<'a>, name: &str) -> impl Iterator<Item = Node<'a>> + use<'a> {
    object.get(name).into_iter().flat_map(Node::items)
}

/// The text of the field `name`.
pub(crate) fn text<'a>(object: Node<'a>, name: &str) -> Option<&'a str> {
    object.get(name)?.as_str()
}

/// The items of a list. Anything else has none.
pub(crate) fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
