//! A key's record: a line of JSON, its [`Header`], and then the answer's bytes if it has one.

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::store::{Key, Record, Write};

pub(super) const KIND: &str = "idempotency";

/// How long after its window a mutation's key is still known to have expired.
pub(super) const REMEMBERED: i64 = 7 * 86_400_000;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Header {
    pub tool: String,
    pub hash: String,
    pub state: State,
    /// When it was claimed, answered or settled.
    pub at: i64,
    /// The attempt that wrote it.
    pub holder: u64,
    /// When no write of that attempt can still reach the upstream.
    pub quiet: i64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    /// The handler is running until the record is due. From then on, its outcome is unknown.
    Claimed,
    /// An operator gave the handler's output, which becomes the answer when the buyer next asks.
    Settled,
    Answered,
    Purged,
}

impl Header {
    /// A record's header, and what follows it.
    pub fn read(record: &Record) -> Result<(Header, &[u8])> {
        let mut parts = record.value.splitn(2, |byte| *byte == b'\n');
        let header = serde_json::from_slice(parts.next().unwrap_or_default())?;
        Ok((header, parts.next().unwrap_or_default()))
    }

    pub fn write(&self, key: &Key, answer: &[u8]) -> Write {
        let mut value = Vec::with_capacity(224 + answer.len());
        serde_json::to_writer(&mut value, self).expect("a header is plain JSON");
        value.push(b'\n');
        value.extend_from_slice(answer);
        Write::put(key.clone(), value)
    }

    /// What the upstream is given in place of the buyer's key.
    pub fn upstream_key(&self, key: &Key) -> String {
        let mut hash = hash([&*key.scope, &key.id, &self.hash].join(" ").as_bytes());
        hash.truncate(32);
        hash
    }
}

/// SHA-256, in hexadecimal.
pub(super) fn hash(bytes: &[u8]) -> String {
    // `hex::encode` goes character by character, which costs more than the digest.
    let mut text = vec![0; 64];
    hex::encode_to_slice(digest(&SHA256, bytes), &mut text).expect("a digest has 32 bytes");
    String::from_utf8(text).expect("hexadecimal is ASCII")
}
