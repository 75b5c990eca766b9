//! Holds a frequency cap, or a buyer's need for one, to a product's or a seller's constraints.

use super::within;
use crate::types::{
    Duration, DurationUnit, FrequencyCap, FrequencyCapConstraints, FrequencyCapControlMode,
    FrequencyCapDurationUnit, FrequencyCapIntervalConstraints, FrequencyCapMutableField as Mutable,
    FrequencyCapRequirements, Product,
};

/// Whether `cap` is within `limits`. What they leave out is not limited.
pub(crate) fn admits(limits: &FrequencyCapConstraints, cap: &FrequencyCap) -> bool {
    let suppress = suppression(cap);
    let suppress = suppress.as_ref();
    let mode = match (cap.max_impressions, suppress) {
        (Some(_), Some(_)) => FrequencyCapControlMode::MaxImpressionsAndSuppress,
        (Some(_), None) => FrequencyCapControlMode::MaxImpressions,
        (None, _) => FrequencyCapControlMode::Suppress,
    };
    let counts = limits.max_impressions_constraints.as_ref().zip(cap.max_impressions);
    let units = limits.supported_per_units.as_ref().zip(cap.per.as_ref());
    limits.supported_control_modes.as_ref().is_none_or(|modes| modes.contains(&mode))
        && units.is_none_or(|(units, per)| units.contains(per))
        && counts.is_none_or(|(own, count)| {
            is_allowed(count, own.minimum, own.maximum, own.allowed_values.as_deref())
        })
        && lasts(limits.window_constraints.as_deref(), cap.window.as_deref())
        && lasts(limits.suppression_constraints.as_deref(), suppress)
}

/// Whether `limits` leave all that a buyer requires. What they leave out is not limited.
pub(crate) fn meets(limits: &FrequencyCapConstraints, required: &FrequencyCapRequirements) -> bool {
    fn has<T: PartialEq>(offered: Option<&[T]>, required: Option<&[T]>) -> bool {
        required.zip(offered).is_none_or(|(required, offered)| within(required, offered))
    }
    let units = |all: &Option<Vec<FrequencyCapIntervalConstraints>>| {
        let all = all.as_ref()?;
        Some(all.iter().map(|own| own.unit.clone()).collect::<Vec<FrequencyCapDurationUnit>>())
    };
    let (windows, pauses) =
        (units(&limits.window_constraints), units(&limits.suppression_constraints));
    has(limits.mutable_fields.as_deref(), required.mutable_fields.as_deref())
        && has(
            limits.supported_control_modes.as_deref(),
            required.supported_control_modes.as_deref(),
        )
        && has(limits.supported_per_units.as_deref(), required.supported_per_units.as_deref())
        && has(windows.as_deref(), required.supported_window_units.as_deref())
        && has(pauses.as_deref(), required.supported_suppression_units.as_deref())
}

/// Whether a product can be in a buy that has `cap` over all of its packages.
pub(crate) fn can_share(product: &Product, cap: &FrequencyCap) -> bool {
    product.media_buy_support.as_ref().is_some_and(|own| own.frequency_cap == Some(true))
        && buy_limits(product).is_none_or(|limits| admits(limits, cap))
}

/// A product's limits on the cap of a package.
pub(crate) fn package_limits(product: &Product) -> Option<&FrequencyCapConstraints> {
    product.overlay_support.as_ref()?.frequency_cap_support.as_deref()
}

/// A product's limits on the cap of a whole buy.
pub(crate) fn buy_limits(product: &Product) -> Option<&FrequencyCapConstraints> {
    product.media_buy_support.as_ref()?.frequency_cap_constraints.as_deref()
}

/// Whether a cap can be set only when its buy or package is made.
pub(crate) fn is_create_only(limits: &FrequencyCapConstraints) -> bool {
    limits.mutable_fields.as_ref().is_some_and(Vec::is_empty)
}

/// The pointer within a cap of a field that differs between `was` and `new`, and that `limits` keep fixed.
///
/// Adding or clearing a cap changes each field that it has.
pub(crate) fn fixed_field(
    limits: &FrequencyCapConstraints,
    was: Option<&FrequencyCap>,
    new: Option<&FrequencyCap>,
) -> Option<&'static str> {
    let (mutable, none) = (limits.mutable_fields.as_ref()?, FrequencyCap::new());
    let (was, new) = (was.unwrap_or(&none), new.unwrap_or(&none));
    let counts_differ = was.max_impressions != new.max_impressions;
    let fields = [
        (Mutable::MaxImpressions, counts_differ, pointer!(FrequencyCap.max_impressions)),
        (Mutable::Per, was.per != new.per, pointer!(FrequencyCap.per)),
        (Mutable::Window, was.window != new.window, pointer!(FrequencyCap.window)),
        (Mutable::Suppress, suppression(was) != suppression(new), pointer!(FrequencyCap.suppress)),
    ];
    let mut changed = fields.into_iter().filter(|(_, differs, _)| *differs);
    changed.find(|(field, ..)| !mutable.contains(field)).map(|(.., pointer)| pointer)
}

/// The pause between two impressions, from whichever field states it.
fn suppression(cap: &FrequencyCap) -> Option<Duration> {
    let in_minutes = |minutes: f64| Duration::new(minutes.ceil() as i64, DurationUnit::Minutes);
    cap.suppress.as_deref().cloned().or_else(|| cap.suppress_minutes.map(in_minutes))
}

fn lasts(limits: Option<&[FrequencyCapIntervalConstraints]>, asked: Option<&Duration>) -> bool {
    let Some((limits, asked)) = limits.zip(asked) else { return true };
    limits.iter().filter(|own| own.unit.as_str() == asked.unit.as_str()).any(|own| {
        let presets = own.allowed_intervals.as_deref();
        is_allowed(asked.interval, own.minimum_interval, own.maximum_interval, presets)
    })
}

fn is_allowed(value: i64, least: Option<i64>, most: Option<i64>, presets: Option<&[i64]>) -> bool {
    least.is_none_or(|least| least <= value)
        && most.is_none_or(|most| value <= most)
        && presets.is_none_or(|presets| presets.contains(&value))
}
