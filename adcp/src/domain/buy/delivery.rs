//! What the SDK adds to an upstream's delivery figures. It changes nothing that was billed.

use super::BuyRecord;
use crate::Result;
use crate::domain::discovery::filters::is_vendor;
use crate::domain::offer::Rates;
use crate::domain::reports::metrics::is_wanted;
use crate::domain::twin::twin;
use crate::types::{
    AvailableMetric, CommittedMetric, DateTime, MediaBuyDelivery, MissingMetric,
    MissingMetricStandard, MissingMetricVendor, PackageDelivery, ReportingPeriod, Wire,
};

/// Shows the agreed price of each package that has not been billed yet, and so has no rate.
pub(crate) fn price_unbilled(buy: &BuyRecord, report: &mut MediaBuyDelivery) {
    let places = buy.places();
    for line in report.by_package.iter_mut().filter(|line| line.rate == 0.0 && line.spend == 0.0) {
        let price = places.get(&line.package_id).and_then(|at| buy.price(&buy.packages[*at]));
        let alike =
            price.filter(|price| price.pricing_model() == Some(line.pricing_model.as_str()));
        line.rate = alike.and_then(|price| Rates::of(price).fixed_price).unwrap_or(0.0);
    }
}

/// Lists on each package the committed metrics that its figures for `period` lack.
///
/// `narrowed` has the only metrics that the handler was asked for, or is empty if it was asked for all.
pub(crate) fn note_missing_metrics(
    buy: &BuyRecord,
    report: &mut MediaBuyDelivery,
    period: &ReportingPeriod,
    narrowed: &[AvailableMetric],
) -> Result<()> {
    let (places, end) = (buy.places(), period.end.timestamp().ok());
    let has_begun = |since: &DateTime| end.is_none() || since.timestamp().ok() < end;
    let is_owed = |metric: &&CommittedMetric| match metric {
        CommittedMetric::Standard(own) => {
            has_begun(&own.committed_at) && is_wanted(&own.metric_id, narrowed)
        }
        CommittedMetric::Vendor(own) => has_begun(&own.committed_at),
        _ => false,
    };
    let lines = report.by_package.iter_mut();
    for line in lines.filter(|line| line.missing_metrics.is_none() && buy.is_confirmed()) {
        let package = places.get(&line.package_id).map(|at| &buy.packages[*at].package);
        if let Some(committed) = package.and_then(|own| own.committed_metrics.as_ref()) {
            line.missing_metrics = Some(missing(committed.iter().filter(is_owed), line)?);
        }
    }
    Ok(())
}

fn missing<'a>(
    committed: impl Iterator<Item = &'a CommittedMetric>,
    line: &PackageDelivery,
) -> Result<Vec<MissingMetric>> {
    // The protocol names each standard metric for the field that carries it.
    let figures = line.to_value();
    let has = |metric: &AvailableMetric| {
        use AvailableMetric::{Quartile25, Quartile50, Quartile75, Quartile100};
        let viewability = &figures[field!(PackageDelivery.viewability)];
        match metric {
            // A metric with a qualifier has a row in place of its field.
            _ if line.metric_values.iter().flatten().any(|own| own.metric_id == *metric) => true,
            Quartile25 | Quartile50 | Quartile75 | Quartile100 => {
                line.quartile_data.value().is_some()
            }
            _ => [&figures, viewability].iter().any(|own| !own[metric.as_str()].is_null()),
        }
    };
    let mut missing = Vec::new();
    for metric in committed {
        match metric {
            CommittedMetric::Standard(own) if !has(&own.metric_id) => {
                missing.push(twin::<MissingMetricStandard>(own)?.into());
            }
            CommittedMetric::Vendor(own) => {
                let mut values = line.vendor_metric_values.iter().flatten();
                if !values.any(|value| {
                    value.metric_id == own.metric_id && is_vendor(&value.vendor, &own.vendor)
                }) {
                    missing.push(twin::<MissingMetricVendor>(own)?.into());
                }
            }
            _ => {}
        }
    }
    Ok(missing)
}
