//! `preview_creative`. A handler sees one creative at a time, with its renderer chosen and its catalogs filled in.

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::catalog::Catalog;
use super::{checks, stored_manifest};
use crate::Result;
use crate::server::observe::log_cause;
use crate::server::rules::values::{Object, typed};
use crate::server::rules::{Flow, Next, Rules, syncs};
use crate::types::tools::PreviewCreative;
use crate::types::{PreviewCreativeRequest, PreviewCreativeRequestType, Tool, Wire};

/// How many previews of a batch are rendered at once.
const CONCURRENT: usize = 4;
/// The members of a batch that are defaults for its items.
const DEFAULTS: &[&str] = &["target_capability_id", "format_id", "quality", "output_format"];

pub(super) fn install(rules: &mut Rules) {
    if rules.handles(PreviewCreative::INFO) {
        rules.around::<PreviewCreative>(|request, next| {
            Box::pin(async move {
                match request.request_type {
                    PreviewCreativeRequestType::Batch => batch(request.to_value(), &next).await,
                    _ => single(request, &next).await,
                }
            })
        });
    }
}

async fn single(
    mut request: PreviewCreativeRequest,
    next: &Next<'_, PreviewCreative>,
) -> Result<Flow<PreviewCreative>> {
    if let Some(catalog) = Catalog::of(next.call) {
        let format =
            match (&request.target_capability_id, &request.format_id, &request.creative_manifest) {
                (Some(id), _, _) => Some(catalog.named(id, "/target_capability_id")?),
                (_, Some(name), _) => Some(catalog.named(&name.id, "/format_id")?),
                (_, _, Some(own)) => {
                    let found = catalog.matching(
                        own.format_id.as_deref(),
                        own.format_kind.as_ref(),
                        &own.assets,
                    );
                    Some(found.ok_or_else(|| catalog.unsupported("/creative_manifest"))?)
                }
                _ => None,
            };
        if let (Some(format), Some(manifest)) = (format, &request.creative_manifest) {
            checks::check(format, &manifest.assets, "/creative_manifest/assets")?;
        }
        (request.target_capability_id, request.format_id) =
            (format.map(|format| format.id.clone()), None);
    }
    if let (Some(id), None, None) =
        (&request.creative_id, &request.creative_manifest, &request.variant_id)
    {
        request.creative_manifest = stored_manifest(next.call, id).await?.map(Box::new);
    }
    if let Some(manifest) = &mut request.creative_manifest {
        syncs::fill_items(next.call, &mut manifest.assets, request.item_limit).await?;
    }
    next.run(request).await
}

/// One item's failure does not fail the others.
async fn batch(
    mut request: Value,
    next: &Next<'_, PreviewCreative>,
) -> Result<Flow<PreviewCreative>> {
    let (items, defaults) = (request.unlist("requests"), request.only(DEFAULTS));
    let previews =
        items.into_iter().enumerate().map(|(index, item)| batch_item(index, item, &defaults, next));
    let results: Vec<Value> =
        stream::iter(Vec::from_iter(previews)).buffered(CONCURRENT).collect().await;
    typed(&json!({ "response_type": "batch", "results": results })).map(Flow::Done)
}

async fn batch_item(
    index: usize,
    mut item: Value,
    defaults: &Value,
    next: &Next<'_, PreviewCreative>,
) -> Value {
    let named = item["creative_id"].as_str().or(item["creative_manifest"]["creative_id"].as_str());
    let id = named.map_or_else(|| index.to_string(), str::to_owned);
    item.fill(defaults);
    item.set("request_type", "single");
    match async { single(typed(&item)?, next).await?.done() }.await {
        Ok(preview) => {
            let mut preview = preview.to_value();
            let mut result = json!({ "success": true, "creative_id": id });
            result.set("quality_used", preview.unset("quality_used"));
            result.set("response", preview.only(&["previews", "interactive_url", "expires_at"]));
            result
        }
        Err(error) => {
            log_cause(&error);
            json!({ "success": false, "creative_id": id, "errors": [error.to_value()] })
        }
    }
}
