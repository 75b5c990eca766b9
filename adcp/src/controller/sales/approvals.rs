//! Approves a storyboard's booking that waits, since no person will.

use std::time::Duration;

use super::scenarios;
use crate::Result;
use crate::domain::buy::dates;
use crate::platform::{Deferred, Frame, Step};
use crate::server::{Call, Flow};
use crate::types::tools::CreateMediaBuy;
use crate::types::{
    CreateMediaBuyRequest, CreateMediaBuySuccess, DateTime, MediaBuyStatus, Package, Tool, Wire,
};

/// The waits before each run of the handler's job, in milliseconds.
const WAITS: [u64; 4] = [0, 100, 200, 700];

/// Gives the upstream a second to approve the buy itself. After that the buy lives in the overlay,
/// and the upstream's order goes on waiting.
pub(super) async fn settle(
    request: &CreateMediaBuyRequest,
    mut deferred: Deferred,
    call: Call<'_>,
) -> Result<Flow<CreateMediaBuy>> {
    let input = String::from_utf8_lossy(&request.to_vec()).into();
    call.scope().request.get_or_init(|| Frame { tool: CreateMediaBuy::INFO.name.into(), input });
    let has_webhook =
        call.input.get(field!(CreateMediaBuyRequest.push_notification_config)).is_some();
    for wait in WAITS {
        tokio::time::sleep(Duration::from_millis(wait)).await;
        let Some(job) = deferred.job.clone() else {
            return Ok(Flow::Waiting(Step::Deferred(deferred)));
        };
        match call.session.resume(call.engine, job).await {
            Ok(Step::Deferred(next)) => deferred = next,
            Ok(made @ Step::Done(_)) if !has_webhook => {
                call.touched_overlay();
                return Flow::of(made);
            }
            // The task will come to the same end, and a webhook is sent only for a task.
            _ => return Ok(Flow::Waiting(Step::Deferred(deferred))),
        }
    }

    let id = format!("approved_{}", call.scope().task().id());
    scenarios::list_as_seeded(call, &id).await?;
    call.touched_overlay();
    let asked = request.packages.as_deref().unwrap_or_default();
    let packages = (0..asked.len()).map(|index| Package::new(format!("{id}-{index}")));
    let now = jiff::Timestamp::now();
    let status = if asked.iter().all(|own| own.creative_assignments.is_none()) {
        MediaBuyStatus::PendingCreatives
    } else if dates::start(&request.start_time, now) > Some(now) {
        MediaBuyStatus::PendingStart
    } else {
        MediaBuyStatus::Active
    };
    let made = CreateMediaBuySuccess::new(id.as_str(), DateTime::now(), 1, packages);
    Ok(Flow::Done(made.media_buy_status(status)))
}
