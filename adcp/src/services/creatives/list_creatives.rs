//! `list_creatives`: the handler's creatives, completed from the library, then filtered, sorted and paged.

use super::library::Library;
use crate::Result;
use crate::domain::creatives::listing;
use crate::server::Call;
use crate::server::webhooks::activity;
use crate::services::paging::Pager;
use crate::services::sales::ledger::Ledger;
use crate::services::studio;
use crate::types::tools::{CreateMediaBuy, ListCreatives};
use crate::types::{
    ListCreativesRequest, ListCreativesResponse, ListedCreative, ListedCreativeAssignments,
    ListedCreativeAssignmentsAssignedPackage, SnapshotUnavailableReason,
};

/// How many assignments and webhook deliveries a row has, unless the request says.
const DEFAULT_LIMIT: usize = 50;

pub(super) async fn serve(
    mut request: ListCreativesRequest,
    call: Call<'_>,
) -> Result<ListCreativesResponse> {
    let pager = Pager::start(call, request.pagination.as_deref_mut())?;
    let filters = request.filters.as_deref().cloned().unwrap_or_default();
    let sort = request.sort.as_deref().cloned().unwrap_or_default();
    let sells = call.handles::<CreateMediaBuy>();

    let mut response = match handler_answers(&request, call) {
        true => call.adapter::<ListCreatives>(request.clone()).await?.done()?,
        false => Library::of(call).read_all(request.clone()).await?,
    };
    let mut rows = std::mem::take(&mut response.creatives);
    complete(&mut rows, call).await?;

    let shows_purged = request.include_purged == Some(true);
    rows.retain(|row| listing::passes(row, &filters) && (row.purge.is_none() || shows_purged));
    if listing::needs_assignments(&filters, &sort) {
        if sells {
            add_assignments(&mut rows, call).await?;
        }
        // The spec has an agent that knows of no assignments ignore these filters.
        if rows.iter().any(|row| row.assignments.is_some()) {
            rows.retain(|row| listing::passes_by_assignment(row, &filters));
        }
    }
    if !response.pagination.has_more && !pager.continues_handler() {
        listing::sort(&mut rows, &sort);
    }
    response.pagination = pager.cut(&mut rows, |row| &row.creative_id, Some(response.pagination));

    if sells && request.include_assignments != Some(false) {
        add_assignments(&mut rows, call).await?;
    }
    for row in &mut rows {
        shape(row, &request, call).await?;
    }
    let summary = &mut response.query_summary;
    summary.total_matching = response.pagination.total_count.unwrap_or(summary.total_matching);
    summary.returned = rows.len() as i64;
    response.creatives = rows;
    Ok(response)
}

/// Whether a page that the handler cuts itself would be a page of this query. If not, the SDK needs all of its rows.
fn handler_answers(request: &ListCreativesRequest, call: Call<'_>) -> bool {
    let fields = call.fields::<ListCreatives>();
    let filters = call.input.get(field!(ListCreativesRequest.filters));
    let is_declared =
        |name: &str| fields.declares(&format!("{}/{name}", pointer!(ListCreativesRequest.filters)));
    filters.is_none_or(|own| own.entries().all(|(name, _)| is_declared(name)))
        && (request.sort.is_none() || fields.declares(pointer!(ListCreativesRequest.sort)))
}

/// Stores each row's status, adds to the row what the buyer synced, and drops the creatives that are withdrawn.
async fn complete(rows: &mut Vec<ListedCreative>, call: Call<'_>) -> Result<()> {
    let records = Library::of(call).follow(rows).await?;
    for (row, record) in rows.iter_mut().zip(&records) {
        let Some(record) = record else { continue };
        listing::complete(row, record);
        if let Some(synced) = record.creative.synced()
            && let Some(locales) = synced.localization.value()
            && row.localization.is_none()
            && row.localization_unavailable.is_none()
        {
            row.localization = Some(Box::new(studio::locales_of(&synced.assets, locales)?));
        }
    }
    let mut records = records.into_iter();
    rows.retain(|_| !records.next().flatten().is_some_and(|own| own.is_withdrawn));
    Ok(())
}

/// Gives each row that has none the assignments that are in force.
pub(crate) async fn add_assignments(rows: &mut [ListedCreative], call: Call<'_>) -> Result<()> {
    let rows: Vec<_> = rows.iter_mut().filter(|row| row.assignments.is_none()).collect();
    let ids: Vec<_> = rows.iter().map(|row| &row.creative_id).collect();
    let all = Ledger::of(call).assignments_of(&ids).await?;
    for (row, mut uses) in rows.into_iter().zip(all) {
        uses.retain(|(used, buy)| {
            buy.package(&used.package_id).is_some_and(|own| own.has_placed(&row.creative_id))
        });
        let assignments = ListedCreativeAssignments::new(uses.len() as i64);
        let packages = uses.into_iter().map(|(used, _)| {
            ListedCreativeAssignmentsAssignedPackage::new(used.package_id, used.assigned_date)
                .media_buy_id(used.media_buy_id)
        });
        row.assignments = Some(Box::new(assignments.assigned_packages(packages)));
    }
    Ok(())
}

/// Gives a row the parts that the request includes, and no others.
async fn shape(
    row: &mut ListedCreative,
    request: &ListCreativesRequest,
    call: Call<'_>,
) -> Result<()> {
    let limit = |own: Option<i64>| own.map_or(DEFAULT_LIMIT, |own| own.try_into().unwrap_or(0));
    if request.include_assignments == Some(false) {
        row.assignments = None;
    }
    listing::limit_assignments(row, limit(request.assignment_limit));
    if request.include_snapshot == Some(true) && row.snapshot.is_none() {
        row.snapshot_unavailable_reason
            .get_or_insert(SnapshotUnavailableReason::SnapshotUnsupported);
    }
    if request.include_webhook_activity == Some(true) && row.webhook_activity.is_none() {
        let log = call.scope().log_scope(&row.creative_id);
        let limit = limit(request.webhook_activity_limit);
        row.webhook_activity = Some(activity::read(&call.engine.store, log, limit).await?);
    }
    if let Some(fields) = &request.fields {
        listing::select(row, fields);
    }
    Ok(())
}
