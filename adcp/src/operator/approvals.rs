//! The buys and creatives that wait for a person's approval.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::actions::{self, REMEMBERED};
use super::{Deed, Operator, PackageSummary};
use crate::domain::buy::Billing;
use crate::mode::Mode;
use crate::platform::TaskRef;
use crate::platform::approval::{Outcome, WAITING};
use crate::store::{Commit, Store, Table, Write, decode, now};
use crate::types::{CreativeToSync, ErrorCode};
use crate::{Flight, Money, Result};

/// A request that a handler has put before staff, with [`Ctx::approval`](crate::platform::Ctx::approval).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Approval {
    /// What to approve or decline it by.
    pub id: String,
    /// When the handler asked.
    pub opened_at: Timestamp,
    /// When the request fails if nobody has approved it: at the end of its flight, or of its hold.
    pub expires_at: Option<Timestamp>,
    /// Which upstream it would be written to.
    pub mode: Mode,
    /// Who asked.
    pub caller: String,
    /// The account.
    pub account_id: String,
    /// The account's tenant, if it has one.
    pub tenant: Option<String>,
    /// Why the handler asked. The buyer is not shown it.
    pub reason: String,
    /// What is to be approved. Its text is the buyer's.
    pub subject: Subject,
    pub(crate) task: TaskRef,
    /// The id of the request's journal, which the history of its buy will have.
    pub(crate) request: String,
}

/// What an [`Approval`] is for.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Subject {
    /// A new buy.
    Buy(Box<AskedBuy>),
    /// The creatives of a sync that are new or changed.
    Creatives(Vec<CreativeToSync>),
}

/// A buy that is not booked yet. It has passed every check.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AskedBuy {
    /// The buyer's name for it.
    pub name: Option<String>,
    /// Its brand, purchase order and the like.
    pub billing: Billing,
    /// Its budget.
    pub total: Option<Money>,
    /// From the first package's start to the last one's end.
    pub flight: Option<Flight>,
    /// What it buys.
    pub packages: Vec<PackageSummary>,
    /// The rest of the request, such as its pacing and caps, with credentials and bank details masked.
    pub settings: serde_json::Map<String, serde_json::Value>,
}

impl Approval {
    /// What it is for, in a few words of the buyer's.
    pub fn title(&self) -> String {
        match &self.subject {
            Subject::Buy(buy) => {
                let brand = || Some(format!("Buy for {}", buy.billing.brand.as_ref()?.domain));
                buy.name.clone().or_else(brand).unwrap_or_else(|| "New buy".to_owned())
            }
            Subject::Creatives(creatives) => match &creatives[..] {
                [] => "Creatives".to_owned(),
                [one] => one.name.clone(),
                [first, rest @ ..] => format!("{} and {} more", first.name, rest.len()),
            },
        }
    }
}

pub(crate) fn table(store: &Store) -> Table<'_, Approval> {
    Table::new(store, WAITING, String::new())
}

/// The name of the log of what staff did with the request that has this journal.
pub(super) fn log_of(request: &str) -> String {
    format!("request {request}")
}

impl Operator {
    /// The buys and creatives that wait for approval, oldest first.
    pub async fn approvals(&self) -> Result<Vec<Approval>> {
        let mut waiting = table(&self.store).all().await?;
        waiting.sort_by_key(|own| own.opened_at);
        Ok(waiting)
    }

    /// Lets a request go ahead. Its handler runs again, and the buyer's task ends as that does.
    pub async fn approve(&self, id: &str) -> Result<()> {
        self.answer(id, Outcome::Approved, Deed::Approved).await
    }

    /// Refuses a request that waits for approval, or a change that was to be made by hand.
    /// The buyer's task fails with `reason`.
    pub async fn decline(&self, id: &str, reason: &str) -> Result<()> {
        let reason = actions::reason(reason)?;
        if self.store.get(&table(&self.store).key(id)).await?.is_none() {
            return self.decline_ticket(id, reason).await;
        }
        self.answer(id, Outcome::Declined(reason.clone()), Deed::Declined(reason)).await
    }

    async fn answer(&self, id: &str, outcome: Outcome, deed: Deed) -> Result<()> {
        let Some(record) = self.store.get(&table(&self.store).key(id)).await? else {
            return self.too_late(id, &deed).await;
        };
        let approval: Approval = decode(&record)?;
        let item = (id, approval.mode, approval.title());
        let mut writes = self.record(item, deed.clone(), Some(log_of(&approval.request)))?;
        writes.push(Write::delete(record.key).if_version(record.version));
        let outcome = Write::put(Outcome::key(id), serde_json::to_vec(&outcome)?);
        writes.push(outcome.expires(now() + REMEMBERED));
        match self.store.commit(writes).await? {
            Commit::Done => self.wake(&approval.task).await,
            Commit::Conflict => self.too_late(id, &deed).await,
        }
    }

    /// Has a task look at once for what staff have said.
    pub(super) async fn wake(&self, task: &TaskRef) -> Result<()> {
        match crate::server::wake(&self.store, task).await {
            // It is about to be stored, and will find the answer.
            Err(error) if *error.code() == ErrorCode::ReferenceNotFound => Ok(()),
            woken => woken,
        }
    }
}
