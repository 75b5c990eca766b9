//! Comparing performance standards.

use std::fmt;

use crate::types::{BrandRef, PerformanceStandard, PerformanceStandardMetric as Metric};

/// A measurement vendor: a domain, and one brand of it where it has several.
///
/// It is made from `"vendor.example"` or from `("house.example", "brand_id")`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Vendor {
    domain: String,
    brand_id: Option<String>,
}

impl Vendor {
    /// The domain, in lower case.
    pub fn domain(&self) -> &str {
        &self.domain
    }
}

impl From<&str> for Vendor {
    fn from(domain: &str) -> Vendor {
        Vendor { domain: domain.trim_end_matches('.').to_ascii_lowercase(), brand_id: None }
    }
}

impl From<(&str, &str)> for Vendor {
    fn from((domain, brand_id): (&str, &str)) -> Vendor {
        Vendor { brand_id: Some(brand_id.to_owned()), ..domain.into() }
    }
}

impl From<&BrandRef> for Vendor {
    fn from(brand: &BrandRef) -> Vendor {
        Vendor { brand_id: brand.brand_id.clone(), ..brand.domain.as_str().into() }
    }
}

impl From<Vendor> for BrandRef {
    fn from(vendor: Vendor) -> BrandRef {
        let brand = BrandRef::new(vendor.domain);
        match vendor.brand_id {
            Some(id) => brand.brand_id(id),
            None => brand,
        }
    }
}

impl fmt::Display for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.domain)?;
        self.brand_id.iter().try_for_each(|id| write!(f, " ({id})"))
    }
}

/// What a standard measures. Only the thresholds of one measure can be compared.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Measure<'a> {
    pub metric: &'a str,
    pub vendor: Vendor,
    /// The viewability standard. It means nothing for another metric.
    pub basis: Option<&'a str>,
}

impl<'a> Measure<'a> {
    pub fn of(standard: &'a PerformanceStandard) -> Self {
        let basis = standard.standard.as_ref().filter(|_| standard.metric == Metric::Viewability);
        Measure {
            metric: standard.metric.as_str(),
            vendor: Vendor::from(&standard.vendor),
            basis: basis.map(|basis| basis.as_str()),
        }
    }
}

/// Whether the metric's threshold is a ceiling. It is none for a metric of a later release.
pub(super) fn is_ceiling(metric: &Metric) -> Option<bool> {
    match metric {
        Metric::Ivt => Some(true),
        Metric::Viewability
        | Metric::CompletionRate
        | Metric::BrandSafety
        | Metric::AttentionScore => Some(false),
        _ => None,
    }
}

/// Whether `rate` keeps to the standard's threshold: at most it for `ivt`, at least it for the rest.
///
/// For a metric that this release does not know, only the threshold itself does.
pub fn satisfies(rate: f64, standard: &PerformanceStandard) -> bool {
    match is_ceiling(&standard.metric) {
        Some(true) => rate <= standard.threshold,
        Some(false) => rate >= standard.threshold,
        None => rate == standard.threshold,
    }
}

/// Whether a promise of `offered` is also a promise of `required`.
///
/// The metric, the vendor and the viewability standard must be the same. A requirement that names
/// no viewability standard is met under either.
pub fn meets(offered: &PerformanceStandard, required: &PerformanceStandard) -> bool {
    let (has, wants) = (Measure::of(offered), Measure::of(required));
    (has.metric, &has.vendor) == (wants.metric, &wants.vendor)
        && (wants.basis.is_none() || has.basis == wants.basis)
        && satisfies(offered.threshold, required)
}
