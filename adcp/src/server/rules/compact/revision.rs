//! Revises a proposal by typed constraints. Free text is for people, and is never acted on.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::plan::Plan;
use super::planner::{FLIGHT, Pick, Proposals, divide, least, spread};
use crate::server::rules::values::{Object, number};
use crate::types::ErrorCode;
use crate::{Error, Result};

pub(super) const DIMENSIONS: [&str; 4] =
    ["total_budget", "flight", "product_changes", "alternatives"];
pub(super) const MAX_ALTERNATIVES: u64 = 4;

/// Refuses a refinement, which is at `at`, in a dimension that is not among the [`DIMENSIONS`].
pub(super) fn check(entry: &Value, at: &str) -> Result<()> {
    let budget = &entry["constraints"]["total_budget"];
    if budget.amount("min").zip(budget.amount("max")).is_some_and(|(min, max)| min > max) {
        return Err(Error::invalid(
            format!("{at}/constraints/total_budget/min"),
            "min is more than max",
        ));
    }
    if entry["alternatives"].amount("count") > Some(MAX_ALTERNATIVES as f64) {
        let error = Error::new(
            ErrorCode::ValidationError,
            format!("this seller drafts at most {MAX_ALTERNATIVES} alternatives"),
        );
        return Err(error.at(format!("{at}/alternatives/count")));
    }
    let others = ["/constraints/cpm", "/constraints/impressions", "/criteria"];
    let Some(place) = others.into_iter().find(|place| entry.pointer(place).is_some()) else {
        return Ok(());
    };
    let name = place.rsplit('/').next();
    let error = Error::new(
        ErrorCode::UnsupportedFeature,
        "this seller does not refine proposals in this dimension",
    );
    Err(error
        .at(format!("{at}{place}"))
        .details(json!({ "unsupported_dimension": name, "supported_dimensions": DIMENSIONS })))
}

/// The terms of a proposal as they are being revised.
struct Revision {
    terms: Value,
    purchases: Vec<Value>,
    offers: Vec<String>,
    /// The buy exists, so its products and its start stand.
    running: bool,
}

/// The drafts that `entry` asks for, and the members of its result. `products` has those that it adds.
///
/// Each alternative to the first draft lacks one of its products, and meets the same constraints.
pub(super) fn revise(
    settings: &Proposals,
    source: &Plan,
    entry: &Value,
    products: &HashMap<String, Value>,
) -> Result<(Vec<Plan>, Value)> {
    let (first, mut result) = draft(settings, source, entry, products)?;
    let count = entry["alternatives"].amount("count").map_or(1, |count| count as usize);
    let free =
        first.product_ids().filter(|id| !source.has_buy() && !entry["product_changes"].has(id));
    let (free, mut drafts): (Vec<String>, _) = (free.map(str::to_owned).collect(), vec![first]);
    let shortfall =
        |result: &Value| result.only(&["unsatisfied_constraints", "unsatisfied_product_changes"]);
    for id in free.iter().rev() {
        if drafts.len() == count {
            break;
        }
        let mut without = entry.clone();
        without["product_changes"].set(id, "omit");
        let (other, outcome) = draft(settings, source, &without, products)?;
        if shortfall(&outcome) == shortfall(&result)
            && drafts.iter().all(|known| known.terms() != other.terms())
        {
            drafts.push(other);
        }
    }
    if drafts.len() < count && result["reason_code"] != "constraint_unsatisfiable" {
        result.patch(&json!({ "outcome": "partial", "reason_code": "alternatives_unavailable", "reason": "The products make no more distinct mixes." }));
    }
    Ok((drafts, result))
}

fn draft(
    settings: &Proposals,
    source: &Plan,
    entry: &Value,
    products: &HashMap<String, Value>,
) -> Result<(Plan, Value)> {
    let mut terms = source.terms().clone();
    let mut revision = Revision {
        purchases: terms.unlist("purchases"),
        terms,
        offers: source.offers.clone(),
        running: source.has_buy(),
    };
    let before = revision.offers.clone();
    let unmade = revision.change_products(&entry["product_changes"], products)?;
    let (constraints, recomposed) = (&entry["constraints"], revision.offers != before);
    let met = [
        (
            "total_budget",
            revision.change_budget(settings, &constraints["total_budget"], recomposed),
        ),
        ("flight", revision.change_flight(&constraints["flight"])),
    ];
    let unmet: Vec<_> = met
        .into_iter()
        .filter(|(name, met)| !met && constraints.has(name))
        .map(|(name, _)| name)
        .collect();
    if entry.has("remove_media_buy_frequency_cap") {
        revision.terms.unset("frequency_cap");
    }

    let mut result = json!({ "outcome": "partial" });
    if !unmet.is_empty() || !unmade.is_null() {
        result.patch(&json!({
            "reason_code": "constraint_unsatisfiable",
            "reason": "The seller's minimums, products or calendar do not allow this.",
            "unsatisfied_constraints": (!unmet.is_empty()).then_some(unmet),
            "unsatisfied_product_changes": unmade,
        }));
    } else if entry.has("ask") && constraints.is_null() && !entry.has("product_changes") {
        result.patch(&json!({ "reason_code": "uninterpreted", "reason": "This seller does not act on free text. Use constraints and product_changes." }));
    } else {
        result.set("outcome", "revised");
        if entry.has("ask") {
            result.set(
                "suggestions",
                vec![
                    "The typed changes were made. This seller does not act on the ask's free text.",
                ],
            );
        }
    }
    revision.terms.set("purchases", revision.purchases);
    Ok((source.successor(revision.terms, revision.offers)?, result))
}

impl Revision {
    /// Includes and omits products, and gives the changes that it could not make.
    fn change_products(
        &mut self,
        changes: &Value,
        products: &HashMap<String, Value>,
    ) -> Result<Value> {
        let (mut unmade, mut changes) = (Value::Null, changes.entries().collect::<Vec<_>>());
        // Includes come first, so that a swap never leaves the proposal empty.
        changes.sort_by_key(|(_, action)| **action == "omit");
        let mut places: HashMap<String, usize> = HashMap::new();
        self.purchases.iter().for_each(|purchase| {
            *places.entry(purchase.word("product_id").to_owned()).or_default() += 1
        });
        for (id, action) in changes {
            let (count, include) =
                (places.get(id).copied().unwrap_or_default(), *action == "include");
            let made = match (include, products.get(id), self.purchases.first()) {
                _ if include == (count > 0) => true,
                _ if self.running => false,
                (true, Some(product), Some(first)) => {
                    // A configured product carries targeting that a plain one would not get.
                    let (shared, currency) = (
                        first.only(&["start_time", "end_time", "targeting_overlay"]),
                        first["pricing"].word("currency"),
                    );
                    let pick = Pick::of(product, None, Some(currency))?.filter(|_| {
                        products
                            .get(first.word("product_id"))
                            .is_some_and(|own| own["is_custom"] != true)
                    });
                    let made = pick.is_some();
                    if let Some(Pick { mut purchase, offer }) = pick {
                        purchase.fill(&shared);
                        self.purchases.push(purchase);
                        self.offers.push(offer);
                    }
                    made
                }
                (false, ..) if count < self.purchases.len() => {
                    let all = std::mem::take(&mut self.purchases)
                        .into_iter()
                        .zip(std::mem::take(&mut self.offers));
                    (self.purchases, self.offers) =
                        all.filter(|(purchase, _)| purchase["product_id"] != *id).unzip();
                    true
                }
                _ => false,
            };
            if !made {
                unmade.set(id, action.clone());
            }
        }
        Ok(unmade)
    }

    /// Moves the total into the `wanted` range, and says whether it is there.
    fn change_budget(&mut self, settings: &Proposals, wanted: &Value, recomposed: bool) -> bool {
        let Some(was) = self.terms["total_budget"].amount("amount") else { return false };
        let (min, max) = (
            wanted.amount("min").unwrap_or_default(),
            wanted.amount("max").unwrap_or(f64::INFINITY),
        );
        let floor =
            self.purchases.iter().map(least).sum::<f64>().max(settings.minimum.min(was)).max(0.01);
        let weights: Option<Vec<f64>> =
            self.purchases.iter().map(|purchase| purchase.amount("budget")).collect();
        let movable =
            recomposed || weights.as_ref().is_some_and(|weights| weights.iter().sum::<f64>() > 0.0);
        let same_currency = wanted["currency"] == self.terms["total_budget"]["currency"];
        let total = if same_currency && movable && floor <= max {
            was.max(min).min(max).max(floor)
        } else if recomposed {
            was.max(floor)
        } else {
            was
        };
        if recomposed || total != was {
            if let Some(weights) = weights.filter(|_| !recomposed) {
                divide(&mut self.purchases, &weights, total);
            }
            if recomposed
                || self
                    .purchases
                    .iter()
                    .any(|purchase| purchase.amount("budget") < Some(least(purchase)))
            {
                spread(&mut self.purchases, total);
            }
            self.terms["total_budget"].set("amount", number(total));
        }
        same_currency && (min..=max).contains(&total)
    }

    /// Moves the flight to cover the `wanted` bounds, and says whether it does.
    fn change_flight(&mut self, wanted: &Value) -> bool {
        let mut met = true;
        if let Some(bound) = wanted.instant("start_no_later_than")
            && self.terms.instant("start_time").is_none_or(|start| start > bound)
        {
            met = !self.running && bound > Timestamp::now();
            if met {
                self.move_date("start_time", bound);
            }
            if met && self.terms.instant("end_time") <= Some(bound) {
                self.move_date("end_time", bound.saturating_add(FLIGHT).unwrap_or(Timestamp::MAX));
            }
        }
        if let Some(bound) = wanted
            .instant("end_no_earlier_than")
            .filter(|bound| self.terms.instant("end_time") < Some(*bound))
        {
            self.move_date("end_time", bound);
        }
        met
    }

    /// Moves the buy's date, and that of each purchase that shares it.
    fn move_date(&mut self, key: &str, to: Timestamp) {
        let was = self.terms.instant(key);
        for purchase in self
            .purchases
            .iter_mut()
            .filter(|purchase| was.is_none() || purchase.instant(key) == was)
        {
            purchase.set(key, to.to_string());
        }
        self.terms.set(key, to.to_string());
    }
}
