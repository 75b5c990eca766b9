//! Picks an account's upstream by its mode, and caches the clients.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::quota::Quota;
use super::{Endpoint, HttpLimits, Isolation, Meter, Target, Upstream};
use crate::mode::Mode;
use crate::{Error, Result};

const CACHED_CLIENTS: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

/// The client of one endpoint. Requests that come together share one `connect`.
struct Slot<U> {
    client: Mutex<Arc<OnceCell<Arc<U>>>>,
    meter: Arc<Meter>,
}

/// A client, and what its calls are counted by.
pub(crate) type Connected<U> = (Arc<U>, Option<Arc<Meter>>);

impl<U: Upstream> Slot<U> {
    async fn client(&self, endpoint: &Endpoint) -> Result<Connected<U>> {
        let cell = {
            let mut cell = self.client.lock();
            if cell.get().is_some_and(|client| client.is_stale()) {
                *cell = Arc::default();
            }
            cell.clone()
        };
        let client = cell.get_or_try_init(|| async { U::connect(endpoint).await.map(Arc::new) });
        Ok((client.await?.clone(), Some(self.meter.clone())))
    }
}

/// One adapter's upstreams. A mode that has none is an error; nothing falls back to another mode.
pub(crate) struct Routing<U> {
    limits: HttpLimits,
    /// The time between two calls to one endpoint, in each mode that has a quota.
    intervals: Vec<(Mode, Duration)>,
    configured: Vec<(Endpoint, Slot<U>)>,
    tenants: Mutex<LruCache<Arc<Endpoint>, Arc<Slot<U>>>>,
}

impl<U: Upstream> Routing<U> {
    pub fn new(
        targets: Vec<Target>,
        quotas: &[(Mode, f64)],
        limits: HttpLimits,
        isolation: &mut Isolation,
    ) -> Result<Self> {
        let interval = |(mode, rate): &(Mode, f64)| {
            let refuse = |why| Error::config(format!("upstream.{mode}.calls_per_second {why}"));
            if !U::REPORTS_CALLS {
                return Err(refuse("needs a client that reports its calls"));
            }
            let interval = Quota::interval(*rate);
            Ok((*mode, interval.ok_or_else(|| refuse("must be from 0.2 to a million"))?))
        };
        let mut routing = Routing {
            limits,
            intervals: quotas.iter().map(interval).collect::<Result<_>>()?,
            configured: Vec::new(),
            tenants: Mutex::new(LruCache::sparse(CACHED_CLIENTS)),
        };
        // Live goes first, so that a clash is reported against the test upstream.
        for mode in Mode::ALL {
            if let Some(target) = targets.iter().rfind(|target| target.mode == mode) {
                let endpoint = routing.endpoint(target)?;
                isolation.configure(&endpoint)?;
                let slot = routing.slot(&endpoint);
                routing.configured.push((endpoint, slot));
            }
        }
        Ok(routing)
    }

    /// The client for an account in `mode`, whose resolver may have given it an upstream of its own.
    pub async fn client(
        &self,
        mode: Mode,
        own: Option<&Target>,
        isolation: &Isolation,
    ) -> Result<Connected<U>> {
        let Some(own) = own else {
            if let Some(client) = U::without_endpoint() {
                return Ok((Arc::new(client), None));
            }
            let (endpoint, slot) = self.of_mode(mode)?;
            return slot.client(endpoint).await;
        };
        if own.mode != mode {
            return Err(Error::config(format!(
                "a {mode} account was given a {} upstream",
                own.mode
            )));
        }
        let endpoint = Arc::new(self.endpoint(own)?);
        isolation.check_own_upstream(&endpoint)?;
        if let Some((endpoint, slot)) =
            self.configured.iter().find(|(configured, _)| *configured == *endpoint)
        {
            return slot.client(endpoint).await;
        }
        let new = || Arc::new(self.slot(&endpoint));
        let slot = self.tenants.lock().get_or_insert(endpoint.clone(), new).clone();
        slot.client(&endpoint).await
    }

    fn slot(&self, endpoint: &Endpoint) -> Slot<U> {
        let interval = self.intervals.iter().rfind(|(mode, _)| *mode == endpoint.mode());
        let quota = interval.map(|(_, interval)| Quota::new(*interval));
        Slot { client: Mutex::default(), meter: Meter::new(endpoint, quota) }
    }

    fn of_mode(&self, mode: Mode) -> Result<&(Endpoint, Slot<U>)> {
        let found = self.configured.iter().find(|(endpoint, _)| endpoint.mode() == mode);
        found.ok_or_else(|| {
            Error::config(format!("a {mode} account was resolved, but upstream.{mode} is not set"))
        })
    }

    fn endpoint(&self, target: &Target) -> Result<Endpoint> {
        let url = match &target.url {
            Some(url) => url,
            None => self.of_mode(target.mode)?.0.url().as_str(),
        };
        Endpoint::new(target.mode, url, target.credential.clone(), self.limits)
    }
}
