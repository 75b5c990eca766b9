//! What a seller declares and what it accepts.

use std::collections::BTreeMap;

use super::standard::{Vendor, meets};
use super::{Fee, Terms, cancellation};
use crate::types::{
    BillingMeasurement, CancellationFeeType, CancellationPolicy, Duration, MakegoodPolicy,
    MakegoodRemedy, PerformanceStandard, PerformanceStandardMetric, Product, ViewabilityStandard,
};
use crate::{Error, Result};

/// A seller's default terms, and the limits of what it accepts in their place.
///
/// A product's own terms are always acceptable, and so is anything that asks less of the seller.
/// An empty policy accepts nothing more.
///
/// ```
/// use adcp::terms::{Policy, days, percent_remaining};
///
/// let policy = Policy::new()
///     .viewability("mrc", "verifier.example", 0.70, 0.80)
///     .standard("ivt", "verifier.example", 0.05, 0.02)
///     .billing("adserver.example", 10.0, 5.0)
///     .remedies(["additional_delivery", "credit"])
///     .cancellation(days(30), percent_remaining(0.5));
/// assert!(policy.check().is_ok());
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Policy {
    pub(super) defaults: Terms,
    /// The strictest standards that are accepted.
    limits: Vec<PerformanceStandard>,
    /// The cancellation policies that have a fixed fee, by its currency.
    fixed_fees: BTreeMap<String, CancellationPolicy>,
    pub(super) billing_vendors: Vec<Vendor>,
    pub(crate) any_billing_vendor: bool,
    pub(super) least_variance: Option<f64>,
    pub(super) least_deadline: Option<u32>,
    pub(super) windows: Vec<String>,
    pub(super) tracker_domains: Vec<(Vendor, String)>,
    pub(super) adjusts: bool,
}

impl Policy {
    /// A policy that declares nothing.
    pub fn new() -> Policy {
        Policy::default()
    }

    /// Declares a viewability floor of `default` under `standard`, and accepts up to `strictest`.
    pub fn viewability(
        self,
        standard: impl Into<ViewabilityStandard>,
        vendor: impl Into<Vendor>,
        default: f64,
        strictest: f64,
    ) -> Policy {
        let metric = PerformanceStandardMetric::Viewability;
        let declared = PerformanceStandard::new(metric, default, vendor.into()).standard(standard);
        self.declaring(declared, strictest)
    }

    /// Declares a threshold of `default` for a metric other than viewability, and accepts as far as
    /// `strictest`. That is the lower of the two for `ivt`, and the higher for the rest.
    pub fn standard(
        self,
        metric: impl Into<PerformanceStandardMetric>,
        vendor: impl Into<Vendor>,
        default: f64,
        strictest: f64,
    ) -> Policy {
        self.declaring(PerformanceStandard::new(metric, default, vendor.into()), strictest)
    }

    fn declaring(mut self, declared: PerformanceStandard, strictest: f64) -> Policy {
        let mut limit = declared.clone();
        limit.threshold = strictest;
        self.defaults.performance_standards.push(declared);
        self.accepting(limit)
    }

    /// Accepts `strictest` and anything laxer, on products that declare a standard for its metric.
    /// Use it for a second vendor, or for the other viewability standard.
    pub fn accepting(mut self, strictest: PerformanceStandard) -> Policy {
        self.limits.push(strictest);
        self
    }

    /// Declares that `vendor`'s count is billed, within a variance of `default` percent, and accepts
    /// a variance down to `least`.
    pub fn billing(mut self, vendor: impl Into<Vendor>, default: f64, least: f64) -> Policy {
        let vendor = vendor.into();
        let billing = BillingMeasurement::new(vendor.clone()).max_variance_percent(default);
        self.defaults.measurement_terms.billing_measurement = Some(Box::new(billing));
        self.least_variance = Some(least);
        self.billing_vendors([vendor])
    }

    /// Accepts these vendors' counts for billing too.
    pub fn billing_vendors(mut self, vendors: impl IntoIterator<Item: Into<Vendor>>) -> Policy {
        self.billing_vendors.extend(vendors.into_iter().map(Into::into));
        self
    }

    /// Accepts the count of whichever vendor a buyer names, with a variance of `least` percent or more.
    pub fn any_billing_vendor(mut self, least: f64) -> Policy {
        (self.any_billing_vendor, self.least_variance) = (true, Some(least));
        self
    }

    /// Accepts these measurement windows, beside those that a product reports on.
    pub fn windows(mut self, windows: impl IntoIterator<Item: Into<String>>) -> Policy {
        self.windows.extend(windows.into_iter().map(Into::into));
        self
    }

    /// Accepts a deadline for final numbers of `least` hours or more.
    pub fn finalization_hours(mut self, least: u32) -> Policy {
        self.least_deadline = Some(least);
        self
    }

    /// Declares the remedies for a breach, the preferred one first, and accepts any choice of them.
    pub fn remedies(mut self, remedies: impl IntoIterator<Item: Into<MakegoodRemedy>>) -> Policy {
        let policy = MakegoodPolicy::new(remedies);
        self.defaults.measurement_terms.makegood_policy = Some(Box::new(policy));
        self
    }

    /// Declares the notice for a cancellation, and the fee without it.
    ///
    /// A [fixed fee](super::fixed_fee) is declared only on products whose prices are all in its
    /// currency, so call this once for each currency. Any other kind of fee covers the remaining products.
    pub fn cancellation(mut self, notice: Duration, fee: impl Into<Fee>) -> Policy {
        let Fee { terms, currency } = fee.into();
        let policy = CancellationPolicy::new(notice, terms);
        match currency {
            Some(currency) => drop(self.fixed_fees.insert(currency, policy)),
            None => self.defaults.cancellation_policy = Some(policy),
        }
        self
    }

    /// Counts trackers on `domain` and its subdomains as `vendor`'s, beside those on its own.
    pub fn tracker_domain(mut self, vendor: impl Into<Vendor>, domain: &str) -> Policy {
        self.tracker_domains.push((vendor.into(), Vendor::from(domain).domain().to_owned()));
        self
    }

    /// Moves a number that is beyond a limit to the limit, and drops remedies that are not offered,
    /// instead of rejecting the buy. An unknown vendor, metric or window is still rejected.
    pub fn adjusting(mut self) -> Policy {
        self.adjusts = true;
        self
    }

    /// `product`, with this policy's defaults for each term that it does not state itself.
    pub fn declare(&self, mut product: Product) -> Product {
        let mut terms = Terms::of_product(&product);
        let currency = cancellation::only_currency(&product).map(str::to_ascii_uppercase);
        let fixed = currency.and_then(|currency| self.fixed_fees.get(&currency));
        terms.cancellation_policy = terms.cancellation_policy.or_else(|| fixed.cloned());
        product.cancellation_policy = terms
            .inheriting(&self.defaults)
            .write(&mut product.performance_standards, &mut product.measurement_terms)
            .map(Box::new);
        if product.cancellation_policy.is_none() && !self.fixed_fees.is_empty() {
            let product = product.product_id.as_str();
            tracing::warn!(product, "no fixed fee is in the currency of all of a product's prices");
        }
        product
    }

    /// Whether it declares more than a choice of remedies, which is only a limit until a product has it.
    #[cfg(feature = "server")]
    pub(crate) fn guarantees(&self) -> bool {
        let terms = &self.defaults;
        !terms.performance_standards.is_empty()
            || terms.measurement_terms.billing_measurement.is_some()
            || terms.cancellation_policy.is_some()
            || !self.fixed_fees.is_empty()
    }

    /// The default terms, apart from any fixed fee, which depends on the product.
    pub fn defaults(&self) -> &Terms {
        &self.defaults
    }

    /// Whether a product with these terms passes the `required_performance_standards` filter: it
    /// declares each standard, or would accept it on a package.
    pub fn can_meet(&self, product: &Terms, required: &[PerformanceStandard]) -> bool {
        required.iter().all(|wanted| self.limits_of(product).any(|limit| meets(limit, wanted)))
    }

    /// The standards that may be promised on `product`, along with anything laxer.
    pub(super) fn limits_of<'a>(
        &'a self,
        product: &'a Terms,
    ) -> impl Iterator<Item = &'a PerformanceStandard> + Clone {
        let declared = &product.performance_standards;
        let applies =
            |limit: &&PerformanceStandard| declared.iter().any(|own| own.metric == limit.metric);
        declared.iter().chain(self.limits.iter().filter(applies))
    }

    /// Finds mistakes in the policy itself, such as a misspelt metric or 70 written for 0.70.
    /// A server does this when it starts.
    pub fn check(&self) -> Result<()> {
        self.fault().map_or(Ok(()), |fault| Err(Error::config(format!("terms policy: {fault}"))))
    }

    fn fault(&self) -> Option<String> {
        let declared = &self.defaults.performance_standards;
        for standard in declared.iter().chain(&self.limits) {
            let (metric, threshold) = (standard.metric.as_str(), standard.threshold);
            if super::standard::is_ceiling(&standard.metric).is_none() {
                return Some(format!("{metric:?} is not a metric"));
            }
            if !(0.0..=1.0).contains(&threshold) {
                return Some(format!("the {metric} threshold {threshold} is not from 0 to 1"));
            }
            let based =
                !matches!(standard.standard, None | Some(ViewabilityStandard::Unrecognized(_)));
            if standard.metric == PerformanceStandardMetric::Viewability && !based {
                return Some("viewability needs the standard `mrc` or `groupm`".into());
            }
        }
        if let Some(own) = declared.iter().find(|own| !self.limits.iter().any(|l| meets(l, own))) {
            return Some(format!(
                "the limit for {} is laxer than its default",
                own.metric.as_str()
            ));
        }
        let measurement = &self.defaults.measurement_terms;
        let default = measurement.billing_measurement.as_ref().and_then(|b| b.max_variance_percent);
        if [default, self.least_variance].iter().flatten().any(|one| !(0.0..100.0).contains(one)) {
            return Some("a variance is a percentage from 0 to under 100".into());
        }
        if default.is_some() && default < self.least_variance {
            return Some("the least variance is above the default one".into());
        }
        if let Some(policy) = &measurement.makegood_policy {
            let remedies = &policy.available_remedies;
            let unknown = |remedy| matches!(remedy, &MakegoodRemedy::Unrecognized(_));
            if remedies.is_empty() || remedies.iter().any(unknown) {
                return Some(
                    "remedies are `additional_delivery`, `credit` or `invoice_adjustment`".into(),
                );
            }
        }
        let general = self.defaults.cancellation_policy.as_ref();
        if general.is_some_and(|own| own.cancellation_fee.type_ == CancellationFeeType::FixedFee) {
            return Some("a fixed fee needs its currency, so make it with `fixed_fee`".into());
        }
        let mut policies = self.fixed_fees.values().chain(general);
        policies.find_map(|own| Some(cancellation::check(own).err()?.message().to_owned()))
    }
}
