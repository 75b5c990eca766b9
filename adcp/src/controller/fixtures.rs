//! What every `seed_*` scenario does: checks a fixture, and refuses to change one silently.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::json::Object;
use crate::controller::Refusal;
use crate::platform::scope_of;
use crate::schema::Schemas;
use crate::server::Call;
use crate::store::Table;
use crate::types::Wire;
use crate::types::json::{Doc, Node};
use crate::wire::Version;
use crate::{Error, Result};

/// The scenario's `fixture`, which may be left out.
pub(crate) fn fixture(params: Node<'_>) -> Result<Value, Refusal> {
    let given = params.get("fixture").map_or_else(|| json!({}), |node| node.to_value());
    if given.is_object() {
        Ok(given)
    } else {
        Err(Refusal::invalid_params("`params.fixture` must be an object"))
    }
}

/// Refuses what would make a later answer invalid.
pub(crate) fn conforms(value: &Value, schema: &str) -> Result<(), Refusal> {
    let (text, schema) =
        (Wire::to_vec(value), Schemas::pinned().get(schema).map_err(Error::internal)?);
    let doc = Doc::parse(&text).map_err(|error| Refusal::invalid_params(error.to_string()))?;
    schema.validate(doc.root()).map_err(|issues| {
        let faults: Vec<_> =
            issues.iter().map(|issue| format!("{}: {}", issue.pointer, issue.message)).collect();
        Refusal::invalid_params(format!("the fixture is not valid: {}", faults.join("; ")))
    })
}

/// The fixtures of one kind, as they were last sent.
pub(crate) struct Seeds<'a> {
    sent: Table<'a, (Version, Value)>,
    release: Version,
}

impl<'a> Seeds<'a> {
    pub fn of(call: Call<'a>, kind: &str) -> Self {
        let scope = scope_of(&[&call.scope().of_caller(), kind]);
        Seeds { sent: Table::new(&call.engine.store, "seed", scope), release: call.scope().version }
    }

    /// Whether `id` was last seeded with this fixture. Another fixture is refused, unless it comes
    /// under another release, which may spell the same thing its own way.
    pub async fn repeats(&self, id: &str, given: &Value) -> Result<bool, Refusal> {
        let Some((release, earlier)) = self.sent.get(id).await? else { return Ok(false) };
        let keys = earlier.entries().chain(given.entries()).map(|(key, _)| key.as_str());
        let diverging: BTreeSet<&str> = keys.filter(|key| earlier[key] != given[key]).collect();
        if diverging.is_empty() || release != self.release {
            return Ok(diverging.is_empty());
        }
        Err(Refusal::invalid_params(format!(
            "this id was seeded with another {}",
            Vec::from_iter(diverging).join(", ")
        )))
    }

    /// Like [`repeats`](Self::repeats), but another fixture is refused only while the last `is_fixed`.
    #[cfg(feature = "media-buy")]
    pub async fn repeats_or_replaces(
        &self,
        id: &str,
        given: &Value,
        is_fixed: bool,
    ) -> Result<bool, Refusal> {
        if is_fixed {
            return self.repeats(id, given).await;
        }
        Ok(self.sent.get(id).await?.is_some_and(|(_, earlier)| earlier == *given))
    }

    /// Records the fixture, and gives the scenario's answer.
    pub async fn record(&self, id: &str, given: &Value, repeated: bool) -> Result<Value, Refusal> {
        self.sent.put(id, &(self.release, given.clone())).await?;
        Ok(if repeated {
            transition("existing", "existing")
        } else {
            json!({ "message": "The fixture is seeded." })
        })
    }
}

/// The answer of a scenario that moved something from one state to another.
pub(crate) fn transition(from: &str, to: &str) -> Value {
    json!({ "previous_state": from, "current_state": to })
}
