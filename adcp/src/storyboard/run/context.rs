//! What one step leaves for the next.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::storyboard::check::invariants::History;
use crate::storyboard::report::Skip;

/// What the steps of one storyboard have left so far. Start each storyboard with a new one.
///
/// As JSON it is the captured values, with the runner's own state under `$run`, so a plain object
/// is a context too. It is not redacted: later steps need what it holds.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Context {
    /// The values of `$context.KEY`.
    #[serde(flatten)]
    pub values: Map<String, Value>,
    #[serde(rename = "$run", default)]
    pub(crate) run: State,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct State {
    /// Set once the storyboard's own gates have let it in. It makes webhook addresses unique.
    pub id: Option<String>,
    /// Values that answers implied, for keys that the storyboard does not capture itself.
    pub implied: Map<String, Value>,
    pub aliases: BTreeMap<String, String>,
    /// Each flag that is raised, with the phase and step that raised it.
    pub flags: BTreeMap<String, (String, String)>,
    pub steps: BTreeMap<String, Trace>,
    pub phase: Progress,
    /// Each phase whose state never came to be, with the step at fault.
    pub broken: BTreeMap<String, String>,
    /// Each phase that was skipped for lack of another's state, with the step at fault.
    pub cascaded: BTreeMap<String, String>,
    /// Why the fixtures are not in place.
    pub unseeded: Option<Skip>,
    /// The seller's own id for each discovered product, and for each price under `PRODUCT/PRICE`.
    pub bindings: BTreeMap<String, String>,
    /// Why no further step may run, and the step that is to say so.
    pub stop: Option<(String, Skip)>,
    /// The context keys that have no value because the step that gives it did not apply.
    pub moot: BTreeSet<String>,
    /// What probes found, for later probes.
    pub documents: Map<String, Value>,
    pub a2a_context: Option<String>,
    pub history: History,
}

/// What is kept of a step that has run.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Trace {
    pub passed: bool,
    pub is_inapplicable: bool,
    pub began: jiff::Timestamp,
    /// Its answer, if a later step quotes it.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub answer: Value,
}

/// How the stateful steps of the current phase have gone.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Progress {
    pub id: String,
    pub established: bool,
    /// A step that did not apply, whose state another may yet establish.
    pub doubtful: Option<String>,
    /// A step whose state the controller cannot force, so that the stateful ones after it would prove nothing.
    pub unforced: Option<String>,
    /// The steps that lacked their tool and have a stand-in, and those whose stand-in passed.
    pub lacking: BTreeSet<String>,
    pub provided: BTreeSet<String>,
    /// Whether its `skip_if` held when it began.
    pub skipped: bool,
    pub no_oauth: bool,
}

impl Context {
    pub(crate) fn get(&self, key: &str) -> Option<&Value> {
        self.values.get(key).or_else(|| self.run.implied.get(key))
    }

    pub(crate) fn passed(&self, step: &str) -> bool {
        self.run.steps.get(step).is_some_and(|trace| trace.passed)
    }

    /// Moves on to a phase, and settles the one before. Returns whether it is a new one.
    pub(crate) fn enter(&mut self, phase: &str) -> bool {
        if self.run.phase.id == phase {
            return false;
        }
        let next = Progress { id: phase.to_owned(), ..Progress::default() };
        let Progress { id, established, doubtful, lacking, provided, .. } =
            std::mem::replace(&mut self.run.phase, next);
        if let Some(step) =
            doubtful.filter(|_| !established).or(lacking.difference(&provided).next().cloned())
        {
            self.run.broken.entry(id).or_insert(step);
        }
        true
    }
}
