//! The studio's records, and what they are in AdCP. Replace this with your own platform's.

use std::collections::HashMap;

use adcp::creative::Assets;
use adcp::types::*;
use adcp::{Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};

/// The slot that AdCP calls `landing_page_url`.
const LINK: &str = "click_through";

#[derive(Deserialize)]
pub struct Template {
    pub template_id: String,
    slots: Vec<Slot>,
    dimensions: Option<Size>,
    #[serde(default)]
    sample_inputs: HashMap<String, String>,
}

#[derive(Deserialize)]
struct Slot {
    slot_id: String,
    required: bool,
}

#[derive(Deserialize)]
struct Size {
    width: i64,
    height: i64,
}

impl Template {
    pub fn has_link(&self) -> bool {
        self.slots.iter().any(|slot| slot.slot_id == LINK)
    }

    /// The value of each slot. With `stock`, the template's samples stand in for what is missing.
    pub fn inputs(&self, assets: Assets<'_>, stock: bool) -> Result<Vec<Value>> {
        let mut inputs = Vec::new();
        for Slot { slot_id, required } in &self.slots {
            let name = if slot_id == LINK { "landing_page_url" } else { slot_id };
            let sample =
                self.sample_inputs.get(name).or(self.sample_inputs.get(&format!("{name}_url")));
            let default = match name {
                _ if stock => sample.map(String::as_str),
                "headline" => Some(""),
                "cta" => Some("Learn more"),
                _ => None,
            };
            match assets.text(name).or(assets.url(name)).or(default) {
                Some(value) => inputs.push(json!({ "slot_id": slot_id, "value": value })),
                None if *required && !stock => {
                    let missing =
                        Error::new(ErrorCode::ValidationError, "the template needs this asset");
                    return Err(missing.at(format!("/creative_manifest/assets/{name}")));
                }
                None => {}
            }
        }
        Ok(inputs)
    }
}

#[derive(Deserialize)]
pub struct Render {
    pub render_id: String,
    pub status: String,
    pub output: Option<Output>,
}

impl Render {
    pub fn is_running(&self) -> bool {
        matches!(&*self.status, "queued" | "running")
    }
}

#[derive(Deserialize)]
pub struct Output {
    pub preview_url: String,
    tag_html: Option<String>,
    tag_javascript: Option<String>,
    vast_xml: Option<String>,
    audio_url: Option<Url>,
}

impl Output {
    /// The finished assets, by slot. The studio keeps a banner's flat image beside its preview.
    pub fn assets(self, template: &Template) -> Vec<(&'static str, AssetUnion)> {
        let still = |size: &Size| {
            ImageAsset::new(format!("{}.png", self.preview_url), size.width, size.height)
        };
        let tag = self
            .tag_html
            .or(self.tag_javascript.map(|script| format!("<script>{script}</script>")));
        let assets = [
            ("image_main", template.dimensions.as_ref().map(|size| still(size).into())),
            ("serving_tag", tag.map(|tag| HtmlAsset::new(tag).into())),
            (
                "vast_tag",
                self.vast_xml.map(|xml| VastAsset::from(VastAssetInline::new(xml)).into()),
            ),
            ("audio_main", self.audio_url.map(|url| AudioAsset::new(url).into())),
        ];
        assets.into_iter().filter_map(|(slot, asset)| Some((slot, asset?))).collect()
    }
}
