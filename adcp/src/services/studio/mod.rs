//! The tools of creative agents, and what a creative library needs to know of their formats.

mod build_creative;
mod capabilities;
mod get_creative_delivery;
mod get_creative_features;
mod list_transformers;
mod manifest;
mod preview_creative;
mod report_usage;

pub(crate) use get_creative_features::{Preflight, Substitute};

use crate::domain::studio::{AssetMap, Catalog, checks, localization, publishing};
use crate::server::{Call, Registry};
use crate::types::tools::{BuildCreative, GetCreativeDelivery, ListTransformers, PreviewCreative};
use crate::types::{
    self, CreativeCapabilitiesLocalization, CreativeLocalization, CreativeLocalizationReadback,
    CreativeToSync, ErrorCode, Nullable, Tool, Wire,
};
use crate::{Error, Result};

pub(super) fn install(registry: &mut Registry) -> Result<()> {
    capabilities::declare(registry)?;
    if registry.handles(BuildCreative::INFO) {
        registry.service::<build_creative::Build>();
    }
    if registry.handles(PreviewCreative::INFO) {
        registry.service::<preview_creative::Preview>();
    }
    if registry.handles(GetCreativeDelivery::INFO) {
        registry.service::<get_creative_delivery::Report>();
    }
    if registry.handles(ListTransformers::INFO) {
        registry.serve::<ListTransformers>(|request, call| {
            Box::pin(list_transformers::serve(request, call))
        });
    }
    get_creative_features::install(registry);
    report_usage::install(registry);
    Ok(())
}

fn catalog(call: Call<'_>) -> Option<&Catalog> {
    call.engine.registry.setting()
}

/// Checks the assets of the creative at the pointer `at`, if it is in one of the agent's formats.
pub(crate) fn check_assets(call: Call<'_>, creative: &CreativeToSync, at: &str) -> Result<()> {
    let Some(format) = catalog(call).and_then(|all| all.format_of_creative(creative)) else {
        return Ok(());
    };
    checks::check(format, &creative.assets, &[at, pointer!(CreativeToSync.assets)].concat())
}

/// Checks the languages of the creative at the pointer `at`. An agent takes them only if its capabilities say so.
pub(crate) fn check_localization(
    call: Call<'_>,
    creative: &CreativeToSync,
    at: &str,
) -> Result<()> {
    let Nullable::Value(locales) = &creative.localization else { return Ok(()) };
    let at = [at, pointer!(CreativeToSync.localization)].concat();
    let capability = pointer!(GetAdcpCapabilitiesResponse.creative.localization);
    let Some(limits) = call.engine.registry.capability(capability) else {
        let message = "this agent does not take localized creatives";
        return Err(Error::new(ErrorCode::UnsupportedFeature, message).at(at));
    };
    let limits = CreativeCapabilitiesLocalization::from_value(limits).map_err(Error::config)?;
    let format = catalog(call).and_then(|all| all.format_of_creative(creative));
    localization::check(&creative.assets, locales, &limits, format, &at)
}

/// The languages of a creative whose own assets are `source`, as a response shows them.
pub(crate) fn locales_of(
    source: &AssetMap,
    locales: &CreativeLocalization,
) -> Result<CreativeLocalizationReadback> {
    Ok(localization::read_back(source, locales))
}

/// The agent's formats that have a name, for `list_creative_formats`, if there are any.
pub(crate) fn named_formats(registry: &Registry) -> Option<Vec<types::Format>> {
    let Catalog(formats) = registry.setting()?;
    let named: Vec<_> = formats.iter().filter_map(publishing::definition).collect();
    (!named.is_empty()).then_some(named)
}
