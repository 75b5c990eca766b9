//! Splits the records that several tenants stored under one account id.
//!
//! A record moves only on evidence: a buy's history, who was given its id, or who last synced it.
//! Any other stays in the store, where no tenant but the heir reads it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Deserialize;

use super::survey::Trace;
use super::{Inheritance, KIND, NO_TENANT};
use crate::Result;
use crate::mode::Mode;
use crate::platform::{AccountKey, changed_buy, in_tenant, scope_of};
use crate::server::{idempotency, owners};
use crate::store::{Commit, Key, Record, Store, Write, decode};
use crate::types::json::{Doc, Node};
use crate::types::{self, Idempotency};

const BUYS: &str = "media_buy";

/// The kinds that a holder has, in the order in which they move. The buys go last, because they
/// are evidence for the others if the work is interrupted.
pub(super) const KINDS: [&str; 17] = [
    "package",
    "assignment",
    "creative",
    "provenance_audit",
    "provenance_finding",
    "configured_product",
    "listed_product",
    "product_feed",
    "opportunity",
    "proposal",
    "accepted_proposal",
    "audiences",
    "catalogs",
    "event_sources",
    "logged_event",
    "adapter",
    BUYS,
];

const PAGE: usize = 200;

/// Where the survey lists a holder's tables.
pub(super) fn tables_key(mode: Mode, holder: &str) -> Key {
    Key::new(KIND, scope_of(&[mode.as_str(), holder]), "tables")
}

/// Moves each of the holder's records that is not the heir's to its own tenant.
pub(super) async fn run(
    store: &Store,
    mode: Mode,
    holder: &str,
    inheritance: &Inheritance,
) -> Result<()> {
    let tables = store.get(&tables_key(mode, holder)).await?;
    let tables: Vec<(String, String)> = tables.as_ref().map_or(Ok(Vec::new()), decode)?;
    let evidence = Evidence::gather(store, mode, holder, inheritance).await?;
    let mut left = 0;
    for kind in KINDS {
        for (_, scope) in tables.iter().filter(|(own, _)| own == kind) {
            left += evidence.move_table(store, kind, scope).await?;
        }
    }
    if left > 0 && inheritance.heir.is_none() {
        let advice = "name their tenant with `Server::heir`";
        tracing::warn!(account = holder, %mode, left, "some older records are no tenant's: {advice}");
    }
    Ok(())
}

/// What the store shows of who made the thing with one id.
#[derive(Default)]
struct Clues<'a> {
    /// The tenant whose caller is first in a buy's history.
    creator: Option<&'a str>,
    /// The time and the tenant of the last stored response to a sync of it.
    synced: Option<(i64, &'a str)>,
    /// Every tenant that was given it or used it, with the time of its last stored response that says so.
    tenants: BTreeMap<&'a str, i64>,
}

struct Evidence<'a> {
    inheritance: &'a Inheritance,
    ids: HashMap<String, Clues<'a>>,
}

impl<'a> Evidence<'a> {
    async fn gather(
        store: &Store,
        mode: Mode,
        holder: &str,
        inheritance: &'a Inheritance,
    ) -> Result<Evidence<'a>> {
        let mut evidence = Evidence { inheritance, ids: HashMap::new() };
        let users = inheritance.users.iter();
        let uses: BTreeSet<_> = users.map(|user| (user.caller.name(), &*user.account)).collect();
        for name in uses.iter().map(|own| own.0).collect::<BTreeSet<_>>() {
            store.each(owners::KIND, name, |record| evidence.owners(name, mode, record)).await?;
        }
        for (name, account) in uses {
            let Some(tenant) = evidence.tenant_of(name, None) else { continue };
            let scope = scope_of(&[name, mode.as_str(), account]);
            store.each(idempotency::KIND, &scope, |record| evidence.replay(tenant, record)).await?;
        }
        let scope = scope_of(&[mode.as_str(), holder]);
        store.each(BUYS, &scope, |record| evidence.buy(record)).await?;
        Ok(evidence)
    }

    /// The one tenant that a caller reached, by any key or by the one given.
    fn tenant_of(&self, name: &str, by: Option<(&Option<AccountKey>, &str)>) -> Option<&'a str> {
        let uses = self.inheritance.users.iter().filter(|user| {
            user.caller.name() == name && by.is_none_or(|by| by == (&user.key, &*user.account))
        });
        let mut tenants = uses.filter_map(|user| user.tenant.as_deref());
        tenants.next().filter(|first| tenants.all(|other| other == *first))
    }

    fn clues(&mut self, id: &str) -> &mut Clues<'a> {
        self.ids.entry(id.to_owned()).or_default()
    }

    fn owners(&mut self, name: &str, mode: Mode, record: &Record) {
        let Some((_, id)) = record.key.id.split_once(':') else { return };
        for owner in decode::<Vec<Trace>>(record).unwrap_or_default() {
            let account =
                owner.account.filter(|_| owner.mode == Some(mode) && owner.tenant.is_none());
            if let Some(tenant) =
                account.and_then(|own| self.tenant_of(name, Some((&owner.key, &own))))
            {
                self.clues(id).tenants.entry(tenant).or_default();
            }
        }
    }

    fn replay(&mut self, tenant: &'a str, record: &Record) {
        #[derive(Deserialize)]
        struct Header {
            tool: String,
            at: i64,
        }
        let (header, response) = idempotency::record::parts(record);
        let header = serde_json::from_slice::<Header>(header);
        let (Ok(header), Ok(response)) = (header, Doc::parse_written(response)) else {
            return;
        };
        if types::tool(&header.tool).is_none_or(|tool| tool.idempotency != Idempotency::Required) {
            return;
        }
        let synced = header.tool.starts_with("sync_").then_some((header.at, tenant));
        each_id(response.root(), &mut |id| {
            let clues = self.clues(id);
            let last = clues.tenants.entry(tenant).or_default();
            *last = header.at.max(*last);
            clues.synced = clues.synced.max(synced);
        });
    }

    fn buy(&mut self, record: &Record) {
        #[derive(Deserialize)]
        struct Buy {
            history: Vec<Revision>,
        }
        #[derive(Deserialize)]
        struct Revision {
            actor: String,
        }
        let history = decode::<Buy>(record).map(|buy| buy.history).unwrap_or_default();
        let creator = history.iter().find_map(|revision| self.tenant_of(&revision.actor, None));
        self.clues(&record.key.id).creator = creator;
        if let (Some(tenant), Ok(buy)) =
            (self.of(&record.key.id), Doc::parse_written(&record.value))
        {
            each_id(buy.root(), &mut |id| _ = self.clues(id).tenants.entry(tenant).or_default());
        }
    }

    /// The tenant that made the thing with this id.
    fn of(&self, id: &str) -> Option<&'a str> {
        let clues = self.ids.get(id)?;
        let only = clues.tenants.keys().next().filter(|_| clues.tenants.len() == 1);
        // A later buy of another tenant's may have brought a creative of the same id.
        let synced = clues.synced.filter(|(at, tenant)| {
            clues.tenants.iter().all(|(other, last)| other == tenant || last < at)
        });
        clues.creator.or(synced.map(|(_, tenant)| tenant)).or(only.copied())
    }

    /// The tenant that a record belongs to.
    fn of_record(&self, record: &Record) -> Option<&'a str> {
        let first_of = |list: &str, place: usize| {
            serde_json::from_str::<Vec<String>>(list).ok()?.into_iter().nth(place)
        };
        let subject = match record.key.kind {
            "package" => decode(record).ok(),
            "assignment" => first_of(&record.key.id, 0),
            "provenance_audit" => first_of(&record.key.scope, 2),
            _ => Some(record.key.id.clone()),
        };
        subject.and_then(|id| self.of(&id)).or(self.inheritance.remainder.as_deref())
    }

    /// Moves one table's records, a page in each commit, and says how many stay.
    async fn move_table(&self, store: &Store, kind: &'static str, scope: &str) -> Result<usize> {
        let (mut after, mut left) = (None::<String>, 0);
        let heir = self.inheritance.heir.as_deref();
        loop {
            let page = store.list(kind, scope, after.as_deref(), PAGE).await?;
            let (mut records, mut places) = (Vec::new(), Vec::new());
            for record in &page {
                let tenant = self.of_record(record);
                if let Some(tenant) = tenant.filter(|own| Some(*own) != heir && *own != NO_TENANT) {
                    places.push(Key::new(kind, in_tenant(tenant, scope), &record.key.id));
                    records.push(record);
                }
            }
            // A record that the tenant has stored since is newer, and is not replaced.
            let taken = store.get_many(&places).await?;
            let (mut writes, mut moved) = (Vec::new(), 0);
            for ((record, place), taken) in records.into_iter().zip(places).zip(taken) {
                if taken.is_none() {
                    if kind == BUYS {
                        writes.extend([&place, &record.key].map(changed_buy::mark));
                    }
                    moved += 1;
                    let mut put = Write::put(place, record.value.clone()).if_absent();
                    (put.due, put.expires) = (record.due, record.expires);
                    writes.extend([
                        put,
                        Write::delete(record.key.clone()).if_version(record.version),
                    ]);
                }
            }
            if store.commit(writes).await? == Commit::Conflict {
                continue;
            }
            left += page.len() - moved;
            after = page.get(PAGE - 1).map(|last| last.key.id.clone());
            if after.is_none() {
                return Ok(left);
            }
        }
    }
}

/// Shows `found` each id in a document, except those of a dry run and of what failed.
fn each_id(node: Node<'_>, found: &mut impl FnMut(&str)) {
    let rehearsed =
        node.get(field!(SyncAccountsRequest.dry_run)).and_then(Node::as_bool) == Some(true);
    if rehearsed || node.get("action").and_then(Node::as_str) == Some("failed") {
        return;
    }
    node.items().for_each(|item| each_id(item, found));
    for (name, value) in node.entries() {
        match value.as_str() {
            Some(id) if name.ends_with("_id") => found(id),
            _ => each_id(value, found),
        }
    }
}
