//! `validate_input` for a seller: a manifest against the spec's kinds of format, and against its products.

use futures_util::future::BoxFuture;

use super::rows::error_of;
use super::screening;
use super::suitability::Suitability;
use crate::domain::formats::validation;
use crate::domain::offer::Offer;
use crate::server::{Call, Flow};
use crate::services::accounts;
use crate::services::discovery::catalog;
use crate::types::tools::SyncCreatives;
use crate::types::{
    CreativeAction, CreativeToSync, ErrorCode, Package, ProductId, SyncCreativesRequest,
    ValidateInputRequest, ValidateInputRequestTarget as Asked,
    ValidateInputRequestTargetCanonical as Canonical, ValidateInputResponse,
    ValidateInputResultKind as Verdict, ValidateInputResultTarget as Target,
    ValidateInputResultTargetKind as Kind,
};
use crate::{Error, Result};

/// The setting that says whether the adapter knows nothing of a product, and so has no say on its creatives.
#[derive(Clone, Copy)]
pub(crate) struct UnknownToAdapter(
    pub for<'a> fn(&'a Offer, Call<'a>) -> BoxFuture<'a, Result<bool>>,
);

pub(super) async fn serve(
    request: ValidateInputRequest,
    call: Call<'_>,
) -> Result<ValidateInputResponse> {
    let manifest = &request.manifest;
    let own_kind = || Some(vec![Canonical::new(manifest.format_kind.as_ref()?.as_str()).into()]);
    let targets = request.targets.clone().or_else(own_kind).ok_or_else(|| {
        let message = "name a target, since the manifest has no format_kind";
        Error::invalid(pointer!(ValidateInputRequest.targets), message)
    })?;
    let product_id = |target: &Asked| match target {
        Asked::Product(own) => Some(ProductId::from(own.id.as_str())),
        _ => None,
    };
    let ids: Vec<ProductId> = targets.iter().filter_map(product_id).collect();
    let offers = catalog::find(call, &ids.iter().collect::<Vec<_>>()).await?;

    let judge = |(index, target): (usize, &Asked)| {
        let refusal =
            |code, why| Error::new(code, why).at(pointer!(ValidateInputRequest.targets[index]));
        match target {
            Asked::Canonical(own) => {
                let why = "no such kind of format, or one that only a product can define";
                validation::of_kind(manifest, Target::new(Kind::Canonical, &own.id))
                    .ok_or_else(|| refusal(ErrorCode::FormatNotSupported, why))
            }
            Asked::Product(own) => {
                let offer = offers.get(&ProductId::from(own.id.as_str()));
                let offer =
                    offer.ok_or_else(|| refusal(ErrorCode::ProductNotFound, "no such product"))?;
                Ok(validation::of_product(
                    manifest,
                    &offer.product,
                    Target::new(Kind::Product, &own.id),
                ))
            }
            _ => Err(refusal(
                ErrorCode::FormatNotSupported,
                "this agent validates only against a canonical format or one of its products",
            )),
        }
    };
    let mut results = targets.iter().enumerate().map(judge).collect::<Result<Vec<_>>>()?;

    // A product takes no creative that a purchase of it, or the seller's own sync, would refuse.
    let (creative, mut suitability) = (validation::creative(manifest), Suitability::new(call));
    let mut of_handler = None;
    for result in &mut results {
        let is_taken =
            result.target.kind == Kind::Product && result.result_kind == Verdict::ValidatedPass;
        let offer = offers.get(&ProductId::from(result.target.id.as_str())).filter(|_| is_taken);
        let Some(offer) = offer else { continue };
        let mut package = Package::new("");
        package.performance_standards.clone_from(&offer.product.performance_standards);
        let mut refusal = suitability.refusal(&creative, &package, Some(offer), "").await?;
        if refusal.is_none() && adapter_knows(offer, call).await? {
            if of_handler.is_none() {
                of_handler = Some(refusal_of_handler(&creative, call).await?);
            }
            refusal = of_handler.clone().flatten();
        }
        if let Some(refusal) = refusal {
            *result = validation::refused(result.target.clone(), &refusal);
        }
    }
    Ok(ValidateInputResponse::new(results))
}

async fn adapter_knows(offer: &Offer, call: Call<'_>) -> Result<bool> {
    match call.setting() {
        Some(UnknownToAdapter(is_unknown)) => Ok(!is_unknown(offer, call).await?),
        None => Ok(true),
    }
}

/// Why the handler of `sync_creatives` would fail the creative, if it takes a dry run and says so.
async fn refusal_of_handler(creative: &CreativeToSync, call: Call<'_>) -> Result<Option<Error>> {
    if !(call.handles::<SyncCreatives>() && screening::can_rehearse(call)) {
        return Ok(None);
    }
    let request = SyncCreativesRequest::new(accounts::reference(call))
        .creatives([creative.clone()])
        .dry_run(true);
    let rows = match call.bare_adapter::<SyncCreatives>(request).await {
        Ok(Flow::Done(response)) => response.creatives,
        Ok(Flow::Waiting(_)) => return Ok(None),
        Err(error) if catalog::is_refusal(&error) => return Ok(Some(error)),
        Err(error) => return Err(error),
    };
    Ok(rows.iter().find(|row| row.action == CreativeAction::Failed).map(error_of))
}
