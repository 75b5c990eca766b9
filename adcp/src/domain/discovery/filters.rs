//! The filters and requirements that can be decided from a product and its seller.

use super::prices;
use super::seller::Seller;
use crate::domain::formats;
use crate::domain::reports::metrics::is_offered;
use crate::domain::targeting::{frequency, requirements, within};
use crate::types::{
    AudienceActivationMethod as Method, BrandRef, GetProductsRequest, Product, ProductFilters,
    ProductFiltersAudienceActivationMethod as WantedMethod, ProductFiltersRequiredVendorMetric,
    ProductFiltersTrustedMatch, ProductTrustedMatch, ReportingCapabilities, ResponseType,
    TargetingOverlaySupport,
};

/// Whether a product, as it is shown, answers all of a request but its targeting and its price filters.
pub(crate) fn passes(product: &Product, request: &GetProductsRequest, seller: &Seller) -> bool {
    let enforced = product.enforced_policies.as_deref().unwrap_or_default();
    let covers = |required| match &product.overlay_support {
        Some(support) => requirements::covers(support, required, &seller.package_caps),
        None => {
            requirements::covers(&TargetingOverlaySupport::new(), required, &seller.package_caps)
        }
    };
    request.required_policies.as_ref().is_none_or(|required| within(required, enforced))
        && request.filters.as_ref().is_none_or(|filters| passes_filters(product, filters, seller))
        && request.required_overlay_support.as_deref().is_none_or(covers)
        && shares_cap(product, request, seller)
}

fn passes_filters(product: &Product, filters: &ProductFilters, seller: &Seller) -> bool {
    macro_rules! any_of {
        ($($name:ident)*) => {$(
            filters.$name.as_ref().is_none_or(|wanted| {
                product.$name.iter().flatten().any(|own| wanted.contains(own))
            })
        )&&*};
    }
    let reporting = &product.reporting_capabilities;
    let support = product.overlay_support.as_deref();
    let activation = product.audience_activation.iter().flat_map(|own| &own.methods);
    let classed = any_of!(
        channels video_placement_types audio_distribution_types sponsored_placement_types
        social_placement_surfaces
    );
    classed
        && filters.delivery_type.as_ref().is_none_or(|wanted| *wanted == product.delivery_type)
        && (filters.exclusivity.is_none() || filters.exclusivity == product.exclusivity)
        && filters.format_ids.as_ref().is_none_or(|ids| formats::has_id(product, ids))
        && filters.format_kinds.as_ref().is_none_or(|kinds| formats::has_kind(product, kinds))
        && filters.format_option_refs.as_ref().is_none_or(|all| formats::has_option(product, all))
        && filters
            .required_metrics
            .iter()
            .flatten()
            .all(|metric| is_offered(metric, &reporting.available_metrics))
        && filters.required_vendor_metrics.iter().flatten().all(|it| reports_vendor(reporting, it))
        && (filters.pricing_currencies.as_ref())
            .is_none_or(|currencies| prices::signals_are_payable(product, currencies))
        && (filters.required_geo_targeting.iter().flatten())
            .all(|level| requirements::has_level(support, &seller.targeting, level))
        && filters.trusted_match.as_ref().is_none_or(|wanted| {
            product.trusted_match.as_ref().is_some_and(|own| matches_trusted(own, wanted))
        })
        && filters.audience_activation_methods.as_ref().is_none_or(|wanted| {
            activation.clone().any(|own| wanted.iter().any(|wanted| activates(own, wanted)))
        })
}

/// Whether the product takes part in a frequency cap over a whole buy, as far as the request needs one.
fn shares_cap(product: &Product, request: &GetProductsRequest, seller: &Seller) -> bool {
    let required = request.required_media_buy_support.as_deref();
    let minimums = required.and_then(|own| own.frequency_cap_constraints.as_deref());
    let cap = request.media_buy_frequency_cap.as_deref();
    if cap.is_none() && minimums.is_none() && required.is_none_or(|own| own.frequency_cap.is_none())
    {
        return true;
    }
    let support = product.media_buy_support.as_deref();
    support.filter(|own| own.frequency_cap == Some(true)).is_some_and(|own| {
        own.frequency_cap_constraints.as_deref().into_iter().chain([&seller.shared_caps]).all(
            |limits| {
                cap.is_none_or(|cap| frequency::admits(limits, cap))
                    && minimums.is_none_or(|minimums| frequency::meets(limits, minimums))
            },
        )
    })
}

fn reports_vendor(
    reporting: &ReportingCapabilities,
    wanted: &ProductFiltersRequiredVendorMetric,
) -> bool {
    reporting.vendor_metrics.iter().flatten().any(|own| {
        wanted.metric_id.as_ref().is_none_or(|id| *id == own.metric_id)
            && wanted.vendor.as_deref().is_none_or(|named| is_vendor(&own.vendor, named))
    })
}

fn matches_trusted(own: &ProductTrustedMatch, wanted: &ProductFiltersTrustedMatch) -> bool {
    let responses = own.response_types.as_deref().unwrap_or(&[ResponseType::Activation]);
    let needs = |wanted: Option<bool>, own: Option<bool>| wanted != Some(true) || own == Some(true);
    wanted.response_types.as_ref().is_none_or(|all| all.iter().any(|one| responses.contains(one)))
        && wanted.providers.as_ref().is_none_or(|all| {
            own.providers.iter().flatten().any(|own| {
                all.iter().any(|wanted| {
                    wanted.agent_url == own.agent_url
                        && needs(wanted.context_match, own.context_match)
                        && needs(wanted.identity_match, own.identity_match)
                })
            })
        })
}

fn activates(own: &Method, wanted: &WantedMethod) -> bool {
    match (own, wanted) {
        (Method::SyncAudiences(_), WantedMethod::SyncAudiences(_)) => true,
        (Method::TmpIdentityMatch(own), WantedMethod::TmpIdentityMatch(wanted)) => {
            wanted.buyer_agent.as_ref().is_none_or(|it| it.agent_url == own.buyer_agent.agent_url)
        }
        (Method::FileTransfer(own), WantedMethod::FileTransfer(wanted)) => {
            let directions = own.directions.as_ref().zip(wanted.directions.as_ref());
            wanted.transport.as_ref().is_none_or(|transport| *transport == own.transport)
                && directions.is_none_or(|(own, all)| all.iter().any(|one| own.contains(one)))
                && wanted.vendor.as_deref().is_none_or(|named| is_vendor(&own.vendor, named))
        }
        (Method::DatasetQuery(own), WantedMethod::DatasetQuery(wanted)) => {
            wanted.vendor.as_deref().is_none_or(|named| is_vendor(&own.vendor, named))
        }
        (Method::CleanRoom(own), WantedMethod::CleanRoom(wanted)) => {
            wanted.vendor.as_deref().is_none_or(|named| is_vendor(&own.vendor, named))
        }
        (Method::PlatformDistribution(own), WantedMethod::PlatformDistribution(wanted)) => {
            wanted.vendor.as_deref().is_none_or(|named| is_vendor(&own.vendor, named))
        }
        _ => false,
    }
}

/// Whether `own` is the vendor that is `named`. A domain alone stands for all its brands.
pub(crate) fn is_vendor(own: &BrandRef, named: &BrandRef) -> bool {
    own.domain == named.domain && (named.brand_id.is_none() || own.brand_id == named.brand_id)
}
