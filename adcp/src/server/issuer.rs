//! What a governance agent publishes for sellers: the keys of its approvals, and its revocations.

use std::sync::Arc;

use axum::routing::get;
use axum::{Json, Router};
use http::StatusCode;
use serde_json::{Value, json};

use super::Engine;
use crate::Result;
use crate::governance::{Claims, Issuer, REVOCATIONS};
use crate::platform::{Ctx, Platform};
use crate::store::{Store, Table};
use crate::wire::signing::SKEW;

/// The id of each revoked token, until it expires. One list serves every account and mode.
fn revoked(store: &Store) -> Table<'_, String> {
    Table::new(store, "governance_revocation", "[]".to_owned())
}

/// The agent's key set: the keys of its webhooks, and those of its approvals.
pub(super) fn keys(engine: &Engine) -> Value {
    let mut set = engine.outbox.jwks();
    let own = engine.registry.setting::<Issuer>().into_iter().flat_map(|own| &own.keys().keys);
    if let Some(keys) = set["keys"].as_array_mut() {
        keys.extend(own.map(|key| json!(key)));
    }
    set
}

pub(super) fn routes(engine: &Arc<Engine>) -> Router {
    let Some(issuer) = engine.registry.setting::<Issuer>().cloned() else { return Router::new() };
    let store = engine.store.clone();
    let list = async move || {
        let list = async { issuer.revocations(&revoked(&store).all().await?).await };
        list.await.map(Json).map_err(|error| {
            super::observe::log_cause(&error);
            StatusCode::SERVICE_UNAVAILABLE
        })
    };
    Router::new().route(REVOCATIONS, get(list))
}

impl<P: Platform> Ctx<P> {
    /// Puts a token of this agent's [issuer](super::Server::issuer) on its revocation list.
    pub async fn revoke_approval(&self, claims: &Claims) -> Result<()> {
        let scope = self.scope();
        scope.trail.writes_record()?;
        let end = claims.exp.saturating_add(SKEW).saturating_mul(1000);
        let write = revoked(&scope.store).write(&claims.jti, &claims.jti)?.expires(end);
        scope.store.commit(vec![write]).await.map(drop).map_err(Into::into)
    }
}
