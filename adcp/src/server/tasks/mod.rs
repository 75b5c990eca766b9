//! Tasks: calls that go on after the buyer has been told `submitted`.

mod advance;
mod handle;
mod list;
mod record;
mod tools;
mod worker;

pub(crate) use advance::Ending;
pub use handle::Tasks;
pub(crate) use handle::wake;
pub(super) use tools::install;

use self::record::Task;
use super::Call;
use super::envelope::{self, Sealed};
use crate::platform::Deferred;
use crate::store::Write;
use crate::types::json::Node;
use crate::wire::Version;
use crate::{Error, Result};

const PUSH: &str = "push_notification_config";

/// Refuses a webhook registration that could not be honoured.
pub(super) fn check_webhook(call: Call<'_>) -> Result<()> {
    let Some(config) = call.input.get(PUSH).filter(|_| call.tool.deferrable) else { return Ok(()) };
    // A 3.0 buyer can name only the major version, and knows of no `operation_id`.
    let older =
        call.input.get("adcp_version").is_none() && call.input.get("adcp_major_version").is_some();
    let url = config.get("url").and_then(Node::as_str).unwrap_or_default();
    // The 3.2 storyboards leave it out of legacy registrations, at addresses that mock mode never contacts.
    let unsent = config.get("authentication").is_some()
        && call.mode() == crate::mode::Mode::Mock
        && !call.engine.outbox.destinations().contacts(call.mode(), url);
    let needed = call.scope().version >= Version::new(3, 2) && !older && !unsent;
    if needed && config.get("operation_id").is_none() {
        return Err(Error::invalid(
            format!("/{PUSH}/operation_id"),
            "a webhook needs an `operation_id`",
        ));
    }
    let authentication = config.get("authentication").map(Node::to_value);
    call.engine.outbox.check(call.mode(), url, authentication.as_ref()).map_err(|error| {
        let place = format!("/{PUSH}/{}", error.field_path().unwrap_or("url"));
        error.at(place)
    })
}

/// The `submitted` answer to a deferred call, and the write that stores its task.
pub(super) fn create(call: Call<'_>, deferred: Deferred) -> Result<(Sealed, Vec<Write>)> {
    if call.scope().caller.is_anonymous() {
        return Err(Error::new(
            crate::types::ErrorCode::AuthMissing,
            "this request takes time, so it needs credentials",
        ));
    }
    let answer = envelope::submitted(call, deferred.message.as_deref());
    let reference = call.scope().task();
    let mut task = Task::new(call);
    // A forced booking is shared like the buy that it stands for.
    task.shared = call.scope().pool.is_some()
        && deferred.job.is_none()
        && call.tool.name == "create_media_buy";
    if !task.shared {
        call.remember("task_id", reference.id());
    }
    let due = task.defer(deferred);
    // The answer says only `submitted`, so any other status is news.
    let writes = [task.write(reference, due)?].into_iter().chain(task.notification(reference.id()));
    Ok((answer, writes.collect()))
}
