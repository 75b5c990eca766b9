//! The rules for a unit's states, breakpoints and slots.

use super::{
    Params, State, TYPE_RULE, canvases, covers_content, has_ratio, is_allowed, sides, smallest,
    state, transitions,
};
use crate::domain::formats::canvas;
use crate::domain::formats::declaration::Findings;
use crate::domain::formats::fault::{Faults, are_distinct};
use crate::domain::formats::limits::Bounds;
use crate::types::{
    BaseSlot, SellerRenderedStatefulDisplayStateMotion as Motion,
    SellerRenderedStatefulDisplaySupplyMode as Supply,
};

/// `slots` are those that the option states, or else those of its kind.
pub(in crate::domain::formats) fn check(params: &Params, slots: &[BaseSlot], found: &mut Findings) {
    let faults = &mut found.faults;
    faults.require(
        are_distinct(params.states.iter().map(|state| &state.state_id)),
        "state_id_uniqueness",
        param!(states),
        "each state needs an id of its own",
    );
    faults.require(
        state(params, &params.initial_state_id).is_some(),
        "initial_state_resolution",
        param!(initial_state_id),
        "the unit has no such state",
    );
    faults.require(
        (params.states.len() > 1) == params.transitions.iter().flatten().next().is_some(),
        "single_state_shape",
        param!(transitions),
        "a unit has transitions if, and only if, it has several states",
    );
    faults.require(
        is_ordered(Bounds::of_range(None, params.duration_ms_range.as_deref())),
        "duration_ms_range_order",
        param!(duration_ms_range),
        "the least length must come first",
    );
    for (index, slot) in slots.iter().enumerate() {
        let message = "the unit takes only images, videos, text, URLs, archives and pixels";
        faults.require(is_allowed(&slot.asset_type), TYPE_RULE, param!(slots[index]), message);
    }
    for (index, state) in params.states.iter().enumerate() {
        let mut of_state = check_state(params, state, slots);
        check_breakpoints(params, state, &mut of_state);
        faults.add_inner(&param!(states[index]), of_state);
    }
    check_constraints(params, faults);
    transitions::check(params, found);
}

fn is_ordered(Bounds(least, most): Bounds) -> bool {
    least.zip(most).is_none_or(|(least, most)| least <= most)
}

fn check_state(params: &Params, state: &State, slots: &[BaseSlot]) -> Faults {
    let mut faults = Faults::default();
    faults.require(
        !covers_content(state) || state.close_affordance || params.user_controls.dismissible,
        "dismissibility_floor",
        pointer!(SellerRenderedStatefulDisplayState.close_affordance),
        "the user must be able to close a state that covers the page",
    );
    faults.require(
        (state.motion == Some(Motion::Animated)) == state.max_animation_s.is_some(),
        "motion_animation_bound",
        pointer!(SellerRenderedStatefulDisplayState.max_animation_s),
        "a state limits its animation if, and only if, it is animated",
    );
    let is_slot = |name: &String| slots.iter().any(|slot| slot.asset_group_id == *name);
    faults.require(
        state.slot_bindings.iter().flatten().all(is_slot),
        "slot_binding_resolution",
        pointer!(SellerRenderedStatefulDisplayState.slot_bindings),
        "each binding must name one of the format's slots",
    );
    faults
}

fn check_breakpoints(params: &Params, state: &State, faults: &mut Faults) {
    faults.require(
        are_distinct(state.breakpoints.iter().map(|own| &own.breakpoint_id)),
        "breakpoint_id_uniqueness",
        pointer!(SellerRenderedStatefulDisplayState.breakpoints),
        "each breakpoint of a state needs an id of its own",
    );
    for (index, breakpoint) in state.breakpoints.iter().enumerate() {
        let at = pointer!(SellerRenderedStatefulDisplayState.breakpoints[index]);
        let (width, height) = sides(breakpoint);
        for (rule, side) in [("width_range_order", width), ("height_range_order", height)] {
            faults.require(is_ordered(side), rule, &at, "the least size must come first");
        }
        let fixed = breakpoint.width.zip(breakpoint.height);
        faults.require(
            fixed.is_none_or(|(width, height)| has_ratio(breakpoint, width, height)),
            "aspect_consistency",
            &at,
            "the aspect ratio must be that of the width and the height",
        );
        let is_fluid =
            breakpoint.width_mode.is_some() || breakpoint.viewport_height_percent.is_some();
        faults.require(
            !(is_fluid && params.supply_mode == Some(Supply::RenderedCanvases)),
            "fluid_breakpoint_supply",
            &at,
            "a buyer cannot render a canvas whose size depends on the viewport",
        );
    }
}

fn check_constraints(params: &Params, faults: &mut Faults) {
    let selects = |selector: &Option<String>, id: &String| selector.iter().all(|own| own == id);
    for (index, constraint) in params.canvas_constraints.iter().flatten().enumerate() {
        let at = param!(canvas_constraints[index]);
        let selected = canvases(params).filter(|(state, breakpoint)| {
            selects(&constraint.state_id, &state.state_id)
                && selects(&constraint.breakpoint_id, &breakpoint.breakpoint_id)
        });
        let selected: Vec<_> = selected.map(|(_, breakpoint)| smallest(breakpoint)).collect();
        let message = "the unit has no such state or breakpoint";
        faults.require(!selected.is_empty(), canvas::SELECTOR_RULE, &at, message);
        canvas::check_region(constraint, &selected, &at, faults);
    }
}
