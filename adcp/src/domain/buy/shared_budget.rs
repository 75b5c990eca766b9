//! What a package may set for itself when a buy's packages draw on one budget.

use std::collections::HashMap;

use super::budgets::is_shared;
use super::{BuyRecord, change};
use crate::types::{
    CreateMediaBuyRequest, DateTime, ErrorCode, Pacing, PackageRequest, UpdateMediaBuyRequest,
};
use crate::{Error, Money, Result};

const ALLOCATION: &str = pointer!(CreateMediaBuyRequest.budget_allocation);
const BUDGET: &str = pointer!(Package.budget);
const MINIMUM: &str = pointer!(Package.min_spend_target);
const PACING: &str = pointer!(Package.pacing);

/// Which of the `seller_optimized_*` features the agent claims.
#[derive(Clone, Copy)]
pub(crate) struct Features {
    pub shared: bool,
    pub budgets: bool,
    pub minimums: bool,
    pub pacing: bool,
}

/// One of a package's settings, as the request would leave it.
struct Control<T> {
    value: Option<T>,
    /// The field of the request that answers for it. A setting that the request does not touch has none, and is never refused.
    at: Option<String>,
}

impl<T> Control<T> {
    /// Where the request leaves it set.
    fn set_at(&self) -> Option<&str> {
        self.value.as_ref().and(self.at.as_deref())
    }
}

struct Controls {
    budget: Control<f64>,
    minimum: Control<f64>,
    pacing: Control<Pacing>,
}

/// The controls of the new packages in the list at the pointer `list`.
fn of_new(packages: Option<&[PackageRequest]>, list: &str) -> Vec<Controls> {
    let controls = |(index, own): (usize, &PackageRequest)| {
        let at = |field| Some(format!("{list}/{index}{field}"));
        Controls {
            budget: Control { value: own.budget, at: at(BUDGET) },
            minimum: Control { value: own.min_spend_target, at: at(MINIMUM) },
            pacing: Control { value: own.pacing.clone(), at: at(PACING) },
        }
    };
    packages.into_iter().flatten().enumerate().map(controls).collect()
}

/// Checks a booking whose stated total is `total`.
pub(crate) fn check_order(
    request: &CreateMediaBuyRequest,
    total: Option<Money>,
    features: Features,
) -> Result<()> {
    if !is_shared(request.budget_allocation.as_deref()) {
        return Ok(());
    }
    if !features.shared {
        return Err(unshared());
    }
    let packages = of_new(request.packages.as_deref(), pointer!(CreateMediaBuyRequest.packages));
    check_features(&packages, request.pacing.as_ref(), features)?;
    check_minimums(&packages, total, None)
}

/// Checks the buy as a change would leave it.
pub(crate) fn check_change(
    buy: &BuyRecord,
    change: &UpdateMediaBuyRequest,
    features: Features,
) -> Result<()> {
    let was_shared = is_shared(buy.state.budget_allocation.as_deref());
    let mut after = buy.clone();
    change::apply(&mut after, change, &DateTime::now());
    let shares = is_shared(after.state.budget_allocation.as_deref());
    let switches = shares != was_shared;
    if shares && switches && !features.shared {
        return Err(unshared());
    }

    let updates = change.packages.iter().flatten().enumerate();
    let updates: HashMap<_, _> = updates.map(|own| (&own.1.package_id, own)).collect();
    let list = pointer!(UpdateMediaBuyRequest.new_packages);
    let mut packages = of_new(change.new_packages.as_deref(), list);
    for own in after.running().map(|own| &own.package) {
        let update = updates.get(&own.package_id);
        let at = |is_set: Option<bool>, field: &str| match update {
            Some((index, _)) if is_set == Some(true) => {
                Some(pointer!(UpdateMediaBuyRequest.packages[index]) + field)
            }
            _ => switches.then(|| ALLOCATION.to_owned()),
        };
        let sets = update.map(|(_, update)| update);
        let repaced = change.pacing.as_ref().map(|_| pointer!(UpdateMediaBuyRequest.pacing).into());
        packages.push(Controls {
            budget: Control {
                value: own.budget,
                at: at(sets.map(|sets| !sets.budget.is_absent()), BUDGET),
            },
            minimum: Control {
                value: own.min_spend_target,
                at: at(sets.map(|sets| !sets.min_spend_target.is_absent()), MINIMUM),
            },
            pacing: Control {
                value: own.pacing.clone(),
                at: at(sets.map(|sets| sets.pacing.is_some()), PACING).or(repaced),
            },
        });
    }
    if !shares {
        let minimum = packages.iter().find_map(|own| own.minimum.set_at());
        let message = "only a package of a shared budget can have a min_spend_target";
        return minimum.map_or(Ok(()), |at| Err(Error::invalid(at, message)));
    }
    check_features(&packages, after.state.pacing.as_ref(), features)?;
    let total_at = pointer!(UpdateMediaBuyRequest.total_budget.amount);
    check_minimums(&packages, after.total(), change.total_budget.as_ref().map(|_| total_at))
}

fn unshared() -> Error {
    let message = "this seller does not share one budget among packages";
    Error::new(ErrorCode::UnsupportedFeature, message).at(ALLOCATION)
}

fn check_features(
    packages: &[Controls],
    pacing: Option<&Pacing>,
    features: Features,
) -> Result<()> {
    let pacing = pacing.unwrap_or(&Pacing::Even);
    for own in packages {
        let is_subordinate = own.pacing.value.as_ref() != Some(pacing);
        let unclaimed = [
            (own.budget.set_at().filter(|_| !features.budgets), "a budget"),
            (own.minimum.set_at().filter(|_| !features.minimums), "a min_spend_target"),
            (own.pacing.set_at().filter(|_| is_subordinate && !features.pacing), "a pacing"),
        ];
        if let Some((at, what)) = unclaimed.into_iter().find_map(|(at, what)| Some((at?, what))) {
            let message =
                format!("here a package of a shared budget cannot have {what} of its own");
            return Err(Error::new(ErrorCode::UnsupportedFeature, message).at(at));
        }
    }
    Ok(())
}

/// Refuses minimums that cannot all be met. `total_at` is the pointer of the total, if a change sets that.
fn check_minimums(
    packages: &[Controls],
    total: Option<Money>,
    total_at: Option<&str>,
) -> Result<()> {
    for Controls { budget, minimum, .. } in packages {
        if minimum.value.zip(budget.value).is_some_and(|(least, most)| least > most)
            && let Some(at) = minimum.set_at().or(budget.set_at())
        {
            return Err(Error::invalid(at, "a package's min_spend_target exceeds its budget"));
        }
    }
    let at = packages.iter().rev().find_map(|own| own.minimum.set_at()).or(total_at);
    let Some((total, at)) = total.zip(at) else { return Ok(()) };
    // An amount that is not money is refused with its package.
    let minimums = packages.iter().filter_map(|own| own.minimum.value);
    let minimums = minimums.filter_map(|own| Money::rounded(own, total.currency()).ok());
    if Money::sum(minimums, total.currency()).is_ok_and(|sum| sum <= total) {
        return Ok(());
    }
    let message =
        format!("the packages' min_spend_target add up to more than the total of {total}");
    Err(Error::invalid(at, message))
}
