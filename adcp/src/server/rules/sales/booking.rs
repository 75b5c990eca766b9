//! A buy that the handler has made: completes its answer from the order, and enters it in the ledger.

use serde_json::{Map, Value};

use super::buy::{Buy, TERMS};
use super::catalog::Offer;
use super::ledger::Ledger;
use super::{actions, create, scenarios, targeting};
use crate::server::Call;
use crate::server::envelope::parsed;
use crate::server::rules::values::{Object, typed};
use crate::types::json::Node;
use crate::types::tools::{CreateMediaBuy, UpdateMediaBuy};
use crate::types::{CreateMediaBuySuccess, DateTime, Package, Targeting, Tool, Wire};
use crate::{Error, Result};

const NOTE: &str = "order";

/// What was [ordered], the offer of each package, and whether the answer was forced.
type Note = (String, Vec<Option<Offer>>, bool);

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

/// The other members of the answer that the row takes.
const STATED: [&str; 4] = ["media_buy_id", "confirmed_at", "creative_deadline", "packages"];

/// The members of the order that an answer does not take as they are.
const UNECHOED: [&str; 6] =
    ["packages", "total_budget", "context", "start_time", "end_time", "paused"];

/// The members of a requested package that a confirmed one does not take as they are.
const UNCOPIED: [&str; 7] = [
    "creatives",
    "audience_evidence_requirements",
    "audience_evidence_pins",
    "adcp_version",
    "adcp_major_version",
    "committed_metrics",
    "targeting_overlay",
];

/// Keeps what is ordered until the buy is made. A `forced` one will have no order upstream.
pub(super) fn expect(
    call: Call<'_>,
    request: Node<'_>,
    offers: &[Option<Offer>],
    forced: bool,
) -> Result<()> {
    let note = vec![ordered(request).into(), serde_json::to_value(offers)?, forced.into()];
    call.note_value(NOTE, note.into());
    Ok(())
}

/// What was ordered, as JSON text without anything secret.
fn ordered(request: Node<'_>) -> String {
    let mut text = String::with_capacity(request.raw().len()) + "{";
    let kept = |key: &str| TERMS.contains(&key) || UNECHOED.contains(&key);
    for (key, value) in request.entries().filter(|(key, value)| kept(key) && !value.is_null()) {
        text.extend([if text.len() > 1 { ",\"" } else { "\"" }, key, "\":"]);
        match (key, value.as_str()) {
            ("start_time", Some("asap")) => text.extend(["\"", DateTime::now().as_str(), "\""]),
            _ => text.push_str(value.raw()),
        }
    }
    text + "}"
}

pub(super) async fn after(
    mut answer: CreateMediaBuySuccess,
    call: Call<'_>,
) -> Result<CreateMediaBuySuccess> {
    let (order, offers, seeded) = match call.noted(NOTE)? {
        Some(noted) => noted,
        None => Box::pin(recall(call)).await?,
    };
    let order = parsed(order.as_bytes())?;
    let order = order.root();
    echo(call, &mut answer, order)?;

    let mut buy = Buy { row: Map::new().into(), seeded, ..Buy::default() };
    let status = answer.media_buy_status.as_ref().map(|status| status.as_str());
    buy.upstream.set("status", status);
    let given = answer.available_actions.as_ref();
    buy.upstream.set(
        "available_actions",
        given.map(|all| Value::from_iter(all.iter().map(Wire::to_value))),
    );
    buy.row.set("status", status);
    let asked = order.get("packages").into_iter().flat_map(Node::items);
    enter_packages(&mut buy, &mut answer.packages, asked, offers, answer.confirmed_at.value())?;
    enter(call, &mut buy, &answer, order)?;

    if answer.creative_deadline.is_none() {
        answer.creative_deadline = order.get("end_time").and_then(Node::as_str).map(Into::into);
    }
    if call.engine.registry.handles(UpdateMediaBuy::INFO) && answer.media_buy_status.is_some() {
        let (valid, available) = actions::listed(&buy);
        answer.valid_actions.get_or_insert(valid);
        if let (Some(available), None) = (available, &answer.available_actions) {
            answer.available_actions = Some(available.iter().map(typed).collect::<Result<_>>()?);
        }
    }
    if seeded {
        Box::pin(scenarios::list_as_seeded(call, &answer.media_buy_id)).await?;
    }
    Ok(answer)
}

/// The note of a request whose first outcome was lost. The buy is made, so if its products can no
/// longer be bought, it is entered as it was asked for.
async fn recall(call: Call<'_>) -> Result<Note> {
    let mut request = call.request::<CreateMediaBuy>()?;
    let offers = match create::agree(call, &mut request, call.input, None).await {
        Ok(agreed) => agreed.offers,
        Err(error) if error.is_transient() => return Err(error),
        Err(error) => {
            tracing::warn!(%error, "a settled buy is entered without its products' terms");
            return Ok((ordered(call.input), Vec::new(), false));
        }
    };
    Ok((ordered(parsed(&request.to_vec())?.root()), offers, false))
}

/// Stages the buy's record, whose row also takes what the answer and the order say of it.
fn enter(
    call: Call<'_>,
    buy: &mut Buy,
    answer: &CreateMediaBuySuccess,
    order: Node<'_>,
) -> Result<()> {
    let mut text = Vec::with_capacity(1024);
    answer.write(&mut text);
    let stated = parsed(&text)?;
    let is_stated = |key: &&str| STATED.contains(key) || ECHOED.contains(key);
    let stated = stated.root().entries().filter(|(key, _)| is_stated(key));
    let asked = order.entries().filter(|(key, _)| UNECHOED.contains(key) && !is_stated(key));
    let record = buy.first_record(
        (call.scope().caller.name(), answer.revision.unwrap_or(1)),
        stated.chain(asked),
    )?;
    let writes = Ledger::of(call).writes(&answer.media_buy_id, &answer.packages, record)?;
    writes.into_iter().for_each(|write| call.stage(write));
    Ok(())
}

/// Gives the answer the terms of the order that the handler did not state.
fn echo(call: Call<'_>, answer: &mut CreateMediaBuySuccess, order: Node<'_>) -> Result<()> {
    answer.complete(order, &UNECHOED).map_err(Error::internal)?;
    let total = |member| order.get("total_budget")?.get(member);
    answer.total_budget = answer.total_budget.or_else(|| total("amount")?.as_f64());
    answer.currency = answer.currency.take().or_else(|| Some(total("currency")?.as_str()?.into()));
    answer.revision = answer.revision.max(Some(1));
    let mut packages = order.get("packages").into_iter().flat_map(Node::items);
    let capped = answer.daily_budget_cap.is_some()
        || packages.any(|package| package.get("daily_budget_cap").is_some());
    if capped && answer.budget_cap_timezone.is_none() {
        let zone = call.engine.registry.capability("/media_buy/budget_capping/fixed_timezone");
        answer.budget_cap_timezone = zone.and_then(Value::as_str).map(Into::into);
    }
    Ok(())
}

/// Completes each of the handler's new packages from the request's package in the same position,
/// and notes in the buy what it was bought from.
pub(super) fn enter_packages<'a>(
    buy: &mut Buy,
    made: &mut [Package],
    asked: impl Iterator<Item = Node<'a>>,
    offers: Vec<Option<Offer>>,
    confirmed: Option<&DateTime>,
) -> Result<()> {
    let offers = offers.into_iter().chain(std::iter::repeat(None));
    for ((package, asked), offer) in made.iter_mut().zip(asked).zip(offers) {
        let product = asked.get("product_id").and_then(Node::as_str);
        if package.product_id.as_deref().is_none_or(|own| Some(own) == product) {
            complete(package, asked, offer.as_ref(), confirmed)?;
            buy.offers.extend(offer.map(|offer| (package.package_id.to_string(), offer)));
        }
    }
    Ok(())
}

fn complete(
    package: &mut Package,
    asked: Node<'_>,
    offer: Option<&Offer>,
    confirmed: Option<&DateTime>,
) -> Result<()> {
    // The buyer may know the product by another id than the handler does.
    if let Some(offer) = offer {
        package.product_id = Some(offer.id().into());
    }
    if package.extra.contains_key("creatives") {
        package.extra.shift_remove("creatives");
    }
    package.complete(asked, &UNCOPIED).map_err(Error::internal)?;
    if let (Some(metrics), Some(at), None) =
        (asked.get("committed_metrics"), confirmed, &package.committed_metrics)
    {
        let stamp = |metric: Node<'_>| {
            let mut metric = metric.to_value();
            metric.set("committed_at", at.as_str());
            typed(&metric)
        };
        package.committed_metrics = Some(metrics.items().map(stamp).collect::<Result<_>>()?);
    }
    let Some(overlay) = asked.get("targeting_overlay") else { return Ok(()) };
    if package.targeting_overlay.is_none() && overlay.entries().any(|(_, set)| !set.is_null()) {
        let kept = package.targeting_overlay.insert(Box::new(Targeting::new()));
        kept.complete(overlay, &[]).map_err(Error::internal)?;
    }
    if let (Some(offer), Some(demographics), None) =
        (offer, overlay.get("demographics"), &package.targeting_resolution)
        && let Some(resolution) = targeting::resolution(&offer.product, &demographics.to_value())
    {
        package.targeting_resolution = Some(Box::new(typed(&resolution)?));
    }
    Ok(())
}
