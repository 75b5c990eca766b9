//! The slots of a format option: those that it states, or else those that the spec gives its kind.

use crate::types::{
    AudioHostedAssetSource, BaseSlot, BaseSlotAssetType as Asset,
    CoordinatedPlacementsSharedSlot as SharedSlot, ImageAssetSource,
    ProductFormatDeclaration as Kind, SellerRenderedStatefulDisplayClickthrough as Clickthrough,
    VideoHostedAssetSource,
};

pub(super) const LANDING_PAGE: &str = "landing_page_url";
pub(super) const CANVASES: &str = "state_canvases";
pub(super) const CLICK_URLS: &str = "state_click_urls";
pub(super) const LAYERED_SOURCE: &str = "layered_source";

/// The slots that a creative is held to. Most kinds leave out their optional ones, since buyers name assets freely.
pub(super) fn checked(option: &Kind) -> Vec<BaseSlot> {
    let mut slots = match option {
        Kind::SellerRenderedStatefulDisplay(_) => all(option),
        _ => stated(option).map_or_else(|| required(option), <[_]>::to_vec),
    };
    if let Kind::CoordinatedPlacements(own) = option {
        slots.extend(own.params.shared_slots.iter().flatten().map(of_shared));
    }
    slots
}

/// Every slot that an option has.
pub(super) fn all(option: &Kind) -> Vec<BaseSlot> {
    if let Some(stated) = stated(option) {
        return stated.to_vec();
    }
    let mut slots = required(option);
    for (asset_type, names) in optional(option) {
        for name in *names {
            if slots.iter().all(|slot| slot.asset_group_id != *name) {
                slots.push(BaseSlot::new(*name, asset_type.clone()));
            }
        }
    }
    slots
}

/// Whether an option has a slot of this name.
pub(super) fn has(option: &Kind, name: &str) -> bool {
    all(option).iter().any(|slot| slot.asset_group_id == name)
}

/// The slots that an option states in place of those of its kind.
pub(super) fn stated(option: &Kind) -> Option<&[BaseSlot]> {
    macro_rules! of {
        ($($kind:ident)*) => {
            match option {
                $(Kind::$kind(own) => own.params.slots.as_deref(),)*
                _ => None,
            }
        };
    }
    of!(Image Html5 DisplayTag ImageCarousel VideoHosted VideoVast AudioHosted AudioVast AudioDaast
        SponsoredPlacement NativeInFeed ResponsiveCreative AgentPlacement
        SellerRenderedStatefulDisplay CoordinatedPlacements)
}

fn of_shared(shared: &SharedSlot) -> BaseSlot {
    let mut slot = BaseSlot::new(&shared.asset_group_id, Asset::from(shared.asset_type.as_str()));
    (slot.required, slot.min, slot.max) = (shared.required, shared.min, shared.max);
    slot
}

/// The slots that the spec requires of a kind. A seller that makes the main asset itself needs none.
fn required(option: &Kind) -> Vec<BaseSlot> {
    macro_rules! uploaded {
        ($own:ident, $source:ident) => {
            matches!($own.params.asset_source, None | Some($source::BuyerUploaded))
        };
    }
    let link = (LANDING_PAGE, Asset::Url);
    let slots = match option {
        Kind::Image(own) if uploaded!(own, ImageAssetSource) => vec![("image_main", Asset::Image)],
        Kind::VideoHosted(own) if uploaded!(own, VideoHostedAssetSource) => {
            vec![("video_main", Asset::Video)]
        }
        Kind::AudioHosted(own) if uploaded!(own, AudioHostedAssetSource) => {
            vec![("audio_main", Asset::Audio)]
        }
        Kind::Html5(_) => vec![("html5_bundle", Asset::Zip)],
        Kind::DisplayTag(_) => vec![("tag_url", Asset::Url)],
        Kind::ImageCarousel(_) => vec![("cards", Asset::Card)],
        Kind::VideoVast(_) | Kind::AudioVast(_) => vec![("vast_tag", Asset::Vast)],
        Kind::AudioDaast(_) => vec![("daast_tag", Asset::Daast)],
        Kind::SponsoredPlacement(_) => vec![("source_catalog", Asset::Catalog)],
        Kind::NativeInFeed(_) => {
            vec![("title", Asset::Text), ("advertiser_name", Asset::Text), link]
        }
        Kind::ResponsiveCreative(_) => {
            let logo = ("logo", Asset::Image);
            vec![("headlines", Asset::Text), ("descriptions", Asset::Text), logo, link]
        }
        Kind::SellerRenderedStatefulDisplay(own)
            if matches!(own.params.clickthrough, None | Some(Clickthrough::Required)) =>
        {
            vec![link]
        }
        _ => Vec::new(),
    };
    let slot = |(name, asset): (&str, Asset)| {
        let slot = BaseSlot::new(name, asset).required(true);
        match name {
            "cards" => slot.min(2).max(10),
            "headlines" => slot.min(3).max(15),
            "descriptions" => slot.min(2).max(5),
            "logo" => slot.max(5),
            _ => slot,
        }
    };
    slots.into_iter().map(slot).collect()
}

/// The slots of a kind that an option may leave empty, by the type of their assets.
fn optional(option: &Kind) -> &'static [(Asset, &'static [&'static str])] {
    use Asset::{Audio, Image, PixelTracker, Text, Url, Vast, Video, Zip};
    const LINK: (Asset, &[&str]) = (Url, &[LANDING_PAGE]);
    match option {
        Kind::Image(_) => &[
            (Image, &["image_main"]),
            (Text, &["headline", "body_text", "primary_text", "cta"]),
            LINK,
        ],
        Kind::Html5(_) => &[(Image, &["backup_image"]), LINK],
        Kind::DisplayTag(_) => &[(Image, &["backup_image"])],
        Kind::ImageCarousel(_) => &[(Text, &["primary_text"]), LINK],
        Kind::VideoHosted(_) => &[
            (Video, &["video_main"]),
            (Text, &["headline", "primary_text", "cta", "brand_name"]),
            (Image, &["companion_banner"]),
            LINK,
        ],
        Kind::AudioHosted(_) => &[
            (Audio, &["audio_main"]),
            (Image, &["companion_image"]),
            (Text, &["brand_name"]),
            LINK,
        ],
        Kind::VideoVast(_) | Kind::AudioVast(_) | Kind::AudioDaast(_) => &[LINK],
        Kind::SponsoredPlacement(_) => &[(Image, &["hero_asset"]), LINK],
        Kind::NativeInFeed(_) => &[
            (Text, &["body_text", "cta", "sponsored_label", "display_url", "rating", "price"]),
            (Image, &["main_image", "icon"]),
            (Vast, &["video"]),
            (PixelTracker, &["impression_tracker", "viewability_tracker", "click_tracker"]),
        ],
        Kind::ResponsiveCreative(_) => &[
            (Text, &["long_headlines"]),
            (Image, &["images_landscape", "images_square", "images_vertical"]),
            (Video, &["video"]),
        ],
        Kind::AgentPlacement(_) => &[(Text, &["offering_ref"]), LINK],
        Kind::SellerRenderedStatefulDisplay(_) => &[
            (Image, &[CANVASES, "logo", "imagery"]),
            (Text, &["headline", "messaging", "cta", "legal_text"]),
            (Video, &["video_main"]),
            (Url, &[LANDING_PAGE, CLICK_URLS]),
            (Zip, &[LAYERED_SOURCE, "font_files"]),
        ],
        _ => &[],
    }
}
