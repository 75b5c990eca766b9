//! A creative's languages: checked on the way in, and read back whole.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::checks;
use crate::creative::{Assets, Format, variants};
use crate::server::rules::values::{Object, typed};
use crate::types::{
    AssetUnion, CreativeLocalization, CreativeManifest, CreativeToSync, ErrorCode, Nullable, Wire,
};
use crate::{Error, Result};

/// Checks the languages of the creative at the pointer `at`. `declared` is the agent's capability.
pub(super) fn check(
    creative: &CreativeToSync,
    format: Option<&Format>,
    declared: Option<&Value>,
    at: &str,
) -> Result<()> {
    let Nullable::Value(locales) = &creative.localization else { return Ok(()) };
    let at = format!("{at}/localization");
    let Some(declared) = declared else {
        return Err(Error::new(
            ErrorCode::UnsupportedFeature,
            "this agent does not take localized creatives",
        )
        .at(at));
    };
    let fault = |place: &str, message: &str| {
        Err(Error::new(ErrorCode::ValidationError, message).at(format!("{at}/{place}")))
    };
    if declared["max_target_variants"]
        .as_u64()
        .is_some_and(|most| locales.target_variants.len() as u64 > most)
    {
        return fault(
            "target_variants",
            "there are more than creative.localization.max_target_variants",
        );
    }
    let (mut ids, mut tags) = (HashSet::new(), HashSet::new());
    for (index, variant) in variants(&creative.assets, locales).enumerate() {
        let place = index
            .checked_sub(1)
            .map_or("source".into(), |index| format!("target_variants/{index}"));
        if !ids.insert(variant.id) || !tags.insert(variant.locale.to_lowercase()) {
            return fault(&place, "another variant has this id or locale");
        }
        let mut languages = Assets::of(&variant.assets).all().filter_map(|asset| match asset {
            AssetUnion::Text(text) => text.language.as_ref(),
            AssetUnion::Markdown(text) => text.language.as_ref(),
            _ => None,
        });
        if languages.any(|language| !language.eq_ignore_ascii_case(variant.locale)) {
            return fault(&place, "a text in this variant states another language");
        }
        if let Some(format) = format {
            checks::check(format, &variant.assets, &format!("{at}/{place}/assets"))?;
        }
    }
    if !ids.contains(&*locales.default_locale_variant_id) {
        return fault("default_locale_variant_id", "no variant has this id");
    }
    let mut ranges = HashSet::new();
    for (index, rule) in locales.locale_fallbacks.iter().flatten().enumerate() {
        if !ids.contains(&*rule.locale_variant_id)
            || !ranges.insert(rule.language_range.to_lowercase())
        {
            return fault(
                &format!("locale_fallbacks/{index}"),
                "a fallback needs a variant's id and a range of its own",
            );
        }
    }
    Ok(())
}

/// The languages of a creative that a buyer sent, as an answer shows them. It is none if it has none.
pub(in crate::server::rules) fn locales_of(creative: &Value) -> Option<Value> {
    let locales: CreativeLocalization = typed(creative.get("localization")?).ok()?;
    let assets = typed::<CreativeManifest>(&creative.only(&["assets"])).ok()?.assets;
    let variants = variants(&assets, &locales).enumerate().map(|(index, variant)| {
        let role = if index == 0 { "source" } else { "target" };
        let mut shown =
            json!({ "locale_variant_id": variant.id, "locale": variant.locale, "role": role });
        shown.fill(&CreativeManifest::new(variant.assets).to_value());
        shown
    });
    let mut shown = creative["localization"].only(&[
        "default_locale_variant_id",
        "unmatched_locale_action",
        "locale_fallbacks",
    ]);
    shown.patch(
        &json!({ "locale_matching": "rfc4647_lookup", "variants": variants.collect::<Value>() }),
    );
    Some(shown)
}
