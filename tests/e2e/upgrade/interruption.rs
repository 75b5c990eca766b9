//! The upgrade of the recorded store, stopped at each of its commits in turn.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use adcp::prelude::*;
use adcp::store::{Backend, Commit, Key, Pending, Record, Space, Store, StoreError, Write};
use serde_json::json;

use crate::fixture::{CALLERS, rows};
use crate::tenants::call;

/// A store that goes down at one commit, either just before it or just after it.
struct Failing {
    store: Store,
    commits_left: Arc<AtomicI64>,
    after: bool,
}

impl Backend for Failing {
    fn get<'a>(&'a self, keys: &'a [Key], _: i64) -> Pending<'a, Vec<Option<Record>>> {
        Box::pin(self.store.get_many(keys))
    }

    fn list<'a>(&'a self, from: &'a Key, limit: usize, _: i64) -> Pending<'a, Vec<Record>> {
        Box::pin(self.store.list(from.kind, &from.scope, from.id.strip_suffix('\0'), limit))
    }

    fn scopes<'a>(
        &'a self,
        after: Option<&'a Space>,
        limit: usize,
    ) -> Pending<'a, Option<Vec<Space>>> {
        Box::pin(self.store.scopes(after, limit))
    }

    fn commit(&self, writes: Vec<Write>, _: i64) -> Pending<'_, Commit> {
        Box::pin(async move {
            let left = self.commits_left.fetch_sub(1, Ordering::SeqCst);
            if left > 0 {
                return self.store.commit(writes).await;
            } else if left == 0 && self.after {
                self.store.commit(writes).await?;
            }
            Err(StoreError::new("down"))
        })
    }

    /// No job is resumed here, so that only the upgrade commits.
    fn due(&self, _: &'static str, _: i64, _: usize, _: i64) -> Pending<'_, Vec<Record>> {
        Box::pin(async { Ok(Vec::new()) })
    }

    fn sweep(&self, _: usize, _: i64) -> Pending<'_, usize> {
        Box::pin(async { Ok(0) })
    }
}

struct Resolver(Directory);

#[adcp::platform]
impl Platform for Resolver {
    async fn resolve(&self, who: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        let found = self.0.find(who, key)?;
        Ok(Account::new(found.account_id, found.mode, ()))
    }
}

/// Opens the mixed account on a node whose store fails at the commit `stop`, and says whether that worked.
async fn open_account(store: &Store, stop: i64, after: bool) -> bool {
    let config: Config = CALLERS.parse().unwrap();
    let commits_left = Arc::new(AtomicI64::new(i64::MAX));
    let failing = Failing { store: store.clone(), commits_left: commits_left.clone(), after };
    let server = Server::new(Resolver(config.directory()), config.api_keys())
        .capabilities(json!({ "supported_protocols": ["signals"] }));
    let node = server.store(Store::new(failing)).spawn().await.unwrap();
    commits_left.store(stop, Ordering::SeqCst);
    let listed =
        call(&node, "rival-token", "list_tasks", json!({ "account": { "account_id": "1001" } }))
            .await;
    listed["tasks"].is_array()
}

/// The kind, scope, id and value of each record that the fixture brought.
async fn contents(store: &Store, kinds: &BTreeSet<&'static str>) -> BTreeSet<(Key, Vec<u8>)> {
    let mut all = BTreeSet::new();
    for (kind, scope) in store.scopes(None, 1000).await.unwrap().unwrap() {
        if let Some(kind) = kinds.get(kind.as_str()) {
            let records = store.list(kind, &scope, None, 1000).await.unwrap();
            all.extend(records.into_iter().map(|record| (record.key, record.value.to_vec())));
        }
    }
    all
}

#[tokio::test(flavor = "multi_thread")]
async fn an_upgrade_that_stops_at_any_commit_comes_to_the_same_records() {
    let put = |row: crate::fixture::Row| {
        Write::put(Key::new(row.kind.leak(), row.scope, row.id), row.value)
    };
    let writes: Vec<Write> = rows().into_iter().map(put).collect();
    let kinds = writes.iter().map(|write| write.key.kind).collect();
    let upgraded = async |stop, after| {
        let store = Store::memory();
        store.commit(writes.clone()).await.unwrap();
        let finished = open_account(&store, stop, after).await;
        assert!(finished || open_account(&store, i64::MAX, false).await);
        (finished, contents(&store, &kinds).await)
    };

    let (_, whole) = upgraded(i64::MAX, false).await;
    assert_eq!(whole.len(), writes.len(), "no record is lost, and none is copied");
    let moved = |tenant: &str| {
        let own =
            whole.iter().filter(|(key, _)| key.scope.starts_with(&format!("[\"{tenant}\"][")));
        own.map(|(key, _)| key.kind).collect::<Vec<_>>()
    };
    assert_eq!(moved("net_pinnacle"), ["assignment", "creative", "media_buy", "package"]);
    assert_eq!(moved("net_acmeoutdoor"), moved("net_pinnacle"));

    for stop in 0.. {
        let [(finished, before), (_, after)] =
            [upgraded(stop, false).await, upgraded(stop, true).await];
        assert!(before == whole && after == whole, "stopped at commit {stop}");
        if finished {
            return assert!(stop > 5, "the upgrade made only {stop} commits");
        }
    }
}
