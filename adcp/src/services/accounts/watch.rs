//! The background work that tells subscribers of changes which no request shows.

use std::sync::Arc;
use std::time::Duration;

use super::register::{KIND, Registered};
use super::sync_agent_notification_configs::announce;
use crate::server::{Call, Engine, observe};
use crate::store::{Commit, Record, decode, now};
use crate::types::Tool;
use crate::types::json::Doc;
use crate::types::tools::ListAccounts;
use crate::wire::Version;
use crate::{Error, Result};

/// The milliseconds between looks at an account whose buyer waits for a change of status.
pub(super) const EVERY: i64 = 60_000;
const BATCH: usize = 100;

/// Announces any change to the agent's own capabilities. Then, until dropped, it asks the resolver
/// about each account whose buyer subscribes to its status.
pub(super) async fn run(engine: Arc<Engine>) {
    let mut announced = false;
    loop {
        if !announced {
            announced = announce(&engine).await.inspect_err(observe::log_cause).is_ok();
        }
        let due = engine.store.due(KIND, now(), BATCH).await.unwrap_or_default();
        let mut more = due.len() == BATCH;
        for record in due {
            if let Err(error) = look(&engine, &record).await {
                tracing::warn!(%error, "an account's status could not be checked");
                more = false;
            }
        }
        if !more {
            tokio::time::sleep(Duration::from_secs(5)).await;
        }
    }
}

async fn look(engine: &Engine, stored: &Record) -> Result<()> {
    // Taking the next turn first keeps other nodes, and a failing resolver, from repeating this one.
    if engine.store.commit(vec![stored.postponed(now() + EVERY)]).await? != Commit::Done {
        return Ok(());
    }
    let Registered { caller, key, .. } = decode(stored)?;
    let session = engine.open(&caller, key, Version::current(), Default::default()).await?;
    let empty = Doc::parse(b"{}").map_err(Error::internal)?;
    let call = Call { engine, session: &session, tool: ListAccounts::INFO, input: empty.root() };
    // An account that has changed its mode or its id is another account.
    if Registered::table(call).key(&call.scope().register_id()) == stored.key {
        Registered::refresh(call).await?;
    }
    Ok(())
}
