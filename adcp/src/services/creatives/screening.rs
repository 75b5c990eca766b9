//! The refusals of synced creatives that can be known before the handler stores any.

use std::collections::HashMap;

use super::library::Library;
use super::{assigning, claims};
use crate::domain::creatives::assignments::Operation;
use crate::domain::creatives::provenance;
use crate::domain::formats;
use crate::server::Call;
use crate::services::discovery::catalog;
use crate::services::studio;
use crate::types::tools::{CreateMediaBuy, ListCreativeFormats, SyncCreatives};
use crate::types::{CreativeId, CreativeToSync, Product, Shared};
use crate::{Error, Result};

type Refusals = HashMap<CreativeId, Error>;

/// Each creative with its pointer, in place of its index.
pub(super) fn with_pointers(all: &[(usize, CreativeToSync)]) -> Vec<(String, &CreativeToSync)> {
    all.iter().map(|(place, own)| (pointer!(SyncCreativesRequest.creatives[place]), own)).collect()
}

/// Whether the handler can say what it would do, without doing it.
pub(super) fn can_rehearse(call: Call<'_>) -> bool {
    call.fields::<SyncCreatives>().accepts(pointer!(SyncCreativesRequest.dry_run))
}

/// The refusal of each creative that has one. With `all_or_none`, the first is the request's error.
pub(super) async fn screen(
    call: Call<'_>,
    creatives: &[(usize, CreativeToSync)],
    operations: &[Operation],
    all_or_none: bool,
) -> Result<Refusals> {
    let creatives = with_pointers(creatives);
    let mut refusals = unsuited_to_catalog(call, &creatives).await?;
    for (at, creative) in &creatives {
        let checked = studio::check_assets(call, creative, at)
            .and_then(|()| studio::check_localization(call, creative, at));
        refusals.extend(checked.err().map(|error| (creative.creative_id.clone(), error)));
    }
    if call.handles::<CreateMediaBuy>() {
        let ids = creatives.iter().map(|(_, creative)| &creative.creative_id);
        let stored = Library::of(call).table().get_many(ids).await?;
        let changed = creatives.iter().zip(&stored).filter(|((_, creative), stored)| {
            !refusals.contains_key(&creative.creative_id)
                && stored.as_ref().and_then(|own| own.creative.synced()) != Some(creative)
        });
        let changed: Vec<_> = changed.map(|((at, creative), _)| (at.as_str(), *creative)).collect();
        refusals.extend(assigning::check_versions(call, &changed, operations).await?);
    }
    match creatives.iter().find_map(|(_, creative)| refusals.get(&creative.creative_id)) {
        Some(first) if all_or_none => Err(first.clone()),
        _ => Ok(refusals),
    }
}

/// The creatives whose provenance the seller's verifier refutes. It may charge for each, so this comes last.
pub(super) async fn verify(
    call: Call<'_>,
    creatives: &[(usize, CreativeToSync)],
    dry_run: bool,
) -> Result<Refusals> {
    let refutations =
        Box::pin(claims::refutations(call, &with_pointers(creatives), dry_run)).await?;
    let refuted = creatives.iter().zip(refutations);
    Ok(refuted.filter_map(|((_, own), error)| Some((own.creative_id.clone(), error?))).collect())
}

/// The creatives that no product would take. The catalog is read only until each has found one.
async fn unsuited_to_catalog(
    call: Call<'_>,
    creatives: &[(String, &CreativeToSync)],
) -> Result<Refusals> {
    if creatives.is_empty() || !catalog::is_complete(&call.engine.registry) {
        return Ok(Refusals::new());
    }
    // A handler that can be asked, or that lists formats of its own, knows better what it can store.
    let by_format = !can_rehearse(call) && !call.handles::<ListCreativeFormats>();
    let check = |product: &Product, creative: &CreativeToSync, at: &str| {
        if by_format {
            formats::fitting(formats::of_product(product), creative, at)?;
        }
        let policy = product.creative_policy.as_deref();
        policy.map_or(Ok(()), |policy| provenance::check(creative, policy, at))
    };
    let mut unsuited: Vec<_> = creatives.iter().map(|own| (own, None::<Error>)).collect();
    let try_products = |products: &[Shared<Product>]| {
        for product in products {
            unsuited.retain_mut(|((at, creative), closest)| {
                let Err(error) = check(product, creative, at) else { return false };
                // A fault inside the creative says more than that the product has other formats.
                let depth = |error: &Error| error.field_path().map_or(0, str::len);
                if closest.as_ref().is_none_or(|closest| depth(closest) < depth(&error)) {
                    *closest = Some(error);
                }
                true
            });
        }
        !unsuited.is_empty()
    };
    catalog::each(call, try_products).await?;
    let refusal = |((_, creative), error): (&(String, &CreativeToSync), Option<Error>)| {
        Some((creative.creative_id.clone(), error?))
    };
    Ok(unsuited.into_iter().filter_map(refusal).collect())
}
