//! Answers as they go on the wire: the envelope around a body, checked against its schema.

use std::io::Write as _;
use std::sync::atomic::Ordering;

use serde_json::{Value, json};

use super::{Call, compat, owners};
use crate::platform::Output;
use crate::types::Wire;
use crate::types::json::{Doc, Kind, Node};
use crate::wire::Version;
use crate::{Error, Result};

/// Parses JSON that the SDK wrote.
pub(crate) fn parsed(json: &[u8]) -> Result<Doc<'_>> {
    Doc::parse_written(json).map_err(Error::internal)
}

/// Members that only the SDK may set.
const RESERVED: [&str; 2] = ["context", "replayed"];

/// The members of the envelope that the closed schema of a tool's answer has no place for.
fn unwanted(tool: &str) -> &'static [&'static str] {
    match tool {
        "list_products" | "decline_proposals" => {
            &["status", field!(SyncAccountsRequest.adcp_version)]
        }
        "buy_products" | "accept_proposal" | "control_media_buy" => {
            &[field!(SyncAccountsRequest.adcp_version)]
        }
        _ => &[],
    }
}

/// How a transport should frame an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// A result, which may be `submitted`.
    Answered,
    NeedsInput,
    Failed,
}

/// A finished answer.
#[derive(Clone)]
pub(crate) struct Sealed {
    /// A JSON object that is not empty.
    pub body: Vec<u8>,
    pub ending: Ending,
}

impl Sealed {
    pub fn answered(body: impl Into<Vec<u8>>) -> Sealed {
        Sealed { body: body.into(), ending: Ending::Answered }
    }

    /// Echoes the request's `context` as it was written, if it is an object.
    pub fn with_context(mut self, context: Option<Node<'_>>) -> Sealed {
        if let Some(context) = context.filter(|context| context.kind() == Kind::Object) {
            append(&mut self.body, format_args!("\"context\":{}", context.raw()));
        }
        self
    }

    pub fn replayed(mut self) -> Sealed {
        append(&mut self.body, format_args!("\"replayed\":true"));
        self
    }

    pub fn to_value(&self) -> Result<Value> {
        Ok(parsed(&self.body)?.root().to_value())
    }
}

/// Adds members to the end of a JSON object.
fn append(object: &mut Vec<u8>, members: std::fmt::Arguments<'_>) {
    object.pop();
    let comma = if object.len() > 1 { "," } else { "" };
    write!(object, "{comma}{members}}}").expect("a vector takes every write");
}

/// Completes, validates and writes a handler's output.
pub(crate) fn seal(call: Call<'_>, output: &dyn Output) -> Result<Sealed> {
    // `report_usage` is about the accounts that it names, not the home one, and its rule sets the flag.
    let sandbox =
        call.tool.has_sandbox_flag && call.mode().is_test() && call.tool.name != "report_usage";
    let version = call.scope().version;
    let touched = call.session.work.touched_overlay.load(Ordering::Relaxed);

    // Most outputs leave the envelope to us, so it is appended unread. A repeated key shows one that did not.
    let mut body = Vec::with_capacity(1024);
    output.write_json(&mut body);
    let own = body.len();
    let unwanted = unwanted(call.tool.name);
    if !unwanted.contains(&"status") {
        append(&mut body, format_args!("\"status\":\"completed\""));
    }
    if !unwanted.contains(&field!(SyncAccountsRequest.adcp_version)) {
        append(&mut body, format_args!("\"adcp_version\":\"{version}\""));
    }
    if sandbox {
        append(&mut body, format_args!("\"sandbox\":true"));
    }
    if !touched
        && let Ok(doc) = parsed(&body)
        && unwanted.iter().chain(&RESERVED).all(|member| doc.root().get(member).is_none())
    {
        return Ok(Sealed::answered(accept(call, doc.root())?.unwrap_or(body)));
    }

    body.truncate(own - 1);
    body.push(b'}');
    let Value::Object(mut members) = Sealed::answered(body).to_value()? else {
        return Err(Error::internal("the adapter's answer is not an object"));
    };
    members.retain(|member, _| !RESERVED.contains(&member.as_str()));
    members.entry("status").or_insert_with(|| "completed".into());
    members.insert(field!(SyncAccountsRequest.adcp_version).into(), version.to_string().into());
    members.retain(|member, _| !unwanted.contains(&member.as_str()));
    if sandbox {
        members.insert("sandbox".into(), true.into());
    }
    if touched && let Value::Object(ext) = members.entry("ext").or_insert_with(|| json!({})) {
        ext.insert("adcp_overlay".into(), true.into());
    }
    let body = members.to_vec();
    let earlier = accept(call, parsed(&body)?.root())?;
    Ok(Sealed::answered(earlier.unwrap_or(body)))
}

/// Validates an answer, and notes the ids that it gives the caller. It gives the answer as the
/// caller's release has it, if that differs.
fn accept(call: Call<'_>, answer: Node<'_>) -> Result<Option<Vec<u8>>> {
    let verdict = call.engine.response_schema(call.tool)?.validate(answer);
    if verdict.is_err()
        && let Some(salvage) = call.engine.registry.tools[call.tool.index].salvage
        && let Some(body) = salvage(answer)
    {
        let earlier = accept(call, parsed(&body)?.root())?;
        return Ok(Some(earlier.unwrap_or(body)));
    }
    verdict.map_err(|issues| {
        let faults: Vec<_> =
            issues.iter().map(|issue| format!("{}: {}", issue.pointer, issue.message)).collect();
        Error::internal(format!(
            "the answer to {} breaks its schema: {}",
            call.tool.name,
            faults.join("; ")
        ))
    })?;
    owners::gather(call, answer);
    compat::answer(call.scope().version, call.tool, call.input, answer)
}

/// The answer that gives the buyer a task to follow.
pub(crate) fn submitted(call: Call<'_>, deferred: &crate::platform::Deferred) -> Sealed {
    let scope = call.scope();
    let mut members =
        json!({ "status": "submitted", field!(GetTaskStatusResponse.task_id): scope.task().id() });
    if !unwanted(call.tool.name).contains(&field!(SyncAccountsRequest.adcp_version)) {
        members[field!(SyncAccountsRequest.adcp_version)] = scope.version.to_string().into();
    }
    if let Some(message) = deferred.message.as_deref() {
        members["message"] = message.into();
    }
    #[cfg(feature = "creative")]
    if let Some(id) = deferred.evaluation_id.as_deref() {
        members[field!(GetCreativeFeaturesSubmitted.evaluation_id)] = id.into();
    }
    if call.tool.has_sandbox_flag && call.mode().is_test() {
        members["sandbox"] = true.into();
    }
    Sealed::answered(members.to_vec())
}

pub(crate) fn question(message: &str, version: Version) -> Sealed {
    let members = json!({ "status": "input-required", "message": message, field!(SyncAccountsRequest.adcp_version): version.to_string() });
    Sealed { body: members.to_vec(), ending: Ending::NeedsInput }
}

/// A fatal error, in both of the protocol's layers.
pub(crate) fn failure(error: &Error, version: Version) -> Sealed {
    let error = error.to_value();
    failure_with(
        json!({ "errors": [&error], field!(ListAccountsResponse.adcp_error): error }),
        version,
    )
}

/// A failed answer with these members.
pub(crate) fn failure_with(mut members: Value, version: Version) -> Sealed {
    members["status"] = "failed".into();
    members[field!(SyncAccountsRequest.adcp_version)] = version.to_string().into();
    Sealed { body: members.to_vec(), ending: Ending::Failed }
}
