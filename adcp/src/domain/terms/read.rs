//! Reads typed fields from a product, a package or a report of any release.

use rust_decimal::Decimal;

use crate::types::json::{Doc, Node};
use crate::types::{ErrorCode, Wire};
use crate::wire::members::items;
use crate::{Error, Result};

/// A number from the wire as the decimal that its sender wrote: 0.1 is exactly one tenth.
pub fn decimal(number: f64) -> Result<Decimal> {
    number.to_string().parse().map_err(|_| {
        Error::new(ErrorCode::ValidationError, "a number must be finite and below 10^28")
    })
}

/// What `read` makes of the JSON of `carrier`.
pub(super) fn parsed<T>(carrier: &impl Wire, read: impl FnOnce(Node<'_>) -> T) -> Result<T> {
    let text = carrier.to_vec();
    Ok(read(Doc::parse_written(&text).map_err(Error::internal)?.root()))
}

/// The field `name`, unless it is absent or null.
pub(super) fn field<T: Wire>(carrier: Node<'_>, name: &str) -> Result<Option<T>> {
    let node = carrier.get(name).filter(|node| !node.is_null());
    node.map(|node| typed(node, || format!("/{name}"))).transpose()
}

/// The items of the list `name`.
pub(super) fn list<T: Wire>(carrier: Node<'_>, name: &str) -> Result<Vec<T>> {
    let read = |(index, item)| typed(item, || format!("/{name}/{index}"));
    items(carrier, name).enumerate().map(read).collect()
}

fn typed<T: Wire>(node: Node<'_>, at: impl FnOnce() -> String) -> Result<T> {
    T::read(node).map_err(|fault| Error::invalid(at() + fault.pointer(), fault.message()))
}
