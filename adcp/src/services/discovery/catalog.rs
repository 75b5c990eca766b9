//! Finds the product that a package names: configured in a discovery, known to the handler, or listed earlier.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use jiff::Timestamp;

use super::index::{Brand, Index};
use super::{stored_products, validity};
use crate::domain::discovery::configured;
use crate::domain::offer::Offer;
use crate::platform::wanted::Lookup;
use crate::server::{Call, Flow, Registry};
use crate::types::tools::GetProducts;
use crate::types::{
    BrandRef, BuyingMode, ErrorCode, GetProductsRequest, GetProductsResponse, PaginationRequest,
    Product, ProductId, Recovery, Shared, Tool, Wire,
};
use crate::{Error, Result};

/// Those of the products `ids` that the account may buy, as the handler gave them within the last moments.
///
/// One that has expired is among them, for the caller to refuse by its `expires_at`.
pub(crate) async fn find(call: Call<'_>, ids: &[&ProductId]) -> Result<HashMap<ProductId, Offer>> {
    Catalog::of(call).find(ids).await
}

/// Like [`find`], but the handler is asked now.
pub(crate) async fn find_fresh(
    call: Call<'_>,
    ids: &[&ProductId],
) -> Result<HashMap<ProductId, Offer>> {
    Catalog { fresh: true, ..Catalog::of(call) }.find(ids).await
}

/// Shows `wants_more` the handler's wholesale list, page by page, until it says no.
///
/// A seller that answers only briefs has no pages.
pub(crate) async fn each(
    call: Call<'_>,
    mut wants_more: impl FnMut(&[Shared<Product>]) -> bool + Send,
) -> Result<()> {
    let catalog = Catalog::of(call);
    let take = |page: Vec<Shared<Product>>| {
        catalog.index.inspect(|index| index.saw(catalog.shelf(), &page, false));
        wants_more(&page)
    };
    catalog.read(take).await.map(drop)
}

/// Whether the agent declares that a wholesale read lists all that it sells.
pub(crate) fn is_complete(registry: &Registry) -> bool {
    let modes = registry.capability(pointer!(GetAdcpCapabilitiesResponse.media_buy.buying_modes));
    let modes = modes.and_then(|modes| modes.as_array());
    registry.handles(GetProducts::INFO)
        && modes.is_some_and(|all| all.iter().any(|mode| mode == BuyingMode::Wholesale.as_str()))
}

/// Tells the index what the handler gave for a buyer's own request.
pub(super) fn saw(call: Call<'_>, products: &[Shared<Product>], whole: bool) {
    let catalog = Catalog::of(call);
    catalog.index.inspect(|index| index.saw(catalog.shelf(), products, whole));
}

/// The products of one account, for the brand that the request names.
struct Catalog<'a> {
    call: Call<'a>,
    /// There is none if no adapter handles `get_products`.
    index: Option<&'a Index>,
    account: String,
    brand: Brand,
    fresh: bool,
}

type Found = HashMap<ProductId, Offer>;

impl<'a> Catalog<'a> {
    fn of(call: Call<'a>) -> Self {
        let brand = call.input.get(field!(GetProductsRequest.brand)).and_then(|brand| {
            let text = |name| Some(brand.get(name)?.as_str()?.to_owned());
            Some((text(field!(BrandRef.domain))?, text(field!(BrandRef.brand_id))))
        });
        let (index, account) = (call.engine.registry.setting(), call.scope().of_account());
        Catalog { call, index, account, brand, fresh: false }
    }

    fn shelf(&self) -> (&str, &Brand) {
        (&self.account, &self.brand)
    }

    async fn find(&self, ids: &[&ProductId]) -> Result<Found> {
        let mut found = stored_products::configured(self.call, ids).await?;
        let bases: Vec<ProductId> = found.values().filter_map(|own| own.base.clone()).collect();
        let mut current =
            stored_products::configured(self.call, &bases.iter().collect::<Vec<_>>()).await?;

        let plain = ids.iter().copied().filter(|id| !found.contains_key(*id));
        let wanted = plain.chain(bases.iter().filter(|id| !current.contains_key(*id))).collect();
        let answered = self.current(wanted, &mut current).await?;

        for offer in found.values_mut().filter(|offer| offer.base.is_some()) {
            let base = current.get(offer.adapter_id());
            if base.is_some() || answered {
                configured::follow(offer, base.map(|base| &*base.product), Timestamp::now());
            }
        }
        found.extend(ids.iter().filter_map(|id| current.remove_entry(*id)));
        Ok(found)
    }

    /// Adds the handler's products of these ids to `found`. It says whether the handler has answered
    /// for them all, so that one which is not found is not on sale.
    async fn current(&self, mut wanted: HashSet<&ProductId>, found: &mut Found) -> Result<bool> {
        let Some(index) = self.index else { return Ok(false) };
        let mut recall = |wanted: &mut HashSet<&ProductId>| {
            wanted.retain(|id| {
                let known = (!self.fresh).then(|| index.get(self.shelf(), id));
                let Some(product) = known.flatten().filter(validity::is_valid) else { return true };
                found.insert((*id).clone(), Offer::new(product));
                false
            });
            wanted.is_empty()
        };
        if recall(&mut wanted) {
            return Ok(true);
        }
        let turn = index.turn(self.shelf());
        let _reading = match &turn {
            Some(turn) => Some(turn.lock().await),
            None => None,
        };
        if turn.is_some() && recall(&mut wanted) {
            return Ok(true);
        }
        Box::pin(self.look_up(index, wanted, found)).await
    }

    async fn look_up(
        &self,
        index: &Index,
        mut missing: HashSet<&ProductId>,
        found: &mut Found,
    ) -> Result<bool> {
        let mut ids: Vec<ProductId> = missing.iter().copied().cloned().collect();
        ids.sort_unstable_by(|one, other| one.as_str().cmp(other.as_str()));
        let (lookup, began, mut read) = (Lookup::new(ids), Instant::now(), Vec::new());
        let take = |page: Vec<Shared<Product>>| {
            let wanted = page.iter().filter(|product| missing.remove(&product.product_id));
            let valid = wanted.filter(|product| validity::is_valid(product));
            found.extend(valid.map(|own| (own.product_id.clone(), Offer::new(own.clone()))));
            read.extend(page);
            !missing.is_empty()
        };
        let served = lookup.around(self.read(take)).await?;
        if served
            && (!read.is_empty() || lookup.was_heeded() || is_complete(&self.call.engine.registry))
        {
            index.looked_up(self.shelf(), &lookup, &read, began);
            return Ok(true);
        }
        index.unanswered(&self.account);
        found.extend(stored_products::listed(self.call, &lookup.ids).await?);
        Ok(false)
    }

    /// Reads the wholesale list for as long as `wants_more` says, and tells whether the handler serves one.
    async fn read(
        &self,
        mut wants_more: impl FnMut(Vec<Shared<Product>>) -> bool + Send,
    ) -> Result<bool> {
        let call = self.call;
        if !call.handles::<GetProducts>() {
            return Ok(false);
        }
        let mut request = GetProductsRequest::new(BuyingMode::Wholesale);
        let brand = call.input.get(field!(GetProductsRequest.brand));
        request.brand = brand.and_then(|own| BrandRef::read_defined(own).ok()).map(Box::new);
        request.account = call.named_account().map(Box::new);

        let mut cursors = HashSet::new();
        loop {
            let may_refuse = || cursors.is_empty() && !is_complete(&call.engine.registry);
            let page = match call.adapter::<GetProducts>(request.clone()).await {
                Err(error) if is_refusal(&error) && may_refuse() => return Ok(false),
                Ok(Flow::Waiting(_)) if may_refuse() => return Ok(false),
                flow => flow?.done()?,
            };
            let next = next_cursor(&page);
            match (wants_more(page.products.unwrap_or_default()), next) {
                (true, Some(cursor)) if cursors.insert(cursor.clone()) => {
                    request.pagination = Some(Box::new(PaginationRequest::new().cursor(cursor)));
                }
                _ => return Ok(true),
            }
        }
    }
}

/// The cursor of the handler's next page, if it has one.
pub(super) fn next_cursor(response: &GetProductsResponse) -> Option<String> {
    response.pagination.as_ref().filter(|own| own.has_more)?.cursor.clone()
}

/// Whether the handler turned the request down, as opposed to failing.
pub(crate) fn is_refusal(error: &Error) -> bool {
    *error.code() == ErrorCode::UnsupportedFeature
        || (error.recovery_kind() == Recovery::Correctable && error.upstream_status().is_none())
}
