//! Removes the buys that ended long ago.

use std::time::Duration;

use super::index::ENTRIES;
use super::{BuySummary, Operator, actions};
use crate::Result;
use crate::domain::buy::BuyRecord;
use crate::services::reports::{points, watch};
use crate::services::sales::ledger;
use crate::services::terms::monitor::{notice_id, notices};
use crate::store::{Commit, Key, Record, Write, decode, now};

impl Operator {
    /// Removes what the SDK has of each buy that ended at least `age` ago, and says how many there were.
    ///
    /// A buy stays while a report, a fee or its closing figures are owed, or a change or a breach waits.
    /// It is then looked at again after another `age`. The log of staff actions stays whole.
    pub async fn prune(&self, age: Duration) -> Result<u64> {
        let cutoff = now().saturating_sub(i64::try_from(age.as_millis()).unwrap_or(i64::MAX));
        let mut removed = 0;
        loop {
            self.index().await?;
            let ended = self.store.due(ENTRIES, cutoff, 100).await?;
            if ended.is_empty() {
                return Ok(removed);
            }
            for entry in ended {
                let removal = self.removal(&entry, cutoff).await?;
                let is_removal = removal.is_some();
                let later = || {
                    vec![
                        Write::put(entry.key.clone(), entry.value.clone())
                            .due(now() + 1)
                            .if_version(entry.version),
                    ]
                };
                let commit = self.store.commit(removal.unwrap_or_else(later)).await?;
                removed += u64::from(is_removal && commit == Commit::Done);
            }
        }
    }

    /// The writes that remove an entry's buy, unless it is still needed.
    async fn removal(&self, entry: &Record, cutoff: i64) -> Result<Option<Vec<Write>>> {
        let summary: BuySummary = decode(entry)?;
        let (store, scope, id) = (&self.store, &summary.ledger, &summary.media_buy_id);
        let keys = [ledger::KIND, watch::kind(summary.mode)].map(|kind| Key::new(kind, scope, id));
        let [Some(record), watch] = &store.get_many(&keys).await?[..] else { return Ok(None) };
        let buy = BuyRecord::decode(&record.value)?;
        let breaches = buy.breaches.iter().map(|own| notice_id(scope, id, &own.breach_id));
        let has_open_breach = notices(store).get_many(breaches).await?.iter().any(Option::is_some);
        let is_watched = watch.as_ref().is_some_and(|own| own.due.is_some());
        let has_ended = buy.ended_at().is_some_and(|end| end.as_millisecond() <= cutoff);
        if !has_ended || is_watched || has_open_breach || !buy.waiting.is_empty() {
            return Ok(None);
        }

        let mut writes = ledger::removal(record, &buy)?;
        writes.push(Write::delete(entry.key.clone()).if_version(entry.version));
        writes.push(Write::delete(keys[1].clone()).if_unchanged(watch.as_ref()));
        writes.extend(summary.postings().0.into_iter().map(Write::delete));
        let tables = summary.logs().map(|log| actions::log(store, log).key(""));
        for table in tables.chain([points::table(store, scope, id).key("")]).collect::<Vec<_>>() {
            let records = store.list(table.kind, &table.scope, None, usize::MAX).await?;
            writes.extend(records.into_iter().map(|own| Write::delete(own.key)));
        }
        Ok(Some(writes))
    }
}
