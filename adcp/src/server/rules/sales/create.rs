//! `create_media_buy`: checks the order before the handler sees it.

use serde_json::{Value, json};

use super::catalog::Offer;
use super::fixtures::Fixtures;
use super::flight::Flight;
use super::{arms, booking, purchase, trafficking};
use crate::server::Call;
use crate::server::envelope::parsed;
use crate::server::rules::values::{number, typed};
use crate::server::rules::{Flow, Next, accounts, governance};
use crate::types::json::{Doc, Node};
use crate::types::tools::CreateMediaBuy;
use crate::types::{CreateMediaBuyRequest, ErrorCode, Wire};
use crate::{Error, Result};

pub(super) async fn before(
    mut request: CreateMediaBuyRequest,
    next: Next<'_, CreateMediaBuy>,
) -> Result<Flow<CreateMediaBuy>> {
    let call = next.call;
    // A proposal has been turned into packages by now. Any other request is still as it came.
    let text = call.input.get("proposal_id").map(|_| request.to_vec());
    let doc = text.as_deref().map(parsed).transpose()?;
    let asked = doc.as_ref().map_or(call.input, Doc::root);
    let flight = Flight::asked(asked);
    flight.check(Flight::default(), Flight::default(), "")?;
    purchase::check_controls(call, asked, "")?;
    let Agreed { offers, mut changed } = agree(call, &mut request, asked, Some(flight)).await?;
    governance::buys::purchase(call, &request, &offers).await?;
    if let Some(fixtures) = Fixtures::of(call) {
        Box::pin(fixtures.spend()).await?;
    }
    let forced = arms::forced(call).await?;
    if forced.is_none() && request.packages.iter().flatten().any(|own| own.creatives.is_some()) {
        let mut uploaded = request.to_value();
        trafficking::verify(call, &uploaded).await?;
        Box::pin(trafficking::upload(call, &mut uploaded, "packages")).await?;
        (request, changed) = (typed(&uploaded)?, true);
    }
    if changed {
        booking::expect(call, parsed(&request.to_vec())?.root(), &offers, forced.is_some())?;
    } else {
        booking::expect(call, asked, &offers, forced.is_some())?;
    }
    match forced {
        Some(forced) => Ok(forced),
        None => next.run(request).await,
    }
}

pub(super) struct Agreed {
    /// The offer of each package whose product is known.
    pub offers: Vec<Option<Offer>>,
    /// Whether the request now differs from what was asked.
    pub changed: bool,
}

/// Checks the packages and the total of a request that came as `asked`, and writes into it what
/// follows from their products. Without a `flight`, no date is checked.
pub(super) async fn agree(
    call: Call<'_>,
    request: &mut CreateMediaBuyRequest,
    asked: Node<'_>,
    flight: Option<Flight>,
) -> Result<Agreed> {
    let mut currency = Value::from(request.total_budget.as_ref().map(|total| &*total.currency));
    let admitted = purchase::admit(call, asked, "packages", flight, &mut currency).await?;
    let mut changed = !admitted.rewritten.is_empty();
    let packages = request.packages.as_deref_mut().unwrap_or_default();
    for (index, package) in admitted.rewritten {
        packages[index] = typed(&package)?;
    }
    let sum = number(packages.iter().filter_map(|package| package.budget).sum());
    check_total(asked, &sum)?;
    if request.total_budget.is_none() && !currency.is_null() {
        let total = json!({ "amount": sum, "currency": currency });
        (request.total_budget, changed) = (Some(Box::new(typed(&total)?)), true);
    }
    accounts::check_currency(call, &currency)?;
    Ok(Agreed { offers: admitted.offers, changed })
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
