//! The purchases in commercial terms: from an offer, as an order, and as they were booked.

use jiff::Timestamp;

use super::{Plan, digest, mapping, start_of, to_second};
use crate::domain::discovery::configured::has_expired;
use crate::domain::offer::Offer;
use crate::domain::twin::twin;
use crate::types::{
    AccountRef, BrandKey, BuyProductsRequest, CanonicalAccountRef, CanonicalPricingOption,
    ChangeTerm, CommercialTerms, CreateMediaBuyRequest, CreateMediaBuySuccess, ErrorCode,
    PackageRequest, PricingOption, Product, ProductPurchase, ProductPurchaseInput, StartTiming,
    TotalBudget, Wire,
};
use crate::{Error, Result};

/// The fields of a purchase that come from its product and price.
pub(crate) fn inherited(product: &Product, price: &PricingOption) -> Result<ProductPurchase> {
    let unfit = |_| {
        let message = "this price can be bought only through create_media_buy";
        Error::new(ErrorCode::UnsupportedFeature, message)
    };
    let mut pricing: CanonicalPricingOption = twin(price).map_err(unfit)?;
    // A fixed price has no floor, and the compact form cannot state both.
    pricing.floor_price.take_if(|_| pricing.fixed_price.is_some());
    let id = pricing.pricing_option_id.clone();
    let mut purchase = ProductPurchase::new(&product.product_id, id).pricing(pricing);
    purchase.measurement_terms = boxed_twin(&product.measurement_terms)?;
    purchase.performance_standards = twins(&product.performance_standards)?;
    Ok(purchase)
}

fn boxed_twin<To: Wire>(from: &Option<Box<impl Wire>>) -> Result<Option<Box<To>>> {
    from.as_deref().map(|own| twin(own).map(Box::new)).transpose()
}

fn twins<To: Wire>(from: &Option<Vec<impl Wire>>) -> Result<Option<Vec<To>>> {
    let items = from.as_ref().filter(|items| !items.is_empty());
    items.map(|items| items.iter().map(twin).collect()).transpose()
}

/// Whether `offer` still has the deal that `fingerprint` was taken of, at the price `id`.
pub(crate) fn stands(offer: &Offer, id: &str, fingerprint: &str, now: Timestamp) -> bool {
    let current = offer.price(id).and_then(|price| digest::fingerprint(&offer.product, price).ok());
    !has_expired(&offer.product, now) && current.is_some_and(|current| current == fingerprint)
}

/// Whether a proposal's purchase [stands](stands). A minimum spend that was published after it was
/// drafted changes nothing for a budget that meets it.
pub(crate) fn stands_as_proposed(
    offer: &Offer,
    purchase: &ProductPurchase,
    fingerprint: &str,
    now: Timestamp,
) -> bool {
    let id = &purchase.pricing_option_id;
    let but_for_its_minimum = || {
        let mut price = offer.price(id)?.clone();
        let least = take_minimum(&mut price)?;
        let unchanged = digest::fingerprint(&offer.product, &price).ok()? == fingerprint;
        Some(unchanged && purchase.budget? >= least && !has_expired(&offer.product, now))
    };
    stands(offer, id, fingerprint, now) || but_for_its_minimum() == Some(true)
}

fn take_minimum(price: &mut PricingOption) -> Option<f64> {
    match price {
        PricingOption::Cpm(own) => own.min_spend_per_package.take(),
        PricingOption::Vcpm(own) => own.min_spend_per_package.take(),
        PricingOption::Cpc(own) => own.min_spend_per_package.take(),
        PricingOption::Cpcv(own) => own.min_spend_per_package.take(),
        PricingOption::Cpv(own) => own.min_spend_per_package.take(),
        PricingOption::Cpp(own) => own.min_spend_per_package.take(),
        PricingOption::Cpa(own) => own.min_spend_per_package.take(),
        PricingOption::FlatRate(own) => own.min_spend_per_package.take(),
        PricingOption::Time(own) => own.min_spend_per_package.take(),
        _ => None,
    }
}

/// The packages that book a proposal's purchases. They inherit their dates and their products' terms.
pub(crate) fn packages(purchases: &[ProductPurchase]) -> Result<Vec<PackageRequest>> {
    let package = |purchase: &ProductPurchase| {
        let mut package = PackageRequest::new(&purchase.product_id, &purchase.pricing_option_id);
        package.budget = purchase.budget;
        package.targeting_overlay = boxed_twin(&purchase.targeting_overlay)?;
        Ok(package)
    };
    purchases.iter().map(package).collect()
}

/// The request that books `terms`, but for its packages.
pub(crate) fn order(terms: &CommercialTerms, account: AccountRef) -> Result<CreateMediaBuyRequest> {
    let brand: crate::types::BrandRef = twin(&terms.brand)?;
    let start = terms.start_time.clone();
    let mut order = CreateMediaBuyRequest::new(account, brand, start, terms.end_time.clone());
    carry!(terms => order: total_budget, frequency_cap);
    Ok(order)
}

/// The brand that a compact request names, itself or in its account.
pub(crate) fn brand_of(
    brand: Option<&BrandKey>,
    account: Option<&CanonicalAccountRef>,
) -> Result<BrandKey> {
    match (brand, account) {
        (Some(brand), _) => Ok(brand.clone()),
        (None, Some(CanonicalAccountRef::Natural(account))) => Ok(account.brand.clone()),
        _ => Err(Error::invalid(
            pointer!(BuyProductsRequest.brand),
            "name the brand, since the account does not",
        )),
    }
}

/// What a buyer asked for in a direct purchase, over what it inherits from its offer.
pub(crate) fn asked(
    input: &ProductPurchaseInput,
    inherited: Option<ProductPurchase>,
) -> ProductPurchase {
    let bare = || ProductPurchase::new(&input.product_id, &input.pricing_option_id);
    let mut purchase = inherited.unwrap_or_else(bare);
    purchase.pricing = purchase.pricing.or_else(|| input.pricing.clone());
    carry!(input => purchase:
        format_option_refs, budget, daily_budget_cap, min_spend_target, impressions, start_time,
        end_time, pacing, bidding, optimization_goals, audience_evidence_requirements,
        audience_evidence_pins, agency_estimate_number, context, ext);
    purchase
}

/// The accepted proposal of a direct purchase.
pub(crate) fn direct(
    request: &BuyProductsRequest,
    purchases: Vec<ProductPurchase>,
    change_terms: Option<Vec<ChangeTerm>>,
    made: &CreateMediaBuySuccess,
    now: Timestamp,
) -> Result<Plan> {
    let mut terms = as_booked(&mapping::purchase_order(request)?, purchases, made, now)?;
    terms.change_terms = change_terms;
    terms.source_feed_version = Some(request.feed_version.clone());
    terms.source_pricing_version.clone_from(&request.pricing_version);
    let name = request.name.as_deref().unwrap_or("Direct purchase");
    let mut plan = Plan::draft(name, terms, Vec::new(), now)?;
    plan.proposal.expires_at = None;
    plan.proposal.opportunity_id =
        request.opportunity.as_ref().map(|own| own.opportunity_id.clone());
    Ok(plan)
}

/// The terms of the buy that `order` asked for with `purchases`, as the seller `made` it.
pub(crate) fn as_booked(
    order: &CreateMediaBuyRequest,
    mut purchases: Vec<ProductPurchase>,
    made: &CreateMediaBuySuccess,
    now: Timestamp,
) -> Result<CommercialTerms> {
    for (purchase, package) in purchases.iter_mut().zip(&made.packages) {
        macro_rules! agreed {
            ($($field:ident = $value:expr;)*) => {$(
                purchase.$field = $value.or(purchase.$field.take());
            )*};
        }
        agreed! {
            budget = package.budget;
            start_time = package.start_time.clone();
            end_time = package.end_time.clone();
            targeting_overlay = package.targeting_overlay.clone();
            measurement_terms = boxed_twin(&package.measurement_terms)?;
            performance_standards = twins(&package.performance_standards)?;
        }
    }
    // The handler states its plan's dates where they are not those of the order.
    let planned = made.planned_delivery.as_deref();
    let timing = planned.and_then(|own| own.start_time.clone());
    let timing = timing.map_or_else(|| order.start_time.clone(), StartTiming::At);
    let end = planned.and_then(|own| own.end_time.as_ref()).unwrap_or(&order.end_time);
    let start = start_of(&timing).map_or_else(|| to_second(now), Into::into);
    for purchase in &mut purchases {
        purchase.start_time.get_or_insert_with(|| start.clone());
        purchase.end_time.get_or_insert_with(|| end.clone());
    }
    let brand: BrandKey = twin(&order.brand)?;
    let mut terms = CommercialTerms::new(brand, purchases, timing, end.clone());
    carry!(order => terms:
        advertiser_industry, total_budget, daily_budget_cap, frequency_cap, budget_cap_timezone,
        pacing, bidding, invoice_recipient, agency_estimate_number);
    terms.purchase_order_ref.clone_from(&order.po_number);
    terms.budget_allocation = boxed_twin(&order.budget_allocation)?;
    if let Some(recipient) = &mut terms.invoice_recipient {
        recipient.bank = None;
    }
    if let (Some(amount), Some(currency)) = (made.total_budget, &made.currency) {
        terms.total_budget = Some(Box::new(TotalBudget::new(amount, currency)));
    }
    Ok(terms)
}
