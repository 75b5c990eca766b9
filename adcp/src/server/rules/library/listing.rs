//! `list_creatives`: the handler's creatives, completed from the library, then filtered, sorted and paged.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Entry, Library, lifecycle, scenarios};
use crate::server::Call;
use crate::server::rules::sales::{Ledger, formats};
use crate::server::rules::values::{Object, overlap, typed};
use crate::server::rules::{Flow, Next, studio};
use crate::services::paging::Pager;
use crate::types::tools::{CreateMediaBuy, ListCreatives};
use crate::types::{ListCreativesRequest, Tool, Wire};
use crate::{Error, Result, Version};

const FORMAT: [&str; 3] = ["format_id", "format_kind", "format_option_ref"];
const BY_ASSIGNMENT: [&str; 3] = ["media_buy_ids", "assigned_to_packages", "unassigned"];

pub(super) async fn around(
    mut request: ListCreativesRequest,
    next: Next<'_, ListCreatives>,
) -> Result<Flow<ListCreatives>> {
    adopt_stray_ids(&mut request)?;
    let (call, asked) = (next.call, request.to_value());
    // An agent that sells nothing may still have seeded buys.
    let sells = call.engine.registry.handles(CreateMediaBuy::INFO) || call.scope().pool.is_some();
    let filters = &asked["filters"];
    let pager = Pager::start(call, request.pagination.as_deref_mut())?;
    let seeded = scenarios::seeded(call).await?;
    if let Some(filters) = request.filters.as_mut().filter(|_| call.scope().pool.is_some()) {
        filters.statuses = None;
    }
    let mut answer = match next.run(request).await? {
        Flow::Done(answer) => answer,
        waiting => return Ok(waiting),
    };
    let listed: Vec<Value> = answer.creatives.iter().map(Wire::to_value).collect();
    let entries = Library::of(call).follow(&listed).await?;
    let upstream: HashSet<String> = entries.iter().map(|entry| entry.id().to_owned()).collect();
    let only_seeded = seeded
        .into_iter()
        .filter(|entry| !upstream.contains(entry.id()) && !pager.continues_handler());
    let all = entries.into_iter().zip(listed).chain(only_seeded.map(|entry| (entry, Value::Null)));
    let needs_assignments = sells
        && (BY_ASSIGNMENT.iter().any(|key| filters.has(key))
            || asked["sort"]["field"] == "assignment_count");
    let mut rows = Vec::new();
    for (entry, listed) in all {
        let mut row = view(&entry, listed);
        let shown = |purge: &Value| purge["kind"] == "soft" && asked["include_purged"] == true;
        if !passes(&row, filters) || !entry.purge.as_ref().is_none_or(shown) {
            continue;
        }
        if needs_assignments {
            add_assignments(call, &mut row).await?;
        }
        if !sells || passes_by_assignment(&row, filters) {
            if entry.seeded || entry.status != entry.upstream {
                call.touched_overlay();
            }
            if entry.seeded && call.scope().version >= Version::current() {
                name_by_kind(&mut row);
            }
            rows.push(row);
        }
    }
    if !answer.pagination.has_more && !pager.continues_handler() {
        sort(&mut rows, &asked["sort"]);
    }
    answer.pagination =
        pager.cut(&mut rows, |row| row.word("creative_id"), Some(answer.pagination.clone()));
    for row in &mut rows {
        if asked["include_webhook_activity"] == true && !row.has("webhook_activity") {
            row.set("webhook_activity", lifecycle::activity(call, row.word("creative_id")).await?);
        }
        if asked["include_assignments"] == false {
            row.unset("assignments");
        } else if sells {
            add_assignments(call, row).await?;
        }
    }
    answer.query_summary.total_matching =
        answer.pagination.total_count.unwrap_or(answer.query_summary.total_matching);
    answer.query_summary.returned = rows.len() as i64;
    answer.creatives = rows.iter().map(typed).collect::<Result<_>>()?;
    Ok(Flow::Done(answer))
}

/// Other tools take `creative_ids` beside `account`, so buyers put it there in this one too.
/// To ignore it would answer with creatives that they did not ask for.
fn adopt_stray_ids(request: &mut ListCreativesRequest) -> Result<()> {
    if let Some(ids) = request.extra.get("creative_ids") {
        let ids = serde_json::from_value(ids.clone())
            .map_err(|_| Error::invalid("/creative_ids", "send a list of ids, in `filters`"))?;
        let filtered = &mut request.filters.get_or_insert_default().creative_ids;
        *filtered = filtered.take().or(ids);
    }
    Ok(())
}

/// The handler's row, under the name and format that the buyer gave.
fn view(entry: &Entry, mut row: Value) -> Value {
    if FORMAT.iter().any(|key| entry.creative.has(key)) {
        row = row.except(&FORMAT);
    }
    row.patch(&entry.creative.only(&["creative_id", "name"]));
    row.fill(&entry.creative.only(
        &[&FORMAT[..], &["assets", "component_assets", "tags", "rights", "concept_id"]].concat(),
    ));
    row.fill(&json!({ "created_date": entry.created, "updated_date": entry.updated }));
    row.set("status", entry.status.as_str());
    row.fill(&json!({ "purge": entry.purge, "localization": studio::locales_of(&entry.creative) }));
    row
}

/// A fixture may name a format that no agent defines, which a 3.2 buyer cannot read. Its assets give its kind.
fn name_by_kind(row: &mut Value) {
    if row.has("format_id") && formats::canonical(&row["format_id"]).is_none() {
        let kind = row["assets"].entries().find_map(|(_, asset)| match asset.word("asset_type") {
            "image" => Some("image"),
            "zip" => Some("html5"),
            "video" => Some("video_hosted"),
            "vast" => Some("video_vast"),
            "audio" => Some("audio_hosted"),
            _ => None,
        });
        row.patch(&json!({ "format_id": null, "format_kind": kind.unwrap_or("native_in_feed") }));
    }
}

fn passes(row: &Value, filters: &Value) -> bool {
    let among = |key: &str, value: &Value| !filters.has(key) || filters.list(key).contains(value);
    let ordered = |early: Option<_>, late: Option<_>| {
        early.zip(late).is_none_or(|(early, late): (jiff::Timestamp, _)| early < late)
    };
    let dated = |kind: &str| {
        let at = row.instant(&format!("{kind}_date"));
        ordered(filters.instant(&format!("{kind}_after")), at)
            && ordered(at, filters.instant(&format!("{kind}_before")))
    };
    let kind = row
        .get("format_kind")
        .cloned()
        .or_else(|| Some(formats::canonical(&row["format_id"])?["format_kind"].take()));
    let asset_types: Vec<Value> =
        row["assets"].entries().map(|(_, asset)| asset["asset_type"].clone()).collect();
    among("creative_ids", &row["creative_id"])
        && among("statuses", &row["status"])
        && (filters.has("statuses") || filters.has("creative_ids") || row["status"] != "archived")
        && among("concept_ids", &row["concept_id"])
        && among("format_kinds", &kind.unwrap_or_default())
        && (!filters.has("format_ids")
            || filters.list("format_ids").iter().any(|id| formats::same_id(id, &row["format_id"])))
        && (!filters.has("asset_types") || overlap(filters.list("asset_types"), &asset_types))
        && filters.list("tags").iter().all(|tag| row.list("tags").contains(tag))
        && (!filters.has("tags_any") || overlap(filters.list("tags_any"), row.list("tags")))
        && row.word("name").to_lowercase().contains(&filters.word("name_contains").to_lowercase())
        && dated("created")
        && dated("updated")
}

fn passes_by_assignment(row: &Value, filters: &Value) -> bool {
    let assigned = row["assignments"].list("assigned_packages");
    let any = |key: &str, member: &str| {
        !filters.has(key) || assigned.iter().any(|own| filters.list(key).contains(&own[member]))
    };
    any("media_buy_ids", "media_buy_id")
        && any("assigned_to_packages", "package_id")
        && filters["unassigned"]
            .as_bool()
            .is_none_or(|unassigned| unassigned == assigned.is_empty())
}

async fn add_assignments(call: Call<'_>, row: &mut Value) -> Result<()> {
    if !row.has("assignments") {
        let uses = Ledger::of(call).assignments(row.word("creative_id")).await?;
        let assigned: Vec<_> = uses.iter().map(|(used, _)| used).collect();
        row.set(
            "assignments",
            json!({ "assignment_count": assigned.len(), "assigned_packages": assigned }),
        );
    }
    Ok(())
}

/// Newest first, unless the request says otherwise.
fn sort(rows: &mut [Value], by: &Value) {
    let field = by["field"].as_str().unwrap_or("created_date");
    rows.sort_by_cached_key(|row| match field {
        "assignment_count" => {
            (None, row["assignments"]["assignment_count"].as_i64(), String::new())
        }
        "name" | "status" => (None, None, row.word(field).to_lowercase()),
        _ => (row.instant(field), None, String::new()),
    });
    if by["direction"] != "asc" {
        rows.reverse();
    }
}
