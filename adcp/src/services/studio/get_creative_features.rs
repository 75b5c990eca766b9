//! `get_creative_features`, by which a buyer checks a creative before it syncs or builds one.

use futures_util::future::BoxFuture;

use super::catalog;
use crate::Result;
use crate::domain::studio::{Catalog, preflight};
use crate::platform::Step;
use crate::server::{Call, Flow, Registry, Service};
use crate::services::declare_at;
use crate::types::tools::GetCreativeFeatures;
use crate::types::{
    GetCreativeFeaturesRequest, GetCreativeFeaturesSuccess, GovernanceCapabilities, Tool, Wire,
};

/// The setting that asks the SDK to serve the tool.
#[derive(Clone)]
pub(crate) struct Preflight;

/// The setting that may give another response in place of a preflight's.
#[derive(Clone, Copy)]
pub(crate) struct Substitute(pub for<'a> fn(Call<'a>) -> BoxFuture<'a, Result<Option<Response>>>);

type Response = Flow<GetCreativeFeatures>;

pub(super) fn install(registry: &mut Registry) {
    if registry.setting::<Preflight>().is_none() || registry.handles(GetCreativeFeatures::INFO) {
        return;
    }
    let governance = GovernanceCapabilities::new().creative_features(preflight::features());
    let at = pointer!(GetAdcpCapabilitiesResponse.governance);
    declare_at(registry, at, governance.to_value());
    registry.service::<Preflight>();
}

impl Service for Preflight {
    type Tool = GetCreativeFeatures;
    type Prepared = ();
    type Outcome = GetCreativeFeaturesSuccess;

    async fn prepare(_: &mut GetCreativeFeaturesRequest, _: Call<'_>) -> Result<()> {
        Ok(())
    }

    async fn execute(request: GetCreativeFeaturesRequest, (): &(), call: Call<'_>) -> Result<Step> {
        let results = preflight::evaluate(&request, catalog(call).unwrap_or(&Catalog::default()))?;
        if let Some(Substitute(substitute)) = call.setting()
            && let Some(flow) = substitute(call).await?
        {
            return Ok(flow.step());
        }
        let id = format!("eval_{}", uuid::Uuid::new_v4().simple());
        Ok(Step::done(GetCreativeFeaturesSuccess::new(results).evaluation_id(id)))
    }

    async fn finish((): (), response: Self::Outcome, _: Call<'_>) -> Result<Self::Outcome> {
        Ok(response)
    }
}
