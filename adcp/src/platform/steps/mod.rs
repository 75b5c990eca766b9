//! Durable steps: the writes of a handler, each made once however often the handler runs.

mod pass;
mod run;

use std::fmt::Display;
use std::future::IntoFuture;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use serde::{Serialize, de::DeserializeOwned};

pub(crate) use self::pass::Pass;
use super::{Ctx, Platform, Scope};
use crate::Result;
use crate::upstream::Upstream;

type Running<'a, T> = BoxFuture<'a, Result<T>>;
type Action<'a, T> = Box<dyn FnOnce() -> Running<'a, T> + Send + 'a>;
type Undo<'a, T> = Box<dyn FnOnce(T) -> Running<'a, ()> + Send + 'a>;

/// Names a step within its handler: `"order"`, or in a loop a kind and a key, as in `("line", index)`.
pub trait StepName {
    /// The kind, and the whole name.
    #[doc(hidden)]
    fn parts(self) -> (String, String);
}

impl StepName for &str {
    fn parts(self) -> (String, String) {
        (self.to_owned(), self.to_owned())
    }
}

impl<Key: Display> StepName for (&str, Key) {
    fn parts(self) -> (String, String) {
        (self.0.to_owned(), format!("{} {}", self.0, self.1))
    }
}

/// One write to the upstream, from [`Ctx::step`]. Await it for the write's result.
#[must_use = "a step runs when it is awaited"]
pub struct DurableStep<'a, T> {
    scope: &'a Scope,
    kind: String,
    name: String,
    action: Option<Action<'a, T>>,
    find: Option<Action<'a, Option<T>>>,
    undo: Option<Undo<'a, T>>,
    is_repeatable: bool,
    /// Whether it can neither be found nor repeated.
    is_blind: bool,
    /// Whether the upstream's client says what each call wrote.
    reports_calls: bool,
    may_stay: bool,
    /// Whether it also runs, as a plain call, in a handler that has no steps.
    is_optional: bool,
}

impl<P: Platform, S> Ctx<P, S> {
    /// Makes one write, once, and stores its result with the request. [The guide](crate::guide::steps) has the rules.
    ///
    /// If the request is interrupted, the SDK runs the handler again, and a step that has finished gives its
    /// stored result. So a handler that has steps makes every write in one.
    pub fn step<'a, T, F>(
        &'a self,
        name: impl StepName,
        write: impl FnOnce() -> F + Send + 'a,
    ) -> DurableStep<'a, T>
    where
        F: IntoFuture<Output = Result<T>, IntoFuture: Send + 'a>,
    {
        let (kind, name) = name.parts();
        DurableStep {
            scope: self.scope(),
            kind,
            name,
            action: Some(Box::new(|| write().into_future().boxed())),
            find: None,
            undo: None,
            is_repeatable: false,
            is_blind: true,
            reports_calls: P::Upstream::REPORTS_CALLS,
            may_stay: false,
            is_optional: false,
        }
    }
}

impl<'a, T> DurableStep<'a, T> {
    /// Says how to look for the write upstream when its outcome was lost. `None` means that it is not there.
    ///
    /// The write is then sent again, once it can no longer land late: see [`Limits::late_writes`](crate::server::Limits::late_writes).
    pub fn find<F>(self, find: impl FnOnce() -> F + Send + 'a) -> Self
    where
        F: IntoFuture<Output = Result<Option<T>>, IntoFuture: Send + 'a>,
    {
        let find: Action<'a, Option<T>> = Box::new(|| find().into_future().boxed());
        DurableStep { find: Some(find), is_blind: false, ..self }
    }

    /// Says how to take the write back when the request fails for good. It may run more than once.
    ///
    /// It also answers for the later steps that have no undo, as archiving an order does for its line items.
    pub fn undo<F, U>(self, undo: impl FnOnce(T) -> F + Send + 'a) -> Self
    where
        F: IntoFuture<Output = Result<U>, IntoFuture: Send + 'a>,
    {
        let undo: Undo<'a, T> = Box::new(|made| undo(made).into_future().map_ok(|_| ()).boxed());
        DurableStep { undo: Some(undo), ..self }
    }

    /// Says that sending the write twice is the same as sending it once, so a lost one is just sent again.
    pub fn repeatable(self) -> Self {
        DurableStep { is_repeatable: true, is_blind: false, ..self }
    }

    /// Says that what the write makes does no harm if the request then fails, as with a new advertiser.
    pub fn may_stay(self) -> Self {
        DurableStep { may_stay: true, ..self }
    }

    pub(crate) fn optional(self) -> Self {
        DurableStep { is_optional: true, ..self }
    }
}

impl<'a, T: Serialize + DeserializeOwned + Send + 'a> IntoFuture for DurableStep<'a, T> {
    type Output = Result<T>;
    type IntoFuture = Running<'a, T>;

    fn into_future(self) -> Running<'a, T> {
        Box::pin(self.run())
    }
}
