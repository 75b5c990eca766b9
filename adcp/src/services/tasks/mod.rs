//! What buyers see of their tasks.

mod get_task_status;
mod list_tasks;

use crate::Result;
use crate::server::Registry;
use crate::server::tasks::{Task, stamp};
use crate::types::tools::{GetTaskStatus, ListTasks};
use crate::types::{GetTaskStatusHistoryItem, GetTaskStatusHistoryItemType as Direction};

pub(super) fn install(registry: &mut Registry) -> Result<()> {
    registry
        .serve::<GetTaskStatus>(|request, call| Box::pin(get_task_status::serve(request, call)));
    registry.serve::<ListTasks>(|request, call| Box::pin(list_tasks::serve(request, call)));
    Ok(())
}

/// The buyer's request, without its secrets, and then the final response if there is one.
fn history(task: &Task) -> Vec<GetTaskStatusHistoryItem> {
    let asked = (task.created, Direction::Request, task.redacted_request());
    let answered = task.result.clone().map(|result| (task.updated, Direction::Response, result));
    let items = [asked].into_iter().chain(answered);
    items
        .map(|(at, direction, data)| GetTaskStatusHistoryItem::new(stamp(at), direction, data))
        .collect()
}
