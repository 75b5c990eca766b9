//! A format that a creative agent offers.

use serde_json::{Value, json};

use super::assets::MAIN_IMAGE;
use crate::types::{AssetContentType, CanonicalFormatKind, ErrorCode, FormatId};
use crate::{Error, Result};

/// One entry of a creative agent's catalog, for [`Server::creative_formats`](crate::server::Server::creative_formats).
///
/// ```
/// use adcp::creative::Format;
/// use adcp::types::{AssetContentType as Asset, CanonicalFormatKind as Kind};
///
/// let banner = Format::new("display_300x250", Kind::Image, "Medium rectangle")
///     .size(300, 250)
///     .needs("image_main", Asset::Image)
///     .takes("headline", Asset::Text)
///     .param("headline_max_chars", 40)
///     .named_at("https://studio.example");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Format {
    pub(crate) id: String,
    pub(crate) kind: CanonicalFormatKind,
    pub(crate) name: String,
    pub(crate) params: Value,
    pub(crate) slots: Vec<Slot>,
    pub(crate) named: Option<FormatId>,
    pub(crate) exact: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Slot {
    pub name: String,
    pub asset: AssetContentType,
    pub required: bool,
}

impl Format {
    /// A format of a canonical kind. Buyers select it by `id`, which is its `capability_id`.
    pub fn new(
        id: impl Into<String>,
        kind: CanonicalFormatKind,
        name: impl Into<String>,
    ) -> Format {
        let (id, name) = (id.into(), name.into());
        Format { id, kind, name, params: json!({}), slots: Vec::new(), named: None, exact: false }
    }

    /// Sets its size in pixels.
    pub fn size(self, width: u32, height: u32) -> Format {
        self.param("width", width).param("height", height)
    }

    /// Sets one of the kind's parameters. The SDK enforces `SLOT_max_chars`, `SLOT_values` and `SLOT_sizes`.
    pub fn param(mut self, name: &str, value: impl Into<Value>) -> Format {
        self.params[name] = value.into();
        self
    }

    /// Adds a slot that must be filled.
    pub fn needs(mut self, slot: &str, asset: AssetContentType) -> Format {
        self.slots.push(Slot { name: slot.into(), asset, required: true });
        self
    }

    /// Adds a slot that may be left empty.
    pub fn takes(mut self, slot: &str, asset: AssetContentType) -> Format {
        self.slots.push(Slot { name: slot.into(), asset, required: false });
        self
    }

    /// Also offers it to 3.0 and 3.1 buyers, as the named format `id` of the agent at `agent_url`.
    pub fn named_at(mut self, agent_url: &str) -> Format {
        self.named = Some(FormatId::new(agent_url, self.id.as_str()));
        self
    }

    /// Uses it only when a buyer names it, and never as the match for a manifest's kind.
    pub fn only_by_name(mut self) -> Format {
        self.exact = true;
        self
    }

    /// Its `capability_id`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Its width and height, if it has both.
    pub(crate) fn dimensions(&self) -> Option<(i64, i64)> {
        size_in(&self.params)
    }

    /// Refuses a name, at the pointer `at`, whose parameters ask for what the format does not have.
    pub(crate) fn check_name(&self, name: &FormatId, at: &str) -> Result<()> {
        let size = name.width.zip(name.height);
        let duration = name.duration_ms;
        if size.is_none_or(|size| self.dimensions() == Some(size))
            && duration.is_none_or(|own| self.params["duration_ms_exact"].as_f64() == Some(own))
        {
            return Ok(());
        }
        let message = "this format is not offered in that size or length";
        Err(Error::new(ErrorCode::FormatNotSupported, message).at(at))
    }

    /// The most characters that the text in a slot may have.
    pub(super) fn max_chars(&self, slot: &str) -> Option<i64> {
        self.params[format!("{slot}_max_chars")].as_i64()
    }

    /// The only texts that a slot may have.
    pub(super) fn values(&self, slot: &str) -> Option<&Vec<Value>> {
        self.params[format!("{slot}_values")].as_array()
    }

    /// The sizes that an image in a slot may have. If there are none, it may have any.
    pub(super) fn sizes(&self, slot: &str) -> Vec<(i64, i64)> {
        let listed = self.params.get(format!("{slot}_sizes"));
        let own = (slot == MAIN_IMAGE).then(|| self.params.get("sizes").unwrap_or(&self.params));
        match listed.or(own) {
            Some(Value::Array(sizes)) => sizes.iter().filter_map(size_in).collect(),
            one => Vec::from_iter(one.and_then(size_in)),
        }
    }
}

/// The protocol leaves a format's `params` as open JSON, so they are read by name.
fn size_in(params: &Value) -> Option<(i64, i64)> {
    let pixels = |side: &str| params[side].as_f64().map(|pixels| pixels as i64);
    pixels("width").zip(pixels("height"))
}
