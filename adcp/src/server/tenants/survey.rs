//! One pass over the store, which finds each holder that has records with no tenant, and who used it.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::split;
use super::{Inheritance, KIND, User};
use crate::Result;
use crate::mode::Mode;
use crate::platform::{AccountKey, Caller, TENANT_MARK};
use crate::server::{Engine, idempotency, owners, tasks};
use crate::store::{Commit, Key, Store, Write, decode};

/// How many scopes are listed, and how many holders are written, at once.
const BATCH: usize = 200;

/// What the survey found.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Survey {
    /// No record lacks a tenant.
    Empty,
    /// Each holder with such records has an [`Inheritance`].
    Found,
    /// The backend cannot list its scopes.
    Impossible,
}

/// The fields by which a task, an owner or a registered account leads to its account.
#[derive(Deserialize)]
pub(super) struct Trace {
    caller: Option<Caller>,
    pub key: Option<AccountKey>,
    pub account: Option<String>,
    pub mode: Option<Mode>,
    pub tenant: Option<String>,
}

#[derive(Default)]
struct Holder {
    /// By the caller's name, the key and the account's id.
    users: HashMap<(String, Option<AccountKey>, String), User>,
    /// The kind and scope of each of its tables.
    tables: Vec<(String, String)>,
}

struct Findings<'a> {
    engine: &'a Engine,
    holders: BTreeMap<(Mode, String), Holder>,
}

/// Surveys the store, unless a node already has. One that is interrupted starts again.
pub(super) async fn once(engine: &Engine) -> Result<Survey> {
    let (store, key) = (&engine.store, Key::new(KIND, "", "survey"));
    loop {
        if let Some(record) = store.get(&key).await? {
            return decode(&record);
        }
        let mut findings = Findings { engine, holders: BTreeMap::new() };
        let mut after = None;
        loop {
            let Some(mut scopes) = store.scopes(after.as_ref(), BATCH).await? else {
                return Ok(Survey::Impossible);
            };
            for (kind, scope) in &scopes {
                findings.look_at(kind, scope).await?;
            }
            after = scopes.pop();
            if after.is_none() {
                break;
            }
        }
        let survey = if findings.holders.is_empty() { Survey::Empty } else { Survey::Found };
        findings.store(store).await?;
        let write = Write::put(key.clone(), serde_json::to_vec(&survey)?);
        store.commit(vec![write.if_absent()]).await?;
    }
}

impl Findings<'_> {
    async fn look_at(&mut self, kind: &str, scope: &str) -> Result<()> {
        let store = &self.engine.store;
        if kind == owners::KIND {
            return store
                .each(owners::KIND, scope, |record| {
                    for owner in decode::<Vec<Trace>>(record).unwrap_or_default() {
                        self.add(scope, owner, false);
                    }
                })
                .await;
        }
        // A scope that has a tenant is two lists, and so does not parse.
        let parts: Vec<String> = serde_json::from_str(scope).unwrap_or_default();
        let mode_of = |text: &String| text.parse::<Mode>().ok();
        match (kind, &parts[..]) {
            (tasks::KIND, [name, _]) => {
                store
                    .each(tasks::KIND, scope, |record| {
                        decode(record).into_iter().for_each(|task| self.add(name, task, false));
                    })
                    .await?;
            }
            ("account", [name, mode]) => {
                store
                    .each("account", scope, |record| {
                        if let (Ok(trace), false) =
                            (decode(record), record.key.id.contains(TENANT_MARK))
                        {
                            let (account, mode) = (Some(record.key.id.clone()), mode_of(mode));
                            self.add(name, Trace { account, mode, ..trace }, true);
                        }
                    })
                    .await?;
            }
            (idempotency::KIND | "governance_approval", [name, mode, account]) => {
                let (account, mode) = (Some(account.clone()), mode_of(mode));
                self.add(
                    name,
                    Trace { caller: None, key: None, account, mode, tenant: None },
                    false,
                );
            }
            (_, [mode, holder, ..]) if split::KINDS.contains(&kind) => {
                if let Some(mode) = mode_of(mode) {
                    let holder = self.holders.entry((mode, holder.clone())).or_default();
                    holder.tables.push((kind.to_owned(), scope.to_owned()));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn add(&mut self, name: &str, trace: Trace, registered: bool) {
        let Trace { caller, key, account: Some(account), mode: Some(mode), tenant: None } = trace
        else {
            return;
        };
        let whole = caller.is_some();
        let caller = caller.unwrap_or_else(|| Caller::new(name));
        let holder = self.engine.pool(&caller, mode).unwrap_or_else(|| account.clone());
        let users = &mut self.holders.entry((mode, holder)).or_default().users;
        let found = User { caller, whole, key, account, registered, tenant: None };
        let place = (name.to_owned(), found.key.clone(), found.account.clone());
        let user = users.entry(place).or_insert_with(|| found.clone());
        if (found.registered, found.whole) > (user.registered, user.whole) {
            *user = found;
        }
    }

    /// Writes each holder's records, and leaves alone those that another node has written.
    async fn store(self, store: &Store) -> Result<()> {
        let mut holders = self.holders.into_iter().peekable();
        while holders.peek().is_some() {
            let mut writes = Vec::new();
            for ((mode, name), Holder { users, tables }) in holders.by_ref().take(BATCH) {
                let users = users.into_values().collect();
                let inheritance = serde_json::to_vec(&Inheritance { users, ..Default::default() })?;
                writes.push(Write::put(Inheritance::key(mode, &name), inheritance).if_absent());
                let tables = serde_json::to_vec(&tables)?;
                writes.push(Write::put(split::tables_key(mode, &name), tables).if_absent());
            }
            while store.commit(writes.clone()).await? == Commit::Conflict {
                let keys: Vec<Key> = writes.iter().map(|write| write.key.clone()).collect();
                let mut written = store.get_many(&keys).await?.into_iter();
                writes.retain(|_| written.next().flatten().is_none());
            }
        }
        Ok(())
    }
}
