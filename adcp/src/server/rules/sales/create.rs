//! `create_media_buy`: checks the order before the handler sees it, and enters the buy in the ledger.

use serde_json::{Map, Value, json};

use super::buy::{Buy, TERMS};
use super::catalog::Offer;
use super::fixtures::Fixtures;
use super::ledger::Ledger;
use super::{actions, arms, purchase, trafficking};
use crate::server::Call;
use crate::server::rules::values::{Object, into_members, now, number, typed};
use crate::server::rules::{Flow, Next, accounts, governance};
use crate::types::tools::{CreateMediaBuy, UpdateMediaBuy};
use crate::types::{CreateMediaBuyRequest, CreateMediaBuySuccess, ErrorCode, Tool, Wire};
use crate::{Error, Result};

const NOTE: &str = "order";
const FORCED: &str = "forced_order";

/// The members of the ledger's row that an answer to a create or an update repeats.
pub(super) const ECHOED: [&str; 10] = [
    "name",
    "revision",
    "currency",
    "total_budget",
    "pacing",
    "bidding",
    "daily_budget_cap",
    "budget_cap_timezone",
    "budget_allocation",
    "frequency_cap",
];

/// The other members of the handler's answer that the row takes.
const STATED: [&str; 3] = ["media_buy_id", "confirmed_at", "creative_deadline"];
/// Room for the members of a usual row.
const ROW_MEMBERS: usize = 14;

/// What was ordered, without anything secret.
fn ordered(request: &Value) -> Value {
    let mut order = request.only(&TERMS);
    order.absorb(into_members(request.only(&["packages", "total_budget", "context"])));
    if order.word("start_time") == "asap" {
        order.set("start_time", now());
    }
    order
}

pub(super) async fn before(
    request: CreateMediaBuyRequest,
    next: Next<'_, CreateMediaBuy>,
) -> Result<Flow<CreateMediaBuy>> {
    let (call, mut request) = (next.call, request.to_value());
    let flight = ordered(&request.only(&["start_time", "end_time"]));
    purchase::check_flight(&flight, &flight, &Value::Null, "")?;
    purchase::check_controls(call, &request, "")?;
    let mut currency = request["total_budget"]["currency"].clone();
    let offers =
        purchase::resolve(call, request.list_mut("packages"), "/packages", &mut currency).await?;
    for (index, (package, offer)) in request.list("packages").iter().zip(&offers).enumerate() {
        let at = format!("/packages/{index}");
        purchase::check_flight(package, package, &flight, &at)?;
        purchase::check_controls(call, package, &at)?;
        trafficking::check(call, package, &Value::Null, offer.as_ref(), &at).await?;
    }
    let sum = number(
        request.list("packages").iter().filter_map(|package| package.amount("budget")).sum(),
    );
    if sum.is_null() {
        return Err(Error::invalid("/packages", "the budgets are too large to add up"));
    }
    let fixed = request["budget_allocation"]["mode"] != "seller_optimized";
    if fixed
        && request["total_budget"].amount("amount").is_some_and(|total| Some(total) < sum.as_f64())
    {
        let message =
            format!("the packages' budgets add up to {sum}, which is more than the total");
        return Err(Error::new(ErrorCode::ValidationError, message).at("/total_budget/amount"));
    }
    if !currency.is_null() {
        request.fill(&json!({ "total_budget": { "amount": sum, "currency": currency } }));
    }
    accounts::check_currency(call, &currency)?;
    governance::buys::purchase(call, &request, &offers).await?;
    if let Some(fixtures) = Fixtures::of(call) {
        fixtures.spend().await?;
    }
    let forced = arms::forced(call).await?;
    if forced.is_none() {
        trafficking::upload(call, &mut request, "packages").await?;
    }
    call.note_value(NOTE, vec![ordered(&request), serde_json::to_value(offers)?].into());
    match forced {
        Some(forced) => call.note(FORCED, &true).map(|()| forced),
        None => next.run(typed(&request)?).await,
    }
}

pub(super) async fn after(
    answer: CreateMediaBuySuccess,
    call: Call<'_>,
) -> Result<CreateMediaBuySuccess> {
    let noted: Option<(Value, Vec<Option<Offer>>)> = call.noted(NOTE)?;
    let (mut order, offers) =
        noted.unwrap_or_else(|| (ordered(&call.input.to_value()), Vec::new()));
    let (mut answer, asked) = (answer.to_value(), order.unlist("packages"));
    let total = order.unset("total_budget").unwrap_or_default();
    let mut buy = Buy { row: Map::with_capacity(ROW_MEMBERS).into(), ..Buy::default() };
    let kept = |key: &str| ECHOED.contains(&key) || STATED.contains(&key);
    let stated = answer.entries().filter(|(key, _)| kept(key));
    buy.row.absorb(stated.map(|(key, value)| (key.as_str(), value.clone())));
    buy.row.absorb(into_members(order));
    buy.row.absorb([
        ("status", answer["media_buy_status"].clone()),
        ("currency", total["currency"].clone()),
        ("total_budget", total["amount"].clone()),
        ("created_at", now()),
    ]);
    buy.row.set("revision", buy.revision());
    if buy.row.has("daily_budget_cap")
        || asked.iter().any(|package| package.has("daily_budget_cap"))
    {
        let zone = call.engine.rules.capability("/media_buy/budget_capping/fixed_timezone");
        buy.row.fill(&json!({ "budget_cap_timezone": zone }));
    }
    buy.upstream = json!({ "status": answer["media_buy_status"] });
    buy.upstream.fill(&answer.only(&["available_actions"]));
    buy.row.set("packages", json!([]));
    enter_packages(&mut buy, answer.list_mut("packages"), &asked, &offers);
    buy.log(call.scope().caller.name(), "created");
    answer.patch(&buy.row.only(&ECHOED));
    answer.absorb([("creative_deadline", buy.row["end_time"].clone())]);
    if call.engine.rules.handles(UpdateMediaBuy::INFO) && answer.has("media_buy_status") {
        answer.absorb(into_members(actions::members(&buy)));
    }
    // A task that was completed from outside has no order upstream.
    buy.seeded = call.noted(FORCED)?.unwrap_or_default();
    if buy.seeded {
        super::scenarios::list_as_seeded(call, buy.id()).await?;
    }
    Ledger::of(call).writes(&buy)?.into_iter().for_each(|write| call.stage(write));
    typed(&answer)
}

/// Adds the handler's new packages to the buy, each completed from the request's package in the same position.
pub(super) fn enter_packages(
    buy: &mut Buy,
    made: &mut [Value],
    asked: &[Value],
    offers: &[Option<Offer>],
) {
    let confirmed = if buy.row.has("confirmed_at") && !buy.history.is_empty() {
        now()
    } else {
        buy.row["confirmed_at"].clone()
    };
    for (index, package) in made.iter_mut().enumerate() {
        let same_product = |asked: &&Value| {
            !package.has("product_id") || package["product_id"] == asked["product_id"]
        };
        if let Some(asked) = asked.get(index).filter(same_product) {
            let offer = offers.get(index).and_then(Option::as_ref);
            package.unset("product_id");
            package.unset("creatives");
            package.absorb(into_members(purchase::kept(asked, offer, &confirmed)));
            buy.offers
                .extend(offer.map(|offer| (package.word("package_id").to_owned(), offer.clone())));
        }
        buy.row.append("packages", package.clone());
    }
}
