//! The product filters that can be decided from a product itself. The others are the handler's.

use serde_json::Value;

use super::formats;
use crate::server::rules::values::{Object, overlap};

/// Filters that pass a product whose list of the same name has one of their values.
const ANY_OF: [&str; 5] = [
    "channels",
    "video_placement_types",
    "audio_distribution_types",
    "sponsored_placement_types",
    "social_placement_surfaces",
];

/// What `fields` never removes: the schema requires it, or it changes what is being bought.
const ALWAYS: [&str; 16] = [
    "product_id",
    "name",
    "description",
    "publisher_properties",
    "delivery_type",
    "pricing_options",
    "reporting_capabilities",
    "format_ids",
    "format_options",
    "is_custom",
    "expires_at",
    "targeting_resolution",
    "signal_targeting_allowed",
    "media_buy_support",
    "list_applications",
    "audience_evidence_selections",
];

/// Whether `product` answers the request. The pricing options that do not are removed from it.
pub(super) fn admit(product: &mut Value, request: &Value) -> bool {
    let filters = &request["filters"];
    let reporting = &product["reporting_capabilities"];
    let equal = |key: &str| !filters.has(key) || filters[key] == product[key];
    let shares = |key: &str| !filters.has(key) || overlap(filters.list(key), product.list(key));
    let within = |wanted: &[Value], had: &[Value]| wanted.iter().all(|item| had.contains(item));
    let fits = equal("delivery_type")
        && equal("exclusivity")
        && ANY_OF.into_iter().all(shares)
        && within(filters.list("required_metrics"), reporting.list("available_metrics"))
        && within(request.list("required_policies"), product.list("enforced_policies"))
        && filters.list("required_vendor_metrics").iter().all(|wanted| reports(reporting, wanted))
        && formats::pass_filters(product, filters)
        && charges_are_payable(product, filters.list("pricing_currencies"));
    if fits {
        let mut options = product.unlist("pricing_options");
        options.retain(|option| prices(option, filters));
        product.set("pricing_options", options);
    }
    fits && !product.list("pricing_options").is_empty()
}

/// Whether a product reports the metric of a vendor. `wanted` may leave either out.
pub(super) fn reports(reporting: &Value, wanted: &Value) -> bool {
    reporting.list("vendor_metrics").iter().any(|metric| {
        (!wanted.has("metric_id") || wanted["metric_id"] == metric["metric_id"])
            && wanted["vendor"]
                .only(&["domain", "brand_id"])
                .entries()
                .all(|(key, value)| metric["vendor"][key] == *value)
    })
}

fn prices(option: &Value, filters: &Value) -> bool {
    let structure = match option.word("pricing_model") {
        "revenue_share" => "contingent",
        _ if option.has("fixed_price") => "fixed",
        _ => "auction",
    };
    let among = |key: &str, value: &str| {
        !filters.has(key) || filters.list(key).iter().any(|item| item == value)
    };
    let range = &filters["budget_range"];
    filters["is_fixed_price"]
        .as_bool()
        .is_none_or(|fixed| structure == if fixed { "fixed" } else { "auction" })
        && among("pricing_structures", structure)
        && among("pricing_currencies", option.word("currency"))
        && (range["currency"] != option["currency"]
            || range
                .amount("max")
                .is_none_or(|most| option.amount("min_spend_per_package") <= Some(most)))
}

/// Whether each signal that comes with the product is free, or priced in one of `currencies`.
fn charges_are_payable(product: &Value, currencies: &[Value]) -> bool {
    let payable = |signal: &Value| {
        let prices = signal.list("pricing_options");
        prices.is_empty() || prices.iter().any(|price| currencies.contains(&price["currency"]))
    };
    let mut signals = product.list("signal_targeting_options").iter();
    match product["signal_targeting_rules"].word("selection_mode") {
        _ if currencies.is_empty() => true,
        "fixed" => signals.filter(|signal| signal["default_selected"] == true).all(payable),
        "required" => signals.len() == 0 || signals.any(payable),
        _ => true,
    }
}

/// Keeps the members that the request's `fields` name.
pub(super) fn project(product: &mut Value, request: &Value) {
    if let (Some(members), fields @ [_, ..]) = (product.as_object_mut(), request.list("fields")) {
        members.retain(|key, _| {
            ALWAYS.contains(&key.as_str())
                || fields.iter().any(|field| field == key)
                || (key == "overlay_support" && request.has("required_overlay_support"))
        });
    }
}
