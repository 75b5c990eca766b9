//! Media buys and their delivery.
//!
//! The upstream is the truth about whatever it reports. The [ledger](ledger::Ledger) keeps the rest.

pub(crate) mod assignments;
mod buy_lock;
mod capabilities;
mod change_checks;
mod change_entry;
mod checked_change;
mod create_media_buy;
mod current;
mod get_media_buy_delivery;
mod get_media_buys;
mod inline_creatives;
pub(crate) mod invoicing;
pub(crate) mod ledger;
mod multi_account;
pub(crate) mod packages;
mod references;
pub(crate) mod reported;
mod update_media_buy;
mod v1;
pub(crate) mod waiting;

pub(crate) use current::current;
pub(crate) use get_media_buy_delivery::reading as read_delivery;

use crate::Result;
use crate::domain::buy::BuyRecord;
use crate::domain::buy::actions::Supported;
use crate::server::{Call, Registry};
use crate::types::tools::{CreateMediaBuy, GetMediaBuyDelivery, GetMediaBuys, UpdateMediaBuy};
use crate::types::{MediaBuyAvailableAction, MediaBuyValidAction, Tool};

/// The stored name of the job that waits for the seller's staff.
const MANUAL_WORK: &str = "ManualWork";

pub(super) fn install(registry: &mut Registry) -> Result<()> {
    if registry.handles(CreateMediaBuy::INFO) {
        registry.service::<create_media_buy::Create>();
        capabilities::declare(registry);
    }
    if registry.handles(UpdateMediaBuy::INFO) {
        registry.service::<update_media_buy::Update>();
    }
    if registry.handles(GetMediaBuys::INFO) {
        registry
            .serve::<GetMediaBuys>(|request, call| Box::pin(multi_account::buys(request, call)));
        capabilities::declare_reads(registry);
        let reported = registry.tools[GetMediaBuys::INFO.index].reported.clone();
        if !reported.is_empty() {
            registry.settings.insert(reported::Reported(reported));
        }
    }
    if registry.handles(GetMediaBuyDelivery::INFO) {
        registry.serve::<GetMediaBuyDelivery>(|request, call| {
            Box::pin(multi_account::delivery(request, call))
        });
    }
    Ok(())
}

/// What the account's handler can do to a buy, if the agent changes buys at all.
pub(crate) fn supported_actions(call: Call<'_>) -> Option<Supported> {
    let has_staff = call.engine.registry.jobs.contains(&MANUAL_WORK);
    call.handles::<UpdateMediaBuy>()
        .then(|| Supported::of(call.fields::<UpdateMediaBuy>(), has_staff))
}

/// Tells the buyer what may be done to a buy that it has just made or changed. The handler's own `valid` actions stay.
fn show_actions(
    call: Call<'_>,
    buy: &BuyRecord,
    valid: &mut Option<Vec<MediaBuyValidAction>>,
    available: &mut Option<Vec<MediaBuyAvailableAction>>,
) {
    if let Some(supported) = buy.known_status().and_then(|_| supported_actions(call)) {
        let actions = supported.on(buy, jiff::Timestamp::now());
        valid.get_or_insert(actions.valid);
        *available = Some(actions.available);
    }
}
