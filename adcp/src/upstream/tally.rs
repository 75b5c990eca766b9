//! Counts the writes of one request, one handler or one step.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Error, Result};

tokio::task_local! {
    /// The tally of the handler or step that is being polled.
    static CURRENT: Arc<Tally>;
}

/// How far some work may have changed the world. Each level includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effect {
    #[default]
    None,
    /// A write succeeded, or something that the SDK cannot watch was reached.
    Written,
    /// A write was sent, and its outcome is not known.
    Unknown,
}

#[derive(Default)]
pub(crate) struct Tally {
    /// Sets the idempotency keys of these writes apart from those of the request's other writes.
    pub(super) name: String,
    /// Whether writes belong in the steps within this work, and so are refused here.
    refuses_writes: bool,
    counts: Mutex<Counts>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    /// The calls that a client reported, reads included.
    pub calls: usize,
    /// The writes that succeeded.
    pub applied: usize,
    /// The writes that were sent and have had no definite answer.
    pub unanswered: usize,
    /// Whether something was reached that may write without reporting it.
    pub unwatched: bool,
}

impl Tally {
    pub fn new(name: impl Into<String>) -> Arc<Tally> {
        Arc::new(Tally { name: name.into(), ..Tally::default() })
    }

    /// The tally of a handler that makes each write in a step.
    pub fn outside_steps() -> Arc<Tally> {
        Arc::new(Tally { refuses_writes: true, ..Tally::default() })
    }

    pub fn current() -> Option<Arc<Tally>> {
        CURRENT.try_with(Arc::clone).ok()
    }

    /// Counts here the calls that `work` makes.
    pub fn over<F: Future>(self: &Arc<Self>, work: F) -> impl Future<Output = F::Output> + use<F> {
        CURRENT.scope(self.clone(), work)
    }

    pub(super) fn check_write(&self) -> Result<()> {
        match self.refuses_writes {
            true => Err(Error::config("a handler that has steps made a write outside them")),
            false => Ok(()),
        }
    }

    pub(super) fn count(&self, change: impl FnOnce(&mut Counts)) {
        change(&mut self.counts.lock());
    }

    pub fn counts(&self) -> Counts {
        *self.counts.lock()
    }

    pub fn effect(&self) -> Effect {
        match self.counts() {
            Counts { unanswered: 1.., .. } => Effect::Unknown,
            Counts { applied: 1.., .. } | Counts { unwatched: true, .. } => Effect::Written,
            _ => Effect::None,
        }
    }

    /// The effect of work that ended in `error`, which may say that the call that failed wrote nothing.
    pub fn effect_after(&self, error: &Error) -> Effect {
        match self.counts() {
            Counts { applied, unanswered: 0 | 1, .. } if error.is_unwritten() => {
                if applied > 0 {
                    Effect::Written
                } else {
                    Effect::None
                }
            }
            _ => self.effect(),
        }
    }
}
