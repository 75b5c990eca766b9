//! Locks that a request holds until it ends, through all its attempts and on any node.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Entry, Journal};
use crate::store::{Commit, Key, Record, Write, now};
use crate::{Error, Result};

const KIND: &str = "lock";

/// How long a lock outlives the attempt that last took it, in milliseconds. No attempt lasts so long.
const LIFE: i64 = 3_600_000;

/// The id of the lock that a request holds beside whichever other has `id`.
fn override_of(id: &str) -> String {
    format!("!{id}")
}

fn entry_name(id: &str) -> String {
    format!("lock {id}")
}

impl Journal {
    /// Takes all of the locks `ids` in `scope` or none, and says which. It waits up to `longest_wait` for them.
    pub async fn lock(&self, scope: &str, ids: &[String], longest_wait: Duration) -> Result<bool> {
        let (Some(opened), end) = (self.opened.get(), Instant::now() + longest_wait) else {
            return Ok(true);
        };
        let both = ids.iter().flat_map(|id| [id.clone(), override_of(id)]);
        let keys: Vec<Key> = both.map(|id| Key::new(KIND, scope, id)).collect();
        let mut pause = Duration::from_millis(2);
        loop {
            let records = opened.store.get_many(&keys).await?;
            if records.iter().flatten().all(|record| self.owns(record)) {
                let wanted = keys.iter().zip(&records).step_by(2);
                if self.take(wanted.map(|(key, read)| (key, Some(read)))).await? {
                    return Ok(true);
                }
            }
            if Instant::now() >= end {
                return Ok(false);
            }
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(100));
        }
    }

    /// Goes ahead of whichever request has the lock `id`, and keeps the others out as the lock does.
    pub async fn override_lock(&self, scope: &str, id: &str) -> Result<()> {
        let key = Key::new(KIND, scope, override_of(id));
        self.take([(&key, None)].into_iter()).await?;
        // A new version of the lock tells its holder's running attempt to stop.
        while let Some(opened) = self.opened.get()
            && let Some(held) = opened.store.get(&Key::new(KIND, scope, id)).await?
        {
            let write = Write::put(held.key, held.value).expires(now() + LIFE);
            if opened.store.commit(vec![write.if_version(held.version)]).await? == Commit::Done {
                break;
            }
        }
        Ok(())
    }

    /// Has this attempt stop before its next write once another request [overrides](Self::override_lock) its lock `id`.
    pub fn yield_to_overrides(&self, id: &str) {
        let mut attempt = self.attempt();
        attempt.yields = attempt.locks.contains_key(&entry_name(id)).then(|| entry_name(id));
    }

    /// Fails if that has happened. The next attempt then decides what is to become of the request.
    pub async fn check_not_overridden(&self) -> Result<()> {
        let taken = {
            let attempt = self.attempt();
            attempt.yields.as_ref().and_then(|name| attempt.locks.get(name)).cloned()
        };
        let Some((opened, (key, version))) = self.opened.get().zip(taken) else { return Ok(()) };
        match opened.store.get(&key).await? {
            Some(lock) if Some(lock.version) == version && self.owns(&lock) => Ok(()),
            _ => Err(Error::internal("a pause or a cancellation has gone ahead of this change")),
        }
    }

    /// Stores locks with their entries. One that comes with what was read of it is taken only if that is unchanged.
    async fn take<'a>(
        &self,
        locks: impl Iterator<Item = (&'a Key, Option<&'a Option<Record>>)>,
    ) -> Result<bool> {
        let (mut writes, mut names) = (Vec::new(), Vec::new());
        for (key, read) in locks {
            let write = Write::put(key.clone(), self.id().unwrap_or_default().to_owned());
            let write = write.expires(now() + LIFE);
            writes.push(read.into_iter().fold(write, |own, read| own.if_unchanged(read.as_ref())));
            let name = entry_name(&key.id);
            self.put(&name, Entry::Lock(key.scope.clone(), key.id.clone()));
            let version = read.map(|read| read.as_ref().map_or(1, |own| own.version + 1));
            names.push((name, (key.clone(), version)));
        }
        let is_taken = self.save_with(writes).await? == Commit::Done;
        if is_taken {
            self.attempt().locks.extend(names);
        }
        Ok(is_taken)
    }

    /// Whether this attempt has taken the lock `id`.
    pub fn holds(&self, id: &str) -> bool {
        self.attempt().locks.contains_key(&entry_name(id))
    }

    /// Whether any request has the lock `id`.
    pub async fn is_locked(store: &crate::store::Store, scope: &str, id: &str) -> Result<bool> {
        let keys = [id.to_owned(), override_of(id)].map(|id| Key::new(KIND, scope, id));
        Ok(store.get_many(&keys).await?.iter().any(Option::is_some))
    }

    fn owns(&self, record: &Record) -> bool {
        self.id().is_some_and(|id| record.value == id.as_bytes())
    }

    /// Lets go of the lock `id` now, or with none, of all.
    pub async fn unlock(&self, id: Option<&str>) -> Result<()> {
        let Some(opened) = self.opened.get() else { return Ok(()) };
        let is_meant = |key: &Key| id.is_none_or(|id| key.id == id || key.id == override_of(id));
        let keys: Vec<Key> = self.lock_keys().into_iter().filter(is_meant).collect();
        loop {
            let records = opened.store.get_many(&keys).await?.into_iter().flatten();
            let own = records.filter(|record| self.owns(record));
            let deletes = own.map(|record| Write::delete(record.key).if_version(record.version));
            // An override may give a lock a new version meanwhile.
            if opened.store.commit(deletes.collect()).await? == Commit::Done {
                break;
            }
        }
        for name in keys.iter().map(|key| entry_name(&key.id)) {
            self.remove(&name);
            self.attempt().locks.remove(&name);
        }
        Ok(())
    }

    /// The writes that let go of every lock when the request ends.
    pub(super) async fn unlocking(&self) -> Result<Vec<Write>> {
        let keys = self.lock_keys();
        if keys.iter().all(|key| self.holds(&key.id)) {
            return Ok(keys.into_iter().map(Write::delete).collect());
        }
        // One that only an earlier attempt took may be another request's by now.
        self.unlock(None).await.map(|()| Vec::new())
    }

    fn lock_keys(&self) -> Vec<Key> {
        let key = |entry: &Entry| match entry {
            Entry::Lock(scope, id) => Some(Key::new(KIND, scope, id)),
            _ => None,
        };
        self.state.lock().entries.values().filter_map(key).collect()
    }
}
