//! The verdict of `validate_input` on a manifest, by the rules that `sync_creatives` holds a creative to.

use serde_json::{Value, json};

use super::{Accepted, fit};
use crate::Error;
use crate::types::{
    CreativeManifest, CreativeToSync, Product, ProductFormatDeclaration, ValidateInputResult,
    ValidateInputResultKind as Kind, ValidateInputResultTarget as Target,
    ValidateInputResultViolation as Violation, ValidateInputResultWarning as Warning, Wire,
};

macro_rules! names {
    ($($type:ident: $($field:ident),+;)+) => { &[$($(field!($type.$field)),+),+] };
}

/// The parameters that are checked, and those that limit no manifest.
const SETTLED: &[&str] = names! {
    Image: slots, width, height, sizes, min_width, max_width, min_height, max_height, pixel_ratios;
    VideoHosted: duration_ms_exact, duration_ms_range, asset_source, synthesis_nondeterministic,
        experimental, deprecated, v1_translatable, since_version, migration_target_version,
        composition_model, production_window_business_days;
};

/// Holds a manifest to the spec's own slots of the kind that `target` names. It is none for an unknown kind.
pub(crate) fn of_kind(manifest: &CreativeManifest, target: Target) -> Option<ValidateInputResult> {
    let option = json!({
        field!(CreativeManifest.format_kind): target.id,
        field!(ProductFormatDeclarationImage.params): {},
    });
    let option = ProductFormatDeclaration::from_value(&option).ok().filter(|own| {
        !matches!(
            own,
            ProductFormatDeclaration::Custom(_) | ProductFormatDeclaration::Unrecognized(_)
        )
    })?;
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
    let judged = named.map(|format| (format, format.faults(&creative.assets).collect::<Vec<_>>()));
    let Some((format, faults)) = judged.min_by_key(|(_, faults)| faults.len()) else {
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
    if !faults.is_empty() {
        let violations = faults.into_iter().map(|fault| {
            let field = format!("{}.{}", field!(CreativeManifest.assets), fault.asset);
            Violation::new(fault.rule, field).expected(Value::from(fault.message))
        });
        return ValidateInputResult::new(target, Kind::ValidatedFail).violations(violations);
    }

    let option = format.option.map(Wire::to_value).unwrap_or_default();
    let params = &option[field!(ProductFormatDeclarationImage.params)];
    if params[field!(VideoHosted.synthesis_nondeterministic)] == true {
        return ValidateInputResult::new(target, Kind::UnvalidatableNondeterministic);
    }
    let unchecked = params.as_object().into_iter().flatten();
    let unchecked = unchecked.filter(|(name, _)| !SETTLED.contains(&name.as_str()));
    let warn = |(name, value): (&String, &Value)| {
        let mut warning = Warning::new("not_checked").expected(json!({ name: value }));
        warning.extra.insert("field".into(), field!(CreativeManifest.assets).into());
        warning
    };
    let mut passed = ValidateInputResult::new(target, Kind::ValidatedPass);
    passed.warnings = Some(unchecked.map(warn).collect::<Vec<_>>()).filter(|all| !all.is_empty());
    passed
}
