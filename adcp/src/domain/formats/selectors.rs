//! The fields by which a package picks some of its product's formats.

use std::collections::BTreeSet;

use super::limits::Limits;
use super::{Accepted, of_product};
use crate::types::{ErrorCode, FormatId, Package, PackageRequest, Product};
use crate::{Error, Result};

/// Places in a product's list of formats.
type Picked = BTreeSet<usize>;

fn pick(formats: &[Accepted<'_>], matches: impl Fn(&Accepted<'_>) -> bool) -> Picked {
    formats.iter().enumerate().filter(|(_, own)| matches(own)).map(|(index, _)| index).collect()
}

/// The formats that refer to `id`, or else those that its name describes. It is none if the id means nothing here.
fn pick_by_id(formats: &[Accepted<'_>], id: &FormatId) -> Option<Picked> {
    let referring = pick(formats, |format| format.refers_to(id));
    if !referring.is_empty() {
        return Some(referring);
    }
    Limits::of_id(id).map(|selector| pick(formats, |format| format.limits.admits(&selector)))
}

/// Checks that each selector of the package at the pointer `at` picks some of the product's formats, and that all agree.
pub(crate) fn check_selectors(product: &Product, package: &PackageRequest, at: &str) -> Result<()> {
    let PackageRequest { format_option_refs, format_kind, params, format_ids, .. } = package;
    if format_option_refs.is_none() && format_kind.is_none() && format_ids.is_none() {
        return Ok(());
    }
    let formats = of_product(product);
    let unsupported = |place: &str| {
        Error::new(ErrorCode::UnsupportedFeature, "the product has no such format")
            .at(format!("{at}{place}"))
    };
    let mut routes = Vec::new();
    let mut unmatched = None;

    if let Some(references) = format_option_refs {
        let mut picked = Picked::new();
        for (index, reference) in references.iter().enumerate() {
            let found = pick(&formats, |format| format.is_named(reference));
            if found.is_empty() {
                return Err(unsupported(&pointer!(PackageRequest.format_option_refs[index])));
            }
            picked.extend(found);
        }
        routes.push((pointer!(PackageRequest.format_option_refs), picked));
    }
    if let Some(kind) = format_kind {
        let selector = Limits::of_selector(kind, params.as_ref());
        let picked = pick(&formats, |format| format.limits.admits(&selector));
        routes.push((pointer!(PackageRequest.format_kind), picked));
    }
    if let Some(ids) = format_ids {
        let mut picked = Picked::new();
        for (index, id) in ids.iter().enumerate() {
            let place = pointer!(PackageRequest.format_ids[index]);
            let found = pick_by_id(&formats, id).ok_or_else(|| unsupported(&place))?;
            unmatched = unmatched.or(found.is_empty().then_some(place));
            picked.extend(found);
        }
        routes.push((pointer!(PackageRequest.format_ids), picked));
    }

    if let Some([_, (place, _)]) = routes.windows(2).find(|pair| pair[0].1 != pair[1].1) {
        let message = "the package's format selectors pick different formats; send one selector";
        return Err(Error::new(ErrorCode::ConflictingSelectors, message).at(format!("{at}{place}")));
    }
    let empty = routes.iter().find(|(_, picked)| picked.is_empty()).map(|(place, _)| *place);
    unmatched.as_deref().or(empty).map_or(Ok(()), |place| Err(unsupported(place)))
}

/// The formats that a package runs: those that it picked, or else all of its product's.
pub(crate) fn of_package<'a>(product: &'a Product, package: &Package) -> Vec<Accepted<'a>> {
    let formats = of_product(product);
    let picked = if let Some(references) = &package.format_option_refs {
        pick(&formats, |format| references.iter().any(|own| format.is_named(own)))
    } else if let Some(kind) = &package.format_kind {
        let selector = Limits::of_selector(kind, package.params.as_ref());
        pick(&formats, |format| format.limits.admits(&selector))
    } else {
        let ids = package.format_ids.iter().flatten();
        ids.filter_map(|id| pick_by_id(&formats, id)).flatten().collect()
    };
    let runs = |(index, _): &(usize, _)| picked.is_empty() || picked.contains(index);
    formats.into_iter().enumerate().filter(runs).map(|(_, format)| format).collect()
}
