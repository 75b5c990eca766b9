//! Applies the seller's [`Policy`] to products, packages, creatives and cancellations.
//!
//! The services of selling call these where they have the product at hand.

pub(crate) mod cancellation;
pub(crate) mod monitor;
pub(crate) mod v1;

use std::borrow::Cow;
use std::sync::Arc;

use crate::domain::buy::{BuyRecord, PackageRecord};
use crate::domain::offer::Offer;
use crate::domain::terms::{EXTENSION, Policy, Terms, Vendor, check_fixed_fee};
use crate::platform::{Ctx, Platform};
use crate::server::{Call, Registry};
use crate::services::sales::ledger::Ledger;
use crate::types::tools::{CreateMediaBuy, GetMediaBuyDelivery, GetProducts, UpdateMediaBuy};
use crate::types::{
    CancellationPolicy, ErrorCode, MediaBuyCapabilities, Package, PackageRequest,
    PerformanceStandard, Product, Tool, Wire,
};
use crate::{Error, Result};

type Choose = dyn Fn(&str) -> Option<Policy> + Send + Sync;

/// What the adopter said about terms.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub policy: Policy,
    pub by_product: Option<Arc<Choose>>,
    pub by_handlers: bool,
}

pub(super) fn install(registry: &mut Registry) -> Result<()> {
    let settings = registry.setting::<Settings>().cloned().unwrap_or_default();
    settings.policy.check()?;
    let needs_products = settings.by_product.is_some() || settings.policy.guarantees();
    if needs_products && !registry.handles(GetProducts::INFO) {
        return Err(Error::config("packages inherit terms from products, so handle get_products"));
    }
    if !registry.handles(CreateMediaBuy::INFO) {
        return Ok(());
    }
    if settings.policy.defaults().measurement_terms.billing_measurement.is_some() {
        let accepts = MediaBuyCapabilities::new().measurement_terms_acceptance(true);
        let name = field!(GetAdcpCapabilitiesResponse.media_buy);
        registry.declare([(name, accepts.to_value())].into_iter().collect());
    }
    if registry.handles(UpdateMediaBuy::INFO) || registry.handles(GetMediaBuyDelivery::INFO) {
        let name = field!(GetAdcpCapabilitiesResponse.extensions_supported);
        registry.declare([(name, [EXTENSION])].into_iter().collect());
    }
    Ok(())
}

/// The policy for a product, by the id that the handlers know it by.
pub(crate) fn policy<'a>(call: Call<'a>, product: &str) -> Result<Cow<'a, Policy>> {
    let Some(settings) = call.engine.registry.setting::<Settings>() else {
        return Ok(Cow::default());
    };
    match settings.by_product.as_ref().and_then(|choose| choose(product)) {
        Some(own) => own.check().map(|()| Cow::Owned(own)),
        None => Ok(Cow::Borrowed(&settings.policy)),
    }
}

pub(crate) fn left_to_handlers(call: Call<'_>) -> bool {
    call.engine.registry.setting::<Settings>().is_some_and(|settings| settings.by_handlers)
}

/// Whether a product passes a discovery's `required_performance_standards`.
pub(crate) fn guarantees(
    call: Call<'_>,
    product: &Product,
    required: &[PerformanceStandard],
) -> bool {
    required.is_empty()
        || left_to_handlers(call)
        || policy(call, &product.product_id)
            .inspect_err(crate::server::observe::log_cause)
            .is_ok_and(|policy| policy.can_meet(&Terms::of_product(product), required))
}

/// Replaces the terms proposed on the package at the pointer `at` with the agreed ones.
///
/// It gives the product's cancellation policy. A package has no field for that, so the handler
/// finds it where [`Terms::of`] looks.
pub(crate) fn agree(
    call: Call<'_>,
    offer: Option<&Offer>,
    package: &mut PackageRequest,
    at: &str,
) -> Result<Option<CancellationPolicy>> {
    let policy_field = field!(Product.cancellation_policy);
    if package.extra.contains_key(policy_field) {
        package.extra.remove(policy_field);
    }
    let declared = offer.map(|offer| Terms::of_product(&offer.product)).unwrap_or_default();
    let proposed = Terms::negotiable(
        package.performance_standards.as_deref(),
        package.measurement_terms.as_deref(),
    );
    offer.map_or(Ok(()), |offer| check_fixed_fee(&offer.product))?;

    let agreed = if left_to_handlers(call) || proposed == Terms::default() {
        proposed.inheriting(&declared)
    } else {
        let product = offer.map_or(&package.product_id, Offer::adapter_id);
        policy(call, product)?.negotiate(&declared, &proposed, at)?
    };
    let cancellation =
        agreed.write(&mut package.performance_standards, &mut package.measurement_terms);
    if let Some(policy) = &cancellation {
        package.extra.insert(policy_field.to_owned(), policy.to_value());
    }
    Ok(cancellation)
}

/// Refuses an update that gives a package other terms than the agreed ones.
///
/// A package's update has no fields for terms, so this reads the request as it was sent.
pub(crate) fn refuse_changes(call: Call<'_>, buy: &BuyRecord) -> Result<()> {
    let names = [
        field!(Product.performance_standards),
        field!(Product.measurement_terms),
        field!(Product.cancellation_policy),
    ];
    let updates = call.input.get(field!(UpdateMediaBuyRequest.packages));
    let mut places = None;
    for (index, update) in updates.into_iter().flat_map(|list| list.items()).enumerate() {
        for (name, sent) in names.iter().filter_map(|name| Some((*name, update.get(name)?))) {
            let id = update.get(field!(PackageUpdate.package_id)).and_then(|id| id.as_str());
            let places = places.get_or_insert_with(|| buy.places());
            let Some(place) = id.and_then(|id| places.get(id)) else { continue };
            let agreed = buy.packages[*place].terms().members().remove(name);
            if agreed.unwrap_or_default() != sent.to_value() {
                return Err(Error::new(ErrorCode::TermsRejected, "agreed terms cannot be changed")
                    .at(format!("{}/{name}", pointer!(UpdateMediaBuyRequest.packages[index])))
                    .suggestion("Cancel the package, and buy another on the new terms."));
            }
        }
    }
    Ok(())
}

/// The vendors of the package's standards whose tracker `creative` lacks.
pub(crate) fn missing_trackers(
    call: Call<'_>,
    package: &Package,
    offer: Option<&Offer>,
    creative: &impl Wire,
) -> Result<Vec<Vendor>> {
    let Some(standards) = package.performance_standards.as_deref() else { return Ok(Vec::new()) };
    let product = offer.map(Offer::adapter_id).or(package.product_id.as_ref());
    let policy = policy(call, product.map_or("", |id| id.as_str()))?;
    Ok(policy.missing_trackers(&Terms::negotiable(Some(standards), None), creative))
}

impl<P: Platform, S> Ctx<P, S> {
    /// The terms that were agreed for one of the account's packages, if the SDK knows the package.
    pub async fn agreed_terms(
        &self,
        media_buy_id: &str,
        package_id: &str,
    ) -> Result<Option<Terms>> {
        let buy = Ledger::within(self.scope()).get(media_buy_id).await?;
        Ok(buy.and_then(|buy| buy.package(package_id).map(PackageRecord::terms)))
    }
}
