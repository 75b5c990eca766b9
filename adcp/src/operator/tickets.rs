//! The changes that staff make in the upstream by hand.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::actions::REMEMBERED;
use super::index::reference;
use super::{Deed, Operator};
use crate::Result;
use crate::domain::buy::Billing;
use crate::mode::Mode;
use crate::platform::TaskRef;
use crate::services::sales::waiting::TICKETS;
use crate::store::{Commit, Store, Table, decode, now};
use crate::terms::CancellationCharge;
use crate::types::secrets;

pub(crate) fn tickets(store: &Store) -> Table<'_, Ticket> {
    Table::new(store, TICKETS, String::new())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Verdict {
    Confirmed,
    Declined(String),
}

/// A change that waits for an operator.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ticket {
    /// What to confirm or decline it by.
    pub id: String,
    /// When the buyer asked, in RFC 3339.
    pub opened_at: String,
    /// Which upstream has the buy.
    pub mode: Mode,
    /// Who asked.
    pub caller: String,
    /// The account.
    pub account_id: String,
    /// The account's tenant, if it has one.
    #[serde(default)]
    pub tenant: Option<String>,
    /// The buy.
    pub media_buy_id: String,
    /// The buyer's name for it.
    #[serde(default)]
    pub name: Option<String>,
    /// Its brand, purchase order and the like.
    #[serde(default)]
    pub billing: Billing,
    /// The members of `update_media_buy` to apply. Their text is the buyer's. Credentials are masked, and
    /// so are bank details once the ticket is decided.
    pub change: Value,
    /// For a cancellation, each fee's rule and an estimate. The buy shows the fee itself once the ticket is confirmed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cancellation: Option<CancellationCharge>,
    pub(crate) task: TaskRef,
    pub(crate) verdict: Option<Verdict>,
    /// The store scope of the buy. A ticket of an earlier release has none.
    #[serde(default)]
    pub(crate) ledger: Option<String>,
}

impl Ticket {
    pub(crate) fn cancels(&self) -> bool {
        self.change[field!(UpdateMediaBuyRequest.canceled)] == true
    }
}

impl Operator {
    /// The tickets that wait, oldest first.
    pub async fn waiting(&self) -> Result<Vec<Ticket>> {
        let mut waiting = tickets(&self.store).all().await?;
        waiting.retain(|ticket| ticket.verdict.is_none());
        waiting.sort_by(|a, b| a.opened_at.cmp(&b.opened_at));
        Ok(waiting)
    }

    /// Says that a ticket's change has been made in the upstream. The buyer's task completes.
    pub async fn confirm(&self, ticket: &str) -> Result<()> {
        self.decide(ticket, Verdict::Confirmed, Deed::Confirmed).await
    }

    pub(super) async fn decline_ticket(&self, ticket: &str, reason: String) -> Result<()> {
        self.decide(ticket, Verdict::Declined(reason.clone()), Deed::Declined(reason)).await
    }

    async fn decide(&self, id: &str, verdict: Verdict, deed: Deed) -> Result<()> {
        let record = self.store.get(&tickets(&self.store).key(id)).await?;
        let open = record.as_ref().map(decode::<Ticket>).transpose()?;
        let Some(mut ticket) = open.filter(|own| own.verdict.is_none()) else {
            return self.too_late(id, &deed).await;
        };
        secrets::mask(&mut ticket.change);
        ticket.verdict = Some(verdict);
        let log = ticket.ledger.as_ref().map(|ledger| reference(ledger, &ticket.media_buy_id));
        let about = format!("Change to {}", ticket.name.as_ref().unwrap_or(&ticket.media_buy_id));
        let mut writes = self.record((id, ticket.mode, about), deed.clone(), log)?;
        let decided = tickets(&self.store).write(id, &ticket)?.expires(now() + REMEMBERED);
        writes.push(decided.if_unchanged(record.as_ref()));
        match self.store.commit(writes).await? {
            Commit::Done => self.wake(&ticket.task).await,
            Commit::Conflict => self.too_late(id, &deed).await,
        }
    }
}
