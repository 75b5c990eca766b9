//! Includes and omits the products that a refinement names, for a handler that did not answer it.

use std::collections::HashSet;

use crate::types::{
    AppliedRefinement, AppliedRefinementProduct, AppliedRefinementProductStatus as Status,
    AppliedRefinementProposal, AppliedRefinementRequest, Product, ProductId, Refinement,
    RefinementProduct, RefinementProductAction as Action, Shared,
};

fn of_product(entry: &Refinement) -> Option<&RefinementProduct> {
    match entry {
        Refinement::Product(own) => Some(own),
        _ => None,
    }
}

/// Drops the products that are omitted. If the entries only name products, it drops all the others too.
pub(crate) fn choose(products: &mut Vec<Shared<Product>>, entries: &[Refinement]) {
    let named = |omitted: bool| -> HashSet<&ProductId> {
        let entries = entries.iter().filter_map(of_product);
        let entries = entries.filter(|entry| (entry.action == Some(Action::Omit)) == omitted);
        entries.map(|entry| &entry.product_id).collect()
    };
    let (included, omitted) = (named(false), named(true));
    let is_exact =
        |entry| of_product(entry).is_some_and(|own| own.action != Some(Action::MoreLikeThis));
    let closed = !included.is_empty() && entries.iter().all(is_exact);
    products.retain(|product| {
        !omitted.contains(&product.product_id)
            && (!closed || included.contains(&product.product_id))
    });
}

/// What became of each entry, given the ids of the products that are `listed` in the end.
pub(crate) fn outcomes(
    entries: &[Refinement],
    listed: &HashSet<&ProductId>,
) -> Vec<AppliedRefinement> {
    const NO_PROSE: &str = "This seller does not act on asks in free text. Use filters.";
    let outcome = |entry: &Refinement| match entry {
        Refinement::Product(own) => {
            let applied = |status| AppliedRefinementProduct::new(&own.product_id, status);
            AppliedRefinement::from(match &own.action {
                Some(Action::Omit) => applied(Status::Applied),
                _ if !listed.contains(&own.product_id) => {
                    applied(Status::Unable).notes("No such product matches the request.")
                }
                Some(Action::Include) | None if own.ask.is_none() => applied(Status::Applied),
                _ => applied(Status::Partial).notes("The product is included as it is."),
            })
        }
        Refinement::Proposal(own) => {
            AppliedRefinementProposal::new(&own.proposal_id, Status::Unable).notes(NO_PROSE).into()
        }
        _ => AppliedRefinementRequest::new(Status::Unable).notes(NO_PROSE).into(),
    };
    entries.iter().map(outcome).collect()
}
