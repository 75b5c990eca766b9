//! Signal discovery: modes, exact lookups, filters, feed versions and pages.

use std::collections::HashSet;

use super::{Flow, Next, Rules, arms};
use crate::platform::AccountKey;
use crate::server::Call;
use crate::services::paging::Pager;
use crate::types::tools::{ActivateSignal, GetSignals};
use crate::types::{
    ActivateSignalSuccess, Deployment, GetSignalsCacheScope, GetSignalsRequest,
    GetSignalsRequestDiscoveryMode, GetSignalsResponse, Signal, SignalId, SignalIdAgent,
    SignalIdCatalog, SignalRef, SignalRefDataProvider, SignalRefSignalSource, Tool,
    VendorPricingOption, Wire,
};
use crate::{Error, Result};

const MAX_PAGE: i64 = 100;

pub(super) fn install(rules: &mut Rules) {
    if rules.handles(GetSignals::INFO) {
        rules.around::<GetSignals>(|request, next| Box::pin(discover(request, next)));
        rules.after::<GetSignals>(|found, call| Box::pin(async move { select(found, call) }));
        rules.scenario("force_get_signals_arm", |params, call| {
            Box::pin(arms::force(params, call, GetSignals::INFO, "submitted"))
        });
    }
    if rules.handles(ActivateSignal::INFO) {
        rules.after::<ActivateSignal>(|mut activated: ActivateSignalSuccess, _| {
            hide_early_keys(&mut activated.deployments);
            Box::pin(async { Ok(activated) })
        });
    }
}

fn is_wholesale(request: &GetSignalsRequest) -> bool {
    request.discovery_mode == Some(GetSignalsRequestDiscoveryMode::Wholesale)
}

async fn discover(
    mut request: GetSignalsRequest,
    next: Next<'_, GetSignals>,
) -> Result<Flow<GetSignals>> {
    let (call, wholesale) = (next.call, is_wholesale(&request));
    let asked = ["signal_spec", "signal_refs", "signal_ids"]
        .into_iter()
        .find(|name| call.input.get(name).is_some());
    match asked {
        Some(name) if wholesale => {
            return Err(Error::invalid(format!("/{name}"), "a wholesale request cannot have this"));
        }
        None if !wholesale => {
            return Err(Error::invalid("/signal_spec", "send signal_spec or signal_refs"));
        }
        _ => {}
    }
    if request.if_pricing_version.is_some() && request.if_wholesale_feed_version.is_none() {
        return Err(Error::invalid(
            "/if_pricing_version",
            "send it with if_wholesale_feed_version",
        ));
    }
    request.signal_refs = Some(references(&request)).filter(|references| !references.is_empty());
    if let Some(size) = request.max_results {
        request.pagination.get_or_insert_default().max_results.get_or_insert(size.min(MAX_PAGE));
    }
    let pager = Pager::start(call, request.pagination.as_deref_mut())?;
    let mut flow = next.run(request).await?;
    if let Flow::Done(found) = &mut flow
        && let Some(signals) = &mut found.signals
    {
        let own = found.pagination.take().map(|own| *own);
        found.pagination =
            Some(Box::new(pager.cut(signals, |signal| &signal.signal_agent_segment_id, own)));
    }
    // The spec aims a directive at the caller's sandbox account, so a request for another leaves it be.
    let elsewhere = matches!(&call.scope().key, Some(AccountKey::Natural(key)) if !key.sandbox);
    let forced = if wholesale || elsewhere { None } else { arms::forced(call).await? };
    Ok(forced.unwrap_or(flow))
}

/// The signals that a request names, in either spelling.
fn references(request: &GetSignalsRequest) -> Vec<SignalRef> {
    let legacy = request.signal_ids.iter().flatten().filter_map(reference_of);
    request.signal_refs.iter().flatten().cloned().chain(legacy).collect()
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

/// What two references to one signal have in common.
fn identity(reference: &SignalRef) -> Option<(String, &str)> {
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

/// Narrows the adapter's signals to those asked for.
fn select(mut found: GetSignalsResponse, call: Call<'_>) -> Result<GetSignalsResponse> {
    let request = call.request::<GetSignals>()?;
    if request.account.is_none() {
        found.cache_scope = Some(GetSignalsCacheScope::Public);
    }
    found.cache_scope.get_or_insert(GetSignalsCacheScope::Account);
    let Some(signals) = &mut found.signals else { return Ok(found) };

    for signal in signals.iter_mut() {
        let (id, reference) = (signal.signal_id.take(), signal.signal_ref.take());
        signal.signal_id = id.clone().or_else(|| id_of(reference.as_deref()?).map(Box::new));
        signal.signal_ref = reference.or_else(|| reference_of(id.as_deref()?).map(Box::new));
        hide_early_keys(&mut signal.deployments);
    }
    let references = references(&request);
    let named: HashSet<_> = references.iter().filter_map(identity).collect();
    let is_named = |signal: &Signal| {
        signal.signal_ref.as_deref().and_then(identity).is_some_and(|id| named.contains(&id))
    };
    let exact = request.signal_spec.is_none() && !is_wholesale(&request);
    let passes = filter(&request);
    signals.retain(|signal| passes(signal) && (!exact || is_named(signal)));
    signals.sort_by_cached_key(|signal| !is_named(signal));

    // An adapter that pages by itself has not shown the whole feed.
    if is_wholesale(&request) && found.pagination.is_none() {
        let version = found.wholesale_feed_version.get_or_insert_with(|| feed_version(signals));
        let priced_alike = request.if_pricing_version.is_none()
            || request.if_pricing_version == found.pricing_version;
        if request.if_wholesale_feed_version.as_ref() == Some(version) && priced_alike {
            (found.signals, found.unchanged) = (None, Some(true));
        }
    }
    Ok(found)
}

fn feed_version(signals: &[Signal]) -> String {
    let mut digest = ring::digest::Context::new(&ring::digest::SHA256);
    signals.iter().for_each(|signal| digest.update(&signal.to_vec()));
    hex::encode(&digest.finish().as_ref()[..16])
}

/// The request's `filters` and `countries`. A signal that states no countries may be used anywhere.
fn filter(request: &GetSignalsRequest) -> impl Fn(&Signal) -> bool {
    let filters = request.filters.as_deref().cloned().unwrap_or_default();
    let providers: Option<HashSet<String>> =
        filters.data_providers.map(|names| names.iter().map(|name| name.to_lowercase()).collect());
    let types: Option<HashSet<String>> =
        filters.catalog_types.map(|types| types.iter().map(ToString::to_string).collect());
    let countries: HashSet<String> = request.countries.iter().flatten().cloned().collect();
    move |signal| {
        let domain = signal.signal_ref.as_deref().and_then(identity).map(|(domain, _)| domain);
        let mut names = signal.data_provider.iter().map(|name| name.to_lowercase()).chain(domain);
        let least = |rate: fn(&VendorPricingOption) -> Option<f64>| {
            signal.pricing_options.iter().flatten().filter_map(rate).reduce(f64::min)
        };
        let cpm = least(|option| match option {
            VendorPricingOption::Cpm(option) => Some(option.cpm),
            _ => None,
        });
        let percent = least(|option| match option {
            VendorPricingOption::PercentOfMedia(option) => Some(option.percent),
            _ => None,
        });
        let within = |rate: Option<f64>, most: Option<f64>| {
            rate.zip(most).is_none_or(|(rate, most)| rate <= most)
        };
        types.as_ref().is_none_or(|types| types.contains(signal.signal_type.as_str()))
            && providers
                .as_ref()
                .is_none_or(|providers| names.any(|name| providers.contains(&name)))
            && within(cpm, filters.max_cpm)
            && within(percent, filters.max_percent)
            && signal.coverage_percentage >= filters.min_coverage_percentage
            && (countries.is_empty()
                || signal
                    .countries
                    .as_ref()
                    .is_none_or(|own| own.iter().any(|own| countries.contains(own))))
    }
}

/// A buyer who targets a key before it is live reaches nobody.
fn hide_early_keys(deployments: &mut [Deployment]) {
    for deployment in deployments {
        match deployment {
            Deployment::Platform(at) if !at.is_live => at.activation_key = None,
            Deployment::Agent(at) if !at.is_live => at.activation_key = None,
            _ => {}
        }
    }
}
