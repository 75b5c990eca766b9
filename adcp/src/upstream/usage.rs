//! How a client tells the SDK of each call that it makes for a request.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, Method};
use serde::Serialize;
use url::Url;

use super::quota::Quota;
use super::{Endpoint, Exchange, Tally, Trail};
use crate::Result;
use crate::mode::Mode;

/// What all calls to one endpoint share.
pub(crate) struct Meter {
    mode: Mode,
    url: Url,
    quota: Option<Quota>,
}

impl Meter {
    pub(super) fn new(endpoint: &Endpoint, quota: Option<Quota>) -> Arc<Meter> {
        Arc::new(Meter { mode: endpoint.mode(), url: endpoint.url().clone(), quota })
    }
}

/// One request's use of an upstream, for [`Upstream::for_request`](super::Upstream::for_request).
#[derive(Clone, Default)]
pub struct Usage {
    pub(crate) headers: HeaderMap,
    pub(crate) trail: Arc<Trail>,
    pub(crate) meter: Option<Arc<Meter>>,
}

impl Usage {
    /// The headers that the resolver gave the account, and the buyer's `traceparent`.
    pub fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    /// A key that is the same for every attempt at this request, if the buyer sent one.
    pub fn idempotency_key(&self) -> Option<&str> {
        self.trail.idempotency_key()
    }

    /// Announces a call that changes nothing, such as `getOrders`. It waits for the upstream's quota.
    pub async fn read(&self, operation: &str) -> Result<UpstreamCall> {
        self.begin(false, Method::POST, self.url_of(operation)).await
    }

    /// Announces a call that may change something, such as `createOrders`. It waits for the upstream's quota.
    pub async fn write(&self, operation: &str) -> Result<UpstreamCall> {
        self.begin(true, Method::POST, self.url_of(operation)).await
    }

    fn url_of(&self, operation: &str) -> Option<Url> {
        let mut url = self.meter.as_ref().filter(|meter| meter.mode.is_test())?.url.clone();
        url.path_segments_mut().ok()?.pop_if_empty().push(operation);
        Some(url)
    }

    pub(super) async fn begin(
        &self,
        writes: bool,
        method: Method,
        url: Option<Url>,
    ) -> Result<UpstreamCall> {
        let tally = self.trail.tally();
        tally.count(|counts| counts.calls += 1);
        if writes {
            tally.check_write()?;
        }
        if let Some(quota) = self.meter.as_ref().and_then(|meter| meter.quota.as_ref()) {
            quota.wait(self.trail.is_in_background()).await?;
        }
        tally.count(|counts| counts.unanswered += usize::from(writes));
        let at = crate::store::now();
        Ok(UpstreamCall {
            unanswered: writes.then_some(tally),
            exchange: url.map(|url| Exchange { method, url, body: None, status: None, at, writes }),
            trail: self.trail.clone(),
            mode: self.meter.as_ref().map(|meter| meter.mode),
            has_succeeded: false,
        })
    }
}

/// A call that a client has announced. A write that is dropped with no outcome may have written.
#[must_use = "end it with `succeeded`, `wrote_nothing` or `may_have_written`"]
pub struct UpstreamCall {
    unanswered: Option<Arc<Tally>>,
    /// It is none for a live upstream, whose traffic is never recorded.
    pub(super) exchange: Option<Exchange>,
    trail: Arc<Trail>,
    mode: Option<Mode>,
    has_succeeded: bool,
}

impl UpstreamCall {
    /// Records what is sent, for `query_upstream_traffic`. A live call's payload is not even serialized.
    pub fn payload(mut self, payload: &impl Serialize) -> UpstreamCall {
        if let Some(exchange) = &mut self.exchange {
            exchange.body = serde_json::to_vec(payload).ok().map(Bytes::from);
        }
        self
    }

    /// The upstream did what was asked.
    pub fn succeeded(mut self) {
        self.has_succeeded = true;
        self.exchange.iter_mut().for_each(|own| own.status = own.status.or(Some(200)));
        self.answered();
    }

    /// The call failed and changed nothing, as when it was refused or never sent.
    pub fn wrote_nothing(mut self) {
        self.answered();
    }

    /// The call failed, and the upstream may have carried it out.
    pub fn may_have_written(self) {}

    fn answered(&mut self) {
        if let Some(tally) = self.unanswered.take() {
            tally.count(|counts| {
                counts.unanswered -= 1;
                counts.applied += usize::from(self.has_succeeded);
            });
        }
    }
}

impl Drop for UpstreamCall {
    fn drop(&mut self) {
        let outcome = if self.has_succeeded { "ok" } else { "failed" };
        if let Some(mode) = self.mode {
            metrics::counter!("adcp_upstream_calls_total", "mode" => mode.as_str(), "outcome" => outcome)
                .increment(1);
        }
        self.exchange.take().into_iter().for_each(|exchange| self.trail.record(exchange));
    }
}
