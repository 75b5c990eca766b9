//! Refuses a package that names an event source or a signal which the seller does not have.

use crate::domain::buy::goals::Goals;
use crate::domain::twin::twin;
use crate::server::Call;
use crate::services::syncs::upstream::unknown_event_source;
use crate::types::{Package, Product, SignalRef};
use crate::{Error, Result};

/// Checks each goal for events: that it has the values which its target needs, and that the account has its sources.
pub(super) async fn check_event_goals(call: Call<'_>, goals: Vec<Goals<'_>>) -> Result<()> {
    goals.iter().try_for_each(Goals::check_values)?;
    let (ids, mut places): (Vec<&str>, Vec<String>) =
        goals.iter().flat_map(Goals::event_sources).unzip();
    match Box::pin(unknown_event_source(call, &ids)).await? {
        Some(at) => {
            Err(Error::invalid(places.swap_remove(at), "the account has no such event source")
                .suggestion("Send it with sync_event_sources first."))
        }
        None => Ok(()),
    }
}

/// Holds the signals that the package at `at` `sets` to its product's options, or to the agent's signals if it has none.
pub(super) async fn check_signals(
    call: Call<'_>,
    product: &Product,
    sets: &Package,
    at: &str,
) -> Result<()> {
    let targeting = sets.targeting_overlay.as_deref();
    let Some(all) = targeting.and_then(|own| own.signal_targeting_groups.as_deref()) else {
        return Ok(());
    };
    let (mut named, mut places) = (Vec::new(), Vec::new());
    for (group, own) in all.groups.iter().enumerate() {
        for (index, signal) in own.signals.iter().enumerate() {
            let Some(reference) = signal.signal_ref() else { continue };
            named.push(twin::<SignalRef>(reference)?);
            let signal = pointer!(
                Package.targeting_overlay.signal_targeting_groups.groups[group].signals[index]
            );
            places.push([at, &signal, pointer!(PackageSignalTargetingBinary.signal_ref)].concat());
        }
    }
    let offered = match &product.signal_targeting_options {
        Some(options) => Some(options.iter().map(|own| own.signal_ref.clone()).collect()),
        None => Box::pin(listed_signals(call, &named)).await?,
    };
    let Some(offered) = offered else { return Ok(()) };
    let offered: Vec<SignalRef> = offered.iter().map(twin).collect::<Result<_>>()?;
    match named.iter().zip(places).find(|(own, _)| !offered.contains(own)) {
        Some((_, at)) => Err(Error::invalid(at, "the product does not offer this signal")),
        None => Ok(()),
    }
}

/// The signals that `get_signals` finds for these references. There is no list unless its response is whole.
#[cfg(feature = "signals")]
async fn listed_signals(call: Call<'_>, named: &[SignalRef]) -> Result<Option<Vec<SignalRef>>> {
    use crate::domain::signals::reference::spell_both;
    use crate::server::Flow;
    use crate::types::{GetSignalsRequest, Signal, tools::GetSignals};

    if named.is_empty() || !call.handles::<GetSignals>() {
        return Ok(None);
    }
    let mut request = GetSignalsRequest::new();
    (request.account, request.signal_refs) =
        (call.named_account().map(Box::new), Some(named.to_vec()));
    let found = match call.adapter::<GetSignals>(request).await {
        Ok(Flow::Done(found)) if found.pagination.as_ref().is_none_or(|own| !own.has_more) => found,
        Err(error) if error.is_transient() => return Err(error),
        _ => return Ok(None),
    };
    let reference = |mut signal: Signal| {
        spell_both(&mut signal);
        signal.signal_ref.map(|own| *own)
    };
    Ok(found.signals.map(|all| all.into_iter().filter_map(reference).collect()))
}

#[cfg(not(feature = "signals"))]
async fn listed_signals(_: Call<'_>, _: &[SignalRef]) -> Result<Option<Vec<SignalRef>>> {
    Ok(None)
}
