//! Reserves inventory for a proposal. The ad server calls a reservation a committed proposal.

use adcp::prelude::*;
use serde::Deserialize;
use serde_json::json;

use crate::Seller;

#[derive(Deserialize)]
struct Reservation {
    proposal_id: String,
    allocations: Vec<Allocation>,
    expires_at: Option<DateTime>,
}

#[derive(Deserialize)]
struct Allocation {
    product_id: String,
    locked_cpm: Option<f64>,
}

impl Reservation {
    fn allocation(&self, product: &ProductId) -> Option<&Allocation> {
        self.allocations.iter().find(|own| *product == own.product_id)
    }
}

/// The ad server has no route that ends a reservation, so one that is not bought runs out.
#[adcp::platform]
impl Holds for Seller {
    async fn hold(&self, request: &HoldRequest, cx: &Ctx<Self>) -> Result<Option<Hold>> {
        let ads = cx.upstream();
        let products = || request.lines.iter().map(|line| &line.product_id);
        let new = json!({
            "client_request_id": request.key,
            "brief": request.name,
            "product_ids": products().collect::<Vec<_>>(),
            "total_budget": request.total,
        });
        // The ad server reserves only guaranteed products. It leaves the others out, or refuses if there are no more.
        let draft: Reservation = match ads.post(["v1", "proposals"], &new).await {
            Err(error) if error.upstream_status() == Some(400) => return Ok(None),
            draft => draft?,
        };
        if products().any(|product| draft.allocation(product).is_none()) {
            return Ok(None);
        }

        // A repeated request finds its reservation made already.
        let mut held = draft;
        if held.expires_at.is_none() {
            let shares = request.lines.iter().map(|line| {
                let share = 100.0 * line.budget.to_f64() / request.total.to_f64();
                json!({ "product_id": line.product_id, "allocation_percentage": share })
            });
            let shares = json!({ "allocation_overrides": shares.collect::<Vec<_>>() });
            let id = held.proposal_id;
            ads.post::<Reservation>(["v1", "proposals", &id, "refine"], &shares).await?;
            held = ads.post(["v1", "proposals", &id, "finalize"], &json!({})).await?;
        }

        let prices: Option<Vec<_>> = products().map(|id| held.allocation(id)?.locked_cpm).collect();
        let expires_at = held.expires_at.as_ref().and_then(|time| time.timestamp().ok());
        Ok(expires_at.zip(prices).map(|(end, prices)| Hold::new(&held.proposal_id, end, prices)))
    }
}
