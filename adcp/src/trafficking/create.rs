//! Books a buy: an advertiser, an order, its line items and their ads, and then their activation.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::booking::{Booked, Booking, goal, is_another_time, is_cut_short};
use super::library::Stored;
use super::{AdServer, LineItem, Order, Plan, Trafficker, label, unless_found};
use crate::domain::buy::dates;
use crate::platform::Platform;
use crate::types::{
    BrandRef, CreateMediaBuyRequest, CreateMediaBuySuccess, DeliveryType, ErrorCode, Package,
    PlannedDelivery, PricingOption,
};
use crate::{Error, Flight, Money, Result};

/// All that decides a booking's steps. It is read in a step, so that every attempt books the same.
#[derive(Serialize, Deserialize)]
struct Draft<I> {
    booking: Booking<I>,
    advertiser: Option<u64>,
    creatives: Vec<Vec<Stored>>,
}

impl<P: Platform<Upstream = A>, A: AdServer> Trafficker<'_, P, A> {
    /// Why staff must approve a buy first, if they must. `advertiser` is the brand's in the products file.
    pub(super) fn needs_staff(
        &self,
        brand: &BrandRef,
        advertiser: Option<u64>,
        total: Money,
    ) -> Option<String> {
        let (limit, mut reasons) = (self.catalog.approval_above, Vec::new());
        if total.amount() > limit.amount() {
            reasons.push(format!("The budget is above {limit}."));
        }
        if advertiser.is_none() && !self.cx.mode().is_test() {
            let name = self.advertiser_name(brand);
            reasons.push(format!("The products file has no advertiser for this brand. Add one, or it is booked for \"{name}\"."));
        }
        (!reasons.is_empty()).then(|| reasons.join(" "))
    }

    /// The body of `create_media_buy`, which needs `#[steps]`. A large buy, or a live one for an unknown brand, waits for staff. Nothing serves until all of it is there.
    pub async fn book(&self, request: &CreateMediaBuyRequest) -> Result<CreateMediaBuySuccess> {
        let (cx, server, catalog) = (self.cx, self.cx.upstream(), &*self.catalog);
        let review = async || {
            let draft = self.draft(request).await?;
            Ok(self.needs_staff(&request.brand, draft.advertiser, draft.booking.total()?))
        };
        let reason = cx.step("review", review).repeatable().may_stay().await?;
        // A store that is restored from a backup has buys waiting again that were approved since.
        let may_exist = reason.is_some();
        if let Some(reason) = reason {
            cx.approval(request, reason).await?;
        }
        // Staff may have given the brand an advertiser meanwhile.
        let Draft { mut booking, advertiser, creatives } =
            cx.step("draft", || self.draft(request)).repeatable().may_stay().await?;
        let advertiser = self.advertiser(&request.brand, advertiser).await?;

        let (name, po_number) = (name(request), request.po_number.clone());
        let order = Order { reference: self.reference(&[]), advertiser, name, po_number };
        let find = || server.find_order(catalog, &order);
        booking.id = cx
            .step("order", || {
                unless_found(may_exist.then(find), server.create_order(catalog, &order))
            })
            .find(find)
            .undo(|id| server.discard_order(catalog, &order, id))
            .await?;
        for (index, (package, creatives)) in booking.packages.iter_mut().zip(creatives).enumerate()
        {
            let line = &mut package.line;
            (line.order, line.advertiser) = (booking.id.clone(), advertiser);
            let find = || server.find_line(catalog, line);
            let create = || unless_found(may_exist.then(find), server.create_line(catalog, line));
            line.id = cx.step(("line item", index), create).find(find).await?;
            for creative in creatives {
                self.place(package, &creative, may_exist).await?;
            }
        }
        if let Some(hold) = cx.hold() {
            self.release(&hold.reference).await?;
        }
        let lines: Vec<_> = booking.lines().cloned().collect();
        // This may be several writes. A refusal of one is the step's result, so that the order's undo answers for the others.
        let activate = async || match server.activate(catalog, &lines).await {
            Err(error) if !error.may_pass() => {
                tracing::error!(
                    "the ad server refused to activate the order {}: {error}",
                    booking.id
                );
                Ok(Some(error.to_value()))
            }
            outcome => outcome.map(|()| None),
        };
        if let Some(refusal) = cx.step("activation", activate).repeatable().await? {
            return Err(Error::from_value(&refusal).unwrap_or_else(|| Error::internal(refusal)));
        }
        let bookings = self.bookings();
        cx.step("record", || bookings.put(&booking.id, &booking)).repeatable().await?;

        // An ad server may take an activation, and still not let a line item serve.
        let held = self.read(vec![booking.clone()]).await?.pop();
        let status = held.ok_or_else(|| Error::internal("the new order cannot be read"))?.status();
        let packages = booking.packages.iter().zip(cx.order().lines()).map(|(own, asked)| {
            let (mut package, flight) =
                (Package::new(own.line.id.to_string()), own.line.plan.flight);
            // The ad server may run whole days only, and its calendar may end before the flight does.
            let ends_early = is_cut_short(asked.flight.end, flight.end);
            let has_start =
                asked.package.start_time.is_some() && flight.start != asked.flight.start;
            let has_end = asked.package.end_time.is_some() && flight.end != asked.flight.end;
            package.start_time = has_start.then(|| flight.start.into());
            package.end_time = (has_end || ends_early).then(|| flight.end.into());
            package
        });
        let mut made = CreateMediaBuySuccess::new(
            &*booking.id,
            crate::types::DateTime::from(booking.booked_at),
            1,
            packages,
        )
        .media_buy_status(status);
        let asked = cx.order().lines().map(|line| line.flight);
        made.planned_delivery = other_dates(asked, lines.iter().map(|line| line.plan.flight));
        Ok(made)
    }

    async fn draft(&self, request: &CreateMediaBuyRequest) -> Result<Draft<A::Inventory>> {
        let (now, paused) = (Timestamp::now(), request.paused == Some(true));
        let start = dates::start(&request.start_time, now).unwrap_or(now);
        let flight = Flight { start, end: request.end_time.timestamp().map_err(Error::internal)? };
        let (mut packages, mut creatives) = (Vec::new(), Vec::new());
        let lines: Vec<_> = self.cx.order().lines().collect();
        for (index, asked) in lines.into_iter().enumerate() {
            let at = pointer!(CreateMediaBuyRequest.packages[index]);
            let refuse = |code, why: &str| Error::new(code, why).at(&*at);
            let listing = self.catalog.listing(asked.product_id);
            let listing = listing.ok_or_else(|| {
                refuse(ErrorCode::ProductNotFound, "the product is no longer sold")
            })?;
            let cpm = match asked.price {
                PricingOption::Cpm(price) => {
                    price.fixed_price.or(asked.package.bid_price).or(price.floor_price)
                }
                _ => None,
            };
            let cpm = cpm
                .ok_or_else(|| refuse(ErrorCode::UnsupportedFeature, "only a CPM can be booked"))?;
            let mut plan = Plan {
                flight: asked.flight,
                cpm,
                impressions: goal(asked.budget, cpm, &at)?,
                pacing: asked.package.pacing.clone(),
                targeting: asked.package.targeting_overlay.as_deref().cloned().unwrap_or_default(),
            };
            self.cx.upstream().fit(&self.catalog, &mut plan, &at).await?;
            let own_pause = asked.package.paused == Some(true);
            let line = LineItem {
                name: format!("{}: {}", name(request), label(&asked.product.name, 80)),
                guaranteed: asked.product.delivery_type == DeliveryType::Guaranteed,
                paused: paused || own_pause,
                ..LineItem::draft(&self.reference(&[]), index, listing, asked.budget, plan)
            };
            packages.push(Booked {
                line,
                paused: own_pause,
                is_paused_by_staff: false,
                canceled_at: None,
                has_start: asked.flight.start > flight.start,
                has_end: asked.flight.end < flight.end,
                versions: BTreeMap::new(),
            });
            creatives.push(
                self.assigned(asked.package.creative_assignments.as_deref().unwrap_or_default())
                    .await?,
            );
        }
        if packages.is_empty() {
            return Err(Error::invalid(
                pointer!(CreateMediaBuyRequest.packages),
                "a buy needs packages",
            ));
        }
        let booking = Booking { id: String::new(), booked_at: now, flight, paused, packages };
        let advertiser = self.catalog.advertiser(self.cx.caller().name(), &request.brand);
        Ok(Draft { booking, advertiser, creatives })
    }

    fn advertiser_name(&self, brand: &BrandRef) -> String {
        let id = brand.brand_id.as_ref().map(|id| format!("/{id}")).unwrap_or_default();
        let full = format!("{}{id} (AdCP, {})", brand.domain, self.cx.caller().name());
        if full.len() <= 127 {
            return label(&full, 127);
        }
        format!("{} {}", label(&full, 100), super::digest(&full))
    }

    /// The `known` advertiser, or else one that is kept for the brand.
    pub(super) async fn advertiser(&self, brand: &BrandRef, known: Option<u64>) -> Result<u64> {
        if let Some(known) = known {
            return Ok(known);
        }
        let (server, catalog, name) =
            (self.cx.upstream(), &*self.catalog, self.advertiser_name(brand));
        let find = || server.find_advertiser(catalog, &name);
        let find_or_create = async || {
            match unless_found(Some(find()), server.create_advertiser(catalog, &name)).await {
                // Another buy of the brand may have made it meanwhile.
                Err(error) if !error.may_pass() => find().await?.ok_or(error),
                outcome => outcome,
            }
        };
        self.cx.step("advertiser", find_or_create).find(find).may_stay().await
    }
}

fn name(request: &CreateMediaBuyRequest) -> String {
    label(request.name.as_ref().unwrap_or(&request.brand.domain), 140)
}

/// The buy's dates in the ad server, if they are not those that were `asked` for.
fn other_dates(
    asked: impl Iterator<Item = Flight>,
    booked: impl Iterator<Item = Flight>,
) -> Option<Box<PlannedDelivery>> {
    let span = |one: Flight, other: Flight| Flight {
        start: one.start.min(other.start),
        end: one.end.max(other.end),
    };
    let (asked, booked) = (asked.reduce(span)?, booked.reduce(span)?);
    let dates = || Box::new(PlannedDelivery::new().start_time(booked.start).end_time(booked.end));
    (is_another_time(asked.start, booked.start) || is_another_time(asked.end, booked.end))
        .then(dates)
}
