//! `list_creative_formats`, from the catalog, for buyers that know formats by name.

use serde_json::{Value, json};

use super::catalog::Catalog;
use crate::creative::Format;
use crate::server::rules::values::{Object, typed};
use crate::server::rules::{Flow, Rules};
use crate::types::tools::ListCreativeFormats;

pub(super) fn supply(rules: &mut Rules) {
    if rules
        .setting::<Catalog>()
        .is_some_and(|catalog| catalog.0.iter().any(|format| format.named.is_some()))
    {
        rules.supply::<ListCreativeFormats>(|_, call| {
            let formats =
                Catalog::of(call).into_iter().flat_map(|catalog| &catalog.0).filter_map(definition);
            let listed = typed(&json!({ "formats": formats.collect::<Value>() }));
            Box::pin(async { listed.map(Flow::Done) })
        });
    }
}

fn definition(format: &Format) -> Option<Value> {
    let assets = format.slots.iter().map(|slot| {
        // Before 3.2, a tracker is a URL.
        let kind = if slot.asset.as_str() == "pixel_tracker" { "url" } else { slot.asset.as_str() };
        let mut asset =
            json!({ "item_type": "individual", "asset_id": slot.name, "asset_type": kind, "required": slot.required });
        let longest = format.params.get(format!("{}_max_chars", slot.name));
        asset.set("requirements", longest.map(|longest| json!({ "max_length": longest })));
        asset
    });
    let mut definition = json!({
        "format_id": format.named.as_ref()?,
        "name": format.name,
        "assets": assets.collect::<Value>(),
        "canonical": { "kind": format.kind },
    });
    let render = |(width, height)| json!([{ "role": "primary", "dimensions": { "width": width, "height": height } }]);
    definition.set("renders", format.dimensions().map(render));
    Some(definition)
}
