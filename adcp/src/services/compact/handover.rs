//! Has a compact tool carried out by an older one, with no field lost on the way.

use std::marker::PhantomData;

use super::Supplied;
use crate::domain::fields::{Fields, Handling};
use crate::domain::proposals::actions::{self, Offered};
use crate::domain::proposals::routes::{self, Route};
use crate::platform::Step;
use crate::server::envelope::parsed;
use crate::server::{Call, Registry};
use crate::types::tools::{GetProducts, SyncCreatives};
use crate::types::{
    CanonicalMediaBuyAction, CommercialTerms, ErrorCode, MediaBuyAvailableAction, Tool, Wire,
};
use crate::{Error, Result};

/// Has `Outer` take each routed field as the handler of `Inner` does, so that `tools/list` is true.
fn follow<Outer: Tool, Inner: Tool>(registry: &mut Registry, routes: &[Route]) {
    let inner = registry.fields::<Inner>().clone();
    for (own, other) in routes {
        registry.tools[Outer::INFO.index].fields.follow(own, &inner, other);
    }
}

/// Has `T` take its `criteria` as the handler of `get_products` takes them.
pub(super) fn follow_criteria<T: Tool>(registry: &mut Registry) -> Result<()> {
    follow::<T, GetProducts>(registry, routes::CRITERIA);
    if registry.fields::<GetProducts>().declares(pointer!(GetProductsRequest.property_list)) {
        return Ok(());
    }
    // `get_products` may ignore a property list, since its response says so. These responses cannot.
    let list = pointer!(ListProductsRequest.criteria.offer_filters.property_list);
    registry.tools[T::INFO.index].fields.declare((Handling::Refuses, list)).map_err(Error::config)
}

/// The fields of `T` that the SDK carries out or passes on.
///
/// The tool behind it says which of those it refuses, since that may depend on their values.
pub(super) struct Handover<T>(Fields, PhantomData<fn() -> T>);

impl<T> Clone for Handover<T> {
    fn clone(&self) -> Self {
        Handover(self.0.clone(), PhantomData)
    }
}

impl<T: Tool> Handover<T> {
    pub fn install<Inner: Tool>(registry: &mut Registry, routes: &[Route]) -> Result<()> {
        let mut passed = registry.fields::<T>().clone();
        for (own, _) in routes {
            passed.declare((Handling::Applies, own)).map_err(Error::config)?;
        }
        registry.settings.insert(Handover::<T>(passed, PhantomData));
        follow::<T, Inner>(registry, routes);
        Ok(())
    }

    /// Refuses a request that has a field with nowhere to go.
    pub fn check(call: Call<'_>) -> Result<()> {
        let passed = call.engine.registry.setting::<Self>().map(|own| &own.0);
        passed.unwrap_or(call.fields::<T>()).check(call.input)
    }
}

/// Refuses a request of the SDK's making that is not valid, since every handler is promised a valid one.
pub(super) fn validate<T: Tool>(call: Call<'_>, request: &T::Request) -> Result<()> {
    let schema = call.engine.request_schema(T::INFO)?;
    schema.validate(parsed(&request.to_vec())?.root()).map_err(|issues| {
        let cause = issues.first().map_or("", |issue| &issue.message);
        let message = format!("this seller cannot take this as it is: it {cause}");
        Error::new(ErrorCode::UnsupportedFeature, message).issues(issues)
    })
}

/// Has the call carried out by `T`.
pub(super) async fn to<T: Tool>(call: Call<'_>, request: T::Request) -> Result<Step> {
    validate::<T>(call, &request)?;
    call.hand_to::<T>(request).await
}

/// The actions that a buy allows, each with the compact tool that carries it out and its change term among `terms`.
pub(super) fn actions<'a>(
    call: Call<'_>,
    allowed: impl IntoIterator<Item = &'a MediaBuyAvailableAction>,
    terms: Option<&CommercialTerms>,
) -> Vec<CanonicalMediaBuyAction> {
    let supplied = Supplied::of(call);
    let offered = Offered {
        control: supplied.is_some_and(|own| own.control),
        amendments: supplied.is_some_and(|own| own.control && own.holds),
        creatives: call.engine.registry.offers(SyncCreatives::INFO),
    };
    actions::routed(allowed, offered, terms)
}
