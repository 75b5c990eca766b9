//! Holds seeded products, which the upstream does not know.

use crate::controller::discovery;
use crate::domain::proposals::{Hold, HoldLine, HoldRequest};
use crate::server::Call;
use crate::{Money, Result};

/// The reference of a hold that no upstream has a part in.
const REFERENCE: &str = "seeded";

/// Asks the adapter. If it declines a request that has seeded products, the overlay holds those,
/// and the adapter must still hold the rest.
pub(super) async fn hold(request: &HoldRequest, call: Call<'_>) -> Result<Option<Hold>> {
    if let Some(hold) = call.session.hold(call.engine, request).await? {
        return Ok(Some(hold));
    }
    let ids: Vec<_> = request.lines.iter().map(|line| line.product_id.as_str()).collect();
    let seeded = discovery::seeded(call, &ids).await?;
    if seeded.is_empty() {
        return Ok(None);
    }
    let is_seeded = |line: &HoldLine| seeded.iter().any(|own| own.product_id == line.product_id);

    let mut rest = request.clone();
    rest.key.push_str("-rest");
    rest.lines.retain(|line| !is_seeded(line));
    rest.total = Money::sum(rest.lines.iter().map(|line| line.budget), request.total.currency())?;
    let held = match rest.lines.is_empty() {
        true => Some(Hold::new(REFERENCE, request.until, [])),
        false => call.session.hold(call.engine, &rest).await?,
    };
    let Some(mut held) = held else { return Ok(None) };

    let mut locked = std::mem::take(&mut held.prices).into_iter();
    let price = |line: &HoldLine| match is_seeded(line) {
        true => Some(line.price.fixed_price.unwrap_or_default()),
        false => locked.next(),
    };
    held.prices = request.lines.iter().filter_map(price).collect();
    call.touched_overlay();
    Ok(Some(held))
}
