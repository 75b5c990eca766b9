//! The scenario that shows what a verifier has observed of a creative.

use serde_json::{Value, json};

use super::{Controller, Refusal, text};
use crate::server::{Call, Registry};
use crate::services::creatives::claims::audits;
use crate::services::creatives::verifier::Verifiers;
use crate::types::json::Node;

pub(super) fn install(registry: &Registry, controller: &mut Controller) {
    if registry.setting::<Verifiers>().is_some() {
        controller.scenario("query_provenance_audit_observations", |params, call| {
            Box::pin(query(params, call))
        });
    }
}

async fn query(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let id = text(params, "creative_id")?;
    let kept = audits(call.scope(), id).all().await?;
    Ok(json!({ "creative_id": id, "audit_observations": kept }))
}
