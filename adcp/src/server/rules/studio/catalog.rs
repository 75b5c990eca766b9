//! The formats that an agent offers: publishing them, and finding the one that a request means.

use serde_json::{Value, json};

use crate::creative::{AssetMap, Assets, Format};
use crate::server::Call;
use crate::server::rules::Rules;
use crate::server::rules::values::Object;
use crate::types::tools::{BuildCreative, PreviewCreative};
use crate::types::{CanonicalFormatKind, ErrorCode, FormatId, Tool};
use crate::{Error, Result};

#[derive(Clone)]
pub(super) struct Catalog(pub Vec<Format>);

impl Catalog {
    pub fn of(call: Call<'_>) -> Option<&Catalog> {
        call.engine.registry.setting()
    }

    /// The format with this id, which the request has at the pointer `at`.
    pub fn named(&self, id: &str, at: &str) -> Result<&Format> {
        self.0.iter().find(|format| format.id == id).ok_or_else(|| self.unsupported(at))
    }

    pub fn unsupported(&self, at: &str) -> Error {
        let offered: Vec<&str> = self.0.iter().map(|format| &*format.id).collect();
        let error = Error::new(
            ErrorCode::FormatNotSupported,
            "this matches no single format that the agent offers",
        );
        error.at(at).details(json!({ "supported_capability_ids": offered }))
    }

    /// The format of a creative: the one that it names, or the only one of its kind that fits its image.
    pub fn matching(
        &self,
        id: Option<&FormatId>,
        kind: Option<&CanonicalFormatKind>,
        assets: &AssetMap,
    ) -> Option<&Format> {
        if let Some(id) = id {
            return self.0.iter().find(|format| format.id == id.id);
        }
        let of_kind = self.0.iter().filter(|format| Some(&format.kind) == kind && !format.exact);
        let size = Assets::of(assets).image().map(|image| (image.width, image.height));
        let sized = |size| only(of_kind.clone().filter(move |format| format.dimensions() == size));
        sized(size).or_else(|| sized(None)).or_else(|| only(of_kind.clone()))
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

pub(super) fn declare(rules: &mut Rules) {
    let Some(Catalog(formats)) = rules.setting() else { return };
    let operations = [("build", BuildCreative::INFO), ("preview", PreviewCreative::INFO)];
    let operations: Vec<&str> =
        operations.iter().filter(|(_, tool)| rules.handles(tool)).map(|(name, _)| *name).collect();
    let entry = |format: &Format| json!({ "capability_id": format.id, "format": declaration(format), "operations": operations });
    let mut creative = json!({ "supported_formats": formats.iter().map(entry).collect::<Value>() });
    if operations.contains(&"preview") {
        let route = |format: &Format| json!({ "capability_id": format.id, "rendering_origin": "agent_approximation" });
        creative["preview"] = json!({ "routes": formats.iter().map(route).collect::<Value>() });
    }
    if !operations.is_empty() {
        rules.declare(json!({ "creative": creative }));
    }
}

fn declaration(format: &Format) -> Value {
    let slots = format.slots.iter();
    let slots = slots.map(|slot| json!({ "asset_group_id": slot.name, "asset_type": slot.asset, "required": slot.required }));
    let mut declaration =
        json!({ "format_kind": format.kind, "display_name": format.name, "params": format.params });
    declaration["params"]
        .set("slots", (!format.slots.is_empty()).then(|| slots.collect::<Value>()));
    declaration.set("v1_format_ref", format.named.as_ref().map(|id| json!([id])));
    declaration
}
