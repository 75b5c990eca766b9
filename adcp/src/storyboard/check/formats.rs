//! `canonical_format_satisfaction`: a buy is taken only if its packages select formats of their products.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Evidence;
use crate::storyboard::report::Outcome;
use crate::storyboard::value::{Path, among, anywhere, items, one_or_many, same};
use crate::wire::canonical_url;

/// The least and greatest that a declaration allows of a measure, if it speaks of it.
fn range(params: &Value, measure: &str) -> Option<(f64, f64)> {
    let fixed = params[measure].as_f64().or(params[format!("{measure}_exact")].as_f64());
    let end = |at: usize, prefix: &str| {
        fixed
            .or(params[format!("{measure}_range")][at].as_f64())
            .or(params[format!("{prefix}_{measure}")].as_f64())
    };
    let (least, most) = (end(0, "min"), end(1, "max"));
    least.or(most).map(|_| (least.unwrap_or(0.0), most.unwrap_or(f64::INFINITY)))
}

/// Whether `asked` is of the kind of `offered`, and within each of its limits.
pub(crate) fn satisfies(asked: &Value, offered: &Value) -> bool {
    let (wanted, allowed) = (&asked["params"], &offered["params"]);
    let is_within = |measure: &str| {
        range(allowed, measure).is_none_or(|(least, most)| {
            range(wanted, measure).is_some_and(|(low, high)| least <= low && high <= most)
        })
    };
    let sizes = items(&allowed["sizes"]);
    let is_listed = sizes.is_empty()
        || sizes
            .iter()
            .any(|size| ["width", "height"].iter().all(|side| same(&size[side], &wanted[side])));
    asked["format_kind"].is_string()
        && asked["format_kind"] == offered["format_kind"]
        && is_listed
        && ["width", "height", "duration_ms"].into_iter().all(is_within)
}

/// The official runner also wants a selector to state each parameter that is not a size or a duration.
fn restates(asked: &Value, offered: &Value) -> bool {
    let is_measure = |key: &str| {
        ["width", "height", "sizes", "duration_ms"].iter().any(|measure| key.contains(measure))
    };
    let is_stated = |own: &Value, allowed: &Value| {
        same(own, allowed)
            || own.as_array().is_some_and(|own| own.iter().all(|one| among(one, items(allowed))))
    };
    let mut params = offered["params"].as_object().into_iter().flatten();
    params.all(|(key, allowed)| {
        is_measure(key) || *allowed == json!([]) || is_stated(&asked["params"][key], allowed)
    })
}

fn is_same_format(a: &Value, b: &Value) -> bool {
    let urls = a["agent_url"].as_str().zip(b["agent_url"].as_str());
    a["id"] == b["id"] && urls.is_some_and(|(a, b)| canonical_url::same(a, b))
}

/// Whether each of a package's ways to name formats finds some of the product's, and all find the same.
fn selects(package: &Value, product: &Value, must_restate: bool) -> bool {
    let options = items(&product["format_options"]);
    let those = |fits: &dyn Fn(&Value) -> bool| {
        (0..options.len()).filter(|at| fits(&options[*at])).collect::<BTreeSet<_>>()
    };
    let mut by_ref = Vec::new();
    for named in items(&package["format_option_refs"]) {
        by_ref.push(those(&|option| option["format_option_id"] == named["format_option_id"]));
    }
    let mut by_id = Vec::new();
    for named in items(&package["format_ids"]) {
        let is_among = |list: &Value| items(list).iter().any(|own| is_same_format(own, named));
        let found = those(&|option| is_among(&option["v1_format_ref"]));
        // A product with only the older kind of format has no option to find.
        by_id.push(if options.is_empty() && is_among(&product["format_ids"]) {
            [usize::MAX].into()
        } else {
            found
        });
    }
    let direct = package.get("format_kind").map(|_| {
        those(&|option| satisfies(package, option) && (!must_restate || restates(package, option)))
    });
    let routes = [by_ref, by_id, direct.into_iter().collect()];
    let chosen: BTreeSet<BTreeSet<_>> = routes
        .iter()
        .filter(|route| !route.is_empty())
        .map(|route| route.iter().flatten().collect())
        .collect();
    chosen.len() <= 1 && !routes.iter().flatten().any(BTreeSet::is_empty)
}

pub(super) fn satisfaction(on: &Evidence<'_>) -> Outcome {
    let request = on.turn.result.request.as_ref().unwrap_or(&Value::Null);
    let packages = Path(on.check.path.as_deref().unwrap_or("packages"))
        .get(request)
        .map_or(&[][..], one_or_many);
    let products = items(on.turn.context.get("products").unwrap_or(&Value::Null));
    let must_restate = on.turn.step.story.has_earlier_reading();
    let mut satisfied = !packages.is_empty();
    for package in packages {
        let Some(product) =
            products.iter().find(|product| product["product_id"] == package["product_id"])
        else {
            return Outcome::of(
                false,
                "a product from an earlier `get_products`",
                package["product_id"].clone(),
            );
        };
        satisfied &= selects(package, product, must_restate);
    }
    let (wanted, accepted) = (on.expected() == true, on.seen.ok);
    let blames_format = anywhere(&on.seen.error, &mut |_, said| {
        said.as_str()
            .map(str::to_lowercase)
            .is_some_and(|said| said.contains("format") || said.contains("selector"))
    });
    let actual =
        json!({ "accepted": accepted, "local_satisfied": satisfied, "rejection": on.seen.error });
    let holds = accepted == wanted && satisfied == wanted && (accepted || blames_format);
    Outcome::of(holds, json!({ "accepted": wanted, "local_satisfied": wanted }), actual)
}
