//! Checks a creative's assets against its format, before the adapter sees them.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::catalog::Catalog;
use super::localization;
use crate::creative::{AssetMap, Assets, Format};
use crate::server::rules::{Flow, Next, Rules};
use crate::types::json::Node;
use crate::types::tools::SyncCreatives;
use crate::types::{
    AssetUnion, CreativeAction, ErrorCode, SyncCreativesRequest, SyncCreativesSuccess,
    SyncedCreative, Tool, ValidationMode, Wire,
};
use crate::{Error, Result};

const REFUSED: &str = "misfit_creatives";

pub(super) fn install(rules: &mut Rules) {
    if rules.handles(SyncCreatives::INFO) {
        rules.around::<SyncCreatives>(|request, next| Box::pin(sync(request, next)));
        rules.after::<SyncCreatives>(|synced, call| {
            Box::pin(async move { add_refused(synced, call) })
        });
    }
}

/// Checks finished assets, which are at the pointer `at`.
pub(super) fn check(format: &Format, assets: &AssetMap, at: &str) -> Result<()> {
    for slot in &format.slots {
        let Some((name, found)) = Assets::of(assets).entry(&slot.name) else {
            if slot.required {
                return Err(fault(at, &slot.name, "the format requires this asset".into()));
            }
            continue;
        };
        for asset in found {
            // Older buyers send a tracker as a plain URL.
            let is_tracker =
                slot.asset.as_str() == "pixel_tracker" && matches!(asset, AssetUnion::Url(_));
            if asset.to_value()["asset_type"] != slot.asset.as_str() && !is_tracker {
                return Err(fault(
                    at,
                    name,
                    format!("the format takes an asset of type {} here", slot.asset),
                ));
            }
            if let AssetUnion::Image(image) = asset {
                let sizes = sizes(format, &slot.name);
                let scale = image.pixel_ratio.unwrap_or(1.0);
                let fits = |(width, height): &(f64, f64)| {
                    (width * scale, height * scale) == (image.width as f64, image.height as f64)
                };
                if !sizes.is_empty() && !sizes.iter().any(fits) {
                    let sizes: Vec<String> =
                        sizes.iter().map(|(width, height)| format!("{width}x{height}")).collect();
                    return Err(fault(
                        at,
                        name,
                        format!("the image must be {}", sizes.join(" or ")),
                    ));
                }
            }
        }
    }
    check_copy(format, assets, at)
}

/// The sizes that an image in a slot may have. None means any.
fn sizes(format: &Format, slot: &str) -> Vec<(f64, f64)> {
    let listed = format.params.get(format!("{slot}_sizes"));
    let own = (slot == "image_main").then(|| format.params.get("sizes").unwrap_or(&format.params));
    let size = |size: &Value| size["width"].as_f64().zip(size["height"].as_f64());
    match listed.or(own) {
        Some(Value::Array(sizes)) => sizes.iter().filter_map(size).collect(),
        one => Vec::from_iter(one.and_then(size)),
    }
}

/// Checks the text alone, which is all that a build takes over unchanged.
pub(super) fn check_copy(format: &Format, assets: &AssetMap, at: &str) -> Result<()> {
    for slot in &format.slots {
        let param = |suffix: &str| &format.params[format!("{}_{suffix}", slot.name)];
        let Some((name, found)) = Assets::of(assets).entry(&slot.name) else { continue };
        for asset in found {
            let AssetUnion::Text(text) = asset else { continue };
            if let Some(most) = param("max_chars")
                .as_u64()
                .filter(|most| text.content.chars().count() as u64 > *most)
            {
                return Err(fault(at, name, format!("the text is over {most} characters")));
            }
            if let Some(allowed) = param("values")
                .as_array()
                .filter(|allowed| !allowed.iter().any(|own| *own == *text.content))
            {
                let error = Error::new(
                    ErrorCode::CreativeValueNotAllowed,
                    "the format does not allow this text",
                );
                return Err(error
                    .at(format!("{at}/{name}/content"))
                    .details(json!({ "allowed_values": allowed })));
            }
        }
    }
    Ok(())
}

fn fault(at: &str, slot: &str, message: String) -> Error {
    Error::new(ErrorCode::ValidationError, message).at(format!("{at}/{slot}"))
}

/// Under strict validation, assets that break their format fail the request. Any other fault fails one creative.
async fn sync(
    mut request: SyncCreativesRequest,
    next: Next<'_, SyncCreatives>,
) -> Result<Flow<SyncCreatives>> {
    let call = next.call;
    let strict = request.validation_mode != Some(ValidationMode::Lenient);
    let localizes = call.engine.registry.capability("/creative/localization");
    let sent = call.input.get("creatives").into_iter().flat_map(Node::items).enumerate();
    let places: HashMap<_, _> = sent
        .filter_map(|(index, sent)| Some((sent.get("creative_id")?.as_str()?, index)))
        .collect();
    let (mut kept, mut refused) = (Vec::new(), Vec::new());
    let Some(creatives) = request.creatives.take() else { return next.run(request).await };
    for creative in creatives {
        let at = format!("/creatives/{}", places.get(&*creative.creative_id).unwrap_or(&0));
        let (name, kind) = (creative.format_id.as_deref(), creative.format_kind.as_ref());
        let format =
            Catalog::of(call).and_then(|catalog| catalog.matching(name, kind, &creative.assets));
        let fits = format
            .map_or(Ok(()), |format| check(format, &creative.assets, &format!("{at}/assets")));
        if strict {
            fits.clone()?;
        }
        match fits.and_then(|()| localization::check(&creative, format, localizes, &at)) {
            Ok(()) => kept.push(creative),
            Err(error) => refused.push(
                SyncedCreative::new(creative.creative_id, CreativeAction::Failed).errors([error]),
            ),
        }
    }
    if !refused.is_empty() {
        // The adapter would take a refused creative for one that the buyer left out.
        request.delete_missing = None;
        call.note(REFUSED, &refused)?;
    }
    request.creatives = Some(kept);
    next.run(request).await
}

fn add_refused(
    mut synced: SyncCreativesSuccess,
    call: crate::server::Call<'_>,
) -> Result<SyncCreativesSuccess> {
    synced.creatives.extend(call.noted::<Vec<SyncedCreative>>(REFUSED)?.into_iter().flatten());
    Ok(synced)
}
