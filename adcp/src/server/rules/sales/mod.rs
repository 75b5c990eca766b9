//! The rules of selling media: products, buys and delivery.
//!
//! The upstream is the truth about whatever it reports. The [ledger](Ledger) keeps the rest.

mod across;
mod actions;
mod assigning;
mod booking;
mod brief;
mod buy;
pub(crate) mod catalog;
pub(crate) mod change;
mod create;
mod delivery;
mod discovery;
mod filters;
mod fixtures;
mod flight;
pub(crate) mod formats;
mod ledger;
mod purchase;
mod reading;
mod scenarios;
mod simulation;
pub(crate) mod status;
mod targeting;
mod trafficking;
mod update;

use super::arms;
use serde_json::json;

pub(crate) use actions::ROLLUPS;
pub(crate) use buy::Buy;
pub(crate) use fixtures::Fixtures;
pub(crate) use ledger::Ledger;

use super::Rules;
use crate::server::Call;
use crate::types::tools::{
    CreateMediaBuy, GetMediaBuyDelivery, GetMediaBuys, GetProducts, ListCreatives, SyncCreatives,
    UpdateMediaBuy,
};
use crate::types::{AccountRef, Tool, Wire};

pub(super) fn install(rules: &mut Rules) {
    catalog::install(rules);
}

/// The request's `account`, to pass on in a call of another handler.
pub(crate) fn named_account(call: Call<'_>) -> Option<AccountRef> {
    AccountRef::read(call.input.get("account")?)
        .ok()
        .filter(|account| !matches!(account, AccountRef::Unrecognized(_)))
}
