//! The events that each source has logged, so that one which is sent twice counts once.
//!
//! A request claims its events before the handler runs, so that two at once cannot both send one.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::platform::scope_of;
use crate::server::Call;
use crate::store::{Commit, Key, Record, Write, decode, now};
use crate::types::Event;

pub(crate) const KIND: &str = "logged_event";

/// How long a logged event is remembered, in milliseconds.
const REMEMBERED: i64 = 7 * 24 * 60 * 60 * 1000;

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stored {
    /// The request with this caller and idempotency key is sending it, or has lost the outcome.
    Claimed(String),
    Logged,
}

/// What a request may do with one of its events.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Claim {
    Send,
    AlreadyLogged,
    /// Another request may or may not have logged it.
    Unsettled,
}

/// The store scope of one source's events.
pub(crate) fn scope(call: Call<'_>, source: &str) -> String {
    call.scope().holder_scope(&[source])
}

/// The id of an event's record.
pub(super) fn id_of(event: &Event) -> String {
    scope_of(&[event.event_type.as_str(), &event.event_id])
}

/// One request's view of one source's events, each named by [`id_of`].
pub(super) struct SeenEvents<'a> {
    call: Call<'a>,
    scope: String,
    own: Stored,
}

impl<'a> SeenEvents<'a> {
    pub fn of(call: Call<'a>, source: &str, idempotency_key: &str) -> Self {
        let own = Stored::Claimed(scope_of(&[call.scope().caller.name(), idempotency_key]));
        SeenEvents { call, scope: scope(call, source), own }
    }

    /// Claims each event that is new. A claim lasts as long as the request can be replayed.
    pub async fn claim(&self, ids: &[String]) -> Result<Vec<Claim>> {
        let value = bytes::Bytes::from(serde_json::to_vec(&self.own)?);
        let window = i64::try_from(self.call.engine.limits.replay_window.as_millis());
        let expires = now().saturating_add(window.unwrap_or(REMEMBERED));
        loop {
            let records = self.read(ids).await?;
            let new = ids.iter().zip(&records).filter(|(_, record)| record.is_none());
            let claim = |(id, _): (&String, _)| {
                Write::put(self.key(id), value.clone()).if_absent().expires(expires)
            };
            let writes: Vec<Write> = new.map(claim).collect();
            if writes.is_empty() || self.call.engine.store.commit(writes).await? == Commit::Done {
                return records.iter().map(|record| self.claim_of(record.as_ref())).collect();
            }
        }
    }

    /// The write that remembers an event if it was `logged`, and otherwise lets it be sent again.
    pub fn settle(&self, id: &str, logged: bool) -> Result<Write> {
        if !logged {
            return Ok(Write::delete(self.key(id)));
        }
        let value = serde_json::to_vec(&Stored::Logged)?;
        Ok(Write::put(self.key(id), value).expires(now() + REMEMBERED))
    }

    fn claim_of(&self, record: Option<&Record>) -> Result<Claim> {
        Ok(match record.map(decode::<Stored>).transpose()? {
            Some(Stored::Logged) => Claim::AlreadyLogged,
            Some(other) if other != self.own => Claim::Unsettled,
            _ => Claim::Send,
        })
    }

    async fn read(&self, ids: &[String]) -> Result<Vec<Option<Record>>> {
        let keys: Vec<Key> = ids.iter().map(|id| self.key(id)).collect();
        Ok(self.call.engine.store.get_many(&keys).await?)
    }

    fn key(&self, id: &str) -> Key {
        Key::new(KIND, self.scope.clone(), id)
    }
}
