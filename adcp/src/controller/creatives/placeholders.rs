//! Storyboards name a product's first format, whatever it is, and then send a banner or no asset at all.

use crate::Result;
use crate::domain::formats::{self, Accepted};
use crate::domain::stored;
use crate::server::Call;
use crate::services::discovery::catalog;
use crate::types::{
    AssetUnion, AudioAsset, BaseSlotAssetType, CreativeAsset, CreativeToSync, ImageAsset,
    VideoAsset,
};

const FILE: &str = "https://placeholder.example/asset";

/// As [`complete`], for the inline creatives of a package.
pub(crate) async fn add_placeholders(call: Call<'_>, inline: &mut [CreativeAsset]) -> Result<()> {
    let twins = inline.iter().map(stored::twin);
    let mut twins = twins.collect::<Result<Vec<CreativeToSync>>>()?;
    complete(call, &mut twins).await?;
    inline.iter_mut().zip(twins).for_each(|(creative, twin)| creative.assets = twin.assets);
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
    let slot = format.lacking(creative)?;
    let (width, height) = format.size().unwrap_or((1920, 1080));
    let asset = match slot.asset_type {
        BaseSlotAssetType::Image => AssetUnion::Image(ImageAsset::new(FILE, width, height)),
        BaseSlotAssetType::Video => {
            let mut video = VideoAsset::new(FILE, width, height);
            video.duration_ms = format.duration();
            AssetUnion::Video(video)
        }
        BaseSlotAssetType::Audio => {
            let mut audio = AudioAsset::new(FILE);
            audio.duration_ms = format.duration();
            AssetUnion::Audio(audio)
        }
        _ => return None,
    };
    Some((slot.asset_group_id.clone(), asset))
}
