//! A creative as an ad server takes it: one piece of media, a landing page and trackers.

use serde::{Deserialize, Serialize};

use super::ad_server::is_xml;
use super::{Format, Size};
use crate::creative::{Assets, Macros, escape, escape_url};
use crate::types::{
    AssetUnion, CanonicalFormatKind as Kind, CreativeToSync, DisplayTagAsset, ErrorCode,
    PixelTrackerAssetMethod, PixelTrackingEvent, UrlAssetType, VastAsset, VastTrackingEvent,
};
use crate::{Error, Result};

/// A creative that has passed its checks. Each address is `http` or `https`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ad {
    /// It has the buyer's text.
    pub name: String,
    /// What is shown.
    pub media: Media,
    /// Where a click goes.
    pub landing_page: Option<String>,
    /// What is told of the ad's events.
    pub trackers: Vec<Tracker>,
}

/// What an ad shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are as the assets have them")]
pub enum Media {
    /// An image at the buyer's address.
    Image { url: String, size: Size, alt: String },
    /// The buyer's own markup.
    Tag { markup: String, size: Size },
    /// An MP4 file at the buyer's address.
    Video { url: String, size: Size, duration_ms: i64, bitrate_kbps: Option<i64> },
    /// The address of a VAST document.
    Vast { url: String, duration_ms: i64 },
}

/// An address that is called on an event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tracker {
    /// When it is called.
    pub event: Event,
    /// The address.
    pub url: String,
}

/// When a tracker is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Event {
    /// On an impression, as a pixel.
    Impression,
    /// On an impression, as a script. Only an image or a tag has one.
    Script,
    /// On a click. A tag has none.
    Click,
    /// When a video starts.
    Start,
    /// A quarter of the way through a video.
    FirstQuartile,
    /// Halfway through a video.
    Midpoint,
    /// Three quarters of the way through a video.
    ThirdQuartile,
    /// At a video's end.
    Complete,
}

fn unsupported(why: &str) -> Error {
    Error::new(ErrorCode::FormatNotSupported, why)
}

fn rejected(why: &str) -> Error {
    Error::new(ErrorCode::CreativeRejected, why)
}

fn address(url: &str) -> Result<String> {
    let is_web = escape_url(url).is_some();
    is_web.then(|| url.to_owned()).ok_or_else(|| rejected("each address must be http or https"))
}

fn size(width: i64, height: i64) -> Result<Size> {
    format!("{width}x{height}").parse().map_err(|why: String| rejected(&why))
}

impl Media {
    fn of(asset: &AssetUnion, named: Option<Format>) -> Result<Option<Media>> {
        let length = |stated: Option<i64>| {
            let length = stated.or(named.and_then(Format::duration_ms));
            length.ok_or_else(|| unsupported("a video must state its length, or name its format"))
        };
        let tag = |markup: &String| {
            let size = named.and_then(Format::size);
            let size =
                size.ok_or_else(|| unsupported("a tag must name its format, such as tag_300x250"))?;
            match markup.chars().all(is_xml) {
                true => Ok(Media::Tag { markup: markup.clone(), size }),
                false => Err(rejected("the markup has a control character")),
            }
        };
        Ok(Some(match asset {
            AssetUnion::Image(own) => {
                let alt = super::label(own.alt_text.as_deref().unwrap_or_default(), 500);
                let drawn =
                    |side: i64| (side as f64 / own.pixel_ratio.unwrap_or(1.0)).round() as i64;
                Media::Image {
                    url: address(&own.url)?,
                    size: size(drawn(own.width), drawn(own.height))?,
                    alt,
                }
            }
            AssetUnion::Html(own) => tag(&own.content)?,
            AssetUnion::DisplayTag(DisplayTagAsset::InlineMarkup(own)) => tag(&own.markup)?,
            AssetUnion::Video(own) => {
                if own
                    .container_format
                    .as_ref()
                    .is_some_and(|kind| !kind.eq_ignore_ascii_case("mp4"))
                {
                    return Err(unsupported("a video file must be MP4"));
                }
                Media::Video {
                    url: address(&own.url)?,
                    size: size(own.width, own.height)?,
                    duration_ms: length(own.duration_ms)?,
                    bitrate_kbps: own.video_bitrate_kbps,
                }
            }
            AssetUnion::Vast(VastAsset::Url(own)) => {
                Media::Vast { url: address(&own.url)?, duration_ms: length(own.duration_ms)? }
            }
            _ => return Ok(None),
        }))
    }

    /// The one piece of media that a creative shows. It must be the one that the creative's format was checked against.
    fn chosen(assets: &Assets<'_>, named: Option<Format>, kind: Option<&Kind>) -> Result<Media> {
        let (mut images, mut others) = (Vec::new(), Vec::new());
        for asset in assets.all() {
            match Media::of(asset, named)? {
                Some(image @ Media::Image { .. }) => images.push(image),
                other => others.extend(other),
            }
        }
        let main = assets.get("image_main").map(|own| Media::of(own, named)).transpose()?.flatten();
        // An image that comes with a video or a tag is its poster or its backup.
        let mut all = match main {
            _ if !others.is_empty() => others,
            Some(main) => vec![main],
            None => images,
        };
        let needed = "a creative needs an image, a tag's markup, a video file or a VAST address";
        let media = all.pop().ok_or_else(|| unsupported(needed))?;
        if !all.is_empty() {
            return Err(unsupported("a creative has one tag or video, or else one main image"));
        }
        let is_of_format = matches!(
            (named, &media),
            (None, _)
                | (Some(Format::Image(_)), Media::Image { .. })
                | (Some(Format::Tag(_)), Media::Tag { .. })
                | (Some(Format::Video(_)), Media::Video { .. })
                | (Some(Format::Vast(_)), Media::Vast { .. })
        );
        let is_of_kind = matches!(
            (kind, &media),
            (None, _)
                | (Some(Kind::Image), Media::Image { .. })
                | (Some(Kind::DisplayTag), Media::Tag { .. })
                | (Some(Kind::VideoHosted), Media::Video { .. })
                | (Some(Kind::VideoVast), Media::Vast { .. })
        );
        let stray = "the creative has a tag or a video that is no part of its format, or lacks one";
        (is_of_format && is_of_kind).then_some(media).ok_or_else(|| unsupported(stray))
    }

    /// Whether it is a video file or a VAST tag.
    pub fn is_video(&self) -> bool {
        matches!(self, Media::Video { .. } | Media::Vast { .. })
    }

    /// Whether both are of one kind, and have the same size or, if they are video, the same length.
    pub(super) fn has_shape_of(&self, other: &Media) -> bool {
        use Media::{Image, Tag, Vast, Video};
        match (self, other) {
            (Image { size: one, .. }, Image { size: other, .. })
            | (Tag { size: one, .. }, Tag { size: other, .. }) => one == other,
            (Video { duration_ms: one, .. }, Video { duration_ms: other, .. })
            | (Vast { duration_ms: one, .. }, Vast { duration_ms: other, .. }) => one == other,
            _ => false,
        }
    }

    fn fires(&self, event: Event) -> bool {
        match event {
            Event::Impression => true,
            Event::Script => !self.is_video(),
            Event::Click => !matches!(self, Media::Tag { .. }),
            _ => self.is_video(),
        }
    }
}

/// A tracker's address, and its event if that is one that an ad can fire.
fn tracker(asset: &AssetUnion) -> Option<(&str, Option<Event>)> {
    Some(match asset {
        AssetUnion::Url(own) if own.url_type == Some(UrlAssetType::TrackerPixel) => {
            (&own.url, Some(Event::Impression))
        }
        AssetUnion::Url(own) if own.url_type == Some(UrlAssetType::TrackerScript) => {
            (&own.url, Some(Event::Script))
        }
        AssetUnion::PixelTracker(own) => {
            let event = match (&own.event, own.method == Some(PixelTrackerAssetMethod::Js)) {
                (PixelTrackingEvent::Impression, false) => Some(Event::Impression),
                (PixelTrackingEvent::Impression, true) => Some(Event::Script),
                (PixelTrackingEvent::Click, false) => Some(Event::Click),
                _ => None,
            };
            (&own.url, event)
        }
        AssetUnion::VastTracker(own) => {
            let event = match own.vast_event {
                VastTrackingEvent::Start => Some(Event::Start),
                VastTrackingEvent::FirstQuartile => Some(Event::FirstQuartile),
                VastTrackingEvent::Midpoint => Some(Event::Midpoint),
                VastTrackingEvent::ThirdQuartile => Some(Event::ThirdQuartile),
                VastTrackingEvent::Complete => Some(Event::Complete),
                _ => None,
            };
            (&own.url, event)
        }
        _ => return None,
    })
}

impl Ad {
    /// Reads a buyer's creative, or says why it cannot be served.
    pub(super) fn of(creative: &CreativeToSync) -> Result<Ad> {
        let option = creative.format_option_ref.as_ref().and_then(|own| own.format_option_id());
        let named = option.or(creative.format_id.as_ref().map(|own| &own.id));
        let (named, assets) = (named.and_then(|id| id.parse().ok()), Assets::of(&creative.assets));
        let media = Media::chosen(&assets, named, creative.format_kind.as_ref())?;

        let mut trackers = Vec::new();
        for asset in assets.all() {
            let is_in = |slot| {
                assets
                    .entry(slot)
                    .is_some_and(|(_, own)| own.iter().any(|own| std::ptr::eq(own, asset)))
            };
            let found = match asset {
                // A plain address says what it is by its slot.
                AssetUnion::Url(own) if is_in("click_tracker") => {
                    Some((&*own.url, Some(Event::Click)))
                }
                AssetUnion::Url(own) if own.url_type.is_none() && is_in("impression_tracker") => {
                    Some((&*own.url, Some(Event::Impression)))
                }
                _ => tracker(asset),
            };
            let Some((url, event)) = found else { continue };
            let event = event.filter(|event| media.fires(*event));
            let event = event.ok_or_else(|| {
                rejected("one of its trackers is for an event that this kind of ad cannot fire")
            })?;
            trackers.push(Tracker { event, url: address(url)? });
        }
        let clickthrough = assets.all().find_map(|asset| match asset {
            AssetUnion::Url(own) if own.url_type == Some(UrlAssetType::Clickthrough) => {
                Some(&*own.url)
            }
            _ => None,
        });
        let landing_page =
            assets.url("landing_page_url").or(clickthrough).map(address).transpose()?;
        Ok(Ad { name: creative.name.clone(), media, landing_page, trackers })
    }

    /// Its markup if it has any, and each of its addresses.
    pub(super) fn texts(&mut self) -> (Option<&mut String>, Vec<&mut String>) {
        let (markup, url) = match &mut self.media {
            Media::Tag { markup, .. } => (Some(markup), None),
            Media::Image { url, .. } | Media::Video { url, .. } | Media::Vast { url, .. } => {
                (None, Some(url))
            }
        };
        let trackers = self.trackers.iter_mut().map(|tracker| &mut tracker.url);
        (markup, url.into_iter().chain(&mut self.landing_page).chain(trackers).collect())
    }

    /// Translates its macros. In markup, a `{CLICK_URL}` that begins an attribute or a string becomes `click_prefix`.
    pub(super) fn translate(&mut self, macros: &Macros, click_prefix: &str) -> Result<()> {
        let (markup, urls) = self.texts();
        for url in urls {
            *url = macros.address(url).map_err(Error::config)?;
        }
        if let Some(markup) = markup {
            for quote in ['"', '\''] {
                *markup = markup
                    .replace(&format!("{quote}{{CLICK_URL}}"), &format!("{quote}{click_prefix}"));
            }
            *markup = macros.fill(markup);
        }
        Ok(())
    }

    /// The addresses of its trackers for one event.
    pub fn trackers_for(&self, event: Event) -> impl Iterator<Item = &str> {
        self.trackers.iter().filter(move |own| own.event == event).map(|own| &*own.url)
    }

    /// An image or a tag as HTML with its trackers, and its size. An image links to `link`, which is written as it is.
    pub fn html(&self, link: &str) -> Option<(String, Size)> {
        let quoted = |event| self.trackers_for(event).filter_map(escape_url);
        let (mut html, size) = match &self.media {
            Media::Tag { markup, size } => (markup.clone(), *size),
            Media::Image { url, size: size @ Size { width, height }, alt } => {
                let (url, alt) = (escape_url(url)?, escape(alt).replace('%', "&#37;"));
                let mut html = format!(
                    r#"<img src="{url}" width="{width}" height="{height}" alt="{alt}" style="border:0">"#
                );
                if self.landing_page.is_some() {
                    let clicks = Vec::from_iter(quoted(Event::Click)).join(" ");
                    let fire =
                        "for (const url of this.dataset.trackers.split(' ')) new Image().src = url";
                    let clicks = match clicks.is_empty() {
                        true => clicks,
                        false => format!(r#" data-trackers="{clicks}" onclick="{fire}""#),
                    };
                    html = format!(
                        r#"<a href="{link}" target="_blank" rel="noopener sponsored"{clicks}>{html}</a>"#
                    );
                }
                (html, *size)
            }
            Media::Video { .. } | Media::Vast { .. } => return None,
        };
        let pixel = |url| {
            format!(
                r#"<img src="{url}" width="1" height="1" alt="" style="position:absolute;visibility:hidden">"#
            )
        };
        html.extend(quoted(Event::Impression).map(pixel));
        html.extend(
            quoted(Event::Script).map(|url| format!(r#"<script async src="{url}"></script>"#)),
        );
        Some((html, size))
    }
}
