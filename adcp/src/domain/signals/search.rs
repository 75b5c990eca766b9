//! What a `get_signals` request asks for, and which signals answer it.

use std::collections::HashSet;

use super::reference::{identity, named_in};
use crate::types::{
    GetSignalsRequest, GetSignalsRequestDiscoveryMode, Signal, SignalFilters, VendorPricingOption,
};
use crate::{Error, Result};

pub(crate) fn is_wholesale(request: &GetSignalsRequest) -> bool {
    request.discovery_mode == Some(GetSignalsRequestDiscoveryMode::Wholesale)
}

/// Refuses a request whose fields do not belong to its mode.
pub(crate) fn check(request: &GetSignalsRequest) -> Result<()> {
    let searches = [
        (request.signal_spec.is_some(), pointer!(GetSignalsRequest.signal_spec)),
        (request.signal_refs.is_some(), pointer!(GetSignalsRequest.signal_refs)),
        (request.signal_ids.is_some(), pointer!(GetSignalsRequest.signal_ids)),
    ];
    let search = searches.into_iter().find_map(|(is_sent, at)| is_sent.then_some(at));
    let has_version = request.if_wholesale_feed_version.is_some();
    match (is_wholesale(request), search) {
        (true, Some(at)) => Err(Error::invalid(at, "a wholesale request cannot have this")),
        (false, None) => Err(Error::invalid(
            pointer!(GetSignalsRequest.signal_spec),
            "send signal_spec or signal_refs",
        )),
        (false, _) if has_version => Err(Error::invalid(
            pointer!(GetSignalsRequest.if_wholesale_feed_version),
            "only a wholesale request can have this",
        )),
        _ if request.if_pricing_version.is_some() && !has_version => Err(Error::invalid(
            pointer!(GetSignalsRequest.if_pricing_version),
            "send it with if_wholesale_feed_version",
        )),
        _ => Ok(()),
    }
}

/// Keeps the signals that the request asks for. Those that it names come first, and the rest keep their order.
pub(crate) fn select(signals: &mut Vec<Signal>, request: &GetSignalsRequest) {
    let references = named_in(request);
    let named: HashSet<_> = references.iter().filter_map(identity).collect();
    let is_named = |signal: &Signal| {
        signal.signal_ref.as_deref().and_then(identity).is_some_and(|id| named.contains(&id))
    };
    let is_lookup = request.signal_spec.is_none() && !is_wholesale(request);
    let filter = Filter::of(request);
    signals.retain(|signal| filter.passes(signal) && (!is_lookup || is_named(signal)));
    signals.sort_by_cached_key(|signal| !is_named(signal));
}

/// A request's `filters` and `countries`.
struct Filter<'a> {
    filters: Option<&'a SignalFilters>,
    providers: Option<HashSet<String>>,
    countries: Option<HashSet<&'a String>>,
}

impl<'a> Filter<'a> {
    fn of(request: &'a GetSignalsRequest) -> Self {
        let filters = request.filters.as_deref();
        let providers = filters.and_then(|filters| filters.data_providers.as_ref());
        Filter {
            filters,
            providers: providers.map(|all| all.iter().map(|name| name.to_lowercase()).collect()),
            countries: request.countries.as_ref().map(|all| all.iter().collect()),
        }
    }

    fn passes(&self, signal: &Signal) -> bool {
        let within = |filters: &SignalFilters| {
            filters.catalog_types.as_ref().is_none_or(|types| types.contains(&signal.signal_type))
                && signal.coverage_percentage >= filters.min_coverage_percentage
                && is_affordable(signal, filters)
        };
        self.filters.is_none_or(within) && self.has_provider(signal) && self.has_country(signal)
    }

    /// A provider is known by its name or by its domain.
    fn has_provider(&self, signal: &Signal) -> bool {
        let Some(providers) = &self.providers else { return true };
        let domain = signal.signal_ref.as_deref().and_then(identity).map(|(domain, _)| domain);
        let name = signal.data_provider.as_ref().map(|name| name.to_lowercase());
        name.into_iter().chain(domain).any(|name| providers.contains(&name))
    }

    /// A signal that states no countries may be used anywhere.
    fn has_country(&self, signal: &Signal) -> bool {
        let both = self.countries.as_ref().zip(signal.countries.as_ref());
        both.is_none_or(|(wanted, own)| own.iter().any(|country| wanted.contains(country)))
    }
}

/// A ceiling binds only the signals that have a price of its kind, and their cheapest such price counts.
fn is_affordable(signal: &Signal, filters: &SignalFilters) -> bool {
    let within = |ceiling: Option<f64>, rate: fn(&VendorPricingOption) -> Option<f64>| {
        let least = signal.pricing_options.iter().flatten().filter_map(rate).reduce(f64::min);
        least.zip(ceiling).is_none_or(|(least, ceiling)| least <= ceiling)
    };
    let cpm = within(filters.max_cpm, |option| match option {
        VendorPricingOption::Cpm(option) => Some(option.cpm),
        _ => None,
    });
    let percent = within(filters.max_percent, |option| match option {
        VendorPricingOption::PercentOfMedia(option) => Some(option.percent),
        _ => None,
    });
    cpm && percent
}
