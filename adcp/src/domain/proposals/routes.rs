//! Where each field of a compact request goes in the request that serves it, and the way back for errors.

use crate::Error;
use crate::wire::Issue;

/// The key under which the SDK's refusals of terms repeat their place in `details`.
const PLACE: &str = "pointer";

/// A field's pointer in the compact request, and its pointer in the other. Neither has indexes.
pub(crate) type Route = (&'static str, &'static str);

/// Routes between the objects at two paths, for fields that keep their names.
macro_rules! routes {
    ($([$($own:ident).+ => $($other:ident).+] $fields:tt)* + $($renamed:expr),* $(,)?) => {
        routes!(@each [$($renamed,)*] $([$($own).+ => $($other).+] $fields)*)
    };
    (@each [$($done:expr,)*]) => { &[$($done),*] };
    (@each [$($done:expr,)*] $paths:tt ($($field:ident),+) $($rest:tt)*) => {
        routes!(@each [$($done,)* $(routes!(@one $paths $field),)+] $($rest)*)
    };
    (@one [$($own:ident).+ => $($other:ident).+] $field:ident) => {
        (pointer!($($own).+.$field), pointer!($($other).+.$field))
    };
}

pub(crate) const BUY_PRODUCTS: &[Route] = routes! {
    [BuyProductsRequest => CreateMediaBuyRequest] (
        name, advertiser_industry, total_budget, daily_budget_cap, frequency_cap,
        budget_cap_timezone, budget_allocation, pacing, bidding, paused, agency_estimate_number,
        invoice_recipient, reporting_webhook, opportunity
    )
    [BuyProductsRequest.purchases => CreateMediaBuyRequest.packages] (
        format_option_refs, budget, daily_budget_cap, min_spend_target, impressions, start_time,
        end_time, pacing, bidding, targeting_overlay, optimization_goals,
        audience_evidence_requirements, audience_evidence_pins, agency_estimate_number,
        measurement_terms, performance_standards
    )
    + (pointer!(BuyProductsRequest.purchase_order_ref), pointer!(CreateMediaBuyRequest.po_number)),
};

pub(crate) const ACCEPT_PROPOSAL: &[Route] = routes! {
    [AcceptProposalRequest => CreateMediaBuyRequest] (
        name, daily_budget_cap, budget_cap_timezone, io_acceptance, reporting_webhook, opportunity
    )
    + (pointer!(AcceptProposalRequest.purchase_order_ref), pointer!(CreateMediaBuyRequest.po_number)),
};

pub(crate) const CONTROL_MEDIA_BUY: &[Route] = routes! {
    [ControlMediaBuyRequest => UpdateMediaBuyRequest] (
        name, paused, canceled, cancellation_reason, total_budget, daily_budget_cap, frequency_cap,
        budget_cap_timezone, budget_allocation, pacing, bidding, reporting_webhook
    )
    [ControlMediaBuyRequest.packages => UpdateMediaBuyRequest.packages] (
        budget, daily_budget_cap, min_spend_target, impressions, pacing, bidding, paused, canceled,
        cancellation_reason, targeting_overlay, keyword_targets_add, keyword_targets_remove,
        negative_keywords_add, negative_keywords_remove, optimization_goals
    )
    +
};

/// The routes of `criteria`, which `list_products` and `request_proposals` share.
pub(crate) const CRITERIA: &[Route] = routes! {
    [ListProductsRequest.criteria => GetProductsRequest] (
        targeting_overlay, media_buy_frequency_cap, required_overlay_support,
        required_media_buy_support, acceptance_context
    )
    [ListProductsRequest.criteria.offer_filters => GetProductsRequest.filters] (
        delivery_type, exclusivity, is_fixed_price, pricing_structures, pricing_currencies,
        format_kinds, format_option_refs, standard_formats_only, min_exposures, start_date,
        end_date, budget_range, countries, regions, metros, postal_areas, geo_proximity, channels,
        video_placement_types, audio_distribution_types, sponsored_placement_types,
        social_placement_surfaces, trusted_match, required_features,
        required_performance_standards, required_metrics, required_vendor_metrics,
        audience_evidence_requirements
    )
    + (pointer!(ListProductsRequest.criteria.policy_ids), pointer!(GetProductsRequest.required_policies)),
    (
        pointer!(ListProductsRequest.criteria.offer_filters.property_list),
        pointer!(GetProductsRequest.property_list),
    ),
};

/// The rest of `pointer`, if it is `parent` or lies within it.
pub(crate) fn within<'p>(pointer: &'p str, parent: &str) -> Option<&'p str> {
    pointer.strip_prefix(parent).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The buyer's pointer for one in the serving request, by the first of `routes` that leads to it.
pub(crate) fn back(routes: &[Route], pointer: &str) -> Option<String> {
    routes.iter().find_map(|(own, other)| Some(format!("{own}{}", within(pointer, other)?)))
}

/// An error of the serving tool, with each of its places `moved` into the buyer's request.
pub(crate) fn relocated(mut error: Error, moved: impl Fn(&str) -> Option<String>) -> Error {
    if let Some(mut details) = error.detail_data().cloned()
        && let Some(place) = details.get_mut(PLACE)
        && let Some(pointer) = place.as_str().and_then(&moved)
    {
        *place = pointer.into();
        error = error.details(details);
    }
    if let ([], Some(path)) = (error.issue_list(), error.field_path()) {
        let pointer = format!("/{}", path.replace(']', "").replace(['[', '.'], "/"));
        return match moved(&pointer) {
            Some(pointer) => error.at(pointer),
            None => error,
        };
    }
    let issue = |issue: &Issue| {
        let pointer = moved(&issue.pointer).unwrap_or_else(|| issue.pointer.clone());
        Issue { pointer, ..issue.clone() }
    };
    let issues = error.issue_list().iter().map(issue).collect();
    error.issues(issues)
}
