//! The formats that a products file can name.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::types::{FormatId, ProductFormatDeclaration, ReadError, Wire};

/// A size in pixels, written as `300x250`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Size {
    /// The width.
    pub width: u16,
    /// The height.
    pub height: u16,
}

/// A kind of creative that a product takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Format {
    /// An image, as in `display_300x250`.
    Image(Size),
    /// An HTML tag, as in `tag_300x250`.
    Tag(Size),
    /// A video file of this many seconds, as in `video_30s`.
    Video(u16),
    /// A VAST tag of this many seconds, as in `vast_30s`.
    Vast(u16),
}

fn count(text: &str) -> Option<u16> {
    text.parse().ok().filter(|count| *count > 0)
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Size, String> {
        let sides =
            text.split_once('x').and_then(|(width, height)| count(width).zip(count(height)));
        let (width, height) = sides.ok_or(format!("`{text}` is not a size such as 300x250"))?;
        Ok(Size { width, height })
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Format, String> {
        let seconds = |text: &str| count(text.strip_suffix('s')?);
        let format = match text.split_once('_') {
            Some(("display", size)) => size.parse().ok().map(Format::Image),
            Some(("tag", size)) => size.parse().ok().map(Format::Tag),
            Some(("video", length)) => seconds(length).map(Format::Video),
            Some(("vast", length)) => seconds(length).map(Format::Vast),
            _ => None,
        };
        format.ok_or(format!(
            "`{text}` is not a format such as display_300x250, tag_300x250, video_30s or vast_30s"
        ))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Format::Image(size) => write!(f, "display_{size}"),
            Format::Tag(size) => write!(f, "tag_{size}"),
            Format::Video(seconds) => write!(f, "video_{seconds}s"),
            Format::Vast(seconds) => write!(f, "vast_{seconds}s"),
        }
    }
}

macro_rules! stored_as_text {
    ($($Type:ident)*) => {$(
        impl TryFrom<String> for $Type {
            type Error = String;

            fn try_from(text: String) -> Result<$Type, String> {
                text.parse()
            }
        }

        impl From<$Type> for String {
            fn from(value: $Type) -> String {
                value.to_string()
            }
        }
    )*};
}

stored_as_text!(Size Format);

/// Whether any of these formats is a video.
pub(super) fn has_video(formats: &[Format]) -> bool {
    formats.iter().any(|format| format.duration_ms().is_some())
}

impl Format {
    /// The size of an image or a tag.
    pub fn size(self) -> Option<Size> {
        match self {
            Format::Image(size) | Format::Tag(size) => Some(size),
            Format::Video(_) | Format::Vast(_) => None,
        }
    }

    /// The length of a video, in milliseconds.
    pub fn duration_ms(self) -> Option<i64> {
        match self {
            Format::Video(seconds) | Format::Vast(seconds) => Some(i64::from(seconds) * 1000),
            Format::Image(_) | Format::Tag(_) => None,
        }
    }

    pub(super) fn id(self, domain: &str) -> FormatId {
        FormatId::new(format!("https://{domain}"), self.to_string())
    }

    /// As a product declares it.
    pub(super) fn option(self, domain: &str) -> Result<ProductFormatDeclaration, ReadError> {
        let (kind, slot, asset) = match self {
            Format::Image(_) => ("image", "image_main", "image"),
            Format::Tag(_) => ("display_tag", "tag", "display_tag"),
            Format::Video(_) => ("video_hosted", "video_main", "video"),
            Format::Vast(_) => ("video_vast", "vast_tag", "vast"),
        };
        let optional = |slot, asset| json!({ "asset_group_id": slot, "asset_type": asset });
        let mut slots = vec![
            json!({ "asset_group_id": slot, "asset_type": asset, "required": true }),
            optional("impression_tracker", "pixel_tracker"),
        ];
        if matches!(self, Format::Image(_) | Format::Video(_)) {
            slots.extend([
                optional("landing_page_url", "url"),
                optional("click_tracker", "pixel_tracker"),
            ]);
        }
        let params = match self.size() {
            Some(Size { width, height }) => {
                json!({ "width": width, "height": height, "slots": slots })
            }
            None => json!({ "duration_ms_exact": self.duration_ms(), "slots": slots }),
        };
        Wire::from_value(&json!({
            "format_option_id": self, "format_kind": kind, "params": params, "v1_format_ref": [self.id(domain)],
        }))
    }
}
