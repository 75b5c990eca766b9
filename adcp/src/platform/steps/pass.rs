//! One run of a handler or a job, as its steps see it.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Error, Result};

tokio::task_local! {
    static CURRENT: Arc<Pass>;
}

pub(crate) struct Pass {
    /// The name of the call in the journal.
    pub call: String,
    pub(super) has_steps: bool,
    /// The kind of step that this pass undoes. A pass that goes forward has none.
    pub undoes: Option<String>,
    pub(super) state: Mutex<State>,
    /// Each step that is being undone holds a share of it.
    pub(super) undoing: tokio::sync::RwLock<()>,
}

#[derive(Default)]
pub(super) struct State {
    met: HashSet<String>,
    /// Why the call cannot end in this attempt, whatever the handler goes on to say.
    interruption: Option<Error>,
    /// The names in the journal of the steps that have been refused.
    pub refused: Vec<String>,
    /// How many of those the handler has gone on past.
    pub passed: usize,
    /// How many steps it has yet to undo.
    pub to_undo: usize,
}

impl Pass {
    pub fn forward(call: &str, has_steps: bool) -> Arc<Pass> {
        Arc::new(Pass {
            call: call.to_owned(),
            has_steps,
            undoes: None,
            state: Mutex::default(),
            undoing: Default::default(),
        })
    }

    /// A pass that undoes the `count` steps of one kind, and sends no other write.
    pub fn undoing(call: &str, kind: &str, count: usize) -> Arc<Pass> {
        let state = Mutex::new(State { to_undo: count, ..State::default() });
        let undoes = Some(kind.to_owned());
        Arc::new(Pass {
            call: call.to_owned(),
            has_steps: true,
            undoes,
            state,
            undoing: Default::default(),
        })
    }

    pub fn current() -> Option<Arc<Pass>> {
        CURRENT.try_with(Arc::clone).ok()
    }

    pub fn over<F: Future>(self: &Arc<Self>, work: F) -> impl Future<Output = F::Output> + use<F> {
        CURRENT.scope(self.clone(), work)
    }

    pub fn interruption(&self) -> Option<Error> {
        self.state.lock().interruption.clone()
    }

    /// Whether the upstream refused one of its steps.
    pub fn has_refusal(&self) -> bool {
        !self.state.lock().refused.is_empty()
    }

    /// Stops the pass: no later step runs, even if the handler ignores this error.
    pub fn interrupt(&self, error: Error) -> Error {
        self.state.lock().interruption.get_or_insert(error).clone()
    }

    /// Waits for the undo of any step that runs beside this one, which a `try_join!` would drop at this one's error.
    pub(super) async fn let_others_undo(&self) {
        tokio::task::yield_now().await;
        while self.undoing.try_write().is_err() {
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
    }

    /// Refuses a step of a pass that has stopped, and a second step of one name.
    pub(super) fn meet(&self, step: &str) -> Result<()> {
        let mut state = self.state.lock();
        if state.interruption.is_none() && !state.met.insert(step.to_owned()) {
            let why = format!("two steps are named `{step}`; in a loop, write `(\"{step}\", key)`");
            state.interruption = Some(Error::config(why));
        }
        state.interruption.clone().map_or(Ok(()), Err)
    }
}
