use super::{feed, reference, search};
use crate::types::*;

fn signal(id: &str, cpm: f64) -> Signal {
    let deployment = DeploymentPlatform::new("dsp", true);
    Signal::new(id, id, id, SignalCatalogType::Marketplace, [deployment])
        .signal_ref(SignalRefDataProvider::new("data.example", id))
        .pricing_options([VendorPricingOptionCpm::new("cpm", cpm, "USD")])
}

fn scope(said: Option<GetSignalsCacheScope>, signal: Signal, is_anonymous: bool) -> String {
    let mut found = GetSignalsResponse::new().signals([signal]);
    found.cache_scope = said;
    feed::set_scope(&mut found, is_anonymous);
    found.cache_scope.unwrap().to_string()
}

#[test]
fn a_response_is_public_only_if_the_handler_says_so_and_it_holds_no_key() {
    let public = Some(GetSignalsCacheScope::Public);
    let mut activated = signal("a", 1.0);
    let key = ActivationKeySegmentId::new("segment");
    activated.deployments = vec![DeploymentPlatform::new("dsp", true).activation_key(key).into()];
    assert_eq!(scope(public.clone(), signal("a", 1.0), false), "public");
    assert_eq!(scope(public, activated, false), "account");
    assert_eq!(scope(None, signal("a", 1.0), false), "account");
    assert_eq!(scope(None, signal("a", 1.0), true), "public");
}

#[test]
fn a_version_matches_only_in_its_own_scope() {
    let respond = |scope, request: &GetSignalsRequest| {
        let mut found = GetSignalsResponse::new().signals([signal("a", 1.0)]).cache_scope(scope);
        feed::set_version(&mut found, request);
        found
    };
    let mut request = GetSignalsRequest::new();
    request.if_wholesale_feed_version =
        respond(GetSignalsCacheScope::Public, &request).wholesale_feed_version;
    assert_eq!(respond(GetSignalsCacheScope::Public, &request).unchanged, Some(true));
    assert_eq!(respond(GetSignalsCacheScope::Account, &request).unchanged, None);
}

#[test]
fn a_search_keeps_exactly_the_affordable_signals_with_the_named_one_first() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let rates: Vec<f64> = (0..8).map(|_| f64::from(random.u8(1..10))).collect();
        let (ceiling, named) = (f64::from(random.u8(1..10)), random.usize(..8));
        let mut signals: Vec<Signal> =
            rates.iter().enumerate().map(|(at, rate)| signal(&at.to_string(), *rate)).collect();
        signals.iter_mut().for_each(reference::spell_both);
        let request = GetSignalsRequest::new()
            .signal_spec("cars")
            .signal_ids([SignalIdCatalog::new("DATA.example", named.to_string())])
            .filters(SignalFilters::new().max_cpm(ceiling));
        search::select(&mut signals, &request);

        let order = [named].into_iter().chain((0..8).filter(|at| *at != named));
        let expected: Vec<_> = order.filter(|at| rates[*at] <= ceiling).collect();
        let kept: Vec<usize> = signals.iter().map(|own| own.name.parse().unwrap()).collect();
        assert_eq!(kept, expected);
    }
}
