//! A product that breaks its schema is neither listed nor sold, and does not take the others with it.

use std::collections::HashSet;
use std::sync::LazyLock;

use serde_json::Value;

use crate::domain::derived::Derived;
use crate::schema::{Schema, Schemas};
use crate::types::json::{Doc, Node};
use crate::types::{ErrorCode, ErrorInfo, ErrorInfoSource, Product, Recovery, Shared, Wire};

static SCHEMA: LazyLock<Option<Schema>> =
    LazyLock::new(|| Schemas::pinned().get("core/product.json").ok());

/// Whether a product meets its schema. The log says why one does not.
pub(super) fn is_valid(product: &Shared<Product>) -> bool {
    let check = || {
        let text = Product::to_vec(product);
        Doc::parse_written(&text).is_ok_and(|doc| is_valid_json(doc.root()))
    };
    Derived::with(product, |own| *own.is_valid.get_or_init(check))
}

fn is_valid_json(product: Node<'_>) -> bool {
    let Some(Err(issues)) = SCHEMA.as_ref().map(|schema| schema.validate(product)) else {
        return true;
    };
    let id = id_of(product);
    let faults: Vec<String> = issues.iter().map(ToString::to_string).collect();
    tracing::error!("the product `{id}` is left out, as it is not valid: {}", faults.join("; "));
    false
}

fn id_of(product: Node<'_>) -> &str {
    product.get(field!(Product.product_id)).and_then(Node::as_str).unwrap_or_default()
}

/// Tells the buyer that a product is missing from the response.
pub(super) fn left_out(id: &str) -> ErrorInfo {
    let message =
        format!("the product `{id:.128}` is left out, as the seller's data for it is not valid");
    ErrorInfo::new(ErrorCode::ProductUnavailable, message)
        .recovery(Recovery::Correctable)
        .source(ErrorInfoSource::Producer)
}

/// A response that broke its schema, without the products that are at fault and the proposals that name them.
///
/// It runs only after the whole response has failed, so that a sound catalog is validated once. Such a
/// response may not fit the generated types, so this edits its JSON.
pub(super) fn salvage(response: Node<'_>) -> Option<Vec<u8>> {
    let products = response.get(field!(GetProductsResponse.products))?.items();
    let (sound, faulty): (Vec<_>, Vec<_>) = products.partition(|own| is_valid_json(*own));
    if faulty.is_empty() {
        return None;
    }
    let gone: HashSet<&str> = faulty.iter().copied().map(id_of).collect();
    let stands = |proposal: &Node<'_>| {
        let allocations = proposal.get(field!(Proposal.allocations));
        allocations.is_some_and(|all| all.items().all(|own| !gone.contains(id_of(own))))
    };
    let list = |name| response.get(name).into_iter().flat_map(Node::items);
    let warnings = faulty.iter().map(|own| left_out(id_of(*own)).to_value());

    let mut salvaged = response.to_value();
    let mut set = |name: &str, items: Vec<Value>| {
        salvaged.as_object_mut().map(|fields| fields.insert(name.to_owned(), items.into()))
    };
    set(field!(GetProductsResponse.products), sound.iter().map(|own| own.to_value()).collect());
    let errors = field!(GetProductsResponse.errors);
    set(errors, list(errors).map(|own| own.to_value()).chain(warnings).collect());
    let proposals = field!(GetProductsResponse.proposals);
    if response.get(proposals).is_some() {
        set(proposals, list(proposals).filter(stands).map(|own| own.to_value()).collect());
    }
    Some(salvaged.to_vec())
}
