//! Whether a creative has the size, the length and the assets that a format requires.

use super::fault::{ASSETS, Fault, Faults, member};
use super::limits::{Bounds, Limits};
use super::{Accepted, coordinated, of_product, slots, stateful};
use crate::domain::studio::type_of;
use crate::domain::studio::{AssetMap, Assets};
use crate::types::{
    AssetUnion, AudioAsset, BaseSlot, BaseSlotAssetType, CreativeToSync, ErrorCode, ImageAsset,
    Product, ProductFormatDeclaration as Kind, VideoAsset,
};
use crate::{Error, Result};

/// Those of `formats` that a creative names and fits. An error points into the creative, which is at `at`.
///
/// Nothing is held against a creative that names no format, or by a product that states none.
pub(crate) fn fitting<'a>(
    formats: Vec<Accepted<'a>>,
    creative: &CreativeToSync,
    at: &str,
) -> Result<Vec<Accepted<'a>>> {
    if formats.is_empty() || (creative.format_id.is_none() && creative.format_kind.is_none()) {
        return Ok(Vec::new());
    }
    let mut first_fault = None;
    let mut fitting = Vec::new();
    for format in formats.into_iter().filter(|format| is_in(creative, format)) {
        let fault = format.faults(creative).0.into_iter().next();
        match fault {
            None => fitting.push(format),
            Some(fault) => first_fault = first_fault.or(Some(fault)),
        }
    }
    match first_fault {
        _ if !fitting.is_empty() => Ok(fitting),
        Some(fault) => Err(fault.error(at)),
        None => {
            let message = "the creative is in none of the formats that can run here";
            Err(Error::new(ErrorCode::CreativeRejected, message).at(at))
        }
    }
}

/// Whether a creative names and fits one of those formats of a product whose kind is known.
pub(crate) fn fits(product: &Product, creative: &CreativeToSync) -> bool {
    let fitting = fitting(of_product(product), creative, "");
    fitting.is_ok_and(|all| all.iter().any(|format| format.kind().is_some()))
}

impl Accepted<'_> {
    /// What is wrong with a creative in this format.
    pub(super) fn faults(&self, creative: &CreativeToSync) -> Faults {
        let mut faults = self.asset_faults(&creative.assets);
        if let Some(Kind::CoordinatedPlacements(own)) = self.option {
            coordinated::check_assets(&own.params, self.product, creative, &mut faults);
        }
        faults
    }

    /// What is wrong with the assets of a creative, or with those of one of its components.
    pub(super) fn asset_faults(&self, assets: &AssetMap) -> Faults {
        let mut faults = Faults::default();
        if let Some(Kind::SellerRenderedStatefulDisplay(own)) = self.option {
            stateful::check_assets(&own.params, assets, &mut faults);
        }
        let (limits, main) = (&self.limits, main_slot(&self.limits));
        for (index, slot) in limits.slots.iter().enumerate() {
            faults.0.extend(check(limits, slot, main == Some(index), assets).err());
        }
        faults
    }

    /// What is wrong in the optional slots of its kind, which a sync does not hold a creative to.
    pub(super) fn optional_faults(&self, assets: &AssetMap) -> Vec<Fault> {
        let is_checked = |name: &str| self.slots().iter().any(|own| own.asset_group_id == name);
        let mut optional = self.option.map(slots::all).unwrap_or_default();
        optional.retain(|own| {
            assets.contains_key(&own.asset_group_id) && !is_checked(&own.asset_group_id)
        });
        optional.iter().filter_map(|slot| check(&self.limits, slot, false, assets).err()).collect()
    }

    /// The name of the slot that the format's size and length are about.
    pub(super) fn main_name(&self) -> Option<&str> {
        main_slot(&self.limits).map(|index| self.limits.slots[index].asset_group_id.as_str())
    }

    /// The assets that have been held to the format's size and length.
    pub(super) fn main_assets<'a>(&'a self, assets: &'a AssetMap) -> &'a [AssetUnion] {
        let limits = &self.limits;
        let Some(slot) = main_slot(limits).map(|index| &limits.slots[index]) else { return &[] };
        let fits =
            |(_, found): &(&str, &[AssetUnion])| check_slot(slot, found, Some(limits)).is_ok();
        let named = Assets::of(assets).entry(&slot.asset_group_id);
        let entry = named.or_else(|| unclaimed(limits, assets, slot).find(fits));
        entry.map_or(&[], |(_, found)| found)
    }

    /// The slots of its assets.
    pub fn slots(&self) -> &[BaseSlot] {
        &self.limits.slots
    }

    /// A main image, video or sound at `url` that fits, with the name of its slot.
    pub fn sample(&self, url: &str) -> Option<(String, AssetUnion)> {
        let slot = &self.limits.slots[main_slot(&self.limits)?];
        let (width, height) = self.size().unwrap_or((1920, 1080));
        let asset = match slot.asset_type {
            BaseSlotAssetType::Image => AssetUnion::Image(ImageAsset::new(url, width, height)),
            BaseSlotAssetType::Video => {
                let mut video = VideoAsset::new(url, width, height);
                video.duration_ms = self.duration();
                AssetUnion::Video(video)
            }
            BaseSlotAssetType::Audio => {
                let mut audio = AudioAsset::new(url);
                audio.duration_ms = self.duration();
                AssetUnion::Audio(audio)
            }
            _ => return None,
        };
        Some((slot.asset_group_id.clone(), asset))
    }

    /// The slot of the main image, video or sound, if the creative names this format and has nothing for it.
    pub fn lacking(&self, creative: &CreativeToSync) -> Option<&BaseSlot> {
        let slot = &self.limits.slots[main_slot(&self.limits)?];
        let has_one = Assets::of(&creative.assets).all().any(|asset| goes_in(asset, slot));
        (is_in(creative, self) && slot.required == Some(true) && !has_one).then_some(slot)
    }

    /// A width and a height that the format takes, if it limits them.
    pub fn size(&self) -> Option<(i64, i64)> {
        let Limits { sizes, width, height, .. } = &self.limits;
        sizes.first().copied().or(width.0.or(width.1).zip(height.0.or(height.1)))
    }

    /// A length that the format takes, in milliseconds, if it limits it.
    pub fn duration(&self) -> Option<i64> {
        self.limits.duration.1.or(self.limits.duration.0)
    }
}

/// Whether the creative names this format.
pub(super) fn is_in(creative: &CreativeToSync, format: &Accepted<'_>) -> bool {
    let has_id = format.option.is_some_and(|option| option.format_option_id().is_some());
    let is_of_kind = creative
        .format_kind
        .as_ref()
        .map(|kind| format.limits.kind.as_ref().is_none_or(|own| own == kind));
    match (&creative.format_option_ref, is_of_kind, &creative.format_id) {
        (Some(reference), ..) if has_id => format.is_named(reference) && is_of_kind != Some(false),
        (_, Some(is_of_kind), _) => is_of_kind,
        // Buyers name a standard format by the agent that defines it, and sellers by their own.
        (_, _, Some(id)) => {
            format.ids.iter().any(|own| own.id == id.id)
                || Limits::of_id(id).is_some_and(|selector| format.limits.admits(&selector))
        }
        _ => false,
    }
}

fn check(limits: &Limits, slot: &BaseSlot, is_main: bool, assets: &AssetMap) -> Result<(), Fault> {
    let check = |(name, found): (&str, &[AssetUnion])| {
        check_slot(slot, found, is_main.then_some(limits)).map_err(|(rule, message)| Fault {
            rule,
            pointer: member(ASSETS, name),
            message,
        })
    };
    if let Some(named) = Assets::of(assets).entry(&slot.asset_group_id) {
        return check(named);
    }
    if !is_main && slot.required != Some(true) {
        return Ok(());
    }
    // Buyers call a file what they like, so any of the right type that is in no other slot may be meant.
    let outcomes: Vec<_> = unclaimed(limits, assets, slot).map(check).collect();
    if outcomes.iter().any(Result::is_ok) {
        return Ok(());
    }
    outcomes.into_iter().next().transpose()?;
    if slot.required == Some(true) {
        let pointer = member(ASSETS, &slot.asset_group_id);
        let message = "the format requires this asset".into();
        return Err(Fault { rule: "required_slot", pointer, message });
    }
    Ok(())
}

/// The slot that the format's size and length are about.
fn main_slot(limits: &Limits) -> Option<usize> {
    use BaseSlotAssetType::{Audio, Daast, Image, Vast, Video};
    let is_timed = limits.duration != Bounds::default();
    let slots = limits.slots.iter().enumerate();
    let media = slots.filter(|(_, slot)| match slot.asset_type {
        Video | Audio | Vast | Daast => true,
        Image => {
            !is_timed && limits.kind.as_ref().is_none_or(|kind| kind.as_str() == Image.as_str())
        }
        _ => false,
    });
    let rank =
        |slot: &BaseSlot| (!slot.asset_group_id.ends_with("_main"), slot.required != Some(true));
    media.min_by_key(|(_, slot)| rank(slot)).map(|(index, _)| index)
}

fn unclaimed<'a>(
    limits: &'a Limits,
    assets: &'a AssetMap,
    slot: &'a BaseSlot,
) -> impl Iterator<Item = (&'a str, &'a [AssetUnion])> {
    let by_name_only = matches!(slot.asset_type, BaseSlotAssetType::Text | BaseSlotAssetType::Url);
    let entry = |slot: &BaseSlot| Assets::of(assets).entry(&slot.asset_group_id);
    let claimed: Vec<&str> = limits.slots.iter().filter_map(entry).map(|own| own.0).collect();
    let all = assets.iter().map(|(name, found)| (name.as_str(), &**found));
    all.filter(move |(name, found)| {
        !by_name_only && !claimed.contains(name) && found.iter().any(|own| goes_in(own, slot))
    })
}

/// Checks the assets in a slot. `limits` are given for the main slot.
fn check_slot(
    slot: &BaseSlot,
    found: &[AssetUnion],
    limits: Option<&Limits>,
) -> Result<(), (&'static str, String)> {
    let count = Bounds(slot.min, slot.max);
    if !count.contains(found.len() as f64) {
        return Err((
            "slot_count",
            format!("the number of assets here must be {}", describe(count)),
        ));
    }
    for asset in found {
        if !goes_in(asset, slot) {
            return Err((
                field!(BaseSlot.asset_type),
                format!("the format takes an asset of type {} here", slot.asset_type),
            ));
        }
        if let (AssetUnion::Text(text), Some(most)) = (asset, slot.max_chars)
            && text.content.chars().count() as i64 > most
        {
            return Err((
                field!(BaseSlot.max_chars),
                format!("the text is over {most} characters"),
            ));
        }
        let Some(limits) = limits else { continue };
        let has_size = match asset {
            AssetUnion::Image(image) => image_has_size(image, slot, limits),
            AssetUnion::Video(video) => has_size(limits, video.width as f64, video.height as f64),
            _ => true,
        };
        if !has_size {
            return Err(("dimensions", format!("the size must be {}", describe_size(limits))));
        }
        if duration(asset).is_some_and(|own| !limits.duration.contains(own as f64)) {
            return Err((
                field!(VideoAsset.duration_ms),
                format!("the length must be {} ms", describe(limits.duration)),
            ));
        }
    }
    Ok(())
}

fn image_has_size(image: &ImageAsset, slot: &BaseSlot, limits: &Limits) -> bool {
    let ratios = match (slot.pixel_ratios.as_deref(), limits.pixel_ratios.as_slice()) {
        (None, []) => &[1.0],
        (Some(own), _) | (None, own) => own,
    };
    let is_allowed =
        |ratio: &f64| limits.pixel_ratios.is_empty() || limits.pixel_ratios.contains(ratio);
    let is_stated = |ratio: &f64| image.pixel_ratio.is_none_or(|own| own == *ratio);
    let is_free =
        limits.sizes.is_empty() && [limits.width, limits.height] == [Bounds::default(); 2];
    is_free
        || ratios
            .iter()
            .copied()
            .filter(is_allowed)
            .filter(is_stated)
            .any(|ratio| has_size(limits, image.width as f64 / ratio, image.height as f64 / ratio))
}

fn has_size(limits: &Limits, width: f64, height: f64) -> bool {
    let is_listed = |size: &(i64, i64)| (size.0 as f64, size.1 as f64) == (width, height);
    (limits.sizes.is_empty() || limits.sizes.iter().any(is_listed))
        && limits.width.contains(width)
        && limits.height.contains(height)
}

/// The length that an asset states. The SDK does not fetch files to measure them.
pub(super) fn duration(asset: &AssetUnion) -> Option<i64> {
    match asset {
        AssetUnion::Video(own) => own.duration_ms,
        AssetUnion::Audio(own) => own.duration_ms,
        AssetUnion::Vast(own) => own.duration_ms().copied(),
        AssetUnion::Daast(own) => own.duration_ms().copied(),
        _ => None,
    }
}

fn goes_in(asset: &AssetUnion, slot: &BaseSlot) -> bool {
    use BaseSlotAssetType as Slot;
    match (asset, &slot.asset_type) {
        // Before 3.2, a tracker is a URL.
        (AssetUnion::Url(_), Slot::PixelTracker) | (AssetUnion::PixelTracker(_), Slot::Url) => true,
        (_, Slot::Object | Slot::Unrecognized(_)) => true,
        (asset, wanted) => type_of(asset).as_ref() == Some(wanted),
    }
}

fn describe(bounds: Bounds) -> String {
    match bounds {
        Bounds(Some(least), Some(most)) if least == most => least.to_string(),
        Bounds(Some(least), Some(most)) => format!("from {least} to {most}"),
        Bounds(Some(least), None) => format!("at least {least}"),
        Bounds(None, Some(most)) => format!("at most {most}"),
        Bounds(None, None) => "any".to_owned(),
    }
}

fn describe_size(limits: &Limits) -> String {
    let sizes = limits.named_sizes();
    let sizes: Vec<String> = sizes.map(|(width, height)| format!("{width}x{height}")).collect();
    if sizes.is_empty() {
        format!("{} in width and {} in height", describe(limits.width), describe(limits.height))
    } else {
        sizes.join(" or ")
    }
}
