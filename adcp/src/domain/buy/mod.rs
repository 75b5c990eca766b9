//! Media buys: what was agreed, how that follows the upstream, and what may change.

mod record;
pub(crate) mod status;
mod upstream;
mod v1;

pub use record::Billing;
pub(crate) use record::{BuyRecord, PackageRecord, Revision, fill_package};
