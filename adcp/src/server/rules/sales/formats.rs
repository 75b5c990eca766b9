//! Matches the three ways to name a format: by option, by kind and parameters, and by legacy id.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::server::rules::values::Object;
use crate::types::{ErrorCode, ErrorInfo, Product, Url};
use crate::{Error, Result};

/// Whether two legacy ids name one format, however their agent's URL is spelt.
pub(crate) fn same_id(one: &Value, other: &Value) -> bool {
    let agent = |id: &Value| Url::from(id.word("agent_url"));
    one["id"] == other["id"] && agent(one) == agent(other)
}

/// The kind and parameters that a standard legacy id stands for, such as `display_300x250`.
pub(crate) fn canonical(id: &Value) -> Option<Value> {
    let name = id.word("id");
    let (family, rest) = name.strip_suffix("_image").unwrap_or(name).split_once('_')?;
    let (kind, params) = match (family, rest.split_once('x')) {
        ("display", Some((width, height))) => (
            "image",
            json!({ "width": width.parse::<u32>().ok()?, "height": height.parse::<u32>().ok()? }),
        ),
        ("display", None) if matches!(rest, "image" | "static") => {
            ("image", id.only(&["width", "height"]))
        }
        ("video" | "audio", None) => {
            let seconds: u32 = rest.strip_suffix('s')?.parse().ok()?;
            let kind = if family == "video" { "video_hosted" } else { "audio_hosted" };
            (kind, json!({ "duration_ms_exact": u64::from(seconds) * 1000 }))
        }
        _ => return None,
    };
    Some(json!({ "format_kind": kind, "params": params }))
}

/// A product's format options, and one more for each legacy id that none of them refers to.
pub(crate) fn options(product: &Value) -> Vec<Value> {
    let mut options = product.list("format_options").to_vec();
    for id in product.list("format_ids") {
        if !options.iter().any(|option| refers_to(option, id)) {
            let mut option = canonical(id).unwrap_or_default();
            option.set("v1_format_ref", vec![id.clone()]);
            options.push(option);
        }
    }
    options
}

fn refers_to(option: &Value, id: &Value) -> bool {
    option.list("v1_format_ref").iter().any(|own| same_id(own, id))
}

pub(crate) fn is_named(option: &Value, reference: &Value) -> bool {
    ["format_option_id", "publisher_domain"].into_iter().all(|key| option[key] == reference[key])
}

/// Whether `selector` is of the option's kind and says all that the option fixes.
fn satisfies(selector: &Value, option: &Value) -> bool {
    let (asked, fixed) = (&selector["params"], &option["params"]);
    let sized = |size: &Value| {
        ["width", "height"].into_iter().all(|key| size.amount(key) == asked.amount(key))
    };
    let range = &fixed["duration_ms_range"];
    let lasts = |duration: f64| {
        range[0].as_f64().is_none_or(|least| least <= duration)
            && range[1].as_f64().is_none_or(|most| duration <= most)
    };
    selector["format_kind"] == option["format_kind"]
        && ["width", "height", "duration_ms_exact"]
            .into_iter()
            .all(|key| !fixed.has(key) || fixed.amount(key) == asked.amount(key))
        && (!fixed.has("sizes")
            || fixed.list("sizes").iter().any(sized)
            || (asked.has("sizes")
                && asked.list("sizes").iter().all(|size| fixed.list("sizes").contains(size))))
        && asked.amount("duration_ms_exact").is_none_or(lasts)
}

/// Whether a product has a format for each of the format filters.
pub(super) fn pass_filters(product: impl Fn() -> Value, filters: &Value) -> bool {
    let any = |key: &str, matches: fn(&Value, &Value) -> bool| {
        !filters.has(key)
            || options(&product())
                .iter()
                .any(|option| filters.list(key).iter().any(|wanted| matches(option, wanted)))
    };
    any("format_ids", refers_to)
        && any("format_option_refs", is_named)
        && any("format_kinds", |option, kind| option["format_kind"] == *kind)
}

/// Checks that each selector on a package picks some of the product's formats, and that all agree.
pub(super) fn check_selectors(product: &Value, package: &Value, at: &str) -> Result<()> {
    let options = options(product);
    let picked = |matches: &dyn Fn(&Value) -> bool| -> BTreeSet<usize> {
        (0..options.len()).filter(|index| matches(&options[*index])).collect()
    };
    let unsupported = |place: &str| {
        Error::new(ErrorCode::UnsupportedFeature, "the product has no such format")
            .at(format!("{at}/{place}"))
    };
    let (mut named, mut legacy, mut unmatched) = (BTreeSet::new(), BTreeSet::new(), None);
    for (index, reference) in package.list("format_option_refs").iter().enumerate() {
        let found = picked(&|option| is_named(option, reference));
        if found.is_empty() {
            return Err(unsupported(&format!("format_option_refs/{index}")));
        }
        named.extend(found);
    }
    for (index, id) in package.list("format_ids").iter().enumerate() {
        let mut found = picked(&|option| refers_to(option, id));
        if found.is_empty() {
            let selector =
                canonical(id).ok_or_else(|| unsupported(&format!("format_ids/{index}")))?;
            found = picked(&|option| satisfies(&selector, option));
        }
        unmatched = unmatched.or(found.is_empty().then(|| format!("format_ids/{index}")));
        legacy.extend(found);
    }
    let direct = picked(&|option| satisfies(package, option));
    let routes = [("format_option_refs", named), ("format_kind", direct), ("format_ids", legacy)];
    let routes: Vec<_> = routes.iter().filter(|(key, _)| package.has(key)).collect();
    if let Some([_, (key, _)]) = routes.windows(2).find(|pair| pair[0].1 != pair[1].1) {
        let message = "the package's format selectors pick different formats; send one selector";
        return Err(Error::new(ErrorCode::ConflictingSelectors, message).at(format!("{at}/{key}")));
    }
    let empty = routes.iter().find(|(_, found)| found.is_empty()).map(|(key, _)| key.to_string());
    unmatched.or(empty).map_or(Ok(()), |place| Err(unsupported(&place)))
}

/// The product's formats that a creative can be in.
pub(crate) fn options_for(product: &Value, creative: &Value) -> Vec<Value> {
    let (id, mut options) = (&creative["format_id"], options(product));
    options.retain(|option| match creative.get("format_option_ref") {
        Some(reference) if option.has("format_option_id") => is_named(option, reference),
        _ if creative.has("format_kind") => {
            !option.has("format_kind") || option["format_kind"] == creative["format_kind"]
        }
        _ => {
            option.list("v1_format_ref").iter().any(|own| own["id"] == id["id"])
                || canonical(id).is_some_and(|selector| satisfies(&selector, option))
        }
    });
    options
}

/// The warning for a product whose options refer to a legacy id that it does not list.
pub(super) fn divergence(index: usize, product: &Product) -> Option<ErrorInfo> {
    let ids = product.format_ids.as_ref()?;
    let mut referred = product
        .format_options
        .iter()
        .flatten()
        .filter_map(|option| option.v1_format_ref())
        .flatten();
    referred.any(|id| !ids.iter().any(|own| own.id == id.id && own.agent_url == id.agent_url)).then(
        || {
            ErrorInfo::new(
                "FORMAT_DECLARATION_DIVERGENT",
                "format_ids and format_options name different formats",
            )
            .field(format!("products[{index}].format_options"))
            .recovery("correctable")
            .source("producer")
            .details(json!({ "product_id": product.product_id.as_str() }))
        },
    )
}
