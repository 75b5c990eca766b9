//! Tells a `get_products` handler which products the SDK is looking up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Ctx, Platform};
use crate::types::ProductId;

tokio::task_local! {
    static LOOKUP: Arc<Lookup>;
}

/// One search of the SDK's own for some products.
pub(crate) struct Lookup {
    pub ids: Vec<ProductId>,
    heeded: AtomicBool,
}

impl Lookup {
    pub fn new(ids: Vec<ProductId>) -> Arc<Lookup> {
        Arc::new(Lookup { ids, heeded: AtomicBool::new(false) })
    }

    /// The lookup that the running handler was called for.
    pub fn current() -> Option<Arc<Lookup>> {
        LOOKUP.try_with(Arc::clone).ok()
    }

    /// Runs a handler for this lookup.
    pub fn around<F: Future>(
        self: &Arc<Self>,
        handler: F,
    ) -> impl Future<Output = F::Output> + use<F> {
        LOOKUP.scope(self.clone(), handler)
    }

    /// Notes that the handler answers for the ids.
    pub fn heed(&self) {
        self.heeded.store(true, Ordering::Relaxed);
    }

    /// Whether the handler asked for the ids, so that an empty response means that it has no such product.
    pub fn was_heeded(&self) -> bool {
        self.heeded.load(Ordering::Relaxed)
    }
}

impl<P: Platform, S> Ctx<P, S> {
    /// In `get_products`, the ids of the products that the SDK is looking up, as it does to check a purchase.
    ///
    /// Return those of them that the account may buy. It is `None` when the whole list is wanted.
    /// Call it in the handler's own task, not in one that you spawn.
    pub fn wanted_products(&self) -> Option<Vec<ProductId>> {
        let lookup = Lookup::current()?;
        lookup.heed();
        Some(lookup.ids.clone())
    }
}
