//! Products that are bound to the targeting of one discovery.

use jiff::{SignedDuration, Timestamp};

use crate::domain::offer::{Offer, Rates};
use crate::domain::targeting::Form;
use crate::types::{
    PricingOption, Product, ProductId, ProductTargetingResolution, Shared, TargetingModification,
    Wire,
};

/// How long a product may be bought after the discovery that gave it.
pub(crate) const OFFER_LIFE: SignedDuration = SignedDuration::from_hours(24);

/// How much of a digest a configured product's id has after its base's id.
const SUFFIX_BYTES: usize = 8;

/// `product` as a product of its own, bound to some targeting. The same prices and targeting give the same id.
pub(crate) fn configure(
    mut product: Shared<Product>,
    form: &Form,
    modifications: Vec<TargetingModification>,
    now: Timestamp,
) -> Offer {
    let (mut digest, mut prices) = (form.digest.clone(), Vec::new());
    product.pricing_options.iter().for_each(|option| option.write(&mut prices));
    digest.update(&prices);
    let hash = hex::encode(&digest.finish().as_ref()[..SUFFIX_BYTES]);
    let base = product.product_id.clone();

    let limit = Timestamp::from_second(now.as_second() + OFFER_LIFE.as_secs()).unwrap_or(now);
    let until = expiry(&product).map_or(limit, |own| own.min(limit));
    product.product_id = ProductId::from(&format!("{base}-{hash}"));
    product.is_custom = Some(true);
    product.expires_at = Some(until.into());
    product.targeting_resolution = (!modifications.is_empty())
        .then(|| Box::new(ProductTargetingResolution::new(modifications)));
    Offer { product, base: Some(base), targeting: Some(form.targeting.clone()) }
}

/// The id of the product that `product` was configured from, if it was.
pub(crate) fn base_id(product: &Product) -> Option<&str> {
    let (base, suffix) = product.product_id.rsplit_once('-')?;
    (product.is_custom == Some(true) && suffix.len() == 2 * SUFFIX_BYTES).then_some(base)
}

/// Holds a configured product to its `base` as that is now, since the SDK can keep no price itself.
///
/// A price that has changed is no longer on offer. The product has expired if none of the prices
/// that the buyer saw is left, or if its base has gone.
pub(crate) fn follow(offer: &mut Offer, base: Option<&Product>, now: Timestamp) {
    let shown = |option: &PricingOption| offer.price(option.pricing_option_id()?);
    let mut prices = base.map(|base| base.pricing_options.clone()).unwrap_or_default();
    prices.retain(|option| shown(option).is_none_or(|shown| charges_alike(shown, option)));
    match base {
        Some(base) if prices.iter().any(|option| shown(option).is_some()) => {
            let was = std::mem::replace(&mut offer.product, base.clone().into()).into_inner();
            let until = expiry(&was).into_iter().chain(expiry(base)).min();
            let product = &mut *offer.product;
            (product.product_id, product.is_custom) = (was.product_id, was.is_custom);
            product.targeting_resolution = was.targeting_resolution;
            product.expires_at = until.map(Into::into);
            product.pricing_options = prices;
        }
        _ => {
            let past = now.checked_sub(SignedDuration::from_secs(1)).unwrap_or(now);
            offer.product.expires_at = Some(past.into());
        }
    }
}

fn charges_alike(one: &PricingOption, other: &PricingOption) -> bool {
    let (ours, theirs) = (Rates::of(one), Rates::of(other));
    one == other
        || (ours != Rates::default() || theirs != Rates::default())
            && (ours.fixed_price, ours.floor_price) == (theirs.fixed_price, theirs.floor_price)
            && one.currency() == other.currency()
            && one.pricing_model() == other.pricing_model()
}

/// When a product can no longer be bought.
pub(crate) fn expiry(product: &Product) -> Option<Timestamp> {
    product.expires_at.as_ref()?.timestamp().ok()
}

pub(crate) fn has_expired(product: &Product, now: Timestamp) -> bool {
    expiry(product).is_some_and(|end| end < now)
}
