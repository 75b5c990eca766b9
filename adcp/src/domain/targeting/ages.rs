//! How a product targets a range of ages, if it can do so exactly.

use crate::types::{
    AgeDeterminationBasis, AgeVerificationMethod, DemographicAgeRange, DemographicPredicate,
    DemographicTargetingCapabilityAge as Ability,
    DemographicTargetingCapabilityAgeExecutionMode as ExecutionMode,
    DemographicTargetingCapabilityAgeInterval as Interval,
    DemographicTargetingCapabilityAgeUnknownHandling as UnknownHandling,
    DemographicTargetingIntentAge as Ages, DemographicTargetingResolution,
    DemographicTargetingResolutionExecution as Execution,
    DemographicTargetingResolutionExecutionContinuousBounds as ContinuousBounds,
    DemographicTargetingResolutionExecutionEnumeratedIntervals as EnumeratedIntervals,
    PackageTargetingResolution, Product, Targeting,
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
    let execution = execution(&product.demographic_targeting.as_ref()?.age, &asked.age)?;
    let mut applied = DemographicAgeRange::new(asked.age.include_unknown);
    (applied.min, applied.max) = (asked.age.min, asked.age.max);
    let applied = DemographicPredicate::new(applied);
    let resolved = DemographicTargetingResolution::new(asked.clone(), applied, execution);
    Some(PackageTargetingResolution::new(resolved))
}

/// How the product would target exactly these ages.
pub(super) fn execution(able: &Ability, ages: &Ages) -> Option<Execution> {
    let barred = if ages.include_unknown {
        UnknownHandling::AlwaysExcluded
    } else {
        UnknownHandling::AlwaysIncluded
    };
    if able.unknown_handling == barred || !has_accepted_basis(able, ages) {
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
    let run = intervals_within(able, ages);
    let spanned = bounds(run.first()?.age.min, run.last()?.age.max);
    let ids = run.iter().map(|interval| interval.interval_id.clone());
    (spanned == bounds(ages.min, ages.max)).then(|| EnumeratedIntervals::new(ids).into())
}

/// The ages within `ages` that the product's own intervals span, if it has any there.
pub(super) fn narrowed(able: &Ability, ages: &Ages) -> Option<Ages> {
    let run = intervals_within(able, ages);
    let mut spanned = ages.clone();
    (spanned.min, spanned.max) = (run.first()?.age.min, run.last()?.age.max);
    Some(spanned)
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

/// The first unbroken run of the product's intervals that lies within `ages`.
fn intervals_within<'a>(able: &'a Ability, ages: &Ages) -> Vec<&'a Interval> {
    let (min, max) = bounds(ages.min, ages.max);
    let span = |interval: &Interval| bounds(interval.age.min, interval.age.max);
    let mut inside: Vec<&Interval> = able.intervals.iter().flatten().collect();
    inside.retain(|interval| span(interval).0 >= min && span(interval).1 <= max);
    inside.retain(|interval| ages.include_unknown || !interval.age.include_unknown);
    inside.sort_by_key(|interval| span(interval));
    let adjoin =
        |one: &&Interval, next: &&Interval| span(one).1.checked_add(1) == Some(span(next).0);
    inside.chunk_by(adjoin).next().unwrap_or_default().to_vec()
}
