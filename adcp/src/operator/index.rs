//! The index by which staff find buys. It follows the ledger, from the marks that each change leaves.
//!
//! A buy has one entry, and a posting in each list that it belongs to. A list is a store scope, in order of booking.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Operator;
use crate::domain::buy::BuyRecord;
use crate::mode::Mode;
use crate::platform::{changed_buy, parts_of, scope_of};
use crate::services::sales::ledger;
use crate::store::{Commit, Key, Record, Store, Table, Write, decode};
use crate::terms::Statement;
use crate::wire::digest::short_digest;
use crate::{Error, Money, Result};

pub(super) const ENTRIES: &str = "buy_entry";
pub(super) const POSTINGS: &str = "buy_posting";
/// The buyers and brands that have had a buy.
pub(super) const NAMES: &str = "buy_name";

/// How many buys one commit brings up to date.
const BATCH: usize = 50;
/// How many words of a name are indexed, and how many characters of each.
const WORDS: usize = 12;
const WORD: usize = 100;

/// A buy in a list. All of it is as the upstream last reported it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BuySummary {
    /// Names it among the buys of every account, for [`Operator::buy`].
    pub reference: String,
    /// The id that the buyer and the upstream know it by.
    pub media_buy_id: String,
    /// The buyer's name for it.
    pub name: Option<String>,
    /// Which upstream has it.
    pub mode: Mode,
    /// The caller that booked it. One that was made outside AdCP has none.
    pub buyer: Option<String>,
    /// The account's id, or for a test account with an overlay, its holder.
    pub account_id: String,
    /// The tenant that its records are stored under.
    pub tenant: Option<String>,
    /// The domain of its brand.
    pub brand: Option<String>,
    /// The buyer's purchase order.
    pub po_number: Option<String>,
    /// Its status. It is empty if no handler has stated one.
    pub status: String,
    /// Its budget.
    pub total: Option<Money>,
    /// When it starts.
    pub start: Option<Timestamp>,
    /// When its flight ends.
    pub end: Option<Timestamp>,
    /// When the SDK first stored it.
    pub created_at: Timestamp,
    /// Its statement, without the packages.
    pub statement: Option<Statement>,
    /// The store scope of the buy.
    pub(super) ledger: String,
    /// The id of the journal of its booking.
    pub(super) request: Option<String>,
}

/// The record that says that every buy of an earlier release has been marked.
fn complete() -> Key {
    Key::new("buy_index", "", "complete")
}

/// The reference of the buy with this store scope and id.
pub(super) fn reference(ledger: &str, id: &str) -> String {
    short_digest(scope_of(&[ledger, id]).as_bytes(), 12)
}

pub(super) fn entries(store: &Store) -> Table<'_, BuySummary> {
    Table::new(store, ENTRIES, String::new())
}

/// The words of a text, as they are indexed and searched for.
pub(super) fn words(text: &str) -> impl Iterator<Item = String> {
    let words =
        text.split_whitespace().map(|word| word.trim_matches(|own: char| !own.is_alphanumeric()));
    words
        .filter(|word| !word.is_empty())
        .map(|word| word.to_lowercase().chars().take(WORD).collect())
}

/// A fact that buys are listed by, such as `brand boots.example`. It has no line break.
pub(super) fn term(field: &str, value: &str) -> String {
    format!("{field} {}", value.replace('\n', " "))
}

/// The list of a mode's buys that have this term, or of all, in one status or in any.
pub(super) fn list(mode: Mode, term: Option<&str>, status: Option<&str>) -> String {
    scope_of(&[mode.as_str(), term.unwrap_or_default(), status.unwrap_or("*")])
}

/// The list of a mode's statements, whose postings are in order of the buys' ends.
pub(super) fn statement_list(mode: Mode) -> String {
    list(mode, Some("statements"), None)
}

impl BuySummary {
    /// The summary of a stored buy. What its history no longer has comes from the `earlier` one.
    pub(super) fn of(
        key: &Key,
        buy: &BuyRecord,
        earlier: Option<&BuySummary>,
    ) -> Result<BuySummary> {
        let (tenant, parts) = parts_of(&key.scope)?;
        let [mode, account_id] =
            <[String; 2]>::try_from(parts).map_err(|_| Error::internal("a buy has no account"))?;
        let first_entry = || buy.history.first()?.timestamp.parse().ok();
        let created = buy.state.created_at.as_ref().and_then(|own| own.timestamp().ok());
        let booked_by =
            buy.booking().and_then(|own| own.request.as_ref()).map(|(id, _)| id.clone());
        Ok(BuySummary {
            reference: reference(&key.scope, &key.id),
            media_buy_id: key.id.clone(),
            name: buy.state.name.clone(),
            mode: mode.parse().map_err(Error::internal)?,
            buyer: buy.booking().map(|own| own.actor.clone()).or_else(|| earlier?.buyer.clone()),
            account_id,
            tenant,
            brand: buy.billing.brand.as_ref().map(|own| own.domain.to_lowercase()),
            po_number: buy.billing.po_number.clone(),
            status: buy.status().as_str().to_owned(),
            total: buy.total(),
            start: buy.dates().start,
            end: buy.dates().end,
            created_at: earlier
                .map(|own| own.created_at)
                .or(created)
                .or_else(first_entry)
                .unwrap_or_default(),
            statement: buy.statement().map(|whole| Statement { packages: Vec::new(), ..whole }),
            ledger: key.scope.clone(),
            request: booked_by.or_else(|| earlier?.request.clone()),
        })
    }

    /// Its name, or else its id.
    pub fn title(&self) -> &str {
        self.name.as_deref().filter(|own| !own.trim().is_empty()).unwrap_or(&self.media_buy_id)
    }

    fn names(&self) -> impl Iterator<Item = (&str, &str)> {
        let names = [("buyer", &self.buyer), ("brand", &self.brand)].into_iter();
        names.filter_map(|(field, name)| Some((field, name.as_deref()?)))
    }

    /// Where it is listed, and the value of each posting: all its terms, a line each.
    pub(super) fn postings(&self) -> (Vec<Key>, String) {
        let label = self.brand.as_deref().and_then(|own| own.split('.').next());
        let texts =
            [Some(&*self.media_buy_id), self.name.as_deref(), self.po_number.as_deref(), label];
        let words = texts.into_iter().flatten().flat_map(|text| words(text).take(WORDS));
        let words: BTreeSet<String> = words.map(|word| term("word", &word)).collect();
        let names = Vec::from_iter(self.names().map(|(field, name)| term(field, name)));

        let mut lists = Vec::from_iter(words.iter().map(|word| list(self.mode, Some(word), None)));
        for term in names.iter().map(|own| Some(own.as_str())).chain([None]) {
            lists.extend([None, Some(&*self.status)].map(|status| list(self.mode, term, status)));
        }
        let newest_first = i64::MAX - self.created_at.as_millisecond().max(0);
        let id = format!("{newest_first:016x}.{}", self.reference);
        let mut keys = Vec::from_iter(lists.into_iter().map(|list| Key::new(POSTINGS, list, &id)));
        keys.extend(self.statement.iter().map(|own| {
            Key::new(
                POSTINGS,
                statement_list(self.mode),
                format!("{:.0}.{}", own.ended_at, self.reference),
            )
        }));
        let terms = words.into_iter().chain(names).chain([term("status", &self.status)]);
        (keys, Vec::from_iter(terms).join("\n"))
    }
}

/// The writes that take the index from a buy's `entry` to its `stored` record. Either may be missing.
fn follow(
    store: &Store,
    key: &Key,
    stored: Option<&Record>,
    entry: Option<&Record>,
) -> Result<Vec<Write>> {
    let earlier: Option<BuySummary> = entry.map(decode).transpose()?;
    let (old_keys, old_terms) = earlier.as_ref().map(BuySummary::postings).unwrap_or_default();
    let (table, reference) = (entries(store), reference(&key.scope, &key.id));
    let Some(stored) = stored else {
        let gone = Write::delete(table.key(&reference)).if_unchanged(entry);
        return Ok(old_keys.into_iter().map(Write::delete).chain([gone]).collect());
    };
    let buy = BuyRecord::decode(&stored.value)?;
    let summary = BuySummary::of(key, &buy, earlier.as_ref())?;
    let (keys, terms) = summary.postings();

    // The entry is always written, so that of two nodes the one that read first conflicts.
    let mut write = table.write(&reference, &summary)?.if_unchanged(entry);
    write.due = buy.ended_at().map(Timestamp::as_millisecond);
    let mut writes = vec![write];
    if (&keys, &terms) != (&old_keys, &old_terms) {
        writes.extend(old_keys.into_iter().map(Write::delete));
        writes.extend(keys.into_iter().map(|key| Write::put(key, terms.clone())));
        let name = |(field, name)| Key::new(NAMES, scope_of(&[summary.mode.as_str(), field]), name);
        writes.extend(summary.names().map(|own| Write::put(name(own), "")));
    }
    Ok(writes)
}

impl Operator {
    /// Brings the index up to every stored buy. An agent with a console does this by itself.
    pub async fn index(&self) -> Result<()> {
        self.mark_earlier_buys().await?;
        while self.index_some(BATCH).await? {}
        Ok(())
    }

    /// Indexes every stored buy again. An earlier release that has served from the store has left no marks.
    pub async fn reindex(&self) -> Result<()> {
        self.store.commit(vec![Write::delete(complete())]).await?;
        self.index().await
    }

    /// Whether a buy has waited for the index for over five seconds.
    pub async fn is_index_behind(&self) -> Result<bool> {
        Ok(!self.store.due(changed_buy::KIND, crate::store::now() - 5000, 1).await?.is_empty())
    }

    /// Brings up to `limit` buys up to date, and says whether there may be more.
    pub(super) async fn index_some(&self, limit: usize) -> Result<bool> {
        let marks = self.store.due(changed_buy::KIND, i64::MAX, limit).await?;
        let keys = marks.iter().flat_map(|Record { key, .. }| {
            [
                Key::new(ledger::KIND, &key.scope, &key.id),
                entries(&self.store).key(&reference(&key.scope, &key.id)),
            ]
        });
        let records = self.store.get_many(&Vec::from_iter(keys)).await?;
        let mut writes = Vec::new();
        for (mark, both) in marks.iter().zip(records.chunks(2)) {
            match follow(&self.store, &mark.key, both[0].as_ref(), both[1].as_ref()) {
                Ok(own) => writes.extend(own),
                Err(error) => {
                    tracing::error!(%error, media_buy_id = mark.key.id, "a stored buy cannot be indexed")
                }
            }
            writes.push(Write::delete(mark.key.clone()).if_version(mark.version));
        }
        Ok(self.store.commit(writes).await? == Commit::Conflict || marks.len() == limit)
    }

    /// Marks, once, the buys that were stored by a release that left no marks.
    async fn mark_earlier_buys(&self) -> Result<()> {
        const PAGE: usize = 500;
        let (done, mut last) = (complete(), None);
        if self.store.get(&done).await?.is_some() {
            return Ok(());
        }
        while let Some(mut spaces) =
            self.store.scopes(last.as_ref(), PAGE).await?.filter(|own| !own.is_empty())
        {
            for (_, scope) in spaces.iter().filter(|(kind, _)| kind == ledger::KIND) {
                let mut page = self.store.list(ledger::KIND, scope, None, PAGE).await?;
                while let Some(Record { key, .. }) = page.last() {
                    self.store
                        .commit(page.iter().map(|own| changed_buy::mark(&own.key)).collect())
                        .await?;
                    page = self.store.list(ledger::KIND, scope, Some(&key.id), PAGE).await?;
                }
            }
            last = spaces.pop();
        }
        self.store.commit(vec![Write::put(done, "")]).await?;
        Ok(())
    }
}
