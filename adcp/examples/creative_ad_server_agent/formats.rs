//! The formats on offer.

use adcp::creative::Format;
use adcp::types::{
    AssetContentType as Asset, BaseSlotAssetType, CanonicalFormatKind as Kind, ErrorCode,
};
use adcp::{Error, Result};
use serde_json::json;

/// This agent's public address, by which older buyers know its formats.
const AGENT: &str = "https://adserver.example";

/// The ad server's stand-in image, for trafficking a placement before its artwork exists.
pub const PLACEHOLDER: &str = "placeholder_300x250";
pub const VIDEO: &str = "vast_30s";

pub fn is_video(format: &str) -> bool {
    format == VIDEO
}

/// Refuses a `target` that a creative cannot be served in, given the format that the ad server holds it in.
pub fn check_serves(held: &str, target: &str) -> Result<()> {
    let serves = match target {
        PLACEHOLDER => held == "display_300x250",
        "native_in_feed" | "display_responsive" => !is_video(held),
        fixed => fixed == held,
    };
    let message = "this creative cannot be served in that format";
    if serves { Ok(()) } else { Err(Error::new(ErrorCode::FormatNotSupported, message)) }
}

pub fn all() -> [Format; 6] {
    let placeholder =
        Format::new(PLACEHOLDER, Kind::Image, "Placeholder").size(300, 250).only_by_name();
    let banner = |id: &str, name: &str| {
        let format =
            Format::new(id, Kind::Image, name).needs("image_main", Asset::Image).named_at(AGENT);
        format
            .takes("headline", Asset::Text)
            .takes("landing_page_url", Asset::Url)
            .takes("serving_tag", Asset::Html)
    };
    let native = Format::new("native_in_feed", Kind::NativeInFeed, "In-feed native")
        .needs("title", Asset::Text)
        .needs("advertiser_name", Asset::Text)
        .needs("landing_page_url", Asset::Url)
        .takes("body_text", Asset::Text)
        .takes("main_image", Asset::Image)
        .takes("cta", Asset::Text)
        .takes("impression_tracker", BaseSlotAssetType::PixelTracker.as_str().into())
        .takes("click_tracker", BaseSlotAssetType::PixelTracker.as_str().into())
        .takes("serving_tag", Asset::Html)
        .param("title_max_chars", 80)
        .param("body_text_max_chars", 140)
        .param(
            "main_image_sizes",
            json!([{ "width": 1200, "height": 627 }, { "width": 1080, "height": 1080 }]),
        )
        .param("cta_values", json!(["LEARN_MORE", "SHOP_NOW", "SIGN_UP", "DOWNLOAD"]));
    [
        placeholder.takes("image_main", Asset::Image).takes("serving_tag", Asset::Html),
        banner("display_300x250", "Medium rectangle").size(300, 250),
        banner("display_728x90", "Leaderboard").size(728, 90),
        banner("display_responsive", "Banner that fits its slot"),
        Format::new(VIDEO, Kind::VideoVast, "VAST video")
            .takes("vast_tag", Asset::Vast)
            .named_at(AGENT),
        native.named_at(AGENT),
    ]
}
