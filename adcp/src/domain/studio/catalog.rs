//! The formats that an agent offers, and the one that a request means.

use serde_json::json;

use super::{AssetMap, Assets, Format};
use crate::types::{CanonicalFormatKind, CreativeManifest, CreativeToSync, ErrorCode, FormatId};
use crate::{Error, Result};

#[derive(Clone, Default)]
pub(crate) struct Catalog(pub Vec<Format>);

impl Catalog {
    pub fn get(&self, id: &str) -> Option<&Format> {
        self.0.iter().find(|format| format.id == id)
    }

    /// The format with this id, which the request has at the pointer `at`.
    pub fn named(&self, id: &str, at: &str) -> Result<&Format> {
        self.get(id).ok_or_else(|| self.unsupported(at))
    }

    pub fn unsupported(&self, at: &str) -> Error {
        let offered: Vec<&str> = self.0.iter().map(Format::id).collect();
        let message = "this matches no single format that the agent offers";
        Error::new(ErrorCode::FormatNotSupported, message)
            .at(at)
            .details(json!({ "supported_capability_ids": offered }))
    }

    pub fn format_of_manifest(&self, own: &CreativeManifest) -> Option<&Format> {
        self.matching(own.format_id.as_deref(), own.format_kind.as_ref(), &own.assets)
    }

    pub fn format_of_creative(&self, own: &CreativeToSync) -> Option<&Format> {
        self.matching(own.format_id.as_deref(), own.format_kind.as_ref(), &own.assets)
    }

    /// The format that a creative names, or else the only one of its kind that fits its image.
    fn matching(
        &self,
        id: Option<&FormatId>,
        kind: Option<&CanonicalFormatKind>,
        assets: &AssetMap,
    ) -> Option<&Format> {
        if let Some(id) = id {
            return self.get(&id.id);
        }
        let of_kind = self.0.iter().filter(|format| Some(&format.kind) == kind && !format.exact);
        let size = Assets::of(assets).image().map(|image| {
            let points = |pixels| (pixels as f64 / image.pixel_ratio.unwrap_or(1.0)).round() as i64;
            (points(image.width), points(image.height))
        });
        let sized = |size| only(of_kind.clone().filter(move |format| format.dimensions() == size));
        sized(size).or_else(|| sized(None)).or_else(|| only(of_kind.clone()))
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
