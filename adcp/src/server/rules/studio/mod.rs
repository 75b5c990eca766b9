//! Creative agents: their catalog of formats, builds, previews, and checks of a creative against its format.

mod build;
mod catalog;
mod checks;
mod localization;
mod named;
mod preflight;
mod preview;
mod usage;

use serde_json::json;

pub(super) use localization::locales_of;

use self::catalog::Catalog;
use super::Rules;
use super::library::{Entry, Library};
use super::values::{Object, typed};
use crate::creative::Format;
use crate::platform::Platform;
use crate::server::{Call, Server};
use crate::types::tools::{BuildCreative, ListCreatives};
use crate::types::{CreativeManifest, ErrorCode, Tool};
use crate::{Error, Result};

impl<P: Platform> Server<P> {
    /// States the formats that a creative agent builds, previews or hosts.
    ///
    /// The SDK publishes them, refuses a request for any other, and tells a handler which one is
    /// meant in `target_capability_id`, however the buyer named it.
    pub fn creative_formats(mut self, formats: impl IntoIterator<Item = Format>) -> Self {
        self.settings.insert(Catalog(formats.into_iter().collect()));
        self
    }

    /// Serves `get_creative_features`, by which a buyer learns beforehand whether a creative fits
    /// one of the [`creative_formats`](Self::creative_formats) and uses only HTTPS.
    ///
    /// The spec counts that tool as governance, so the agent then lists that protocol too.
    pub fn creative_preflight(mut self) -> Self {
        self.settings.insert(preflight::Preflight);
        self
    }
}

/// Supplies tools. It comes before the rules that attach to whichever tools are offered.
pub(super) fn supply(rules: &mut Rules) {
    named::supply(rules);
    preflight::supply(rules);
}

pub(super) fn install(rules: &mut Rules) {
    if rules.handles(BuildCreative::INFO) || rules.setting::<Catalog>().is_some() {
        let library = rules.handles(ListCreatives::INFO);
        rules.declare(json!({ "creative": {
            "has_creative_library": library, "bills_through_adcp": false, "supports_evaluator": false,
        }}));
    }
    catalog::declare(rules);
    build::install(rules);
    preview::install(rules);
    checks::install(rules);
    usage::install(rules);
}

/// The creative with this id, as the buyer last synced it.
async fn stored_manifest(call: Call<'_>, id: &str) -> Result<Option<CreativeManifest>> {
    let entry = Library::of(call).get(id).await?;
    if entry.as_ref().is_some_and(|entry| entry.purge.is_some()) {
        return Err(Error::new(ErrorCode::CreativeNotFound, "no such creative").at("/creative_id"));
    }
    let manifest =
        |entry: Entry| typed(&entry.creative.only(&["format_id", "format_kind", "assets"]));
    entry.filter(|entry| entry.creative.has("assets")).map(manifest).transpose()
}

/// Whether the agent declares a capability of the creative protocol.
fn declares(rules: &Rules, flag: &str) -> bool {
    rules
        .capability(&format!("/creative/{flag}"))
        .is_some_and(|value| value.as_bool().unwrap_or(value.is_object()))
}
