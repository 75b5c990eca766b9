//! Proposals as buyers of `get_products` and `create_media_buy` see them: shares of a total.

use super::{Plan, Proposals, budget, instant, invalid_state, start_of};
use crate::domain::Money;
use crate::types::{
    CreateMediaBuyRequest, ErrorCode, ProductAllocation, ProductPurchase, Proposal,
    ProposalTotalBudgetGuidance,
};
use crate::{Error, Result};

const PROPOSAL: &str = pointer!(CreateMediaBuyRequest.proposal_id);
const AMOUNT: &str = pointer!(CreateMediaBuyRequest.total_budget.amount);

/// A plan's total, and its purchases' shares of that.
fn shares(plan: &Plan) -> Result<(Money, Vec<i64>)> {
    let shares = budget::total_of(plan.terms()).zip(budget::weights(&plan.terms().purchases));
    shares.ok_or_else(|| Error::internal("a stored proposal has no budget"))
}

/// The least total at which a plan can be bought.
fn least(plan: &Plan, settings: &Proposals) -> Result<Money> {
    let (total, weights) = shares(plan)?;
    let least = budget::least_by_weight(&plan.terms().purchases, &weights);
    let least = least.max(settings.minimum_in(total.currency()).min(total.minor()));
    Money::of_minor(least, total.currency())
}

/// A proposal in the form that `get_products` has.
pub(crate) fn shown(plan: &Plan, settings: &Proposals) -> Result<Proposal> {
    let (total, weights) = shares(plan)?;
    let whole: f64 = weights.iter().map(|weight| *weight as f64).sum();
    let allocations = plan.terms().purchases.iter().zip(weights).map(|(purchase, weight)| {
        ProductAllocation::new(&purchase.product_id)
            .pricing_option_id(&purchase.pricing_option_id)
            .allocation_percentage(100.0 * weight as f64 / whole)
    });
    let mut shown = Proposal::new(plan.id(), &plan.proposal.name, allocations);
    carry!(plan.proposal => shown: description, brief_alignment, expires_at, insertion_order);
    carry!(plan.terms() => shown: frequency_cap);
    let guidance = ProposalTotalBudgetGuidance::new().recommended(total).currency(total.currency());
    let guidance = match plan.scalable {
        true => guidance.min(least(plan, settings)?),
        false => guidance.min(total).max(total),
    };
    Ok(shown.proposal_status(plan.proposal.proposal_status.clone()).total_budget_guidance(guidance))
}

/// The refusal of a request whose field at `at` differs from the proposal's terms.
pub(crate) fn fixed(at: &str) -> Error {
    let error = Error::new(ErrorCode::ValidationError, "this differs from the proposal's terms");
    error.at(at).suggestion("Send what the proposal states, or ask for another proposal.")
}

/// Refuses a request that would buy `plan` on other terms than its own.
pub(crate) fn validate(plan: &Plan, request: &CreateMediaBuyRequest) -> Result<()> {
    let terms = plan.terms();
    if plan.is_amendment() {
        return Err(invalid_state(PROPOSAL, "this proposal changes a buy; use accept_proposal"));
    }
    let Some(total) = request.total_budget.as_ref().filter(|_| request.packages.is_none()) else {
        let message = "a proposal is bought with total_budget, and without packages";
        return Err(Error::invalid(PROPOSAL, message));
    };
    let own = shares(plan)?.0;
    let asked = &request.brand;
    let other_brand = plan.brand().is_some_and(|own| {
        (&own.domain, &own.brand_id) != (&asked.domain, &asked.brand_id)
            || (own.countries.is_some() && own.countries != asked.countries)
    });
    let capped = terms.frequency_cap.as_ref().zip(request.frequency_cap.as_ref());
    let exact = !plan.scalable;
    let differences = [
        (other_brand, pointer!(CreateMediaBuyRequest.brand)),
        (total.currency != own.currency(), pointer!(CreateMediaBuyRequest.total_budget.currency)),
        (
            capped.is_some_and(|(own, asked)| own != asked),
            pointer!(CreateMediaBuyRequest.frequency_cap),
        ),
        (
            exact && Some(total) != terms.total_budget.as_ref(),
            pointer!(CreateMediaBuyRequest.total_budget),
        ),
        (
            exact && start_of(&request.start_time) != start_of(&terms.start_time),
            pointer!(CreateMediaBuyRequest.start_time),
        ),
        (
            exact && instant(&request.end_time) != instant(&terms.end_time),
            pointer!(CreateMediaBuyRequest.end_time),
        ),
    ];
    if let Some((_, at)) = differences.into_iter().find(|(differs, _)| *differs) {
        return Err(fixed(at));
    }
    if plan.hold.is_some() && total.amount > own.to_f64() {
        let message = format!("the proposal holds inventory for no more than {own}");
        return Err(Error::new(crate::types::ErrorCode::ValidationError, message)
            .at(pointer!(CreateMediaBuyRequest.total_budget.amount))
            .suggestion("Request a proposal for the larger budget."));
    }
    Ok(())
}

/// The plan's purchases at the request's total, with no dates of their own.
pub(crate) fn scaled(
    plan: &Plan,
    request: &CreateMediaBuyRequest,
    settings: &Proposals,
) -> Result<Vec<ProductPurchase>> {
    let mut purchases = plan.terms().purchases.clone();
    let Some(asked) = request.total_budget.as_ref().filter(|_| plan.scalable) else {
        return Ok(purchases);
    };
    purchases.iter_mut().for_each(|own| (own.start_time, own.end_time) = (None, None));
    let total = Money::new(asked.amount, &asked.currency).map_err(|error| error.at(AMOUNT))?;
    let least = least(plan, settings)?;
    if total < least || !budget::divide(&mut purchases, &shares(plan)?.1, total) {
        let message = format!("this proposal needs a budget of at least {least}");
        return Err(Error::new(ErrorCode::BudgetTooLow, message).at(AMOUNT));
    }
    Ok(purchases)
}
