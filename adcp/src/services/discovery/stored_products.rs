//! Products that the SDK stores, because no wholesale read would find them again.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::index::Index;
use super::{catalog, validity};
use crate::Result;
use crate::domain::discovery::configured::{self, OFFER_LIFE};
use crate::domain::offer::Offer;
use crate::domain::stored;
use crate::domain::targeting::Form;
use crate::server::Call;
use crate::store::{self, Table, Write};
use crate::types::tools::CreateMediaBuy;
use crate::types::{Product, ProductId, Shared, Targeting};

/// How long a product is known to have expired, before it is simply not found.
const TOMBSTONE: SignedDuration = SignedDuration::from_hours(7 * 24);

/// A product that was made for one discovery, by the SDK or by the handler.
#[derive(Serialize, Deserialize)]
struct Configured {
    #[serde(with = "stored")]
    product: Shared<Product>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    base: Option<ProductId>,
    /// The id of its targeting, which is stored once for all the products that have it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    targeting_id: Option<String>,
    /// The targeting itself, in a record of store format 1.
    #[serde(default, skip_serializing)]
    targeting: Option<Shared<Targeting>>,
}

#[derive(Serialize, Deserialize)]
struct StoredTargeting(#[serde(with = "stored")] Shared<Targeting>);

fn configured_table(call: Call<'_>) -> Table<'_, Configured> {
    call.of_holder("configured_product")
}

fn targeting_table(call: Call<'_>) -> Table<'_, StoredTargeting> {
    call.of_holder("configured_targeting")
}

/// What a seller that may answer only briefs has listed to the account.
fn listed_table(call: Call<'_>) -> Table<'_, Offer> {
    call.of_holder("listed_product")
}

pub(super) async fn configured(
    call: Call<'_>,
    ids: &[&ProductId],
) -> Result<HashMap<ProductId, Offer>> {
    if ids.is_empty() {
        return Ok(HashMap::new());
    }
    let records = configured_table(call).get_many(ids).await?;
    let named: HashSet<_> =
        records.iter().flatten().filter_map(|own| own.targeting_id.clone()).collect();
    let found = targeting_table(call).get_many(&named).await?;
    let targetings: HashMap<_, _> = named.into_iter().zip(found).collect();
    // A product is never sold without its targeting.
    let whole = |own: Configured| {
        let targeting = match own.targeting_id {
            Some(id) => Some(targetings.get(&id)?.as_ref()?.0.clone()),
            None => own.targeting,
        };
        Some(Offer { product: own.product, base: own.base, targeting })
    };
    Ok(by_id(records.into_iter().map(|own| whole(own?)).collect()))
}

pub(crate) async fn listed(call: Call<'_>, ids: &[ProductId]) -> Result<HashMap<ProductId, Offer>> {
    Ok(by_id(listed_table(call).get_many(ids).await?))
}

fn by_id(offers: Vec<Option<Offer>>) -> HashMap<ProductId, Offer> {
    let valid = offers.into_iter().flatten().filter(|offer| validity::is_valid(&offer.product));
    valid.map(|offer| (offer.id().clone(), offer)).collect()
}

/// Stores what a buyer is shown: the products that the SDK `configured`, and of the handler's `own`
/// those that a lookup may not find.
pub(super) async fn keep(
    call: Call<'_>,
    configured: Vec<&Offer>,
    mut own: Vec<&Shared<Product>>,
) -> Result<()> {
    let custom = own.extract_if(.., |product| product.is_custom == Some(true));
    let offers = custom.map(|own| Offer::new(own.clone())).chain(configured.into_iter().cloned());
    let mut writes = configured_writes(call, &offers.collect::<Vec<_>>())?;

    let registry = &call.engine.registry;
    let sells = call.handles::<CreateMediaBuy>() && !call.scope().caller.is_anonymous();
    let index = registry.setting::<Index>().filter(|_| sells && !catalog::is_complete(registry));
    let account = call.scope().of_account();
    let listed = index.map(|index| index.unstored(&account, own.into_iter())).unwrap_or_default();
    for product in &listed {
        let offer = Offer::new((*product).clone());
        let write = listed_table(call).write(offer.id(), &offer)?;
        writes.push(write.expires(end(product, OFFER_LIFE)));
    }

    if !writes.is_empty() {
        call.engine.store.commit(writes).await?;
        index.inspect(|index| index.stored(&account, &listed));
    }
    Ok(())
}

/// A record for each of `offers`, and one for each targeting that they share.
fn configured_writes(call: Call<'_>, offers: &[Offer]) -> Result<Vec<Write>> {
    // A targeting outlasts every product that names it.
    let ends = store::now() + (OFFER_LIFE + TOMBSTONE).as_millis() as i64;
    let (mut writes, mut ids) = (Vec::new(), HashMap::new());
    for targeting in offers.iter().filter_map(|offer| offer.targeting.as_ref()) {
        if let Entry::Vacant(place) = ids.entry(std::ptr::from_ref(&**targeting)) {
            let id = place.insert(hex::encode(Form::of(targeting.clone()).digest.finish()));
            let record = StoredTargeting(targeting.clone());
            writes.push(targeting_table(call).write(id, &record)?.expires(ends));
        }
    }
    for offer in offers {
        let Offer { product, base, targeting } = offer.clone();
        let targeting_id = targeting.map(|own| ids[&std::ptr::from_ref(&*own)].clone());
        let record = Configured { product, base, targeting_id, targeting: None };
        let write = configured_table(call).write(offer.id(), &record)?;
        writes.push(write.expires(end(&offer.product, TOMBSTONE)));
    }
    Ok(writes)
}

/// When a product's record ends, if it is to last until the product expires and for `longer`.
fn end(product: &Product, longer: SignedDuration) -> i64 {
    let expiry = configured::expiry(product);
    expiry.map_or(0, |at| at.as_millisecond()).max(store::now()) + longer.as_millis() as i64
}
