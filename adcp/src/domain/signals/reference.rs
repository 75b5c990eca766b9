//! The two ways to name a signal: `signal_ref`, and the older `signal_id`.

use crate::types::{
    GetSignalsRequest, Signal, SignalId, SignalIdAgent, SignalIdCatalog, SignalRef,
    SignalRefDataProvider, SignalRefSignalSource,
};

/// The signals that a request names, in either spelling.
pub(crate) fn named_in(request: &GetSignalsRequest) -> Vec<SignalRef> {
    let legacy = request.signal_ids.iter().flatten().filter_map(reference_of);
    request.signal_refs.iter().flatten().cloned().chain(legacy).collect()
}

/// Gives a signal whichever spelling it lacks.
pub(crate) fn spell_both(signal: &mut Signal) {
    if signal.signal_id.is_none() {
        signal.signal_id = signal.signal_ref.as_deref().and_then(id_of).map(Box::new);
    }
    if signal.signal_ref.is_none() {
        signal.signal_ref = signal.signal_id.as_deref().and_then(reference_of).map(Box::new);
    }
}

/// What two references to one signal have in common: its source in canonical form, and its id there.
pub(super) fn identity(reference: &SignalRef) -> Option<(String, &str)> {
    match reference {
        SignalRef::Product(to) => Some((String::new(), &to.signal_id)),
        SignalRef::DataProvider(to) => {
            Some((to.data_provider_domain.to_lowercase(), &to.signal_id))
        }
        SignalRef::SignalSource(to) => {
            Some((to.signal_source_url.parse().ok()?.into(), &to.signal_id))
        }
        _ => None,
    }
}

fn reference_of(id: &SignalId) -> Option<SignalRef> {
    match id {
        SignalId::Catalog(id) => {
            Some(SignalRefDataProvider::new(&id.data_provider_domain, &id.id).into())
        }
        SignalId::Agent(id) => {
            Some(SignalRefSignalSource::new(id.agent_url.clone(), &id.id).into())
        }
        _ => None,
    }
}

fn id_of(reference: &SignalRef) -> Option<SignalId> {
    match reference {
        SignalRef::DataProvider(to) => {
            Some(SignalIdCatalog::new(&to.data_provider_domain, &to.signal_id).into())
        }
        SignalRef::SignalSource(to) => {
            Some(SignalIdAgent::new(to.signal_source_url.clone(), &to.signal_id).into())
        }
        _ => None,
    }
}
