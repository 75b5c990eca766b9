//! Accepting, adjusting or rejecting the terms that a buyer proposes.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::standard::{Measure, Vendor, is_ceiling, satisfies};
use super::{Policy, Terms};
use crate::schema::Issue;
use crate::types::{
    BillingMeasurement, BrandRef, ErrorCode, Extra, MakegoodPolicy, MakegoodRemedy,
    PerformanceStandard, Wire,
};
use crate::{Error, Result};

/// How many refused terms one error lists.
const LISTED: usize = 20;

const BILLING: &str = pointer!(PackageRequest.measurement_terms.billing_measurement);

/// A term that the seller does not accept.
struct Refusal {
    term: String,
    /// Its place within the package.
    pointer: String,
    message: String,
    acceptable: Value,
}

struct Negotiation<'a> {
    policy: &'a Policy,
    product: &'a Terms,
    refusals: Vec<Refusal>,
}

impl Policy {
    /// The terms of a package of `product` for which the buyer proposed `proposed`.
    ///
    /// Terms that were left out are the product's, and the cancellation policy always is. Fields
    /// that this release does not know are not agreed to, unless the product states them.
    ///
    /// The error is `TERMS_REJECTED`. Its issues list the refused terms, with pointers that start
    /// with `package`, such as `/packages/0`. Its details have the first one's `term`, `pointer` and
    /// what is `acceptable`: a `min` and a `max`, or a list of `vendors` or `values`.
    pub fn negotiate(&self, product: &Terms, proposed: &Terms, package: &str) -> Result<Terms> {
        let mut talks = Negotiation { policy: self, product, refusals: Vec::new() };
        let mut agreed = Terms {
            performance_standards: talks.standards(&proposed.performance_standards),
            ..Terms::default()
        };
        let (asked, terms) = (&proposed.measurement_terms, &mut agreed.measurement_terms);
        terms.billing_measurement =
            asked.billing_measurement.as_deref().map(|asked| Box::new(talks.billing(asked)));
        terms.makegood_policy =
            asked.makegood_policy.as_deref().map(|asked| Box::new(talks.makegood(asked)));
        terms.extra = product.measurement_terms.extra.clone();

        let Some(first) = talks.refusals.first() else { return Ok(agreed.inheriting(product)) };
        let place = |refusal: &Refusal| format!("{package}{}", refusal.pointer);
        let issues = talks.refusals.iter().map(|refusal| Issue {
            pointer: place(refusal),
            message: refusal.message.clone(),
            keyword: "terms".to_owned(),
        });
        Err(Error::new(ErrorCode::TermsRejected, &first.message)
            .issues(issues.collect())
            .suggestion("Propose terms within what is acceptable, or omit them for the product's.")
            .details(
                json!({ "term": first.term, "pointer": place(first), "acceptable": first.acceptable }),
            ))
    }
}

impl Negotiation<'_> {
    fn refuse(&mut self, term: &str, pointer: String, message: String, acceptable: Value) {
        if self.refusals.len() < LISTED {
            self.refusals.push(Refusal { term: term.to_owned(), pointer, message, acceptable });
        }
    }

    fn refuse_value(&mut self, term: &str, pointer: String, what: &str, values: Vec<&str>) {
        let values = distinct(values);
        let message = format!("this {what} is not accepted; {}", choices(&values));
        self.refuse(term, pointer, message, json!({ "values": values }));
    }

    fn refuse_vendor(&mut self, term: &str, pointer: String, vendors: Vec<Vendor>) {
        let vendors = distinct(vendors);
        let message = format!("this vendor is not accepted for {term}; {}", choices(&vendors));
        let vendors: Value =
            vendors.into_iter().map(|one| BrandRef::from(one).to_value()).collect();
        self.refuse(term, pointer, message, json!({ "vendors": vendors }));
    }

    fn standards(&mut self, proposed: &[PerformanceStandard]) -> Vec<PerformanceStandard> {
        let mut seen = HashSet::new();
        let mut agreed = Vec::new();
        for (index, asked) in proposed.iter().enumerate() {
            let at = pointer!(PackageRequest.performance_standards[index]);
            if seen.insert(Measure::of(asked)) {
                agreed.extend(self.standard(asked, &at));
            } else {
                let message = "an earlier standard has the same metric and vendor".to_owned();
                self.refuse(asked.metric.as_str(), at, message, json!({ "values": [] }));
            }
        }
        agreed
    }

    fn standard(&mut self, asked: &PerformanceStandard, at: &str) -> Option<PerformanceStandard> {
        let wanted = Measure::of(asked);
        let term = wanted.metric;
        let all = self.policy.limits_of(self.product).map(|limit| (Measure::of(limit), limit));
        let of_metric = all.clone().filter(|(has, _)| has.metric == term);
        let of_vendor = of_metric.clone().filter(|(has, _)| has.vendor == wanted.vendor);
        let strictest = (of_vendor.clone().filter(|(has, _)| has.basis == wanted.basis))
            .map(|(_, limit)| limit)
            .reduce(|best, limit| if satisfies(limit.threshold, best) { limit } else { best });
        let Some(limit) = strictest else {
            if of_metric.clone().next().is_none() {
                let metrics = all.map(|(has, _)| has.metric).collect();
                self.refuse_value(
                    term,
                    at.to_owned() + pointer!(PerformanceStandard.metric),
                    "metric",
                    metrics,
                );
            } else if of_vendor.clone().next().is_none() {
                let vendors = of_metric.map(|(has, _)| has.vendor).collect();
                self.refuse_vendor(
                    term,
                    at.to_owned() + pointer!(PerformanceStandard.vendor),
                    vendors,
                );
            } else {
                let bases = of_vendor.filter_map(|(has, _)| has.basis).collect();
                self.refuse_value(
                    term,
                    at.to_owned() + pointer!(PerformanceStandard.standard),
                    "viewability standard",
                    bases,
                );
            }
            return None;
        };

        let mut agreed = asked.clone();
        agreed.extra = limit.extra.clone();
        let (min, max) = match is_ceiling(&asked.metric) {
            Some(true) => (limit.threshold, 1.0),
            Some(false) => (0.0, limit.threshold),
            None => (limit.threshold, limit.threshold),
        };
        if !(min..=max).contains(&asked.threshold) {
            agreed.threshold = limit.threshold;
            if !self.policy.adjusts {
                let message = format!(
                    "a threshold of {} for {term} is not accepted; it may be from {min} to {max}",
                    asked.threshold
                );
                let range = json!({ "min": min, "max": max });
                self.refuse(
                    term,
                    at.to_owned() + pointer!(PerformanceStandard.threshold),
                    message,
                    range,
                );
            }
        }
        Some(agreed)
    }

    fn billing(&mut self, asked: &BillingMeasurement) -> BillingMeasurement {
        let (policy, product) = (self.policy, self.product);
        let own = product.measurement_terms.billing_measurement.as_deref();
        let mut agreed = asked.clone();
        agreed.extra = own.map_or_else(Extra::new, |own| own.extra.clone());

        let vendors = own.map(|own| Vendor::from(&own.vendor)).into_iter();
        let vendors: Vec<_> = vendors.chain(policy.billing_vendors.iter().cloned()).collect();
        if !policy.any_billing_vendor && !vendors.contains(&Vendor::from(&asked.vendor)) {
            let at = BILLING.to_owned() + pointer!(BillingMeasurement.vendor);
            self.refuse_vendor(field!(MeasurementTerms.billing_measurement), at, vendors);
        }

        if let Some(window) = &asked.measurement_window {
            let own = own.and_then(|own| own.measurement_window.as_ref());
            let windows = own.into_iter().chain(&product.windows).chain(&policy.windows);
            let windows: Vec<&str> = windows.map(String::as_str).collect();
            if !windows.contains(&window.as_str()) {
                let term = field!(BillingMeasurement.measurement_window);
                self.refuse_value(term, format!("{BILLING}/{term}"), "measurement window", windows);
            }
        }

        let least = [own.and_then(|own| own.max_variance_percent), policy.least_variance];
        agreed.max_variance_percent = asked.max_variance_percent.and_then(|asked| {
            self.at_least(field!(BillingMeasurement.max_variance_percent), asked, least)
        });
        let own_deadline = own.and_then(|own| own.finalization_deadline_hours);
        let least = [own_deadline, policy.least_deadline.map(Into::into)];
        agreed.finalization_deadline_hours = asked.finalization_deadline_hours.and_then(|asked| {
            self.at_least(field!(BillingMeasurement.finalization_deadline_hours), asked, least)
        });
        agreed
    }

    /// A number of the billing measurement, where a smaller one asks more of the seller. With no
    /// stated least, the seller has not offered the term at all.
    fn at_least<N>(&mut self, term: &str, asked: N, stated: [Option<N>; 2]) -> Option<N>
    where
        N: Copy + PartialOrd + std::fmt::Display + Into<Value>,
    {
        let least = stated.into_iter().flatten().reduce(|a, b| if b < a { b } else { a });
        let (message, acceptable) = match least {
            Some(least) if asked >= least => return Some(asked),
            _ if self.policy.adjusts => return least,
            Some(least) => (
                format!("a {term} of {asked} is not accepted; it must be {least} or more"),
                json!({ "min": least.into() }),
            ),
            None => (format!("no {term} is accepted; leave it out"), json!({ "values": [] })),
        };
        self.refuse(term, format!("{BILLING}/{term}"), message, acceptable);
        None
    }

    fn makegood(&mut self, asked: &MakegoodPolicy) -> MakegoodPolicy {
        let own = self.product.measurement_terms.makegood_policy.as_deref();
        let stated = own.or(self.policy.defaults.measurement_terms.makegood_policy.as_deref());
        let offered: &[MakegoodRemedy] = stated.map_or(&[], |stated| &stated.available_remedies);
        let kept = asked.available_remedies.iter().filter(|remedy| offered.contains(remedy));
        let mut agreed = MakegoodPolicy::new(kept.cloned());
        agreed.extra = own.map_or_else(Extra::new, |own| own.extra.clone());
        if self.policy.adjusts && !offered.is_empty() {
            if agreed.available_remedies.is_empty() {
                agreed.available_remedies = offered.to_vec();
            }
        } else if let Some(index) =
            asked.available_remedies.iter().position(|r| !offered.contains(r))
        {
            let at = pointer!(
                PackageRequest.measurement_terms.makegood_policy.available_remedies[index]
            );
            let offered = offered.iter().map(MakegoodRemedy::as_str).collect();
            self.refuse_value(field!(MeasurementTerms.makegood_policy), at, "remedy", offered);
        }
        agreed
    }
}

fn distinct<T: Clone + Eq + std::hash::Hash>(mut values: Vec<T>) -> Vec<T> {
    let mut seen = HashSet::new();
    values.retain(|value| seen.insert(value.clone()));
    values
}

fn choices(values: &[impl ToString]) -> String {
    match values {
        [] => "this product offers none".to_owned(),
        _ => {
            let names: Vec<String> = values.iter().map(ToString::to_string).collect();
            format!("this product offers {}", names.join(", "))
        }
    }
}
