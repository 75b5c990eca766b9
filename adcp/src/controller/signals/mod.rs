//! The overlay of a signals agent: a forced task, and the allowances for searches and seats.

use super::{Controller, forced_response};
use crate::Result;
use crate::domain::signals::search;
use crate::platform::AccountKey;
use crate::server::{Call, Flow, Registry};
use crate::types::tools::{ActivateSignal, GetSignals};
use crate::types::{ActivateSignalRequest, Destination, GetSignalsRequest, Tool};

const SEAT: &str = "/destinations/account";

pub(super) fn install(registry: &mut Registry, controller: &mut Controller) {
    if registry.handles(GetSignals::INFO) {
        registry.wrap_handler::<GetSignals>(|request, call| Box::pin(discover(request, call)));
        // The official runner sends a `signal_spec` with every discovery. The service refuses it
        // in a wholesale request from an account with no overlay.
        registry.tolerate::<GetSignals>(|issue| {
            issue.keyword == "not" && issue.pointer == pointer!(GetSignalsRequest.signal_spec)
        });
        registry.wrap_request::<GetSignals>(|mut request, call| {
            if search::is_wholesale(&request) && request.signal_spec.take().is_some() {
                call.touched_overlay();
            }
            Box::pin(async { Ok(request) })
        });
        controller.scenario("force_get_signals_arm", |params, call| {
            Box::pin(forced_response::force(params, call, GetSignals::INFO, "submitted"))
        });
    }
    if registry.handles(ActivateSignal::INFO) && !registry.fields::<ActivateSignal>().accepts(SEAT)
    {
        registry.allow_fields::<ActivateSignal>(&[SEAT]);
        registry
            .wrap_handler::<ActivateSignal>(|request, call| Box::pin(without_seats(request, call)));
    }
}

async fn discover(request: GetSignalsRequest, call: Call<'_>) -> Result<Flow<GetSignals>> {
    let is_wholesale = search::is_wholesale(&request);
    let found = call.bare_adapter::<GetSignals>(request).await?;
    // The spec aims a directive at the caller's sandbox account, so a request for another leaves it be.
    let is_elsewhere = matches!(&call.scope().key, Some(AccountKey::Natural(key)) if !key.sandbox);
    if is_wholesale || is_elsewhere {
        return Ok(found);
    }
    Ok(forced_response::forced(call).await?.unwrap_or(found))
}

/// Storyboards name a seat at each platform. A handler that cannot choose one activates on its own.
async fn without_seats(
    mut request: ActivateSignalRequest,
    call: Call<'_>,
) -> Result<Flow<ActivateSignal>> {
    let seats = request.destinations.iter_mut().filter_map(|destination| match destination {
        Destination::Platform(to) => to.account.take(),
        Destination::Agent(to) => to.account.take(),
        _ => None,
    });
    let had_seats = seats.count() > 0;
    let mut flow = call.bare_adapter::<ActivateSignal>(request).await?;
    if had_seats {
        call.touched_overlay();
        if let Flow::Done(activated) = &mut flow {
            let warning = "A destination's `account` was not applied. A live account is refused.";
            activated.message = Some(warning.to_owned());
        }
    }
    Ok(flow)
}
