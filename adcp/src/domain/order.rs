//! The packages of a request, each resolved to its product, price, budget and flight.

use serde::{Deserialize, Serialize};

use super::buy::PackageRecord;
use super::offer::Offer;
use crate::types::{Package, PricingOption, Product, ProductId};
use crate::{Flight, Money};

/// What a request buys, as [`Ctx::order`](crate::platform::Ctx::order) gives it. It has passed every check.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Order {
    /// The products, each once.
    pub(crate) offers: Vec<Offer>,
    /// One for each package of the request, in its order.
    pub(crate) packages: Vec<Ordered>,
}

/// A package as it was agreed. It has no id until the handler has made it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ordered {
    /// Its `offer` is a place in the order's `offers`.
    pub record: PackageRecord,
    pub budget: Option<Money>,
    pub flight: Option<Flight>,
    /// The product that the handler books, at its first price, if that is not the one that the buyer was offered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub booked_as: Option<Offer>,
}

/// One package of an [`Order`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Line<'a> {
    /// The product, as the buyer was offered it.
    pub product: &'a Product,
    /// The id that your `get_products` gave it. A product that the SDK configured has another of its own.
    pub product_id: &'a ProductId,
    /// The pricing option that the buyer chose.
    pub price: &'a PricingOption,
    /// The most that it may spend. With a shared budget and no cap of its own, that is the buy's total.
    pub budget: Money,
    /// Its own dates, or else the buy's.
    pub flight: Flight,
    /// All that was agreed, with the targeting and terms that it inherits from its product. Its id is empty.
    pub package: &'a Package,
}

impl Order {
    /// An order whose products are not known.
    pub(crate) fn unresolved(packages: impl Iterator<Item = Package>) -> Order {
        let ordered = |own| Ordered {
            record: PackageRecord::new(own),
            budget: None,
            flight: None,
            booked_as: None,
        };
        Order { offers: Vec::new(), packages: packages.map(ordered).collect() }
    }

    /// The packages, in the request's order. An agent with no `get_products` handler has no products, and so no lines.
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        self.packages.iter().filter_map(|Ordered { record, budget, flight, booked_as }| {
            let offered = self.offers.get(record.offer?)?;
            let (offer, price) = match booked_as {
                Some(own) => (own, own.product.pricing_options.first()?),
                None => (offered, offered.price(record.package.pricing_option_id.as_ref()?)?),
            };
            Some(Line {
                product: &offer.product,
                product_id: offer.adapter_id(),
                price,
                budget: (*budget)?,
                flight: (*flight)?,
                package: &record.package,
            })
        })
    }
}

impl std::fmt::Debug for Order {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.lines()).finish()
    }
}
