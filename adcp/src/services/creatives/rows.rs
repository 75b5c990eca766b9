//! The rows of a sync's response: what the library takes from them, and what the SDK adds.

use std::collections::HashMap;

use super::assigning::{Outcome, Outcomes};
use super::library::Library;
use crate::domain::creatives::{Content, CreativeRecord};
use crate::server::Call;
use crate::services::studio;
use crate::types::{
    CreativeAction, CreativeId, CreativeStatus, CreativeToSync, DateTime, ErrorCode, ErrorInfo,
    PackageId, SyncedCreative, Wire,
};
use crate::{Error, Result};

/// Enters in the library what the handler did with the creatives that it was `sent`, and completes its rows.
pub(super) async fn record(
    call: Call<'_>,
    rows: &mut [SyncedCreative],
    sent: &[(usize, CreativeToSync)],
    dry_run: bool,
) -> Result<()> {
    let sent: HashMap<_, _> = sent.iter().map(|(_, own)| (&own.creative_id, own)).collect();
    let table = Library::of(call).table();
    let ids: Vec<_> = rows.iter().map(|row| &row.creative_id).collect();
    let stored = table.get_many(ids).await?;
    let now = DateTime::now();
    let (mut writes, mut records) = (Vec::new(), Vec::new());
    for (row, stored) in rows.iter_mut().zip(stored) {
        let is_superseded = Library::of(call).is_superseded(&row.creative_id, stored.as_ref())?;
        // An earlier attempt at this request may have entered it already.
        let stored = Library::of(call).before(&row.creative_id)?.unwrap_or(stored);
        let record = match (&row.action, sent.get(&row.creative_id), stored) {
            (CreativeAction::Deleted, _, Some(mut record)) => {
                record.enter(&CreativeStatus::Archived, None, &now);
                record
            }
            (
                CreativeAction::Created | CreativeAction::Updated | CreativeAction::Unchanged,
                Some(creative),
                stored,
            ) => entered(row, creative, stored, &now)?,
            _ => continue,
        };
        if !is_superseded {
            writes.push(table.write(&row.creative_id, &record)?);
            records.push((row.creative_id.clone(), record));
        }
    }
    if !dry_run {
        call.engine.store.commit(writes).await?;
        records.iter().try_for_each(|(id, record)| Library::of(call).note_entered(id, record))?;
    }
    Ok(())
}

/// Adds to each creative's row what became of its assignments.
pub(super) fn add_assignments(
    rows: &mut Vec<SyncedCreative>,
    outcomes: Outcomes,
    refused: &[(CreativeId, PackageId, ErrorInfo)],
) {
    let mut rows = Rows::new(rows);
    for ((creative, package), outcome) in outcomes {
        let row = rows.of(&creative);
        match outcome {
            Outcome::Assigned => row.assigned_to.get_or_insert_default().push(package.into()),
            Outcome::Done => {}
            Outcome::Waiting(task) => {
                let warning =
                    format!("The change to package {package} waits for the seller, as {task}.");
                row.warnings.get_or_insert_default().push(warning);
            }
            Outcome::Failed(error) => add_error(row, &package, &error.into()),
        }
    }
    for (creative, package, error) in refused {
        let row = rows.of(creative);
        add_error(row, package, error);
        if error.code == ErrorCode::CreativeNotFound {
            row.action = CreativeAction::Failed;
            row.errors = Some(vec![error.clone()]);
        }
    }
}

/// The record of a creative that the handler took. The row's action also counts what only the SDK stores, such as tags.
fn entered(
    row: &mut SyncedCreative,
    creative: &CreativeToSync,
    stored: Option<CreativeRecord>,
    now: &DateTime,
) -> Result<CreativeRecord> {
    if let Some(locales) = creative.localization.value().filter(|_| row.localization.is_none()) {
        row.localization = Some(Box::new(studio::locales_of(&creative.assets, locales)?));
    }
    let content = Content::Synced(Box::new(creative.clone()));
    if stored.as_ref().is_some_and(|own| own.is_withdrawn) {
        row.action = CreativeAction::Created;
    }
    let Some(mut record) = stored.filter(|own| !own.is_withdrawn) else {
        let status = row.status.clone().unwrap_or(CreativeStatus::PendingReview);
        return Ok(CreativeRecord::new(content, status, now));
    };
    let is_changed = record.creative != content;
    if record.creative.synced().is_some() && (is_changed || row.action == CreativeAction::Created) {
        row.action = CreativeAction::Updated;
    }
    // What the seller said of an earlier version is no review of this one.
    let unreviewed = is_changed.then_some(&CreativeStatus::PendingReview);
    if let Some(status) = row.status.as_ref().or(unreviewed) {
        record.enter(status, None, now);
    }
    if is_changed {
        record.creative = content;
        record.updated = now.clone();
    }
    Ok(record)
}

/// A response's rows by creative. One that was only assigned gets a row when it is first asked for.
struct Rows<'a> {
    rows: &'a mut Vec<SyncedCreative>,
    places: HashMap<CreativeId, usize>,
}

impl<'a> Rows<'a> {
    fn new(rows: &'a mut Vec<SyncedCreative>) -> Self {
        Rows { places: rows.iter().map(|row| row.creative_id.clone()).zip(0..).collect(), rows }
    }

    fn of(&mut self, creative: &CreativeId) -> &mut SyncedCreative {
        let place = *self.places.entry(creative.clone()).or_insert_with(|| {
            self.rows.push(SyncedCreative::new(creative, CreativeAction::Unchanged));
            self.rows.len() - 1
        });
        &mut self.rows[place]
    }
}

fn add_error(row: &mut SyncedCreative, package: &PackageId, error: &ErrorInfo) {
    let text = format!("{}: {}", error.code, error.message);
    row.assignment_errors.get_or_insert_default().insert(package.to_string(), text);
}

/// Why a handler failed a creative.
pub(super) fn error_of(row: &SyncedCreative) -> Error {
    let stated = row.errors.iter().flatten().find_map(|own| Error::from_value(&own.to_value()));
    stated
        .unwrap_or_else(|| Error::new(ErrorCode::CreativeRejected, "the creative was not accepted"))
}
