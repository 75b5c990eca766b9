//! `seller_rendered_stateful_display`: a unit with states, such as expanded and collapsed, that the seller draws.

/// The pointer to a parameter of the option.
macro_rules! param {
    ($($path:tt)+) => {
        pointer!(ProductFormatDeclarationSellerRenderedStatefulDisplay.params.$($path)+)
    };
}

mod supply;
mod template;
mod transitions;

pub(super) use supply::check as check_assets;
pub(super) use template::check as check_template;

use super::canvas::Smallest;
use super::limits::Bounds;
use crate::types::{
    BaseSlotAssetType, SellerRenderedStatefulDisplay as Params,
    SellerRenderedStatefulDisplayState as State,
    SellerRenderedStatefulDisplayStateAnchoring as Anchoring,
    SellerRenderedStatefulDisplayStateBreakpoint as Breakpoint,
};

const TYPE_RULE: &str = "allowed_slot_asset_types";

/// Whether the unit may have an asset of this type. None that can run code is allowed.
fn is_allowed(asset_type: &BaseSlotAssetType) -> bool {
    use BaseSlotAssetType::{Image, PixelTracker, Text, Url, Video, Zip};
    matches!(asset_type, Image | Video | Text | Url | Zip | PixelTracker)
}

fn state<'a>(params: &'a Params, id: &str) -> Option<&'a State> {
    params.states.iter().find(|state| state.state_id == id)
}

fn covers_content(state: &State) -> bool {
    matches!(state.anchoring, Anchoring::Overlay | Anchoring::FullscreenOverlay)
}

/// Each breakpoint of each state.
fn canvases(params: &Params) -> impl Iterator<Item = (&State, &Breakpoint)> {
    params.states.iter().flat_map(|state| state.breakpoints.iter().map(move |own| (state, own)))
}

/// The widths and the heights that a breakpoint takes.
fn sides(breakpoint: &Breakpoint) -> (Bounds, Bounds) {
    (
        Bounds::of_range(breakpoint.width, breakpoint.width_range.as_deref()),
        Bounds::of_range(breakpoint.height, breakpoint.height_range.as_deref()),
    )
}

fn smallest(breakpoint: &Breakpoint) -> Smallest {
    let (width, height) = sides(breakpoint);
    (width.0, height.0)
}

/// The least size of each of the unit's canvases.
pub(super) fn smallest_canvases(params: &Params) -> Vec<Smallest> {
    canvases(params).map(|(_, breakpoint)| smallest(breakpoint)).collect()
}

/// Whether a size has the breakpoint's aspect ratio, if it states one, to within a pixel or 1%.
fn has_ratio(breakpoint: &Breakpoint, width: i64, height: i64) -> bool {
    let Some(ratio) = &breakpoint.canvas_aspect_ratio else { return true };
    let terms = ratio.split_once(':');
    let terms = terms.and_then(|(wide, high)| wide.parse::<f64>().ok().zip(high.parse().ok()));
    terms.is_some_and(|(wide, high): (f64, f64)| {
        let (wanted, height) = (width as f64 * high / wide, height as f64);
        (wanted - height).abs() <= (height / 100.0).max(1.0)
    })
}
