//! The stored creatives of an account, kept up with what the handler of `list_creatives` reports.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::lifecycle;
use crate::domain::creatives::{Content, CreativeRecord};
use crate::server::Call;
use crate::store::{Store, Table};
use crate::types::tools::ListCreatives;
use crate::types::{
    CreativeFilters, CreativeId, CreativeStatus, DateTime, ErrorCode, ListCreativesRequest,
    ListCreativesResponse, ListedCreative, PaginationRequest, PaginationResponse,
};
use crate::{Error, Result};

/// The most ids that one `list_creatives` request may name, and the largest page.
const LARGEST_PAGE: usize = 100;

/// The most pages of a handler's that one request reads.
const MOST_PAGES: usize = 1000;

/// How long a sync waits for a creative that another request is changing.
const LOCK_WAIT: Duration = Duration::from_secs(10);

/// The creatives of the call's [holder](crate::platform::Ctx::holder).
#[derive(Clone, Copy)]
pub(crate) struct Library<'a>(Call<'a>);

impl<'a> Library<'a> {
    pub fn of(call: Call<'a>) -> Self {
        Library(call)
    }

    pub fn table(self) -> Table<'a, CreativeRecord> {
        Library::table_in(&self.0.engine.store, self.0.scope().holder_scope(&[]))
    }

    /// The records of the holder that has this store scope.
    pub fn table_in(store: &'a Store, scope: String) -> Table<'a, CreativeRecord> {
        Table::new(store, "creative", scope)
    }

    /// The stored record, whose status may be out of date.
    pub async fn get(self, id: &str) -> Result<Option<CreativeRecord>> {
        self.table().get(id).await
    }

    /// Takes these creatives for one request's sync, and keeps how the library had each before it.
    pub async fn take(self, ids: &[&CreativeId]) -> Result<()> {
        let (scope, names) = (self.0.scope(), Vec::from_iter(ids.iter().map(|id| name_of(id))));
        if !scope.journal.lock(&scope.holder_scope(&[]), &names, LOCK_WAIT).await? {
            let message = "another request is changing one of these creatives";
            return Err(Error::new(ErrorCode::Conflict, message).retry_after(5));
        }
        for (name, record) in names.iter().zip(self.table().get_many(ids).await?) {
            if scope.journal.get(name).is_none() {
                scope.journal.keep(name, &record)?;
            }
        }
        Ok(())
    }

    /// The record that a creative had when this request [took](Self::take) it, if it did.
    pub fn before(self, id: &CreativeId) -> Result<Option<Option<CreativeRecord>>> {
        self.0.scope().journal.recall(&name_of(id))
    }

    /// Whether another request has synced a creative since this one did, as it can while this one waits for an operator.
    pub fn is_superseded(self, id: &CreativeId, stored: Option<&CreativeRecord>) -> Result<bool> {
        let own: Option<CreativeRecord> =
            self.0.scope().journal.recall(&format!("entered {}", name_of(id)))?;
        Ok(own
            .zip(stored)
            .is_some_and(|(own, stored)| own.creative.synced() != stored.creative.synced()))
    }

    /// Keeps the record that this request has given a creative.
    pub fn note_entered(self, id: &CreativeId, record: &CreativeRecord) -> Result<()> {
        self.0.scope().journal.keep(&format!("entered {}", name_of(id)), record)
    }

    /// Those of `ids` that exist, as they are now by the upstream.
    pub async fn current(
        self,
        ids: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<HashMap<CreativeId, CreativeRecord>> {
        let ids: BTreeSet<String> = ids.into_iter().map(|id| id.as_ref().to_owned()).collect();
        let ids = Vec::from_iter(ids);
        if !self.0.handles::<ListCreatives>() {
            return Ok(by_id(self.table().get_many(&ids).await?.into_iter().flatten()));
        }
        let mut rows = HashMap::new();
        for some in ids.chunks(LARGEST_PAGE) {
            // A handler that ignores the filter has given them all in its first answer.
            if some.iter().all(|id| rows.contains_key(id.as_str())) {
                continue;
            }
            let mut request =
                ListCreativesRequest::new().filters(CreativeFilters::new().creative_ids(some));
            request.account = self.0.named_account().map(Box::new);
            let listed = self.read_all(request).await?.creatives.into_iter();
            let wanted = |row: &ListedCreative| {
                ids.binary_search_by(|id| id.as_str().cmp(&row.creative_id)).is_ok()
            };
            rows.extend(listed.filter(wanted).map(|row| (row.creative_id.clone(), row)));
        }
        let rows = Vec::from_iter(rows.into_values());
        let mut records = Vec::with_capacity(rows.len());
        for (row, record) in rows.iter().zip(self.follow(&rows).await?) {
            records.push(match record {
                Some(record) => record,
                None => self.adopt(row).await?,
            });
        }
        Ok(by_id(records))
    }

    /// Those of `ids` that exist. The upstream is asked only about one that could not otherwise be assigned.
    pub async fn assignable(
        self,
        ids: &[&CreativeId],
    ) -> Result<HashMap<CreativeId, CreativeRecord>> {
        let stored = self.table().get_many(ids).await?.into_iter().flatten();
        let mut records = by_id(stored.filter(CreativeRecord::can_be_assigned));
        let doubtful: Vec<_> = ids.iter().filter(|id| !records.contains_key(**id)).collect();
        if !doubtful.is_empty() {
            records.extend(self.current(doubtful).await?);
        }
        Ok(records)
    }

    /// The handler's answer, with the rows of all of its pages.
    pub(super) async fn read_all(
        self,
        mut request: ListCreativesRequest,
    ) -> Result<ListCreativesResponse> {
        let mut page = PaginationRequest::new().max_results(LARGEST_PAGE as i64);
        let mut rows = Vec::new();
        for _ in 0..MOST_PAGES {
            request.pagination = Some(Box::new(page.clone()));
            let mut response = self.0.adapter::<ListCreatives>(request.clone()).await?.done()?;
            rows.append(&mut response.creatives);
            if !response.pagination.has_more {
                response.creatives = rows;
                response.pagination = PaginationResponse::new(false);
                return Ok(response);
            }
            match response.pagination.cursor {
                Some(cursor) if page.cursor.as_ref() != Some(&cursor) => page.cursor = Some(cursor),
                _ => break,
            }
        }
        Err(Error::config("the pages of list_creatives do not come to an end"))
    }

    /// The stored record of each of the handler's rows, brought up to the row's status.
    pub(super) async fn follow(
        self,
        rows: &[ListedCreative],
    ) -> Result<Vec<Option<CreativeRecord>>> {
        let mut records = self.table().get_many(rows.iter().map(|row| &row.creative_id)).await?;
        for (row, record) in rows.iter().zip(&mut records) {
            if let Some(record) = record.as_mut().filter(|record| record.status != row.status)
                && self.enter(record, &row.status, None).await?
            {
                lifecycle::announce(self.0, record).await?;
            }
        }
        Ok(records)
    }

    /// Stores a status, and says whether this call was the first to do so.
    pub async fn enter(
        self,
        record: &mut CreativeRecord,
        status: &CreativeStatus,
        reason: Option<&str>,
    ) -> Result<bool> {
        let mut is_first = false;
        let enter = |latest: Option<CreativeRecord>| {
            let mut latest = latest.unwrap_or_else(|| record.clone());
            is_first = latest.enter(status, reason, &DateTime::now());
            Ok(latest)
        };
        *record = self.table().update(record.creative.id(), enter).await?;
        Ok(is_first)
    }

    /// Begins the record of a creative that was made elsewhere, so that its changes of status are seen.
    async fn adopt(self, row: &ListedCreative) -> Result<CreativeRecord> {
        let content = Content::OnlyId(row.creative_id.clone());
        let new = CreativeRecord::new(content, row.status.clone(), &DateTime::now());
        let keep = |stored: Option<CreativeRecord>| Ok(stored.unwrap_or_else(|| new.clone()));
        self.table().update(&row.creative_id, keep).await
    }
}

/// The name of a creative's lock, and of its earlier record in the journal.
fn name_of(id: &CreativeId) -> String {
    format!("creative {id}")
}

fn by_id(records: impl IntoIterator<Item = CreativeRecord>) -> HashMap<CreativeId, CreativeRecord> {
    records.into_iter().map(|record| (record.creative.id().clone(), record)).collect()
}
