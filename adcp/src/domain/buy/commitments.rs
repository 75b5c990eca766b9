//! A package's `committed_metrics`: what the seller has bound itself to report, and since when.

use serde_json::json;

use super::goals::Goals;
use super::{BuyRecord, PackageRecord};
use crate::domain::discovery::filters::is_vendor;
use crate::domain::reports::metrics::is_offered;
use crate::domain::twin::twin;
use crate::types::{
    BrandRef, CommittedMetric, CommittedMetricStandard, CommittedMetricVendor, DateTime, ErrorCode,
    Nullable, OptimizationGoalVendorMetric, PackageRequestCommittedMetric as AskedMetric, Product,
};
use crate::{Error, Result};

const LIST: &str = pointer!(PackageRequest.committed_metrics);

/// What the seller commits to when a package asks for nothing.
#[derive(Clone, Copy)]
pub(crate) struct Unasked {
    /// Every metric that the product has available.
    pub available: bool,
    /// The vendors' metrics of the package's goals, for a buyer whose tool has no field to ask for them.
    pub goals: bool,
}

/// The commitments of the new package at `at`. Each is to a metric that its product reports, and they cover its `goals`.
pub(crate) fn agree(
    product: Option<&Product>,
    asked: Option<&[AskedMetric]>,
    goals: &[Goals<'_>],
    unasked: Unasked,
    at: &str,
) -> Result<Option<Vec<CommittedMetric>>> {
    let (now, mut committed) = (DateTime::now(), Vec::new());
    let reporting = product.map(|product| &product.reporting_capabilities);
    let reports = |vendor: &BrandRef, id: &str| {
        let mut all = reporting.iter().flat_map(|own| &own.vendor_metrics).flatten();
        all.any(|own| own.metric_id == id && is_vendor(&own.vendor, vendor))
    };
    let unreported = |field: &str| {
        Error::new(ErrorCode::TermsRejected, "the product does not report this metric")
            .at([at, field].concat())
            .details(json!({
                field!(ReportingCapabilities.available_metrics): reporting.map(|own| &own.available_metrics),
                field!(ReportingCapabilities.vendor_metrics): reporting.map(|own| &own.vendor_metrics),
            }))
    };
    let vendor_goals = || goals.iter().flat_map(Goals::of_vendors).map(|(goal, _)| goal);
    if vendor_goals().any(|goal| !reports(&goal.vendor, &goal.metric_id)) {
        return Err(unreported(LIST));
    }

    let available = reporting.map(|own| &own.available_metrics);
    for (index, asked) in asked.into_iter().flatten().enumerate() {
        committed.push(match asked {
            AskedMetric::Standard(asked)
                if available.is_some_and(|all| is_offered(&asked.metric_id, all)) =>
            {
                let mut metric = CommittedMetricStandard::new(asked.metric_id.clone(), &now);
                metric.qualifier = asked.qualifier.as_deref().map(twin).transpose()?.map(Box::new);
                metric.into()
            }
            AskedMetric::Vendor(asked) if reports(&asked.vendor, &asked.metric_id) => {
                let mut metric =
                    CommittedMetricVendor::new(asked.vendor.clone(), &asked.metric_id, &now);
                metric.methodology_version.clone_from(&asked.methodology_version);
                metric.qualifier = asked.qualifier.as_deref().map(twin).transpose()?.map(Box::new);
                metric.into()
            }
            _ => return Err(unreported(&pointer!(PackageRequest.committed_metrics[index]))),
        });
    }
    if asked.is_none() && unasked.available {
        let all = available.into_iter().flatten().cloned();
        committed
            .extend(all.map(|id| CommittedMetric::from(CommittedMetricStandard::new(id, &now))));
    }
    for goal in vendor_goals() {
        if covers(&committed, goal) {
            continue;
        }
        if asked.is_some() || !unasked.goals {
            return Err(uncommitted().at([at, LIST].concat()));
        }
        committed
            .push(CommittedMetricVendor::new(goal.vendor.clone(), &goal.metric_id, &now).into());
    }
    Ok(Some(committed).filter(|all| !all.is_empty()))
}

fn covers(committed: &[CommittedMetric], goal: &OptimizationGoalVendorMetric) -> bool {
    committed.iter().any(|own| {
        matches!(own, CommittedMetric::Vendor(own)
            if own.metric_id == goal.metric_id && is_vendor(&own.vendor, &goal.vendor))
    })
}

fn uncommitted() -> Error {
    let message =
        "a goal for a vendor's metric needs that metric in the package's committed_metrics";
    Error::new(ErrorCode::TermsRejected, message)
}

impl PackageRecord {
    /// Refuses a new goal for a vendor's metric that the package was not bought with.
    pub fn check_covers(&self, goals: &Goals<'_>) -> Result<()> {
        let committed = self.package.committed_metrics.as_deref().unwrap_or_default();
        match goals.of_vendors().find(|(goal, _)| !covers(committed, goal)) {
            Some((_, at)) => {
                Err(uncommitted().at(at + pointer!(OptimizationGoalVendorMetric.metric_id)))
            }
            None => Ok(()),
        }
    }

    /// Dates all of its commitments.
    pub fn commit(&mut self, at: &DateTime) {
        for metric in self.package.committed_metrics.iter_mut().flatten() {
            match metric {
                CommittedMetric::Standard(own) => own.committed_at.clone_from(at),
                CommittedMetric::Vendor(own) => own.committed_at.clone_from(at),
                _ => {}
            }
        }
    }
}

impl BuyRecord {
    /// Whether the seller has committed to the buy. Until then its packages have no commitments.
    pub fn is_confirmed(&self) -> bool {
        self.state.confirmed_at.value().is_some()
    }

    /// Notes when the seller committed to the buy, and so to the metrics of the packages that it then had.
    pub fn confirm(&mut self, at: Option<DateTime>) {
        if let Some(at) = &at {
            self.packages.iter_mut().chain(&mut self.gone).for_each(|own| own.commit(at));
        }
        self.state.confirmed_at = Nullable::from(at);
    }
}
