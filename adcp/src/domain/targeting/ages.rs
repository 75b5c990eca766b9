//! How a product targets a range of ages, if it can do so exactly.

use std::cmp::Reverse;

use super::fault::Fault;
use crate::types::{
    AgeDeterminationBasis, AgeVerificationMethod, DemographicAgeRange, DemographicPredicate,
    DemographicTargetingCapabilityAge as Ability,
    DemographicTargetingCapabilityAgeExecutionMode as ExecutionMode,
    DemographicTargetingCapabilityAgeUnknownHandling as UnknownHandling,
    DemographicTargetingIntentAge as Ages, DemographicTargetingResolution,
    DemographicTargetingResolutionExecution as Execution,
    DemographicTargetingResolutionExecutionContinuousBounds as ContinuousBounds,
    DemographicTargetingResolutionExecutionEnumeratedIntervals as EnumeratedIntervals,
    DemographicTargetingResolutionExecutionSignals as Signals, PackageTargetingResolution, Product,
    ProductSignalTargetingOption as SignalOption,
    ProductSignalTargetingOptionActivationStatus as Activation,
    ProductSignalTargetingOptionAllowedTargetingMode as SignalMode, SignalRef, Targeting,
};

/// A package's `targeting_resolution`: how its ages are executed.
///
/// There is none where the buyer limits how ages are determined, since only the upstream knows what it set.
pub(crate) fn resolution(
    product: &Product,
    targeting: &Targeting,
) -> Option<PackageTargetingResolution> {
    let asked = targeting.demographics.as_deref()?;
    if asked.age.accepted_bases.is_some() {
        return None;
    }
    let execution = execution(product, &asked.age)?;
    let mut applied = DemographicAgeRange::new(asked.age.include_unknown);
    (applied.min, applied.max) = (asked.age.min, asked.age.max);
    let applied = DemographicPredicate::new(applied);
    let resolved = DemographicTargetingResolution::new(asked.clone(), applied, execution);
    Some(PackageTargetingResolution::new(resolved))
}

/// Refuses ages that the product cannot target exactly, if it says how it targets ages.
pub(super) fn check(product: &Product, ages: &Ages) -> Result<(), Fault> {
    let Some(able) = &product.demographic_targeting else { return Ok(()) };
    if !handles_unknown(&able.age, ages) {
        return Err(Fault::UnknownAges);
    }
    let narrower = || narrowed(product, ages).map(|own| (own.min, own.max));
    execution(product, ages).map(drop).ok_or_else(|| Fault::Ages(narrower()))
}

/// How the product would target exactly these ages.
pub(super) fn execution(product: &Product, ages: &Ages) -> Option<Execution> {
    let able = &product.demographic_targeting.as_ref()?.age;
    if !handles_unknown(able, ages) || !has_accepted_basis(able, ages) {
        return None;
    }
    let takes = |bound: Option<i64>, open: Option<bool>| match bound {
        Some(_) => able.min_supported_age <= bound && bound <= able.max_supported_age,
        None => open == Some(true),
    };
    if able.execution_modes.contains(&ExecutionMode::ContinuousBounds)
        && takes(ages.min, able.supports_unbounded_min)
        && takes(ages.max, able.supports_unbounded_max)
    {
        return Some(ContinuousBounds::new().into());
    }
    let intervals = intervals_within(able, ages);
    if is_spanned(&intervals, ages) {
        return Some(EnumeratedIntervals::new(intervals.iter().map(|own| own.1.clone())).into());
    }
    let signals = signals_within(product, ages);
    // A signal is a list of people, so those of unknown age are reached only if one has them.
    let has_unknown = signals.iter().any(|own| own.0.include_unknown);
    (is_spanned(&signals, ages) && has_unknown == ages.include_unknown)
        .then(|| Signals::new(signals.iter().map(|own| own.1.clone())).into())
}

/// The ages within `ages` that the product's own intervals or signals span, if it can target those.
pub(super) fn narrowed(product: &Product, ages: &Ages) -> Option<Ages> {
    let able = &product.demographic_targeting.as_ref()?.age;
    let by_intervals = spanned(&intervals_within(able, ages), ages);
    let by_signals = spanned(&signals_within(product, ages), ages);
    by_intervals.into_iter().chain(by_signals).find(|own| execution(product, own).is_some())
}

fn handles_unknown(able: &Ability, ages: &Ages) -> bool {
    match able.unknown_handling {
        UnknownHandling::AlwaysExcluded => !ages.include_unknown,
        UnknownHandling::AlwaysIncluded => ages.include_unknown,
        _ => true,
    }
}

fn has_accepted_basis(able: &Ability, ages: &Ages) -> bool {
    let Some(accepted) = &ages.accepted_bases else { return true };
    let is_offered = |method: &AgeVerificationMethod| {
        able.supported_verification_methods.iter().flatten().any(|own| own == method)
    };
    let methods = ages.accepted_verification_methods.as_ref();
    let verifies = methods.is_none_or(|methods| methods.iter().any(is_offered));
    let mut shared = able.supported_bases.iter().flatten().filter(|own| accepted.contains(own));
    shared.any(|basis| *basis != AgeDeterminationBasis::Verified || verifies)
}

pub(super) fn bounds(min: Option<i64>, max: Option<i64>) -> (i64, i64) {
    (min.unwrap_or(0), max.unwrap_or(i64::MAX))
}

/// A range of ages that the product sells, with what identifies it.
type Band<'a, Id> = (&'a DemographicAgeRange, &'a Id);

fn intervals_within<'a>(able: &'a Ability, ages: &Ages) -> Vec<Band<'a, String>> {
    run_within(able.intervals.iter().flatten().map(|own| (&own.age, &own.interval_id)), ages)
}

/// The buyer has not chosen the signals, so one that costs extra or needs activation is not used.
fn signals_within<'a>(product: &'a Product, ages: &Ages) -> Vec<Band<'a, SignalRef>> {
    let able = product.demographic_targeting.as_ref();
    if able.is_none_or(|able| !able.age.execution_modes.contains(&ExecutionMode::Signals)) {
        return Vec::new();
    }
    let is_usable = |option: &&SignalOption| {
        let modes = option.allowed_targeting_modes.as_ref();
        option.pricing_options.is_none()
            && option.activation_status.as_ref().is_none_or(|own| *own == Activation::Ready)
            && modes.is_none_or(|modes| modes.contains(&SignalMode::Include))
    };
    let options = product.signal_targeting_options.iter().flatten().filter(is_usable);
    let bands =
        options.filter_map(|own| Some((&own.demographic_predicate.as_ref()?.age, &own.signal_ref)));
    run_within(bands, ages)
}

/// The first unbroken run of `bands` that lies within `ages`. Each of them adds older people.
fn run_within<'a, Id>(bands: impl Iterator<Item = Band<'a, Id>>, ages: &Ages) -> Vec<Band<'a, Id>> {
    let (min, max) = bounds(ages.min, ages.max);
    let span = |band: &Band<'a, Id>| bounds(band.0.min, band.0.max);
    let mut run: Vec<_> = bands.filter(|band| span(band).0 >= min && span(band).1 <= max).collect();
    run.retain(|band| ages.include_unknown || !band.0.include_unknown);
    run.sort_by_key(|band| (span(band).0, Reverse((span(band).1, band.0.include_unknown))));
    let mut oldest: Option<i64> = None;
    run.retain(|band| {
        let (from, to) = span(band);
        let extends = oldest.is_none_or(|oldest| from <= oldest.saturating_add(1) && oldest < to);
        oldest = if extends { Some(to) } else { oldest };
        extends
    });
    run
}

/// `ages` with the bounds of a run of bands.
fn spanned<Id>(run: &[Band<'_, Id>], ages: &Ages) -> Option<Ages> {
    let mut spanned = ages.clone();
    (spanned.min, spanned.max) = (run.first()?.0.min, run.last()?.0.max);
    Some(spanned)
}

fn is_spanned<Id>(run: &[Band<'_, Id>], ages: &Ages) -> bool {
    spanned(run, ages).is_some_and(|own| bounds(own.min, own.max) == bounds(ages.min, ages.max))
}
