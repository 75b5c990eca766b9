//! A product that breaks its schema is neither listed nor sold, and does not take the others with it.

use std::sync::LazyLock;

use crate::schema::{Schema, Schemas};
use crate::types::json::{Doc, Node};
use crate::types::{Product, Wire};

static SCHEMA: LazyLock<Option<Schema>> =
    LazyLock::new(|| Schemas::pinned().get("core/product.json").ok());

/// Whether a product meets its schema. The log says why one does not.
pub(super) fn is_valid(product: &Product) -> bool {
    let text = product.to_vec();
    Doc::parse_written(&text).is_ok_and(|doc| is_valid_json(doc.root()))
}

fn is_valid_json(product: Node<'_>) -> bool {
    let Some(Err(issues)) = SCHEMA.as_ref().map(|schema| schema.validate(product)) else {
        return true;
    };
    let id = product.get(field!(Product.product_id)).and_then(Node::as_str).unwrap_or_default();
    let faults: Vec<String> = issues.iter().map(ToString::to_string).collect();
    tracing::error!("the product `{id}` is left out, as it is not valid: {}", faults.join("; "));
    false
}
