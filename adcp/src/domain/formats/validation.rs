//! The verdict of `validate_input` on a manifest, by the rules that `sync_creatives` holds a creative to.

use serde_json::{Value, json};

use super::fault::Fault;
use super::unchecked::{self, Unchecked};
use super::{Accepted, declaration, fit, option_of, params_of};
use crate::Error;
use crate::types::{
    CreativeManifest, CreativeToSync, Product, ProductFormatDeclaration, ValidateInputResult,
    ValidateInputResultKind as Kind, ValidateInputResultTarget as Target,
    ValidateInputResultViolation as Violation, ValidateInputResultWarning as Warning,
};

/// Holds a manifest to the spec's own slots of the kind that `target` names.
///
/// It is none for an unknown kind, and for one that means nothing without a product's parameters.
pub(crate) fn of_kind(manifest: &CreativeManifest, target: Target) -> Option<ValidateInputResult> {
    let option = option_of(&target.id, &json!({}))
        .filter(|own| !matches!(own, ProductFormatDeclaration::Custom(_)))?;
    let mut creative = creative(manifest);
    creative.format_option_ref = None;
    Some(verdict(&creative, vec![super::of_option(&option)], target))
}

/// Holds a manifest to the formats of a product.
pub(crate) fn of_product(
    manifest: &CreativeManifest,
    product: &Product,
    target: Target,
) -> ValidateInputResult {
    verdict(&creative(manifest), super::of_product(product), target)
}

/// The verdict on a manifest that fits its format, and that the seller would still refuse.
pub(crate) fn refused(target: Target, refusal: &Error) -> ValidateInputResult {
    let violation = Violation::new("seller_requirement", field!(CreativeManifest.assets));
    let violation = violation.expected(Value::from(refusal.message()));
    ValidateInputResult::new(target, Kind::ValidatedFail).violations([violation])
}

/// The manifest as a creative that is in no library.
pub(crate) fn creative(manifest: &CreativeManifest) -> CreativeToSync {
    let id = format!("validation_{}", uuid::Uuid::new_v4().simple());
    let mut creative = CreativeToSync::new(id.as_str(), id.as_str(), manifest.assets.clone());
    creative.format_id.clone_from(&manifest.format_id);
    creative.format_kind.clone_from(&manifest.format_kind);
    creative.format_option_ref.clone_from(&manifest.format_option_ref);
    creative.component_assets.clone_from(&manifest.component_assets);
    creative.provenance.clone_from(&manifest.provenance);
    creative
}

/// The verdict under the format that the creative names and comes nearest to.
fn verdict(
    creative: &CreativeToSync,
    formats: Vec<Accepted<'_>>,
    target: Target,
) -> ValidateInputResult {
    let named = formats.iter().filter(|format| fit::is_in(creative, format));
    let judged = named.map(|format| {
        let mut found = declaration::check(format);
        found.faults.0.extend(format.faults(creative).0);
        found.faults.0.extend(format.optional_faults(&creative.assets));
        (format, found.faults.0, found.warnings.0)
    });
    let Some((format, faults, advice)) = judged.min_by_key(|(_, faults, _)| faults.len()) else {
        let field = match (&creative.format_option_ref, &creative.format_kind) {
            (Some(_), _) => field!(CreativeManifest.format_option_ref),
            (_, Some(_)) => field!(CreativeManifest.format_kind),
            _ => field!(CreativeManifest.format_id),
        };
        let mut kinds: Vec<_> =
            formats.iter().filter_map(|own| Some(own.kind()?.as_str())).collect();
        kinds.sort_unstable();
        kinds.dedup();
        let violation = Violation::new("format", field).expected(json!(kinds));
        return ValidateInputResult::new(target, Kind::ValidatedFail).violations([violation]);
    };

    let params = format.option.map(params_of).unwrap_or_default();
    let mut warnings: Vec<_> = advice.iter().map(|own| warning(own, json!(own.message))).collect();
    let mut result = if !faults.is_empty() {
        let violation =
            |own: &Fault| Violation::new(own.rule, own.field()).expected(json!(own.message));
        ValidateInputResult::new(target, Kind::ValidatedFail)
            .violations(faults.iter().map(violation))
    } else if params[field!(VideoHosted.synthesis_nondeterministic)] == true {
        ValidateInputResult::new(target, Kind::UnvalidatableNondeterministic)
    } else {
        warnings.extend(unchecked::of(format, creative).into_iter().map(not_checked));
        ValidateInputResult::new(target, Kind::ValidatedPass)
    };
    result.warnings = Some(warnings).filter(|all| !all.is_empty());
    result
}

fn not_checked(Unchecked { pointer, limit }: Unchecked) -> Warning {
    warning(&Fault { rule: "not_checked", pointer, message: String::new() }, limit)
}

fn warning(fault: &Fault, expected: Value) -> Warning {
    let mut warning = Warning::new(fault.rule).expected(expected);
    // The schema requires this member of a warning, but defines it only for a violation.
    warning.extra.insert(field!(ValidateInputResultViolation.field).into(), fault.field().into());
    warning
}

#[cfg(test)]
mod tests;
