//! Typed records of one kind and scope.

use std::marker::PhantomData;

use serde::{Serialize, de::DeserializeOwned};

use super::{Commit, Key, Record, Store, Write};
use crate::Result;

/// The records of one kind and scope, stored as the JSON of `T`.
pub(crate) struct Table<'a, T> {
    store: &'a Store,
    kind: &'static str,
    scope: String,
    record: PhantomData<fn() -> T>,
}

impl<'a, T> Table<'a, T> {
    pub fn new(store: &'a Store, kind: &'static str, scope: String) -> Self {
        Table { store, kind, scope, record: PhantomData }
    }

    pub fn key(&self, id: &str) -> Key {
        Key::new(self.kind, self.scope.clone(), id)
    }

    /// Removes the record `id` now.
    pub async fn delete(&self, id: &str) -> Result<()> {
        self.store.commit(vec![Write::delete(self.key(id))]).await?;
        Ok(())
    }
}

impl<T: Serialize + DeserializeOwned> Table<'_, T> {
    pub async fn get(&self, id: &str) -> Result<Option<T>> {
        self.store.get(&self.key(id)).await?.as_ref().map(decode).transpose()
    }

    /// The record of each of `ids`, in one trip to the store.
    pub async fn get_many(
        &self,
        ids: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Vec<Option<T>>> {
        let keys: Vec<Key> = ids.into_iter().map(|id| self.key(id.as_ref())).collect();
        let records = self.store.get_many(&keys).await?;
        records.iter().map(|record| record.as_ref().map(decode).transpose()).collect()
    }

    /// Up to `limit` records whose ids follow `after`, each with its id.
    pub async fn page(&self, after: Option<&str>, limit: usize) -> Result<Vec<(String, T)>> {
        let records = self.store.list(self.kind, &self.scope, after, limit).await?;
        records
            .into_iter()
            .map(|record| decode(&record).map(|value| (record.key.id, value)))
            .collect()
    }

    /// Every record, in the order of their ids.
    pub async fn all(&self) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.store.each(self.kind, &self.scope, |record| all.push(decode(record))).await?;
        all.into_iter().collect()
    }

    /// The write that stores `value` as `id`, to commit with others.
    pub fn write(&self, id: &str, value: &T) -> Result<Write> {
        Ok(Write::put(self.key(id), serde_json::to_vec(value)?))
    }

    /// Stores `value` as `id` now.
    pub async fn put(&self, id: &str, value: &T) -> Result<()> {
        self.store.commit(vec![self.write(id, value)?]).await?;
        Ok(())
    }

    /// Replaces the record `id` atomically. `change` runs again if another writer came first.
    pub async fn update(
        &self,
        id: &str,
        mut change: impl FnMut(Option<T>) -> Result<T>,
    ) -> Result<T> {
        loop {
            let read = self.store.get(&self.key(id)).await?;
            let value = change(read.as_ref().map(decode).transpose()?)?;
            let write = self.write(id, &value)?.if_unchanged(read.as_ref());
            if self.store.commit(vec![write]).await? == Commit::Done {
                return Ok(value);
            }
        }
    }
}

/// A record's JSON as `T`.
pub(crate) fn decode<T: DeserializeOwned>(record: &Record) -> Result<T> {
    Ok(serde_json::from_slice(&record.value)?)
}
