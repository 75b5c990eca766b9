//! `update_media_buy`: the state machine, the revision, and the ledger's copy of the change.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::booking::{ECHOED, enter_packages};
use super::buy::{Buy, positions};
use super::catalog::Offer;
use super::flight::Flight;
use super::ledger::Ledger;
use super::{actions, change, purchase, reading, status, targeting, trafficking};
use crate::platform::Step;
use crate::server::Call;
use crate::server::compat::with_node;
use crate::server::envelope::parsed;
use crate::server::rules::values::{Object, typed};
use crate::server::rules::{Flow, Next, governance, terms};
use crate::server::updates::CONFIRMED_AT_ONCE;
use crate::types::json::Node;
use crate::types::tools::{GetMediaBuys, UpdateMediaBuy};
use crate::types::{
    DateTime, ErrorCode, Package, Tool, UpdateMediaBuyRequest, UpdateMediaBuySuccess, Wire,
};
use crate::{Error, Result, store};

const NOTE: &str = "change";

pub(super) fn not_found() -> Error {
    Error::new(ErrorCode::MediaBuyNotFound, "no such media buy").at("/media_buy_id")
}

/// Whether the buy's status, packages and available actions allow `change`.
pub(super) fn permits(buy: &Buy, change: &Value) -> Result<()> {
    let now = buy.status();
    if now == "canceled" && change.has("canceled") {
        return Err(
            Error::new(ErrorCode::NotCancellable, "the buy is already canceled").at("/canceled")
        );
    } else if status::is_terminal(now) {
        let error =
            Error::new(ErrorCode::InvalidState, format!("the buy is {now}, and cannot change"));
        return Err(error.details(json!({ "status": now })));
    }
    let (packages, mut named) = (buy.packages_by_id(), std::collections::HashSet::new());
    for (index, update) in change.list("packages").iter().enumerate() {
        let id = update.word("package_id");
        let open = match packages.get(id) {
            None => Err(Error::new(ErrorCode::PackageNotFound, "the buy has no such package")),
            Some(_) if !named.insert(id) => {
                Err(Error::new(ErrorCode::InvalidRequest, "this package is named twice"))
            }
            Some(package) => is_open(buy, package, update),
        };
        open.map_err(|error| error.at(format!("/packages/{index}/package_id")))?;
    }
    actions::check(buy, change)
}

/// Whether one of the buy's packages can still take `update`.
pub(super) fn is_open(buy: &Buy, package: &Value, update: &Value) -> Result<()> {
    let deadline = package.instant("creative_deadline").or(buy.row.instant("creative_deadline"));
    let late = (update.has("creatives") || update.has("creative_assignments"))
        && deadline.is_some_and(|end| end < Timestamp::now());
    let (code, fault) = match package["canceled"] == true {
        true if update.has("canceled") => {
            (ErrorCode::NotCancellable, "the package is already canceled")
        }
        true => (ErrorCode::InvalidState, "the package is canceled"),
        false if late => {
            (ErrorCode::CreativeDeadlineExceeded, "the package's creative deadline has passed")
        }
        false => return Ok(()),
    };
    Err(Error::new(code, fault))
}

/// Takes the buy for one change, if no other has it and it is still at `revision`.
/// The lock of a process that has died lapses when its handler would have timed out.
pub(super) async fn lock(call: Call<'_>, buy: &Buy, revision: Option<i64>) -> Result<Buy> {
    let take = |stored: &mut Buy| {
        if stored.locked_until > store::now()
            || revision.is_some_and(|read| read != stored.revision())
        {
            let error = Error::new(ErrorCode::Conflict, "another change to the buy came first");
            return Err(error
                .suggestion("read the buy again, and send the change with a new idempotency_key"));
        }
        stored.locked_until = store::now() + call.engine.limits.in_flight_millis();
        Ok(())
    };
    Ledger::of(call).update(buy, take).await
}

/// Lets go of a [locked](lock) buy. A change that is `submitted` is a new revision, so that none is made over it unseen.
pub(super) async fn unlock(call: Call<'_>, locked: &Buy, submitted: bool) {
    let release = |stored: &mut Buy| {
        if stored.locked_until == locked.locked_until {
            stored.locked_until = 0;
        }
        if submitted {
            stored.revise(call.scope().caller.name(), "change_submitted");
        }
        Ok(())
    };
    // The lock lapses by itself, and the handler's outcome matters more.
    if let Err(error) = Ledger::of(call).update(locked, release).await {
        tracing::warn!(%error, "a media buy stays locked for a while");
    }
}

fn check_revision(buy: &Buy, change: &Value) -> Result<()> {
    match change["revision"].as_i64() {
        Some(expected) if expected != buy.revision() => Err(Error::new(ErrorCode::Conflict, "the buy has changed since that revision")
            .at("/revision")
            .suggestion("read the buy again, and send the change with its present revision and a new idempotency_key")
            .details(json!({ "resource_id": buy.id(), "expected_version": expected, "current_version": buy.revision() }))),
        _ => Ok(()),
    }
}

/// Checks each part of a change, and gives the offers of its new packages.
async fn check(call: Call<'_>, buy: &Buy, change: &mut Value) -> Result<Vec<Option<Offer>>> {
    let dates = Flight::of(&change::moved_dates(&buy.row, change));
    let flight = dates.or(Flight::of(&buy.row));
    dates.check(flight, Flight::default(), "")?;
    let text = change.to_vec();
    let asked = parsed(&text)?;
    let asked = asked.root();
    // Where the products list their actions, those say which controls there are.
    let listed = actions::available(buy).is_some();
    if !listed {
        purchase::check_controls(call, asked, "")?;
    }
    let packages = buy.packages_by_id();
    let parts = asked.get("packages").into_iter().flat_map(Node::items).collect::<Vec<_>>();
    for (index, update) in change.list("packages").iter().enumerate() {
        let (at, id) = (format!("/packages/{index}"), update.word("package_id"));
        let Some(was) = packages.get(id) else { continue };
        terms::keep(was, update, &at)?;
        let mut changed = (*was).clone();
        change::apply_to_package(&mut changed, update);
        Flight::of(&change::moved_dates(was, update)).check(Flight::of(&changed), flight, &at)?;
        if !listed {
            purchase::check_controls(call, parts[index], &at)?;
        }
        if let Some(offer) = buy.offers.get(id) {
            purchase::check_terms(offer, update, &changed["targeting_overlay"], &at)?;
            let keywords =
                changed["targeting_overlay"].only(&["keyword_targets", "negative_keywords"]);
            targeting::check(&offer.product, &Value::Null, &keywords, &at)?;
        }
        trafficking::check(call, update, was, buy.offers.get(id), &at).await?;
    }
    let mut currency = buy.row["currency"].clone();
    let admitted =
        purchase::admit(call, asked, "new_packages", Some(flight), &mut currency).await?;
    for (index, package) in admitted.rewritten {
        change["new_packages"][index] = package;
    }
    Ok(admitted.offers)
}

pub(super) async fn before(
    request: UpdateMediaBuyRequest,
    next: Next<'_, UpdateMediaBuy>,
) -> Result<Flow<UpdateMediaBuy>> {
    let call = next.call;
    let buy = match reading::current(call, &request.media_buy_id).await? {
        Some(buy) => buy,
        None if call.engine.registry.handles(GetMediaBuys::INFO) => return Err(not_found()),
        None => {
            trafficking::verify(call, &request.to_value()).await?;
            return next.run(request).await;
        }
    };
    let mut change = request.to_value();
    let warnings = change::give_cancellation_precedence(&mut change);
    if !status::is_terminal(buy.status()) {
        check_revision(&buy, &change)?;
    }
    permits(&buy, &change)?;
    change::settle_budgets(&buy, &mut change)?;
    let offers = check(call, &buy, &mut change).await?;
    governance::buys::modification(call, &buy, &change, &offers).await?;
    terms::cancellation::price(call, &buy, &mut change).await?;
    trafficking::verify(call, &change).await?;
    trafficking::upload(call, &mut change, "packages").await?;
    trafficking::upload(call, &mut change, "new_packages").await?;
    call.note(NOTE, &(change::kept(&change), offers, warnings))?;
    let request = typed(&change)?;
    let locked = lock(call, &buy, Some(buy.revision())).await?;
    let flow = next.run(request).await;
    unlock(call, &locked, matches!(&flow, Ok(Flow::Waiting(Step::Deferred(_))))).await;
    flow
}

/// Innermost, so that the change to a seeded buy is still entered.
pub(super) async fn of_seeded(
    request: UpdateMediaBuyRequest,
    next: Next<'_, UpdateMediaBuy>,
) -> Result<Flow<UpdateMediaBuy>> {
    let id = request.media_buy_id.clone();
    match next.run(request).await {
        Err(error) if next.call.mode().is_test() => match Ledger::of(next.call).get(&id).await? {
            Some(buy) => tolerate_seeded(&buy, Err(error)),
            None => Err(error),
        },
        flow => flow,
    }
}

/// The upstream does not know a seeded buy, so that one error of the handler's is set aside.
pub(super) fn tolerate_seeded(
    buy: &Buy,
    flow: Result<Flow<UpdateMediaBuy>>,
) -> Result<Flow<UpdateMediaBuy>> {
    match flow {
        Err(error)
            if buy.seeded
                && (error.code().as_str().ends_with("NOT_FOUND")
                    || error.upstream_status() == Some(404)) =>
        {
            Ok(Flow::Done(UpdateMediaBuySuccess::new(buy.id(), 1)))
        }
        flow => flow,
    }
}

pub(super) async fn after(
    answer: UpdateMediaBuySuccess,
    call: Call<'_>,
) -> Result<UpdateMediaBuySuccess> {
    let Some(known) = Ledger::of(call).get(&answer.media_buy_id).await? else { return Ok(answer) };
    let noted: Option<(Value, Vec<Option<Offer>>, Vec<Value>)> = call.noted(NOTE)?;
    let (change, offers, warnings) =
        noted.unwrap_or_else(|| (change::kept(&call.input.to_value()), Vec::new(), Vec::new()));
    let mut answer = answer.to_value();
    let buy = record(call, &known, &change, &offers, &answer, true).await?;
    let (before, packages) = (known.packages_by_id(), buy.packages_by_id());
    let named = change
        .list("packages")
        .iter()
        .filter_map(|update| packages.get(update.word("package_id")).copied());
    let added =
        buy.packages().iter().filter(|package| !before.contains_key(package.word("package_id")));
    answer.set("affected_packages", named.chain(added).cloned().collect::<Vec<_>>());
    answer.unset(CONFIRMED_AT_ONCE);
    answer.patch(&buy.row.only(&ECHOED));
    answer.set("media_buy_status", buy.row["status"].clone());
    answer.fill(&actions::members(&buy));
    warnings.into_iter().for_each(|warning| answer.append("warnings", warning));
    typed(&answer)
}

/// Enters a change that the handler has made: what was asked, then what the upstream now shows, then the handler's `answer`.
pub(super) async fn record(
    call: Call<'_>,
    known: &Buy,
    change: &Value,
    offers: &[Option<Offer>],
    answer: &Value,
    revises: bool,
) -> Result<Buy> {
    // The change is made, so a failure to read it back must not fail the call.
    let listed = reading::listed(call, known.id()).await.unwrap_or_else(|error| {
        tracing::warn!(%error, "a changed media buy could not be read back");
        None
    });
    let ahead = known.seeded || (call.mode().is_test() && answer[CONFIRMED_AT_ONCE] == true);
    if ahead {
        call.touched_overlay();
    }
    let enter = |buy: &mut Buy| {
        let (revision, places) = (buy.revision(), positions(buy.packages()));
        let (old, new): (Vec<_>, Vec<_>) = answer
            .list("affected_packages")
            .iter()
            .cloned()
            .partition(|package| places.contains_key(package.word("package_id")));
        buy.ahead |= ahead;
        add_packages(buy, &new, &change["new_packages"], offers)?;
        change::apply(buy, change, ahead || listed.is_none());
        if let Some(listed) = &listed {
            buy.follow(listed);
        }
        for package in old {
            buy.row["packages"][places[package.word("package_id")]]
                .patch(&package.except(&["product_id", "creatives"]));
        }
        buy.row.patch(&answer.only(&ECHOED));
        buy.upstream.patch(&answer.only(&["available_actions"]));
        if let Some(status) = answer["media_buy_status"].as_str() {
            buy.enter(status, "buyer");
        }
        let given = answer["revision"]
            .as_i64()
            .max(listed.as_ref().and_then(|listed| listed["revision"].as_i64()));
        buy.row.set("revision", given.max(Some(revision.saturating_add(revises.into()))));
        if revises {
            buy.log(call.scope().caller.name(), change::name(change));
        }
        Ok(())
    };
    Ledger::of(call).update(known, enter).await
}

/// Adds the packages that the handler has `made` of those that were `asked` for.
fn add_packages(
    buy: &mut Buy,
    made: &[Value],
    asked: &Value,
    offers: &[Option<Offer>],
) -> Result<()> {
    let mut made: Vec<Package> = made.iter().map(typed).collect::<Result<_>>()?;
    let confirmed = buy.row.has("confirmed_at").then(DateTime::now);
    with_node(asked, |asked| {
        enter_packages(buy, &mut made, asked.items(), offers.to_vec(), confirmed.as_ref())
    })??;
    made.iter().for_each(|package| buy.row.append("packages", package.to_value()));
    Ok(())
}
