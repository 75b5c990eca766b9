//! Waits on an event stream for the response to one request.

use std::time::Duration;

use adcp_types::json::{Doc, Node};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method};
use serde_json::json;
use url::Url;

use super::{
    Client,
    answer::unavailable,
    rpc::answers,
    send::{shown, unread},
    sse::Events,
};
use crate::wire::members::text;
use crate::{
    Result,
    wire::http::{BodyError, read_capped},
};

/// The pause before a closed stream is resumed, if the server names none, and the least that it may name.
const RECONNECT: Duration = Duration::from_millis(250);
const LEAST_RECONNECT: Duration = Duration::from_millis(50);

/// The response to a request that the server makes. This client offers nothing but `ping`.
fn reply_to(message: Node<'_>) -> Option<Bytes> {
    let mut reply = json!({ "jsonrpc": "2.0", "id": message.get("id")?.to_value() });
    match text(message, "method")? {
        "ping" => reply["result"] = json!({}),
        _ => reply["error"] = json!({ "code": -32601, "message": "no such method" }),
    }
    Some(reply.to_string().into())
}

impl Client {
    /// Reads past notifications to the event that answers request `id`, which was sent with `headers`.
    /// A stream that closes first is resumed from its last event, so that the request is not sent again.
    pub(super) async fn read_events(
        &self,
        mut response: reqwest::Response,
        url: &Url,
        headers: HeaderMap,
        id: i64,
    ) -> Result<Bytes> {
        let (mut events, mut total, max) = (Events::default(), 0usize, self.settings.max_answer);
        loop {
            let chunk = match response.chunk().await {
                Ok(Some(chunk)) => chunk,
                ended => {
                    response = match (self.resume_stream(url, &headers, &mut events).await, ended) {
                        (Some(resumed), _) => resumed,
                        (None, Err(error)) => return Err(unread(url, BodyError::Transport(error))),
                        (None, Ok(_)) => {
                            let why = format!("{} closed its stream without answering", shown(url));
                            return Err(unavailable(why));
                        }
                    };
                    continue;
                }
            };
            total = total.saturating_add(chunk.len());
            if total > max {
                return Err(unread(url, BodyError::TooLarge(max)));
            }
            for data in events.push(&chunk) {
                // Malformed data ends the wait too, so that the caller can say what is wrong with it.
                let (ends, reply) = match Doc::parse(&data) {
                    Ok(message) => (answers(message.root(), id), reply_to(message.root())),
                    Err(_) => (data.trim_ascii_start().starts_with(b"{"), None),
                };
                if ends {
                    // Reading the stream's end returns the connection to the pool.
                    let grace = Duration::from_secs(1);
                    tokio::spawn(tokio::time::timeout(grace, read_capped(response, 4096)));
                    return Ok(data.into());
                } else if let Some(reply) = reply {
                    // The server may still answer without it.
                    let _ = self.send(Method::POST, url, headers.clone(), reply).await;
                }
            }
        }
    }

    async fn resume_stream(
        &self,
        url: &Url,
        headers: &HeaderMap,
        events: &mut Events,
    ) -> Option<reqwest::Response> {
        let last = HeaderValue::from_bytes(events.last_id.as_ref().filter(|id| !id.is_empty())?);
        let mut headers = headers.clone();
        headers.insert("last-event-id", last.ok()?);
        events.reconnect();
        let pause = events.retry.map_or(RECONNECT, Duration::from_millis);
        tokio::time::sleep(pause.max(LEAST_RECONNECT)).await;
        let response = self.send(Method::GET, url, headers, Bytes::new()).await.ok()?;
        response.status().is_success().then_some(response)
    }
}
