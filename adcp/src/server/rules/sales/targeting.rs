//! Holds targeting to what a product says that it can do.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::server::rules::values::{Object, overlap};
use crate::types::ErrorCode;
use crate::{Error, Result};

/// A seeded product's account of which browsers it has. It is never shown to a buyer.
pub(super) const BROWSER_INVENTORY: &str = "browser_inventory";

/// Whether a product's `overlay_support` has all that a buyer requires.
pub(super) fn covers(support: &Value, required: &Value) -> bool {
    match (required, support) {
        (Value::Object(wanted), Value::Bool(true)) => !wanted.contains_key("iana"),
        (Value::Object(wanted), Value::Object(_)) => {
            wanted.iter().all(|(key, value)| covers(&support[key], value))
        }
        (Value::Array(wanted), Value::Array(had)) => wanted.iter().all(|item| had.contains(item)),
        (Value::Bool(true), _) => *support == true || support.is_object(),
        _ => required == support || *required == false,
    }
}

/// Checks the `changed` dimensions of an `effective` overlay. A product that declares no
/// `overlay_support` leaves all but placements to its handler.
pub(super) fn check(product: &Value, effective: &Value, changed: &Value, at: &str) -> Result<()> {
    for (dimension, value) in changed.entries().filter(|(_, value)| !value.is_null()) {
        let at = format!("{at}/targeting_overlay/{dimension}");
        let fault = match dimension.as_str() {
            "placement_selection" => placements(product, value, &at)?,
            "ext" => None,
            _ if product.has("overlay_support") => unsupported(product, dimension, value),
            _ => None,
        };
        if let Some(fault) = fault {
            return Err(Error::new(ErrorCode::UnsupportedFeature, fault).at(at));
        }
    }
    let platforms = effective.list("device_platform");
    let runs = |browser: &&Value| {
        let on = product[BROWSER_INVENTORY]["platform_compatibility"]
            .list(browser.as_str().unwrap_or_default());
        on.is_empty() || overlap(on, platforms)
    };
    let wanted = browsers(effective);
    if !platforms.is_empty() && !wanted.is_empty() && !wanted.iter().any(runs) {
        let message = "the product has none of these browsers on these platforms";
        return Err(Error::new(ErrorCode::UnsupportedFeature, message)
            .at(format!("{at}/targeting_overlay/browser")));
    }
    Ok(())
}

fn browsers(overlay: &Value) -> Vec<&Value> {
    overlay
        .list("browser")
        .iter()
        .filter(|family| !overlay.list("browser_exclude").contains(family))
        .collect()
}

fn unsupported(product: &Value, dimension: &str, value: &Value) -> Option<&'static str> {
    let all = &product["overlay_support"];
    let support = match dimension {
        "frequency_cap" if !all.has(dimension) => &all["frequency_cap_support"],
        "collection_selection" if product["collection_targeting_allowed"] == true => return None,
        _ => &all[dimension],
    };
    let values = value.as_array().map_or(&[][..], Vec::as_slice);
    let among = |key: &str, item: &Value| {
        !support.has(key) || item.is_null() || support.list(key).contains(item)
    };
    let executes = |item: &Value| {
        among("families", item)
            && among("systems", &item["system"])
            && among("supported_match_types", &item["match_type"])
            && among("transport_modes", &item["transport_mode"])
            && (dimension != "geo_proximity"
                || *support == true
                || ["radius", "travel_time", "geometry"]
                    .into_iter()
                    .all(|way| !item.has(way) || support.has(way)))
    };
    if support.is_null() || *support == false {
        Some("the product does not offer this targeting")
    } else if exceeds(support, values.len()) {
        Some("this is more values than the product takes on one package")
    } else if !values.iter().all(executes) {
        Some("the product cannot target one of these values")
    } else if dimension == "demographics"
        && product.has("demographic_targeting")
        && execution(product, &value["age"]).is_none()
    {
        Some("the product cannot target exactly these ages")
    } else {
        None
    }
}

fn exceeds(support: &Value, count: usize) -> bool {
    support["max_values_per_package"].as_u64().is_some_and(|most| count as u64 > most)
}

fn placement_key(placement: &Value) -> (&str, &str) {
    (placement.word("publisher_domain"), placement.word("placement_id"))
}

fn placements(product: &Value, selection: &Value, at: &str) -> Result<Option<&'static str>> {
    let support = &product["overlay_support"]["placement_selection"];
    if selection["mode"] != "selected"
        || !(product.has("placements") || product.has("overlay_support"))
    {
        return Ok(None);
    }
    let known: HashSet<_> = product.list("placements").iter().map(placement_key).collect();
    let mut chosen = HashSet::new();
    for (index, reference) in selection.list("placement_refs").iter().enumerate() {
        let key = placement_key(reference);
        let fault = match (known.contains(&key), chosen.insert(key)) {
            (false, _) => "the product has no such placement",
            (_, false) => "this placement is named twice",
            _ => continue,
        };
        return Err(Error::invalid(format!("{at}/placement_refs/{index}"), fault));
    }
    Ok(if is_inherent(product, selection) {
        None
    } else if support.is_null() {
        Some("the product's placements are sold only together")
    } else {
        exceeds(support, chosen.len())
            .then_some("this is more placements than the product takes on one package")
    })
}

/// Whether a selection only restates the placements that the product always includes.
fn is_inherent(product: &Value, selection: &Value) -> bool {
    let all = product.list("placements");
    let chosen: HashSet<_> = selection.list("placement_refs").iter().map(placement_key).collect();
    all.len() == chosen.len()
        && all.iter().all(|own| own["mode"] == "included" && chosen.contains(&placement_key(own)))
}

fn bounds(age: &Value) -> (u64, u64) {
    (age["min"].as_u64().unwrap_or(0), age["max"].as_u64().unwrap_or(u64::MAX))
}

/// The first unbroken run of the product's age intervals that lies within `age`.
fn intervals_within<'a>(product: &'a Value, age: &Value) -> Vec<&'a Value> {
    let (min, max) = bounds(age);
    let mut inside: Vec<_> =
        product["demographic_targeting"]["age"].list("intervals").iter().collect();
    inside
        .retain(|interval| bounds(&interval["age"]).0 >= min && bounds(&interval["age"]).1 <= max);
    inside.sort_by_key(|interval| bounds(&interval["age"]));
    let joined =
        |a: &&Value, b: &&Value| bounds(&a["age"]).1.checked_add(1) == Some(bounds(&b["age"]).0);
    inside.chunk_by(joined).next().unwrap_or_default().to_vec()
}

/// The ages that a run of intervals spans, in the form of `age`.
fn span(run: &[&Value], age: &Value) -> Option<Value> {
    let mut spanned = age.clone();
    spanned.set("min", run.first()?["age"]["min"].clone());
    spanned.set("max", run.last()?["age"]["max"].clone());
    Some(spanned)
}

/// How the product would target exactly these ages.
fn execution(product: &Value, age: &Value) -> Option<Value> {
    let able = &product["demographic_targeting"]["age"];
    let unknown = age["include_unknown"] == true;
    if able["unknown_handling"] == if unknown { "always_excluded" } else { "always_included" } {
        return None;
    }
    let end = |key: &str, open: &str| match age[key].as_u64() {
        Some(years) => {
            able["min_supported_age"].as_u64() <= Some(years)
                && Some(years) <= able["max_supported_age"].as_u64()
        }
        None => able[open] == true,
    };
    if able.list("execution_modes").contains(&"continuous_bounds".into())
        && end("min", "supports_unbounded_min")
        && end("max", "supports_unbounded_max")
    {
        return Some(json!({ "type": "continuous_bounds" }));
    }
    let run = intervals_within(product, age);
    let ids: Vec<_> = run.iter().map(|interval| &interval["interval_id"]).collect();
    (bounds(&span(&run, age)?) == bounds(age))
        .then(|| json!({ "type": "enumerated_intervals", "interval_ids": ids }))
}

/// A package's `targeting_resolution`: how its ages are executed.
pub(super) fn resolution(product: &Value, demographics: &Value) -> Option<Value> {
    let asked = Some(demographics)
        .filter(|asked| !asked.is_null() && !asked["age"].has("accepted_bases"))?;
    let applied = json!({ "age": asked["age"].only(&["min", "max", "include_unknown"]) });
    let execution = execution(product, &asked["age"])?;
    Some(
        json!({ "demographics": { "requested": asked, "applied": applied, "equivalent": true, "execution": execution } }),
    )
}

/// What a product makes of the targeting in a discovery.
pub(super) enum Fit {
    /// It cannot run it.
    None,
    /// It does not say what it can target, so its handler has decided.
    Unstated,
    /// It needs no targeting to do so.
    Inherent,
    /// It runs this overlay, which differs from the request's by these modifications.
    Bound(Value, Vec<Value>),
}

/// Fits `overlay` to a product, narrowing it where the product has only a part.
pub(super) fn fit(product: &Value, overlay: &Value) -> Fit {
    let selection = &overlay["placement_selection"];
    if overlay.entries().count() == 1
        && selection["mode"] == "selected"
        && is_inherent(product, selection)
    {
        return Fit::Inherent;
    }
    let (mut narrowed, mut modifications) = (overlay.clone(), Vec::new());
    let age = &overlay["demographics"]["age"];
    if age.is_object()
        && execution(product, age).is_none()
        && let Some(applied) = span(&intervals_within(product, age), age)
    {
        let reason = "The product sells fixed age bands. These lie within the ages asked for.";
        modifications.push(json!({ "operation": "replace", "path": "/demographics/age", "applied": applied, "reason": reason }));
        narrowed["demographics"].set("age", applied);
    }
    let wanted = browsers(overlay);
    let absent = product[BROWSER_INVENTORY].list("unavailable_families");
    let (gone, left): (Vec<_>, Vec<_>) =
        wanted.into_iter().cloned().partition(|family| absent.contains(family));
    match (gone.is_empty(), left.is_empty()) {
        (true, _) => {}
        (false, true) => return Fit::None,
        (false, false) => {
            let reason = "The product has no inventory in these browsers.";
            modifications.push(json!({ "operation": "remove_values", "path": "/browser", "values": gone, "reason": reason }));
            narrowed.set("browser", left);
        }
    }
    match check(product, &narrowed, &narrowed, "") {
        Err(_) => Fit::None,
        Ok(()) if product.has("overlay_support") => Fit::Bound(narrowed, modifications),
        Ok(()) => Fit::Unstated,
    }
}

/// Applies a package update's keyword additions and removals to its overlay.
pub(super) fn edit_keywords(overlay: &mut Value, update: &Value) {
    for dimension in ["keyword_targets", "negative_keywords"] {
        let [added, removed] =
            ["add", "remove"].map(|verb| update.list(&format!("{dimension}_{verb}")));
        let key = |keyword: &Value| {
            (keyword.word("keyword").to_owned(), keyword.word("match_type").to_owned())
        };
        let replaced: HashSet<_> = added.iter().chain(removed).map(key).collect();
        if !replaced.is_empty() {
            let mut keywords = overlay.unlist(dimension);
            keywords.retain(|keyword| !replaced.contains(&key(keyword)));
            keywords.extend_from_slice(added);
            overlay.set(dimension, Some(keywords).filter(|keywords| !keywords.is_empty()));
        }
    }
}
