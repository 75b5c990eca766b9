//! The `match` clauses by which a storyboard or a test kit picks one of the agent's products, prices or formats.

use serde_json::Value;

use crate::storyboard::check::formats::satisfies;
use crate::storyboard::format::model::{Clause, Operator};
use crate::storyboard::value::{among, items, same};

/// Whether every clause holds of `candidate`.
pub(super) fn matches(clauses: &[Clause], candidate: &Value) -> bool {
    clauses.iter().all(|clause| {
        let found = candidate.pointer(&clause.path).unwrap_or(&Value::Null);
        match clause.operator {
            Operator::Equals => same(found, &clause.value),
            Operator::Present => !found.is_null(),
            Operator::ContainsAll => {
                found.is_array()
                    && items(&clause.value).iter().all(|item| among(item, items(found)))
            }
            Operator::AnyMatch => items(found).iter().any(|item| matches(&clause.within, item)),
            Operator::CanonicalFormatSatisfies => satisfies(found, &clause.value),
        }
    })
}
