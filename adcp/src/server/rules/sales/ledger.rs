//! The stored buys of an account, and the indexes that lead to them.

use std::collections::HashSet;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::buy::Buy;
use crate::Result;
use crate::platform::{Scope, scope_of};
use crate::server::Call;
use crate::server::rules::values::{Object, now};
use crate::store::{Table, Write};
use crate::types::Package;

/// Where a creative is assigned.
#[derive(Serialize, Deserialize)]
pub(crate) struct Assigned {
    pub media_buy_id: String,
    pub package_id: String,
    pub assigned_date: Value,
}

/// The buys of the call's [holder](crate::platform::Ctx::holder).
#[derive(Clone, Copy)]
pub(crate) struct Ledger<'a>(Call<'a>);

impl<'a> Ledger<'a> {
    pub fn of(call: Call<'a>) -> Self {
        Ledger(call)
    }

    fn buys(self) -> Table<'a, Buy> {
        Ledger::buys_of(self.0.scope())
    }

    fn buys_of(scope: &Scope) -> Table<'_, Buy> {
        Table::new(&scope.store, "media_buy", scope.holder_scope(&[]))
    }

    /// A buy, for a handler's context.
    pub async fn stored(scope: &Scope, id: &str) -> Result<Option<Buy>> {
        Ledger::buys_of(scope).get(id).await
    }

    fn packages(self) -> Table<'a, String> {
        self.0.of_holder("package")
    }

    /// Every package that a creative was ever assigned to. The buy says whether it still is.
    fn uses(self, creative: &str) -> Table<'a, Assigned> {
        let scope = self.0.scope().holder_scope(&[creative]);
        Table::new(&self.0.engine.store, "assignment", scope)
    }

    pub async fn get(self, id: &str) -> Result<Option<Buy>> {
        self.buys().get(id).await
    }

    pub async fn get_many(self, ids: &[&str]) -> Result<Vec<Option<Buy>>> {
        self.buys().get_many(ids).await
    }

    /// The buy that has a package.
    pub async fn by_package(self, package: &str) -> Result<Option<Buy>> {
        match self.packages().get(package).await? {
            Some(id) => self.get(&id).await,
            None => Ok(None),
        }
    }

    /// The assignments of a creative that are in force, each with its buy.
    pub async fn assignments(self, creative: &str) -> Result<Vec<(Assigned, Buy)>> {
        let uses = self.uses(creative).all().await?;
        let ids: Vec<&str> = uses.iter().map(|used| used.media_buy_id.as_str()).collect();
        let buys = self.get_many(&ids).await?;
        let found = uses.into_iter().zip(buys).filter_map(|(used, buy)| Some((used, buy?)));
        let holds = |(used, buy): &(Assigned, Buy)| {
            buy.assignments().any(|(package, own)| {
                package["package_id"] == used.package_id && own["creative_id"] == creative
            })
        };
        Ok(found.filter(holds).collect())
    }

    /// The writes that store the [record](Buy::record) of a new buy, which has these packages.
    pub fn writes(self, id: &str, packages: &[Package], record: Vec<u8>) -> Result<Vec<Write>> {
        let assigned = packages.iter().flat_map(|package| {
            let creatives = package.creative_assignments.iter().flatten();
            creatives.map(|own| (package.package_id.as_str(), own.creative_id.as_str()))
        });
        let packages = packages.iter().map(|package| package.package_id.as_str());
        let mut writes = self.index(id, packages, assigned)?;
        writes.push(Write::put(self.buys().key(id), record));
        Ok(writes)
    }

    /// Stores a buy now, over any that has its id.
    pub async fn replace(self, buy: &Buy) -> Result<()> {
        let mut writes = self.index_news(buy, &Buy::default())?;
        writes.push(self.buys().write(buy.id(), buy)?);
        self.0.engine.store.commit(writes).await?;
        Ok(())
    }

    /// Changes a buy atomically. If it is not stored, `change` starts from `known`.
    pub async fn update(
        self,
        known: &Buy,
        mut change: impl FnMut(&mut Buy) -> Result<()>,
    ) -> Result<Buy> {
        let mut index = Vec::new();
        let changed = |stored: Option<Buy>| {
            let mut buy = stored.clone().unwrap_or_else(|| known.clone());
            change(&mut buy)?;
            index = self.index_news(&buy, &stored.unwrap_or_default())?;
            Ok(buy)
        };
        let buy = self.buys().update(known.id(), changed).await?;
        self.0.engine.store.commit(index).await?;
        Ok(buy)
    }

    /// The index entries for what `buy` has and `before` had not.
    fn index_news(self, buy: &Buy, before: &Buy) -> Result<Vec<Write>> {
        fn pair<'v>((package, assignment): (&'v Value, &'v Value)) -> (&'v str, &'v str) {
            (package.word("package_id"), assignment.word("creative_id"))
        }
        let (had, assigned) =
            (before.packages_by_id(), before.assignments().map(pair).collect::<HashSet<_>>());
        let packages = buy.packages().iter().map(|package| package.word("package_id"));
        self.index(
            buy.id(),
            packages.filter(|package| !had.contains_key(package)),
            buy.assignments().map(pair).filter(|pair| !assigned.contains(pair)),
        )
    }

    /// The index entries of a buy's packages, and of pairs of a package and a creative.
    fn index<'v>(
        self,
        buy: &str,
        packages: impl Iterator<Item = &'v str>,
        assigned: impl Iterator<Item = (&'v str, &'v str)>,
    ) -> Result<Vec<Write>> {
        let (table, id) = (self.packages(), Bytes::from(serde_json::to_vec(buy)?));
        let mut writes: Vec<Write> =
            packages.map(|package| Write::put(table.key(package), id.clone())).collect();
        for (package, creative) in assigned {
            let used = Assigned {
                media_buy_id: buy.to_owned(),
                package_id: package.to_owned(),
                assigned_date: now(),
            };
            writes.push(self.uses(creative).write(&scope_of(&[buy, package]), &used)?);
        }
        Ok(writes)
    }
}
