//! The formats that the upstream serves. Each is offered bare, and with a slot for trackers.

use adcp::types::*;
use serde_json::json;

#[derive(Clone, Copy)]
enum Shape {
    Video { seconds: u32 },
    Image { width: u32, height: u32 },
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

/// The format that a creative names: by id, by option, or else the first of its kind.
pub fn of(creative: &CreativeToSync) -> Option<Spec> {
    let option = creative.format_option_ref.as_ref().and_then(|option| option.format_option_id());
    match creative.format_id.as_ref().map(|format| &format.id).or(option) {
        Some(id) => all().find(|spec| spec.id().id == *id),
        None => all().find(|spec| creative.format_kind == Some(spec.kind().0.into())),
    }
}

impl Spec {
    pub fn id(&self) -> FormatId {
        let id = format!("{}{}", self.upstream, if self.tracked { "_tracked" } else { "" });
        FormatId::new(format!("https://ads.{}", super::DOMAIN), id)
    }

    /// Its canonical kind, and the type of its main asset.
    fn kind(&self) -> (&'static str, &'static str) {
        match self.shape {
            Shape::Video { .. } => ("video_hosted", "video"),
            Shape::Image { .. } => ("image", "image"),
        }
    }

    /// As a product declares it.
    pub fn option(&self) -> Result<ProductFormatDeclaration, ReadError> {
        let (id, (kind, asset)) = (self.id(), self.kind());
        let main = json!({ "asset_group_id": format!("{asset}_main"), "asset_type": asset, "required": true });
        let tracker =
            json!({ "asset_group_id": "impression_tracker", "asset_type": "pixel_tracker" });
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
