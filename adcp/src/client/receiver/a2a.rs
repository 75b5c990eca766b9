//! A webhook in the shape of an A2A task or status update.

use adcp_types::json::{Doc, Node, Value};
use bytes::Bytes;
use serde_json::json;

use crate::client::a2a::{enveloped, extract, state_of};
use crate::wire::digest::sha256_hex;
use crate::wire::members::text;

/// The same news in AdCP's envelope, if `body` has A2A's. A2A has no idempotency key, so a repeat is known by its bytes.
pub(super) fn as_adcp(body: &[u8]) -> Option<Bytes> {
    let doc = Doc::parse(body).ok()?;
    let root = doc.root();
    let task = enveloped(root).unwrap_or(root);
    let status = task.get("status").filter(|own| own.get("state").is_some())?;
    let id = ["taskId", "task_id", "id"].iter().find_map(|key| text(task, key))?;
    let found = extract(root);
    let result = found.data.and_then(|own| Doc::parse(&own).ok().map(|own| own.root().to_value()));
    let event = json!({
        field!(McpWebhookPayload.idempotency_key): sha256_hex(body),
        field!(McpWebhookPayload.task_id): Some(id).filter(|id| id.len() <= super::event::MAX_ID)?,
        field!(McpWebhookPayload.task_type): Value::Null,
        "status": state_of(status),
        "timestamp": status.get("timestamp").map(Node::to_value),
        "message": found.note,
        "result": result,
    });
    Some(event.to_string().into())
}
