//! What a product makes of the targeting in a discovery.

use super::{ages, inventory, is_empty, support};
use crate::types::{
    BrowserFamily, CollectionSelection, PlacementSelection, Product, Targeting,
    TargetingModification, TargetingModificationRemoveValues,
    TargetingModificationRemoveValuesPath, TargetingModificationReplace,
    TargetingOverlaySupportBrowserSupport as BrowserSupport, Wire,
};

#[derive(Debug, PartialEq)]
pub(crate) enum Fit {
    /// It cannot run the targeting.
    None,
    /// It meets the targeting as it is.
    Inherent,
    /// It runs this targeting, which differs from the request's by these modifications.
    Bound(Box<Targeting>, Vec<TargetingModification>),
}

/// Fits `asked` to a product. Where the product has only a part, the targeting is narrowed and never widened.
pub(crate) fn fit(product: &Product, asked: &Targeting) -> Fit {
    let mut rest = asked.clone();
    rest.placement_selection.take_if(|own| inventory::restates_placements(product, own));
    rest.collection_selection.take_if(|own| inventory::restates_collections(product, own));
    if is_empty(&rest) {
        return Fit::Inherent;
    }
    // A product that lists no placements or collections is not known to have those that are asked for.
    let placements =
        matches!(rest.placement_selection.as_deref(), Some(PlacementSelection::Selected(_)));
    let collections =
        matches!(rest.collection_selection.as_deref(), Some(CollectionSelection::Selected(_)));
    if (placements && product.placements.is_none())
        || (collections && product.collections.is_none())
    {
        return Fit::None;
    }

    let mut narrowed = asked.clone();
    let modifications =
        [narrow_ages(product, &mut narrowed), narrow_browsers(product, &mut narrowed)];
    match support::runs(product, &narrowed) {
        Ok(()) => Fit::Bound(Box::new(narrowed), modifications.into_iter().flatten().collect()),
        Err(_) => Fit::None,
    }
}

fn narrow_ages(product: &Product, targeting: &mut Targeting) -> Option<TargetingModification> {
    let able = &product.demographic_targeting.as_ref()?.age;
    let asked = &mut targeting.demographics.as_mut()?.age;
    if ages::execution(able, asked).is_some() {
        return None;
    }
    *asked = ages::narrowed(able, asked)?;
    let reason = "The product sells fixed age bands. These lie within the ages asked for.";
    let path = pointer!(Targeting.demographics.age);
    Some(TargetingModificationReplace::new(path, asked.to_value(), reason).into())
}

fn narrow_browsers(product: &Product, targeting: &mut Targeting) -> Option<TargetingModification> {
    let BrowserSupport::Details(own) = product.overlay_support.as_ref()?.browser.as_deref()? else {
        return None;
    };
    let asked = targeting.browser.iter().flatten().cloned();
    let (left, gone): (Vec<BrowserFamily>, Vec<_>) =
        asked.partition(|it| own.families.contains(it));
    let excluded = targeting.browser_exclude.as_deref().unwrap_or_default();
    if gone.is_empty() || super::within(&left, excluded) {
        return None;
    }
    targeting.browser = Some(left);
    let (path, reason) = (
        TargetingModificationRemoveValuesPath::Browser,
        "The product is not sold in these browsers.",
    );
    let values = gone.iter().map(|family| family.as_str().to_owned());
    Some(TargetingModificationRemoveValues::new(path, values, reason).into())
}
