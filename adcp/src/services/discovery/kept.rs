//! Products that the SDK stores, because no wholesale read would find them again.

use std::collections::HashMap;

use jiff::SignedDuration;

use super::index::Index;
use super::{catalog, validity};
use crate::Result;
use crate::domain::discovery::configured::OFFER_LIFE;
use crate::domain::offer::Offer;
use crate::server::Call;
use crate::store::{self, Table, Write};
use crate::types::tools::CreateMediaBuy;
use crate::types::{Product, ProductId, Shared};

/// How long a product is known to have expired, before it is simply not found.
const TOMBSTONE: SignedDuration = SignedDuration::from_hours(7 * 24);

/// Products that were made for one discovery, by the SDK or by the handler.
fn configured_table(call: Call<'_>) -> Table<'_, Offer> {
    call.of_holder("configured_product")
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
    Ok(by_id(configured_table(call).get_many(ids).await?))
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
    // A product may be named twice, and a commit writes each record once.
    let mut writes = HashMap::new();
    let custom = own.extract_if(.., |product| product.is_custom == Some(true));
    for offer in custom.map(|own| Offer::new(own.clone())).chain(configured.into_iter().cloned()) {
        writes.insert(offer.id().clone(), write(&configured_table(call), &offer, TOMBSTONE)?);
    }

    let registry = &call.engine.registry;
    let sells = call.handles::<CreateMediaBuy>() && !call.scope().caller.is_anonymous();
    let index = registry.setting::<Index>().filter(|_| sells && !catalog::is_complete(registry));
    let account = call.scope().of_account();
    let listed = index.map(|index| index.unstored(&account, own.into_iter())).unwrap_or_default();
    for product in &listed {
        let offer = Offer::new((*product).clone());
        writes.insert(offer.id().clone(), write(&listed_table(call), &offer, OFFER_LIFE)?);
    }

    if !writes.is_empty() {
        call.engine.store.commit(writes.into_values().collect()).await?;
        index.inspect(|index| index.stored(&account, &listed));
    }
    Ok(())
}

/// A record that lasts until the product expires, and for `longer`.
fn write(table: &Table<'_, Offer>, offer: &Offer, longer: SignedDuration) -> Result<Write> {
    let expiry = offer.product.expires_at.as_ref().and_then(|at| at.timestamp().ok());
    let ends = expiry.map_or(0, |at| at.as_millisecond()).max(store::now());
    Ok(table.write(offer.id(), offer)?.expires(ends + longer.as_millis() as i64))
}
