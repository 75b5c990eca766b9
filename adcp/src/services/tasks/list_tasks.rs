//! `list_tasks`: the caller's tasks in one mode, filtered, sorted and paged.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use crate::server::Call;
use crate::server::tasks::{KIND, Newest, Task, stamp};
use crate::services::paging;
use crate::types::{
    DateTime, ListTasksQuerySummary, ListTasksQuerySummarySortApplied, ListTasksRequest,
    ListTasksRequestFilters as Filters, ListTasksRequestSortField as SortField, ListTasksResponse,
    ListTasksTask, PaginationResponse, SortDirection, TaskStatus, Wire,
};
use crate::wire::digest::short_digest;
use crate::{Error, Result};

/// How many tasks are read from the store at once, where a page needs them all.
const BATCH: usize = 200;

/// Up to this many tasks are counted for the response's summary.
const COUNTED: usize = 100;

/// A task's place in a listing. A cursor is one of these, so it holds when tasks change or expire.
type Place = (String, i64, String);

type Rows = Vec<(Place, ListTasksTask)>;

pub(super) async fn serve(request: ListTasksRequest, call: Call<'_>) -> Result<ListTasksResponse> {
    let sort = request.sort.as_deref();
    let field = sort.and_then(|sort| sort.field.clone()).unwrap_or(SortField::CreatedAt);
    let direction = sort.and_then(|sort| sort.direction.clone()).unwrap_or(SortDirection::Desc);
    let order = |a: &Place, b: &Place| {
        let rising = (&a.0, a.1).cmp(&(&b.0, b.1));
        let first = if direction == SortDirection::Asc { rising } else { rising.reverse() };
        first.then_with(|| a.2.cmp(&b.2))
    };
    let listing = Listing::new(call, &field, &direction);
    let asked = request.pagination.as_deref();
    let after = asked.and_then(|asked| asked.cursor.as_deref());
    let after = after.map(|cursor| listing.place(cursor)).transpose()?;
    let size = paging::size_asked(asked);

    let is_newest_first = field == SortField::CreatedAt && direction == SortDirection::Desc;
    let page = is_newest_first.then_some((after.as_ref(), size));
    let (mut rows, is_whole) = matching(call, &request, &field, page).await?;
    rows.sort_by(|a, b| order(&a.0, &b.0));
    let start = after.map_or(0, |after| rows.partition_point(|row| order(&row.0, &after).is_le()));
    let end = rows.len().min(start.saturating_add(size));
    let page = &rows[start..end];

    let last = page.last().filter(|_| end < rows.len());
    let mut pagination = PaginationResponse::new(last.is_some());
    pagination.cursor = last.map(|(place, _)| listing.cursor(place)).transpose()?;

    let mut summary = ListTasksQuerySummary::new()
        .returned(page.len() as i64)
        .sort_applied(ListTasksQuerySummarySortApplied::new(field.as_str(), direction.as_str()));
    summary.filters_applied = Some(applied(call));
    if is_whole {
        pagination.total_count = Some(rows.len() as i64);
        summary.total_matching = pagination.total_count;
        let domains = count(rows.iter().map(|(_, row)| row.domain.as_str()));
        summary.domain_breakdown =
            Some(Box::new(Wire::from_slice(&serde_json::to_vec(&domains)?)?));
        summary.status_breakdown = Some(count(rows.iter().map(|(_, row)| row.status.as_str())));
    }

    let mut tasks: Vec<ListTasksTask> = page.iter().map(|(_, row)| row.clone()).collect();
    if request.include_history == Some(true) {
        add_histories(call, &mut tasks).await?;
    }
    Ok(ListTasksResponse::new(summary, tasks, pagination))
}

/// The caller's matching tasks, each with its place when sorted by `field`, and whether those are all of them.
///
/// Given the start and size of a `page` of the newest, a long list is read only to the first task past that page.
async fn matching(
    call: Call<'_>,
    request: &ListTasksRequest,
    field: &SortField,
    page: Option<(Option<&Place>, usize)>,
) -> Result<(Rows, bool)> {
    let filters = request.filters.as_deref();
    let matching = |(id, task): (String, Task)| {
        let in_account = request.account.is_none()
            || task.shared
            || call.scope().is_account(&task.account, task.tenant.as_deref());
        (in_account && filters.is_none_or(|filters| passes(filters, &task)))
            .then(|| (place(&id, &task, field), row(&id, &task)))
    };
    if let Some(ids) = filters.and_then(|filters| filters.task_ids.as_ref()) {
        let ids = BTreeSet::from_iter(ids.iter().map(|id| id.as_str()));
        let tasks = call.of_caller::<Task>(KIND).get_many(&ids).await?;
        let found = ids.into_iter().zip(tasks).filter_map(|(id, task)| Some((id.into(), task?)));
        return Ok((found.filter_map(matching).collect(), true));
    }

    let (store, scope) = (&call.engine.store, call.scope().of_caller());
    let mut newest = Newest::open(store, scope, filters.is_some_and(wants_only_open)).await?;
    let page = match page {
        Some(page) if newest.exceeds(COUNTED).await? => Some(page),
        _ => None,
    };
    if let Some((Some((_, created, id)), _)) = page {
        newest.skip_past(*created, id);
    }
    let (mut rows, mut batch) = (Vec::new(), page.map_or(BATCH, |(_, size)| size + 1));
    while page.is_none_or(|(_, size)| rows.len() <= size)
        && let Some(tasks) = newest.next(batch).await?
    {
        rows.extend(tasks.into_iter().filter_map(matching));
        batch = BATCH;
    }
    Ok((rows, page.is_none()))
}

/// Whether the filters rule out every task that has ended.
fn wants_only_open(filters: &Filters) -> bool {
    use TaskStatus::{AuthRequired, InputRequired, Submitted, Working};
    let is_open =
        |own: &TaskStatus| [Submitted, Working, InputRequired, AuthRequired].contains(own);
    filters.status.as_ref().is_some_and(is_open)
        || filters.statuses.as_ref().is_some_and(|all| all.iter().all(is_open))
}

fn passes(filters: &Filters, task: &Task) -> bool {
    fn among<T: PartialEq>(own: &T, one: &Option<T>, many: &Option<Vec<T>>) -> bool {
        one.as_ref().is_none_or(|one| one == own)
            && many.as_ref().is_none_or(|many| many.contains(own))
    }
    let between = |own: i64, after: &Option<DateTime>, before: &Option<DateTime>| {
        let millis = |time: &DateTime| time.timestamp().map(|time| time.as_millisecond());
        after.iter().all(|after| millis(after).is_ok_and(|after| own > after))
            && before.iter().all(|before| millis(before).is_ok_and(|before| own < before))
    };
    among(&task.protocol(), &filters.protocol, &filters.protocols)
        && among(&task.status, &filters.status, &filters.statuses)
        && among(&task.task_type(), &filters.task_type, &filters.task_types)
        && between(task.created, &filters.created_after, &filters.created_before)
        && between(task.updated, &filters.updated_after, &filters.updated_before)
        && filters.has_webhook.is_none_or(|wanted| wanted == task.webhook().is_some())
        && filters.context_contains.as_ref().is_none_or(|text| mentions(task, text))
}

/// Whether `text` is in the request's context, in an id that the request names, or in the result.
fn mentions(task: &Task, text: &str) -> bool {
    let request = task.request();
    let fields = request.as_object().into_iter().flatten();
    let searched = fields
        .filter(|(name, _)| *name == field!(ListTasksRequest.context) || name.ends_with("_id"));
    searched
        .map(|(_, value)| value)
        .chain(&task.result)
        .any(|value| value.to_string().contains(text))
}

fn place(id: &str, task: &Task, field: &SortField) -> Place {
    let text = match field {
        SortField::Status => task.status.to_string(),
        SortField::TaskType => task.task_type().to_string(),
        SortField::Protocol => task.protocol().to_string(),
        _ => String::new(),
    };
    let time = if *field == SortField::UpdatedAt { task.updated } else { task.created };
    (text, time, id.to_owned())
}

fn row(id: &str, task: &Task) -> ListTasksTask {
    let mut row = ListTasksTask::new(
        id,
        task.task_type(),
        task.protocol().as_str(),
        task.status.clone(),
        stamp(task.created),
        stamp(task.updated),
    );
    row.completed_at = task.completed_at();
    row.has_webhook(task.webhook().is_some())
}

/// A row's schema has no place for a history, so it goes where `get_task_status` puts it.
async fn add_histories(call: Call<'_>, rows: &mut [ListTasksTask]) -> Result<()> {
    let ids: Vec<_> = rows.iter().map(|row| row.task_id.clone()).collect();
    let tasks = call.of_caller::<Task>(KIND).get_many(ids).await?;
    for (row, task) in rows.iter_mut().zip(tasks) {
        let history = task.as_ref().map(super::history).unwrap_or_default();
        row.extra.insert(
            field!(GetTaskStatusResponse.history).to_owned(),
            history.iter().map(Wire::to_value).collect(),
        );
    }
    Ok(())
}

/// The names of the request's filters that the schema defines.
fn applied(call: Call<'_>) -> Vec<String> {
    let defined =
        call.fields::<crate::tools::ListTasks>().within(pointer!(ListTasksRequest.filters));
    let is_defined = |name: &&str| defined.is_some_and(|all| all.iter().any(|own| own.0 == *name));
    let sent = call.input.get(field!(ListTasksRequest.filters)).into_iter();
    let names = sent.flat_map(|filters| filters.entries()).map(|(name, _)| name);
    names.filter(is_defined).map(str::to_owned).collect()
}

fn count<'a>(values: impl Iterator<Item = &'a str>) -> BTreeMap<String, i64> {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value.to_owned()).or_default() += 1);
    counts
}

/// Binds a cursor to the caller, the mode and the order that it was made for.
struct Listing(String);

impl Listing {
    fn new(call: Call<'_>, field: &SortField, direction: &SortDirection) -> Listing {
        let name = format!("{} {field} {direction}", call.scope().of_caller());
        Listing(short_digest(name.as_bytes(), 8))
    }

    fn cursor(&self, place: &Place) -> Result<String> {
        Ok(BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(&(&self.0, place))?))
    }

    fn place(&self, cursor: &str) -> Result<Place> {
        let json = BASE64_URL_SAFE_NO_PAD.decode(cursor).unwrap_or_default();
        match serde_json::from_slice::<(String, Place)>(&json) {
            Ok((listing, place)) if listing == self.0 => Ok(place),
            _ => Err(Error::invalid(
                pointer!(ListTasksRequest.pagination.cursor),
                "this cursor is not one of this listing",
            )),
        }
    }
}
