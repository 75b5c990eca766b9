//! An ad as one of Ad Manager's kinds of creative. Each stays at the buyer's address.

use adcp::trafficking::{Ad, Event, Media, Review};

use crate::LineItem;
use crate::line_items::size;
use crate::xml::{Element, leaf, node};

pub const CLICK_PREFIX: &str = "%%CLICK_URL_UNESC%%";

const VIDEO_EVENTS: [(Event, &str); 7] = [
    (Event::Impression, "CREATIVE_VIEW"),
    (Event::Start, "START"),
    (Event::FirstQuartile, "FIRST_QUARTILE"),
    (Event::Midpoint, "MIDPOINT"),
    (Event::ThirdQuartile, "THIRD_QUARTILE"),
    (Event::Complete, "COMPLETE"),
    (Event::Click, "CLICK_TRACKING"),
];

fn destination(ad: &Ad) -> Element {
    match &ad.landing_page {
        Some(url) => leaf("destinationUrl", url),
        None => leaf("destinationUrlType", "NONE"),
    }
}

fn video_trackers(ad: &Ad) -> impl Iterator<Item = Element> {
    VIDEO_EVENTS.into_iter().filter_map(|(event, name)| {
        let urls = node("value", ad.trackers_for(event).map(|url| leaf("urls", url)));
        (!urls.children.is_empty()).then(|| node("trackingUrls", [leaf("key", name), urls]))
    })
}

/// It is none for a video on a line item that has no player.
pub fn new(line: &LineItem, ad: &Ad) -> Option<Element> {
    let mut members = vec![leaf("advertiserId", line.advertiser), leaf("name", &ad.name)];
    let has_only_pixels = ad.trackers.iter().all(|own| own.event == Event::Impression);
    let kind = match &ad.media {
        Media::Image { url, size: own, alt } if has_only_pixels => {
            members.extend([
                size(*own),
                destination(ad),
                leaf("imageUrl", url),
                leaf("altText", alt),
            ]);
            members.extend(
                ad.trackers_for(Event::Impression)
                    .map(|url| leaf("thirdPartyImpressionTrackingUrls", url)),
            );
            "ImageRedirectCreative"
        }
        // An image creative has no place for a script or a click tracker.
        Media::Image { .. } | Media::Tag { .. } => {
            let landing_page = ad.landing_page.as_deref().and_then(adcp::creative::escape_url);
            let (html, own) =
                ad.html(&format!("{CLICK_PREFIX}{}", landing_page.unwrap_or_default()))?;
            members.extend([size(own), leaf("snippet", html), leaf("isSafeFrameCompatible", true)]);
            "ThirdPartyCreative"
        }
        Media::Video { url, size: own, duration_ms, bitrate_kbps } => {
            members.extend([
                size(line.inventory.player?),
                destination(ad),
                leaf("duration", duration_ms),
            ]);
            members.extend(video_trackers(ad));
            let mut metadata =
                vec![leaf("scalableType", "RATIO_SCALABLE"), leaf("duration", duration_ms)];
            metadata.extend(bitrate_kbps.map(|rate| leaf("bitRate", rate)));
            metadata.extend([
                size(*own),
                leaf("mimeType", "VIDEO_MP4"),
                leaf("deliveryType", "PROGRESSIVE"),
            ]);
            members
                .push(node("videoAssets", [leaf("redirectUrl", url), node("metadata", metadata)]));
            "VideoRedirectCreative"
        }
        Media::Vast { url, duration_ms } => {
            members.extend([
                size(line.inventory.player?),
                leaf("vastXmlUrl", url),
                leaf("vastRedirectType", "LINEAR"),
                leaf("duration", duration_ms),
            ]);
            members.extend(video_trackers(ad));
            "VastRedirectCreative"
        }
    };
    Some(node("creatives", members).of_kind(kind))
}

/// Google scans a creative after it is made, and labels one that breaks a policy.
pub fn review(creative: &Element) -> Review {
    let labels: Vec<String> = creative.values("policyLabels");
    if labels.is_empty() { Review::Approved } else { Review::Rejected(labels.join(", ")) }
}
