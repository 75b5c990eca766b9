//! What a buyer must supply for a unit, and what it may not.

use std::collections::HashSet;

use super::{Params, TYPE_RULE, canvases, has_ratio, is_allowed, sides, state};
use crate::domain::formats::fault::{ASSETS, Faults, are_distinct, member};
use crate::domain::formats::slots::{CANVASES, CLICK_URLS, LANDING_PAGE, LAYERED_SOURCE};
use crate::domain::studio::{AssetMap, Assets, type_of};
use crate::types::{
    AssetUnion, SellerRenderedStatefulDisplayClickthrough as Clickthrough,
    SellerRenderedStatefulDisplaySupplyMode as Supply,
};

pub(in crate::domain::formats) fn check(params: &Params, assets: &AssetMap, faults: &mut Faults) {
    let in_slot = |slot| Assets::of(assets).entry(slot).map_or(&[][..], |(_, found)| found);
    let mode = params.supply_mode.as_ref().unwrap_or(&Supply::Components);
    for (slot, needed_by) in
        [(CANVASES, Supply::RenderedCanvases), (LAYERED_SOURCE, Supply::LayeredSource)]
    {
        let is_needed = *mode == needed_by;
        if is_needed == in_slot(slot).is_empty() {
            let verb = if is_needed { "requires" } else { "does not take" };
            let message = format!("the supply mode {} {verb} this asset", mode.as_str());
            faults.add("supply_mode_manifest", member(ASSETS, slot), message);
        }
    }
    if *mode == Supply::RenderedCanvases {
        check_canvases(params, in_slot(CANVASES), faults);
    }
    check_clicks(params, in_slot(LANDING_PAGE), in_slot(CLICK_URLS), faults);
    for (name, found) in assets {
        faults.require(
            found.iter().all(|asset| type_of(asset).as_ref().is_some_and(is_allowed)),
            TYPE_RULE,
            member(ASSETS, name),
            "the unit takes no asset of this type",
        );
    }
}

fn check_canvases(params: &Params, supplied: &[AssetUnion], faults: &mut Faults) {
    let slot = member(ASSETS, CANVASES);
    let mut covered = HashSet::new();
    for (index, asset) in supplied.iter().enumerate() {
        let AssetUnion::Image(image) = asset else { continue };
        let at = member(&slot, &index.to_string());
        let canvas = canvases(params).enumerate().find(|(_, (state, breakpoint))| {
            image.state_id.as_ref() == Some(&state.state_id)
                && image.breakpoint_id.as_ref() == Some(&breakpoint.breakpoint_id)
        });
        let Some((_, (_, breakpoint))) = canvas.filter(|(place, _)| covered.insert(*place)) else {
            let message = "a canvas must name a state and a breakpoint that no other one has";
            faults.add("state_canvas_extras", at, message);
            continue;
        };
        let (width, height) = sides(breakpoint);
        faults.require(
            width.contains(image.width as f64)
                && height.contains(image.height as f64)
                && has_ratio(breakpoint, image.width, image.height),
            "state_canvas_dimensions",
            at,
            "a canvas must have the size and the aspect ratio of its breakpoint",
        );
    }
    let missing = canvases(params).enumerate().filter(|(place, _)| !covered.contains(place));
    for (_, (state, breakpoint)) in missing {
        let (state, breakpoint) = (&state.state_id, &breakpoint.breakpoint_id);
        let message = format!("the state {state} needs a canvas for the breakpoint {breakpoint}");
        faults.add("state_canvas_coverage", &slot, message);
    }
}

fn check_clicks(params: &Params, page: &[AssetUnion], links: &[AssetUnion], faults: &mut Faults) {
    const RULE: &str = "clickthrough_policy";
    match params.clickthrough {
        None | Some(Clickthrough::Required) => {
            let at = member(ASSETS, LANDING_PAGE);
            faults.require(!page.is_empty(), RULE, at, "the unit requires a landing page");
        }
        Some(Clickthrough::None) => {
            for (slot, found) in [(LANDING_PAGE, page), (CLICK_URLS, links)] {
                let at = member(ASSETS, slot);
                faults.require(found.is_empty(), RULE, at, "the unit cannot be clicked");
            }
        }
        _ => {}
    }
    let mut states = links.iter().map(|link| match link {
        AssetUnion::Url(link) => link.state_id.as_deref(),
        _ => None,
    });
    faults.require(
        are_distinct(states.clone())
            && states.all(|id| id.and_then(|id| state(params, id)).is_some()),
        "state_click_url_resolution",
        member(ASSETS, CLICK_URLS),
        "each link must name one of the unit's states, and no state may have two",
    );
}
