//! What a format demands that the SDK has not checked of a manifest, so that no pass claims too much.

use serde_json::{Value, json};

use super::fault::{ASSETS, member};
use super::{Accepted, coordinated, fit, of_option, params_of, slots};
use crate::domain::studio::{AssetMap, Assets};
use crate::types::{
    AssetUnion, BaseSlot, BaseSlotAssetType, CreativeToSync, ProductFormatDeclaration as Kind, Wire,
};

macro_rules! names {
    ($($type:ident: $($field:ident),+;)+) => { &[$($(field!($type.$field)),+),+] };
}

/// The parameters that are always checked, and those that limit no manifest.
const SETTLED: &[&str] = names! {
    VideoHosted: slots, asset_source, synthesis_nondeterministic, experimental, deprecated,
        v1_translatable, since_version, migration_target_version, composition_model,
        production_window_business_days;
    NativeInFeed: ctv_ad_experience, menu_placement, focus_behavior, activation_methods;
    SellerRenderedStatefulDisplay: supply_mode, states, initial_state_id, reveal, transitions,
        clickthrough, user_controls;
    CoordinatedPlacements: components, shared_slots;
};

/// The parameters that are checked if the main asset states its size.
const OF_SIZE: &[&str] = names! {
    Image: width, height, sizes, min_width, max_width, min_height, max_height, pixel_ratios;
};

/// The parameters that are checked if the main asset states its length.
const OF_LENGTH: &[&str] = names! { VideoHosted: duration_ms_exact, duration_ms_range; };

/// The limits of a slot that are never checked.
const OF_SLOT: &[&str] =
    names! { BaseSlot: max_size_kb, required_pixel_ratios, required_logo_slots; };

/// What an option demands beside its parameters.
const OF_OPTION: &[&str] = names! {
    ProductFormatDeclarationCustom: format_schema, locale_policy, tracker_execution_contract,
        macro_resolution_capabilities;
};

/// What a component demands beside its format.
const OF_COMPONENT: &[&str] =
    names! { CoordinatedPlacementsComponent: serving_policy, canvas_constraints; };

/// A limit that was not checked.
pub(super) struct Unchecked {
    /// It points to the assets that the limit is about.
    pub pointer: String,
    /// The limit as the format states it, under its name.
    pub limit: Value,
}

pub(super) fn of(format: &Accepted<'_>, creative: &CreativeToSync) -> Vec<Unchecked> {
    let mut all = of_assets(format, &creative.assets, ASSETS);
    let Some(Kind::CoordinatedPlacements(own)) = format.option else { return all };
    for component in &own.params.components {
        if let Some((assets, _)) = coordinated::assets_of(&own.params, component, creative)
            && let Ok(option) = coordinated::resolve(component, format.product)
        {
            let at = member(pointer!(CreativeToSync.component_assets), &component.component_id);
            all.extend(of_assets(&of_option(&option), &assets, &at));
            all.extend(members(&component.to_value(), &at, |name| OF_COMPONENT.contains(&name)));
        }
    }
    all
}

fn of_assets(format: &Accepted<'_>, assets: &AssetMap, at: &str) -> Vec<Unchecked> {
    let whole = |limit| Unchecked { pointer: at.to_owned(), limit };
    let Some(option) = format.option else {
        // Only a named format's slots, size and length are known.
        return vec![whole(json!({ field!(CreativeToSync.format_id): format.ids.first() }))];
    };
    let main = format.main_assets(assets);
    let states = |holds: fn(&AssetUnion) -> bool| !main.is_empty() && main.iter().all(holds);
    let is_sized = matches!(option, Kind::Image(_) | Kind::VideoHosted(_))
        && states(|asset| matches!(asset, AssetUnion::Image(_) | AssetUnion::Video(_)));
    let is_timed = format.duration().is_some() && states(|asset| fit::duration(asset).is_some());
    let is_checked = |name: &str| {
        SETTLED.contains(&name)
            || (is_sized && OF_SIZE.contains(&name))
            || (is_timed && OF_LENGTH.contains(&name))
    };
    let is_custom = matches!(option, Kind::Custom(_) | Kind::Unrecognized(_));

    let mut all = members(&params_of(option), at, |name| is_custom || !is_checked(name));
    all.extend(members(&option.to_value(), at, |name| OF_OPTION.contains(&name)));
    if matches!(option, Kind::AudioVast(_)) {
        // The kind itself demands audio of the VAST document, which is never read.
        all.push(whole(json!({ field!(CreativeToSync.format_kind): format.kind() })));
    }
    for slot in slots::stated(option).unwrap_or_default() {
        let found = Assets::of(assets).entry(&slot.asset_group_id);
        let is_main = is_sized && slot.asset_group_id == format.main_name().unwrap_or_default();
        if found.is_some() || is_main || slot.required == Some(true) {
            let at = member(at, found.map_or(slot.asset_group_id.as_str(), |(name, _)| name));
            all.extend(members(&slot.to_value(), &at, |name| is_open(slot, is_main, name)));
        }
    }
    all
}

/// Whether the member `name` of a slot is a limit that is not checked.
fn is_open(slot: &BaseSlot, is_main: bool, name: &str) -> bool {
    OF_SLOT.contains(&name)
        || (name == field!(BaseSlot.pixel_ratios) && !is_main)
        || (name == field!(BaseSlot.max_chars) && slot.asset_type != BaseSlotAssetType::Text)
}

/// The members of an object that `is_unchecked` picks by name.
fn members(object: &Value, at: &str, is_unchecked: impl Fn(&str) -> bool) -> Vec<Unchecked> {
    let picked = object.as_object().into_iter().flatten().filter(|(name, _)| is_unchecked(name));
    let limits = picked.map(|(name, value)| json!({ name: value }));
    limits.map(|limit| Unchecked { pointer: at.to_owned(), limit }).collect()
}
