//! One JSON-RPC exchange over HTTP, answered as JSON or as an event stream.

use std::sync::atomic::{AtomicI64, Ordering};

use adcp_types::json::Node;
use bytes::Bytes;
use http::{
    HeaderMap, HeaderValue, Method, StatusCode,
    header::{ACCEPT, CONTENT_TYPE},
};
use url::Url;

use super::{Client, send::unread};
use crate::{
    Result,
    wire::http::{read_capped, without_bom},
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
        let mut response = self.send(Method::POST, url, headers.clone(), body).await?;
        let media_type =
            response.headers().get(CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
        if id == 0 || !media_type.to_ascii_lowercase().starts_with(b"text/event-stream") {
            return self.read(response, id).await;
        }
        let (url, status) = (response.url().clone(), response.status());
        let received = std::mem::take(response.headers_mut());
        // The response to `initialize` is where a session begins.
        headers.extend(received.get(SESSION_HEADER).map(|own| (SESSION_HEADER, own.clone())));
        let body = Box::pin(self.read_events(response, &url, headers, id)).await?;
        Ok(Exchange { id, url, status, headers: received, body })
    }

    pub(super) async fn read(&self, mut response: reqwest::Response, id: i64) -> Result<Exchange> {
        let (url, status) = (response.url().clone(), response.status());
        let headers = std::mem::take(response.headers_mut());
        let body = read_capped(response, self.settings.max_answer).await;
        let body = body.map_err(|error| unread(&url, error))?;
        let body = body.slice_ref(without_bom(&body));
        Ok(Exchange { id, url, status, headers, body })
    }
}

pub(super) const SESSION_HEADER: http::HeaderName = http::HeaderName::from_static("mcp-session-id");
