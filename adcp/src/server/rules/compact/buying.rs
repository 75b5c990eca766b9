//! `buy_products`, as a `create_media_buy` at the listed terms.

use serde_json::{Value, json};

use super::mapping::{self, ENVELOPE, Places};
use super::plan::Plan;
use super::{control, feed, listed};
use crate::server::Call;
use crate::server::rules::Flow;
use crate::server::rules::values::{Object, now};
use crate::types::tools::{BuyProducts, CreateMediaBuy};
use crate::types::{BuyProductsSuccess, CreateMediaBuySuccess, ErrorCode, Wire};
use crate::{Error, Result};

const NOTE: &str = "listed_prices";
const PLACES: Places = &[("/packages", "/purchases"), ("/po_number", "/purchase_order_ref")];

/// The members that a buy's request and its commercial terms share.
const SHARED: [&str; 13] = [
    "advertiser_industry",
    "start_time",
    "end_time",
    "total_budget",
    "daily_budget_cap",
    "frequency_cap",
    "budget_cap_timezone",
    "budget_allocation",
    "pacing",
    "bidding",
    "invoice_recipient",
    "agency_estimate_number",
    "purchase_order_ref",
];

pub(super) async fn buy(call: Call<'_>) -> Result<Flow<BuyProducts>> {
    let request = call.input.to_value();
    let mut order = request.only(&SHARED);
    order.fill(&request.only(&ENVELOPE));
    order.fill(&request.only(&["name", "paused"]));
    order.set("brand", mapping::brand(&request));
    let reference = order.unset("purchase_order_ref");
    order.set("po_number", reference);
    for (index, purchase) in request.list("purchases").iter().enumerate() {
        mapping::refuse(purchase, &format!("/purchases/{index}"), &["catalog_ids"])?;
        order.append("packages", purchase.except(&["pricing"]));
    }
    let relocate = |error| mapping::relocated(error, PLACES);
    let order = mapping::request_of::<CreateMediaBuy>(call, &order).map_err(relocate)?;
    call.note(NOTE, &as_listed(call, &request).await?)?;
    call.delegate::<CreateMediaBuy, BuyProducts>(order).await.map_err(relocate)
}

/// The terms that each purchase inherits from its offer, which must be as the named feed listed it.
async fn as_listed(call: Call<'_>, request: &Value) -> Result<Vec<Value>> {
    let feed = listed::feeds(call).get(request.word("feed_version")).await?;
    let feed = feed
        .ok_or_else(|| feed::stale("/feed_version", "this feed version is unknown, or too old"))?;
    if request.has("pricing_version") && request["pricing_version"] != feed.pricing_version {
        return Err(feed::stale(
            "/pricing_version",
            "this is not the pricing version of that feed",
        ));
    }
    let purchases = request.list("purchases");
    let ids: Vec<_> = purchases.iter().map(|purchase| purchase.word("product_id")).collect();
    let products = feed::current(call, &ids).await?;
    let inherit = |(index, purchase): (usize, &Value)| {
        let (id, option) = (purchase.word("product_id"), purchase.word("pricing_option_id"));
        let at = |member| format!("/purchases/{index}/{member}");
        let unlisted = || {
            Error::new(ErrorCode::ProductNotFound, "that feed version has no such product")
                .at(at("product_id"))
        };
        let then = feed.offers.get(id).ok_or_else(unlisted)?.get(option);
        let then = then.ok_or_else(|| {
            Error::invalid(at("pricing_option_id"), "the product has no such pricing option")
        })?;
        let changed = || {
            feed::stale(
                at("product_id"),
                "the product's price or terms have changed since it was listed",
            )
        };
        let product = products.get(id).ok_or_else(changed)?;
        let option = feed::option(product, option).ok_or_else(changed)?;
        if listed::fingerprint(product, option)? != *then {
            return Err(changed());
        }
        let inherited = inherited(product, option)?;
        if purchase.has("pricing")
            && mapping::digest_of(&purchase["pricing"])?
                != mapping::digest_of(&inherited["pricing"])?
        {
            return Err(Error::invalid(at("pricing"), "this is not the listed price"));
        }
        Ok(inherited)
    };
    purchases.iter().enumerate().map(inherit).collect()
}

/// The members of a purchase that come from its product and price.
pub(super) fn inherited(product: &Value, option: &Value) -> Result<Value> {
    let pricing =
        mapping::narrowed("core/canonical-pricing-option.json", option)?.ok_or_else(|| {
            Error::new(
                ErrorCode::UnsupportedFeature,
                "this price can be bought only through create_media_buy",
            )
        })?;
    let mut purchase = json!({ "product_id": product["product_id"], "pricing_option_id": option["pricing_option_id"], "pricing": pricing });
    purchase.fill(&product.only(&["measurement_terms", "performance_standards"]));
    Ok(purchase)
}

/// The commercial terms of a buy that `request` asked for with `purchases`, and that was `made` so.
pub(super) fn terms(request: &Value, purchases: Vec<Value>, made: &Value) -> Result<Value> {
    let mut terms = request.only(&SHARED);
    terms.set("brand", mapping::brand(request));
    if let Some(recipient) = terms.get_mut("invoice_recipient") {
        recipient.unset("bank");
    }
    if made.has("total_budget") && made.has("currency") {
        terms.fill(&json!({ "total_budget": { "amount": made["total_budget"], "currency": made["currency"] } }));
    }
    let start = if request["start_time"] == "asap" { now() } else { request["start_time"].clone() };
    for (index, mut purchase) in purchases.into_iter().enumerate() {
        let agreed = [
            "budget",
            "start_time",
            "end_time",
            "targeting_overlay",
            "measurement_terms",
            "performance_standards",
        ];
        purchase.patch(&made["packages"][index].only(&agreed));
        purchase.fill(&json!({ "start_time": start, "end_time": request["end_time"] }));
        terms.append("purchases", purchase);
    }
    Ok(mapping::narrowed("media-buy/commercial-terms.json", &terms)?.unwrap_or(terms))
}

pub(super) async fn bought(
    made: CreateMediaBuySuccess,
    call: Call<'_>,
) -> Result<BuyProductsSuccess> {
    let (request, made) = (call.input.to_value(), made.to_value());
    let mut purchases = request.list("purchases").to_vec();
    let inherited: Vec<Value> = call.noted(NOTE)?.unwrap_or_default();
    purchases.iter_mut().zip(&inherited).for_each(|(purchase, inherited)| purchase.fill(inherited));
    let mut terms = terms(&request, purchases, &made)?;
    terms.patch(&json!({ "source_feed_version": request["feed_version"], "source_pricing_version": request["pricing_version"] }));
    let mut plan =
        Plan::draft(request["name"].as_str().unwrap_or("Direct purchase"), terms, Vec::new())?;
    plan.proposal.unset("expires_at");
    plan.proposal.set("opportunity_id", request["opportunity"]["opportunity_id"].clone());
    plan.bind(&made);
    commitment(call, plan, &made)
}

/// Records `plan` as the accepted one of the buy in `answer`, and gives the buyer's receipt.
pub(super) fn commitment(
    call: Call<'_>,
    mut plan: Plan,
    answer: &Value,
) -> Result<BuyProductsSuccess> {
    plan.accept(call, answer.word("media_buy_id"))?;
    let bound = plan.terms().list("purchases").iter().zip(&plan.packages).enumerate();
    let bindings = bound.map(|(index, (purchase, package))| {
        json!({ "purchase_index": index, "product_id": purchase["product_id"], "package_id": package })
    });
    let mut receipt = answer.only(&[
        "media_buy_id",
        "name",
        "revision",
        "media_buy_status",
        "confirmed_at",
        "warnings",
    ]);
    receipt.fill(&json!({
        "status": "completed",
        "accepted_proposal": plan.proposal,
        "purchase_bindings": bindings.collect::<Vec<_>>(),
        "available_actions": control::actions(answer, &call.engine.registry),
    }));
    mapping::output::<BuyProducts>(&receipt)
}
