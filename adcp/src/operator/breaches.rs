//! The terms that buys have missed, and their makegoods.

use super::index::reference;
use super::{Deed, Operator};
use crate::Result;
use crate::services::terms::monitor::{self, BreachNotice, notices};
use crate::store::{Commit, Write, decode};
use crate::terms::Makegood;

impl Operator {
    /// The breaches that have been neither made good nor dismissed, oldest first.
    pub async fn breaches(&self) -> Result<Vec<BreachNotice>> {
        let mut open = notices(&self.store).all().await?;
        open.sort_by_key(|own| own.breach.raised_at);
        Ok(open)
    }

    /// Records a makegood, as [`Ctx::grant_makegood`](crate::platform::Ctx::grant_makegood) does, for the notice with this `id`.
    pub async fn grant(&self, id: &str, makegood: Makegood) -> Result<()> {
        let deed = Deed::Granted(makegood);
        let Some((notice, writes)) = self.closing(id, &deed).await? else {
            return self.too_late(id, &deed).await;
        };
        match monitor::grant(&self.store, notice.place(), makegood, &writes).await {
            Err(_) if notices(&self.store).get(id).await?.is_none() => {
                self.too_late(id, &deed).await
            }
            granted => granted,
        }
    }

    /// Takes an abandoned webhook off the list, or a breach with no makegood. The buy still shows the breach.
    pub async fn dismiss(&self, id: &str) -> Result<()> {
        match self.closing(id, &Deed::Dismissed).await? {
            Some((_, writes)) if self.store.commit(writes.clone()).await? == Commit::Done => Ok(()),
            _ => self.close_webhook(id, Deed::Dismissed).await,
        }
    }

    /// An open notice, and the writes that close it if nobody else has.
    async fn closing(&self, id: &str, deed: &Deed) -> Result<Option<(BreachNotice, Vec<Write>)>> {
        let Some(record) = self.store.get(&notices(&self.store).key(id)).await? else {
            return Ok(None);
        };
        let notice: BreachNotice = decode(&record)?;
        let (ledger, buy, _) = notice.place();
        let item =
            (id, notice.mode, format!("Breach on {}", notice.name.as_deref().unwrap_or(buy)));
        let mut writes = self.record(item, deed.clone(), Some(reference(ledger, buy)))?;
        writes.push(Write::delete(record.key).if_version(record.version));
        Ok(Some((notice, writes)))
    }
}
