//! `list_products`, and the compact tools' other reads of the handler's products.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::listed;
use super::mapping::{self, Places};
use crate::server::Call;
use crate::server::rules::Flow;
use crate::server::rules::sales::catalog;
use crate::server::rules::values::{Object, typed};
use crate::services::paging::Pager;
use crate::types::json::Doc;
use crate::types::tools::{GetProducts, ListProducts};
use crate::types::{ErrorCode, PaginationRequest, Product, Shared, Tool, Wire};
use crate::{Error, Result};

/// A page size that no buyer can ask for. It marks the SDK's own reads.
const EVERYTHING: i64 = i32::MAX as i64;

const PLACES: Places = &[
    ("/filters", "/criteria/offer_filters"),
    ("/property_list", "/criteria/offer_filters/property_list"),
    ("/required_policies", "/criteria/policy_ids"),
    ("/targeting_overlay", "/criteria/targeting_overlay"),
    ("/required_", "/criteria/required_"),
];

pub(super) fn option<'v>(product: &'v Value, id: &str) -> Option<&'v Value> {
    product.list("pricing_options").iter().find(|option| option["pricing_option_id"] == id)
}

/// Whether this call of `get_products` is one of the SDK's own.
pub(super) fn is_own(call: Call<'_>) -> bool {
    call.input.get("pagination").and_then(|page| page.get("max_results")?.as_i64())
        == Some(EVERYTHING)
}

/// An answer of `get_products`.
pub(super) struct Found {
    pub products: Vec<Shared<Product>>,
    /// Its other members.
    pub rest: Value,
}

/// The whole answer of `get_products` to `query`, through its rules and all of the handler's pages.
async fn read(call: Call<'_>, mut query: Value) -> Result<Found> {
    for member in ["account", "brand"] {
        query.set(member, call.input.get(member).map(|node| node.to_value()));
    }
    let mut request = mapping::request_of::<GetProducts>(call, &query)?;
    let (mut whole, mut products, mut seen) = (Value::Null, Vec::new(), HashSet::new());
    query.set("pagination", json!({ "max_results": EVERYTHING }));
    loop {
        // The rules read the page size from the input, and the handler gets the request without it.
        let input = query.to_vec();
        let doc = Doc::parse(&input).map_err(Error::internal)?;
        let inner = Call { tool: GetProducts::INFO, input: doc.root(), ..call };
        let mut page =
            Flow::<GetProducts>::of(inner.run(Box::new(request.clone())).await?)?.done()?;
        products.extend(page.products.take().unwrap_or_default());
        let page = page.to_value();
        let cursor = page["pagination"]["cursor"]
            .as_str()
            .filter(|_| page["pagination"]["has_more"] == true);
        let cursor = cursor.map(str::to_owned).filter(|cursor| seen.insert(cursor.clone()));
        whole.fill(&page);
        let Some(cursor) = cursor else { break };
        query["pagination"].set("cursor", cursor.as_str());
        request.pagination = Some(Box::new(PaginationRequest::new().cursor(cursor)));
    }
    Ok(Found { products, rest: whole })
}

/// The answer of `get_products` to a compact request's `criteria`, and to its brief if it has one.
pub(super) async fn select(call: Call<'_>, criteria: &Value, brief: Option<&str>) -> Result<Found> {
    mapping::refuse(criteria, "/criteria", &["outcome_target", "catalog"])?;
    mapping::refuse(
        &criteria["offer_filters"],
        "/criteria/offer_filters",
        &["availability_horizon"],
    )?;
    let mut query = criteria.except(&["product_ids", "offer_filters", "policy_ids"]);
    query.patch(&json!({
        "buying_mode": if brief.is_some() { "brief" } else { "wholesale" },
        "brief": brief,
        "filters": criteria.get("offer_filters").map(|filters| filters.except(&["property_list"])),
        "property_list": criteria["offer_filters"]["property_list"],
        "required_policies": criteria["policy_ids"],
    }));
    let mut found = read(call, query).await.map_err(|error| mapping::relocated(error, PLACES))?;
    if criteria.has("product_ids") {
        let wanted: HashSet<_> =
            criteria.list("product_ids").iter().filter_map(Value::as_str).collect();
        found.products.retain(|product| {
            // A product that was configured for this targeting has its base's id and a suffix.
            let id = product.product_id.as_str();
            let base = id
                .rsplit_once('-')
                .filter(|_| product.is_custom == Some(true) && criteria.has("targeting_overlay"));
            wanted.contains(id) || base.is_some_and(|(base, _)| wanted.contains(base))
        });
    }
    Ok(found)
}

/// Those of the products `ids` that are on offer now.
pub(super) async fn current(call: Call<'_>, ids: &[&str]) -> Result<HashMap<String, Value>> {
    let mut missing: HashSet<&str> = ids.iter().copied().collect();
    let all = read(call, json!({ "buying_mode": "wholesale" })).await?.products;
    let wanted = all.iter().filter(|product| missing.remove(product.product_id.as_str()));
    let mut products: Vec<Value> = wanted.map(Wire::to_value).collect();
    if !missing.is_empty() {
        let configured = catalog::find(call, &missing.into_iter().collect::<Vec<_>>()).await?;
        products.extend(configured.into_values().map(|offer| offer.product));
    }
    Ok(products
        .into_iter()
        .map(|product| (product.word("product_id").to_owned(), product))
        .collect())
}

/// Products in the compact form, with only `fields` if there are any.
pub(super) fn canonical<'v>(
    products: impl IntoIterator<Item = &'v Value>,
    fields: &[Value],
) -> Result<Vec<Value>> {
    let mut shown: Vec<_> = fields.iter().filter_map(Value::as_str).collect();
    shown.extend(["product_id", "name", "ext"]);
    let convert = |product: &Value| {
        let mut compact = if fields.is_empty() { product.clone() } else { product.only(&shown) };
        // The compact form has no place for these, and a buyer must not be bound by terms unseen.
        let rest = product.only(&["cancellation_policy", "creative_policy", "format_ids"]);
        if rest.entries().next().is_some() {
            compact["ext"].set("adcp_product", rest);
        }
        mapping::narrowed("core/canonical-product.json", &compact).transpose()
    };
    products.into_iter().filter_map(convert).collect()
}

pub(super) async fn list(call: Call<'_>) -> Result<Flow<ListProducts>> {
    let request = call.input.to_value();
    let mut asked = PaginationRequest::new()
        .max_results(request["max_results"].as_f64().map_or(25, |size| size as i64));
    asked.cursor = request["cursor"].as_str().map(str::to_owned);
    let pager = Pager::start(call, Some(&mut asked))
        .map_err(|error| mapping::relocated(error, &[("/pagination", "")]))?;
    let Found { mut products, mut rest } = select(call, &request["criteria"], None).await?;
    let (feed_version, pricing_version) = listed::publish(call, &products).await?;

    let unchanged = request["if_feed_version"] == feed_version
        && request.get("if_pricing_version").is_none_or(|known| *known == pricing_version)
        && !request.list("fields").contains(&"forecast".into())
        && !request.has("cursor");
    let mut answer = json!({ "feed_version": feed_version, "pricing_version": pricing_version, "cache_scope": "account" });
    answer.set("outcome", if unchanged { "unchanged" } else { "listed" });
    if !unchanged {
        let page = pager.cut(&mut products, |product| product.product_id.as_str(), None);
        let products: Vec<Value> = products.iter().map(Wire::to_value).collect();
        answer.set("products", canonical(&products, request.list("fields"))?);
        answer.set("next_cursor", page.cursor);
        answer.set("incomplete", rest.unset("incomplete"));
    }
    match answer.has("incomplete") {
        true => mapping::output::<ListProducts>(&answer),
        false => typed(&answer),
    }
    .map(Flow::Done)
}

/// The refusal of a purchase whose offer is not, or no longer, the one that the buyer saw.
pub(super) fn stale(at: impl Into<String>, message: &str) -> Error {
    Error::new(ErrorCode::ProductExpired, message)
        .at(at)
        .suggestion("call list_products again, and buy from that answer")
}
