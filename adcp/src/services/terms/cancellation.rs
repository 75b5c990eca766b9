//! Works out what a cancellation costs. A buyer must always be able to stop spending, so nothing here waits long or fails.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::Result;
use crate::domain::buy::BuyRecord;
use crate::domain::terms::CancellationCharge;
use crate::server::{Call, Work};
use crate::services::reports::{self, readings::Reading};
use crate::services::sales::ledger::Ledger;
use crate::services::sales::read_delivery;
use crate::types::tools::GetMediaBuyDelivery;
use crate::types::{GetMediaBuyDeliveryRequest, UpdateMediaBuyRequest};

/// How long a cancellation waits for the spend of its estimate.
const BEFORE: Duration = Duration::from_secs(1);
/// How long the response waits for the spend once the cancellation has taken effect.
const AFTER: Duration = Duration::from_secs(3);

/// The estimate for making `change` now. There is none if it cancels nothing that has a policy.
pub(crate) async fn estimate(
    call: Call<'_>,
    buy: &BuyRecord,
    change: &UpdateMediaBuyRequest,
) -> Option<CancellationCharge> {
    let mut charge = buy.estimate(change, reports::now(call.engine))?;
    if charge.needs_spend()
        && let Some(reading) = delivered(call, buy, None, BEFORE).await
        && let Ok(row) = reading.row(buy.id())
    {
        charge.settle(&buy.spends(row));
    }
    Some(charge)
}

/// Works out the fees of a buy's cancellations, if its spend comes quickly. Otherwise its watch does that later.
pub(crate) async fn settle(call: Call<'_>, buy: BuyRecord) -> Result<BuyRecord> {
    let Some(since) = buy.unpriced_since() else { return Ok(buy) };
    let Some(reading) = delivered(call, &buy, Some(since), AFTER).await else { return Ok(buy) };
    let Ok(row) = reading.row_until(buy.id(), Some(since)) else { return Ok(buy) };
    let settle = |buy: &mut BuyRecord| {
        buy.settle_fees(&row, reading.began);
        Ok(())
    };
    Ledger::of(call).update(&buy, settle).await
}

/// The buy's lifetime figures, if they come in time. The read is no part of the request's own work, since it may be cut short.
async fn delivered(
    call: Call<'_>,
    buy: &BuyRecord,
    since: Option<Timestamp>,
    limit: Duration,
) -> Option<Reading> {
    let scope = call.handles::<GetMediaBuyDelivery>().then(|| call.scope())?;
    let read = async {
        let session = call
            .engine
            .open(&scope.caller, scope.key.clone(), scope.version, Arc::<Work>::default())
            .await?;
        let mut request = GetMediaBuyDeliveryRequest::new().media_buy_ids([buy.id()]);
        request.account = call.named_account().map(Box::new);
        call.engine
            .guarded(&session.scope, read_delivery(request, since, call.within(&session)))
            .await
    };
    let read = tokio::time::timeout(limit, Box::pin(read)).await.ok()?;
    read.inspect_err(|error| tracing::warn!(%error, "a canceled buy's spend could not be read"))
        .ok()
}
