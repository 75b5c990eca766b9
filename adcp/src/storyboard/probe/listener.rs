//! The server that takes an agent's webhooks during a run.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Path, State};
use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use serde_json::Value;
use tokio::sync::watch;

use crate::{Error, Result};

const MAX_BYTES: usize = 1 << 20;
const MAX_DELIVERIES: usize = 64;

/// Receives webhooks for a [`Runner`](crate::storyboard::Runner). It stops when dropped.
///
/// It takes only the addresses that the runner has given out, which cannot be guessed.
#[derive(Debug)]
pub struct WebhookListener {
    url: String,
    inboxes: Inboxes,
    server: tokio::task::JoinHandle<()>,
}

/// By step and run.
type Inboxes = Arc<watch::Sender<HashMap<(String, String), Inbox>>>;

#[derive(Debug, Default)]
struct Inbox {
    /// How many deliveries to refuse, and with which status.
    refusal: Option<(usize, u16)>,
    deliveries: Vec<Arc<Delivery>>,
}

#[derive(Debug)]
pub(super) struct Delivery {
    pub headers: HeaderMap,
    pub bytes: Bytes,
    /// `null` if it is not JSON.
    pub body: Value,
}

impl WebhookListener {
    /// Listens on a free port of loopback.
    ///
    /// # Errors
    /// No port is free.
    pub async fn loopback() -> Result<WebhookListener> {
        WebhookListener::bind(([127, 0, 0, 1], 0).into()).await
    }

    /// Listens on `address`.
    ///
    /// # Errors
    /// It is taken, or is not this machine's.
    pub async fn bind(address: SocketAddr) -> Result<WebhookListener> {
        let failed =
            |error| Error::config(format!("cannot listen for webhooks on {address}: {error}"));
        let socket = tokio::net::TcpListener::bind(address).await.map_err(failed)?;
        let url = format!("http://{}", socket.local_addr().map_err(failed)?);
        let inboxes = Inboxes::default();
        let routes = axum::Router::new().route("/step/{step}/{run}", axum::routing::post(receive));
        let routes = routes.layer(DefaultBodyLimit::max(MAX_BYTES)).with_state(inboxes.clone());
        let server = tokio::spawn(async { drop(axum::serve(socket, routes).await) });
        Ok(WebhookListener { url, inboxes, server })
    }

    /// Gives the agent this address instead: that of a proxy or tunnel that leads here.
    #[must_use]
    pub fn public_url(mut self, url: &str) -> WebhookListener {
        url.trim_end_matches('/').clone_into(&mut self.url);
        self
    }

    /// The address under which the agent is told to post.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Starts to take a step's webhooks, and returns their address.
    pub(crate) fn open(&self, run: &str, step: &str, refusal: Option<(usize, u16)>) -> String {
        self.inboxes.send_modify(|all| {
            all.entry((step.to_owned(), run.to_owned())).or_default().refusal = refusal
        });
        self.address(run, step)
    }

    pub(super) fn address(&self, run: &str, step: &str) -> String {
        const UNSAFE: &percent_encoding::AsciiSet =
            &percent_encoding::NON_ALPHANUMERIC.remove(b'_').remove(b'-');
        format!("{}/step/{}/{run}", self.url, percent_encoding::utf8_percent_encode(step, UNSAFE))
    }

    /// The deliveries to one step or to any that `matches` takes, with their steps, once there are
    /// `enough` or `longest_wait` has passed.
    pub(super) async fn wait(
        &self,
        (run, step): (&str, Option<&str>),
        matches: impl Fn(&Value) -> bool,
        enough: usize,
        longest_wait: Duration,
    ) -> Vec<(String, Arc<Delivery>)> {
        let found = |all: &HashMap<(String, String), Inbox>| -> Vec<_> {
            let own =
                all.iter().filter(|((to, of), _)| of == run && step.is_none_or(|step| step == to));
            let deliveries = own.flat_map(|((to, _), inbox)| {
                inbox.deliveries.iter().map(|delivery| (to.clone(), delivery.clone()))
            });
            deliveries.filter(|(_, delivery)| matches(&delivery.body)).collect()
        };
        let mut changes = self.inboxes.subscribe();
        let _ = tokio::time::timeout(longest_wait, async {
            changes.wait_for(|all| found(all).len() >= enough).await.is_ok()
        })
        .await;
        found(&self.inboxes.borrow())
    }
}

impl Drop for WebhookListener {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn receive(
    State(inboxes): State<Inboxes>,
    Path(to): Path<(String, String)>,
    headers: HeaderMap,
    bytes: Bytes,
) -> StatusCode {
    let body = serde_json::from_slice(&bytes).unwrap_or_default();
    let mut status = StatusCode::NOT_FOUND;
    inboxes.send_if_modified(|all| {
        let Some(inbox) = all.get_mut(&to).filter(|inbox| inbox.deliveries.len() < MAX_DELIVERIES)
        else {
            return false;
        };
        let refusal = inbox.refusal.filter(|(count, _)| inbox.deliveries.len() < *count);
        status = refusal
            .and_then(|(_, status)| StatusCode::from_u16(status).ok())
            .unwrap_or(StatusCode::NO_CONTENT);
        inbox.deliveries.push(Arc::new(Delivery { headers, bytes, body }));
        true
    });
    status
}
