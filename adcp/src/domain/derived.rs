//! What is worked out from a product, and kept with it for as long as a catalog gives that same product.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::Result;
use crate::types::{CanonicalProduct, GetProductsRequestField, Product, ProductField, Shared};

#[derive(Default)]
pub(crate) struct Derived {
    pub is_valid: OnceLock<bool>,
    /// Its part of a feed version.
    pub canonical: Recurring<(), Arc<[u8]>>,
    /// Its compact form with these fields, if it has one.
    pub compact: Recurring<Vec<ProductField>, Option<CanonicalProduct>>,
    /// The product with only the prices that are flagged.
    pub priced: Recurring<Vec<bool>, Shared<Product>>,
    /// The product with only these fields, and with its targeting support if that is flagged.
    pub projected: Recurring<(Vec<GetProductsRequestField>, bool), Shared<Product>>,
}

impl Derived {
    pub fn with<T>(product: &Shared<Product>, read: impl FnOnce(&Derived) -> T) -> T {
        match Shared::notes(product) {
            Some(own) => read(own),
            None => read(&Derived::default()),
        }
    }
}

/// The answer to the last question. It is kept once that has come twice in a row, so a product that is read afresh for each
/// request keeps none.
pub(crate) struct Recurring<Q, A>(Mutex<Option<(Q, Option<A>)>>);

impl<Q, A> Default for Recurring<Q, A> {
    fn default() -> Self {
        Recurring(Mutex::new(None))
    }
}

impl<Q: Clone + PartialEq, A: Clone> Recurring<Q, A> {
    pub fn get(&self, question: &Q, work_out: impl FnOnce() -> A) -> A {
        let answer = self.try_get(question, || Ok::<_, std::convert::Infallible>(work_out()));
        answer.unwrap_or_else(|never| match never {})
    }

    pub fn try_get<E>(
        &self,
        question: &Q,
        work_out: impl FnOnce() -> Result<A, E>,
    ) -> Result<A, E> {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match &mut *last {
            Some((asked, Some(answer))) if asked == question => Ok(answer.clone()),
            Some((asked, answer)) if asked == question => Ok(answer.insert(work_out()?).clone()),
            _ => {
                *last = Some((question.clone(), None));
                drop(last);
                work_out()
            }
        }
    }
}
