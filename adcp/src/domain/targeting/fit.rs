//! What a product makes of the targeting in a discovery.

use ring::digest;

use super::{ages, inventory, names, support};
use crate::types::{
    BrowserFamily, DemographicTargetingIntentAge as Ages, Product, Shared, Targeting,
    TargetingModification, TargetingModificationRemoveValues,
    TargetingModificationRemoveValuesPath, TargetingModificationReplace,
    TargetingOverlaySupportBrowserSupport as BrowserSupport, Wire,
};

pub(crate) enum Fit<'a> {
    /// It cannot run the targeting.
    None,
    /// It meets the targeting as it is.
    Inherent,
    /// It runs this targeting, which differs from the request's by these modifications.
    Bound(&'a Form, Vec<TargetingModification>),
}

/// Targeting that many products may be bound to, with no copy for each.
pub(crate) struct Form {
    pub targeting: Shared<Targeting>,
    /// A digest that has read the targeting's JSON, and can read on.
    pub digest: digest::Context,
}

impl Form {
    pub fn of(targeting: Shared<Targeting>) -> Form {
        let mut digest = digest::Context::new(&digest::SHA256);
        digest.update(&targeting.to_vec());
        Form { targeting, digest }
    }
}

/// The ages and browsers that take the place of those that were asked for.
type Narrowing = (Option<Ages>, Option<Vec<BrowserFamily>>);

/// The targeting that a discovery asks for, in each form that a product has needed so far.
pub(crate) struct Forms {
    asked: Shared<Targeting>,
    made: Vec<(Narrowing, Form)>,
}

impl Forms {
    pub fn new(asked: Shared<Targeting>) -> Forms {
        Forms { asked, made: Vec::new() }
    }

    fn narrowed(&mut self, narrowing: Narrowing) -> &Form {
        let known = self.made.iter().position(|(own, _)| *own == narrowing);
        let index = known.unwrap_or_else(|| {
            let mut targeting = self.asked.clone();
            if let Some(ages) = &narrowing.0
                && let Some(demographics) = &mut targeting.demographics
            {
                demographics.age = ages.clone();
            }
            if let Some(browsers) = &narrowing.1 {
                targeting.browser = Some(browsers.clone());
            }
            self.made.push((narrowing, Form::of(targeting)));
            self.made.len() - 1
        });
        &self.made[index].1
    }
}

/// Whether a product meets `asked` as it is.
pub(crate) fn is_inherent(product: &Product, asked: &Targeting) -> bool {
    let restated = [restates_placements(product, asked), restates_collections(product, asked)];
    names(asked).count() == restated.into_iter().filter(|own| *own == Some(true)).count()
}

fn restates_placements(product: &Product, asked: &Targeting) -> Option<bool> {
    Some(inventory::restates_placements(product, asked.placement_selection.as_deref()?))
}

fn restates_collections(product: &Product, asked: &Targeting) -> Option<bool> {
    Some(inventory::restates_collections(product, asked.collection_selection.as_deref()?))
}

/// Fits targeting to a product. Where the product has only a part, the targeting is narrowed and never widened.
pub(crate) fn fit<'a>(product: &Product, forms: &'a mut Forms) -> Fit<'a> {
    let asked = &*forms.asked;
    if is_inherent(product, asked) {
        return Fit::Inherent;
    }
    // A product that lists no placements or collections is not known to have those that are asked for.
    if (product.placements.is_none() && restates_placements(product, asked) == Some(false))
        || (product.collections.is_none() && restates_collections(product, asked) == Some(false))
    {
        return Fit::None;
    }

    let (ages, of_ages) = narrow_ages(product, asked).unzip();
    let (browsers, of_browsers) = narrow_browsers(product, asked).unzip();
    let form = forms.narrowed((ages, browsers));
    match support::runs(product, &form.targeting) {
        Ok(()) => Fit::Bound(form, of_ages.into_iter().chain(of_browsers).collect()),
        Err(_) => Fit::None,
    }
}

fn narrow_ages(product: &Product, targeting: &Targeting) -> Option<(Ages, TargetingModification)> {
    let asked = &targeting.demographics.as_ref()?.age;
    if ages::execution(product, asked).is_some() {
        return None;
    }
    let left = ages::narrowed(product, asked)?;
    let reason = "The product sells fixed age bands. These lie within the ages asked for.";
    let path = pointer!(Targeting.demographics.age);
    let modification = TargetingModificationReplace::new(path, left.to_value(), reason);
    Some((left, modification.into()))
}

fn narrow_browsers(
    product: &Product,
    targeting: &Targeting,
) -> Option<(Vec<BrowserFamily>, TargetingModification)> {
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
    let (path, reason) = (
        TargetingModificationRemoveValuesPath::Browser,
        "The product is not sold in these browsers.",
    );
    let values = gone.iter().map(|family| family.as_str().to_owned());
    Some((left, TargetingModificationRemoveValues::new(path, values, reason).into()))
}
