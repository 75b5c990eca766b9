//! The delivery checks that a governance agent asks for. Each is a stored timer, and a denial pauses the buy.

use futures_util::future::BoxFuture;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::consultation::Binding;
use super::{agent_of, is_out_of_reach};
use crate::domain::buy::BuyRecord;
use crate::domain::governance;
use crate::platform::Job;
use crate::platform::timer::StoredTimer;
use crate::server::envelope::{Ending, parsed};
use crate::server::{Call, Engine, Session};
use crate::services::accounts;
use crate::services::reports::readings;
use crate::services::sales::current;
use crate::store::Write;
use crate::types::tools::{GetMediaBuyDelivery, UpdateMediaBuy};
use crate::types::{
    AccountRef, ErrorCode, GetMediaBuyDeliveryRequest, GovernancePhase, MediaBuyId, Tool,
    UpdateMediaBuyRequest, Wire,
};
use crate::{Error, Result};

pub(super) const TIMER: &str = "adcp governance delivery check";

/// The journal's entry for a denial, which stands while the pause is tried again.
const DENIED: &str = "delivery is denied";
/// The least time between two checks of a buy, whatever its agent asks.
const LEAST_INTERVAL: SignedDuration = SignedDuration::from_mins(1);
/// The oldest figures that an agent is sent.
const FIGURES_AGE: SignedDuration = SignedDuration::from_hours(1);
/// How long after a buy's end its last check is given up on.
const LAST_CHECK_WINDOW: SignedDuration = SignedDuration::from_hours(7 * 24);

/// The buy that a timer is for.
#[derive(Serialize, Deserialize)]
struct Due {
    media_buy_id: MediaBuyId,
    account: AccountRef,
}

/// The write that has `buy` checked at `due`, in place of any other time.
pub(super) fn timer(call: Call<'_>, buy: &MediaBuyId, due: Timestamp) -> Result<Write> {
    let account = accounts::reference(call);
    let state = serde_json::to_value(Due { media_buy_id: buy.clone(), account })?;
    StoredTimer::set(call.scope(), buy, due, Job { name: TIMER.into(), state })
}

pub(super) fn fire<'a>(
    engine: &'a Engine,
    session: &'a Session,
    state: Value,
) -> BoxFuture<'a, Result<()>> {
    Box::pin(async move {
        let due: Due = serde_json::from_value(state)?;
        let request = GetMediaBuyDeliveryRequest::new()
            .account(due.account.clone())
            .media_buy_ids([&due.media_buy_id]);
        let text = request.to_vec();
        let input = parsed(&text)?;
        let call = Call { engine, session, tool: GetMediaBuyDelivery::INFO, input: input.root() };
        if !call.handles::<GetMediaBuyDelivery>() {
            return Err(Error::config(
                "a governance agent's delivery check needs get_media_buy_delivery",
            ));
        }
        // Any failure is tried again, since a timer that is dropped would end the checks for good.
        check(call, due, request).await.map_err(|error| match error.is_transient() {
            true => error,
            false => Error::new(ErrorCode::ServiceUnavailable, "a delivery check failed")
                .cause(format!("{error}: {}", error.cause_text().unwrap_or_default())),
        })
    })
}

async fn check(call: Call<'_>, due: Due, request: GetMediaBuyDeliveryRequest) -> Result<()> {
    let (id, now) = (&due.media_buy_id, Timestamp::now());
    let agent = agent_of(call).await?.filter(|agent| !is_out_of_reach(call, agent));
    let (Some(agent), Some(before), Some(buy)) =
        (agent, Binding::table(call).get(id).await?, current(call, id).await?)
    else {
        return Ok(());
    };
    let ended = buy.ended_at().filter(|end| *end <= now);
    if ended.is_some_and(|end| now.duration_since(end) > LAST_CHECK_WINDOW) {
        return Ok(());
    } else if call.scope().journal.get(DENIED).is_some() {
        return pause(call, &buy, due.account).await;
    }

    let reading = readings::fetch(call, request, now.checked_sub(FIGURES_AGE).ok()).await?;
    let since = before.reported_until.or(buy.dates().start).unwrap_or(now);
    let period = since.min(reading.began)..reading.began;
    let statement = governance::statement(&buy, reading.row(id)?, period, now)?;
    let digest = crate::governance::statement_digest(id, &statement.to_value())?;
    let check = before
        .check(call, GovernancePhase::Delivery, &governance::planned_buy(&buy)?)?
        .delivery_metrics(statement.statement_digest(digest));

    let mut after = Binding { reported_until: Some(reading.began), ..before.clone() };
    match after.consult(call, &agent, &check, None).await {
        Ok(()) => {}
        Err(error) if *error.code() == ErrorCode::GovernanceDenied => {
            tracing::warn!(media_buy_id = %id, %error, "a buy's delivery is denied");
            // To resume it needs an approval, which starts the checks again.
            call.scope().journal.keep(DENIED, &true)?;
            return pause(call, &buy, due.account).await;
        }
        Err(error) => return Err(error),
    }
    after.next_check =
        after.next_check.filter(|_| ended.is_none()).map(|asked| asked.max(now + LEAST_INTERVAL));

    // A change that was approved meanwhile has a newer token, and has set the timer itself.
    let keep = |stored: Option<Binding>| {
        let newer = stored.filter(|own| own.governance_context != before.governance_context);
        Ok(newer.unwrap_or_else(|| after.clone()))
    };
    let kept = Binding::table(call).update(id, keep).await?;
    if let Some(next) = kept.next_check {
        call.engine.store.commit(vec![timer(call, id, next)?]).await?;
    }
    Ok(())
}

/// Pauses a buy as its buyer would, so that the change takes its turn, is read back and is in the buy's history.
async fn pause(call: Call<'_>, buy: &BuyRecord, account: AccountRef) -> Result<()> {
    if buy.paused || buy.ended_at().is_some_and(|end| end <= Timestamp::now()) {
        return Ok(());
    }
    let request = UpdateMediaBuyRequest::new(account, buy.id()).paused(true).to_vec();
    let (input, caller) = (parsed(&request)?, &call.scope().caller);
    match Box::pin(call.engine.dispatch(caller, UpdateMediaBuy::INFO.name, input.root())).await {
        Ok(response) if response.ending == Ending::Answered => Ok(()),
        _ => Err(Error::internal("a buy whose delivery is denied could not be paused")),
    }
}
