//! `buy_products`, as a `create_media_buy` at the listed terms.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::execution::Listed;
use super::handover::{self, Handover};
use super::{accepted, feed, plans};
use crate::domain::offer::Offer;
use crate::domain::proposals::{change_terms, digest, mapping, purchase, routes};
use crate::platform::Step;
use crate::server::{Call, Service};
use crate::services::discovery::catalog;
use crate::services::sales::supported_actions;
use crate::store::{self, Table, Write};
use crate::types::tools::{BuyProducts, CreateMediaBuy};
use crate::types::{
    BuyProductsRequest, BuyProductsSuccess, ChangeTerm, CreateMediaBuySuccess, ErrorCode,
    ProductPurchase,
};
use crate::{Error, Result};

/// How long the prices of a purchase with no outcome are kept, in milliseconds.
const PENDING: i64 = 30 * 24 * 3_600_000;

pub(super) struct Purchase;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Prepared {
    /// The terms that each purchase inherits from its offer.
    pub inherited: Vec<ProductPurchase>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change_terms: Option<Vec<ChangeTerm>>,
    #[serde(skip)]
    pub offers: Vec<Offer>,
}

impl Service for Purchase {
    type Tool = BuyProducts;
    type Prepared = Prepared;
    type Outcome = CreateMediaBuySuccess;
    const CHECKS_FIELDS: bool = true;

    async fn prepare(request: &mut BuyProductsRequest, call: Call<'_>) -> Result<Prepared> {
        Handover::<BuyProducts>::check(call)?;
        let prepared = as_listed(request, call).await?;
        // A request that is settled after a crash needs its prices, which the catalog may no longer have.
        let kept = pending(call).write(&request.idempotency_key, &prepared)?;
        call.engine.store.commit(vec![kept.expires(store::now() + PENDING)]).await?;
        Ok(prepared)
    }

    async fn execute(
        request: BuyProductsRequest,
        prepared: &Prepared,
        call: Call<'_>,
    ) -> Result<Step> {
        let mut order = mapping::purchase_order(&request)?;
        // `create_media_buy` takes an opportunity only with a proposal, so `finish` closes this one.
        order.opportunity = None;
        call.scope().handed_on.lock().insert(Listed(prepared.offers.clone()));
        let purchases =
            (pointer!(BuyProductsRequest.purchases), pointer!(CreateMediaBuyRequest.packages));
        let moved = |pointer: &str| {
            routes::back(routes::BUY_PRODUCTS, pointer)
                .or_else(|| routes::back(&[purchases], pointer))
        };
        let made = handover::to::<CreateMediaBuy>(call, order).await;
        made.map_err(|error| routes::relocated(error, moved))
    }

    async fn finish(
        prepared: Prepared,
        made: CreateMediaBuySuccess,
        call: Call<'_>,
    ) -> Result<BuyProductsSuccess> {
        let request = call.request::<BuyProducts>()?;
        let mut inherited = prepared.inherited.into_iter();
        let purchases = request.purchases.iter().map(|own| purchase::asked(own, inherited.next()));
        let (rights, now) = (prepared.change_terms, Timestamp::now());
        let mut plan = purchase::direct(&request, purchases.collect(), rights, &made, now)?;
        accepted::bind(&mut plan, &made);
        accepted::stage(call, &plan)?;
        if let Some(opportunity) = request.opportunity.as_deref() {
            plans::close_opportunity(call, opportunity.clone()).await?;
        }
        call.stage(Write::delete(pending(call).key(&request.idempotency_key)));
        Ok(accepted::receipt(call, plan, made))
    }

    async fn recover(call: Call<'_>) -> Result<Prepared> {
        if let Some(inherited) = super::v1::listed_prices(call)? {
            return Ok(Prepared { inherited, ..Prepared::default() });
        }
        let request = call.request::<BuyProducts>()?;
        match pending(call).get(&request.idempotency_key).await? {
            Some(prepared) => Ok(prepared),
            None => as_listed(&request, call).await,
        }
    }
}

/// What was prepared for each purchase that has not ended, by its idempotency key.
fn pending(call: Call<'_>) -> Table<'_, Prepared> {
    call.of_account("pending_purchase")
}

/// The refusal of a purchase whose offer is not, or no longer, the one that the buyer saw.
fn stale(at: impl Into<String>, message: &str) -> Error {
    let error = Error::new(ErrorCode::ProductExpired, message).at(at);
    error.suggestion("Call list_products again, and buy from that response.")
}

/// The offer of each purchase, which must be as the named feed listed it.
async fn as_listed(request: &BuyProductsRequest, call: Call<'_>) -> Result<Prepared> {
    let feed = feed::table(call).get(&request.feed_version).await?.ok_or_else(|| {
        stale(pointer!(BuyProductsRequest.feed_version), "this feed version is unknown, or too old")
    })?;
    if request.pricing_version.as_ref().is_some_and(|named| *named != feed.pricing_version) {
        let at = pointer!(BuyProductsRequest.pricing_version);
        return Err(stale(at, "this is not the pricing version of that feed"));
    }
    let ids: Vec<_> = request.purchases.iter().map(|purchase| &purchase.product_id).collect();
    let current = catalog::find_fresh(call, &ids).await?;

    let now = Timestamp::now();
    let mut prepared = Prepared::default();
    for (index, asked) in request.purchases.iter().enumerate() {
        macro_rules! at {
            ($field:ident) => {
                pointer!(BuyProductsRequest.purchases[index].$field)
            };
        }
        let prices = feed.offers.get(asked.product_id.as_str()).ok_or_else(|| {
            let message = "that feed version has no such product";
            Error::new(ErrorCode::ProductNotFound, message).at(at!(product_id))
        })?;
        let id = asked.pricing_option_id.as_str();
        let listed = prices.get(id).ok_or_else(|| {
            Error::invalid(at!(pricing_option_id), "the product has no such pricing option")
        })?;
        let offer =
            current.get(&asked.product_id).filter(|own| purchase::stands(own, id, listed, now));
        let (offer, price) =
            offer.and_then(|own| Some((own, own.price(id)?))).ok_or_else(|| {
                stale(
                    at!(product_id),
                    "the product's price or terms have changed since it was listed",
                )
            })?;
        let inherited = purchase::inherited(&offer.product, price);
        let inherited = inherited.map_err(|error| error.at(at!(pricing_option_id)))?;
        if let Some((stated, own)) = asked.pricing.as_deref().zip(inherited.pricing.as_deref())
            && digest::of(stated)? != digest::of(own)?
        {
            return Err(Error::invalid(at!(pricing), "this is not the listed price"));
        }
        prepared.inherited.push(inherited);
        prepared.offers.push(offer.clone());
    }
    let products = prepared.offers.iter().map(|offer| &*offer.product);
    prepared.change_terms =
        change_terms::of(&prepared.inherited, products, supported_actions(call).as_ref());
    Ok(prepared)
}
