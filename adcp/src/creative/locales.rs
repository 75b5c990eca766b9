//! One tag for a creative in several languages.

use serde_json::{Map, Value, json};

use super::{AssetMap, Assets, escape};
use crate::domain::studio::localization::variants;
use crate::types::CreativeLocalization;

/// One HTML tag that holds every language of a creative, for an ad server that cannot choose among them.
///
/// `write` gives the markup of one language. The browser shows the one that the spec selects for its
/// languages: by RFC 4647 lookup, then by the buyer's fallbacks, then the default or none.
/// The tag is none if `write` fails for any language.
pub fn localized_tag(
    source: &AssetMap,
    locales: &CreativeLocalization,
    write: impl Fn(Assets<'_>) -> Option<String>,
) -> Option<String> {
    let (mut templates, mut places, mut exact) = (String::new(), Map::new(), Map::new());
    for (place, variant) in variants(source, locales).enumerate() {
        templates.extend(["<template>", &write(Assets::of(&variant.assets))?, "</template>"]);
        places.insert(variant.id.into(), place.into());
        exact.insert(variant.locale.to_lowercase(), place.into());
    }
    let places = Value::Object(places);
    let rules = locales.locale_fallbacks.iter().flatten();
    let fallbacks: Value = rules
        .map(|rule| (rule.language_range.to_lowercase(), places[&rule.locale_variant_id].clone()))
        .collect();
    let serves = locales.unmatched_locale_action.as_str() == "serve_default";
    let otherwise = serves.then(|| &places[&locales.default_locale_variant_id]);
    let choice = escape(
        &json!({ "exact": exact, "fallbacks": fallbacks, "otherwise": otherwise }).to_string(),
    );
    Some(format!("<div data-locales=\"{choice}\">{templates}<script>{CHOOSE}</script></div>"))
}

/// Shortens each of the browser's languages until it matches, and shows that template.
const CHOOSE: &str = "(function(box){\
const rules=JSON.parse(box.dataset.locales);\
const ranges=(tag)=>tag.toLowerCase().split('-').map((_,n,parts)=>parts.slice(0,n+1).join('-')).reverse();\
const hits=(tag)=>[rules.exact,rules.fallbacks].flatMap((table)=>ranges(tag).map((range)=>table[range]));\
const place=navigator.languages.flatMap(hits).find(Number.isInteger)??rules.otherwise;\
if(place!==null)box.append(document.importNode(box.children[place].content,true));\
})(document.currentScript.parentNode)";
