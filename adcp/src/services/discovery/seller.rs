//! Reads what the agent can do from its capabilities and its handlers' declarations.

use serde_json::Value;

use crate::domain::discovery::seller::Seller;
use crate::domain::fields::Handling;
use crate::server::Call;
use crate::types::tools::CreateMediaBuy;
use crate::types::{
    FrequencyCapConstraints, FrequencyCapIntervalConstraints, GetProductsRequest,
    MediaBuyCapabilitiesFrequencyCapping, ProductFilters, TargetingCapabilities, Url, Wire,
};

/// The seller, with as much of its capabilities as `request` has a use for.
pub(super) fn of(call: Call<'_>, request: &GetProductsRequest) -> Seller {
    let purchase = call.handles::<CreateMediaBuy>().then(|| call.fields::<CreateMediaBuy>());
    let dimensions = purchase.map(|fields| {
        let all = fields.within(pointer!(CreateMediaBuyRequest.packages.targeting_overlay));
        let all = all.into_iter().flat_map(|all| all.iter());
        all.filter(|field| field.2 != Handling::Refuses).map(|field| field.0).collect()
    });
    let shared_cap = pointer!(CreateMediaBuyRequest.frequency_cap);
    let mut seller = Seller {
        dimensions,
        takes_shared_cap: purchase.is_none_or(|fields| fields.accepts(shared_cap)),
        targeting: TargetingCapabilities::new(),
        package_caps: FrequencyCapConstraints::new(),
        shared_caps: FrequencyCapConstraints::new(),
    };

    if request.filters.as_ref().is_some_and(|own| own.required_geo_targeting.is_some()) {
        let place = pointer!(GetAdcpCapabilitiesResponse.media_buy.execution.targeting);
        seller.targeting = capability(call, place).unwrap_or(seller.targeting);
    }
    if request.media_buy_frequency_cap.is_some() || request.required_media_buy_support.is_some() {
        let place = pointer!(GetAdcpCapabilitiesResponse.media_buy.aggregate_frequency_capping);
        seller.shared_caps = capability(call, place).unwrap_or(seller.shared_caps);
    }
    let place = pointer!(GetAdcpCapabilitiesResponse.media_buy.frequency_capping);
    if request.required_overlay_support.is_some()
        && let Some(own) = capability::<MediaBuyCapabilitiesFrequencyCapping>(call, place)
    {
        let window = |unit: &String| FrequencyCapIntervalConstraints::new(unit.as_str());
        seller.package_caps.supported_per_units = own.supported_per_units;
        seller.package_caps.window_constraints =
            own.supported_window_units.map(|units| units.iter().map(window).collect());
    }
    seller
}

/// Whether the agent passes the filters that are about the seller, and not about any one product.
pub(super) fn passes(call: Call<'_>, filters: &ProductFilters) -> bool {
    let registry = &call.engine.registry;
    let has_feature = |(name, wanted): (&String, &Value)| {
        let features = pointer!(GetAdcpCapabilitiesResponse.media_buy.features);
        let own = registry.capability(&format!("{features}/{name}"));
        *wanted == false || own.is_some_and(|own| contains(own, wanted))
    };
    let features = filters.required_features.as_ref().map(|own| own.to_value());
    let place = pointer!(GetAdcpCapabilitiesResponse.media_buy.execution.axe_integrations);
    let has_exchange = |url: &Url| {
        let own = registry.capability(place).and_then(Value::as_array).into_iter().flatten();
        own.filter_map(Value::as_str).any(|own| own == url.as_str())
    };
    features.iter().filter_map(Value::as_object).flatten().all(has_feature)
        && filters.required_axe_integrations.iter().flatten().all(has_exchange)
}

/// Whether a declared feature has all of a required one, whichever feature that is.
fn contains(own: &Value, wanted: &Value) -> bool {
    match (own, wanted) {
        (Value::Object(own), Value::Object(wanted)) => wanted
            .iter()
            .all(|(name, wanted)| own.get(name).is_some_and(|own| contains(own, wanted))),
        (Value::Array(own), Value::Array(wanted)) => {
            wanted.iter().all(|wanted| own.iter().any(|own| contains(own, wanted)))
        }
        _ => own == wanted,
    }
}

fn capability<W: Wire>(call: Call<'_>, pointer: &str) -> Option<W> {
    W::from_value(call.engine.registry.capability(pointer)?).ok()
}
