//! `requested_metrics`. The protocol names each metric for the field that carries it, or for a figure within that.

use serde_json::Value;

use crate::types::AvailableMetric::{self, *};
use crate::types::Wire;
use crate::{Error, Result};

/// The lists of a report whose entries are not rows of metrics.
const OTHER_LISTS: [&str; 3] = [
    field!(PackageDelivery.vendor_metric_values),
    field!(PackageDelivery.metric_values),
    field!(PackageDelivery.time_based_views),
];

/// The metric whose field has this one's figure.
fn carrier(metric: &AvailableMetric) -> &AvailableMetric {
    match metric {
        ViewableRate
        | ViewableImpressions
        | MeasurableImpressions
        | ViewedSeconds
        | ViewedSecondsPercentiles
        | ViewedSecondsHistogram => &Viewability,
        Quartile25 | Quartile50 | Quartile75 | Quartile100 => &QuartileData,
        other => other,
    }
}

fn is_always_reported(metric: &AvailableMetric) -> bool {
    matches!(metric, Impressions | Spend)
}

/// Whether a product with these `available_metrics` reports `metric`. A carrier stands for its plain numbers.
pub(crate) fn is_offered(metric: &AvailableMetric, available: &[AvailableMetric]) -> bool {
    let is_number = !matches!(metric, ViewedSecondsPercentiles | ViewedSecondsHistogram);
    is_always_reported(metric)
        || available.contains(metric)
        || (is_number && available.contains(carrier(metric)))
}

/// Whether a report that is narrowed to `wanted` still has `metric`. None wanted means all.
pub(crate) fn is_wanted(metric: &AvailableMetric, wanted: &[AvailableMetric]) -> bool {
    wanted.is_empty()
        || is_always_reported(metric)
        || wanted.iter().any(|own| carrier(own) == carrier(metric))
}

/// A buy's row, or the totals of several, without the metrics that are not `wanted`. None wanted means all.
pub(crate) fn narrow<Row: Wire>(row: &mut Row, wanted: &[AvailableMetric]) -> Result<()> {
    if !wanted.is_empty() {
        let mut figures = row.to_value();
        remove_others(&mut figures, wanted);
        *row = Row::from_value(&figures).map_err(Error::internal)?;
    }
    Ok(())
}

fn remove_others(row: &mut Value, wanted: &[AvailableMetric]) {
    let Value::Object(fields) = row else { return };
    fields.retain(|name, _| match AvailableMetric::from(name.as_str()) {
        Unrecognized(_) => true,
        metric => is_always_reported(&metric) || wanted.iter().any(|own| *carrier(own) == metric),
    });
    for (name, inner) in fields {
        match inner {
            Value::Array(rows) if !OTHER_LISTS.contains(&name.as_str()) => {
                rows.iter_mut().for_each(|row| remove_others(row, wanted))
            }
            totals if name == field!(MediaBuyDelivery.totals) => remove_others(totals, wanted),
            _ => {}
        }
    }
}
