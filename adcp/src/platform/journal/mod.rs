//! The stored record of what a request has done so far, from which any node can finish or undo it.
//!
//! Each entry is a record of its own, so a step costs the same however many came before it. An
//! entry is written on the condition that no other attempt has changed it.

mod attempt;
mod entry;
mod locks;
mod progress;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::OnceLock;

use parking_lot::{Mutex, MutexGuard};
use serde::{Serialize, de::DeserializeOwned};

pub(crate) use self::attempt::{Attempt, Decision};
pub(crate) use self::entry::{CallEntry, CallState, Entry, StepEntry, StepState};
pub(crate) use self::entry::{Setback, StoredAnswer, Target};
use crate::store::{Commit, Key, Store, Write, decode};
use crate::{Error, Result};

const KIND: &str = "journal";

/// What stays the same for all of a request's attempts.
pub(crate) struct Opened {
    pub store: Store,
    pub id: String,
    /// Whether calls and steps are stored. They are not for an agent with no upstream and no steps.
    pub keeps_calls: bool,
    /// How long an unanswered write may still land, in milliseconds.
    pub late_writes: i64,
}

/// It stores nothing until it is [opened](Self::open), as is that of a read.
#[derive(Default)]
pub(crate) struct Journal {
    opened: OnceLock<Opened>,
    state: Mutex<State>,
    attempt: Mutex<Attempt>,
    saving: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    entries: BTreeMap<String, Entry>,
    /// The version of each entry that is in the store.
    versions: HashMap<String, u64>,
    /// The entries that have been changed or removed since they were stored.
    unsaved: BTreeSet<String>,
    /// The place of the next call or step.
    order: usize,
}

impl Journal {
    /// Begins a journal that has no entries yet.
    pub fn open(&self, opened: Opened) {
        self.opened.get_or_init(|| opened);
    }

    /// Reads what earlier attempts left. The last of them had stopped sending by `ended`.
    pub async fn load(&self, opened: Opened, ended: i64) -> Result<()> {
        self.fill(opened).await?;
        self.attempt().is_resumed = true;
        self.note_end(ended);
        self.save().await
    }

    async fn fill(&self, opened: Opened) -> Result<()> {
        let (mut state, mut records) = (State::default(), Vec::new());
        opened.store.each(KIND, &opened.id, |record| records.push(record.clone())).await?;
        for record in records {
            let entry = decode(&record)?;
            if let Entry::Call(CallEntry { order, .. }) | Entry::Step(StepEntry { order, .. }) =
                &entry
            {
                state.order = state.order.max(order + 1);
            }
            state.versions.insert(record.key.id.clone(), record.version);
            state.entries.insert(record.key.id, entry);
        }
        *self.state.lock() = state;
        self.open(opened);
        Ok(())
    }

    /// The journal `id` as it is stored, for an operator. Nothing is written.
    pub async fn read(store: &Store, id: &str) -> Result<Journal> {
        let opened =
            Opened { store: store.clone(), id: id.to_owned(), keeps_calls: false, late_writes: 0 };
        let journal = Journal::default();
        journal.fill(opened).await.map(|()| journal)
    }

    pub fn id(&self) -> Option<&str> {
        self.opened.get().map(|opened| opened.id.as_str())
    }

    pub fn keeps_calls(&self) -> bool {
        self.opened.get().is_some_and(|opened| opened.keeps_calls)
    }

    /// What is true of the present attempt alone.
    pub fn attempt(&self) -> MutexGuard<'_, Attempt> {
        self.attempt.lock()
    }

    /// When a write that is sent now can no longer land.
    pub fn quiet_after(&self, sent: i64) -> i64 {
        sent + self.opened.get().map_or(0, |opened| opened.late_writes)
    }

    pub fn next_order(&self) -> usize {
        let mut state = self.state.lock();
        state.order += 1;
        state.order - 1
    }

    pub fn get(&self, name: &str) -> Option<Entry> {
        self.state.lock().entries.get(name).cloned()
    }

    /// Sets an entry, to be stored by the next [`save`](Self::save).
    pub fn put(&self, name: &str, entry: Entry) {
        let mut state = self.state.lock();
        if self.keeps_calls() || matches!(entry, Entry::Memo(_) | Entry::Lock(..)) {
            state.unsaved.insert(name.to_owned());
        }
        state.entries.insert(name.to_owned(), entry);
    }

    pub fn remove(&self, name: &str) {
        self.state.lock().remove(name);
    }

    /// Removes the entries that `is_spent` picks.
    pub fn remove_all(&self, is_spent: impl Fn(&str, &Entry) -> bool) {
        let mut state = self.state.lock();
        let spent = state.entries.iter().filter(|(name, entry)| is_spent(name, entry));
        let spent: Vec<String> = spent.map(|(name, _)| name.clone()).collect();
        spent.iter().for_each(|name| state.remove(name));
    }

    /// The value that this or an earlier attempt kept under `name`.
    pub fn recall<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        match self.state.lock().entries.get(name) {
            Some(Entry::Memo(value)) => Ok(Some(serde_json::from_str(value.get())?)),
            _ => Ok(None),
        }
    }

    /// Keeps a value for the later attempts. It is stored before the next upstream write.
    pub fn keep(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.put(name, Entry::Memo(serde_json::value::to_raw_value(value)?));
        Ok(())
    }

    /// The value that an earlier attempt kept under `name`, or else that of `work`, which is then kept.
    pub async fn once<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if let Some(earlier) = self.recall(name)? {
            return Ok(earlier);
        }
        let value = work.await?;
        self.keep(name, &value).map(|()| value)
    }

    /// Stores the entries that have changed.
    pub async fn save(&self) -> Result<()> {
        match self.save_with(Vec::new()).await? {
            Commit::Done => Ok(()),
            Commit::Conflict => Err(Error::internal("another attempt has taken the request over")),
        }
    }

    async fn save_with(&self, mut writes: Vec<Write>) -> Result<Commit> {
        let Some(opened) = self.opened.get() else { return Ok(Commit::Done) };
        let _alone = self.saving.lock().await;
        let mut saved = Vec::new();
        {
            let mut state = self.state.lock();
            for write in state.changes(&opened.id)? {
                let version = state.versions.get(&write.key.id).copied();
                let next = write.value.as_ref().map(|_| version.unwrap_or(0) + 1);
                saved.push((write.key.id.clone(), next));
                writes.push(match version {
                    Some(version) => write.if_version(version),
                    None => write.if_absent(),
                });
            }
            state.unsaved.clear();
        }
        // If this future is dropped, the entries stay as they would after an error.
        let mut pending = Pending { journal: self, saved };
        let commit = opened.store.commit(writes).await;
        let mut state = self.state.lock();
        if commit.is_err() {
            self.attempt().has_lost_track = true;
        }
        if matches!(commit, Ok(Commit::Done)) {
            for (name, version) in pending.saved.drain(..) {
                match version {
                    Some(version) => state.versions.insert(name, version),
                    None => state.versions.remove(&name),
                };
            }
        }
        drop(state);
        Ok(commit?)
    }

    /// The unconditional writes that bring the store up to date, for a commit that is fenced by the request's own record.
    pub fn changes(&self) -> Result<Vec<Write>> {
        self.id().map_or(Ok(Vec::new()), |id| self.state.lock().changes(id))
    }

    /// The writes that end the request's use of the journal and its locks. With `keeps_steps`, what a job may yet have to undo stays.
    pub async fn closing(&self, keeps_steps: bool) -> Result<Vec<Write>> {
        let mut writes = self.unlocking().await?;
        let with_steps = if keeps_steps { self.calls_with_steps() } else { BTreeSet::new() };
        let (Some(id), state) = (self.id(), self.state.lock()) else { return Ok(writes) };
        let is_unsure = self.attempt().has_lost_track;
        for name in state.entries.keys().chain(&state.unsaved).collect::<BTreeSet<_>>() {
            let key = || Key::new(KIND, id, name);
            let is_stored = is_unsure || state.versions.contains_key(name);
            let stays = state.entries.get(name).filter(|entry| match entry {
                Entry::Call(_) => with_steps.contains(name),
                Entry::Step(step) => with_steps.contains(&step.call),
                _ => false,
            });
            match stays {
                Some(entry) if state.unsaved.contains(name) => {
                    writes.push(Write::put(key(), serde_json::to_vec(entry)?));
                }
                None if is_stored => writes.push(Write::delete(key())),
                _ => {}
            }
        }
        Ok(writes)
    }
}

impl State {
    fn changes(&self, id: &str) -> Result<Vec<Write>> {
        let write = |name: &String| {
            let key = Key::new(KIND, id, name);
            Ok(match self.entries.get(name) {
                Some(entry) => Write::put(key, serde_json::to_vec(entry)?),
                None => Write::delete(key),
            })
        };
        self.unsaved.iter().map(write).collect()
    }

    fn remove(&mut self, name: &str) {
        if self.entries.remove(name).is_some() {
            self.unsaved.insert(name.to_owned());
        }
    }
}

/// The entries of a commit that is under way, each with its next version. Those left in it count as unsaved again.
struct Pending<'a> {
    journal: &'a Journal,
    saved: Vec<(String, Option<u64>)>,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if !self.saved.is_empty() {
            self.journal.state.lock().unsaved.extend(self.saved.drain(..).map(|(name, _)| name));
        }
    }
}
