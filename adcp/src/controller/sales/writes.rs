//! What the overlay does around the handlers that make and change buys.

use super::held::Held;
use super::{allowances, approvals, purge, reads, scenarios};
use crate::Result;
use crate::controller::{discovery, forced_response, table};
use crate::domain::buy::change::CONFIRMED_AT_ONCE;
use crate::domain::targeting;
use crate::platform::Step;
use crate::server::{Call, Flow};
use crate::services::sales::ledger::Ledger;
use crate::store::Table;
use crate::types::tools::{CreateMediaBuy, UpdateMediaBuy};
use crate::types::{
    CreateMediaBuyRequest, CreateMediaBuySuccess, PackageRequest, UpdateMediaBuyRequest,
    UpdateMediaBuySuccess,
};

/// The tasks of the bookings that were forced to wait. The upstream will have no order for them.
fn forced_tasks(call: Call<'_>) -> Table<'_, ()> {
    table(call, "forced_booking")
}

pub(super) async fn create(
    mut request: CreateMediaBuyRequest,
    call: Call<'_>,
) -> Result<Flow<CreateMediaBuy>> {
    check_new(request.packages.as_deref(), pointer!(CreateMediaBuyRequest.packages), call).await?;
    discovery::stop_leading(call).await?;
    let Some(forced) = forced_response::forced(call).await? else {
        discovery::stand_ins::name_in(request.packages.as_mut(), call);
        return match call.bare_adapter(request.clone()).await? {
            Flow::Waiting(Step::Deferred(deferred)) if call.scope().runs_storyboards => {
                Box::pin(approvals::settle(&request, deferred, call)).await
            }
            flow => Ok(flow),
        };
    };
    if let Some(task) = call.scope().task.get() {
        call.stage(forced_tasks(call).write(task.id(), &())?);
    }
    Ok(forced)
}

pub(super) async fn created(
    mut made: CreateMediaBuySuccess,
    call: Call<'_>,
) -> Result<CreateMediaBuySuccess> {
    // A mock that was restarted gives its ids again.
    if purge::is_purged(call, &made.media_buy_id).await? {
        purge::forget(call, &made.media_buy_id).await?;
    }
    allowances::warn::<CreateMediaBuy>(&mut made.ext, call);
    if allowances::holds_targeting::<CreateMediaBuy>(call) {
        Held::keep_targeting(call, &made.media_buy_id).await?;
    }
    let products: Vec<&str> =
        made.packages.iter().filter_map(|own| own.product_id.as_deref()).collect();
    if !discovery::seeded(call, &products).await?.is_empty() {
        call.touched_overlay();
    }
    if let Some(task) = call.scope().task.get()
        && forced_tasks(call).get(task.id()).await?.is_some()
    {
        scenarios::list_as_seeded(call, &made.media_buy_id).await?;
    }
    Ok(made)
}

/// Holds a change that no upstream has made: one that the queue of manual work confirmed at once, or one to a seeded buy.
pub(super) async fn update(
    mut request: UpdateMediaBuyRequest,
    call: Call<'_>,
) -> Result<Flow<UpdateMediaBuy>> {
    let added = pointer!(UpdateMediaBuyRequest.new_packages);
    check_new(request.new_packages.as_deref(), added, call).await?;
    discovery::stand_ins::name_in(request.new_packages.as_mut(), call);
    let id = &request.media_buy_id;
    check_changed(&request, call).await?;
    let seeded = scenarios::is_seeded(call, id).await?;
    let mut made = match call.bare_adapter::<UpdateMediaBuy>(request.clone()).await {
        Ok(Flow::Done(made)) => made,
        // The upstream does not know a seeded buy, so that one error of the handler's is set aside.
        Err(error)
            if seeded
                && (error.code().as_str().ends_with("NOT_FOUND")
                    || error.upstream_status() == Some(404)) =>
        {
            UpdateMediaBuySuccess::new(id, 1)
        }
        other => return other,
    };
    if allowances::holds_targeting::<UpdateMediaBuy>(call) {
        Held::keep_targeting(call, id).await?;
    }
    if (made.extra.shift_remove(CONFIRMED_AT_ONCE).is_some() || seeded)
        && let Some(row) = reads::upstream_row(call, id).await?
    {
        let start = Ledger::of(call).get(id).await?.and_then(|buy| buy.dates().start);
        let has_begun = start.is_none_or(|start| start <= jiff::Timestamp::now());
        let hold = |held: Option<Held>| {
            let mut held = held.unwrap_or_default();
            held.change(&row, &request, has_begun);
            Ok(held)
        };
        Held::table(call).update(id, hold).await?;
        call.touched_overlay();
    }
    Ok(Flow::Done(made))
}

/// Holds the targeting of each new package, in the list at `list`, to the inventory of its seeded product.
async fn check_new(packages: Option<&[PackageRequest]>, list: &str, call: Call<'_>) -> Result<()> {
    for (index, asked) in packages.unwrap_or_default().iter().enumerate() {
        if let Some(own) = &asked.targeting_overlay {
            let (whole, at) = (targeting::merged(None, own), format!("{list}/{index}"));
            discovery::check_targeting(call, &asked.product_id, &whole, &at).await?;
        }
    }
    Ok(())
}

/// Holds the targeting that each changed package would have to the inventory of its seeded product.
async fn check_changed(request: &UpdateMediaBuyRequest, call: Call<'_>) -> Result<()> {
    for (index, update) in request.packages.iter().flatten().enumerate() {
        let Some(patch) = &update.targeting_overlay else { continue };
        let Some(buy) = Ledger::of(call).get(&request.media_buy_id).await? else { break };
        if let Some(own) = buy.package(&update.package_id)
            && let Some(offer) = buy.offer(own)
        {
            let whole = targeting::merged(own.package.targeting_overlay.as_deref(), patch);
            let at = pointer!(UpdateMediaBuyRequest.packages[index]);
            discovery::check_targeting(call, offer.adapter_id(), &whole, &at).await?;
        }
    }
    Ok(())
}
