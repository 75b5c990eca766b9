//! The nonces of signed requests, kept in the store so that a restart or another node knows them.

use crate::store::{Commit, Key, Store, Write};
use crate::wire::digest::short_digest;
use crate::wire::signing::{BoxFuture, Failure, MemoryNonces, NonceStore};

const KIND: &str = "nonce";

/// The store decides whether a nonce is new. Each node counts a key's nonces against the cap by
/// itself, since a shared counter would put all of one buyer's requests in single file.
pub(super) struct StoredNonces {
    store: Store,
    here: MemoryNonces,
}

impl StoredNonces {
    pub(super) fn new(store: Store, cap: usize) -> StoredNonces {
        StoredNonces { store, here: MemoryNonces::new(cap) }
    }
}

impl NonceStore for StoredNonces {
    fn check_room<'a>(&'a self, key: &'a str, now: i64) -> BoxFuture<'a, Result<(), Failure>> {
        self.here.check_room(key, now)
    }

    fn spend<'a>(
        &'a self,
        key: &'a str,
        nonce: &'a str,
        until: i64,
        now: i64,
    ) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            self.here.spend(key, nonce, until, now).await?;
            let place = Key::new(KIND, key, short_digest(nonce.as_bytes(), 16));
            let write = Write::put(place, Vec::new()).if_absent().expires((until + 1) * 1000);
            match self.store.commit(vec![write]).await {
                Ok(Commit::Done) => Ok(()),
                Ok(Commit::Conflict) => Err(Failure::Replayed),
                Err(error) => {
                    tracing::error!(%error, "a signed request's nonce cannot be stored");
                    Err(Failure::StoreUnavailable)
                }
            }
        })
    }
}
