//! The formats that the upstream serves. Each is offered bare, and with a slot for trackers.

use adcp::creative::Assets;
use adcp::types::*;
use serde_json::json;

#[derive(Clone, Copy)]
enum Shape {
    Video { seconds: i64 },
    Image { width: i64, height: i64 },
}

const UPSTREAM: [(&str, Shape); 4] = [
    ("video_30s", Shape::Video { seconds: 30 }),
    ("video_15s", Shape::Video { seconds: 15 }),
    ("display_300x250", Shape::Image { width: 300, height: 250 }),
    ("display_728x90", Shape::Image { width: 728, height: 90 }),
];

pub struct Spec {
    /// The upstream's id for it.
    pub upstream: &'static str,
    shape: Shape,
    tracked: bool,
}

pub fn all() -> impl Iterator<Item = Spec> {
    let both = |(upstream, shape)| [false, true].map(|tracked| Spec { upstream, shape, tracked });
    UPSTREAM.into_iter().flat_map(both)
}

/// The publisher's format of this name, as buyers refer to it.
pub fn format_id(name: &str) -> FormatId {
    FormatId::new(format!("https://ads.{}", super::DOMAIN), name)
}

/// The format that a creative names, by id, option or kind, and that it really fits.
pub fn of(creative: &CreativeToSync) -> Option<Spec> {
    let option = creative.format_option_ref.as_ref().and_then(|option| option.format_option_id());
    let named = creative.format_id.as_ref().map(|format| &format.id).or(option);
    all().find(|spec| {
        named.is_none_or(|id| spec.id().id == *id)
            && creative.format_kind.as_ref().is_none_or(|kind| *kind == spec.kind().0)
            && spec.fits(Assets::of(&creative.assets), named.is_some())
    })
}

impl Spec {
    pub fn id(&self) -> FormatId {
        format_id(&format!("{}{}", self.upstream, if self.tracked { "_tracked" } else { "" }))
    }

    /// Its canonical kind, and the type of its main asset.
    fn kind(&self) -> (CanonicalFormatKind, BaseSlotAssetType) {
        match self.shape {
            Shape::Video { .. } => (CanonicalFormatKind::VideoHosted, BaseSlotAssetType::Video),
            Shape::Image { .. } => (CanonicalFormatKind::Image, BaseSlotAssetType::Image),
        }
    }

    /// A video that states no length is taken only for a format that the buyer has named.
    fn fits(&self, assets: Assets<'_>, is_named: bool) -> bool {
        match (self.shape, assets.get(&format!("{}_main", self.kind().1.as_str()))) {
            (Shape::Video { seconds }, Some(AssetUnion::Video(video))) => {
                video.duration_ms.map_or(is_named, |own| own == seconds * 1000)
            }
            (Shape::Image { width, height }, Some(AssetUnion::Image(image))) => {
                (image.width, image.height) == (width, height)
            }
            _ => false,
        }
    }

    /// As a product declares it.
    pub fn option(&self) -> Result<ProductFormatDeclaration, ReadError> {
        let (id, (kind, asset)) = (self.id(), self.kind());
        let main = BaseSlot::new(format!("{}_main", asset.as_str()), asset).required(true);
        let tracker = BaseSlot::new("impression_tracker", BaseSlotAssetType::PixelTracker);
        let slots = if self.tracked { vec![main, tracker] } else { vec![main] };
        let params = match self.shape {
            Shape::Video { seconds } => {
                json!({ "duration_ms_exact": seconds * 1000, "slots": slots })
            }
            Shape::Image { width, height } => {
                json!({ "width": width, "height": height, "slots": slots })
            }
        };
        Wire::from_value(&json!({
            "format_option_id": id.id, "format_kind": kind, "params": params, "v1_format_ref": [id],
        }))
    }
}
