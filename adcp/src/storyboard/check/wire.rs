//! Checks on an answer as a whole, and on what carried it.

use serde_json::{Value, json};
use url::Url;

use super::Evidence;
use crate::client::Protocol;
use crate::storyboard::report::Outcome;
use crate::storyboard::run::Turn;
use crate::storyboard::run::agent::{Seen, open_status};
use crate::storyboard::value::{among, items};

impl Turn<'_> {
    pub fn against_schema(&self, schema: &str, value: &Value) -> Outcome {
        match self.step.story.release.issues(schema, value) {
            Ok(issues) => {
                let shown = issues.iter().take(10).map(|issue| json!({ "instance_path": issue.pointer, "keyword": issue.keyword, "message": issue.message }));
                let rest = issues.len().saturating_sub(10);
                let rest = (rest > 0).then(|| json!({ "instance_path": "", "keyword": "more", "message": format!("and at least {rest} more") }));
                Outcome::of(issues.is_empty(), schema, shown.chain(rest).collect::<Value>())
            }
            Err(why) => Outcome::of(false, schema, why),
        }
    }

    /// The schema that an answer is held to. One that is not final may have its own.
    pub(super) fn schema_of(&self, answer: &Value) -> Option<String> {
        let release = &self.step.story.release;
        let of_tool = crate::types::tool(&self.result.task).map(|tool| tool.response_schema);
        let named =
            self.step.spec.response_schema_ref.as_deref().filter(|named| !named.starts_with('$'));
        let schema = if self.is_official() {
            [of_tool, named].into_iter().flatten().find(|schema| release.has_schema(schema))
        } else {
            named.or(of_tool)
        }?;
        let interim = open_status(answer).map(|status| {
            schema.replace("-response.json", &format!("-async-response-{status}.json"))
        });
        Some(
            interim
                .filter(|interim| release.has_schema(interim))
                .unwrap_or_else(|| schema.to_owned()),
        )
    }
}

pub(super) fn schema(on: &Evidence<'_>) -> Outcome {
    match on.turn.schema_of(&on.seen.data) {
        Some(schema) if is_sound_refusal(on, &schema) => Outcome::Passed,
        Some(schema) => on.turn.against_schema(&schema, &on.seen.data),
        None => Outcome::of(
            false,
            "a schema for this task among the release's, or a `response_schema_ref`",
            Value::Null,
        ),
    }
}

/// Whether a refusal fits its schema without the members that the transport adds, which a closed error arm lacks.
fn is_sound_refusal(on: &Evidence<'_>, schema: &str) -> bool {
    let is_refusal = !on.seen.ok && !on.turn.step.story.has_earlier_reading();
    let Some(mut payload) = on.seen.data.as_object().filter(|_| is_refusal).cloned() else {
        return false;
    };
    let fits = |schema, value: &Value| on.turn.against_schema(schema, value) == Outcome::Passed;
    let error = payload.shift_remove("adcp_error");
    let versions = ["adcp_version", "adcp_major_version"].into_iter();
    let versions: Value = versions.filter_map(|key| payload.shift_remove_entry(key)).collect();
    error.is_none_or(|error| fits("core/error.json", &error))
        && fits("core/version-envelope.json", &versions)
        && fits(schema, &payload.into())
}

pub(super) fn success(on: &Evidence<'_>) -> Outcome {
    Outcome::of(on.seen.ok, "success", on.seen.complaint())
}

pub(super) fn error_code(on: &Evidence<'_>) -> Outcome {
    let code = on.seen.code();
    if on.wanted.is_empty() {
        return Outcome::of(code.is_some(), "any error code", code);
    }
    Outcome::of(code.is_some_and(|code| among(&code.into(), &on.wanted)), on.expected(), code)
}

pub(super) fn http_status(on: &Evidence<'_>) -> Outcome {
    Outcome::of(among(&on.seen.status.into(), &on.wanted), on.expected(), on.seen.status)
}

pub(super) fn challenge(on: &Evidence<'_>) -> Outcome {
    if on.seen.status != Some(401) {
        return Outcome::moot("the status is not 401");
    }
    let is_sent = |name: &Value| {
        name.as_str()
            .and_then(|name| on.seen.headers.get(name))
            .is_some_and(|value| !value.is_empty())
    };
    Outcome::of(on.wanted.iter().all(is_sent), format!("the header {}", on.expected()), Value::Null)
}

pub(crate) fn is_same_resource(named: &Value, agent: &Url) -> bool {
    let named = named.as_str().and_then(|named| Url::parse(named).ok());
    named.is_some_and(|named| {
        named.origin() == agent.origin()
            && named.path().trim_end_matches('/') == agent.path().trim_end_matches('/')
    })
}

pub(super) fn resource(on: &Evidence<'_>) -> Outcome {
    let (named, agent) = (&on.seen.data["resource"], &on.turn.agent.endpoint);
    Outcome::of(is_same_resource(named, agent), &agent[..url::Position::AfterPath], named.clone())
}

pub(super) fn any_flag(on: &Evidence<'_>) -> Outcome {
    let raised: Vec<Value> =
        on.turn.context.run.flags.keys().map(|flag| flag.as_str().into()).collect();
    Outcome::of(raised.iter().any(|flag| among(flag, &on.wanted)), on.expected(), raised)
}

pub(super) fn replay_not_cached(on: &Evidence<'_>) -> Outcome {
    match on.seen.data.get("replay_response") {
        Some(replay) => Outcome::of(
            replay["code"] != "RATE_LIMITED",
            "a fresh answer once the wait is over",
            replay["code"].clone(),
        ),
        None => Outcome::moot("the step is not `expect_rate_limit_not_replayed`"),
    }
}

/// The task of an A2A answer, which 1.0 wraps and 0.3 does not.
pub(super) fn a2a_task(seen: &Seen) -> &Value {
    seen.body["result"].get("task").unwrap_or(&seen.body["result"])
}

pub(super) fn submitted_artifact(on: &Evidence<'_>) -> Outcome {
    if on.turn.agent.protocol != Protocol::A2a {
        return Outcome::moot("the transport is not A2A");
    }
    let task = a2a_task(on.seen);
    let is_set = |key: &str| task[key].as_str().is_some_and(|id| !id.is_empty());
    let data = items(&task["artifacts"][0]["parts"])
        .iter()
        .rev()
        .map(|part| &part["data"])
        .find(|data| data.is_object());
    let (state, status) =
        (&task["status"]["state"], data.map(|data| data["status"].clone()).unwrap_or_default());
    let holds = is_set("id")
        && is_set("contextId")
        && (state == "completed" || state == "TASK_STATE_COMPLETED")
        && status == "submitted";
    let actual = json!({ "id": task["id"], "contextId": task["contextId"], "state": state, "data.status": status });
    Outcome::of(holds, "a completed task, with its ids, whose artifact says `submitted`", actual)
}

pub(super) fn context_continuity(on: &Evidence<'_>) -> Outcome {
    let now = &a2a_task(on.seen)["contextId"];
    match &on.turn.context.run.a2a_context {
        Some(before) => Outcome::of(now == before, before.as_str(), now.clone()),
        None => Outcome::moot("no earlier step had an A2A context"),
    }
}
