//! Joins the old rules of the library to the studio's services, until the library has services of its own.

use std::collections::HashMap;

use serde_json::Value;

use super::values::typed;
use super::{Flow, Next, Rules};
use crate::Result;
use crate::services::studio;
use crate::types::json::Node;
use crate::types::tools::{ListCreativeFormats, SyncCreatives};
use crate::types::*;

const REFUSED: &str = "misfit_creatives";

pub(super) fn supply(rules: &mut Rules) {
    if !rules.offers(ListCreativeFormats::INFO) && studio::named_formats(rules).is_some() {
        rules.supply::<ListCreativeFormats>(|_, call| {
            let formats = studio::named_formats(&call.engine.registry).unwrap_or_default();
            Box::pin(async { Ok(Flow::Done(ListCreativeFormatsResponse::new(formats))) })
        });
    }
}

pub(super) fn install(rules: &mut Rules) {
    let tool = SyncCreatives::INFO;
    if rules.handles(tool) && rules.tools[tool.index].service.is_none() {
        rules.around::<SyncCreatives>(|request, next| Box::pin(sync(request, next)));
        rules.after::<SyncCreatives>(|mut synced, call| {
            Box::pin(async move {
                let refused = call.noted::<Vec<SyncedCreative>>(REFUSED)?;
                synced.creatives.extend(refused.into_iter().flatten());
                Ok(synced)
            })
        });
    }
}

pub(super) fn locales_of(creative: &Value) -> Option<Value> {
    let locales: CreativeLocalization = typed(creative.get("localization")?).ok()?;
    let assets =
        typed::<CreativeManifest>(&serde_json::json!({ "assets": creative.get("assets")? }))
            .ok()?
            .assets;
    Some(studio::locales_of(&assets, &locales).ok()?.to_value())
}

async fn sync(
    mut request: SyncCreativesRequest,
    next: Next<'_, SyncCreatives>,
) -> Result<Flow<SyncCreatives>> {
    let call = next.call;
    let strict = request.validation_mode != Some(ValidationMode::Lenient);
    let sent = call.input.get("creatives").into_iter().flat_map(Node::items).enumerate();
    let places: HashMap<_, _> = sent
        .filter_map(|(index, sent)| Some((sent.get("creative_id")?.as_str()?, index)))
        .collect();
    let (mut kept, mut refused) = (Vec::new(), Vec::new());
    let Some(creatives) = request.creatives.take() else { return next.run(request).await };
    for creative in creatives {
        let at = format!("/creatives/{}", places.get(&*creative.creative_id).unwrap_or(&0));
        let fits = studio::check_assets(call, &creative, &at);
        if strict {
            fits.clone()?;
        }
        match fits.and_then(|()| studio::check_localization(call, &creative, &at)) {
            Ok(()) => kept.push(creative),
            Err(error) => refused.push(
                SyncedCreative::new(creative.creative_id, CreativeAction::Failed).errors([error]),
            ),
        }
    }
    if !refused.is_empty() {
        request.delete_missing = None;
        call.note(REFUSED, &refused)?;
    }
    request.creatives = Some(kept);
    next.run(request).await
}
