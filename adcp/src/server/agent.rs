//! A running agent: its routes, its background work, and its end.

use std::sync::Arc;
use std::time::Duration;

use axum::routing::{get, post};
use axum::{Json, Router};
use http::StatusCode;
use http::header::RETRY_AFTER;
use tokio::net::TcpListener;
use tokio_util::sync::DropGuard;

use super::finish::Finishing;
use super::mcp::Mcp;
use super::{
    Contexts, Engine, Listen, Server, Tasks, idempotency, identity, listen, observe, tasks,
};
use crate::Result;
use crate::platform::{Platform, timer};

/// How often expired records are removed.
const SWEEP: Duration = Duration::from_secs(60);

/// How many connections a stopping agent refuses at once, and how long each may take.
const REFUSALS: usize = 64;
const REFUSAL_TIME: Duration = Duration::from_secs(1);

/// An agent whose jobs and webhooks are being worked on. Dropping it stops that work; [`shutdown`](Self::shutdown) also waits.
pub struct Agent {
    pub(crate) engine: Arc<Engine>,
    _stop: DropGuard,
}

impl Agent {
    pub(super) fn run(engine: Arc<Engine>) -> Agent {
        let lanes = |kind, due, run| engine.running.spawn(engine.clone().work_on(kind, due, run));
        lanes(tasks::KIND, |own| Some(&own.jobs_due), |own, task| Box::pin(own.resume_job(task)));
        lanes(idempotency::KIND, |_| None, |own, claim| Box::pin(own.recover_request(claim)));
        lanes(timer::KIND, |_| None, |own, timer| Box::pin(own.fire_timer(timer)));
        engine.running.spawn(engine.outbox.clone().run(engine.stop.clone()));
        for work in &engine.registry.background {
            engine
                .running
                .spawn(engine.stop.clone().run_until_cancelled_owned(work(engine.clone())));
        }
        let store = engine.store.clone();
        engine.running.spawn(engine.stop.clone().run_until_cancelled_owned(async move {
            loop {
                tokio::time::sleep(SWEEP).await;
                if let Err(error) = store.sweep().await {
                    tracing::error!(%error, "expired records could not be removed");
                }
            }
        }));
        Agent { _stop: engine.stop.clone().drop_guard(), engine }
    }

    /// The agent's routes: `/mcp`, `/a2a` and its card, the webhook keys at `/.well-known/jwks.json`, `/healthz` and `/readyz`.
    pub fn router(&self) -> Router {
        let engine = &self.engine;
        let (mcp, running) = (Arc::new(Mcp::new(engine.clone())), engine.running.clone());
        let (keys, checked) = (super::issuer::keys(engine), engine.clone());
        let ready = async move || match !checked.stop.is_cancelled()
            && checked.store.ping().await.is_ok()
        {
            true => (StatusCode::OK, "ready"),
            false => (StatusCode::SERVICE_UNAVAILABLE, "not ready"),
        };
        let mcp = post(move |request| Finishing::new(running, mcp.serve(request)));
        let mut router = Router::new()
            .route("/mcp", mcp.clone())
            .route("/mcp/", mcp.clone())
            // The base URL is the address that A2A buyers keep, and some of them send MCP to it too.
            .route("/", mcp)
            .route(identity::KEYS, get(async move || Json(keys)))
            .merge(super::a2a::routes(engine))
            .merge(super::issuer::routes(engine))
            .route("/healthz", get("ok"))
            .route("/readyz", get(ready));
        if let Some(brand) = engine.brand.clone() {
            router = router.route(identity::BRAND, get(async move || Json(brand)));
        }
        engine.oauth.iter().fold(router, |router, resource| resource.publish(router))
    }

    /// The handle that wakes and ends tasks.
    pub fn tasks(&self) -> Tasks {
        Tasks(self.engine.clone())
    }

    /// The handle that opens an account's context with no buyer present.
    pub fn contexts(&self) -> Contexts {
        Contexts(self.engine.clone())
    }

    /// Serves `router`, which is usually [`router`](Self::router) with routes of your own, until SIGINT or SIGTERM.
    /// It then finishes the work in hand. At SIGHUP it reads its configuration's callers again. It logs as [`Server::serve`] does.
    pub async fn serve(self, at: impl Into<Listen>, router: Router) -> Result<()> {
        observe::log_by_default();
        let listener = at.into().bind().await?.into_std()?;
        let (last, stop_asked) = (listener.try_clone()?, stop_asked()?);
        self.engine
            .tenants
            .rosters
            .iter()
            .try_for_each(|own| own.reload_at_hangup(&self.engine))?;
        eprintln!("{} is listening on http://{}/mcp", self.engine.name, listener.local_addr()?);
        self.listen(TcpListener::from_std(listener)?, router);
        stop_asked.await;

        // While the work in hand is finished, a load balancer is told that this node takes no more.
        let refusal = (StatusCode::SERVICE_UNAVAILABLE, [(RETRY_AFTER, "1")], "not ready");
        let stopping = Router::new().route("/healthz", get("ok")).fallback(async move || refusal);
        let last = TcpListener::from_std(last)?;
        let refusing = listen::serve(last, stopping, REFUSAL_TIME, REFUSALS, Default::default());
        tokio::select! {
            biased;
            () = self.shutdown() => {}
            () = refusing => {}
        }
        Ok(())
    }

    pub(super) fn listen(&self, listener: TcpListener, router: Router) {
        let _ = listener.local_addr().map(|address| self.engine.address.set(address));
        let (limits, stop) = (&self.engine.limits, self.engine.stop.clone());
        self.engine.running.spawn(listen::serve(
            listener,
            router,
            limits.header_timeout,
            listen::files::room_for(limits.connections),
            stop,
        ));
    }

    /// Takes no new work, and waits for the requests, jobs and webhooks in hand.
    pub async fn shutdown(self) {
        self.engine.stop.cancel();
        self.engine.running.close();
        self.engine.running.wait().await;
    }
}

#[cfg(unix)]
fn stop_asked() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_asked() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}

impl<P: Platform> Server<P> {
    /// Serves until SIGINT or SIGTERM, and then finishes the work in hand.
    ///
    /// Unless the program has set a `tracing` subscriber, warnings and errors go to standard error.
    pub async fn serve(self, at: impl Into<Listen>) -> Result<()> {
        observe::log_by_default();
        let agent = self.start().await?;
        let router = agent.router();
        agent.serve(at, router).await
    }
}
