//! What an adapter is asked to reserve, and what it has reserved.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Plan, budget, instant, start_of};
use crate::Result;
use crate::domain::offer::Offer;
use crate::domain::{Flight, Money};
use crate::types::{
    BrandKey, CanonicalPricingOption, MediaBuyId, ProductId, ProductPurchase, Targeting,
};

/// The inventory that a buyer wants reserved, so that a proposal can be committed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HoldRequest {
    /// A key for the upstream's own de-duplication. It is the same for every attempt at this hold.
    pub key: String,
    /// The proposal's name.
    pub name: String,
    /// The advertiser. A buyer of `get_products` may have named only an account.
    pub brand: Option<BrandKey>,
    /// The media buy that the proposal amends. The lines then show the whole buy as it would be.
    pub media_buy_id: Option<MediaBuyId>,
    /// When the buy would run.
    pub flight: Flight,
    /// The sum of the lines' budgets.
    pub total: Money,
    /// What would be bought.
    pub lines: Vec<HoldLine>,
    /// Until when the hold is wanted.
    pub until: Timestamp,
}

/// One product of a [`HoldRequest`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HoldLine {
    /// The product, by the id that the adapter gave it.
    pub product_id: ProductId,
    /// The price that the proposal states.
    pub price: CanonicalPricingOption,
    /// What would be spent on it.
    pub budget: Money,
    /// Whom it would be shown to.
    pub targeting: Option<Targeting>,
}

/// A reservation that the upstream has made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hold {
    /// The upstream's id for it.
    pub reference: String,
    /// When the upstream lets it go.
    pub expires_at: Timestamp,
    /// The unit price that the upstream has locked for each line, in the request's order.
    pub prices: Vec<f64>,
}

impl Hold {
    /// A hold as the upstream reports it. The proposal is committed only if `prices` are its own.
    pub fn new(
        reference: impl Into<String>,
        expires_at: Timestamp,
        prices: impl IntoIterator<Item = f64>,
    ) -> Hold {
        Hold { reference: reference.into(), expires_at, prices: prices.into_iter().collect() }
    }
}

impl HoldRequest {
    /// The request that would back `plan`, whose purchases are of `offers`. There is none if the
    /// plan has no time left, or a purchase with no price or budget.
    pub(crate) fn of(
        plan: &Plan,
        offers: &[Offer],
        key: String,
        now: Timestamp,
        until: Timestamp,
    ) -> Result<Option<HoldRequest>> {
        let terms = plan.terms();
        let line = |(purchase, offer): (&ProductPurchase, &Offer)| {
            let targeting = purchase.targeting_overlay.as_deref().or(offer.targeting.as_deref());
            Some(HoldLine {
                product_id: offer.adapter_id().clone(),
                price: purchase.pricing.as_deref()?.clone(),
                budget: budget::of(purchase)?,
                targeting: targeting.cloned(),
            })
        };
        let lines: Option<Vec<_>> = terms.purchases.iter().zip(offers).map(line).collect();
        let Some(lines) = lines.filter(|lines| lines.len() == terms.purchases.len()) else {
            return Ok(None);
        };
        let (Some(first), Some(end)) = (lines.first(), instant(&terms.end_time)) else {
            return Ok(None);
        };
        let start = start_of(&terms.start_time);
        // A new buy cannot be booked once its start has passed, so its terms stand only until then.
        let last_chance = start.filter(|_| !plan.has_buy() && !plan.scalable).unwrap_or(end);
        let request = HoldRequest {
            key,
            name: plan.proposal.name.clone(),
            brand: plan.brand().cloned(),
            media_buy_id: plan.proposal.media_buy_id.clone(),
            flight: Flight { start: start.unwrap_or(now), end },
            total: Money::sum(lines.iter().map(|line| line.budget), first.budget.currency())?,
            until: until.min(last_chance),
            lines,
        };
        Ok((last_chance > now).then_some(request))
    }

    /// Whether `hold` is in force, and locks the price of each line.
    pub(crate) fn is_met_by(&self, hold: &Hold, now: Timestamp) -> bool {
        let mut prices = self.lines.iter().zip(&hold.prices);
        hold.expires_at > now
            && hold.prices.len() == self.lines.len()
            && prices.all(|(line, locked)| line.price.fixed_price.is_none_or(|own| own == *locked))
    }
}
