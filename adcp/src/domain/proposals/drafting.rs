//! Drafts proposals from the products that answer a brief.

use std::ops::RangeInclusive;

use jiff::{SignedDuration, Timestamp};

use super::{Plan, Proposals, budget, digest, later, purchase, to_second};
use crate::domain::Money;
use crate::domain::buy::budgets::on_wire;
use crate::domain::offer::Rates;
use crate::domain::twin::twin;
use crate::types::{
    AccountRef, BrandKey, CommercialTerms, Date, DateTime, DeliveryType, GetProductsRequest,
    PricingOption, Product, ProductAllocation, ProductPurchase, Proposal, Shared, StartTiming,
};
use crate::{Error, Result};

/// The most products in a draft of the SDK's own.
const MIX: usize = 3;

/// How long a draft runs if the buyer names no end.
pub(super) const FLIGHT: SignedDuration = SignedDuration::from_hours(30 * 24);

const ALIGNMENT: &str = "These products rank first for the brief. The budget and the flight follow \
    the request's filters, not the brief's text.";

/// One product at one price.
pub(super) struct Pick<'p> {
    product: &'p Product,
    pub purchase: ProductPurchase,
    pub fingerprint: String,
}

impl Pick<'_> {
    /// The product at its first fixed unit price that `fits`.
    pub fn of(product: &Product, fits: impl Fn(&PricingOption) -> bool) -> Option<Pick<'_>> {
        let mut prices = product.pricing_options.iter().filter(|price| {
            // A flat rate fixes the budget, which a share of a total would not meet.
            let by_unit = !matches!(price, PricingOption::FlatRate(_) | PricingOption::Time(_));
            by_unit && Rates::of(price).fixed_price.is_some() && fits(price)
        });
        let price = prices.next()?;
        let purchase = purchase::inherited(product, price).ok()?;
        Some(Pick { product, purchase, fingerprint: digest::fingerprint(product, price).ok()? })
    }

    fn currency(&self) -> &str {
        self.purchase.pricing.as_ref().map_or("", |price| &price.currency)
    }
}

pub(super) fn is_in(price: &PricingOption, currency: &str) -> bool {
    price.currency().is_some_and(|own| own == currency)
}

/// The brand that a discovery names, itself or in its account.
pub(crate) fn brand_of(request: &GetProductsRequest) -> Result<Option<BrandKey>> {
    match (&request.brand, request.account.as_deref()) {
        (Some(brand), _) => twin(&**brand).map(Some),
        (None, Some(AccountRef::Natural(account))) => twin(&account.brand).map(Some),
        _ => Ok(None),
    }
}

/// Drafts for one discovery.
pub(crate) struct Drafter<'a> {
    pub request: &'a GetProductsRequest,
    pub settings: &'a Proposals,
    pub products: &'a [Shared<Product>],
    pub now: Timestamp,
}

impl Drafter<'_> {
    /// A mix of the leading products, and the first alone. Guaranteed products are drafted if any
    /// fit, since those are the ones that an ad server can hold.
    pub fn own(&self) -> Result<Vec<Plan>> {
        let guaranteed = |product: &Product| product.delivery_type == DeliveryType::Guaranteed;
        let mut picks = self.leading(guaranteed);
        if picks.is_empty() {
            picks = self.leading(|_| true);
        }
        let sizes = if picks.len() > 1 { vec![picks.len(), 1] } else { vec![picks.len()] };
        let mut drafts = Vec::new();
        for picks in sizes.into_iter().map(|size| &picks[..size]) {
            let Some(total) = picks.first().and_then(|first| self.total(first)) else { continue };
            let mut purchases: Vec<_> = picks.iter().map(|pick| pick.purchase.clone()).collect();
            budget::spread(&mut purchases, total)?;
            let names: Vec<_> = picks.iter().map(|pick| pick.product.name.as_str()).collect();
            if let Some(mut plan) = self.plan(&names.join(" + "), picks, purchases, total)? {
                plan.proposal.brief_alignment = Some(ALIGNMENT.to_owned());
                drafts.push(plan);
            }
        }
        Ok(drafts)
    }

    /// The first products whose minimums fit the total together, all in one currency.
    fn leading(&self, wanted: impl Fn(&Product) -> bool) -> Vec<Pick<'_>> {
        let mut products = self.products.iter().filter(|product| wanted(product));
        let drafted = |price: &PricingOption| {
            let currency = price.currency().map_or("", String::as_str);
            self.settings.budget_in(currency).is_some() && self.bounds(currency).is_some()
        };
        let first = products.by_ref().filter_map(|product| Pick::of(product, drafted));
        let first = first.filter_map(|pick| Some((self.total(&pick)?, pick))).next();
        let Some((total, first)) = first else { return Vec::new() };
        let mut spare = total.minor() - budget::least(&first.purchase);
        let others = products
            .filter_map(|product| Pick::of(product, |price| is_in(price, total.currency())))
            .filter(|pick| {
                let least = budget::least(&pick.purchase);
                let fits = least <= spare;
                spare -= if fits { least } else { 0 };
                fits
            });
        std::iter::once(first).chain(others).take(MIX).collect()
    }

    /// What the buyer would spend in `currency`. A buyer that names another would spend none.
    fn bounds(&self, currency: &str) -> Option<RangeInclusive<i64>> {
        match self.request.filters.as_ref().and_then(|filters| filters.budget_range.as_ref()) {
            Some(range) if range.currency != currency => None,
            Some(range) => Some(budget::range(range.min, range.max, currency)),
            None => Some(0..=i64::MAX),
        }
    }

    /// The total of a draft that begins with `first`.
    fn total(&self, first: &Pick<'_>) -> Option<Money> {
        self.nearest(self.settings.budget_in(first.currency())?, budget::least(&first.purchase))
    }

    /// The total nearest to `usual` that is at least `least`, and that both sides allow.
    fn nearest(&self, usual: Money, least: i64) -> Option<Money> {
        let currency = usual.currency();
        let bounds = self.bounds(currency)?;
        let floor = least.max(self.settings.minimum_in(currency)).max(*bounds.start());
        let total = usual.minor().min(*bounds.end()).max(floor);
        Money::of_minor(total, currency).ok().filter(|_| total <= *bounds.end())
    }

    /// The draft for a proposal that the handler made, unless the buyer's bounds rule it out.
    pub fn adopt(&self, own: &Proposal) -> Result<Option<Plan>> {
        let unfit = |why: &str| Error::config(format!("the proposal `{}` {why}", own.proposal_id));
        let has_more = own.budget_allocation.is_some() || own.pacing.is_some();
        if has_more || own.frequency_cap.is_some() || own.insertion_order.is_some() {
            return Err(unfit("may have only a name, texts, budget guidance and allocations"));
        }
        let guidance = own.total_budget_guidance.as_deref();
        let mut currency = guidance.and_then(|guidance| guidance.currency.clone());
        let (mut picks, mut weights) = (Vec::new(), Vec::new());
        for allocation in &own.allocations {
            let share = plain_share(allocation);
            weights.push(share.ok_or_else(|| unfit("has an allocation that is no plain share"))?);
            let product = self.products.iter().find(|own| own.product_id == allocation.product_id);
            let product = product.ok_or_else(|| unfit("has a product that the response lacks"))?;
            let named = allocation.pricing_option_id.as_ref();
            let pick = Pick::of(product, |price| {
                named.is_none_or(|id| price.pricing_option_id() == Some(id))
                    && currency.as_ref().is_none_or(|currency| is_in(price, currency))
            });
            let pick = pick.ok_or_else(|| unfit("needs fixed unit prices in one currency"))?;
            currency = Some(pick.currency().to_owned());
            picks.push(pick);
        }
        let currency = currency.ok_or_else(|| unfit("has no allocation"))?;
        let usual = match guidance.and_then(|guidance| guidance.recommended) {
            Some(amount) => Some(Money::rounded(amount, &currency)?),
            None => self.settings.budget_in(&currency),
        };
        let usual = usual.ok_or_else(|| unfit("recommends no budget"))?;
        let mut purchases: Vec<_> = picks.iter().map(|pick| pick.purchase.clone()).collect();
        let asked = budget::range(guidance.and_then(|own| own.min), None, &currency);
        let least = budget::least_by_weight(&purchases, &weights).max(*asked.start());
        let total = self.nearest(usual, least);
        let Some(total) = total.filter(|total| budget::divide(&mut purchases, &weights, *total))
        else {
            return Ok(None);
        };
        let mut plan = self.plan(&own.name, &picks, purchases, total)?;
        if let Some(Plan { proposal, .. }) = &mut plan {
            carry!(own => proposal: description, brief_alignment);
        }
        Ok(plan)
    }

    /// The flight of the filters' days, or else the next 30 days. There is none if those days are past.
    fn flight(&self) -> Option<(Option<Timestamp>, DateTime)> {
        let at = |day: &Date, time| format!("{day}T{time}Z").parse::<Timestamp>().ok();
        let filters = self.request.filters.as_deref();
        let start = filters.and_then(|own| at(own.start_date.as_ref()?, "00:00:00"));
        let start = start.filter(|start| *start > self.now);
        let end = filters.and_then(|own| at(own.end_date.as_ref()?, "23:59:59"));
        let from = start.unwrap_or(self.now);
        let end = end.unwrap_or_else(|| later(from, FLIGHT));
        (end > from).then(|| (start, to_second(end)))
    }

    fn plan(
        &self,
        name: &str,
        picks: &[Pick<'_>],
        mut purchases: Vec<ProductPurchase>,
        total: Money,
    ) -> Result<Option<Plan>> {
        let Some((start, end)) = self.flight() else { return Ok(None) };
        for (purchase, pick) in purchases.iter_mut().zip(picks) {
            purchase.start_time = Some(to_second(start.unwrap_or(self.now)));
            purchase.end_time = Some(end.clone());
            // A configured product carries its targeting itself.
            if pick.product.is_custom != Some(true) {
                purchase.targeting_overlay.clone_from(&self.request.targeting_overlay);
            }
        }
        let brand = brand_of(self.request)?.unwrap_or_else(|| BrandKey::new(""));
        let start = start.map_or(StartTiming::Asap, StartTiming::from);
        let mut terms = CommercialTerms::new(brand, purchases, start, end);
        terms.total_budget = Some(on_wire(total));
        terms.frequency_cap.clone_from(&self.request.media_buy_frequency_cap);
        let fingerprints = picks.iter().map(|pick| pick.fingerprint.clone()).collect();
        Plan::draft(name, terms, fingerprints, self.now).map(Some)
    }
}

/// An allocation's weight, if it asks for a share of the budget and for nothing more.
fn plain_share(allocation: &ProductAllocation) -> Option<i64> {
    let mut plain = ProductAllocation::new(&allocation.product_id);
    carry!(allocation => plain: pricing_option_id, allocation_percentage, rationale, tags, forecast);
    let weight = (allocation.allocation_percentage? * 1e6).round() as i64;
    (plain == *allocation && weight > 0).then_some(weight)
}
