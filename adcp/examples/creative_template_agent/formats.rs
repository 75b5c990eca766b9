//! The formats on offer, and the studio's template for each.

use adcp::creative::Format;
use adcp::types::{AssetContentType as Asset, CanonicalFormatKind as Kind};

/// This agent's public address, by which older buyers know its formats.
const AGENT: &str = "https://studio.example";

/// A draft for a buyer that has no artwork yet: the workspace's stock image and copy fill any gaps.
pub const STARTER: &str = "starter_300x250";

const RECTANGLE: &str = "tpl_celtra_display_medrec_v2";

pub fn all() -> [(Format, &'static str); 6] {
    let image = |id: &str, name: &str, (width, height)| {
        Format::new(id, Kind::Image, name).size(width, height)
    };
    let copy = |format: Format, headline: u32, cta: u32| {
        let format = format
            .takes("headline", Asset::Text)
            .takes("cta", Asset::Text)
            .takes("landing_page_url", Asset::Url);
        format
            .takes("serving_tag", Asset::Html)
            .param("headline_max_chars", headline)
            .param("cta_max_chars", cta)
    };
    let banner = |name: &str, size: (u32, u32)| {
        image(&format!("display_{}x{}", size.0, size.1), name, size)
            .needs("image_main", Asset::Image)
            .named_at(AGENT)
    };
    let starter = image(STARTER, "Starter rectangle", (300, 250))
        .takes("image_main", Asset::Image)
        .only_by_name();
    let video =
        Format::new("video_15s", Kind::VideoVast, "Pre-roll").needs("video_main", Asset::Video);
    let audio =
        Format::new("audio_30s", Kind::AudioHosted, "Narrated spot").needs("script", Asset::Text);
    [
        (copy(starter, 40, 20), RECTANGLE),
        (copy(banner("Medium rectangle", (300, 250)), 40, 20), RECTANGLE),
        (copy(banner("Leaderboard", (728, 90)), 60, 20), "tpl_celtra_display_leaderboard_v2"),
        (copy(banner("Mobile banner", (320, 50)), 60, 16), "tpl_celtra_mobile_banner_v2"),
        (
            video.needs("landing_page_url", Asset::Url).named_at(AGENT),
            "tpl_celtra_video_preroll_v1",
        ),
        (
            audio.takes("voice", Asset::Text).param("script_max_chars", 600).named_at(AGENT),
            "tpl_audiostack_spot_30s_v1",
        ),
    ]
}

pub fn template(format: &str) -> Option<&'static str> {
    all().into_iter().find(|(own, _)| own.id() == format).map(|(_, template)| template)
}
