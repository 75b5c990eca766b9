//! Media buys: what was agreed, how that follows the upstream, and what may change.

pub(crate) mod actions;
pub(crate) mod audiences;
pub(crate) mod budgets;
pub(crate) mod change;
pub(crate) mod commitments;
pub(crate) mod dates;
pub(crate) mod delivery;
mod fees;
pub(crate) mod goals;
mod guarantees;
pub(crate) mod idle_values;
pub(crate) mod places;
pub(crate) mod plan;
pub(crate) mod precedence;
pub(crate) mod purchase;
pub(crate) mod read_back;
mod record;
pub(crate) mod shared_budget;
mod statement;
pub(crate) mod status;
#[cfg(test)]
mod tests;
mod upstream;
mod v1;
mod view;

pub use record::Billing;
pub(crate) use record::{BuyRecord, CREATED, PackageRecord, Revision, WaitingChange, fill_package};
pub(crate) use upstream::SellerChange;
