//! The stored buys of an account, and the indexes that lead to them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::domain::buy::BuyRecord;
use crate::platform::{Scope, changed_buy, in_tenant, parts_of, scope_of};
use crate::server::Call;
use crate::store::{Commit, Key, Record, Store, Table, Write};
use crate::types::{CreativeId, DateTime, MediaBuyId, PackageId};

pub(crate) const KIND: &str = "media_buy";
const PACKAGES: &str = "package";
const ASSIGNMENTS: &str = "assignment";

/// Where a creative is assigned.
#[derive(Serialize, Deserialize)]
pub(crate) struct Assigned {
    pub media_buy_id: MediaBuyId,
    pub package_id: PackageId,
    pub assigned_date: DateTime,
}

/// The buys of an account's [holder](crate::platform::Ctx::holder).
#[derive(Clone, Copy)]
pub(crate) struct Ledger<'a>(&'a Scope);

impl<'a> Ledger<'a> {
    pub fn of(call: Call<'a>) -> Self {
        Ledger(call.scope())
    }

    /// The ledger of a handler's context.
    pub fn within(scope: &'a Scope) -> Self {
        Ledger(scope)
    }

    fn key(self, id: &str) -> Key {
        Key::new(KIND, self.0.holder_scope(&[]), id)
    }

    fn packages(self) -> Table<'a, String> {
        Table::new(&self.0.store, PACKAGES, self.0.holder_scope(&[]))
    }

    /// The packages that a creative is assigned to. An entry may outlast its assignment, so the buy has the last word.
    fn uses(self, creative: &str) -> Table<'a, Assigned> {
        Table::new(&self.0.store, ASSIGNMENTS, self.0.holder_scope(&[creative]))
    }

    pub async fn get(self, id: &str) -> Result<Option<BuyRecord>> {
        decode(self.0.store.get(&self.key(id)).await?.as_ref())
    }

    pub async fn get_many(
        self,
        ids: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Vec<Option<BuyRecord>>> {
        let keys: Vec<Key> = ids.into_iter().map(|id| self.key(id.as_ref())).collect();
        self.0.store.get_many(&keys).await?.iter().map(|record| decode(record.as_ref())).collect()
    }

    /// The buy that has a package.
    pub async fn by_package(self, package: &str) -> Result<Option<BuyRecord>> {
        match self.packages().get(package).await? {
            Some(id) => self.get(&id).await,
            None => Ok(None),
        }
    }

    /// The assignments in force of each creative, with their buys. A buy is read once for all of them.
    pub async fn assignments_of(
        self,
        creatives: &[&CreativeId],
    ) -> Result<Vec<Vec<(Assigned, Arc<BuyRecord>)>>> {
        let mut uses = Vec::with_capacity(creatives.len());
        for creative in creatives {
            uses.push(self.uses(creative).all().await?);
        }
        let ids: BTreeSet<_> = uses.iter().flatten().map(|used| &used.media_buy_id).collect();
        let buys: Vec<_> = self.get_many(ids).await?.into_iter().flatten().map(Arc::new).collect();
        let mut holding = HashMap::new();
        for buy in &buys {
            for (own, each) in buy.assignments() {
                holding.insert((buy.id(), &own.package.package_id, &each.creative_id), buy);
            }
        }
        let in_force = |(creative, uses): (&&CreativeId, Vec<Assigned>)| {
            let with_buy = |used: Assigned| {
                let buy =
                    Arc::clone(holding.get(&(&used.media_buy_id, &used.package_id, *creative))?);
                Some((used, buy))
            };
            uses.into_iter().filter_map(with_buy).collect()
        };
        Ok(creatives.iter().zip(uses).map(in_force).collect())
    }

    /// The writes that store a new buy, over any that has its id.
    pub fn writes(self, buy: &BuyRecord) -> Result<Vec<Write>> {
        let mut writes = self.index(buy, None)?;
        let key = self.key(buy.id());
        writes.extend([changed_buy::mark(&key), Write::put(key, encode(buy)?)]);
        Ok(writes)
    }

    /// Changes a buy and its indexes atomically. If it is not stored, `change` starts from `known`.
    pub async fn update(
        self,
        known: &BuyRecord,
        mut change: impl FnMut(&mut BuyRecord) -> Result<()>,
    ) -> Result<BuyRecord> {
        self.update_with(known, |buy| change(buy).map(|()| Vec::new())).await
    }

    /// The same, with the further writes that `change` gives.
    pub async fn update_with(
        self,
        known: &BuyRecord,
        mut change: impl FnMut(&mut BuyRecord) -> Result<Vec<Write>>,
    ) -> Result<BuyRecord> {
        let change = |stored: Option<BuyRecord>| {
            let mut buy = stored.as_ref().unwrap_or(known).clone();
            let mut writes = change(&mut buy)?;
            writes.extend(self.index(&buy, stored.as_ref())?);
            Ok((buy, writes))
        };
        replace(&self.0.store, (&self.0.holder_scope(&[]), known.id()), change).await
    }

    /// The index entries for the packages and assignments that `buy` has gained since `before`, and for the assignments that it has lost.
    fn index(self, buy: &BuyRecord, before: Option<&BuyRecord>) -> Result<Vec<Write>> {
        fn pairs(buy: &BuyRecord) -> impl Iterator<Item = (&PackageId, &str)> {
            buy.assignments()
                .map(|(own, each)| (&own.package.package_id, each.creative_id.as_str()))
        }
        let had = before.map(BuyRecord::places).unwrap_or_default();
        let assigned: HashSet<_> = before.into_iter().flat_map(pairs).collect();
        let (table, id) = (self.packages(), Bytes::from(serde_json::to_vec(buy.id().as_str())?));
        let packages = buy.packages.iter().map(|own| &own.package.package_id);
        let mut writes: Vec<Write> = packages
            .filter(|package| !had.contains_key(*package))
            .map(|package| Write::put(table.key(package), id.clone()))
            .collect();
        for (package, creative) in pairs(buy).filter(|pair| !assigned.contains(pair)) {
            let used = Assigned {
                media_buy_id: buy.id().clone(),
                package_id: package.clone(),
                assigned_date: DateTime::now(),
            };
            writes.push(self.uses(creative).write(&scope_of(&[buy.id(), package]), &used)?);
        }
        let kept: HashSet<_> = pairs(buy).filter(|pair| assigned.contains(pair)).collect();
        let released = assigned.difference(&kept).map(|(package, creative)| {
            Write::delete(self.uses(creative).key(&scope_of(&[buy.id(), package])))
        });
        writes.extend(released);
        Ok(writes)
    }
}

/// Replaces the buy with this store scope and id, together with other writes. `change` runs again if another writer came first.
pub(crate) async fn replace(
    store: &Store,
    (scope, id): (&str, &str),
    mut change: impl FnMut(Option<BuyRecord>) -> Result<(BuyRecord, Vec<Write>)>,
) -> Result<BuyRecord> {
    let key = Key::new(KIND, scope, id);
    loop {
        let record = store.get(&key).await?;
        let (buy, mut writes) = change(decode(record.as_ref())?)?;
        writes.push(changed_buy::mark(&key));
        writes.push(Write::put(key.clone(), encode(&buy)?).if_unchanged(record.as_ref()));
        if store.commit(writes).await? == Commit::Done {
            return Ok(buy);
        }
    }
}

/// The writes that remove a stored buy, if it is still as it was read, with the entries that lead to it.
pub(crate) fn removal(record: &Record, buy: &BuyRecord) -> Result<Vec<Write>> {
    let scope = &record.key.scope;
    let (tenant, holder) = parts_of(scope)?;
    let mut writes = vec![Write::delete(record.key.clone()).if_version(record.version)];
    for own in buy.packages.iter().chain(&buy.gone).map(|own| &own.package) {
        writes.push(Write::delete(Key::new(PACKAGES, scope, own.package_id.as_str())));
        for each in own.creative_assignments.iter().flatten() {
            let parts = holder.iter().map(String::as_str).chain([each.creative_id.as_str()]);
            let uses = scope_of(&Vec::from_iter(parts));
            let uses = tenant.iter().fold(uses, |uses, tenant| in_tenant(tenant, &uses));
            writes.push(Write::delete(Key::new(
                ASSIGNMENTS,
                uses,
                scope_of(&[buy.id(), &own.package_id]),
            )));
        }
    }
    Ok(writes)
}

fn decode(record: Option<&Record>) -> Result<Option<BuyRecord>> {
    record.map(|record| BuyRecord::decode(&record.value)).transpose()
}

fn encode(buy: &BuyRecord) -> Result<Vec<u8>> {
    let mut json = Vec::with_capacity(2048);
    serde_json::to_writer(&mut json, buy)?;
    Ok(json)
}
