//! `get_media_buys`: the upstream's buys, completed from the ledger.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Value, json};

use super::buy::{Buy, PASSING};
use super::ledger::Ledger;
use super::{actions, scenarios, status};
use crate::server::Call;
use crate::server::rules::library::{Entry, Library};
use crate::server::rules::values::{Object, typed};
use crate::server::rules::{Flow, Next};
use crate::services::paging::Pager;
use crate::types::tools::{GetMediaBuys, UpdateMediaBuy};
use crate::types::{
    ErrorCode, GetMediaBuysRequest, MediaBuyId, MediaBuyStatus, OneOrMany, Tool, Wire,
};
use crate::{Error, Result, store};

/// The handler's row for one buy, if it lists buys and has this one.
pub(super) async fn listed(call: Call<'_>, id: &str) -> Result<Option<Value>> {
    if !call.engine.registry.handles(GetMediaBuys::INFO) {
        return Ok(None);
    }
    let mut request = GetMediaBuysRequest::new().media_buy_ids([id]);
    request.account = super::named_account(call).map(Box::new);
    match call.adapter::<GetMediaBuys>(request).await {
        Ok(flow) => Ok(flow
            .done()?
            .media_buys
            .iter()
            .find(|buy| buy.media_buy_id == id)
            .map(Wire::to_value)),
        Err(error) if *error.code() == ErrorCode::MediaBuyNotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// A buy as it is now, by the upstream and the ledger.
pub(crate) async fn current(call: Call<'_>, id: &str) -> Result<Option<Buy>> {
    Ok(match (Ledger::of(call).get(id).await?, listed(call, id).await?) {
        (Some(known), Some(listed)) => Some(refresh(call, known, &listed).await?),
        (None, Some(listed)) => Some(Buy::adopted(&listed)),
        (known, None) => known,
    })
}

/// Brings the ledger up to the handler's row. What the seller has changed is a new revision.
async fn refresh(call: Call<'_>, known: Buy, listed: &Value) -> Result<Buy> {
    let mut buy = known.clone();
    buy.follow(listed);
    // An update that is under way will enter its own change.
    if buy == known || known.locked_until > store::now() {
        return Ok(buy);
    }
    let follow = |stored: &mut Buy| {
        // Another call has written since, and may have seen a later row.
        if *stored == known && stored.follow(listed) {
            stored.revise(
                "seller",
                if stored.status() == known.status() { "updated_budget" } else { "status_changed" },
            );
        }
        Ok(())
    };
    Ledger::of(call).update(&known, follow).await
}

/// Takes the seeded buys out of the ids that the handler is asked for, and gives them.
/// If those were all, the handler is asked for its whole list, so that it is still put to the test.
pub(super) async fn take_seeded(
    call: Call<'_>,
    ids: &mut Option<Vec<MediaBuyId>>,
) -> Result<Vec<Buy>> {
    let mut seeded = scenarios::seeded_ids(call).await?;
    if let Some(asked) = ids.as_mut().filter(|_| !seeded.is_empty()) {
        let wanted: HashSet<String> = asked.iter().map(ToString::to_string).collect();
        asked.retain(|id| !seeded.contains(id.as_str()));
        seeded.retain(|id| wanted.contains(id));
        ids.take_if(|asked| asked.is_empty());
    }
    let seeded: Vec<&str> = seeded.iter().map(String::as_str).collect();
    Ok(Ledger::of(call).get_many(&seeded).await?.into_iter().flatten().collect())
}

/// A test account's status may be ahead of its upstream's, so the handler must not filter by it.
pub(super) fn widen(call: Call<'_>, filter: &mut Option<OneOrMany<MediaBuyStatus>>) {
    if call.mode().is_test() {
        *filter = Some(status::ALL.map(MediaBuyStatus::from).into());
    }
}

pub(super) async fn around(
    mut request: GetMediaBuysRequest,
    next: Next<'_, GetMediaBuys>,
) -> Result<Flow<GetMediaBuys>> {
    let call = next.call;
    let pager = Pager::start(call, request.pagination.as_deref_mut())?;
    let (ids, history) =
        (request.media_buy_ids.clone(), request.include_history.unwrap_or_default());
    let statuses =
        request.status_filter.clone().or(ids.is_none().then(|| MediaBuyStatus::Active.into()));
    widen(call, &mut request.status_filter);
    let seeded = take_seeded(call, &mut request.media_buy_ids).await?;
    let mut answer = match next.run(request).await? {
        Flow::Done(answer) => answer,
        waiting => return Ok(waiting),
    };
    let order: Option<HashMap<&str, usize>> =
        ids.as_ref().map(|ids| ids.iter().map(MediaBuyId::as_str).zip(0..).collect());
    let place = |id: &str| order.as_ref().map_or(Some(0), |order| order.get(id).copied());
    let rows: Vec<Value> = answer
        .media_buys
        .iter()
        .filter(|buy| place(&buy.media_buy_id).is_some())
        .map(Wire::to_value)
        .collect();
    let known = Ledger::of(call)
        .get_many(&rows.iter().map(|row| row.word("media_buy_id")).collect::<Vec<_>>())
        .await?;
    let mut buys = Vec::with_capacity(rows.len());
    for (row, known) in rows.into_iter().zip(known) {
        match known {
            Some(known) if known.seeded => {}
            Some(known) => buys.push((refresh(call, known, &row).await?, row)),
            None => buys.push((Buy::adopted(&row), row)),
        }
    }
    buys.extend(
        seeded.into_iter().filter(|_| !pager.continues_handler()).map(|buy| (buy, Value::Null)),
    );
    buys.sort_by_key(|(buy, _)| place(buy.id()));
    let paged = answer.pagination.take().map(|own| *own);
    if answer.errors.is_none()
        && !pager.continues_handler()
        && paged.as_ref().is_none_or(|page| !page.has_more)
    {
        answer.errors = missing(ids.as_deref(), buys.iter().map(|(buy, _)| buy.id()))?;
    }
    buys.retain(|(buy, _)| {
        statuses
            .as_ref()
            .is_none_or(|wanted| wanted.iter().any(|status| status.as_str() == buy.status()))
    });
    answer.pagination = Some(Box::new(pager.cut(&mut buys, |(buy, _)| buy.id(), paged)));
    if buys.iter().any(|(buy, _)| buy.ahead || buy.seeded) {
        call.touched_overlay();
    }
    let assigned = buys
        .iter()
        .flat_map(|(buy, _)| buy.assignments())
        .map(|(_, assignment)| assignment.word("creative_id"));
    let creatives = Library::of(call).current(assigned.collect()).await;
    let creatives = creatives
        .inspect_err(|error| tracing::warn!(%error, "the health of media buys is unknown"))
        .ok();
    let show =
        |(buy, listed): &(Buy, Value)| typed(&view(call, buy, listed, creatives.as_ref(), history));
    answer.media_buys = buys.iter().map(show).collect::<Result<_>>()?;
    Ok(Flow::Done(answer))
}

/// A warning for each of the ids that was not found.
pub(super) fn missing<'a, W: Wire>(
    ids: Option<&[MediaBuyId]>,
    found: impl Iterator<Item = &'a str>,
) -> Result<Option<Vec<W>>> {
    let found: HashSet<&str> = found.collect();
    let absent =
        ids.into_iter().flatten().enumerate().filter(|(_, id)| !found.contains(id.as_str()));
    let warn = |(index, _)| {
        typed(
            &Error::new(ErrorCode::MediaBuyNotFound, "no such media buy")
                .at(format!("/media_buy_ids/{index}"))
                .to_value(),
        )
    };
    Ok(Some(absent.map(warn).collect::<Result<Vec<W>>>()?).filter(|warnings| !warnings.is_empty()))
}

/// The row that the buyer sees. What the handler said for this answer alone comes first.
fn view(
    call: Call<'_>,
    buy: &Buy,
    listed: &Value,
    creatives: Option<&HashMap<String, Entry>>,
    history: i64,
) -> Value {
    let mut row = buy.row.except(&["paused"]);
    row.fill(&listed.only(&PASSING));
    if row.get("confirmed_at").is_none() {
        row["confirmed_at"] = Value::Null;
    }
    row.fill(&json!({ "packages": [] }));
    let own: HashMap<&str, &Value> = listed
        .list("packages")
        .iter()
        .map(|package| (package.word("package_id"), package))
        .collect();
    let released = matches!(buy.status(), "canceled" | "rejected");
    for package in row.list_mut("packages") {
        if let Some(own) = own.get(package.word("package_id")) {
            package.fill(&own.only(&PASSING));
        }
        if released || package["canceled"] == true {
            package.unset("creative_assignments");
        }
        let assigned = package
            .list("creative_assignments")
            .iter()
            .filter_map(|own| creatives?.get(own.word("creative_id")));
        let approvals: Vec<Value> = assigned.map(Entry::approval).collect();
        package
            .fill(&json!({ "creative_approvals": (!approvals.is_empty()).then_some(approvals) }));
    }
    if let Some(creatives) = creatives.filter(|_| !listed.has("health")) {
        let impairments = impairments(buy, creatives);
        row.fill(&json!({ "health": if impairments.is_empty() { "ok" } else { "impaired" }, "impairments": impairments }));
    }
    if call.engine.registry.handles(UpdateMediaBuy::INFO) {
        row.fill(&actions::members(buy));
    }
    if history > 0 {
        let latest: Vec<_> =
            buy.history.iter().rev().take(usize::try_from(history).unwrap_or(usize::MAX)).collect();
        row.fill(&json!({ "history": latest }));
    }
    row
}

/// One impairment for each assigned creative that can no longer serve.
fn impairments(buy: &Buy, creatives: &HashMap<String, Entry>) -> Vec<Value> {
    let mut offline: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
    for (package, assignment) in buy.assignments().filter(|_| !status::is_terminal(buy.status())) {
        let id = assignment.word("creative_id");
        if creatives
            .get(id)
            .is_some_and(|entry| matches!(entry.status.as_str(), "rejected" | "suspended"))
        {
            offline.entry(id).or_default().push(&package["package_id"]);
        }
    }
    let describe = |(id, packages): (&str, Vec<&Value>)| {
        let entry = &creatives[id];
        let mut impairment = json!({
            "impairment_id": format!("{}:{id}:{}", buy.id(), entry.since.as_str().unwrap_or_default()),
            "resource_type": "creative",
            "resource_id": id,
            "package_ids": packages,
            "transition": { "to": entry.status },
            "reason_code": if entry.status == "rejected" { "content_rejected" } else { "seller_removed" },
            "observed_at": entry.since,
            "remediation": "Assign another creative, or sync a corrected one.",
        });
        impairment["transition"].set("from", entry.previous.clone());
        impairment.set(
            "reason",
            entry.reason.as_ref().map(|reason| reason.chars().take(500).collect::<String>()),
        );
        impairment
    };
    offline.into_iter().map(describe).collect()
}
