//! A key's record: a line of JSON, its [`Header`], and then the answer's bytes, or while it is claimed, the request's.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::platform::Origin;
use crate::server::unsettled::Setback;
use crate::store::{Key, Record, Write, now};
use crate::wire::digest::short_digest;

pub(in crate::server) const KIND: &str = "idempotency";

/// How long after its window a mutation's key is still known to have expired.
pub(in crate::server) const REMEMBERED: i64 = 7 * 86_400_000;

/// How long a freed key keeps its record, in milliseconds. No node acts on so old a read.
const FREED: i64 = 3_600_000;

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::server) struct Header {
    pub tool: String,
    pub hash: String,
    pub state: State,
    /// When it was first claimed, or when it was answered or settled.
    pub at: i64,
    /// The attempt that wrote it.
    pub holder: u64,
    /// When no write of that attempt can still reach the upstream.
    pub quiet: i64,
    /// What lets the SDK go on with a claimed request by itself. Store format 1 has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<Box<Run>>,
    /// Whether no attempt is running. The record is then due when the SDK is to make the next.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_waiting: bool,
}

/// A request through all of its attempts.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::server) struct Run {
    pub origin: Origin,
    /// The id of its journal.
    pub journal: String,
    pub keeps_calls: bool,
    /// Whether something may have been written that the journal does not show.
    pub is_unsure: bool,
    /// Why it is not finished, once an attempt has failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setback: Option<Setback>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::server) enum State {
    /// The handler is running until the record is due. From then on, or while it waits, it is unfinished.
    Claimed,
    /// An operator gave the handler's output, which becomes the answer when the buyer next asks.
    Settled,
    Answered,
    Purged,
    /// The key is free again. See [`Header::freed`].
    Freed,
}

/// The JSON of a record's header, and what follows it.
pub(in crate::server) fn parts(record: &Record) -> (&[u8], &[u8]) {
    let mut parts = record.value.splitn(2, |byte| *byte == b'\n');
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
}

impl Header {
    /// A record's header, and what follows it.
    pub fn read(record: &Record) -> Result<(Header, &[u8])> {
        let (header, rest) = parts(record);
        Ok((serde_json::from_slice(header)?, rest))
    }

    /// Whether an attempt has the lease on a record that is `due` then.
    pub fn is_running(&self, due: Option<i64>) -> bool {
        !self.is_waiting && due.is_some_and(|due| due > now())
    }

    pub fn write(&self, key: &Key, answer: &[u8]) -> Write {
        let mut value = Vec::with_capacity(512 + answer.len());
        serde_json::to_writer(&mut value, self).expect("a header is plain JSON");
        value.push(b'\n');
        value.extend_from_slice(answer);
        Write::put(key.clone(), value)
    }

    /// The write that frees a key whose claim another node may be about to take over.
    ///
    /// A deleted record's versions would begin again, and that node could then replace the key's next claim with this one.
    pub fn freed(&self, key: &Key) -> Write {
        let header = Header { state: State::Freed, run: None, is_waiting: false, ..self.clone() };
        header.write(key, &[]).expires(now() + FREED)
    }

    /// What the upstream is given in place of the buyer's key.
    pub fn upstream_key(&self, key: &Key) -> String {
        short_digest([&*key.scope, &key.id, &self.hash].join(" ").as_bytes(), 16)
    }
}
