//! One JSON-RPC exchange over HTTP, answered as JSON or as an event stream.

use std::sync::atomic::{AtomicI64, Ordering};

use adcp_types::json::{Doc, Node};
use bytes::Bytes;
use http::{
    HeaderMap, HeaderValue, Method, StatusCode,
    header::{ACCEPT, CONTENT_TYPE},
};
use url::Url;

use super::{
    Client,
    answer::unavailable,
    send::{shown, unread},
    sse::Events,
};
use crate::{
    Result,
    wire::http::{BodyError, read_capped},
};

/// An HTTP answer, read to its end or to the event that answers the request.
pub(super) struct Exchange {
    /// The id of the request, or 0 if it had none.
    pub(super) id: i64,
    /// The address that answered, after redirects.
    pub(super) url: Url,
    pub(super) status: StatusCode,
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
}

impl Exchange {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The `result` of the JSON-RPC message `root`, if it answers this exchange's request.
    pub(super) fn result<'a>(&self, root: Node<'a>) -> Option<Node<'a>> {
        root.get("result").filter(|_| self.status.is_success() && answers(root, self.id))
    }
}

/// Whether a JSON-RPC message is the answer to request `id`. A server that could not read the id
/// sends its error without one.
pub(super) fn answers(message: Node<'_>, id: i64) -> bool {
    match message.get("id").filter(|found| !found.is_null()) {
        Some(found) => found.as_i64() == Some(id) && message.get("method").is_none(),
        None => message.get("error").is_some(),
    }
}

/// The items of the array `node[key]`; none if it is anything else.
pub(super) fn items<'a>(node: Node<'a>, key: &str) -> impl Iterator<Item = Node<'a>> + use<'a> {
    node.get(key).into_iter().flat_map(|list| list.items())
}

/// The string `node[key]`.
pub(super) fn text<'a>(node: Node<'a>, key: &str) -> Option<&'a str> {
    node.get(key)?.as_str()
}

impl Client {
    /// Calls `method`, whose `params` the closure writes.
    pub(super) async fn rpc(
        &self,
        url: &Url,
        headers: HeaderMap,
        method: &str,
        params: impl FnOnce(&mut Vec<u8>),
    ) -> Result<Exchange> {
        static NEXT_ID: AtomicI64 = AtomicI64::new(1);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let mut body =
            format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":"#).into_bytes();
        params(&mut body);
        body.push(b'}');
        self.post(url, headers, body.into(), id).await
    }

    pub(super) async fn post(
        &self,
        url: &Url,
        mut headers: HeaderMap,
        body: Bytes,
        id: i64,
    ) -> Result<Exchange> {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        self.read(self.send(Method::POST, url, headers, body).await?, id).await
    }

    pub(super) async fn read(&self, mut response: reqwest::Response, id: i64) -> Result<Exchange> {
        let (url, status) = (response.url().clone(), response.status());
        let headers = std::mem::take(response.headers_mut());
        let media_type = headers.get(CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
        let max = self.settings.max_answer;
        let body = if id != 0 && media_type.to_ascii_lowercase().starts_with(b"text/event-stream") {
            read_events(response, id, max).await.map_err(|error| unread(&url, error))?.ok_or_else(
                || unavailable(format!("{} closed its stream without answering", shown(&url))),
            )?
        } else {
            read_capped(response, max).await.map_err(|error| unread(&url, error))?
        };
        let body = if body.starts_with("\u{feff}".as_bytes()) { body.slice(3..) } else { body };
        Ok(Exchange { id, url, status, headers, body })
    }
}

/// Reads past notifications to the event that answers request `id`.
async fn read_events(
    mut response: reqwest::Response,
    id: i64,
    max: usize,
) -> Result<Option<Bytes>, BodyError> {
    let (mut events, mut total) = (Events::default(), 0usize);
    while let Some(chunk) = response.chunk().await.map_err(BodyError::Transport)? {
        total = total.saturating_add(chunk.len());
        if total > max {
            return Err(BodyError::TooLarge(max));
        }
        // Malformed data ends the wait too, so that the caller can say what is wrong with it.
        let ends = |data: &Vec<u8>| match Doc::parse(data) {
            Ok(message) => answers(message.root(), id),
            Err(_) => data.trim_ascii_start().starts_with(b"{"),
        };
        if let Some(data) = events.push(&chunk).into_iter().find(ends) {
            // Reading the stream's end returns the connection to the pool.
            let grace = std::time::Duration::from_secs(1);
            tokio::spawn(tokio::time::timeout(grace, read_capped(response, 4096)));
            return Ok(Some(data.into()));
        }
    }
    Ok(None)
}
