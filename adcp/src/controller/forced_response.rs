//! The `force_*_arm` scenarios: the kind of answer that the next call gets.

use serde_json::{Value, json};

use super::json::{Object, typed};
use crate::Result;
use crate::controller::{Refusal, text};
use crate::platform::Step;
use crate::server::Call;
use crate::server::Flow;
use crate::store::Table;
use crate::types::json::Node;
use crate::types::{Tool, ToolInfo};

/// The arm that gives the `result` of the directive.
pub(crate) const COMPLETED: &str = "completed";

/// A storyboard forces an arm under one of its accounts and calls under another, so they share it.
fn directives(call: Call<'_>) -> Table<'_, Value> {
    super::table(call, "forced_arm")
}

/// Stores the directive for `tool`, whose arms are `submitted` and `other`.
pub(crate) async fn force(
    params: Node<'_>,
    call: Call<'_>,
    tool: &ToolInfo,
    other: &str,
) -> Result<Value, Refusal> {
    let shown: &[&str] = match text(params, "arm")? {
        "submitted" => text(params, "task_id").map(|_| &["arm", "task_id"][..])?,
        arm if arm != other => {
            return Err(Refusal::invalid_params(format!(
                "`params.arm` must be submitted or {other}"
            )));
        }
        "rejected" => text(params, "reason").map(|_| &["arm", "reason", "suggestions"][..])?,
        _ => &["arm"],
    };
    let directive = params.to_value();
    directives(call).put(tool.name, &directive).await?;
    Ok(json!({ "forced": directive.only(shown) }))
}

/// The answer that was forced for this call, which is then used up.
pub(crate) async fn forced<T: Tool>(call: Call<'_>) -> Result<Option<Flow<T>>> {
    let directives = directives(call);
    let Some(directive) = directives.get(T::INFO.name).await? else { return Ok(None) };
    directives.delete(T::INFO.name).await?;
    call.touched_overlay();
    let message = directive["message"].as_str().map(str::to_owned);
    Ok(Some(match directive.word("arm") {
        "submitted" => {
            let mut flow = call.hold(directive["task_id"].as_str(), message);
            if let Flow::Waiting(Step::Deferred(deferred)) = &mut flow {
                deferred.evaluation_id = directive["evaluation_id"].as_str().map(str::to_owned);
            }
            flow
        }
        COMPLETED => Flow::Done(typed(&directive["result"])?),
        "rejected" => {
            let mut answer = directive.only(&["reason", "suggestions"]);
            answer.set("status", "rejected");
            Flow::Done(typed(&answer)?)
        }
        _ => Flow::Waiting(Step::NeedsInput(
            message.unwrap_or_else(|| "The seller needs more to go on.".to_owned()),
        )),
    }))
}

/// Drops the directives that were never used.
pub(crate) async fn forget(call: Call<'_>) -> Result<()> {
    let directives = directives(call);
    for (tool, _) in directives.page(None, crate::types::TOOLS.len()).await? {
        directives.delete(&tool).await?;
    }
    Ok(())
}
