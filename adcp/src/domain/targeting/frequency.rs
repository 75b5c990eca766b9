//! Holds a frequency cap, or a buyer's need for one, to a product's or a seller's constraints.

use super::within;
use crate::types::{
    Duration, DurationUnit, FrequencyCap, FrequencyCapConstraints, FrequencyCapControlMode,
    FrequencyCapDurationUnit, FrequencyCapIntervalConstraints, FrequencyCapRequirements,
};

/// Whether `cap` is within `limits`. What they leave out is not limited.
pub(crate) fn admits(limits: &FrequencyCapConstraints, cap: &FrequencyCap) -> bool {
    let minutes = cap.suppress_minutes.filter(|_| cap.suppress.is_none());
    let minutes =
        minutes.map(|minutes| Duration::new(minutes.ceil() as i64, DurationUnit::Minutes));
    let suppress = cap.suppress.as_deref().or(minutes.as_ref());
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
