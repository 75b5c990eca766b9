//! Writes the markup that the ad server serves. Every value from the buyer is escaped.

use adcp::creative::{Assets, escape, escape_url};
use adcp::types::{
    AssetUnion, CreativeToSync, PixelTrackerAssetMethod, PixelTrackingEvent as Event, VastAsset,
};

/// A banner or a native ad. It is none if there is nothing to show, or an address is not a web one.
pub fn html(assets: Assets<'_>) -> Option<String> {
    let text = |slot: &str| assets.text(slot).map(escape);
    let mut body = String::new();
    if let Some(image) = assets.image() {
        let (source, alt) = (escape_url(&image.url)?, text("headline").unwrap_or_default());
        body += &format!(r#"<img src="{source}" alt="{alt}" style="max-width:100%">"#);
    }
    if let Some(advertiser) = text("advertiser_name") {
        let [title, copy, action] =
            ["title", "body_text", "cta"].map(|slot| text(slot).unwrap_or_default());
        let label = text("sponsored_label").unwrap_or("Sponsored".into());
        body += &format!(
            "<h3>{title}</h3><p>{copy}</p><b>{}</b> <small>{label}: {advertiser}</small>",
            action.replace('_', " ")
        );
    }
    if body.is_empty() {
        return None;
    }
    if let Some(page) = assets.url("landing_page_url") {
        let page = address(page)?;
        let pings = trackers(assets, "click_tracker", &Event::Click)?.join(" ");
        body =
            format!(r#"<a href="{page}" ping="{pings}" target="_blank" rel="noopener">{body}</a>"#);
    }
    // The ad server fills in `{impression_pixel}`, by which it counts.
    let pixel = |source: &str| format!(r#"<img src="{source}" width="0" height="0" alt="">"#);
    for tracker in trackers(assets, "impression_tracker", &Event::Impression)? {
        body += &pixel(&tracker);
    }
    Some(body + &pixel("{impression_pixel}"))
}

/// The address of each image tracker of an event. Before 3.2, a tracker is a plain URL in a known `slot`.
fn trackers(assets: Assets<'_>, slot: &str, event: &Event) -> Option<Vec<String>> {
    let plain = assets.url(slot).filter(|_| matches!(assets.get(slot), Some(AssetUnion::Url(_))));
    let typed = assets.all().filter_map(|asset| match asset {
        AssetUnion::PixelTracker(own)
            if own.event == *event && own.method != Some(PixelTrackerAssetMethod::Js) =>
        {
            Some(own.url.as_str())
        }
        _ => None,
    });
    plain.into_iter().chain(typed).map(address).collect()
}

/// A VAST document: the buyer's own, or a wrapper of the one at its address.
pub fn vast(assets: Assets<'_>) -> Option<String> {
    match assets.get("vast_tag")? {
        AssetUnion::Vast(VastAsset::Inline(tag)) => Some(tag.content.clone()),
        AssetUnion::Vast(VastAsset::Url(tag)) => Some(format!(
            "<VAST version=\"4.2\"><Ad><Wrapper><AdSystem>AdServer</AdSystem><Impression>{{impression_pixel}}</Impression>\
             <VASTAdTagURI>{}</VASTAdTagURI></Wrapper></Ad></VAST>",
            address(&tag.url)?
        )),
        _ => None,
    }
}

/// The slots of the trackers and the markup that `snippet` does not have, so that the buyer can be told.
pub fn left_out<'a>(creative: &'a CreativeToSync, snippet: &str) -> Vec<&'a str> {
    let lacks = |url: &str| address(url).is_none_or(|own| !snippet.contains(&own));
    let is_left_out = |asset: &AssetUnion| match asset {
        AssetUnion::PixelTracker(own) => lacks(&own.url),
        AssetUnion::VastTracker(own) => lacks(&own.url),
        AssetUnion::Url(own) => lacks(&own.url),
        AssetUnion::Html(_) | AssetUnion::Javascript(_) => true,
        _ => false,
    };
    let slots = creative.assets.iter().filter(|(_, slot)| slot.iter().any(is_left_out));
    slots.map(|(name, _)| name.as_str()).collect()
}

/// An address, with AdCP's macros in the ad server's spelling.
fn address(url: &str) -> Option<String> {
    Some(
        escape_url(url)?.replace("{CACHEBUSTER}", "{cb}").replace("{CREATIVE_ID}", "{creative_id}"),
    )
}
