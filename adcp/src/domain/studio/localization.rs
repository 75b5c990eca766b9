//! A creative's languages: checked on the way in, and read back whole.

use std::collections::HashSet;

use super::{AssetMap, Assets, Format, checks};
use crate::types::{
    AssetUnion, CreativeCapabilitiesLocalization, CreativeLocalization,
    CreativeLocalizationReadback, CreativeLocalizationReadbackVariant,
    CreativeLocalizationReadbackVariantSource, CreativeLocalizationReadbackVariantTarget,
    ErrorCode,
};
use crate::{Error, Result};

/// One language of a creative, with all of its assets.
pub(crate) struct Variant<'a> {
    pub id: &'a str,
    pub locale: &'a str,
    pub assets: AssetMap,
}

/// The source, and then each target, which inherits the slots that it leaves out.
pub(crate) fn variants<'a>(
    source: &'a AssetMap,
    locales: &'a CreativeLocalization,
) -> impl Iterator<Item = Variant<'a>> {
    let first = Variant {
        id: &locales.source.locale_variant_id,
        locale: &locales.source.locale,
        assets: source.clone(),
    };
    let targets = locales.target_variants.iter().map(|target| {
        let mut assets = source.clone();
        assets.extend(target.assets.clone());
        Variant { id: &target.locale_variant_id, locale: &target.locale, assets }
    });
    [first].into_iter().chain(targets)
}

/// Checks the languages at the pointer `at`, against the agent's `limits` and the creative's format.
pub(crate) fn check(
    source: &AssetMap,
    locales: &CreativeLocalization,
    limits: &CreativeCapabilitiesLocalization,
    format: Option<&Format>,
    at: &str,
) -> Result<()> {
    let fault = |place: &str, message: &str| {
        Err(Error::new(ErrorCode::ValidationError, message).at([at, place].concat()))
    };
    if limits.max_target_variants.is_some_and(|most| locales.target_variants.len() as i64 > most) {
        let message = "there are more than creative.localization.max_target_variants";
        return fault(pointer!(CreativeLocalization.target_variants), message);
    }
    let (mut ids, mut tags) = (HashSet::new(), HashSet::new());
    for (index, variant) in variants(source, locales).enumerate() {
        let place = match index.checked_sub(1) {
            Some(index) => pointer!(CreativeLocalization.target_variants[index]),
            None => pointer!(CreativeLocalization.source).to_owned(),
        };
        if !ids.insert(variant.id) || !tags.insert(variant.locale.to_lowercase()) {
            return fault(&place, "another variant has this id or locale");
        }
        if !is_in_one_language(&variant) {
            return fault(&place, "a text in this variant states another language");
        }
        if let Some(format) = format {
            let assets = [at, &place, pointer!(CreativeLocalizationTargetVariant.assets)].concat();
            checks::check(format, &variant.assets, &assets)?;
        }
    }
    if !ids.contains(&*locales.default_locale_variant_id) {
        let place = pointer!(CreativeLocalization.default_locale_variant_id);
        return fault(place, "no variant has this id");
    }
    let mut ranges = HashSet::new();
    for (index, rule) in locales.locale_fallbacks.iter().flatten().enumerate() {
        let is_new = ranges.insert(rule.language_range.to_lowercase());
        if !is_new || !ids.contains(&*rule.locale_variant_id) {
            let place = pointer!(CreativeLocalization.locale_fallbacks[index]);
            return fault(&place, "a fallback needs a variant's id and a range of its own");
        }
    }
    Ok(())
}

fn is_in_one_language(variant: &Variant<'_>) -> bool {
    let mut languages = Assets::of(&variant.assets).all().filter_map(|asset| match asset {
        AssetUnion::Text(text) => text.language.as_ref(),
        AssetUnion::Markdown(text) => text.language.as_ref(),
        _ => None,
    });
    languages.all(|language| language.eq_ignore_ascii_case(variant.locale))
}

/// The languages as a response shows them: each with all of its assets.
pub(crate) fn read_back(
    source: &AssetMap,
    locales: &CreativeLocalization,
) -> CreativeLocalizationReadback {
    let show = |(index, Variant { id, locale, assets })| -> CreativeLocalizationReadbackVariant {
        match index {
            0 => CreativeLocalizationReadbackVariantSource::new(id, locale, assets).into(),
            _ => CreativeLocalizationReadbackVariantTarget::new(id, locale, assets).into(),
        }
    };
    let mut shown = CreativeLocalizationReadback::new(
        &locales.default_locale_variant_id,
        locales.unmatched_locale_action.clone(),
        variants(source, locales).enumerate().map(show),
    );
    shown.locale_fallbacks = locales.locale_fallbacks.clone();
    shown
}
