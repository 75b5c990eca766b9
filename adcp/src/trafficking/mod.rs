//! What every adapter for a publisher's ad server needs. [The guide](crate::guide::ad_servers) has the whole of it.
//!
//! An adapter implements [`AdServer`] for its client, which is only the ad server's own calls. Its handlers
//! declare their fields, and pass each request to a [`Trafficker`].

mod ad_server;
mod ads;
mod booking;
mod catalog;
mod create;
mod delivery;
mod formats;
mod holds;
mod library;
mod products_file;
mod publisher;
mod read;
mod terms;
mod update;

use std::sync::Arc;

pub use ad_server::{
    AdServer, Difference, Figures, LineItem, Order, Plan, Reported, Review, State, label,
};
pub use ads::{Ad, Event, Media, Tracker};
pub use catalog::{Catalog, Fault, Listing};
pub use delivery::{Delivery, Row};
pub use formats::{Format, Size};
pub use holds::{HoldExpiry, Reserves};
pub use publisher::Publisher;

use crate::platform::{Ctx, Platform, Records};
use crate::types::{GetProductsRequest, GetProductsResponse, Product, Shared};
use crate::wire::digest::short_digest;
use crate::{Error, Flight, Result};
use jiff::{SignedDuration, Timestamp};

/// Carries out one request on the ad server of its account's mode. [`Publisher::trafficker`] gives one.
pub struct Trafficker<'a, P: Platform<Upstream = A>, A: AdServer> {
    cx: &'a Ctx<P>,
    catalog: Arc<Catalog<A>>,
    /// Whether the request only pauses or cancels.
    is_stopping: bool,
}

impl<'a, P: Platform<Upstream = A>, A: AdServer> Trafficker<'a, P, A> {
    /// The products file, as it was when the request came.
    pub fn catalog(&self) -> &Catalog<A> {
        &self.catalog
    }

    /// The products, with those first that have most of the brief's words.
    pub fn products(&self, request: &GetProductsRequest) -> GetProductsResponse {
        let mut products: Vec<Shared<Product>> = match self.cx.wanted_products() {
            Some(ids) => ids.iter().filter_map(|id| self.catalog.product(id)).cloned().collect(),
            None => self.catalog.products().cloned().collect(),
        };
        if let Some(brief) = &request.brief {
            let words = |text: &str| -> std::collections::HashSet<String> {
                let words = text.split(|letter: char| !letter.is_alphanumeric());
                words.filter(|word| word.len() > 3).map(str::to_lowercase).collect()
            };
            let asked = words(brief);
            products.sort_by_cached_key(|product| {
                let own = words(&format!("{} {}", product.name, product.description));
                std::cmp::Reverse(own.intersection(&asked).count())
            });
        }
        GetProductsResponse::new().products(products).cache_scope("account")
    }

    /// What is still to come of the days that a request's filters name, if they name any. With no end, that is 30 days.
    pub fn flight_asked(&self, request: &GetProductsRequest) -> Result<Option<Flight>> {
        let Some(filters) = request
            .filters
            .as_ref()
            .filter(|own| own.start_date.is_some() || own.end_date.is_some())
        else {
            return Ok(None);
        };
        let (zone, now) = (&self.catalog.time_zone, Timestamp::now());
        let flight = || {
            let start = match &filters.start_date {
                Some(day) => zone.to_timestamp(day.date()?.into())?.max(now),
                None => now,
            };
            let end = match &filters.end_date {
                Some(day) => zone.to_timestamp(day.date()?.tomorrow()?.into())?,
                None => start.checked_add(SignedDuration::from_hours(30 * 24))?,
            };
            Ok::<_, jiff::Error>(Some(Flight { start, end }))
        };
        flight().map_err(|_| {
            Error::invalid(pointer!(GetProductsRequest.filters), "a date is out of range")
        })
    }

    fn bookings(&self) -> Records<'a, booking::Booking<A::Inventory>> {
        self.cx.records("trafficked buy")
    }

    /// A name for one write of this request, which is the same on every attempt.
    fn reference(&self, parts: &[&str]) -> String {
        digest(&format!("{:?} {parts:?}", self.cx.idempotency_key()))
    }
}

fn digest(text: &str) -> String {
    short_digest(text.as_bytes(), 10)
}

/// What `find` has, if it is given, or else what `create` makes.
async fn unless_found<T>(
    find: Option<impl Future<Output = Result<Option<T>>>>,
    create: impl Future<Output = Result<T>>,
) -> Result<T> {
    if let Some(find) = find
        && let Some(found) = find.await?
    {
        return Ok(found);
    }
    create.await
}
