//! A fixture's `availability`, which no schema has: the spans that are booked, and the shortest that can be.

use serde_json::Value;

use super::fixtures;
use crate::controller::json::Object;
use crate::domain::order::Order;
use crate::server::Call;
use crate::types::ErrorCode;
use crate::{Error, Flight, Result};

pub(super) const AVAILABILITY: &str = "availability";

const SECONDS_IN_DAY: f64 = 86_400.0;

/// Refuses a new package whose flight the calendar of its seeded product has no room for.
pub(super) async fn check(order: &Order, call: Call<'_>) -> Result<()> {
    let ids = order.offers.iter().map(|offer| offer.adapter_id().as_str());
    let seeded = fixtures::products(call).get_many(ids).await?;
    for ordered in &order.packages {
        let fixture = ordered.record.offer.and_then(|at| seeded.get(at)?.as_ref());
        let Some((fixture, flight)) = fixture.zip(ordered.flight) else { continue };
        if let Some(why) = obstacle(&fixture.product[AVAILABILITY], flight) {
            call.touched_overlay();
            return Err(Error::new(ErrorCode::ProductUnavailable, why));
        }
    }
    Ok(())
}

fn obstacle(calendar: &Value, flight: Flight) -> Option<&'static str> {
    let overlaps = |booked: &Value| {
        let span = booked.instant("start_time").zip(booked.instant("end_time"));
        span.is_some_and(|(start, end)| start < flight.end && flight.start < end)
    };
    let days = flight.end.duration_since(flight.start).as_secs_f64() / SECONDS_IN_DAY;
    if calendar.list("booked_windows").iter().any(overlaps) {
        Some("the product is already booked for a part of this flight")
    } else if calendar.amount("min_bookable_days").is_some_and(|least| days < least) {
        Some("the product cannot be booked for so short a flight")
    } else {
        None
    }
}
