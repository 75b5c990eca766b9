//! `get_creative_features`, by which a buyer checks a creative before it syncs or builds one.

use super::catalog;
use crate::Result;
use crate::domain::studio::{Catalog, preflight};
use crate::server::{Call, Registry};
use crate::services::declare_at;
use crate::types::tools::GetCreativeFeatures;
use crate::types::{
    GetCreativeFeaturesRequest, GetCreativeFeaturesSuccess, GovernanceCapabilities, Tool, Wire,
};

/// The setting that asks the SDK to serve the tool.
#[derive(Clone)]
pub(crate) struct Preflight;

pub(super) fn install(registry: &mut Registry) {
    if registry.setting::<Preflight>().is_none() || registry.handles(GetCreativeFeatures::INFO) {
        return;
    }
    let governance = GovernanceCapabilities::new().creative_features(preflight::features());
    let at = pointer!(GetAdcpCapabilitiesResponse.governance);
    declare_at(registry, at, governance.to_value());
    registry.serve::<GetCreativeFeatures>(|request, call| {
        Box::pin(async move { serve(&request, call) })
    });
}

fn serve(
    request: &GetCreativeFeaturesRequest,
    call: Call<'_>,
) -> Result<GetCreativeFeaturesSuccess> {
    let results = preflight::evaluate(request, catalog(call).unwrap_or(&Catalog::default()))?;
    Ok(GetCreativeFeaturesSuccess::new(results))
}
