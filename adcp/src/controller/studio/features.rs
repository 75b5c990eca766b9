//! `force_get_creative_features_arm`, for an agent's own handler and for the SDK's preflight.

use serde_json::{Value, json};

use crate::Result;
use crate::controller::fixtures::conforms;
use crate::controller::json::Object;
use crate::controller::{Controller, Refusal, forced_response, text};
use crate::server::{Call, Flow, Registry};
use crate::services::studio::Substitute;
use crate::types::json::Node;
use crate::types::tools::GetCreativeFeatures;
use crate::types::{GetCreativeFeaturesRequest, Tool};

const ID: &str = field!(GetCreativeFeaturesSuccess.evaluation_id);

pub(super) fn install(registry: &mut Registry, controller: &mut Controller) {
    if registry.handles(GetCreativeFeatures::INFO) {
        registry.wrap_handler::<GetCreativeFeatures>(|own, call| Box::pin(evaluate(own, call)));
    } else if registry.offers(GetCreativeFeatures::INFO) {
        registry.allow_setting(Substitute(|call| Box::pin(forced_response::forced(call))));
    } else {
        return;
    }
    controller.scenario("force_get_creative_features_arm", |own, call| Box::pin(force(own, call)));
}

async fn force(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let id = if text(params, "arm")? == forced_response::COMPLETED {
        let result = params.get("result");
        let result = result
            .ok_or_else(|| Refusal::invalid_params("`params.result` must be the evaluation"))?;
        conforms(&result.to_value(), "creative/get-creative-features-terminal-success.json")?;
        text(result, ID)?
    } else {
        text(params, ID)?
    };
    let tool = GetCreativeFeatures::INFO;
    let mut answer = forced_response::force(params, call, tool, forced_response::COMPLETED).await?;
    answer["forced"].patch(&json!({ ID: id }));
    Ok(answer)
}

/// A provider may charge for each evaluation, so a forced one does not reach the handler.
async fn evaluate(
    request: GetCreativeFeaturesRequest,
    call: Call<'_>,
) -> Result<Flow<GetCreativeFeatures>> {
    match forced_response::forced(call).await? {
        Some(forced) => Ok(forced),
        None => call.bare_adapter::<GetCreativeFeatures>(request).await,
    }
}
