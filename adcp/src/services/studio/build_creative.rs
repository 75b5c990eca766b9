//! `build_creative`. The handler gets its targets in one spelling, and the buyer gets the result in its own.

use super::{catalog, manifest};
use crate::Result;
use crate::domain::studio::{Catalog, checks};
use crate::server::Call;
use crate::server::service::Service;
use crate::types::tools::BuildCreative;
use crate::types::{BuildCreativeRequest, BuildCreativeResponse, CreativeManifest, FormatId};

pub(super) struct Build;

impl Service for Build {
    type Tool = BuildCreative;
    type Prepared = ();
    type Outcome = BuildCreativeResponse;

    async fn prepare(request: &mut BuildCreativeRequest, call: Call<'_>) -> Result<()> {
        // The spec has a library's creative take the place of any manifest that was sent.
        if let Some(id) = &request.creative_id {
            request.creative_manifest = manifest::stored(call, id).await?;
        }
        // A transformer has outputs of its own.
        if let Some(catalog) = catalog(call).filter(|_| request.transformer_id.is_none()) {
            check_targets(request, catalog)?;
            name_by_capability(request);
        }
        let limit = request.item_limit;
        manifest::fill_items(call, request.creative_manifest.as_deref_mut(), limit).await
    }

    async fn finish(
        (): (),
        mut built: BuildCreativeResponse,
        call: Call<'_>,
    ) -> Result<BuildCreativeResponse> {
        let Some(catalog) = catalog(call) else { return Ok(built) };
        let manifests = match &mut built {
            BuildCreativeResponse::Single(one) => std::slice::from_mut(&mut one.creative_manifest),
            BuildCreativeResponse::Multiple(many) => &mut many.creative_manifests[..],
            _ => return Ok(built),
        };
        let request = call.request::<BuildCreative>()?;
        for (manifest, target) in manifests.iter_mut().zip(targets(&request)) {
            label(manifest, &target, catalog);
        }
        Ok(built)
    }

    /// The build has been made, even if its source has gone since.
    async fn recover(_: Call<'_>) -> Result<()> {
        Ok(())
    }
}

/// One format that a request asks for.
struct Target<'a> {
    id: &'a str,
    /// Its name, if the buyer asked for it by name.
    name: Option<&'a FormatId>,
    at: String,
}

fn targets(request: &BuildCreativeRequest) -> Vec<Target<'_>> {
    let mut all = Vec::new();
    if let Some(id) = &request.target_capability_id {
        let at = pointer!(BuildCreativeRequest.target_capability_id).to_owned();
        all.push(Target { id, name: None, at });
    }
    for (index, id) in request.target_capability_ids.iter().flatten().enumerate() {
        let at = pointer!(BuildCreativeRequest.target_capability_ids[index]);
        all.push(Target { id, name: None, at });
    }
    if let Some(name) = request.target_format_id.as_deref() {
        let at = pointer!(BuildCreativeRequest.target_format_id).to_owned();
        all.push(Target { id: &name.id, name: Some(name), at });
    }
    for (index, name) in request.target_format_ids.iter().flatten().enumerate() {
        let at = pointer!(BuildCreativeRequest.target_format_ids[index]);
        all.push(Target { id: &name.id, name: Some(name), at });
    }
    all
}

fn check_targets(request: &BuildCreativeRequest, catalog: &Catalog) -> Result<()> {
    for target in targets(request) {
        let format = catalog.named(target.id, &target.at)?;
        if let Some(name) = target.name {
            format.check_name(name, &target.at)?;
        }
        if let Some(source) = &request.creative_manifest {
            let at = pointer!(BuildCreativeRequest.creative_manifest.assets);
            checks::check_copy(format, &source.assets, at)?;
        }
    }
    Ok(())
}

fn name_by_capability(request: &mut BuildCreativeRequest) {
    if let Some(name) = request.target_format_id.take() {
        request.target_capability_id = Some(name.id);
    }
    if let Some(names) = request.target_format_ids.take() {
        request.target_capability_ids = Some(names.into_iter().map(|name| name.id).collect());
    }
}

/// Gives a manifest its target's kind or, for a buyer that asked for a named format, that name.
fn label(manifest: &mut CreativeManifest, target: &Target<'_>, catalog: &Catalog) {
    let Some(format) = catalog.get(target.id) else { return };
    manifest.format_id = target.name.filter(|_| format.named.is_some()).cloned().map(Box::new);
    manifest.format_kind = manifest.format_id.is_none().then(|| format.kind.clone());
}
