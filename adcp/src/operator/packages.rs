//! A package as staff are shown it, before and after it is booked.

use serde::{Deserialize, Serialize};

use crate::domain::buy::PackageRecord;
use crate::domain::offer::{Offer, Rates};
use crate::domain::stored;
use crate::types::{CancellationPolicy, Package};
use crate::{Flight, Money};

/// One package, with what its product says of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PackageSummary {
    /// The product's name, if the product is known.
    pub product_name: Option<String>,
    /// How it is priced, such as `cpm`.
    pub pricing_model: Option<String>,
    /// The fixed price of one unit. An auction has none.
    pub rate: Option<f64>,
    /// The most that it may spend.
    pub budget: Option<Money>,
    /// Its own dates, or else the buy's.
    pub flight: Option<Flight>,
    /// The product's policy at the time of the purchase.
    pub cancellation_policy: Option<CancellationPolicy>,
    /// All that was agreed, with its targeting, terms and creative assignments.
    #[serde(with = "stored")]
    pub package: Package,
}

impl PackageSummary {
    pub(crate) fn new(
        record: &PackageRecord,
        offers: &[Offer],
        (budget, flight): (Option<Money>, Option<Flight>),
    ) -> PackageSummary {
        let offer = record.offer.and_then(|at| offers.get(at));
        let price = offer.and_then(|own| own.price(record.package.pricing_option_id.as_ref()?));
        PackageSummary {
            product_name: offer.map(|own| own.product.name.clone()),
            pricing_model: price.and_then(|own| Some(own.pricing_model()?.to_string())),
            rate: price.and_then(|own| Rates::of(own).fixed_price),
            budget,
            flight,
            cancellation_policy: record.cancellation_policy.clone(),
            package: record.package.clone(),
        }
    }
}
