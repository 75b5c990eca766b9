//! The record of what each member of staff has done.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Operator;
use crate::mode::Mode;
use crate::store::{Store, Table, Write, now};
use crate::terms::Makegood;
use crate::types::ErrorCode;
use crate::{Error, Result};

/// For how long an item's id leads to the action that closed it, in milliseconds.
pub(super) const REMEMBERED: i64 = 30 * 86_400_000;

/// The most characters in a reason that a buyer is given.
const LONGEST_REASON: usize = 1000;

/// Something that a member of staff did.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Action {
    /// Names it. Later actions have ids that sort first.
    pub id: String,
    /// When.
    pub at: Timestamp,
    /// Who.
    pub author: String,
    /// The mode of the item's account.
    pub mode: Mode,
    /// The id of the item.
    pub item: String,
    /// What the item was about. It may hold the buyer's text.
    pub about: String,
    /// What was done.
    pub deed: Deed,
}

/// What was done with an item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Deed {
    /// A buy or creatives were approved.
    Approved,
    /// A change was confirmed as made in the upstream.
    Confirmed,
    /// A request was declined, with this reason.
    Declined(String),
    /// A breach was made good.
    Granted(Makegood),
    /// The item was taken off the list.
    Dismissed,
    /// A webhook was queued again.
    Retried,
    /// An unsettled request was found to have taken effect.
    SettledAsDone,
    /// An unsettled request was found to have left nothing.
    SettledAsNotDone,
    /// An unsettled request took effect, and what it made has been deleted.
    SettledAsPurged,
}

impl std::fmt::Display for Deed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Deed::Approved => "approved",
            Deed::Confirmed => "confirmed",
            Deed::Declined(_) => "declined",
            Deed::Granted(_) => "made good",
            Deed::Dismissed => "dismissed",
            Deed::Retried => "retried",
            Deed::SettledAsDone => "settled as done",
            Deed::SettledAsNotDone => "settled as not done",
            Deed::SettledAsPurged => "settled as purged",
        })
    }
}

/// The actions of one log: that of a mode, or that of one buy or booking.
pub(super) fn log(store: &Store, scope: String) -> Table<'_, Action> {
    Table::new(store, "staff_action", scope)
}

fn by_item(store: &Store) -> Table<'_, Action> {
    Table::new(store, "closed_item", String::new())
}

/// A reason as the buyer gets it.
pub(super) fn reason(text: &str) -> Result<String> {
    let text = text.trim();
    if text.is_empty() || text.chars().count() > LONGEST_REASON {
        let message = format!("give the buyer a reason, of at most {LONGEST_REASON} characters");
        return Err(Error::new(ErrorCode::ValidationError, message));
    }
    Ok(text.to_owned())
}

impl Operator {
    /// Up to `limit` actions on the accounts in `mode`, newest first, that follow the one with the id `after`.
    pub async fn actions(
        &self,
        mode: Mode,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Action>> {
        let page = log(&self.store, mode.as_str().to_owned()).page(after, limit).await?;
        Ok(page.into_iter().map(|(_, action)| action).collect())
    }

    /// The action that closed an item in the last 30 days, if one did.
    pub async fn action_on(&self, item: &str) -> Result<Option<Action>> {
        by_item(&self.store).get(item).await
    }

    /// The writes that record an action, to commit with it. `also` names the log of its buy or booking.
    pub(super) fn record(
        &self,
        (item, mode, about): (&str, Mode, String),
        deed: Deed,
        also: Option<String>,
    ) -> Result<Vec<Write>> {
        let at = Timestamp::now();
        let id = format!("{:019}-{:08x}", i64::MAX - at.as_microsecond(), fastrand::u32(..));
        let action =
            Action { id, at, author: self.name.clone(), mode, item: item.to_owned(), about, deed };
        let mut writes =
            vec![by_item(&self.store).write(item, &action)?.expires(now() + REMEMBERED)];
        for scope in [mode.as_str().to_owned()].into_iter().chain(also) {
            writes.push(log(&self.store, scope).write(&action.id, &action)?);
        }
        Ok(writes)
    }

    /// The outcome of doing `deed` to an item that is not open. To repeat one's own action changes nothing.
    pub(super) async fn too_late(&self, item: &str, deed: &Deed) -> Result<()> {
        match self.action_on(item).await? {
            Some(earlier) if earlier.author == self.name && earlier.deed == *deed => Ok(()),
            _ => Err(self.closed(item).await?),
        }
    }

    /// Why an item is not open.
    pub(super) async fn closed(&self, item: &str) -> Result<Error> {
        Ok(match self.action_on(item).await? {
            Some(Action { author, deed, at, .. }) => {
                let message = format!("this item was already {deed} by {author}, at {at:.0}");
                Error::new(ErrorCode::InvalidState, message)
            }
            None => Error::new(
                ErrorCode::ReferenceNotFound,
                "no such item is open; it may have ended or been withdrawn",
            ),
        })
    }
}
