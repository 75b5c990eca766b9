//! What storyboards need of a creative agent beyond the spec: a brief for any build, and delivery by media buy.

mod features;

use std::collections::BTreeSet;

use super::{Controller, creatives, table};
use crate::server::{Call, Flow, Registry};
use crate::store::Table;
use crate::types::tools::{BuildCreative, GetCreativeDelivery, PreviewCreative};
use crate::types::{BuildCreativeRequest, CreativeId, ErrorCode, GetCreativeDeliveryRequest, Tool};
use crate::{Error, Result};

const MESSAGE: &str = pointer!(BuildCreativeRequest.message);
const BRAND: &str = pointer!(BuildCreativeRequest.brand);
const MEDIA_BUYS: &str = pointer!(GetCreativeDeliveryRequest.media_buy_ids);

pub(super) fn install(registry: &mut Registry, controller: &mut Controller) {
    features::install(registry, controller);
    if registry.handles(BuildCreative::INFO) {
        registry.allow_fields::<BuildCreative>(&[MESSAGE, BRAND]);
        registry.wrap_handler::<BuildCreative>(|request, call| Box::pin(build(request, call)));
    }
    if registry.handles(PreviewCreative::INFO) {
        registry.wrap_request::<PreviewCreative>(|request, call| {
            Box::pin(async move {
                refuse_purged(call, request.creative_id.as_ref()).await?;
                Ok(request)
            })
        });
    }
    if lacks_media_buys(registry) {
        registry.allow_fields::<GetCreativeDelivery>(&[MEDIA_BUYS]);
        registry
            .wrap_handler::<GetCreativeDelivery>(|request, call| Box::pin(report(request, call)));
    }
}

/// Whether the agent reports delivery, but not by media buy.
fn lacks_media_buys(registry: &Registry) -> bool {
    registry.handles(GetCreativeDelivery::INFO)
        && !registry.fields::<GetCreativeDelivery>().accepts(MEDIA_BUYS)
}

/// The upstream still has a creative that `force_creative_purge` has purged.
async fn refuse_purged(call: Call<'_>, id: Option<&CreativeId>) -> Result<()> {
    let Some(id) = id else { return Ok(()) };
    if !creatives::is_purged(call, id).await? {
        return Ok(());
    }
    call.touched_overlay();
    Err(Error::new(ErrorCode::CreativeNotFound, "no such creative")
        .at(pointer!(BuildCreativeRequest.creative_id)))
}

/// The creatives that have had a tag built for each media buy.
fn tagged(call: Call<'_>) -> Table<'_, BTreeSet<String>> {
    table(call, "tagged_creatives")
}

/// Storyboards send a brief to every agent that builds. A handler that takes none builds without it.
async fn build(mut request: BuildCreativeRequest, call: Call<'_>) -> Result<Flow<BuildCreative>> {
    refuse_purged(call, request.creative_id.as_ref()).await?;
    let handler = call.engine.registry.fields::<BuildCreative>();
    let message = request.message.take_if(|_| !handler.accepts(MESSAGE));
    let brand = request.brand.take_if(|_| !handler.accepts(BRAND));
    let tag = request.media_buy_id.clone().zip(request.creative_id.clone());
    let mut flow = call.bare_adapter::<BuildCreative>(request).await?;
    if message.is_some() || brand.is_some() {
        call.touched_overlay();
        warn_of_brief(&mut flow);
    }
    if let Some((buy, creative)) = tag.filter(|_| lacks_media_buys(&call.engine.registry)) {
        let add = |known: Option<BTreeSet<String>>| {
            Ok(known.into_iter().flatten().chain([creative.to_string()]).collect())
        };
        tagged(call).update(&buy, add).await?;
    }
    Ok(flow)
}

fn warn_of_brief(flow: &mut Flow<BuildCreative>) {
    use crate::types::BuildCreativeResponse::{Multiple, Single};
    let warning = "`message` and `brand` were not applied. A live account is refused.";
    match flow {
        Flow::Done(Single(built)) => built.message = Some(warning.to_owned()),
        Flow::Done(Multiple(built)) => built.message = Some(warning.to_owned()),
        _ => {}
    }
}

/// Reports the creatives that were tagged for the media buys, and warns that their figures cover all buys.
async fn report(
    mut request: GetCreativeDeliveryRequest,
    call: Call<'_>,
) -> Result<Flow<GetCreativeDelivery>> {
    let Some(buys) = request.media_buy_ids.take() else {
        return call.bare_adapter::<GetCreativeDelivery>(request).await;
    };
    call.touched_overlay();
    let known = tagged(call).get_many(buys.iter().map(|buy| &**buy)).await?;
    let known: BTreeSet<String> = known.into_iter().flatten().flatten().collect();
    let all = || known.iter().map(|id| id.as_str().into()).collect();
    request.creative_ids.get_or_insert_with(all).retain(|id| known.contains(&**id));
    let mut flow = call.bare_adapter::<GetCreativeDelivery>(request).await?;
    if let Flow::Done(report) = &mut flow {
        let message = "each creative's figures cover all its media buys; a live account is refused";
        let warning = Error::new(ErrorCode::UnsupportedFeature, message).at(MEDIA_BUYS);
        report.errors.get_or_insert_default().push(warning.into());
    }
    Ok(flow)
}
