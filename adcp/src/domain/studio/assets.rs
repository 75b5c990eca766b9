//! Finds a creative's assets by slot, whatever the buyer called them.

use std::collections::BTreeMap;

use crate::types::{AssetUnion, CatalogAsset, ImageAsset, OneOrMany};

/// The `assets` of a creative or a manifest.
pub type AssetMap = BTreeMap<String, OneOrMany<AssetUnion>>;

/// The slot of the image that gives a creative its size.
pub(super) const MAIN_IMAGE: &str = "image_main";

/// Names that mean the same slot, from the spec's asset group vocabulary.
const SYNONYMS: &[&[&str]] = &[
    &[
        MAIN_IMAGE,
        "main_image",
        "image",
        "hero_image",
        "banner_image",
        "landscape_image",
        "images_landscape",
    ],
    &["video_main", "video", "video_file", "hero_video", "video_asset"],
    &["audio_main", "audio", "audio_file", "hero_audio", "audio_asset"],
    &["headline", "title", "headlines", "headline_text", "tagline"],
    &["body_text", "description", "descriptions", "body", "text", "content"],
    &["cta", "cta_text", "call_to_action", "action_text", "button_text"],
    &[
        "landing_page_url",
        "click_url",
        "click_through_url",
        "landing_url",
        "final_url",
        "link_url",
        "link",
    ],
    &["impression_tracker", "impression_pixel", "imp_tracker", "imp_url"],
    &["click_tracker", "click_pixel", "click_measurement_url"],
    &["advertiser_name", "sponsor_name", "brand_name_native"],
    &["sponsored_label", "disclosure_label", "ad_label"],
    &["script", "script_text", "host_script", "voiceover_script"],
];

/// A view of a creative's assets. A slot is found under its own name or under any synonym that the
/// spec lists, so `landing_page_url` also finds `click_url`.
#[derive(Clone, Copy, Debug)]
pub struct Assets<'a>(&'a AssetMap);

impl<'a> Assets<'a> {
    /// Views the `assets` of a creative or a manifest.
    pub fn of(assets: &'a AssetMap) -> Self {
        Assets(assets)
    }

    /// The buyer's name for a slot, and the assets in it.
    pub(crate) fn entry(self, slot: &str) -> Option<(&'a str, &'a [AssetUnion])> {
        let synonyms =
            SYNONYMS.iter().find(|names| names.contains(&slot)).copied().unwrap_or_default();
        let found = [slot].iter().chain(synonyms).find_map(|name| self.0.get_key_value(*name));
        found.map(|(name, assets)| (name.as_str(), &**assets))
    }

    /// The first asset in a slot.
    pub fn get(self, slot: &str) -> Option<&'a AssetUnion> {
        self.entry(slot)?.1.first()
    }

    /// Every asset, in the order of the slots' names.
    pub fn all(self) -> impl Iterator<Item = &'a AssetUnion> {
        self.0.values().flat_map(|assets| assets.iter())
    }

    /// The text in a slot.
    pub fn text(self, slot: &str) -> Option<&'a str> {
        match self.get(slot)? {
            AssetUnion::Text(text) => Some(&text.content),
            _ => None,
        }
    }

    /// The address of the link, tracker or media file in a slot. It may hold macros.
    pub fn url(self, slot: &str) -> Option<&'a str> {
        match self.get(slot)? {
            AssetUnion::Url(link) => Some(&link.url),
            AssetUnion::PixelTracker(tracker) => Some(&tracker.url),
            AssetUnion::Image(file) => Some(&file.url),
            AssetUnion::Video(file) => Some(&file.url),
            AssetUnion::Audio(file) => Some(&file.url),
            _ => None,
        }
    }

    /// The main image.
    pub fn image(self) -> Option<&'a ImageAsset> {
        match self.get(MAIN_IMAGE)? {
            AssetUnion::Image(image) => Some(image),
            _ => None,
        }
    }

    /// The catalog. In a preview or a build, the SDK has filled in the items of a synced one.
    pub fn catalog(self) -> Option<&'a CatalogAsset> {
        self.all().find_map(|asset| match asset {
            AssetUnion::Catalog(catalog) => Some(catalog),
            _ => None,
        })
    }
}
