//! The rules for how a unit goes from one state to another.

use std::collections::HashSet;

use super::{Params, covers_content, state};
use crate::domain::formats::declaration::Findings;
use crate::domain::formats::fault::{Faults, are_distinct};
use crate::types::{
    SellerRenderedStatefulDisplayTransition as Transition,
    SellerRenderedStatefulDisplayTransitionDirection as Direction,
    SellerRenderedStatefulDisplayTransitionInput as Input,
    SellerRenderedStatefulDisplayTransitionMode as Mode,
    SellerRenderedStatefulDisplayTransitionTrigger as Trigger,
};

/// The shortest delay of a timer in a cycle of states. A shorter one would make the unit flash.
const CYCLE_FLOOR_MS: i64 = 1000;

pub(super) fn check(params: &Params, found: &mut Findings) {
    let all = params.transitions.as_deref().unwrap_or_default();
    found.faults.require(
        are_distinct(all.iter().map(|own| &own.transition_id)),
        "transition_id_uniqueness",
        param!(transitions),
        "each transition needs an id of its own",
    );
    found.faults.require(
        are_distinct(all.iter().map(|own| (&own.from_state_id, cause(own)))),
        "transition_exit_determinism",
        param!(transitions),
        "a state may have only one transition for each cause",
    );
    for (index, transition) in all.iter().enumerate() {
        let at = param!(transitions[index]);
        check_one(params, transition, &at, &mut found.faults);
        warn_of_intrusion(params, transition, &at, &mut found.warnings);
    }
    let reached = reachable(params, &params.initial_state_id);
    for (index, state) in params.states.iter().enumerate() {
        found.faults.require(
            reached.contains(state.state_id.as_str()),
            "state_reachability",
            param!(states[index]),
            "no transitions lead here from the initial state",
        );
    }
}

fn check_one(params: &Params, transition: &Transition, at: &str, faults: &mut Faults) {
    let (from, to) = (&transition.from_state_id, &transition.to_state_id);
    faults.require(
        from != to && state(params, from).and(state(params, to)).is_some(),
        "transition_state_resolution",
        at,
        "a transition must join two of the unit's states",
    );
    let scrolled = transition.scroll_start_percent.zip(transition.scroll_end_percent);
    faults.require(
        scrolled.is_none_or(|(start, end)| start < end),
        "scroll_progress_bounds",
        at,
        "the scroll must start before it ends",
    );
    faults.require(
        transition.transition_mode != Mode::ScrollLinked
            || transition.trigger == Trigger::ScrollProgress,
        "scroll_linked_binding",
        at,
        "only the progress of a scroll can drive a transition that is linked to it",
    );
    let is_quick = matches!(transition.trigger, Trigger::Timer | Trigger::InViewTimer)
        && transition.delay_ms.is_none_or(|delay| delay < CYCLE_FLOOR_MS);
    if is_quick && reachable(params, to).contains(from.as_str()) {
        let message = format!("a timer in a cycle of states must wait {CYCLE_FLOOR_MS} ms or more");
        faults.add("timer_cycle_floor", at, message);
    }
}

/// The IAB's LEAN guidance, which a seller may depart from.
fn warn_of_intrusion(params: &Params, transition: &Transition, at: &str, warnings: &mut Faults) {
    const RULE: &str = "lean_policy_warnings";
    let is_asked_for =
        transition.trigger == Trigger::UserAction && transition.input != Some(Input::Scroll);
    let covers = state(params, &transition.to_state_id).is_some_and(covers_content);
    warnings.require(is_asked_for || !covers, RULE, at, "the unit covers the page unasked");
    let hovers = transition.input == Some(Input::Hover);
    warnings.require(!hovers, RULE, at, "the unit changes when the pointer hovers over it");
}

/// A transition's trigger, with what tells it from others of that trigger.
fn cause(transition: &Transition) -> (&str, Option<&str>) {
    let detail = match transition.trigger {
        Trigger::UserAction => transition.input.as_ref().map(Input::as_str),
        Trigger::MediaEvent => transition.media_event.as_ref().map(|event| event.as_str()),
        Trigger::ScrollThreshold => transition
            .direction
            .as_ref()
            .filter(|own| **own != Direction::Down)
            .map(Direction::as_str),
        _ => None,
    };
    (transition.trigger.as_str(), detail)
}

/// The state `start`, and each one that transitions lead to from there.
fn reachable<'a>(params: &'a Params, start: &'a str) -> HashSet<&'a str> {
    let mut reached = HashSet::new();
    let mut waiting = vec![start];
    while let Some(id) = waiting.pop() {
        if reached.insert(id) {
            let exits = params.transitions.iter().flatten().filter(|own| own.from_state_id == id);
            waiting.extend(exits.map(|own| own.to_state_id.as_str()));
        }
    }
    reached
}
