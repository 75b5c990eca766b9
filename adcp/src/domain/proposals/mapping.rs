//! A compact request as the request of the tool that serves it. What that tool cannot say is refused.

use super::{digest, purchase};
use crate::domain::twin::twin;
use crate::types::{
    AccountRef, BrandKey, BrandRef, BuyProductsRequest, BuyingMode, CanonicalAccountRef,
    ControlMediaBuyRequest, CreateMediaBuyRequest, ErrorCode, GetProductsRequest, PackageControl,
    PackageRequest, PackageUpdate, ProductDiscoveryCriteria, ProductFilters, ProductOfferFilters,
    ProductPurchaseInput, UpdateMediaBuyRequest, Wire,
};
use crate::{Error, Result};

/// A value as its twin, which must say all that it says. The value is at `at`.
pub(crate) fn whole<To: Wire>(from: &impl Wire, at: &str) -> Result<To> {
    match twin::<To>(from) {
        Ok(to) if digest::of(&to)? == digest::of(from)? => Ok(to),
        _ => {
            let message = "this agent cannot apply all of this, so it has done nothing";
            Err(Error::new(ErrorCode::UnsupportedFeature, message).at(at))
        }
    }
}

fn boxed<To: Wire>(from: &Option<Box<impl Wire>>, at: &str) -> Result<Option<Box<To>>> {
    from.as_deref().map(|own| whole(own, at).map(Box::new)).transpose()
}

fn listed<To: Wire>(from: &Option<Vec<impl Wire>>, at: &str) -> Result<Option<Vec<To>>> {
    from.as_ref().map(|items| items.iter().map(|own| whole(own, at)).collect()).transpose()
}

/// Converts fields that two wire types hold as twins. `$at` is the pointer of the source.
macro_rules! convert {
    ($how:ident, $at:expr, $from:expr => $to:ident: $($field:ident),+) => {
        $($to.$field = $how(&$from.$field, &format!("{}/{}", $at, stringify!($field)))?;)+
    };
}

pub(crate) fn account(account: &CanonicalAccountRef) -> Result<AccountRef> {
    whole(account, pointer!(BuyProductsRequest.account))
}

/// `buy_products` as `create_media_buy`.
pub(crate) fn purchase_order(request: &BuyProductsRequest) -> Result<CreateMediaBuyRequest> {
    let brand = purchase::brand_of(request.brand.as_deref(), Some(&request.account))?;
    let mut order = CreateMediaBuyRequest::new(
        account(&request.account)?,
        twin::<BrandRef>(&brand)?,
        request.start_time.clone(),
        request.end_time.clone(),
    );
    carry!(request => order:
        adcp_version, adcp_major_version, idempotency_key, governance_context,
        push_notification_config, reporting_webhook, context, ext, name, advertiser_industry,
        total_budget, daily_budget_cap, frequency_cap, budget_cap_timezone, pacing, bidding, paused,
        agency_estimate_number, invoice_recipient, opportunity);
    convert!(boxed, "", request => order: budget_allocation);
    order.po_number.clone_from(&request.purchase_order_ref);
    let packages = request.purchases.iter().enumerate();
    let packages =
        packages.map(|(index, own)| package(own, &pointer!(BuyProductsRequest.purchases[index])));
    order.packages = Some(packages.collect::<Result<_>>()?);
    Ok(order)
}

fn package(purchase: &ProductPurchaseInput, at: &str) -> Result<PackageRequest> {
    let mut package = PackageRequest::new(&purchase.product_id, &purchase.pricing_option_id);
    carry!(purchase => package:
        format_option_refs, budget, daily_budget_cap, min_spend_target, impressions, start_time,
        end_time, pacing, bidding, targeting_overlay, audience_evidence_pins,
        agency_estimate_number, context, ext);
    convert!(boxed, at, purchase => package: audience_evidence_requirements, measurement_terms);
    convert!(listed, at, purchase => package: optimization_goals, performance_standards);
    Ok(package)
}

/// `control_media_buy` as `update_media_buy`.
pub(crate) fn update(request: &ControlMediaBuyRequest) -> Result<UpdateMediaBuyRequest> {
    let mut update = UpdateMediaBuyRequest::new(account(&request.account)?, &request.media_buy_id);
    update.revision = Some(request.revision);
    carry!(request => update:
        adcp_version, adcp_major_version, idempotency_key, governance_context,
        push_notification_config, reporting_webhook, context, ext, name, paused, canceled,
        cancellation_reason, daily_budget_cap, frequency_cap, budget_cap_timezone, pacing, bidding);
    convert!(boxed, "", request => update: total_budget, budget_allocation);
    let changes = request.packages.iter().flatten().enumerate();
    let changes = changes
        .map(|(index, own)| package_update(own, &pointer!(ControlMediaBuyRequest.packages[index])));
    update.packages = Some(changes.collect::<Result<Vec<_>>>()?).filter(|all| !all.is_empty());
    Ok(update)
}

fn package_update(control: &PackageControl, at: &str) -> Result<PackageUpdate> {
    let mut update = PackageUpdate::new(&control.package_id);
    carry!(control => update:
        budget, daily_budget_cap, min_spend_target, impressions, pacing, bidding, paused, canceled,
        cancellation_reason, targeting_overlay);
    convert!(listed, at, control => update:
        keyword_targets_add, keyword_targets_remove, negative_keywords_add,
        negative_keywords_remove, optimization_goals);
    Ok(update)
}

/// A compact discovery as `get_products`, in wholesale mode unless it has a `brief`.
pub(crate) fn discovery(
    criteria: &ProductDiscoveryCriteria,
    account: Option<&CanonicalAccountRef>,
    brand: Option<&BrandKey>,
    brief: Option<&str>,
) -> Result<GetProductsRequest> {
    let mode = if brief.is_some() { BuyingMode::Brief } else { BuyingMode::Wholesale };
    let mut query = GetProductsRequest::new(mode);
    query.brief = brief.map(str::to_owned);
    query.account = account.map(self::account).transpose()?.map(Box::new);
    query.brand = brand.map(twin).transpose()?.map(Box::new);
    carry!(criteria => query:
        targeting_overlay, media_buy_frequency_cap, required_overlay_support,
        required_media_buy_support, acceptance_context, ext);
    query.required_policies.clone_from(&criteria.policy_ids);
    if let Some(offered) = &criteria.offer_filters {
        query.property_list.clone_from(&offered.property_list);
        query.filters = Some(Box::new(filters(offered)?));
    }
    Ok(query)
}

fn filters(offered: &ProductOfferFilters) -> Result<ProductFilters> {
    let at = pointer!(ListProductsRequest.criteria.offer_filters);
    let mut filters = ProductFilters::new();
    carry!(offered => filters:
        delivery_type, exclusivity, is_fixed_price, pricing_structures, pricing_currencies,
        format_kinds, format_option_refs, standard_formats_only, min_exposures, start_date,
        end_date, countries, regions, postal_areas, channels, video_placement_types,
        audio_distribution_types, sponsored_placement_types, social_placement_surfaces,
        required_metrics, ext);
    convert!(boxed, at, offered => filters:
        budget_range, trusted_match, audience_evidence_requirements);
    convert!(listed, at, offered => filters:
        metros, geo_proximity, required_performance_standards, required_vendor_metrics);
    filters.required_features = offered.required_features.as_ref().map(|wanted| {
        let mut features = crate::types::MediaBuyFeatures::new();
        carry!(wanted => features:
            catalog_management, seller_optimized_budget, seller_optimized_package_budgets,
            seller_optimized_min_spend_targets, seller_optimized_package_pacing, bidding_policy);
        features.property_list_filtering = wanted.property_filtering;
        features.committed_metrics_supported = wanted.reporting_commitment_snapshots;
        Box::new(features)
    });
    Ok(filters)
}
