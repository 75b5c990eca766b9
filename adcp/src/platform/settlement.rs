//! Settling a request whose outcome was lost.

use super::{Answer, Frame, Step};
use crate::types::json::Node;
use crate::types::{Tool, ToolInfo, Wire};

/// A request that may or may not have taken effect, because of a crash, a timeout or a panic.
pub struct HeldClaim<'a> {
    pub(crate) tool: &'static ToolInfo,
    pub(crate) input: Node<'a>,
    /// The call of a handler whose outcome was lost, which may be of another tool than the buyer's.
    pub(crate) lost: Option<&'a Frame>,
}

impl HeldClaim<'_> {
    /// The tool's name.
    pub fn tool(&self) -> &'static str {
        self.tool.name
    }

    /// The request, if it is one of the tool `T`, or if the SDK had your handler of `T` carry it out and lost that outcome.
    pub fn request<T: Tool>(&self) -> Option<T::Request> {
        if T::INFO.index == self.tool.index {
            return Wire::read(self.input).ok();
        }
        Wire::from_slice(self.lost.filter(|lost| lost.tool == T::INFO.name)?.input.as_bytes()).ok()
    }
}

/// What [`Platform::reconcile`](super::Platform::reconcile) found at the upstream.
pub struct Settlement(pub(crate) Settled);

#[allow(clippy::large_enum_variant, reason = "one is made for each lost outcome, which is rare")]
pub(crate) enum Settled {
    Unknown,
    NotDone,
    Repeatable,
    Done(&'static ToolInfo, Step),
    Purged,
}

impl Settlement {
    /// It cannot be told yet. The key stays claimed.
    pub fn unknown() -> Settlement {
        Settlement(Settled::Unknown)
    }

    /// The upstream de-duplicates by [`Ctx::idempotency_key`](super::Ctx::idempotency_key), so the handler
    /// runs again now, whatever became of the last attempt.
    pub fn repeatable() -> Settlement {
        Settlement(Settled::Repeatable)
    }

    /// The upstream has no trace of it. The handler runs again, once a late write can no longer land there:
    /// see [`Limits::late_writes`](crate::server::Limits::late_writes).
    pub fn not_done() -> Settlement {
        Settlement(Settled::NotDone)
    }

    /// It took effect, and `output` is the answer to give and to replay.
    pub fn done<T: Tool>(output: impl Into<T::Output>) -> Settlement {
        Settlement(Settled::Done(T::INFO, Step::done(output.into())))
    }

    /// It took effect and is not finished. `deferral` comes from [`Ctx::defer`](super::Ctx::defer), and the buyer gets a task.
    pub fn deferred<T: Tool>(deferral: Answer<T>) -> Settlement {
        Settlement(Settled::Done(T::INFO, deferral.step))
    }

    /// It took effect, but what it made has since been deleted.
    pub fn purged() -> Settlement {
        Settlement(Settled::Purged)
    }
}
