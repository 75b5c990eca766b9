//! `validate_input` for a seller: a manifest against the spec's kinds of format, and against its products.

use crate::domain::formats::validation;
use crate::server::Call;
use crate::services::discovery::catalog;
use crate::types::{
    ErrorCode, ProductId, ValidateInputRequest, ValidateInputRequestTarget as Asked,
    ValidateInputRequestTargetCanonical as Canonical, ValidateInputResponse,
    ValidateInputResultTarget as Target, ValidateInputResultTargetKind as Kind,
};
use crate::{Error, Result};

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
                validation::of_kind(manifest, Target::new(Kind::Canonical, &own.id))
                    .ok_or_else(|| refusal(ErrorCode::FormatNotSupported, "no such kind of format"))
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
    Ok(ValidateInputResponse::new(
        targets.iter().enumerate().map(judge).collect::<Result<Vec<_>>>()?,
    ))
}
