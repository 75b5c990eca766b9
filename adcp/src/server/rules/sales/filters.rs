//! The product filters that can be decided from a product itself. The others are the handler's.

use serde_json::Value;

use super::catalog::Offer;
use super::formats;
use crate::Result;
use crate::server::Call;
use crate::server::compat::with_node;
use crate::server::envelope::parsed;
use crate::server::rules::terms;
use crate::server::rules::values::{Object, member};
use crate::types::json::Node;
use crate::types::{PerformanceStandard, Product, Shared, Wire};

/// Filters that pass a product whose list of the same name has one of their values.
const ANY_OF: [&str; 5] = [
    "channels",
    "video_placement_types",
    "audio_distribution_types",
    "sponsored_placement_types",
    "social_placement_surfaces",
];

/// The members of a product that say what its signals cost.
const SIGNALS: [&str; 2] = ["signal_targeting_options", "signal_targeting_rules"];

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

/// The members of a request that filter products.
pub(super) const MEMBERS: [&str; 2] = ["filters", "required_policies"];

/// The filters of one request. Each reads only the members of a product that it is about.
pub(super) struct Filters<'a> {
    call: Call<'a>,
    request: &'a Value,
    standards: Vec<PerformanceStandard>,
}

impl<'a> Filters<'a> {
    pub fn of(call: Call<'a>, request: &'a Value) -> Result<Self> {
        let listed = request["filters"].list("required_performance_standards").iter();
        Ok(Filters {
            call,
            request,
            standards: listed.map(Wire::from_value).collect::<Result<_, _>>()?,
        })
    }

    /// Keeps the products that answer the request, each with the prices that do.
    pub fn retain(&self, products: Vec<Shared<Product>>) -> Result<Vec<Shared<Product>>> {
        let (mut kept, mut text) = (Vec::new(), Vec::new());
        for mut product in products {
            text.clear();
            product.write(&mut text);
            let Some(prices) = self.prices(parsed(&text)?.root()) else { continue };
            // A change copies the product.
            if prices.contains(&false) {
                keep(&mut product.pricing_options, prices);
            }
            kept.push(product);
        }
        Ok(kept)
    }

    /// The same for seeded products.
    pub fn retain_offers(&self, offers: Vec<Offer>) -> Result<Vec<Offer>> {
        let mut kept = Vec::new();
        for mut offer in offers {
            let Some(prices) = with_node(&offer.product, |own| self.prices(own))? else { continue };
            let mut options = offer.product.unlist("pricing_options");
            keep(&mut options, prices);
            offer.product.set("pricing_options", options);
            kept.push(offer);
        }
        Ok(kept)
    }

    /// Whether each of a product's prices answers the request, if the product does at any.
    fn prices(&self, product: Node<'_>) -> Option<Vec<bool>> {
        let filters = member(self.request, "filters").unwrap_or(&Value::Null);
        let reported = |key: &str| product.get("reporting_capabilities")?.get(key);
        let equal = |key: &str| !filters.has(key) || word(product, key) == filters.word(key);
        let shares = |key: &str| {
            !filters.has(key) || filters.list(key).iter().any(|one| has(product.get(key), one))
        };
        let within = |wanted: &[Value], had| wanted.iter().all(|one| has(had, one));
        let (vendors, currencies) =
            (filters.list("required_vendor_metrics"), filters.list("pricing_currencies"));
        let fits = equal("delivery_type")
            && equal("exclusivity")
            && ANY_OF.into_iter().all(shares)
            && within(filters.list("required_metrics"), reported("available_metrics"))
            && within(self.request.list("required_policies"), product.get("enforced_policies"))
            && (vendors.is_empty() || {
                let reporting = product.get("reporting_capabilities")?.to_value();
                vendors.iter().all(|wanted| reports(&reporting, wanted))
            })
            && formats::pass_filters(|| only(product, &["format_options", "format_ids"]), filters)
            && (currencies.is_empty() || charges_are_payable(&only(product, &SIGNALS), currencies))
            && (self.standards.is_empty()
                || terms::guarantees(self.call, &product.to_value(), &self.standards));
        let options = product.get("pricing_options").filter(|_| fits)?.items();
        Some(options.map(|option| prices(option, filters)).collect::<Vec<_>>())
            .filter(|prices| prices.contains(&true))
    }
}

fn keep<T>(items: &mut Vec<T>, wanted: Vec<bool>) {
    let mut wanted = wanted.into_iter();
    items.retain(|_| wanted.next() == Some(true));
}

fn word<'a>(object: Node<'a>, key: &str) -> &'a str {
    object.get(key).and_then(Node::as_str).unwrap_or_default()
}

/// Whether a list of strings has `wanted`.
fn has(list: Option<Node<'_>>, wanted: &Value) -> bool {
    list.is_some_and(|list| list.items().any(|item| item.as_str() == wanted.as_str()))
}

fn only(object: Node<'_>, keys: &[&str]) -> Value {
    let kept = object.entries().filter(|(key, _)| keys.contains(key));
    kept.map(|(key, value)| (key, value.to_value())).collect()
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

fn prices(option: Node<'_>, filters: &Value) -> bool {
    let amount = |key: &str| option.get(key).and_then(Node::as_f64);
    let structure = match word(option, "pricing_model") {
        "revenue_share" => "contingent",
        _ if amount("fixed_price").is_some() => "fixed",
        _ => "auction",
    };
    let among = |key: &str, value: &str| {
        !filters.has(key) || filters.list(key).iter().any(|item| item == value)
    };
    let currency = word(option, "currency");
    let range = member(filters, "budget_range").filter(|range| range.word("currency") == currency);
    member(filters, "is_fixed_price")
        .and_then(Value::as_bool)
        .is_none_or(|fixed| structure == if fixed { "fixed" } else { "auction" })
        && among("pricing_structures", structure)
        && among("pricing_currencies", currency)
        && range
            .and_then(|range| range.amount("max"))
            .is_none_or(|most| amount("min_spend_per_package") <= Some(most))
}

/// Whether each signal that comes with the product is free, or priced in one of `currencies`.
fn charges_are_payable(product: &Value, currencies: &[Value]) -> bool {
    let payable = |signal: &Value| {
        let prices = signal.list("pricing_options");
        prices.is_empty() || prices.iter().any(|price| currencies.contains(&price["currency"]))
    };
    let mut signals = product.list("signal_targeting_options").iter();
    match product["signal_targeting_rules"].word("selection_mode") {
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
