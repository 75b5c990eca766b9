//! A list's pages as a stream.

use std::{
    borrow::Borrow,
    collections::HashSet,
    pin::Pin,
    task::{Context, Poll},
};

use adcp_types::{Tool, Wire, json::Value};
use futures_util::{Stream, StreamExt, stream::BoxStream};

use super::{Client, Done, answer::unusable, typed::tidy};
use crate::Result;

/// The pages of a list, each fetched when it is asked for. An error is the last item.
#[must_use = "no page is fetched until it is asked for"]
pub struct Pages<T: Tool>(BoxStream<'static, Result<Done<T>>>);

impl<T: Tool> Pages<T> {
    /// The next page, or `None` after the last.
    pub async fn next(&mut self) -> Option<Result<Done<T>>> {
        self.0.next().await
    }
}

impl<T: Tool> Stream for Pages<T> {
    type Item = Result<Done<T>>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(context)
    }
}

impl<T: Tool> std::fmt::Debug for Pages<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Pages").field(&T::INFO.name).finish()
    }
}

impl Client {
    /// Calls the tool `T` for each page of its list, starting with `request`.
    pub fn pages<T: Tool>(&self, request: impl Borrow<T::Request>) -> Pages<T> {
        let first = Value::from_slice(&tidy::<T>(request.borrow())).map_err(Into::into);
        let start = (self.clone(), Some(first), HashSet::new());
        let pages = futures_util::stream::unfold(start, |(client, next, mut seen)| async move {
            let (page, next) = match next? {
                Ok(request) => {
                    let page =
                        async { client.typed::<T>(request.to_vec(), None).await?.wait().await };
                    let page = page.await;
                    let next = page
                        .as_ref()
                        .ok()
                        .and_then(|page| after(request, &page.paging(), &mut seen));
                    (page, next)
                }
                Err(error) => (Err(error), None),
            };
            Some((page, (client, next, seen)))
        });
        Pages(pages.fuse().boxed())
    }
}

/// The request for the page after `page`, if there is one. Most tools keep their cursor in
/// `pagination`, and the rest at the top.
fn after(mut request: Value, page: &Value, seen: &mut HashSet<String>) -> Option<Result<Value>> {
    let nested = page
        .get("pagination")
        .filter(|pagination| pagination.get(field!(PaginationResponse.has_more)).is_some());
    let holder = nested.unwrap_or(page);
    let cursor = ["next_cursor", "cursor"].iter().find_map(|key| holder[key].as_str());
    let cursor = cursor.filter(|cursor| !cursor.is_empty());
    if !holder[field!(PaginationResponse.has_more)].as_bool().unwrap_or(cursor.is_some()) {
        return None;
    }
    let Some(cursor) = cursor.filter(|cursor| seen.insert((*cursor).to_owned())) else {
        return Some(Err(unusable(
            "the agent says that the list goes on, but gave no new cursor".into(),
        )));
    };
    match request.get_mut("pagination").and_then(Value::as_object_mut) {
        Some(pagination) if nested.is_some() => {
            drop(pagination.insert("cursor".into(), cursor.into()))
        }
        _ if nested.is_some() => request["pagination"] = serde_json::json!({ "cursor": cursor }),
        _ => request["cursor"] = cursor.into(),
    }
    if let Some(key) = request.get_mut(field!(SyncAccountsRequest.idempotency_key)) {
        *key = uuid::Uuid::new_v4().to_string().into();
    }
    Some(Ok(request))
}
