//! A caller's tasks from the newest to the oldest, so that a page of them costs the same however many there are.

use super::record::{KIND, Task};
use crate::Result;
use crate::store::{Key, Store, Table, Write};

const ALL: &str = "task_by_age";
const OPEN: &str = "open_task_by_age";

/// Has a record for each scope whose tasks of store format 1 have their entries.
const COMPLETE: &str = "task_index";

/// How many characters of an entry's id give the time. The task's id follows them.
const TIME: usize = 16;

const BATCH: usize = 500;

/// The id of a task's entries, which sorts the newest first.
fn entry(created: i64, id: &str) -> String {
    format!("{:0TIME$x}{id}", i64::MAX.saturating_sub(created))
}

/// The writes that go with a task when it is made, and when it ends.
pub(super) fn writes(scope: &str, id: &str, task: &Task) -> [Write; 2] {
    let [all, open] = [ALL, OPEN].map(|kind| Key::new(kind, scope, entry(task.created, id)));
    match task.kept_until() {
        Some(end) => [Write::put(all, "").expires(end), Write::delete(open)],
        None => [Write::put(all, ""), Write::put(open, "")],
    }
}

/// Reads the tasks of one scope, newest first. Those of one millisecond come in the order of their ids.
pub(crate) struct Newest<'a> {
    store: &'a Store,
    scope: String,
    kind: &'static str,
    after: Option<String>,
    is_done: bool,
}

impl<'a> Newest<'a> {
    /// With `only_open`, it passes over the tasks that have ended.
    pub async fn open(store: &'a Store, scope: String, only_open: bool) -> Result<Self> {
        add_missing(store, &scope).await?;
        let kind = if only_open { OPEN } else { ALL };
        Ok(Newest { store, scope, kind, after: None, is_done: false })
    }

    /// Whether it has more than `count` tasks.
    pub async fn exceeds(&self, count: usize) -> Result<bool> {
        Ok(self.store.list(self.kind, &self.scope, None, count + 1).await?.len() > count)
    }

    /// Goes on after the task with this time and id, whether or not it still exists.
    pub fn skip_past(&mut self, created: i64, id: &str) {
        self.after = Some(entry(created, id));
    }

    /// Up to `count` more tasks, each with its id. It is none once all have been read.
    pub async fn next(&mut self, count: usize) -> Result<Option<Vec<(String, Task)>>> {
        if self.is_done {
            return Ok(None);
        }
        let entries = self.store.list(self.kind, &self.scope, self.after.as_deref(), count).await?;
        self.is_done = entries.len() < count;
        self.after = entries.last().map(|last| last.key.id.clone());
        let ids = Vec::from_iter(entries.iter().map(|own| own.key.id.get(TIME..).unwrap_or("")));
        let tasks = Table::<Task>::new(self.store, KIND, self.scope.clone()).get_many(&ids).await?;
        // A task that was made again under its id has left its earlier entry behind.
        let found = entries.iter().zip(ids).zip(tasks).filter_map(|((own, id), task)| {
            Some((id.to_owned(), task.filter(|task| entry(task.created, id) == own.key.id)?))
        });
        Ok(Some(found.collect()))
    }
}

/// Gives the tasks of store format 1 their entries, once for each scope.
async fn add_missing(store: &Store, scope: &str) -> Result<()> {
    let complete = Key::new(COMPLETE, scope, "");
    if store.get(&complete).await?.is_some() {
        return Ok(());
    }
    let table = Table::<Task>::new(store, KIND, scope.to_owned());
    let mut tasks = table.page(None, BATCH).await?;
    let mark = (!tasks.is_empty()).then(|| Write::put(complete, ""));
    while let Some((last, _)) = tasks.last() {
        let keys = tasks.iter().map(|(id, task)| Key::new(ALL, scope, entry(task.created, id)));
        let entries = store.get_many(&Vec::from_iter(keys)).await?;
        for ((id, task), _) in tasks.iter().zip(entries).filter(|(_, entry)| entry.is_none()) {
            // If the task has ended meanwhile, it has written its own entries.
            let [all, open] = writes(scope, id, task);
            store.commit(vec![all.if_absent(), open]).await?;
        }
        tasks = table.page(Some(last), BATCH).await?;
    }
    store.commit(Vec::from_iter(mark)).await?;
    Ok(())
}
