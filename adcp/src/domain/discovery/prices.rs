//! The filters that choose among a product's prices.

use crate::domain::offer::Rates;
use crate::types::{
    PricingOption, PricingStructure, Product, ProductFilters, ProductFiltersBudgetRange,
    ProductSignalTargetingOption, SignalTargetingRulesSelectionMode as SelectionMode,
};

/// Whether a pricing option answers the filters.
pub(crate) fn passes(option: &PricingOption, filters: &ProductFilters) -> bool {
    let structure = match option {
        PricingOption::RevenueShare(_) => PricingStructure::Contingent,
        _ if Rates::of(option).fixed_price.is_some() => PricingStructure::Fixed,
        _ => PricingStructure::Auction,
    };
    let asked = filters.is_fixed_price.map(|is_fixed| match is_fixed {
        true => PricingStructure::Fixed,
        false => PricingStructure::Auction,
    });
    let is_in = |all: &Vec<String>| all.iter().any(|own| Some(own.as_str()) == currency(option));
    asked.is_none_or(|asked| asked == structure)
        && filters.pricing_structures.as_ref().is_none_or(|all| all.contains(&structure))
        && filters.pricing_currencies.as_ref().is_none_or(is_in)
        && filters.budget_range.as_ref().is_none_or(|range| is_affordable(option, range))
}

fn currency(option: &PricingOption) -> Option<&str> {
    option.currency().map(|own| &**own)
}

/// Whether the least that can be spent is within the budget. A minimum in another currency is not known to be.
fn is_affordable(option: &PricingOption, range: &ProductFiltersBudgetRange) -> bool {
    let rates = Rates::of(option);
    let flat = rates.fixed_price.filter(|_| matches!(option, PricingOption::FlatRate(_)));
    let mut least = rates.min_spend_per_package.into_iter().chain(flat);
    range.max.is_none_or(|most| {
        least.all(|least| least <= most && currency(option) == Some(range.currency.as_str()))
    })
}

/// Whether each signal that must be bought with the product is free, or priced in one of `currencies`.
pub(super) fn signals_are_payable(product: &Product, currencies: &[String]) -> bool {
    let payable = |signal: &ProductSignalTargetingOption| {
        let prices = signal.pricing_options.as_deref().unwrap_or_default();
        let mut charged = prices.iter().filter_map(|price| price.currency());
        prices.is_empty() || charged.any(|one| currencies.iter().any(|own| **own == **one))
    };
    let signals = product.signal_targeting_options.as_deref().unwrap_or_default();
    match product.signal_targeting_rules.as_ref().and_then(|own| own.selection_mode.as_ref()) {
        Some(SelectionMode::Fixed) => {
            signals.iter().filter(|signal| signal.default_selected == Some(true)).all(payable)
        }
        Some(SelectionMode::Required) => signals.is_empty() || signals.iter().any(payable),
        _ => true,
    }
}

/// Whether no price is negative or not a number, which is quick to tell without the schema.
pub(crate) fn are_sound(product: &Product) -> bool {
    product.pricing_options.iter().map(Rates::of).all(|own| {
        let amounts = [own.fixed_price, own.floor_price, own.min_spend_per_package];
        amounts.into_iter().flatten().all(|amount| amount.is_finite() && amount >= 0.0)
    })
}
