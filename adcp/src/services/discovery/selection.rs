//! Chooses among the handler's products, and binds them to the request's targeting.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::query::{self, Query};
use super::{seller, stored_products, validity};
use crate::Result;
use crate::domain::derived::Derived;
use crate::domain::discovery::seller::Seller;
use crate::domain::discovery::{configured, filters, prices, refine, shown};
use crate::domain::offer::Offer;
use crate::domain::targeting::{self, Fit, Forms};
use crate::server::Call;
use crate::services::terms;
use crate::types::tools::GetProducts;
use crate::types::{
    AppliedRefinement, CacheScope, ErrorCode, ErrorInfo, GetProductsRequest, GetProductsResponse,
    GetProductsTargetingResolution, Product, ProductId, Recovery, Shared, Targeting,
};
use crate::wire::Version;

/// What lies behind the products of a response, by the ids that the buyer sees.
#[derive(Default)]
pub(super) struct Selection {
    configured: HashMap<ProductId, Offer>,
    /// The handler's own product, for each that was changed.
    originals: HashMap<ProductId, Shared<Product>>,
}

impl Selection {
    /// Leaves in `response` the products that answer the query, and says what was and was not applied.
    pub fn make(
        query: &mut Query,
        response: &mut GetProductsResponse,
        call: Call<'_>,
    ) -> Result<Self> {
        let mut products = response.products.take().unwrap_or_default();
        for unsound in
            products.extract_if(.., |own| !prices::are_sound(own) && !validity::is_valid(own))
        {
            response.errors.get_or_insert_default().push(validity::left_out(&unsound.product_id));
        }
        // A handler may read the brief itself, and say so in its response.
        if let (None, Some(own)) = (&query.stated, &response.targeting_resolution) {
            query.stated = Some(Box::new(own.brief_targeting.clone()));
        }
        let refinements = query.refinements();
        if response.refinement_applied.is_none() && !refinements.is_empty() {
            refine::choose(&mut products, &refinements);
        }

        let mut rules = Rules::of(call, &query.request);
        let asked = query.targeting()?.map(|own| Shared::from(*own));
        let (mut selection, mut listed) =
            (Selection::default(), Vec::with_capacity(products.len()));
        for own in products {
            let Some(product) = rules.filtered(&own) else { continue };
            // A refinement that has no targeting of its own keeps that of each product that it names.
            let inherited = query.refined.iter().filter(|known| known.base == own.product_id);
            let mut each: Vec<_> = inherited.map(|known| &known.targeting).collect();
            match &asked {
                Some(asked) => each = vec![asked],
                None if each.is_empty() => {
                    listed.push(selection.add(own, Offer::new(product)));
                    continue;
                }
                None => {}
            }
            let offers = each.into_iter().filter_map(|asked| rules.bound(&own, &product, asked));
            listed.extend(offers.map(|offer| selection.add(own.clone(), offer)));
        }

        if let Some(name) = asked.and_then(|asked| rules.seller.refuses(&asked))
            && listed.is_empty()
        {
            let message = format!("this seller cannot apply `{name}`, so it has no product for it");
            let place = format!("{}.{name}", field!(GetProductsRequest.targeting_overlay));
            let warning = ErrorInfo::new(ErrorCode::UnsupportedFeature, message).field(place);
            response.errors.get_or_insert_default().push(warning.recovery(Recovery::Correctable));
        }
        if !refinements.is_empty() {
            let ids = listed.iter().map(|own| &selection.original(own).product_id).collect();
            let own = response.refinement_applied.take();
            let outcomes = own.unwrap_or_else(|| refine::outcomes(&refinements, &ids));
            response.refinement_applied = Some(as_asked(outcomes, &query.request));
        }
        selection.confirm(query, response);
        response.products = Some(listed);
        Ok(selection)
    }

    fn add(&mut self, own: Shared<Product>, offer: Offer) -> Shared<Product> {
        let product = offer.product.clone();
        if !std::ptr::eq::<Product>(&*own, &*product) {
            self.originals.insert(product.product_id.clone(), own);
        }
        if offer.base.is_some() {
            self.configured.insert(product.product_id.clone(), offer);
        }
        product
    }

    fn original<'a>(&'a self, shown: &'a Shared<Product>) -> &'a Shared<Product> {
        self.originals.get(&shown.product_id).unwrap_or(shown)
    }

    fn confirm(&self, query: &Query, response: &mut GetProductsResponse) {
        if let (Some(stated), None) = (&query.stated, &response.targeting_resolution) {
            let confirmed = GetProductsTargetingResolution::new((**stated).clone());
            response.targeting_resolution = Some(Box::new(confirmed));
        }
        if !self.configured.is_empty() {
            response.cache_scope = Some(CacheScope::Account);
        }
        if query.request.catalog.is_some() {
            response.catalog_applied.get_or_insert(false);
        }
        if query.request.property_list.is_some() {
            response.property_list_applied.get_or_insert(false);
        }
    }

    /// Stores what a later purchase of the `shown` products will need.
    pub async fn keep(&self, shown: &[Shared<Product>], call: Call<'_>) -> Result<()> {
        let configured = shown.iter().filter_map(|own| self.configured.get(&own.product_id));
        let own = shown.iter().map(|own| self.original(own));
        stored_products::keep(call, configured.collect(), own.collect()).await
    }
}

/// Has each outcome name its product as the buyer did.
fn as_asked(
    mut outcomes: Vec<AppliedRefinement>,
    request: &GetProductsRequest,
) -> Vec<AppliedRefinement> {
    for (outcome, entry) in outcomes.iter_mut().zip(request.refine.iter().flatten()) {
        if let (AppliedRefinement::Product(outcome), Some(id)) = (outcome, query::product_id(entry))
        {
            outcome.product_id = id.clone();
        }
    }
    outcomes
}

/// Whether any of `products` would answer a request.
pub(crate) fn has_match(
    call: Call<'_>,
    request: &GetProductsRequest,
    products: &[Shared<Product>],
) -> bool {
    let mut rules = Rules::of(call, request);
    let asked = request.targeting_overlay.as_deref().cloned().map(Shared::from);
    products.iter().any(|own| {
        let Some(product) = rules.filtered(own) else { return false };
        asked.as_ref().is_none_or(|asked| rules.bound(own, &product, asked).is_some())
    })
}

/// What one request asks of each product.
struct Rules<'a> {
    call: Call<'a>,
    request: &'a GetProductsRequest,
    seller: Seller,
    seller_passes: bool,
    now: Timestamp,
    /// The forms of each targeting that has been asked for, by its address.
    forms: HashMap<*const Targeting, Forms>,
}

impl<'a> Rules<'a> {
    fn of(call: Call<'a>, request: &'a GetProductsRequest) -> Self {
        let seller_passes = request.filters.as_ref().is_none_or(|own| seller::passes(call, own));
        Rules {
            call,
            request,
            seller: seller::of(call, request),
            seller_passes,
            now: Timestamp::now(),
            forms: HashMap::new(),
        }
    }

    /// The product as it is shown, with the prices that answer the request, if it passes the filters.
    fn filtered(&self, own: &Shared<Product>) -> Option<Shared<Product>> {
        let mut product = own.clone();
        shown::narrow(&mut product, &self.seller);
        if !self.seller_passes || !filters::passes(&product, self.request, &self.seller) {
            return None;
        }
        let Some(filters) = &self.request.filters else { return Some(product) };
        let standards = filters.required_performance_standards.as_deref();
        if standards.is_some_and(|standards| !terms::guarantees(self.call, own, standards)) {
            return None;
        }
        let passing: Vec<_> =
            product.pricing_options.iter().map(|option| prices::passes(option, filters)).collect();
        let with_only_those = || {
            let (mut copy, mut passes) = (product.clone(), passing.iter());
            copy.pricing_options.retain(|_| passes.next() == Some(&true));
            copy
        };
        match (passing.contains(&true), passing.contains(&false)) {
            (false, _) => None,
            (true, false) => Some(product),
            (true, true) => {
                Some(Derived::with(&product, |own| own.priced.get(&passing, with_only_those)))
            }
        }
    }

    /// The `filtered` product as it is offered for some targeting, if it can run it.
    fn bound(
        &mut self,
        own: &Product,
        filtered: &Shared<Product>,
        asked: &Shared<Targeting>,
    ) -> Option<Offer> {
        let as_it_is = || Offer::new(filtered.clone());
        let overlay = pointer!(GetProductsRequest.targeting_overlay);
        let handler_applies = self.call.fields::<GetProducts>().declares(overlay);
        if handler_applies && own.is_custom == Some(true) {
            return Some(as_it_is());
        }
        let is_open = configured::expiry(own).is_none_or(|end| end > self.now);
        // An earlier release has no way to disclose a modification.
        let discloses = self.call.scope().version >= Version::new(3, 2);
        let forms = self.forms.entry(&raw const **asked);
        match targeting::fit(own, forms.or_insert_with(|| Forms::new(asked.clone()))) {
            Fit::Inherent => Some(as_it_is()),
            // The SDK sees no purchase of this seller's, so it can bind nothing.
            Fit::Bound(_, changes) if self.seller.dimensions.is_none() => (handler_applies
                || (changes.is_empty() && own.overlay_support.is_some()))
            .then(as_it_is),
            Fit::Bound(bound, changes) if self.seller.refuses(&bound.targeting).is_none() => {
                (is_open && (discloses || changes.is_empty()))
                    .then(|| configured::configure(filtered.clone(), bound, changes, self.now))
            }
            _ => handler_applies.then(as_it_is),
        }
    }
}

/// The ids of the products that a response's proposals name.
pub(super) fn proposed(response: &GetProductsResponse) -> HashSet<&ProductId> {
    let allocations = response.proposals.iter().flatten().flat_map(|own| &own.allocations);
    allocations.map(|allocation| &allocation.product_id).collect()
}
