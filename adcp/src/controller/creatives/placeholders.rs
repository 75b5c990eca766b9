//! Storyboards name a product's first format, whatever it is, and then send a banner or no asset at all.

use crate::Result;
use crate::controller::discovery;
use crate::domain::buy::purchase;
use crate::domain::formats::{self, Accepted};
use crate::domain::twin::twin;
use crate::server::Call;
use crate::services::creatives::library::Library;
use crate::services::discovery::catalog;
use crate::types::{AssetUnion, CreativeAsset, CreativeToSync, ErrorCode, PackageRequest};

const FILE: &str = "https://placeholder.example/asset";

/// Completes each of a package's inline creatives that lacks its main asset, for one of the package's `formats`.
pub(crate) fn add_placeholders(
    call: Call<'_>,
    formats: &[Accepted<'_>],
    inline: &mut [CreativeAsset],
) -> Result<()> {
    for inline in inline {
        let creative: CreativeToSync = twin(&*inline)?;
        if formats::fitting(formats.to_vec(), &creative, "").is_err()
            && let Some((slot, asset)) =
                formats.iter().find_map(|format| placeholder(format, &creative))
        {
            inline.assets.insert(slot, asset.into());
            call.touched_overlay();
        }
    }
    Ok(())
}

/// Completes a new package's inline creatives for its own product. If that is seeded, it also
/// takes off the package each stored creative in another format, which an earlier storyboard has left under that id.
pub(crate) async fn suit_package(call: Call<'_>, package: &mut PackageRequest) -> Result<()> {
    if package.creatives.is_none() && package.creative_assignments.is_none() {
        return Ok(());
    }
    let id = &package.product_id;
    let Some(offer) = catalog::find(call, &[id]).await?.remove(id) else { return Ok(()) };
    let own = formats::of_package(&offer.product, &purchase::package(package));
    add_placeholders(call, &own, package.creatives.as_deref_mut().unwrap_or_default())?;
    if discovery::seeded(call, &[offer.adapter_id()]).await?.is_empty() {
        return Ok(());
    }
    let mut kept = Vec::new();
    for assignment in package.creative_assignments.take().into_iter().flatten() {
        let record = Library::of(call).get(&assignment.creative_id).await?;
        let creative = record.as_ref().and_then(|record| record.creative.synced());
        match creative.map(|creative| formats::fitting(own.clone(), creative, "")) {
            Some(Err(error)) if *error.code() == ErrorCode::CreativeRejected => {
                call.touched_overlay()
            }
            _ => kept.push(assignment),
        }
    }
    package.creative_assignments = Some(kept).filter(|kept| !kept.is_empty());
    Ok(())
}

/// Gives a main asset to each creative that fits no product for the lack of one. One of the wrong size or length stays as it is.
pub(super) async fn complete(call: Call<'_>, creatives: &mut [CreativeToSync]) -> Result<()> {
    if creatives.is_empty() || !catalog::is_complete(&call.engine.registry) {
        return Ok(());
    }
    let mut unfit: Vec<_> = creatives.iter_mut().map(|creative| (creative, None)).collect();
    catalog::each(call, |products| {
        for formats in products.iter().map(|product| formats::of_product(product)) {
            unfit.retain_mut(|(creative, asset)| {
                if asset.is_none() {
                    *asset = formats.iter().find_map(|format| placeholder(format, creative));
                }
                !formats::fitting(formats.clone(), creative, "").is_ok_and(|own| !own.is_empty())
            });
        }
        !unfit.is_empty()
    })
    .await?;
    for (creative, (slot, asset)) in unfit.into_iter().filter_map(|(own, new)| Some((own, new?))) {
        creative.assets.insert(slot, asset.into());
        call.touched_overlay();
    }
    Ok(())
}

fn placeholder(format: &Accepted<'_>, creative: &CreativeToSync) -> Option<(String, AssetUnion)> {
    format.lacking(creative).and_then(|_| format.sample(FILE))
}
