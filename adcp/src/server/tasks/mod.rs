//! Tasks: calls that go on after the buyer has been told `submitted`.

mod advance;
mod approval;
mod handle;
mod index;
mod progress;
mod record;
mod worker;

pub(crate) use advance::Ending;
pub(super) use approval::or_waiting;
pub use handle::Tasks;
pub(crate) use handle::wake;
pub(crate) use index::Newest;
pub(crate) use record::{KIND, Ruling, Task, stamp};

use super::Call;
use super::envelope::{self, Sealed};
use crate::platform::Deferred;
use crate::store::Write;
use crate::types::{PushNotificationConfig, Wire};
use crate::wire::Version;
use crate::{Error, Result};

/// The field of any request that registers a webhook.
const PUSH: &str = field!(SyncAccountsRequest.push_notification_config);

/// Refuses a webhook registration that could not be honoured.
pub(super) fn check_webhook(call: Call<'_>) -> Result<()> {
    let Some(config) = call.input.get(PUSH).filter(|_| call.tool.deferrable) else { return Ok(()) };
    let config = PushNotificationConfig::read(config)
        .map_err(|error| Error::invalid(error.pointer(), error.message()))?;
    if config.operation_id.is_none() && needs_operation_id(call, &config) {
        let place = pointer!(SyncAccountsRequest.push_notification_config.operation_id);
        return Err(Error::invalid(place, "a webhook needs an `operation_id`"));
    }
    let authentication = config.authentication.as_deref().map(Wire::to_value);
    call.engine.outbox.check(
        call.mode(),
        &config.url,
        authentication.as_ref(),
        pointer!(SyncAccountsRequest.push_notification_config),
    )
}

fn needs_operation_id(call: Call<'_>, config: &PushNotificationConfig) -> bool {
    // A 3.0 buyer can name only the major version, and knows of no `operation_id`.
    let older = call.input.get(field!(SyncAccountsRequest.adcp_version)).is_none()
        && call.input.get(field!(SyncAccountsRequest.adcp_major_version)).is_some();
    let waived =
        call.engine.controller.as_ref().is_some_and(|own| own.waives_operation_id(call, config));
    call.scope().version >= Version::new(3, 2) && !older && !waived
}

/// The deferral of a request that has run out of time, and goes on as a task.
pub(super) fn continuation() -> Deferred {
    let message = Some("The seller's system needs more time for this request.".to_owned());
    Deferred { continues: true, after: Some(Default::default()), message, ..Deferred::new(None) }
}

/// Stores the task of follow-up work that its handler has deferred, with what its service is to finish it from.
pub(crate) async fn create_for_follow_up(
    call: Call<'_>,
    deferred: Deferred,
    prepared: &impl serde::Serialize,
) -> Result<()> {
    let (reference, mut task) = (call.scope().task(), Task::new(call));
    task.prepared =
        [(call.tool.name.to_owned(), serde_json::value::to_raw_value(prepared)?)].into();
    task.notes.clear();
    call.remember(field!(GetTaskStatusRequest.task_id), reference.id());
    let due = task.defer(deferred);
    // An earlier attempt may have stored it.
    let mut writes = vec![task.write(reference, due)?.if_absent()];
    writes.extend(index::writes(&reference.scope, reference.id(), &task));
    call.engine.store.commit(writes).await?;
    call.engine.jobs_due.notify_one();
    Ok(())
}

/// Whether a task has ended. It is none for one that does not exist.
pub(crate) async fn has_ended(
    store: &crate::store::Store,
    task: &crate::platform::TaskRef,
) -> Result<Option<bool>> {
    let record = store.get(&record::key(task)).await?;
    let task = record.as_ref().map(crate::store::decode::<Task>).transpose()?;
    Ok(task.map(|task| task.result.is_some()))
}

/// The `submitted` answer to a deferred call, and the write that stores its task.
pub(super) fn create(call: Call<'_>, deferred: Deferred) -> Result<(Sealed, Vec<Write>)> {
    if call.scope().caller.is_anonymous() {
        return Err(Error::new(
            crate::types::ErrorCode::AuthMissing,
            "this request takes time, so it needs credentials",
        ));
    }
    let answer = envelope::submitted(call, &deferred);
    let reference = call.scope().task();
    let mut task = Task::new(call);
    task.shared =
        call.engine.controller.as_ref().is_some_and(|own| own.shares_task(call, &deferred));
    if !task.shared {
        call.remember(field!(GetTaskStatusRequest.task_id), reference.id());
    }
    let due = task.defer(deferred);
    // The answer says only `submitted`, so any other status is news.
    let writes = [task.write(reference, due)?].into_iter().chain(task.notification(reference.id()));
    let entries = index::writes(&reference.scope, reference.id(), &task);
    Ok((answer, writes.chain(entries).collect()))
}
