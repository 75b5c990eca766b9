//! `create_media_buy`: checks the order before the handler sees it.

use serde_json::{Value, json};

use super::fixtures::Fixtures;
use super::flight::Flight;
use super::{arms, booking, purchase, trafficking};
use crate::server::envelope::parsed;
use crate::server::rules::values::{number, typed};
use crate::server::rules::{Flow, Next, accounts, governance};
use crate::types::json::Node;
use crate::types::tools::CreateMediaBuy;
use crate::types::{CreateMediaBuyRequest, ErrorCode, Wire};
use crate::{Error, Result};

pub(super) async fn before(
    mut request: CreateMediaBuyRequest,
    next: Next<'_, CreateMediaBuy>,
) -> Result<Flow<CreateMediaBuy>> {
    let (call, text) = (next.call, request.to_vec());
    let asked = parsed(&text)?;
    let asked = asked.root();
    let flight = Flight::asked(asked);
    flight.check(Flight::default(), Flight::default(), "")?;
    purchase::check_controls(call, asked, "")?;
    let mut currency = Value::from(request.total_budget.as_ref().map(|total| &*total.currency));
    let admitted = purchase::admit(call, asked, "packages", flight, &mut currency).await?;
    let (offers, mut changed) = (admitted.offers, !admitted.rewritten.is_empty());
    let packages = request.packages.as_deref_mut().unwrap_or_default();
    for (index, package) in admitted.rewritten {
        packages[index] = typed(&package)?;
    }
    let inline = packages.iter().any(|package| package.creatives.is_some());
    let sum = number(packages.iter().filter_map(|package| package.budget).sum());
    check_total(asked, &sum)?;
    if request.total_budget.is_none() && !currency.is_null() {
        request.total_budget =
            Some(Box::new(typed(&json!({ "amount": sum, "currency": currency }))?));
        changed = true;
    }
    accounts::check_currency(call, &currency)?;
    governance::buys::purchase(call, &request, &offers).await?;
    if let Some(fixtures) = Fixtures::of(call) {
        fixtures.spend().await?;
    }
    let forced = arms::forced(call).await?;
    if inline && forced.is_none() {
        let mut uploaded = request.to_value();
        trafficking::upload(call, &mut uploaded, "packages").await?;
        (request, changed) = (typed(&uploaded)?, true);
    }
    if changed {
        booking::expect(call, parsed(&request.to_vec())?.root(), offers, forced.is_some())?;
    } else {
        booking::expect(call, asked, offers, forced.is_some())?;
    }
    match forced {
        Some(forced) => Ok(forced),
        None => next.run(request).await,
    }
}

/// Holds the `sum` of the packages' budgets to the order's total.
fn check_total(order: Node<'_>, sum: &Value) -> Result<()> {
    if sum.is_null() {
        return Err(Error::invalid("/packages", "the budgets are too large to add up"));
    }
    let total = order.get("total_budget").and_then(|total| total.get("amount")?.as_f64());
    if !purchase::is_seller_optimized(order)
        && total.is_some_and(|total| Some(total) < sum.as_f64())
    {
        let message =
            format!("the packages' budgets add up to {sum}, which is more than the total");
        return Err(Error::new(ErrorCode::ValidationError, message).at("/total_budget/amount"));
    }
    Ok(())
}
