//! What a seller's handlers use: the resolved order, and the queue of changes that staff make. See the guide to selling.

mod approval;
mod breaches;
mod manual;
mod reports;

use std::collections::BTreeSet;
use std::sync::LazyLock;

pub use approval::ForApproval;
pub use manual::{ManualQueue, ManualWork};

pub use crate::domain::buy::Billing;
use crate::domain::buy::change::changed_fields;
pub use crate::domain::order::{Line, Order};
pub use crate::operator::{Operator, Ticket};
use crate::platform::{Ctx, Platform};
pub use crate::services::terms::monitor::BreachNotice;
use crate::types::UpdateMediaBuyRequest;

impl<P: Platform, S> Ctx<P, S> {
    /// The packages of this `create_media_buy`, or the `new_packages` of this update, each with its
    /// product, price, budget and flight. A job that the handler defers gets them too. Elsewhere it is empty.
    pub fn order(&self) -> &Order {
        static NONE: LazyLock<Order> = LazyLock::new(Order::default);
        self.scope().order.get().map_or(&NONE, |order| order)
    }
}

/// The names of what an update changes, in order, such as `["packages.budget", "paused"]`.
///
/// Match on them to pick the changes that your upstream has a route for. Whatever else comes, even
/// a field that a later release adds, is then not taken for one of those.
pub fn changes(request: &UpdateMediaBuyRequest) -> Vec<String> {
    let list = field!(UpdateMediaBuyRequest.packages);
    let own = changed_fields(request).into_iter().filter(|name| name != list);
    let of_packages = request.packages.iter().flatten().flat_map(changed_fields);
    let names: BTreeSet<String> =
        own.chain(of_packages.map(|name| format!("{list}.{name}"))).collect();
    Vec::from_iter(names)
}
