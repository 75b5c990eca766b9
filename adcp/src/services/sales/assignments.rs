//! Has the handler of `update_media_buy` make the assignments that follow from a creative's sync.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::change_entry::unmade;
use super::checked_change::Change;
use super::ledger::Ledger;
use super::{buy_lock, current, waiting};
use crate::Result;
use crate::domain::buy::{BuyRecord, PackageRecord, actions, change, read_back};
use crate::platform::Step;
use crate::platform::journal::{CallState, Decision};
use crate::server::envelope::parsed;
use crate::server::{Call, tasks};
use crate::services::accounts;
use crate::types::tools::UpdateMediaBuy;
use crate::types::{
    CreativeAssignment, DateTime, MediaBuyAvailableActionId, PackageUpdate, Tool,
    UpdateMediaBuyRequest, Wire,
};
use crate::upstream::Effect;

/// How long a sync waits for a buy that another change has to itself.
const LOCK_WAIT: Duration = Duration::from_secs(10);

/// Whether a package's assignments may change now.
pub(crate) fn permits(_: Call<'_>, buy: &BuyRecord, package: &PackageRecord) -> Result<()> {
    change::check_running(buy)?;
    actions::check_one(buy, &MediaBuyAvailableActionId::UpdateCreativeAssignments)?;
    let update = PackageUpdate::new("").creative_assignments(Vec::<CreativeAssignment>::new());
    change::check_package(buy, package, &update, jiff::Timestamp::now())
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Placed {
    Made,
    /// The handler has deferred it, as the task of this id.
    Waiting(String),
}

/// The buys whose assignments an earlier attempt has begun and not ended.
pub(crate) fn unfinished(call: Call<'_>) -> Vec<String> {
    let calls = call.scope().journal.calls().into_iter();
    let open =
        calls.filter(|(_, own)| matches!(own.state, CallState::Open | CallState::Undoing(_)));
    open.filter_map(|(name, _)| Some(name.strip_prefix(&placement(call, ""))?.to_owned())).collect()
}

/// The name in the journal of a buy's assignments, in the request's present round of them.
fn placement(call: Call<'_>, buy: &str) -> String {
    format!("assignments {} of {buy}", call.scope().journal.attempt().round)
}

/// Sends the handler the `updates` that follow from the buy once it is locked. If they are made at once, that is no new revision.
pub(crate) async fn place(
    call: Call<'_>,
    buy: &BuyRecord,
    updates: impl FnOnce(&BuyRecord) -> Vec<PackageUpdate> + Send,
) -> Result<Placed> {
    let journal = &call.scope().journal;
    let name = placement(call, buy.id());
    let locked = async {
        // Staff may have changed the packages' creatives since the buy was last read.
        current::current(call, buy.id()).await?;
        if !buy_lock::lock(call, buy.id(), LOCK_WAIT).await? {
            return Err(buy_lock::conflict());
        }
        let placed = send(call, &name, buy, updates).await;
        if call.effect() != Effect::Unknown {
            buy_lock::unlock(call, buy.id()).await?;
        }
        placed
    };
    journal.once(&format!("outcome of {name}"), locked).await
}

async fn send(
    call: Call<'_>,
    name: &str,
    buy: &BuyRecord,
    updates: impl FnOnce(&BuyRecord) -> Vec<PackageUpdate> + Send,
) -> Result<Placed> {
    let (journal, latest) = (&call.scope().journal, Ledger::of(call).get(buy.id()).await?);
    let latest = latest.as_ref().unwrap_or(buy);
    let new_request = async {
        let account = accounts::reference(call);
        let mut request = UpdateMediaBuyRequest::new(account, buy.id()).packages(updates(latest));
        if let Some(key) = call
            .input
            .get(field!(SyncCreativesRequest.idempotency_key))
            .and_then(|key| key.as_str())
        {
            key.clone_into(&mut request.idempotency_key);
        }
        Ok(request)
    };
    let request: UpdateMediaBuyRequest =
        journal.once(&format!("request of {name}"), new_request).await?;
    journal.attempt().decision = change::check_running(latest).err().map(Decision::Abandon);

    let (session, text) = (call.session.for_follow_up(name.to_owned()), request.to_vec());
    let input = parsed(&text)?;
    let own = Call { session: &session, tool: UpdateMediaBuy::INFO, input: input.root(), ..call };
    match own.adapter::<UpdateMediaBuy>(request.clone()).await?.step() {
        Step::Done(_) => {}
        Step::Deferred(deferred) => {
            waiting::submit_assignments(own, &request).await?;
            tasks::create_for_follow_up(own, deferred, &Change::of(&request, own)).await?;
            return Ok(Placed::Waiting(own.scope().task().id().to_owned()));
        }
        Step::NeedsInput(question) => return Err(crate::Error::invalid("", question)),
    }
    let listed = current::listed(call, buy.id()).await.unwrap_or_else(|error| {
        tracing::warn!(%error, "a changed media buy could not be read back");
        None
    });
    let enter = |stored: &mut BuyRecord| {
        let now = DateTime::now();
        change::apply(stored, &request, &now);
        listed
            .iter()
            .try_for_each(|listed| super::reported::follow(call, stored, listed, &now).map(drop))
    };
    let entered = Ledger::of(call).update(latest, enter).await?;
    match read_back::unmade(&entered, &request, jiff::Timestamp::now()) {
        Some(_) => Err(unmade(String::new())),
        None => Ok(Placed::Made),
    }
}
