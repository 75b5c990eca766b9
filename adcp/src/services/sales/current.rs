//! A buy as it is now, by the upstream and the ledger.

use super::buy_lock;
use super::ledger::Ledger;
use crate::Result;
use crate::domain::buy::BuyRecord;
use crate::server::Call;
use crate::services::reports::{self, watch};
use crate::types::tools::GetMediaBuys;
use crate::types::{DateTime, ErrorCode, GetMediaBuysRequest, MediaBuyState};

/// The handler's row for one buy, if it lists buys and has this one.
pub(super) async fn listed(call: Call<'_>, id: &str) -> Result<Option<MediaBuyState>> {
    if !call.handles::<GetMediaBuys>() {
        return Ok(None);
    }
    let mut request = GetMediaBuysRequest::new().media_buy_ids([id]);
    request.account = call.named_account().map(Box::new);
    match call.adapter::<GetMediaBuys>(request).await {
        Ok(flow) => Ok(flow.done()?.media_buys.into_iter().find(|buy| buy.media_buy_id == id)),
        Err(error) if *error.code() == ErrorCode::MediaBuyNotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// The buy `id`. If the upstream does not list it, it is as the ledger last knew it.
pub(crate) async fn current(call: Call<'_>, id: &str) -> Result<Option<BuyRecord>> {
    match (Ledger::of(call).get(id).await?, listed(call, id).await?) {
        (known, Some(listed)) => refreshed(call, known, &listed).await.map(Some),
        (known, None) => Ok(known),
    }
}

/// Brings the ledger up to the handler's row. What the seller has changed is a new revision.
pub(super) async fn refreshed(
    call: Call<'_>,
    known: Option<BuyRecord>,
    listed: &MediaBuyState,
) -> Result<BuyRecord> {
    let now = DateTime::now();
    let Some(known) = known else { return BuyRecord::adopted(listed, &now) };
    let mut buy = known.clone();
    let change = super::reported::follow(call, &mut buy, listed, &now)?;
    // An update that is under way will enter its own change.
    if buy == known || buy_lock::is_taken(call, buy.id()).await? {
        return Ok(buy);
    }
    buy.note_replanning(&known.footings(), reports::now(call.engine));
    if let Some(change) = change {
        buy.revise("seller", change.name(), &now);
    }
    let follow = |stored: &mut BuyRecord| {
        // Another call that has written since may have seen a later row.
        if *stored == known {
            stored.clone_from(&buy);
        }
        Ok(())
    };
    let buy = Ledger::of(call).update(&known, follow).await?;
    if buy.ended_at() != known.ended_at() {
        watch::renew(call, &buy, None).await?;
    }
    Ok(buy)
}
