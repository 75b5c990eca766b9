//! `list_tasks`: the caller's tasks in one mode, filtered, sorted and paged.

use std::collections::{BTreeMap, HashSet};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::record::{KIND, Task};
use super::tools::summary;
use crate::server::Call;
use crate::types::json::Node;
use crate::{Error, Result};

/// How many tasks are read from the store at once.
const BATCH: usize = 200;

/// A task's place in a listing. A cursor is one of these, so it holds when tasks change or expire.
type Place = (String, i64, String);

/// A test of a task's row, and of its request.
type Filter<'a> = Box<dyn Fn(&Value, &Task, &Value) -> bool + Send + Sync + 'a>;

fn filter<'a>(name: &str, wanted: Node<'a>) -> Option<Filter<'a>> {
    let among = |member: &'static str| -> Filter<'a> {
        let values: HashSet<&str> =
            wanted.items().chain([wanted]).filter_map(Node::as_str).collect();
        Box::new(move |row, _, _| row[member].as_str().is_some_and(|own| values.contains(own)))
    };
    let time = wanted.as_str().and_then(|text| text.parse::<jiff::Timestamp>().ok());
    let time = time.map(|time| time.as_millisecond());
    Some(match name {
        "protocol" | "protocols" => among("domain"),
        "status" | "statuses" => among("status"),
        "task_type" | "task_types" => among("task_type"),
        "task_ids" => among("task_id"),
        "created_after" => Box::new(move |_, task, _| Some(task.created) > time),
        "created_before" => Box::new(move |_, task, _| Some(task.created) < time),
        "updated_after" => Box::new(move |_, task, _| Some(task.updated) > time),
        "updated_before" => Box::new(move |_, task, _| Some(task.updated) < time),
        "has_webhook" => {
            Box::new(move |row, _, _| row["has_webhook"].as_bool() == wanted.as_bool())
        }
        "context_contains" => Box::new(move |_, task, request| {
            let texts = [request.get("context"), request.get("media_buy_id"), task.result.as_ref()];
            texts
                .into_iter()
                .flatten()
                .any(|text| text.to_string().contains(wanted.as_str().unwrap_or_default()))
        }),
        _ => return None,
    })
}

/// The caller's matching tasks, each with its place when sorted by `field`.
async fn matching(
    call: Call<'_>,
    filters: &[Filter<'_>],
    field: &str,
) -> Result<Vec<(Place, Value)>> {
    let only = call.input.get("account").map(|_| &call.scope().account.id);
    let (table, mut rows, mut after) = (call.of_caller::<Task>(KIND), Vec::new(), None);
    loop {
        let batch = table.page(after.as_deref(), BATCH).await?;
        after = batch.get(BATCH - 1).map(|(id, _)| id.clone());
        for (id, task) in batch
            .into_iter()
            .filter(|(_, task)| task.shared || only.is_none_or(|account| *account == task.account))
        {
            let request = task.request();
            let mut row = summary(&id, &task, &request);
            row["domain"] = task.protocol().into();
            if filters.iter().all(|passes| passes(&row, &task, &request)) {
                let (text, time) = match field {
                    "created_at" => ("", task.created),
                    "updated_at" => ("", task.updated),
                    "protocol" => (task.protocol(), task.created),
                    other => (row[other].as_str().unwrap_or_default(), task.created),
                };
                rows.push(((text.to_owned(), time, id), row));
            }
        }
        if after.is_none() {
            return Ok(rows);
        }
    }
}

pub(super) async fn list(call: Call<'_>) -> Result<Value> {
    let member = |outer: &str, inner: &str| call.input.get(outer)?.get(inner);
    let field = member("sort", "field").and_then(Node::as_str).unwrap_or("created_at");
    let direction = member("sort", "direction").and_then(Node::as_str).unwrap_or("desc");
    let asked = call.input.get("filters").into_iter().flat_map(Node::entries);
    let (applied, filters): (Vec<_>, Vec<_>) =
        asked.filter_map(|(name, wanted)| Some((name, filter(name, wanted)?))).unzip();

    // A cursor serves only the caller, mode and order that it was made for.
    let listing = format!("{} {field} {direction}", call.scope().of_caller());
    let listing =
        hex::encode(&ring::digest::digest(&ring::digest::SHA256, listing.as_bytes()).as_ref()[..8]);
    let read = |cursor: &str| {
        let decoded = BASE64_URL_SAFE_NO_PAD.decode(cursor).ok();
        let cursor = decoded.and_then(|json| serde_json::from_slice::<(String, Place)>(&json).ok());
        let place = cursor.filter(|(own, _)| *own == listing).map(|(_, place)| place);
        place.ok_or_else(|| {
            Error::invalid("/pagination/cursor", "this cursor is not one of this listing")
        })
    };
    let after = member("pagination", "cursor").and_then(Node::as_str).map(read).transpose()?;

    let order = |a: &Place, b: &Place| if direction == "asc" { a.cmp(b) } else { b.cmp(a) };
    let mut rows = matching(call, &filters, field).await?;
    rows.sort_by(|a, b| order(&a.0, &b.0));
    let start =
        after.map_or(0, |after| rows.partition_point(|(place, _)| order(place, &after).is_le()));
    let size = member("pagination", "max_results").and_then(Node::as_u64).unwrap_or(50) as usize;
    let page = &rows[start..rows.len().min(start.saturating_add(size))];

    let mut pagination = json!({ "has_more": false, "total_count": rows.len() });
    if let Some((last, _)) = page.last().filter(|_| start + page.len() < rows.len()) {
        let cursor = BASE64_URL_SAFE_NO_PAD.encode(json!([listing, last]).to_string());
        (pagination["has_more"], pagination["cursor"]) = (true.into(), cursor.into());
    }
    let breakdown = |member: &str| {
        let mut counts = BTreeMap::<&str, usize>::new();
        rows.iter()
            .filter_map(|(_, row)| row[member].as_str())
            .for_each(|value| *counts.entry(value).or_default() += 1);
        json!(counts)
    };
    Ok(json!({
        "query_summary": {
            "total_matching": rows.len(),
            "returned": page.len(),
            "domain_breakdown": breakdown("domain"),
            "status_breakdown": breakdown("status"),
            "filters_applied": applied,
            "sort_applied": { "field": field, "direction": direction },
        },
        "tasks": page.iter().map(|(_, row)| row).collect::<Vec<_>>(),
        "pagination": pagination,
    }))
}
