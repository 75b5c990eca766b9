//! Has the handler of `update_media_buy` make the assignments of a creative sync.

use std::time::Duration;

use super::ledger::Ledger;
use super::{current, lock};
use crate::Result;
use crate::domain::buy::{BuyRecord, PackageRecord, actions, change};
use crate::server::{Call, Flow};
use crate::types::tools::UpdateMediaBuy;
use crate::types::{
    AccountRefId, CreativeAssignment, DateTime, ErrorCode, MediaBuyAvailableActionId,
    PackageUpdate, UpdateMediaBuyRequest,
};

/// How often, and how far apart, a sync tries for a buy that another change has to itself.
const TRIES: usize = 200;
const PAUSE: Duration = Duration::from_millis(50);

/// Whether a package's assignments may change now.
pub(crate) fn permits(_: Call<'_>, buy: &BuyRecord, package: &PackageRecord) -> Result<()> {
    change::check_running(buy)?;
    actions::check_one(buy, &MediaBuyAvailableActionId::UpdateCreativeAssignments)?;
    let update = PackageUpdate::new("").creative_assignments(Vec::<CreativeAssignment>::new());
    change::check_package(buy, package, &update, jiff::Timestamp::now())
}

/// Sends the handler the `updates` that follow from the buy once it is locked, and says whether
/// they are already made. It makes no new revision.
pub(crate) async fn place(
    call: Call<'_>,
    buy: &BuyRecord,
    updates: impl FnOnce(&BuyRecord) -> Vec<PackageUpdate> + Send,
) -> Result<bool> {
    // Staff may have changed the packages' creatives since the buy was last read.
    current::current(call, buy.id()).await?;
    let mut tries = 1..TRIES;
    let locked = loop {
        match lock::take(call, buy, None).await {
            Err(error) if *error.code() == ErrorCode::Conflict && tries.next().is_some() => {
                tokio::time::sleep(PAUSE).await
            }
            locked => break locked?,
        }
    };
    let account =
        call.named_account().unwrap_or_else(|| AccountRefId::new(&call.scope().account.id).into());
    let mut request = UpdateMediaBuyRequest::new(account, buy.id()).packages(updates(&locked));
    if let Some(key) =
        call.input.get(field!(SyncCreativesRequest.idempotency_key)).and_then(|key| key.as_str())
    {
        key.clone_into(&mut request.idempotency_key);
    }
    let flow = call.adapter::<UpdateMediaBuy>(request.clone()).await;
    if !matches!(flow, Ok(Flow::Done(_))) {
        lock::release(call, &locked, false).await;
        flow?;
        let expect = |stored: &mut BuyRecord| {
            stored.expect(request.packages.as_deref().unwrap_or_default());
            Ok(())
        };
        return Ledger::of(call).update(&locked, expect).await.map(|_| false);
    }
    let listed = current::listed(call, buy.id()).await.unwrap_or_else(|error| {
        tracing::warn!(%error, "a changed media buy could not be read back");
        None
    });
    let enter = |stored: &mut BuyRecord| {
        let now = DateTime::now();
        lock::clear(stored, locked.locked_until);
        change::apply(stored, &request, &now);
        listed.iter().try_for_each(|listed| stored.follow(listed, &now).map(drop))
    };
    Ledger::of(call).update(&locked, enter).await.map(|_| true)
}
