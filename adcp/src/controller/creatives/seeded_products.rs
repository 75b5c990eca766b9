//! Creatives for a seeded product, whose formats the adapter may not have.

use super::{Overlaid, overlaid};
use crate::Result;
use crate::controller::discovery;
use crate::domain::formats;
use crate::domain::offer::Offer;
use crate::server::Call;
use crate::types::{
    CreativeAction, CreativeStatus, CreativeToSync, DateTime, ErrorCode, ListedCreative, Product,
    Shared, SyncedCreative,
};

const WARNING: &str =
    "Only a seeded product has this format, so the upstream does not have the creative.";

/// Whether the product was seeded. If so, `validate_input` does not ask the handler about its creatives.
pub(super) async fn is_seeded(offer: &Offer, call: Call<'_>) -> Result<bool> {
    let is_seeded = !discovery::seeded(call, &[offer.adapter_id()]).await?.is_empty();
    if is_seeded {
        call.touched_overlay();
    }
    Ok(is_seeded)
}

/// The creatives that fit one of the seeded `products`.
pub(super) fn fitting(
    products: &[Shared<Product>],
    creatives: &[CreativeToSync],
) -> Vec<CreativeToSync> {
    let fits = |own: &&CreativeToSync| products.iter().any(|product| formats::fits(product, own));
    creatives.iter().filter(fits).cloned().collect()
}

/// Keeps in the overlay each of the `fitting` creatives whose format the handler does not support.
pub(super) async fn keep(
    call: Call<'_>,
    fitting: &[CreativeToSync],
    rows: &mut [SyncedCreative],
    dry_run: bool,
) -> Result<()> {
    for row in rows.iter_mut().filter(|row| lacks_format(row)) {
        let Some(creative) = fitting.iter().find(|own| own.creative_id == row.creative_id) else {
            continue;
        };
        let (id, now) = (&creative.creative_id, DateTime::now());
        let earlier = overlaid(call).get(id).await?.and_then(|own| own.seeded);
        let created = earlier.as_ref().map_or(&now, |own| &own.created_date);
        let status = CreativeStatus::Approved;
        let mut listed = ListedCreative::new(id, &creative.name, status.clone(), created, &now);
        listed.format_id.clone_from(&creative.format_id);
        listed.format_kind.clone_from(&creative.format_kind);
        if !dry_run {
            let kept = Overlaid { seeded: Some(listed), ..Overlaid::default() };
            overlaid(call).put(id, &kept).await?;
        }
        // The library makes this `updated` if the creative has changed.
        let action = earlier.map_or(CreativeAction::Created, |_| CreativeAction::Unchanged);
        *row = SyncedCreative::new(id, action).status(status).warnings([WARNING]);
        call.touched_overlay();
    }
    Ok(())
}

fn lacks_format(row: &SyncedCreative) -> bool {
    let mut errors = row.errors.iter().flatten().peekable();
    row.action == CreativeAction::Failed
        && errors.peek().is_some()
        && errors.all(|error| error.code == ErrorCode::FormatNotSupported)
}
