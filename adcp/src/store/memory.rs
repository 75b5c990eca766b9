//! The store that lives in the process. It is made of B-trees, which never pause to rehash.

use std::collections::BTreeMap;
use std::future::ready;
use std::ops::Bound;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::{Backend, Commit, Condition, Key, Pending, Record, Space, Write};

#[derive(Default)]
pub(super) struct Memory(Mutex<BTreeMap<&'static str, Table>>);

/// The records of one kind.
#[derive(Default)]
struct Table {
    scopes: BTreeMap<Arc<str>, Scope>,
    due: Timeline,
    expiring: Timeline,
    puts: u64,
}

struct Scope {
    name: Arc<str>,
    entries: BTreeMap<Id, Box<Stored>>,
}

/// The scope and id of records, by a time and then by the number of the put that set it.
type Timeline = BTreeMap<(i64, u64), (Arc<str>, Id)>;

/// An id that orders as its bytes do. Its first bytes are held inline as numbers, so that the way
/// down a large tree follows no pointer, and most ids need no memory of their own.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Id {
    /// Up to [`HEAD`] bytes, padded with zeros, and then their count.
    head: [u64; 3],
    tail: Option<Box<[u8]>>,
}

const HEAD: usize = 23;

impl Id {
    fn new(text: &str) -> Id {
        let (first, rest) = text.as_bytes().split_at(text.len().min(HEAD));
        let mut head = [[0; 8]; 3];
        head.as_flattened_mut()[..first.len()].copy_from_slice(first);
        head.as_flattened_mut()[HEAD] = first.len() as u8;
        Id { head: head.map(u64::from_be_bytes), tail: (!rest.is_empty()).then(|| rest.into()) }
    }

    fn text(&self) -> String {
        let head = self.head.map(u64::to_be_bytes);
        let head = head.as_flattened();
        let bytes = [&head[..head[HEAD].into()], self.tail.as_deref().unwrap_or_default()].concat();
        String::from_utf8(bytes).expect("an id is made from text")
    }
}

struct Stored {
    put: u64,
    version: u64,
    value: Bytes,
    due: Option<i64>,
    expires: Option<i64>,
}

impl Stored {
    fn is_live(&self, now: i64) -> bool {
        self.expires.is_none_or(|at| at > now)
    }

    fn record(&self, key: Key) -> Record {
        let Stored { version, due, expires, .. } = *self;
        Record { key, version, value: self.value.clone(), due, expires }
    }
}

impl Table {
    fn live(&self, scope: &str, id: &Id, now: i64) -> Option<&Stored> {
        self.scopes.get(scope)?.entries.get(id).map(Box::as_ref).filter(|entry| entry.is_live(now))
    }

    fn put(&mut self, write: &Write, value: Bytes, now: i64) {
        self.puts += 1;
        let scope = match self.scopes.get_mut(write.key.scope.as_str()) {
            Some(scope) => scope,
            None => {
                let name: Arc<str> = write.key.scope.as_str().into();
                self.scopes.entry(name.clone()).or_insert(Scope { name, entries: BTreeMap::new() })
            }
        };
        let slot = scope.entries.entry(Id::new(&write.key.id));
        for (timeline, at) in [(&mut self.due, write.due), (&mut self.expiring, write.expires)] {
            if let Some(at) = at {
                timeline.insert((at, self.puts), (scope.name.clone(), slot.key().clone()));
            }
        }
        let mut entry =
            Stored { put: self.puts, version: 1, value, due: write.due, expires: write.expires };
        match slot {
            std::collections::btree_map::Entry::Vacant(slot) => _ = slot.insert(Box::new(entry)),
            std::collections::btree_map::Entry::Occupied(mut slot) => {
                entry.version += if slot.get().is_live(now) { slot.get().version } else { 0 };
                let old = std::mem::replace(slot.get_mut().as_mut(), entry);
                self.unschedule(&old);
            }
        }
    }

    fn delete(&mut self, scope: &str, id: &Id) {
        let Some(Scope { entries, .. }) = self.scopes.get_mut(scope) else { return };
        let Some(old) = entries.remove(id) else { return };
        if entries.is_empty() {
            self.scopes.remove(scope);
        }
        self.unschedule(&old);
    }

    fn unschedule(&mut self, old: &Stored) {
        for (timeline, at) in [(&mut self.due, old.due), (&mut self.expiring, old.expires)] {
            if let Some(at) = at {
                timeline.remove(&(at, old.put));
            }
        }
    }
}

fn answer<'a, T: Send + 'a>(value: T) -> Pending<'a, T> {
    Box::pin(ready(Ok(value)))
}

impl Backend for Memory {
    fn get<'a>(&'a self, keys: &'a [Key], now: i64) -> Pending<'a, Vec<Option<Record>>> {
        let tables = self.0.lock();
        let find = |key: &Key| {
            let entry = tables.get(key.kind)?.live(&key.scope, &Id::new(&key.id), now)?;
            Some(entry.record(key.clone()))
        };
        answer(keys.iter().map(find).collect())
    }

    fn list<'a>(&'a self, from: &'a Key, limit: usize, now: i64) -> Pending<'a, Vec<Record>> {
        let tables = self.0.lock();
        let scope = tables.get(from.kind).and_then(|table| table.scopes.get(from.scope.as_str()));
        let records = scope
            .into_iter()
            .flat_map(|scope| scope.entries.range(Id::new(&from.id)..))
            .filter(|(_, entry)| entry.is_live(now))
            .map(|(id, entry)| entry.record(Key::new(from.kind, &from.scope, id.text())));
        answer(records.take(limit).collect())
    }

    fn commit(&self, mut writes: Vec<Write>, now: i64) -> Pending<'_, Commit> {
        // A value is copied so that its record keeps no larger buffer alive, and before the lock is held.
        for value in writes.iter_mut().filter_map(|write| write.value.as_mut()) {
            *value = Bytes::copy_from_slice(value);
        }
        let mut tables = self.0.lock();
        let holds = |Write { key, condition, .. }: &Write| {
            let entry = || tables.get(key.kind)?.live(&key.scope, &Id::new(&key.id), now);
            *condition == Condition::Always || condition.holds(entry().map(|entry| entry.version))
        };
        if !writes.iter().all(holds) {
            return answer(Commit::Conflict);
        }
        for write in &mut writes {
            let table = tables.entry(write.key.kind).or_default();
            match write.value.take() {
                Some(value) => table.put(write, value, now),
                None => table.delete(&write.key.scope, &Id::new(&write.key.id)),
            }
        }
        answer(Commit::Done)
    }

    fn due(
        &self,
        kind: &'static str,
        until: i64,
        limit: usize,
        now: i64,
    ) -> Pending<'_, Vec<Record>> {
        let tables = self.0.lock();
        let Some(table) = tables.get(kind) else { return answer(Vec::new()) };
        let records = table.due.range(..=(until, u64::MAX)).filter_map(|(_, (scope, id))| {
            Some(table.live(scope, id, now)?.record(Key::new(kind, &**scope, id.text())))
        });
        answer(records.take(limit).collect())
    }

    fn scopes<'a>(
        &'a self,
        after: Option<&'a Space>,
        limit: usize,
    ) -> Pending<'a, Option<Vec<Space>>> {
        let (tables, mut found) = (self.0.lock(), Vec::new());
        for (kind, table) in tables.iter() {
            let from = match after {
                Some((last, _)) if *kind < last.as_str() => continue,
                Some((last, scope)) if kind == last => Bound::Excluded(scope.as_str()),
                _ => Bound::Unbounded,
            };
            let scopes = table.scopes.range::<str, _>((from, Bound::Unbounded));
            let scopes = scopes.take(limit - found.len());
            found.extend(scopes.map(|(scope, _)| (kind.to_string(), scope.to_string())));
        }
        Box::pin(ready(Ok(Some(found))))
    }

    fn sweep(&self, limit: usize, now: i64) -> Pending<'_, usize> {
        let mut removed = 0;
        for table in self.0.lock().values_mut() {
            while removed < limit
                && let Some(first) = table.expiring.first_entry()
                && first.key().0 <= now
            {
                let (scope, id) = first.remove();
                table.delete(&scope, &id);
                removed += 1;
            }
        }
        answer(removed)
    }

    fn is_durable(&self) -> bool {
        false
    }
}
