//! What the SDK keeps about each account that a caller has declared or used.

use std::ops::ControlFlow;

use serde::de::value::StrDeserializer;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::status;
use super::subscribers::Subscriber;
use crate::mode::Mode;
use crate::platform::{AccountKey, Caller, Scope, scope_of};
use crate::server::envelope::parsed;
use crate::server::owners::{self, Owned};
use crate::server::{Call, Session};
use crate::store::{Commit, Table, decode, now};
use crate::types::json::Node;
use crate::types::{AccountStatus, ErrorCode};
use crate::{Error, Result};

pub(super) const KIND: &str = "account";

/// One caller's account in one mode, stored under the id that the resolver gives it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Registered {
    /// With `key`, what finds the account again.
    pub(super) caller: Caller,
    pub(super) key: Option<AccountKey>,
    /// The members of the wire's account object that are plain settings.
    pub(super) info: Map<String, Value>,
    pub(super) revision: u64,
    /// None until the buyer first sends a list.
    pub(super) subscribers: Option<Vec<Subscriber>>,
    /// The governance agent's `url` and `authentication`.
    pub governance: Option<Value>,
    /// The status that the buyer was last told of.
    pub(super) status: AccountStatus,
    pub(super) standing: Standing,
    /// The status that the test controller set.
    pub(super) forced: Option<AccountStatus>,
    /// The fixture that the test controller made it from.
    pub(super) seed: Option<Value>,
}

/// The members of a record that decide its status. Every call reads them, and skips the rest.
pub(super) struct State {
    pub status: AccountStatus,
    pub standing: Standing,
    pub forced: Option<AccountStatus>,
}

impl State {
    pub async fn of(call: Call<'_>) -> Result<Option<State>> {
        let key = Registered::table(call).key(&call.scope().account.id);
        let Some(record) = call.engine.store.get(&key).await? else { return Ok(None) };
        let doc = parsed(&record.value)?;
        let word = |member| doc.root().get(member).and_then(Node::as_str);
        let (Some(status), Some(standing)) = (word("status"), word("standing")) else {
            return Err(Error::internal("an account's record lacks its status"));
        };
        let standing = Standing::deserialize(StrDeserializer::<serde_json::Error>::new(standing))?;
        Ok(Some(State { status: status.into(), standing, forced: word("forced").map(Into::into) }))
    }
}

/// How the buyer came by an account.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Standing {
    /// It was named in a request, and never provisioned.
    Used,
    Provisioned,
    /// It was provisioned, and then left out of a sync with `delete_missing`.
    Dropped,
}

/// Resolves the account for `key`. It is none if the caller has lost it, or it is not in `mode`.
pub(super) async fn reopen(
    call: Call<'_>,
    key: Option<AccountKey>,
    mode: Mode,
) -> Result<Option<Session>> {
    let (scope, work) = (call.scope(), call.session.work.clone());
    match call.engine.open(&scope.caller, key, scope.version, work).await {
        Ok(session) => Ok(Some(session).filter(|session| session.scope.account.mode == mode)),
        Err(error) if *error.code() == ErrorCode::AccountNotFound => Ok(None),
        Err(error) => Err(error),
    }
}

impl Registered {
    pub fn table(call: Call<'_>) -> Table<'_, Registered> {
        Registered::table_in(call, call.mode())
    }

    /// The caller's accounts in `mode`.
    pub(super) fn table_in(call: Call<'_>, mode: Mode) -> Table<'_, Registered> {
        Table::new(&call.engine.store, KIND, scope_of(&[call.scope().caller.name(), mode.as_str()]))
    }

    /// [Resolves](reopen) this account again.
    pub(super) async fn reopen(&self, call: Call<'_>, mode: Mode) -> Result<Option<Session>> {
        reopen(call, self.key.clone(), mode).await
    }

    /// The record of the call's own account.
    pub async fn of(call: Call<'_>) -> Result<Option<Registered>> {
        Registered::table(call).get(&call.scope().account.id).await
    }

    pub(super) fn new(scope: &Scope) -> Registered {
        let mut info = json!({ "account_id": scope.account.id, "name": scope.account.id });
        if let Some(AccountKey::Natural(key)) = &scope.key {
            info["name"] = format!("{} via {}", key.brand, key.operator).into();
            info["brand"] = json!({ "domain": key.brand });
            info["operator"] = key.operator.as_str().into();
            if let Some(id) = &key.brand_id {
                info["brand"]["brand_id"] = id.as_str().into();
            }
            if !key.countries.is_empty() {
                info["brand"]["countries"] = json!(key.countries);
            }
            if let Some(id) = &key.operator_unit {
                info["operator_unit"] = json!({ "id": id });
            }
            for (name, part) in [("currency", &key.currency), ("timezone", &key.timezone)] {
                part.iter().for_each(|part| info[name] = part.as_str().into());
            }
        }
        // A buyer rebuilds the natural key from these members, so the flag must be the key's own.
        info["sandbox"] = match &scope.key {
            Some(key @ AccountKey::Natural(_)) => key.wants_sandbox(),
            _ => scope.account.mode.is_test(),
        }
        .into();
        Registered {
            caller: scope.caller.clone(),
            key: scope.key.clone(),
            info: info.as_object_mut().map(std::mem::take).unwrap_or_default(),
            revision: 1,
            subscribers: None,
            governance: None,
            status: scope.account.status.clone(),
            standing: Standing::Used,
            forced: None,
            seed: None,
        }
    }

    pub(super) fn state(&self) -> State {
        State { status: self.status.clone(), standing: self.standing, forced: self.forced.clone() }
    }

    /// The id that the buyer knows it by.
    pub(super) fn id(&self) -> &str {
        self.info.get("account_id").and_then(Value::as_str).unwrap_or_default()
    }

    /// The account as a buyer may read it: with no credential and no bank details.
    pub(super) fn view(&self, call: Call<'_>) -> Value {
        let mut view = Value::Object(self.info.clone());
        if let Some(entity) = view.get_mut("billing_entity").and_then(Value::as_object_mut) {
            entity.remove("bank");
        }
        view["status"] = self.status.as_str().into();
        view["revision"] = self.revision.into();
        let zone = call.engine.registry.capability("/account/timezone/fixed_timezone");
        if let Some(zone) = zone.filter(|_| view.get("timezone").is_none()) {
            view["timezone"] = zone.clone();
        }
        if let Some(subscribers) = &self.subscribers {
            view["notification_configs"] = subscribers.iter().map(Subscriber::view).collect();
        }
        if let Some(agent) = &self.governance {
            view["governance_agents"] = json!([{ "url": agent["url"] }]);
        }
        view
    }

    /// Edits the record of the call's account atomically, making it if there is none.
    ///
    /// `edit` runs again if another writer came first, and breaks to store nothing. A change of
    /// status is announced in the same commit. This gives the record before and after.
    pub(super) async fn change(
        call: Call<'_>,
        mut edit: impl FnMut(&mut Registered) -> Result<ControlFlow<()>>,
    ) -> Result<(Option<Registered>, Registered)> {
        let (scope, store, table) = (call.scope(), &call.engine.store, Registered::table(call));
        loop {
            let read = store.get(&table.key(&scope.account.id)).await?;
            let before: Option<Registered> = read.as_ref().map(decode).transpose()?;
            let mut after = before.clone().unwrap_or_else(|| Registered::new(scope));
            let keep = edit(&mut after)?.is_continue();
            after.status = status::effective(call, Some(&after.state()));
            let watched = after.is_subscribed(status::CHANGED);
            if !keep || before.as_ref() == Some(&after) {
                return Ok((before, after));
            }

            let mut writes = Vec::new();
            if let Some(before) = before.as_ref().filter(|before| **before != after) {
                after.revision += 1;
                writes = status::announce(call, before, &after);
            }
            let announced = !writes.is_empty();
            let write = table.write(&scope.account.id, &after)?.if_unchanged(read.as_ref());
            writes.push(if watched { write.due(now() + status::WATCH_EVERY) } else { write });
            let named = before.as_ref().map(Registered::id) != Some(after.id());
            let owned = named.then(|| Owned::new(scope, "account_id", after.id()));
            if owners::commit(call, owned.as_slice(), &[&writes]).await? == Commit::Done {
                if announced {
                    call.engine.outbox.wake();
                }
                return Ok((before, after));
            }
        }
    }

    /// The record of the call's account, brought up to date with the resolver's status.
    pub(super) async fn refresh(call: Call<'_>) -> Result<Registered> {
        Ok(Registered::change(call, |_| Ok(ControlFlow::Continue(()))).await?.1)
    }
}
