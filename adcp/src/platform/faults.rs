//! Faults that a test plants in a handler's steps.

use std::sync::Arc;

use parking_lot::Mutex;

/// What goes wrong with one step, once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The upstream refuses the step for good, so the steps before it are undone.
    Refused,
    /// The agent dies just before the step's write leaves it.
    NeverSent,
    /// The write lands, and the agent dies before it has the response.
    ResponseLost,
    /// The step is finished and stored, and then the agent dies, so the handler runs again from its start.
    Repeated,
}

/// The fault to plant next, and the steps that have been met.
#[derive(Clone, Default)]
pub(crate) struct Faults(pub Arc<Mutex<Plan>>);

#[derive(Default)]
pub(crate) struct Plan {
    pub next: Option<(String, Fault)>,
    pub met: Vec<String>,
}

impl Faults {
    /// The fault of a step that is about to be sent.
    pub fn at(&self, step: &str) -> Option<Fault> {
        let mut plan = self.0.lock();
        plan.met.push(step.to_owned());
        plan.next.take_if(|(name, _)| name == step).map(|(_, fault)| fault)
    }
}
