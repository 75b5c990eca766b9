//! `$build_assets_from_format`: fills a format's required slots from the test kit.

use serde_json::{Map, Value, json};

use super::Context;
use super::substitute::Unresolved;
use crate::storyboard::value::{among, items, same};

pub(crate) const DIRECTIVE: &str = "$build_assets_from_format";

/// `format` is a format's `params`, or the id of a format that was listed earlier.
pub(crate) fn build(
    format: &Value,
    context: &Context,
    kit: &Value,
) -> Result<Map<String, Value>, Unresolved> {
    let slots_of =
        |format: &Value| ["slots", "assets"].iter().find_map(|key| format[key].as_array().cloned());
    let listed = items(context.get("formats").unwrap_or(&Value::Null));
    let listed = listed
        .iter()
        .find(|known| format["id"].is_string() && known["format_id"]["id"] == format["id"]);
    let slots = slots_of(format).or_else(|| Some(slots_of(listed?).unwrap_or_default()));
    let slots = slots.ok_or_else(|| Unresolved::Earlier(DIRECTIVE.to_owned()))?;
    let render = listed.map_or(&Value::Null, |listed| &listed["renders"][0]["dimensions"]);
    let mut built = Map::new();
    for slot in slots.iter().filter(|slot| slot["required"] == true) {
        let id = slot["asset_group_id"].as_str().or(slot["asset_id"].as_str()).unwrap_or_default();
        let rules = &slot["requirements"];
        let kind = slot["asset_type"].as_str().unwrap_or_default();
        let asset = match kind {
            "image" => {
                image(&[slot, &rules["dimensions"], rules, format, render], rules, &kit["assets"])
            }
            "text" => text(id, rules, &kit["assets"]),
            "url" => kit["assets"]["click_url"]
                .as_str()
                .filter(|url| fits(url, rules))
                .map(|url| json!({ "asset_type": "url", "url": url })),
            _ => None,
        };
        let asset = asset.ok_or_else(|| {
            let limits = if rules.is_null() { String::new() } else { format!(" that meets {rules}") };
            Unresolved::Asset(format!("creative_asset_fixture_unavailable: the test kit has no {kind:?} asset for slot {id:?}{limits}"))
        })?;
        built.insert(id.to_owned(), asset);
    }
    Ok(built)
}

fn within(measure: Option<f64>, rules: &Value, name: &str) -> bool {
    let bound = |prefix| rules[format!("{prefix}_{name}")].as_f64();
    bound("min").is_none_or(|min| measure >= Some(min))
        && bound("max").is_none_or(|max| measure.is_some_and(|own| own <= max))
}

fn image(sizes: &[&Value], rules: &Value, assets: &Value) -> Option<Value> {
    let fits = |image: &&Value| {
        ["width", "height"].into_iter().all(|side| {
            let fixed = sizes.iter().map(|size| &size[side]).find(|fixed| fixed.is_number());
            fixed.is_none_or(|fixed| same(fixed, &image[side]))
                && within(image[side].as_f64(), rules, side)
        })
    };
    let mut image = items(&assets["images"]).iter().find(fits)?.as_object()?.clone();
    image.retain(|key, _| ["url", "width", "height", "mime_type"].contains(&key.as_str()));
    image.insert("asset_type".to_owned(), "image".into());
    Some(image.into())
}

fn fits(text: &str, rules: &Value) -> bool {
    let allowed = items(&rules["allowed_values"]);
    within(Some(text.chars().count() as f64), rules, "length")
        && (allowed.is_empty() || among(&text.into(), allowed))
}

/// The storyboard format forbids guessing what a slot means from a part of its name.
fn text(slot: &str, rules: &Value, assets: &Value) -> Option<Value> {
    let category = match slot.to_lowercase().as_str() {
        "headline" | "title" => "headlines",
        "description" | "body" | "body_text" | "primary_text" => "descriptions",
        "cta" | "cta_text" | "call_to_action" => "cta",
        _ => return None,
    };
    let content = items(&assets["text"][category])
        .iter()
        .filter_map(Value::as_str)
        .find(|text| fits(text, rules))?;
    Some(json!({ "asset_type": "text", "content": content }))
}
