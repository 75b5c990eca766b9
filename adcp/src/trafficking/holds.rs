//! Holds a proposal's inventory, as an order that is never activated.

use serde::{Deserialize, Serialize};

use super::booking::goal;
use super::{AdServer, LineItem, Order, Plan, Trafficker, label, unless_found};
use crate::Result;
use crate::platform::{HasJob, Hold, HoldRequest, Platform, Records, Timer};
use crate::types::{BrandRef, ErrorCode};

/// An ad server that can reserve inventory for an order that does not serve.
pub trait Reserves: AdServer {
    /// Reserves these line items' goals, or fails with `PRODUCT_UNAVAILABLE`. It must be safe to repeat.
    fn reserve(
        &self,
        catalog: &super::Catalog<Self>,
        lines: &[LineItem<Self::Inventory>],
    ) -> impl Future<Output = Result<()>> + Send;
}

/// The timer that ends a hold. Give its reference to [`Trafficker::release`].
#[derive(Serialize, Deserialize)]
pub struct HoldExpiry(pub String);

impl<'a, P: Platform<Upstream = A>, A: AdServer> Trafficker<'a, P, A> {
    fn holds(&self) -> Records<'a, Order> {
        self.cx.records("trafficked hold")
    }

    /// The body of [`Holds::hold`](crate::platform::Holds::hold).
    ///
    /// It holds only guaranteed products for a new buy that would need no approval, since a hold is a promise.
    pub async fn hold(&self, request: &HoldRequest) -> Result<Option<Hold>>
    where
        A: Reserves,
        P: Timer<HoldExpiry> + HasJob<HoldExpiry>,
    {
        let (cx, server, catalog) = (self.cx, self.cx.upstream(), &*self.catalog);
        let mut brand = BrandRef::new(request.brand.as_ref().map_or("unnamed", |own| &own.domain));
        brand.brand_id = request.brand.as_ref().and_then(|own| own.brand_id.clone());
        let known = catalog.advertiser(cx.caller().name(), &brand);
        if request.media_buy_id.is_some()
            || self.needs_staff(&brand, known, request.total).is_some()
        {
            return Ok(None);
        }
        let (reference, mut lines) = (super::digest(&request.key), Vec::new());
        for (index, asked) in request.lines.iter().enumerate() {
            let listing = catalog.listing(&asked.product_id).filter(|own| own.guaranteed);
            let Some(listing) = listing else { return Ok(None) };
            let mut plan = Plan {
                flight: request.flight,
                cpm: listing.cpm(),
                impressions: goal(asked.budget, listing.cpm(), "")?,
                pacing: None,
                targeting: asked.targeting.clone().unwrap_or_default(),
            };
            server.fit(catalog, &mut plan, "").await?;
            lines.push(LineItem {
                name: label(&asked.product_id, 200),
                paused: true,
                ..LineItem::draft(&reference, index, listing, asked.budget, plan)
            });
        }

        // The timer comes first, so that whatever is made is let go.
        let advertiser = self.advertiser(&brand, known).await?;
        let name = format!("Hold for {}", label(&request.name, 140));
        let order = Order { reference: reference.clone(), advertiser, name, po_number: None };
        self.holds().put(&reference, &order).await?;
        cx.set_timer(&reference, request.until, HoldExpiry(reference.clone())).await?;
        let id = unless_found(
            Some(server.find_order(catalog, &order)),
            server.create_order(catalog, &order),
        )
        .await?;
        for line in &mut lines {
            (line.order, line.advertiser) = (id.clone(), advertiser);
            let made = unless_found(
                Some(server.find_line(catalog, line)),
                server.create_line(catalog, line),
            )
            .await?;
            line.id = made;
        }
        match server.reserve(catalog, &lines).await {
            Err(error) if *error.code() == ErrorCode::ProductUnavailable => {
                self.release(&reference).await.map(|()| None)
            }
            reserved => reserved.map(|()| {
                Some(Hold::new(reference, request.until, lines.iter().map(|line| line.plan.cpm)))
            }),
        }
    }

    /// Lets go of a hold, if it still stands.
    pub async fn release(&self, reference: &str) -> Result<()> {
        let (server, catalog, holds) = (self.cx.upstream(), &*self.catalog, self.holds());
        let release = async || {
            let Some(order) = holds.get(reference).await? else { return Ok(()) };
            if let Some(id) = server.find_order(catalog, &order).await? {
                server.discard_order(catalog, &order, id).await?;
            }
            holds.delete(reference).await
        };
        self.cx.step("release", release).repeatable().may_stay().await
    }
}
