//! `/metrics`, in Prometheus's text format.

use std::sync::OnceLock;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderMap, StatusCode};
use metrics::gauge;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

use super::App;
use super::layout::Problem;
use crate::mode::Mode;
use crate::operator::{ItemKind, Operator};
use crate::server::fingerprint;
use crate::store::now;
use crate::wire::http::bearer_token;

/// The process's counters. It is none if the program has a recorder of its own.
static COUNTERS: OnceLock<Option<PrometheusHandle>> = OnceLock::new();

pub(super) fn install() {
    COUNTERS.get_or_init(|| PrometheusBuilder::new().install_recorder().ok());
}

/// Folds the samples into their summaries, which would otherwise grow between scrapes.
pub(super) fn tidy() {
    COUNTERS.get().into_iter().flatten().for_each(PrometheusHandle::run_upkeep);
}

pub(super) async fn serve(State(app): State<App>, headers: HeaderMap) -> Result<Response, Problem> {
    let key = bearer_token(&headers).unwrap_or_default();
    if app.site.metrics_token != Some(fingerprint(key.as_bytes()))
        && app.operator_of(key).await.is_none()
    {
        let why = "this needs the metrics token, or an operator's key, as a bearer";
        return Ok((StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], why).into_response());
    }
    let staff = Operator::new(app.engine.store.clone());
    let (inbox, backlog) = (staff.inbox().await?, staff.backlog().await?);

    // The gauges are this agent's store's, and a process may have several agents.
    let gauges = PrometheusBuilder::new().build_recorder();
    metrics::with_local_recorder(&gauges, || {
        for (mode, kind) in
            Mode::ALL.into_iter().flat_map(|mode| ItemKind::ALL.map(|kind| (mode, kind)))
        {
            let labels = [("mode", mode.as_str()), ("kind", kind.as_str())];
            let oldest =
                inbox.of(mode, Some(kind)).next().map_or(0, |own| (now() - own.opened).max(0));
            gauge!("adcp_inbox_items", &labels).set(inbox.count(mode, Some(kind)) as f64);
            gauge!("adcp_inbox_oldest_seconds", &labels).set(oldest as f64 / 1000.0);
        }
        let queues = [
            ("tasks", backlog.tasks),
            ("claims", backlog.claims),
            ("webhooks", backlog.webhooks),
            ("timers", backlog.timers),
            ("reports", backlog.reports),
            ("unindexed_buys", backlog.unindexed_buys),
        ];
        for (queue, count) in queues {
            gauge!("adcp_backlog", "queue" => queue).set(count as f64);
        }
    });
    let text = String::from_iter(
        [&gauges.handle()]
            .into_iter()
            .chain(COUNTERS.get().into_iter().flatten())
            .map(PrometheusHandle::render),
    );
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4")], text).into_response())
}
