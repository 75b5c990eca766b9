//! An answer as an A2A task.

use axum::response::Response;

use crate::server::envelope::{Ending, Sealed};
use crate::server::rpc;
use crate::types::json::write_str;
use crate::wire::a2a::Dialect;
use crate::wire::digest::short_digest;

/// A new id. It opens nothing, so it need only be unique.
fn fresh_id() -> String {
    format!("{:032x}", fastrand::u128(..))
}

/// The id of a task that asks for input. It ends in a digest of its start, so any node knows it, and none keeps it.
fn question_id(start: &str) -> String {
    format!("{start}-{}", short_digest(start.as_bytes(), 4))
}

pub(super) fn is_question(id: &str) -> bool {
    id.split_once('-').is_some_and(|(start, _)| question_id(start) == id)
}

/// Answers request `id` with a task that has these ids, or else new ones.
pub(super) fn respond(
    id: &str,
    dialect: Dialect,
    [task, context]: [Option<&str>; 2],
    answer: Sealed,
) -> Response {
    let state = match (dialect, answer.ending) {
        (Dialect::V1, Ending::Answered) => "TASK_STATE_COMPLETED",
        (Dialect::V1, Ending::Failed) => "TASK_STATE_FAILED",
        (Dialect::V1, Ending::NeedsInput) => "TASK_STATE_INPUT_REQUIRED",
        (Dialect::V03, Ending::Answered) => "completed",
        (Dialect::V03, Ending::Failed) => "failed",
        (Dialect::V03, Ending::NeedsInput) => "input-required",
    };
    let (open, close, author, part) = match dialect {
        Dialect::V1 => (r#""task":{"#, "}", r#""role":"ROLE_AGENT""#, ""),
        Dialect::V03 => {
            (r#""kind":"task","#, "", r#""kind":"message","role":"agent""#, r#""kind":"data","#)
        }
    };
    // A question is the status's message. Every other answer is the task's artifact.
    let (before, after) = match answer.ending {
        Ending::NeedsInput => {
            (format!(r#","message":{{"messageId":"{}",{author},"#, fresh_id()), "}}")
        }
        _ => (r#"},"artifacts":[{"artifactId":"adcp-result","#.to_owned(), "}]"),
    };
    let question = (answer.ending == Ending::NeedsInput).then(|| question_id(&fresh_id()));
    let task = task.or(question.as_deref());
    let frame = |out: &mut Vec<u8>| {
        out.extend_from_slice(open.as_bytes());
        for (member, given) in [(r#""id":"#, task), (r#","contextId":"#, context)] {
            out.extend_from_slice(member.as_bytes());
            write_str(out, &given.map_or_else(fresh_id, str::to_owned));
        }
        for text in
            [r#","status":{"state":""#, state, "\"", &before, r#""parts":[{"#, part, r#""data":"#]
        {
            out.extend_from_slice(text.as_bytes());
        }
    };
    rpc::respond(id, 256, frame, answer.body.into(), &["}]", after, close])
}
