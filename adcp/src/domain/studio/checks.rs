//! Checks a creative's assets against its format. In each function, `at` is the pointer of the assets.

use serde_json::json;

use super::format::Slot;
use super::{AssetMap, Assets, Format};
use crate::types::json::push_pointer;
use crate::types::{AssetUnion, BaseSlotAssetType as Type, ErrorCode, ImageAsset, TextAsset};
use crate::{Error, Result};

/// Checks finished assets: that each required slot is filled, and each asset's type, size and text.
pub(crate) fn check(format: &Format, assets: &AssetMap, at: &str) -> Result<()> {
    for slot in &format.slots {
        let Some((name, found)) = Assets::of(assets).entry(&slot.name) else {
            if slot.required {
                return Err(fault(at, &slot.name, "the format requires this asset".into()));
            }
            continue;
        };
        for asset in found {
            if !takes(slot, asset) {
                let message = format!("the format takes an asset of type {} here", slot.asset);
                return Err(fault(at, name, message));
            }
            if let AssetUnion::Image(image) = asset {
                check_size(image, &format.sizes(&slot.name)).map_err(|why| fault(at, name, why))?;
            }
        }
    }
    check_copy(format, assets, at)
}

/// Checks the text alone, which is all that a build takes over unchanged.
pub(crate) fn check_copy(format: &Format, assets: &AssetMap, at: &str) -> Result<()> {
    for slot in &format.slots {
        let Some((name, found)) = Assets::of(assets).entry(&slot.name) else { continue };
        for asset in found {
            if let AssetUnion::Text(text) = asset {
                check_text(text, format, &slot.name, &place(at, name))?;
            }
        }
    }
    Ok(())
}

fn check_text(text: &TextAsset, format: &Format, slot: &str, at: &str) -> Result<()> {
    let length = text.content.chars().count() as i64;
    if let Some(most) = format.max_chars(slot).filter(|most| length > *most) {
        let message = format!("the text is over {most} characters");
        return Err(Error::new(ErrorCode::ValidationError, message).at(at));
    }
    match format.values(slot) {
        Some(allowed) if allowed.iter().all(|own| *own != *text.content) => {
            let message = "the format does not allow this text";
            Err(Error::new(ErrorCode::CreativeValueNotAllowed, message)
                .at([at, pointer!(TextAsset.content)].concat())
                .details(json!({ field!(TextAssetRequirements.allowed_values): allowed })))
        }
        _ => Ok(()),
    }
}

fn check_size(image: &ImageAsset, sizes: &[(i64, i64)]) -> Result<(), String> {
    let scale = image.pixel_ratio.unwrap_or(1.0);
    let pixels = |points: i64| (points as f64 * scale).round() as i64;
    let fits = |size: &(i64, i64)| (pixels(size.0), pixels(size.1)) == (image.width, image.height);
    if sizes.is_empty() || sizes.iter().any(fits) {
        return Ok(());
    }
    let sizes: Vec<_> = sizes.iter().map(|(width, height)| format!("{width}x{height}")).collect();
    Err(format!("the image must be {}", sizes.join(" or ")))
}

fn takes(slot: &Slot, asset: &AssetUnion) -> bool {
    match (Type::from(slot.asset.as_str()), type_of(asset)) {
        // Before 3.2, a tracker is a plain URL.
        (Type::PixelTracker, Some(Type::Url)) => true,
        (wanted, own) => own == Some(wanted),
    }
}

fn fault(at: &str, slot: &str, message: String) -> Error {
    Error::new(ErrorCode::ValidationError, message).at(place(at, slot))
}

fn place(at: &str, slot: &str) -> String {
    let mut place = at.to_owned();
    push_pointer(&mut place, slot);
    place
}

/// An asset's type, unless it is one that this release does not define.
pub(crate) fn type_of(asset: &AssetUnion) -> Option<Type> {
    macro_rules! of {
        ($($type:ident)*) => {
            match asset {
                $(AssetUnion::$type(_) => Some(Type::$type),)*
                _ => None,
            }
        };
    }
    of!(Image Video Audio Vast DisplayTag Text Url Html Javascript Zip Webhook Css Daast Markdown
        Brief Catalog PublishedPost Card PixelTracker VastTracker DaastTracker)
}
