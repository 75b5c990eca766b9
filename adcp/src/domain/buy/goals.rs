//! Holds optimization goals to what a product can optimize for.

use serde_json::json;

use crate::domain::discovery::filters::is_vendor;
use crate::types::{
    BudgetAllocation, CreateMediaBuyRequest, ErrorCode, OptimizationGoal,
    OptimizationGoalEventTarget as EventTarget, OptimizationGoalMetric,
    OptimizationGoalVendorMetric, PackageRequest, Product, UpdateMediaBuyRequest,
};
use crate::{Error, Result};

/// The goals of one package, or of a shared budget.
#[derive(Clone)]
pub(crate) struct Goals<'a> {
    all: &'a [OptimizationGoal],
    /// The pointer of the package or the allocation.
    at: String,
}

impl<'a> Goals<'a> {
    pub fn of_package(goals: Option<&'a [OptimizationGoal]>, at: impl Into<String>) -> Self {
        Goals { all: goals.unwrap_or_default(), at: at.into() }
    }

    pub fn of_allocation(allocation: Option<&'a BudgetAllocation>) -> Self {
        let all = match allocation {
            Some(BudgetAllocation::SellerOptimized(shared)) => &shared.optimization_goals[..],
            _ => &[],
        };
        Goals { all, at: pointer!(CreateMediaBuyRequest.budget_allocation).into() }
    }

    /// All that a booking sets.
    pub fn of_order(request: &'a CreateMediaBuyRequest) -> Vec<Self> {
        let packages = Self::of_new(&request.packages, pointer!(CreateMediaBuyRequest.packages));
        packages.chain([Self::of_allocation(request.budget_allocation.as_deref())]).collect()
    }

    /// All that a change sets.
    pub fn of_change(change: &'a UpdateMediaBuyRequest) -> Vec<Self> {
        let changed = change.packages.iter().flatten().enumerate().map(|(index, own)| {
            let at = pointer!(UpdateMediaBuyRequest.packages[index]);
            Self::of_package(own.optimization_goals.as_deref(), at)
        });
        let new = Self::of_new(&change.new_packages, pointer!(UpdateMediaBuyRequest.new_packages));
        changed
            .chain(new)
            .chain([Self::of_allocation(change.budget_allocation.as_deref())])
            .collect()
    }

    fn of_new(
        packages: &'a Option<Vec<PackageRequest>>,
        list: &'static str,
    ) -> impl Iterator<Item = Self> {
        packages.iter().flatten().enumerate().map(move |(index, own)| {
            Self::of_package(own.optimization_goals.as_deref(), format!("{list}/{index}"))
        })
    }

    /// Each goal, with its pointer.
    fn each(&self) -> impl Iterator<Item = (&'a OptimizationGoal, String)> {
        self.all.iter().enumerate().map(|(index, goal)| {
            (goal, self.at.clone() + &pointer!(Package.optimization_goals[index]))
        })
    }

    /// Each goal for a vendor's metric, with its pointer.
    pub fn of_vendors(&self) -> impl Iterator<Item = (&'a OptimizationGoalVendorMetric, String)> {
        self.each().filter_map(|(goal, at)| match goal {
            OptimizationGoal::VendorMetric(goal) => Some((goal, at)),
            _ => None,
        })
    }

    /// The id of each event source that a goal names, with its pointer.
    pub fn event_sources(&self) -> Vec<(&'a str, String)> {
        let mut named = Vec::new();
        for (goal, at) in self.each() {
            let OptimizationGoal::Event(goal) = goal else { continue };
            for (index, source) in goal.event_sources.iter().enumerate() {
                let field = pointer!(OptimizationGoalEvent.event_sources[index].event_source_id);
                named.push((source.event_source_id.as_str(), at.clone() + &field));
            }
        }
        named
    }

    /// Refuses a goal that aims at the value of events, and does not say which field has that value.
    pub fn check_values(&self) -> Result<()> {
        for (goal, at) in self.each() {
            let OptimizationGoal::Event(goal) = goal else { continue };
            let needs_value = matches!(
                goal.target.as_deref(),
                Some(EventTarget::PerAdSpend(_) | EventTarget::MaximizeValue(_))
            );
            if needs_value && goal.event_sources.iter().all(|own| own.value_field.is_none()) {
                let field = pointer!(OptimizationGoalEvent.event_sources[0].value_field);
                let message = "this target needs a value_field on one of the goal's event sources";
                return Err(Error::invalid(at + &field, message));
            }
        }
        Ok(())
    }

    /// Holds the goals for the seller's own metrics to the product's `metric_optimization`, if it has one.
    pub fn check_metrics(&self, product: &Product) -> Result<()> {
        let Some(able) = &product.metric_optimization else { return Ok(()) };
        fn lacks<T: PartialEq>(supported: Option<&Vec<T>>, asked: Option<&T>) -> bool {
            supported.zip(asked).is_some_and(|(supported, asked)| !supported.contains(asked))
        }
        let fault = |goal: &OptimizationGoalMetric| {
            let duration = goal.view_duration_seconds.as_ref();
            if able.supported_metrics.iter().all(|own| own.as_str() != goal.metric.as_str()) {
                Some(pointer!(OptimizationGoalMetric.metric))
            } else if lacks(able.supported_reach_units.as_ref(), goal.reach_unit.as_ref()) {
                Some(pointer!(OptimizationGoalMetric.reach_unit))
            } else if lacks(able.supported_view_durations.as_ref(), duration) {
                Some(pointer!(OptimizationGoalMetric.view_duration_seconds))
            } else {
                None
            }
        };
        for (goal, at) in self.each() {
            if let OptimizationGoal::Metric(goal) = goal
                && let Some(field) = fault(goal)
            {
                return Err(Error::invalid(at + field, CANNOT).details(json!(able)));
            }
        }
        Ok(())
    }

    /// Holds the goals for vendors' metrics to the product's `vendor_metric_optimization`. Without one it takes none.
    pub fn check_vendors(&self, product: &Product) -> Result<()> {
        let able = product.vendor_metric_optimization.as_deref();
        let supported = able.map_or(&[][..], |able| &able.supported_metrics);
        for (goal, at) in self.of_vendors() {
            let entries = Vec::from_iter(supported.iter().filter(|own| {
                own.metric_id == goal.metric_id && is_vendor(&own.vendor, &goal.vendor)
            }));
            let mut targets = entries.iter().flat_map(|own| &own.supported_targets).flatten();
            let field = match &goal.target {
                _ if entries.is_empty() => pointer!(OptimizationGoalVendorMetric.metric_id).into(),
                // The member that tells a union's arms apart is no field of the generated types.
                Some(target) if !targets.any(|own| Some(own.as_str()) == target.kind()) => {
                    format!("{}/kind", pointer!(OptimizationGoalVendorMetric.target))
                }
                _ => continue,
            };
            return Err(Error::new(ErrorCode::TermsRejected, CANNOT).at(at + &field).details(
                json!({ field!(VendorMetricOptimization.supported_metrics): supported }),
            ));
        }
        Ok(())
    }
}

const CANNOT: &str = "the product cannot optimize for this";
