//! Prebid's sales agent has workflow steps in place of AdCP's tasks. An approved one has no result, so its buy is read.

use adcp_types::Wire;
use adcp_types::json::Value;
use bytes::Bytes;
use serde_json::json;

use super::answer::unusable;
use super::{
    Client, SavedTask,
    retry::Repeat,
    step::{self},
};
use crate::Result;
use crate::wire::members::list;

const LIST_STEPS: &str = "list_tasks";
/// The type of a step's object that is a buy.
const BUY: &str = "media_buy";

impl Client {
    /// The report of a task that is known only by its buy.
    pub(super) async fn report_by_buy(&self, task: &SavedTask) -> Result<Bytes> {
        let input = json!({ "object_type": BUY, "object_id": task.task_id });
        let listed = self.ask(LIST_STEPS, input).await?;
        let step = list(&listed["tasks"]).find(|own| own["tool_name"] == task.wire_tool());
        let missing =
            || unusable("the agent answered `submitted`, and has no task of the buy".into());
        let mut step = step.ok_or_else(missing)?.clone();
        step["task_id"] = task.task_id.as_str().into();
        self.of_workflow_step(&step).await
    }

    /// A step as an AdCP task's report.
    #[cfg_attr(not(feature = "media-buy"), expect(unused_mut))]
    pub(super) async fn of_workflow_step(&self, step: &Value) -> Result<Bytes> {
        let mut status = match step["status"].as_str().unwrap_or_default() {
            "pending" | "pending_approval" | "requires_approval" => "submitted",
            "in_progress" => "working",
            "approved" => "completed",
            other => other,
        };
        let mut result = step["response_data"].clone();
        #[cfg(feature = "media-buy")]
        if status == "completed"
            && result.as_object().is_none_or(|own| own.is_empty())
            && let Some(buy) = list(&step["associated_objects"]).find(|own| own["type"] == BUY)
        {
            result = self.buy_as_result(&buy["id"]).await?;
            // The ad server is called after the approval, and may refuse.
            status = match result[field!(CreateMediaBuySuccess.media_buy_status)].as_str() {
                Some("pending_approval") => "working",
                Some("failed") => "failed",
                Some("rejected") => "rejected",
                _ => status,
            };
        }
        let report = json!({
            field!(GetTaskStatusResponse.task_id): step["task_id"],
            field!(GetTaskStatusResponse.task_type): step["tool_name"],
            "status": status, "result": result, "message": step["error_message"],
        });
        Ok(report.to_vec().into())
    }

    /// What the agent shows of a buy, or only its id if the agent cannot show it.
    #[cfg(feature = "media-buy")]
    async fn buy_as_result(&self, id: &Value) -> Result<Value> {
        let mut result = json!({ field!(CreateMediaBuySuccess.media_buy_id): id });
        let input = json!({ field!(GetMediaBuysRequest.media_buy_ids): [id] });
        let found = match self.ask("get_media_buys", input).await {
            Err(error) if !error.is_transient() => return Ok(result),
            found => found?,
        };
        let mut buys = list(&found[field!(GetMediaBuysResponse.media_buys)]);
        if let Some(buy) = buys.find(|own| own[field!(MediaBuyState.media_buy_id)] == *id) {
            result[field!(CreateMediaBuySuccess.media_buy_status)] = buy["status"].clone();
            result[field!(CreateMediaBuySuccess.packages)] = buy["packages"].clone();
        }
        Ok(result)
    }

    async fn ask(&self, tool: &str, input: Value) -> Result<Value> {
        let input = input.to_vec();
        let read = || async { step::succeeded(&self.attempt(tool, &input, None).await?) };
        Ok(Value::from_slice(&self.retrying(Repeat::Harmless, read).await?)?)
    }
}
