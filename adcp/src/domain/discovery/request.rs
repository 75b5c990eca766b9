//! The rules of a `get_products` request that its schema does not state.

use crate::domain::targeting;
use crate::types::{BuyingMode, GetProductsRequest};
use crate::{Error, Result};

/// Refuses a field that the buying mode has no use for, and targeting that contradicts itself or the filters.
pub(crate) fn check(request: &GetProductsRequest) -> Result<()> {
    let mode = &request.buying_mode;
    if request.brief.is_some() && matches!(mode, BuyingMode::Wholesale | BuyingMode::Refine) {
        let message = format!("a `{}` request takes no brief", mode.as_str());
        return Err(Error::invalid(pointer!(GetProductsRequest.brief), message)
            .suggestion("Leave the brief out, or set buying_mode to `brief`."));
    }
    if request.refine.is_some() != (*mode == BuyingMode::Refine) {
        let message = "refinements go with the buying mode `refine`, which needs them";
        return Err(Error::invalid(pointer!(GetProductsRequest.refine), message));
    }
    if *mode == BuyingMode::Wholesale && request.push_notification_config.is_some() {
        let message = "a wholesale read is answered at once, so no webhook would come";
        return Err(Error::invalid(pointer!(GetProductsRequest.push_notification_config), message));
    }

    let covered = request.filters.as_ref().and_then(|own| own.countries.as_ref());
    let targeted = request.targeting_overlay.as_ref().and_then(|own| own.geo_countries.as_ref());
    if let Some((covered, targeted)) = covered.zip(targeted)
        && !covered.iter().any(|country| targeted.contains(country))
    {
        let message = "these countries contradict targeting_overlay.geo_countries";
        return Err(Error::invalid(pointer!(GetProductsRequest.filters.countries), message));
    }
    request.targeting_overlay.as_deref().map_or(Ok(()), |own| targeting::check_consistent(own, ""))
}
