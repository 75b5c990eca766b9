//! `get_task_status`: one task, with its result and its history if the buyer asks for them.

use crate::Result;
use crate::mode::Mode;
use crate::platform::TaskRef;
use crate::server::Call;
use crate::server::tasks::{KIND, Task, stamp};
use crate::store::{Key, decode};
use crate::types::{
    GetTaskStatusError, GetTaskStatusProgress, GetTaskStatusRequest, GetTaskStatusResponse,
    TaskStatus, Wire,
};

pub(super) async fn serve(
    request: GetTaskStatusRequest,
    call: Call<'_>,
) -> Result<GetTaskStatusResponse> {
    let task = find(call, &request.task_id).await?.ok_or_else(TaskRef::not_found)?;
    let mut response = GetTaskStatusResponse::new(
        request.task_id,
        task.task_type(),
        task.protocol(),
        task.status.clone(),
        stamp(task.created),
        stamp(task.updated),
    );
    response.completed_at = task.completed_at();
    response.has_webhook = Some(task.webhook().is_some());
    response.message = task.message.clone();
    response.progress =
        task.percentage.map(|done| Box::new(GetTaskStatusProgress::new().percentage(done)));
    if let Some(result) = task.result.as_ref().filter(|_| task.status == TaskStatus::Failed) {
        let error = &result[field!(GetTaskStatusResponse.adcp_error)];
        response.error = Some(Box::new(GetTaskStatusError::from_value(error)?));
    }
    if request.include_history == Some(true) && task.mode == call.mode() {
        response.history = Some(super::history(&task));
    }
    if request.include_result == Some(true) {
        response.result = task.result;
    }
    Ok(response)
}

/// Once an account has changed mode, a task from before shows how it stopped but never what it made.
async fn find(call: Call<'_>, id: &str) -> Result<Option<Task>> {
    let scope = call.scope();
    let keys = Mode::ALL.map(|mode| Key::new(KIND, scope.of_caller_in(mode), id));
    let records = call.engine.store.get_many(&keys).await?;
    let tasks = records.iter().flatten().map(decode).collect::<Result<Vec<Task>>>()?;
    let visible = tasks.into_iter().filter(|task| {
        let made_nothing = task.result.is_none() || task.status == TaskStatus::Failed;
        task.mode == call.mode() || (task.account == scope.account.id && made_nothing)
    });
    Ok(visible.min_by_key(|task| task.mode != call.mode()))
}
