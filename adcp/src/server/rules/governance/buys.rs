//! The execution check of a buy, and of a change that commits more.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{is_aware, no_context};
use crate::server::Call;
use crate::server::rules::Rules;
use crate::server::rules::accounts::Registered;
use crate::server::rules::peer::Peer;
use crate::server::rules::sales::catalog::Offer;
use crate::server::rules::sales::{Buy, change};
use crate::server::rules::values::{Object, now, number, typed};
use crate::store::Table;
use crate::types::tools::{CreateMediaBuy, UpdateMediaBuy};
use crate::types::{
    CreateMediaBuyRequest, CreateMediaBuySuccess, ErrorCode, Tool, UpdateMediaBuySuccess, Wire,
};
use crate::wire::Version;
use crate::wire::destination::Refusal;
use crate::wire::signing::Legacy;
use crate::{Error, Result};

const NOTE: &str = "governance_approval";

/// The members of a buy that its planned delivery repeats.
const PLANNED: [&str; 8] = [
    "media_buy_id",
    "start_time",
    "end_time",
    "daily_budget_cap",
    "budget_cap_timezone",
    "budget_allocation",
    "pacing",
    "bidding",
];

/// The members of an update that never commit more, whatever their values.
const HARMLESS: [&str; 18] = [
    "adcp_version",
    "adcp_major_version",
    "idempotency_key",
    "context",
    "context_id",
    "ext",
    "governance_context",
    "push_notification_config",
    "reporting_webhook",
    "account",
    "media_buy_id",
    "package_id",
    "revision",
    "name",
    "canceled",
    "cancellation_reason",
    "creatives",
    "creative_assignments",
];

pub(super) fn install(rules: &mut Rules) {
    if rules.handles(CreateMediaBuy::INFO) {
        rules.declare(json!({ "media_buy": { "governance_aware": true } }));
    }
    rules.after::<CreateMediaBuy>(|mut answer: CreateMediaBuySuccess, call| {
        Box::pin(async move {
            if let Some(planned) = keep(call, &answer.media_buy_id)? {
                answer.planned_delivery.get_or_insert(Box::new(typed(&planned)?));
            }
            Ok(answer)
        })
    });
    rules.after::<UpdateMediaBuy>(|answer: UpdateMediaBuySuccess, call| {
        Box::pin(async move { keep(call, &answer.media_buy_id).map(|_| answer) })
    });
}

/// The latest `governance_context` of each buy, with its `plan_id` if the buyer gave one.
fn approvals(call: Call<'_>) -> Table<'_, Value> {
    call.of_account("governance_approval")
}

/// Stores this request's approval with the buy, and gives the delivery that was approved.
fn keep(call: Call<'_>, buy: &str) -> Result<Option<Value>> {
    let Some((binding, planned)) = call.noted::<(Value, Value)>(NOTE)? else { return Ok(None) };
    call.stage(approvals(call).write(buy, &binding)?);
    Ok(Some(planned))
}

/// The account's governance agent, if it is to be asked.
async fn agent_of(call: Call<'_>) -> Result<Option<Value>> {
    if !is_aware(&call.engine.registry) {
        return Ok(None);
    }
    let Some(agent) = Registered::of(call).await?.and_then(|account| account.governance) else {
        return Ok(None);
    };
    if call.mode() == crate::mode::Mode::Mock
        && !call.engine.outbox.destinations().contacts(call.mode(), agent.word("url"))
    {
        tracing::info!(
            "the account's governance agent is not contacted: {}",
            Refusal::NotContacted
        );
        return Ok(None);
    }
    Ok(Some(agent))
}

/// Asks about a new buy whose packages have been checked against `offers`.
pub(crate) async fn purchase(
    call: Call<'_>,
    request: &CreateMediaBuyRequest,
    offers: &[Option<Offer>],
) -> Result<()> {
    let Some(agent) = agent_of(call).await? else { return Ok(()) };
    let request = &request.to_value();
    let total = &request["total_budget"];
    let planned =
        planned(request, total.amount("amount"), &total["currency"], offers.iter().flatten())?;
    let check = json!({ "phase": "purchase", "planned_delivery": planned });
    let binding = request.only(&["governance_context", "plan_id"]);
    Box::pin(consult(call, &agent, binding, check, request)).await
}

/// Asks about a change, unless all of it lessens the commitment. So a buyer can pause, cut or
/// cancel while its agent is down.
pub(crate) async fn modification(
    call: Call<'_>,
    buy: &Buy,
    asked: &Value,
    offers: &[Option<Offer>],
) -> Result<()> {
    if !is_aware(&call.engine.registry) {
        return Ok(());
    }
    let raised = commits_more(buy, asked);
    let Some(agent) = agent_of(call).await?.filter(|_| !raised.is_empty()) else { return Ok(()) };
    let mut changed = buy.clone();
    change::apply(&mut changed, asked, false);
    asked
        .list("new_packages")
        .iter()
        .for_each(|package| changed.row.append("packages", package.clone()));
    let total = |buy: &Buy| {
        buy.row.amount("total_budget").into_iter().chain(buy.allocated().as_f64()).reduce(f64::max)
    };
    let (currency, offers) =
        (&buy.row["currency"], buy.offers.values().chain(offers.iter().flatten()));
    let more =
        total(&changed).zip(total(buy)).map(|(after, before)| number((after - before).max(0.0)));
    let check = json!({
        "phase": "modification",
        "planned_delivery": planned(&changed.row, total(&changed), currency, offers)?,
        "execution_commitment": { "amount": more, "currency": currency },
        "modification_summary": format!("Changes {}.", Vec::from_iter(raised).join(", ")),
    });
    // From 3.2 each commitment needs an approval of its own. Before, the buy's stands for it.
    let mut binding = asked.only(&["governance_context"]);
    if call.scope().version < Version::new(3, 2) {
        binding.fill(&approvals(call).get(buy.id()).await?.unwrap_or_default());
    }
    consult(call, &agent, binding, check, asked).await
}

/// The members of a change that may commit more. One that is not known to be harmless counts.
fn commits_more<'a>(buy: &Buy, asked: &'a Value) -> BTreeSet<&'a str> {
    let packages = buy.packages_by_id();
    let updates = asked.list("packages").iter();
    let parts = updates.map(|update| {
        (update, packages.get(update.word("package_id")).copied().unwrap_or(&Value::Null))
    });
    let mut raised = BTreeSet::new();
    for (part, was) in parts.chain([(asked, &buy.row)]) {
        let lowers = |new: Option<f64>, name: &str| {
            new.is_some_and(|new| was.amount(name).is_none_or(|old| new <= old))
        };
        let dates =
            |name: &str| part.instant(name).zip(was.instant(name).or(buy.row.instant(name)));
        let harmless = |name: &str, value: &Value| match name {
            "packages" => true,
            "paused" => *value == true || (was["paused"] != true && was["status"] != "paused"),
            "budget" | "daily_budget_cap" => lowers(value.as_f64(), name),
            "impressions" => was.has(name) && lowers(value.as_f64(), name),
            "total_budget" => lowers(value.amount("amount"), name),
            "start_time" => dates(name).is_some_and(|(new, old)| new >= old),
            "end_time" => dates(name).is_some_and(|(new, old)| new <= old),
            _ => HARMLESS.contains(&name) || was[name] == *value,
        };
        raised.extend(
            part.entries()
                .filter(|(name, value)| !harmless(name, value))
                .map(|(name, _)| name.as_str()),
        );
    }
    raised
}

/// What the seller would run for `buy`, which is a request or a row of the ledger.
fn planned<'a>(
    buy: &Value,
    total: Option<f64>,
    currency: &Value,
    offers: impl Iterator<Item = &'a Offer>,
) -> Result<Value> {
    let (Some(total), true) = (total, currency.is_string()) else {
        return Err(Error::invalid(
            "/total_budget",
            "a governed buy needs its total budget and currency",
        ));
    };
    let mut planned = buy.only(&PLANNED);
    planned.patch(&json!({ "total_budget": number(total), "currency": currency }));
    if planned["start_time"] == "asap" {
        planned.set("start_time", now());
    }
    let channels =
        offers.flat_map(|offer| offer.product.list("channels")).filter_map(Value::as_str);
    let channels: BTreeSet<&str> = channels.collect();
    planned.set("channels", (!channels.is_empty()).then(|| json!(channels)));
    let running = || buy.list("packages").iter().filter(|package| package["canceled"] != true);
    for (name, member) in [("countries", "geo_countries"), ("regions", "geo_regions")] {
        // A package with no such targeting runs anywhere, so no list would be true of the buy.
        let lists = || running().map(|package| package["targeting_overlay"].list(member));
        let places: BTreeSet<&str> = lists().flatten().filter_map(Value::as_str).collect();
        if !places.is_empty() && lists().all(|list| !list.is_empty()) {
            planned["geo"][name] = json!(places);
        }
    }
    Ok(planned)
}

/// Succeeds only on the agent's approval. `binding` ties the check to the buyer's plan.
async fn consult(
    call: Call<'_>,
    agent: &Value,
    mut binding: Value,
    mut check: Value,
    request: &Value,
) -> Result<()> {
    let by_plan = call.scope().version < Version::new(3, 2) && binding.has("plan_id");
    if !binding.has("governance_context") && !by_plan {
        return Err(no_context());
    }
    check.fill(&binding);
    check.fill(&request.only(&["invoice_recipient"]));
    check.get_mut("invoice_recipient").and_then(|entity| entity.unset("bank"));
    check.set("caller", call.engine.agent_url()?);
    let unavailable = |cause: &dyn std::fmt::Display| {
        Error::new(
            ErrorCode::GovernanceUnavailable,
            "the account's governance agent gave no decision",
        )
        .cause(cause)
    };
    let credentials =
        Legacy::from_block(&agent["authentication"]).map_err(|why| unavailable(&why))?;
    let peer = Peer {
        destinations: call.engine.outbox.destinations(),
        url: agent.word("url"),
        authorize: &|headers, body| credentials.sign(headers, body),
    };
    let answer =
        peer.call(call, "check_governance", &check).await.map_err(|why| unavailable(&why))?;

    // 3.0 gives the verdict as the status.
    match answer["verdict"].as_str().unwrap_or(answer.word("status")) {
        "approved" if answer.instant("expires_at").is_some_and(|end| end < Timestamp::now()) => {
            Err(unavailable(&"its approval has expired"))
        }
        "approved" => {
            binding.patch(&answer.only(&["governance_context"]));
            call.note(NOTE, &(binding, &check["planned_delivery"]))
        }
        "denied" | "conditions" => {
            let why: String = answer.word("explanation").chars().take(500).collect();
            Err(Error::new(
                ErrorCode::GovernanceDenied,
                format!("the account's governance agent refused: {why}"),
            )
            .details(answer.only(&["check_id", "findings", "conditions"])))
        }
        _ if answer["adcp_error"]["code"] == "PERMISSION_DENIED" => Err(no_context()),
        _ => Err(unavailable(&format!(
            "it answered {:.64}",
            answer["adcp_error"]["code"].to_string()
        ))),
    }
}
