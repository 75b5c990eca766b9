//! Whether the region of a canvas constraint, such as a safe area, lies within its canvases.

use super::fault::Faults;
use crate::types::{CanvasConstraint, CanvasConstraintRegionUnit as Unit};

pub(super) const SELECTOR_RULE: &str = "canvas_constraint_selector_resolution";

/// The least width and height that a canvas may have. A side is none if nothing fixes it.
pub(super) type Smallest = (Option<i64>, Option<i64>);

/// Checks the constraint at the pointer `at` against the `canvases` that it is about.
pub(super) fn check_region(
    constraint: &CanvasConstraint,
    canvases: &[Smallest],
    at: &str,
    faults: &mut Faults,
) {
    // Percentages such as 33.3 and 66.7 may add up to a little over 100.
    const ROUNDING: f64 = 1e-9;
    let region = &constraint.region;
    let within = |end: f64, side: Option<i64>| side.is_none_or(|own| end <= own as f64 + ROUNDING);
    let fits = |&(width, height): &Smallest| {
        within(region.x + region.width, width) && within(region.y + region.height, height)
    };
    let canvases = match region.unit {
        Some(Unit::Percent) => &[(Some(100), Some(100))],
        _ => canvases,
    };
    faults.require(
        canvases.iter().all(fits),
        "canvas_constraint_region_bounds",
        [at, pointer!(CanvasConstraint.region)].concat(),
        "the region must lie within the canvas",
    );
}
