//! Tells staff of each new item, by a post to the inbox's webhook.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use url::Url;

use super::upkeep::repeat;
use super::{Item, Operator};
use crate::server::Engine;
use crate::store::{Commit, Key, Write, now};
use crate::wire::http;
use crate::{Error, Result};

/// The items that have been posted, or that a node is posting.
const POSTED: &str = "posted_item";
/// After how many milliseconds a post that failed, or whose node died, is made again.
const RETRY: i64 = 30_000;

/// Where each new item is posted.
#[derive(Clone)]
pub(crate) struct InboxWebhook {
    pub url: String,
    pub token: Option<String>,
}

pub(super) async fn post_new_items(engine: Arc<Engine>) {
    let Some(webhook) = engine.registry.setting::<InboxWebhook>() else { return };
    repeat("posting to the inbox's webhook", Duration::from_secs(3), || webhook.post_all(&engine))
        .await
}

impl InboxWebhook {
    pub(super) fn address(&self) -> Result<Url> {
        let url = Url::parse(&self.url).ok();
        let url = url.filter(http::is_secure);
        url.ok_or_else(|| {
            Error::config("the inbox's webhook must be an https URL, or http to loopback")
        })
    }

    async fn post_all(&self, engine: &Engine) -> Result<()> {
        let store = &engine.store;
        // These are read first, so that one whose item is then missing is of an item that has closed.
        let posted = store.list(POSTED, "", None, usize::MAX).await?;
        let inbox = Operator::new(store.clone()).inbox().await?;
        let open: HashSet<&str> = inbox.0.iter().map(|own| own.id()).collect();
        let closed = posted.iter().filter(|own| !open.contains(&*own.key.id));
        store.commit(closed.map(|own| Write::delete(own.key.clone())).collect()).await?;

        let posted: HashSet<&str> = posted.iter().map(|own| &*own.key.id).collect();
        for new in inbox.0.iter().filter(|own| !posted.contains(own.id())) {
            let mark = Write::put(Key::new(POSTED, "", new.id()), "");
            if store.commit(vec![mark.clone().expires(now() + RETRY).if_absent()]).await?
                == Commit::Done
            {
                self.post(engine, &new.item()?).await?;
                store.commit(vec![mark]).await?;
            }
        }
        Ok(())
    }

    async fn post(&self, engine: &Engine, item: &Item) -> Result<()> {
        #[cfg(feature = "console")]
        let link = super::console::link_to(engine, item);
        #[cfg(not(feature = "console"))]
        let link: Option<String> = None;
        // A chat room renders `text`, so none of the buyer's words are in it.
        let text =
            format!("[{}] {}: {}", item.mode(), item.task(), link.as_deref().unwrap_or(item.id()));
        let mut body = item.summary();
        (body["text"], body["url"], body["agent"]) = (text.into(), link.into(), json!(engine.name));
        let failed = |error| Error::internal(http::describe(error));
        let url = self.address()?;
        let client =
            http::client_for(&url).timeout(Duration::from_secs(10)).build().map_err(failed)?;
        let request = self
            .token
            .iter()
            .fold(client.post(url).json(&body), |own, token| own.bearer_auth(token));
        match request.send().await.map_err(failed)?.status() {
            status if status.is_success() => Ok(()),
            status => Err(Error::internal(format!("it answered {status}"))),
        }
    }
}
