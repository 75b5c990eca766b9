//! An adapter's own records in the server's store.

use serde::{Serialize, de::DeserializeOwned};

use super::Scope;
use crate::Result;
use crate::store::Table;

/// Durable records of type `T`, by id. They belong to one account in one mode, and no other sees them.
pub struct Records<'cx, T> {
    request: &'cx Scope,
    table: Table<'cx, T>,
}

impl<'cx, T> Records<'cx, T> {
    pub(super) fn new(request: &'cx Scope, kind: &str) -> Self {
        let scope = request.holder_scope(&[kind]);
        Records { request, table: Table::new(&request.store, "adapter", scope) }
    }
}

impl<T: Serialize + DeserializeOwned> Records<'_, T> {
    /// The record `id`.
    pub async fn get(&self, id: &str) -> Result<Option<T>> {
        self.table.get(id).await
    }

    /// Every record, in the order of their ids.
    pub async fn all(&self) -> Result<Vec<T>> {
        self.table.all().await
    }

    /// The record of each of `ids`, in one trip to the store.
    pub async fn get_many(&self, ids: &[&str]) -> Result<Vec<Option<T>>> {
        self.table.get_many(ids).await
    }

    /// Up to `limit` records whose ids follow `after`, each with its id.
    pub async fn page(&self, after: Option<&str>, limit: usize) -> Result<Vec<(String, T)>> {
        self.table.page(after, limit).await
    }

    /// Stores `record` as `id`, in place of any other.
    pub async fn put(&self, id: &str, record: &T) -> Result<()> {
        self.request.trail.writes_record()?;
        self.table.put(id, record).await
    }

    /// Replaces the record `id` atomically. `change` runs again if another request changed it first.
    pub async fn update(
        &self,
        id: &str,
        mut change: impl FnMut(Option<T>) -> Result<T>,
    ) -> Result<T> {
        // A change that refuses has written nothing, so its request is not left unfinished.
        let counted = |stored| {
            let changed = change(stored)?;
            self.request.trail.writes_record().map(|()| changed)
        };
        self.table.update(id, counted).await
    }

    /// Removes the record `id`.
    pub async fn delete(&self, id: &str) -> Result<()> {
        self.request.trail.writes_record()?;
        self.table.delete(id).await
    }
}
