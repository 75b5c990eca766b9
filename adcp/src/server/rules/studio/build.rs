//! `build_creative`: one way to name the target for the handler, and the buyer's own way in the answer.

use super::catalog::Catalog;
use super::{checks, declares, stored_manifest};
use crate::server::Call;
use crate::server::rules::{Flow, Next, Rules, syncs};
use crate::types::tools::BuildCreative;
use crate::types::{
    BuildCreativeRequest, BuildCreativeResponse, CreativeManifest, ErrorCode, Tool,
};
use crate::{Error, Result};

/// Members that change what is built or billed, with the capability that each needs.
const GATED: &[(&str, &str)] = &[
    ("max_spend", "supports_spend_controls"),
    ("transformer_id", "supports_transformers"),
    ("refine_from_build_variant_id", "supports_refinement"),
    ("creative_representation_set", "representation_resolution"),
    ("signal_conditions", "multiplicity/supports_signal_fanout"),
    ("creative_id", "has_creative_library"),
];

pub(super) fn install(rules: &mut Rules) {
    if rules.handles(BuildCreative::INFO) {
        rules.around::<BuildCreative>(|request, next| Box::pin(build(request, next)));
        rules.after::<BuildCreative>(|built, call| Box::pin(async move { respell(built, call) }));
    }
}

async fn build(
    mut request: BuildCreativeRequest,
    next: Next<'_, BuildCreative>,
) -> Result<Flow<BuildCreative>> {
    let call = next.call;
    let estimate = request.mode.as_ref().is_some_and(|mode| mode.as_str() == "estimate");
    let sent = GATED.iter().copied().filter(|(member, _)| call.input.get(member).is_some());
    let mut needed = sent.chain(estimate.then_some(("mode", "supports_spend_controls")));
    if let Some((member, flag)) = needed.find(|(_, flag)| !declares(&call.engine.registry, flag)) {
        let message = format!("this needs the capability creative.{}", flag.replace('/', "."));
        return Err(Error::new(ErrorCode::UnsupportedFeature, message).at(format!("/{member}")));
    }
    // A transformer has outputs of its own.
    if let Some(catalog) = Catalog::of(call).filter(|_| request.transformer_id.is_none()) {
        let spelling = if request.target_format_id.is_some() || request.target_format_ids.is_some()
        {
            "format"
        } else {
            "capability"
        };
        if let Some(id) = request.target_format_id.take() {
            request.target_capability_id = Some(id.id);
        }
        if let Some(ids) = request.target_format_ids.take() {
            request.target_capability_ids = Some(ids.into_iter().map(|id| id.id).collect());
        }
        let one =
            request.target_capability_id.iter().map(|id| (id, format!("/target_{spelling}_id")));
        let many = request.target_capability_ids.iter().flatten().enumerate();
        for (id, at) in
            one.chain(many.map(|(index, id)| (id, format!("/target_{spelling}_ids/{index}"))))
        {
            let format = catalog.named(id, &at)?;
            if let Some(source) = &request.creative_manifest {
                checks::check_copy(format, &source.assets, "/creative_manifest/assets")?;
            }
        }
    }
    if let (Some(id), None) = (&request.creative_id, &request.creative_manifest) {
        request.creative_manifest = stored_manifest(call, id).await?.map(Box::new);
    }
    if let Some(source) = &mut request.creative_manifest {
        syncs::fill_items(call, &mut source.assets, None).await?;
    }
    next.run(request).await
}

/// Gives each manifest its target's kind, or for a buyer that asked for a named format, that name.
fn respell(mut built: BuildCreativeResponse, call: Call<'_>) -> Result<BuildCreativeResponse> {
    let Some(catalog) = Catalog::of(call) else { return Ok(built) };
    let manifests: &mut [CreativeManifest] = match &mut built {
        BuildCreativeResponse::Single(built) => std::slice::from_mut(&mut built.creative_manifest),
        BuildCreativeResponse::Multiple(built) => &mut built.creative_manifests,
        _ => return Ok(built),
    };
    let request = call.request::<BuildCreative>()?;
    let by_name = request
        .target_format_id
        .map(|id| *id)
        .into_iter()
        .chain(request.target_format_ids.into_iter().flatten());
    let by_id = request
        .target_capability_id
        .into_iter()
        .chain(request.target_capability_ids.into_iter().flatten());
    let targets =
        by_name.map(|name| (name.id.clone(), Some(name))).chain(by_id.map(|id| (id, None)));
    for (manifest, (id, name)) in manifests.iter_mut().zip(targets) {
        let Ok(format) = catalog.named(&id, "") else { continue };
        manifest.format_id = name.filter(|_| format.named.is_some()).map(Box::new);
        manifest.format_kind = manifest.format_id.is_none().then(|| format.kind.clone());
    }
    Ok(built)
}
