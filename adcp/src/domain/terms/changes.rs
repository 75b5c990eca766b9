//! The difference between the terms that a buyer proposed and those that the seller confirmed.

use std::collections::{BTreeSet, HashMap, VecDeque};

use serde_json::Value;

use super::standard::Measure;
use super::{Terms, read};
use crate::Result;
use crate::types::Wire;
use crate::types::json::{Node, push_pointer};
use crate::wire::members;

/// One thing that the seller changed, dropped or added.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Change {
    /// Where it is in the proposal. An added standard is at `/performance_standards/-`.
    pub pointer: String,
    /// What was proposed. It is none for an addition.
    pub proposed: Option<Value>,
    /// What was confirmed. It is none for what was dropped.
    pub confirmed: Option<Value>,
}

impl Terms {
    /// How `confirmed` differs from these terms. The order of the standards does not count.
    ///
    /// Only terms that are stated here are compared, so use [`inheriting`](Terms::inheriting) first
    /// to hold the seller to the product's defaults too. The spec has no cancellation policy on a
    /// package, so that is compared only if the seller echoes one.
    pub fn changes(&self, confirmed: &Terms) -> Vec<Change> {
        let mut changes = Vec::new();
        if !self.performance_standards.is_empty() {
            self.compare_standards(confirmed, &mut changes);
        }
        let theirs = confirmed.measurement_terms.to_value();
        for (name, term) in self.measurement_terms.to_value().as_object().into_iter().flatten() {
            let mut at = pointer!(Package.measurement_terms).to_owned();
            push_pointer(&mut at, name);
            compare(at, Some(term), theirs.get(name), &mut changes);
        }
        if let (Some(ours), Some(theirs)) =
            (&self.cancellation_policy, &confirmed.cancellation_policy)
        {
            let at = pointer!(Product.cancellation_policy).to_owned();
            compare(at, Some(&ours.to_value()), Some(&theirs.to_value()), &mut changes);
        }
        changes
    }

    fn compare_standards(&self, confirmed: &Terms, changes: &mut Vec<Change>) {
        let theirs = &confirmed.performance_standards;
        let mut pairs = Pairs::new(theirs.iter().map(Measure::of));
        let mut added: BTreeSet<usize> = (0..theirs.len()).collect();
        for (index, ours) in self.performance_standards.iter().enumerate() {
            let twin = pairs.take(&Measure::of(ours)).filter(|twin| added.remove(twin));
            let twin = twin.map(|twin| theirs[twin].to_value());
            let at = pointer!(Package.performance_standards[index]);
            compare(at, Some(&ours.to_value()), twin.as_ref(), changes);
        }
        for index in added {
            let at = pointer!(Package.performance_standards["-"]);
            compare(at, None, Some(&theirs[index].to_value()), changes);
        }
    }
}

/// Every change that the seller made to the terms proposed in `request`.
///
/// `request` is that of `create_media_buy` and `confirmed` its answer. For 3.2's tools they are the
/// request of `buy_products` and the `commercial_terms` of the accepted proposal. Packages are
/// paired by product, in order. If a package is not in the answer, all its terms count as dropped.
pub fn adjustments(request: &impl Wire, confirmed: &impl Wire) -> Result<Vec<Change>> {
    let (list, asked) = read::parsed(request, packages)??;
    let (_, booked) = read::parsed(confirmed, packages)??;
    let mut pairs = Pairs::new(booked.iter().map(|(product, _)| product.as_deref()));
    let nothing = Terms::default();
    let mut changes = Vec::new();
    for (index, (product, proposed)) in asked.iter().enumerate() {
        // A seller need not echo the product.
        let twin = pairs.take(&product.as_deref()).or_else(|| pairs.take(&None));
        let theirs = twin.map_or(&nothing, |twin| &booked[twin].1);
        changes.extend(proposed.changes(theirs).into_iter().map(|change| Change {
            pointer: format!("/{list}/{index}{}", change.pointer),
            ..change
        }));
    }
    Ok(changes)
}

/// A package's product, if it is named, and its terms.
type Bought = (Option<String>, Terms);

/// The name of a request's or a response's list of packages, and what is in it.
fn packages(carrier: Node<'_>) -> Result<(&'static str, Vec<Bought>)> {
    let purchases = field!(CommercialTerms.purchases);
    let list = carrier.get(purchases).map_or(field!(CreateMediaBuyRequest.packages), |_| purchases);
    let bought = |package| {
        let product = members::text(package, field!(Package.product_id));
        Ok((product.map(str::to_owned), Terms::read(package)?))
    };
    Ok((list, members::items(carrier, list).map(bought).collect::<Result<_>>()?))
}

/// The places of a list's items by key, each to be taken once.
struct Pairs<K>(HashMap<K, VecDeque<usize>>);

impl<K: Eq + std::hash::Hash> Pairs<K> {
    fn new(keys: impl Iterator<Item = K>) -> Self {
        let mut places = HashMap::<K, VecDeque<usize>>::new();
        keys.enumerate().for_each(|(place, key)| places.entry(key).or_default().push_back(place));
        Pairs(places)
    }

    fn take(&mut self, key: &K) -> Option<usize> {
        self.0.get_mut(key)?.pop_front()
    }
}

fn compare(at: String, ours: Option<&Value>, theirs: Option<&Value>, changes: &mut Vec<Change>) {
    if let (Some(Value::Object(ours)), Some(Value::Object(theirs))) = (ours, theirs) {
        for name in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
            let mut inner = at.clone();
            push_pointer(&mut inner, name);
            compare(inner, ours.get(name), theirs.get(name), changes);
        }
    } else if ours != theirs {
        changes.push(Change { pointer: at, proposed: ours.cloned(), confirmed: theirs.cloned() });
    }
}
