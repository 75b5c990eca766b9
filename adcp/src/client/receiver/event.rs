//! A webhook's envelope.

use adcp_types::{TaskStatus, Wire, json::Value};

/// What a task's webhook has, beside its key. Senders before 3.2 may leave out `operation_id`.
const TASK_MEMBERS: [&str; 4] = [
    field!(GetTaskStatusResponse.task_id),
    field!(GetTaskStatusResponse.task_type),
    "status",
    "timestamp",
];

pub(super) const MAX_ID: usize = 255;

/// An authentic webhook that has not been handled before.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// Who signed it: your name for the key's agent. Check that the task or buy is this sender's.
    pub sender: String,
    /// The sender's key for this event.
    pub idempotency_key: String,
    /// The whole payload. A task's answer is its `result`. One in A2A's shape is given in AdCP's, with a null `task_type`.
    pub body: Value,
    /// The report, if it is a reporting webhook.
    #[cfg(feature = "media-buy")]
    pub delivery: Option<super::DeliveryEvent>,
}

impl Event {
    /// Reads a payload, or gives the spec's name for what is wrong with it.
    pub(super) fn read(sender: String, body: &[u8], is_a2a: bool) -> Result<Event, &'static str> {
        let body = Value::from_slice(body).map_err(|_| "not_json")?;
        let text = |key: &str| body[key].as_str().filter(|text| (1..=MAX_ID).contains(&text.len()));
        let (key, whole) = (
            text(field!(SyncAccountsRequest.idempotency_key)),
            // A2A names no tool, and need not give a time.
            TASK_MEMBERS.iter().all(|key| text(key).is_some() || (is_a2a && *key != "status")),
        );
        let of_task = body.get(field!(GetTaskStatusResponse.task_type)).is_some();
        match (key, text("status").map(TaskStatus::from)) {
            (None, _) if whole => Err("missing_idempotency_key"),
            (Some(_), Some(TaskStatus::Unrecognized(_))) if whole => Err("invalid_envelope_status"),
            (Some(key), _) if whole || !of_task => Ok(Event {
                sender,
                idempotency_key: key.to_owned(),
                body,
                #[cfg(feature = "media-buy")]
                delivery: None,
            }),
            _ => Err("missing_envelope_fields"),
        }
    }

    /// The id of the task that it is about. Other notifications have none.
    pub fn task_id(&self) -> Option<&str> {
        self.body[field!(GetTaskStatusResponse.task_id)]
            .as_str()
            .filter(|_| self.body.get(field!(GetTaskStatusResponse.task_type)).is_some())
    }

    pub(super) fn ends_task(&self) -> bool {
        use TaskStatus::{Canceled, Completed, Failed, Rejected};
        matches!(self.status(), Some(Completed | Failed | Canceled | Rejected))
    }

    /// The task's status.
    pub fn status(&self) -> Option<TaskStatus> {
        self.task_id().and(self.body["status"].as_str()).map(TaskStatus::from)
    }
}
