//! What a handler returns.

use std::any::Any;
use std::marker::PhantomData;

use super::Deferred;
use crate::types::{Tool, Wire};
use crate::{Error, Result};

/// A handler's result for the tool `T`: [`done`], [`Ctx::defer`](super::Ctx::defer), [`needs_input`] or an error.
pub type Reply<T> = Result<Answer<T>>;

/// A handler's answer for the tool `T`.
pub struct Answer<T> {
    pub(crate) step: Step,
    tool: PhantomData<fn() -> T>,
}

impl<T> Answer<T> {
    pub(crate) fn new(step: Step) -> Self {
        Answer { step, tool: PhantomData }
    }
}

/// Completes the call. The SDK adds the envelope and validates the whole.
pub fn done<T: Tool>(output: impl Into<T::Output>) -> Reply<T> {
    Ok(Answer::new(Step::done(output.into())))
}

/// Asks the buyer `question`, having done nothing. The buyer sees `input-required` and sends a new request.
pub fn needs_input<T: Tool>(question: impl Into<String>) -> Reply<T> {
    Ok(Answer::new(Step::NeedsInput(question.into())))
}

/// An answer, for whichever tool.
#[allow(clippy::large_enum_variant, reason = "a request has one at a time")]
pub(crate) enum Step {
    Done(Box<dyn Output>),
    Deferred(Deferred),
    NeedsInput(String),
}

impl Step {
    pub fn done(output: impl Output) -> Step {
        Step::Done(Box::new(output))
    }
}

/// A completed call's body, for whichever tool.
pub(crate) trait Output: Any + Send + Sync {
    fn write_json(&self, out: &mut Vec<u8>);
}

impl<W: Wire + Send + Sync + 'static> Output for W {
    fn write_json(&self, out: &mut Vec<u8>) {
        self.write(out);
    }
}

impl dyn Output {
    /// The body as `T`'s output.
    pub fn of<T: Tool>(self: Box<Self>) -> Result<T::Output> {
        self.downcast()
            .map_err(|_| Error::config(format!("the answer is not one of {}", T::INFO.name)))
    }

    /// The body as `W`, or itself again if it is of another type.
    pub fn downcast<W: 'static>(self: Box<Self>) -> Result<W, Box<Self>> {
        if !(&*self as &dyn Any).is::<W>() {
            return Err(self);
        }
        Ok(*(self as Box<dyn Any>).downcast().expect("its type was just checked"))
    }
}
