//! `preview_creative`. A handler sees one creative at a time, with its format chosen and its catalogs filled in.

use futures_util::{StreamExt, stream};

use super::{catalog, manifest};
use crate::domain::studio::{Catalog, Format, checks};
use crate::platform::Step;
use crate::server::Call;
use crate::server::observe::log_cause;
use crate::server::service::Service;
use crate::types::tools::PreviewCreative;
use crate::types::{
    CreativeId, CreativeQuality, ErrorCode, PreviewCreativeBatch, PreviewCreativeBatchResult,
    PreviewCreativeBatchResultResponse, PreviewCreativeRequest, PreviewCreativeRequestRequest,
    PreviewCreativeRequestType as Mode, PreviewCreativeResponse, PreviewCreativeSingle,
};
use crate::{Error, Result};

/// How many previews of a batch are rendered at once.
const CONCURRENT: usize = 4;

pub(super) struct Preview;

impl Service for Preview {
    type Tool = PreviewCreative;
    type Prepared = ();
    type Outcome = PreviewCreativeResponse;

    async fn prepare(request: &mut PreviewCreativeRequest, call: Call<'_>) -> Result<()> {
        check_mode(request)?;
        if request.request_type != Mode::Single {
            return Ok(());
        }
        if let Some(id) = &request.creative_id {
            request.creative_manifest = manifest::stored(call, id).await?;
        }
        if let Some(catalog) = catalog(call) {
            let format = choose_format(request, catalog)?;
            if let Some((format, own)) = format.zip(request.creative_manifest.as_ref()) {
                let at = pointer!(PreviewCreativeRequest.creative_manifest.assets);
                checks::check(format, &own.assets, at)?;
            }
            request.target_capability_id = format.map(|format| format.id().to_owned());
            request.format_id = None;
        }
        let limit = request.item_limit;
        manifest::fill_items(call, request.creative_manifest.as_deref_mut(), limit).await
    }

    async fn execute(request: PreviewCreativeRequest, (): &(), call: Call<'_>) -> Result<Step> {
        if request.request_type == Mode::Batch {
            return Ok(Step::done(PreviewCreativeResponse::from(batch(request, call).await)));
        }
        let may_wait = request.allow_async == Some(true);
        match call.adapter::<PreviewCreative>(request).await?.step() {
            Step::Deferred(_) if !may_wait => {
                let message = "this preview takes longer than one request, so it needs a task";
                Err(Error::new(ErrorCode::UnsupportedFeature, message)
                    .at(pointer!(PreviewCreativeRequest.allow_async))
                    .suggestion("Send it alone, with `allow_async: true`."))
            }
            step => Ok(step),
        }
    }

    async fn finish(
        (): (),
        mut shown: PreviewCreativeResponse,
        call: Call<'_>,
    ) -> Result<PreviewCreativeResponse> {
        // A buyer that asks for a quality must be told which it got, and a draft promises nothing.
        if let PreviewCreativeResponse::Single(shown) = &mut shown
            && call.input.get(field!(PreviewCreativeRequest.quality)).is_some()
        {
            shown.quality_used.get_or_insert(CreativeQuality::Draft);
        }
        Ok(shown)
    }

    async fn recover(_: Call<'_>) -> Result<()> {
        Ok(())
    }
}

/// Refuses a field that belongs to another `request_type`.
fn check_mode(request: &PreviewCreativeRequest) -> Result<()> {
    macro_rules! sent {
        ($field:ident) => {
            request.$field.is_some().then_some(pointer!(PreviewCreativeRequest.$field))
        };
    }
    let stray = match request.request_type {
        Mode::Single => sent!(requests).or(sent!(variant_id)),
        Mode::Batch => sent!(creative_manifest).or(sent!(creative_id)).or(sent!(variant_id)),
        _ => sent!(requests).or(sent!(creative_manifest)),
    };
    let message = || format!("a {} preview cannot have this", request.request_type);
    stray.map_or(Ok(()), |at| Err(Error::invalid(at, message())))
}

/// The format that the request names, or else that of its manifest. A library's creative needs none.
fn choose_format<'a>(
    request: &PreviewCreativeRequest,
    catalog: &'a Catalog,
) -> Result<Option<&'a Format>> {
    if let Some(id) = &request.target_capability_id {
        return catalog.named(id, pointer!(PreviewCreativeRequest.target_capability_id)).map(Some);
    }
    if let Some(name) = &request.format_id {
        let at = pointer!(PreviewCreativeRequest.format_id);
        let format = catalog.named(&name.id, at)?;
        return format.check_name(name, at).map(|()| Some(format));
    }
    let Some(own) = request.creative_manifest.as_ref().filter(|_| request.creative_id.is_none())
    else {
        return Ok(None);
    };
    let unknown = || catalog.unsupported(pointer!(PreviewCreativeRequest.creative_manifest));
    catalog.format_of_manifest(own).ok_or_else(unknown).map(Some)
}

/// Previews each item as a request of its own, so that one's failure does not fail the others.
async fn batch(mut request: PreviewCreativeRequest, call: Call<'_>) -> PreviewCreativeBatch {
    let items = request.requests.take().into_iter().flatten().enumerate();
    let previews = items.map(|(index, item)| {
        let id = item.creative_id.clone().unwrap_or_else(|| index.to_string().into());
        batch_result(id, single_request(item, &request), call)
    });
    let results = stream::iter(Vec::from_iter(previews)).buffered(CONCURRENT);
    PreviewCreativeBatch::new(results.collect::<Vec<_>>().await)
}

/// An item, with the batch's fields for its defaults.
fn single_request(
    item: PreviewCreativeRequestRequest,
    batch: &PreviewCreativeRequest,
) -> PreviewCreativeRequest {
    let mut single = PreviewCreativeRequest::new(Mode::Single);
    (single.target_capability_id, single.format_id) =
        match (item.target_capability_id, item.format_id) {
            (None, None) => (batch.target_capability_id.clone(), batch.format_id.clone()),
            own => own,
        };
    single.creative_manifest = item.creative_manifest;
    single.creative_id = item.creative_id;
    single.inputs = item.inputs.or_else(|| batch.inputs.clone());
    single.template_id = item.template_id.or_else(|| batch.template_id.clone());
    single.quality = item.quality.or_else(|| batch.quality.clone());
    single.output_format = item.output_format.or_else(|| batch.output_format.clone());
    single.item_limit = item.item_limit.or(batch.item_limit);
    single.ext = batch.ext.clone();
    single
}

async fn batch_result(
    id: CreativeId,
    request: PreviewCreativeRequest,
    call: Call<'_>,
) -> PreviewCreativeBatchResult {
    match call.ask::<PreviewCreative>(request).await.and_then(as_single) {
        Ok(shown) => {
            let mut response = PreviewCreativeBatchResultResponse::new(shown.previews);
            response.interactive_url = shown.interactive_url;
            response.expires_at = shown.expires_at;
            let mut result = PreviewCreativeBatchResult::new(true, id).response(response);
            result.quality_used = shown.quality_used;
            result
        }
        Err(error) => {
            log_cause(&error);
            PreviewCreativeBatchResult::new(false, id).errors([error])
        }
    }
}

fn as_single(shown: PreviewCreativeResponse) -> Result<PreviewCreativeSingle> {
    match shown {
        PreviewCreativeResponse::Single(shown) => Ok(shown),
        _ => Err(Error::config("preview_creative must answer a single request with one preview")),
    }
}
