//! The classes of the fields of the tools that find and activate signals.

pub(super) const TOOLS: super::Tools = tools![GetSignals, ActivateSignal];

classes! {
    GetSignalsRequest {
        Sdk: discovery_mode, signal_refs, signal_ids, countries, filters(SignalFilters), max_results,
            pagination, if_wholesale_feed_version, if_pricing_version;
        Hint: fields;
        Basic: signal_spec, destinations(Destination);
    }
    SignalFilters {
        Sdk: catalog_types, data_providers, max_cpm, max_percent, min_coverage_percentage;
    }
    ActivateSignalRequest {
        Basic: pricing_option_id, destinations(Destination);
        Declared: action = "activate";
    }
    Destination = DestinationPlatform | DestinationAgent {
        Declared: account;
    }
}
