//! A caller's sessions in the store. Each expires together with the record of its account.

use crate::domain::sessions::{DAY, Session};
use crate::server::{Call, owners};
use crate::store::{Commit, Table, decode, now};
use crate::types::{ErrorCode, SiSponsoredContextReceipt};
use crate::{Error, Result};

pub(super) const KIND: &str = "session";

/// The field by which a later request finds a session's account.
pub(super) const ID: &str = field!(SiSendMessageRequest.session_id);

/// How long a host's receipt is kept for audits.
const RECEIPT_LIFE: i64 = 90 * DAY;

fn table(call: Call<'_>) -> Table<'_, Session> {
    call.of_caller(KIND)
}

pub(super) fn not_found() -> Error {
    Error::new(ErrorCode::SessionNotFound, "no such session")
        .at(pointer!(SiSendMessageRequest.session_id))
}

pub(crate) async fn find(call: Call<'_>, id: &str) -> Result<Session> {
    table(call).get(id).await?.ok_or_else(not_found)
}

/// Stores a new session together with the response that opens it.
pub(super) fn open(call: Call<'_>, id: &str, session: &Session) -> Result<()> {
    let expiry = session.expiry(None, now());
    call.stage(table(call).write(id, session)?.expires(expiry));
    call.remember_until(ID, id, expiry);
    Ok(())
}

/// Changes a session that has just been used, and puts off its expiry if that is near.
pub(super) async fn update(
    call: Call<'_>,
    id: &str,
    change: impl Fn(&mut Session),
) -> Result<Session> {
    let (store, table) = (&call.engine.store, table(call));
    loop {
        let record = store.get(&table.key(id)).await?.ok_or_else(not_found)?;
        let mut session: Session = decode(&record)?;
        change(&mut session);
        let expiry = session.expiry(record.expires, now());
        let write = table.write(id, &session)?.expires(expiry).if_version(record.version);
        let mut writes = if record.expires != Some(expiry) {
            owners::expiring(call, ID, &[id], expiry).await?
        } else if write.value.as_ref() != Some(&record.value) {
            Vec::new()
        } else {
            return Ok(session);
        };
        writes.push(write);
        if store.commit(writes).await? == Commit::Done {
            return Ok(session);
        }
    }
}

/// Stores the receipt that came with the request `key`, together with its response.
pub(super) fn keep_receipt(
    call: Call<'_>,
    (session, key): (&str, &str),
    receipt: Option<&SiSponsoredContextReceipt>,
) -> Result<()> {
    let Some(receipt) = receipt else { return Ok(()) };
    let id = serde_json::to_string(&(session, key))?;
    let write = call.of_caller("session_receipt").write(&id, receipt)?;
    call.stage(write.expires(now() + RECEIPT_LIFE));
    Ok(())
}
