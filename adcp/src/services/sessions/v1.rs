//! Gives an expiry to the sessions that were stored without one.

use serde::{Deserialize, Serialize};

use super::records::{ID, KIND};
use crate::Result;
use crate::domain::sessions::Session;
use crate::server::{Call, owners};
use crate::store::{Write, now};
use crate::types::SiSessionStatus;

/// How many records one request looks at.
const BATCH: usize = 200;

/// How far the walk through a caller's sessions has come.
#[derive(Default, Serialize, Deserialize)]
struct Progress {
    after: Option<String>,
    is_done: bool,
}

/// Takes the next batch of the caller's sessions. If another request changes one meanwhile, a later call tries again.
pub(super) async fn expire_some(call: Call<'_>) -> Result<()> {
    let (store, marks) = (&call.engine.store, call.of_caller::<Progress>("session_upgrade"));
    let progress = marks.get(KIND).await?.unwrap_or_default();
    if progress.is_done {
        return Ok(());
    }
    let scope = marks.key(KIND).scope;
    let mut records = store.list(KIND, &scope, progress.after.as_deref(), BATCH).await?;
    let after = records.get(BATCH - 1).map(|last| last.key.id.clone());
    records.retain(|record| record.expires.is_none());

    // Such a record has no timeout, and no time of its last use.
    let expiry = Session::new(SiSessionStatus::Active).expiry(None, now());
    let ids: Vec<&str> = records.iter().map(|record| record.key.id.as_str()).collect();
    let mut writes = owners::expiring(call, ID, &ids, expiry).await?;
    let dated = records
        .into_iter()
        .map(|old| Write::put(old.key, old.value).expires(expiry).if_version(old.version));
    writes.extend(dated);
    writes.push(marks.write(KIND, &Progress { is_done: after.is_none(), after })?);
    store.commit(writes).await?;
    Ok(())
}
