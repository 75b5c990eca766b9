//! What a seller's staff can see and do. The command line and the console are views of it.
//! See the [guide](crate::guide::operating).

mod actions;
pub(crate) mod approvals;
mod backlog;
mod breaches;
mod buy;
#[cfg(feature = "console")]
pub(crate) mod console;
mod inbox;
mod inbox_webhook;
mod index;
mod packages;
mod pruning;
mod search;
mod statements;
pub(crate) mod tickets;
pub(crate) mod upkeep;

pub use actions::{Action, Deed};
pub use approvals::{Approval, AskedBuy, Subject};
pub use backlog::Backlog;
pub use buy::{AssignedCreative, Buy, HistoryEntry};
#[cfg(feature = "console")]
pub use console::Console;
pub use inbox::{Inbox, Item, ItemKind};
pub use index::BuySummary;
pub use packages::PackageSummary;
pub use search::{BuyPage, BuySearch};
pub use tickets::Ticket;

pub use crate::server::webhooks::abandoned::AbandonedWebhook;
pub use crate::services::reports::points::DeliveryPoint;
use crate::store::Store;

/// A member of staff at work on an agent's store. Agents may be serving from it meanwhile.
#[derive(Clone, Debug)]
pub struct Operator {
    store: Store,
    name: String,
}

impl Operator {
    /// Works on `store`. Its actions have the author `staff`, until it is [`named`](Self::named).
    pub fn new(store: Store) -> Operator {
        Operator { store, name: "staff".to_owned() }
    }

    /// The same store, with this author for each action.
    pub fn named(&self, name: impl Into<String>) -> Operator {
        Operator { store: self.store.clone(), name: name.into() }
    }

    /// The author of its actions.
    pub fn name(&self) -> &str {
        &self.name
    }
}
