//! `coordinated_placements`: one creative for several placements, each of which is a component with a format of its own.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::canvas::{self, Smallest};
use super::declaration::{self, Findings};
use super::fault::{ASSETS, Fault, Faults, are_distinct, member};
use super::limits::Limits;
use super::{of_option, option_of, slots, stateful};
use crate::domain::studio::{AssetMap, Assets};
use crate::types::{
    CoordinatedPlacements as Params, CoordinatedPlacementsComponent as Component, CreativeToSync,
    Placement, Product, ProductFormatDeclaration as Kind,
};

const COMPONENT_ASSETS: &str = pointer!(CreativeToSync.component_assets);

/// The pointer to a parameter of the option.
macro_rules! param {
    ($($path:tt)+) => { pointer!(ProductFormatDeclarationCoordinatedPlacements.params.$($path)+) };
}

/// A component's format: one of the product's other options, or the one that it states itself.
///
/// A fault points into the component.
pub(super) fn resolve<'a>(
    component: &Component,
    product: Option<&'a Product>,
) -> Result<Cow<'a, Kind>, Fault> {
    let fault = |rule, at: &str, message: &str| Fault {
        rule,
        pointer: at.to_owned(),
        message: message.to_owned(),
    };
    let option = if let Some(reference) = &component.format_option_ref {
        let mut siblings = product.into_iter().flat_map(|own| own.format_options.iter().flatten());
        let sibling = siblings.find(|own| of_option(own).is_named(reference));
        sibling.map(Cow::Borrowed).ok_or_else(|| {
            let at = pointer!(CoordinatedPlacementsComponent.format_option_ref);
            fault("coordinated_component_format_option_ref", at, "the product has no such option")
        })?
    } else {
        let stated = component.format_kind.as_deref().zip(component.params.as_ref());
        stated.and_then(|(kind, params)| option_of(kind, params)).map(Cow::Owned).ok_or_else(
            || {
                let at = pointer!(CoordinatedPlacementsComponent.params);
                fault("inline_params", at, "these are not the parameters of the component's kind")
            },
        )?
    };
    if matches!(*option, Kind::CoordinatedPlacements(_) | Kind::Custom(_) | Kind::Unrecognized(_)) {
        return Err(fault("component_kind", "", "a component cannot be of this kind"));
    }
    Ok(option)
}

pub(super) fn check_declaration(params: &Params, product: Option<&Product>, found: &mut Findings) {
    let all = &params.components;
    found.faults.require(
        are_distinct(all.iter().map(|own| &own.component_id)),
        "component_id_uniqueness",
        param!(components),
        "each component needs an id of its own",
    );
    found.faults.require(
        all.iter().any(|own| own.required),
        "required_component",
        param!(components),
        "at least one component must be required",
    );
    let sequence: BTreeSet<i64> = all.iter().filter_map(|own| own.sequence).collect();
    found.faults.require(
        sequence.into_iter().zip(1..).all(|(stated, wanted)| stated == wanted),
        "sequence_values",
        param!(components),
        "the sequence must start at 1 and have no gaps",
    );
    let placements = product.and_then(|own| own.placements.as_deref()).unwrap_or_default();
    let mut taken = BTreeSet::new();
    for (index, component) in all.iter().enumerate() {
        let mut inner = check_component(component, product);
        let place = placements.iter().position(|own| is_placed_at(component, own));
        inner.faults.require(
            place.is_some_and(|place| taken.insert(place)),
            "placement_ref_resolution",
            pointer!(CoordinatedPlacementsComponent.placement_ref),
            "each component needs one of the product's placements to itself",
        );
        found.faults.add_inner(&param!(components[index]), inner.faults);
        found.warnings.add_inner(&param!(components[index]), inner.warnings);
    }
    check_shared_slots(params, product, &mut found.faults);
}

fn is_placed_at(component: &Component, placement: &Placement) -> bool {
    let reference = &component.placement_ref;
    let domains = reference.publisher_domain.as_ref().zip(placement.publisher_domain.as_ref());
    reference.placement_id == placement.placement_id
        && domains.is_none_or(|(one, other)| one.eq_ignore_ascii_case(other))
}

fn check_component(component: &Component, product: Option<&Product>) -> Findings {
    let option = match resolve(component, product) {
        Ok(option) => option,
        Err(fault) => return Findings { faults: Faults(vec![fault]), ..Findings::default() },
    };
    let format = of_option(&option);
    let mut found = declaration::check(&format);
    if component.format_option_ref.is_some() {
        // These parameters are another option's, so the reference stands for them.
        for fault in found.faults.0.iter_mut().chain(&mut found.warnings.0) {
            fault.pointer = pointer!(CoordinatedPlacementsComponent.format_option_ref).to_owned();
        }
    }
    let canvases = smallest_canvases(&option, &format.limits);
    for (index, constraint) in component.canvas_constraints.iter().flatten().enumerate() {
        let at = pointer!(CoordinatedPlacementsComponent.canvas_constraints[index]);
        found.faults.require(
            constraint.state_id.is_none() && constraint.breakpoint_id.is_none(),
            canvas::SELECTOR_RULE,
            &at,
            "a component's constraint names no state and no breakpoint",
        );
        canvas::check_region(constraint, &canvases, &at, &mut found.faults);
    }
    found
}

fn smallest_canvases(option: &Kind, limits: &Limits) -> Vec<Smallest> {
    if let Kind::SellerRenderedStatefulDisplay(own) = option {
        return stateful::smallest_canvases(&own.params);
    }
    let listed = limits.sizes.iter().map(|&(width, height)| (Some(width), Some(height)));
    listed.chain([(limits.width.0, limits.height.0)]).collect()
}

fn check_shared_slots(params: &Params, product: Option<&Product>, faults: &mut Faults) {
    for (index, shared) in params.shared_slots.iter().flatten().enumerate() {
        for (place, id) in shared.consumed_by.iter().enumerate() {
            let at = param!(shared_slots[index].consumed_by[place]);
            let Some(component) = params.components.iter().find(|own| own.component_id == *id)
            else {
                faults.add("coordinated_shared_slot_consumer", at, "there is no such component");
                continue;
            };
            let Ok(option) = resolve(component, product) else { continue };
            let takes_it = slots::all(&option).iter().any(|slot| {
                slot.asset_group_id == shared.asset_group_id
                    && slot.asset_type.as_str() == shared.asset_type.as_str()
            });
            let message = "the component has no slot of this name and type";
            faults.require(takes_it, "coordinated_shared_slot_compatibility", at, message);
        }
    }
}

/// Holds each component's assets to that component's format.
pub(super) fn check_assets(
    params: &Params,
    product: Option<&Product>,
    creative: &CreativeToSync,
    faults: &mut Faults,
) {
    for component in &params.components {
        let at = member(COMPONENT_ASSETS, &component.component_id);
        let Some((assets, shared)) = assets_of(params, component, creative) else {
            let message = "the format requires assets for this component";
            faults.require(
                !component.required,
                "coordinated_component_assets_required",
                at,
                message,
            );
            continue;
        };
        let Ok(option) = resolve(component, product) else { continue };
        for mut fault in of_option(&option).asset_faults(&assets).0 {
            let is_shared = shared.iter().any(|name| fault.pointer == member(ASSETS, name));
            if !is_shared && let Some(inner) = fault.pointer.strip_prefix(ASSETS) {
                fault.pointer = [&at, inner].concat();
            }
            faults.0.push(fault);
        }
    }
    for id in creative.component_assets.iter().flat_map(|all| all.keys()) {
        faults.require(
            params.components.iter().any(|own| own.component_id == *id),
            field!(CreativeToSync.component_assets),
            member(COMPONENT_ASSETS, id),
            "the format has no such component",
        );
    }
}

/// A component's own assets together with the shared ones that it consumes, and the names of those.
///
/// It is none if the creative leaves the component out.
pub(super) fn assets_of<'a>(
    params: &Params,
    component: &Component,
    creative: &'a CreativeToSync,
) -> Option<(AssetMap, Vec<&'a str>)> {
    let mut assets = creative.component_assets.as_ref()?.get(&component.component_id)?.clone();
    let slots = params.shared_slots.iter().flatten();
    let consumed = slots.filter(|slot| slot.consumed_by.contains(&component.component_id));
    let entries =
        consumed.filter_map(|own| Assets::of(&creative.assets).entry(&own.asset_group_id));
    let shared: Vec<&str> =
        entries.map(|(name, _)| name).filter(|name| !assets.contains_key(*name)).collect();
    let given = creative.assets.iter().filter(|(name, _)| shared.contains(&name.as_str()));
    assets.extend(given.map(|(name, found)| (name.clone(), found.clone())));
    Some((assets, shared))
}
