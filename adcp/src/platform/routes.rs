//! The table of a platform's handlers and jobs, which the attribute fills.

use std::any::Any;
use std::marker::PhantomData;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Ctx, HasJob, Output, Platform, Reply, Resume, Step, Timer};
use crate::domain::fields::Declaration;
use crate::types::json::Node;
use crate::types::{ReadError, Tool, ToolInfo, Wire};
use crate::{Error, Result};

/// Says that a platform has a handler for the tool `T`. The attribute implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not handle `{T}`",
    label = "this claim needs that tool",
    note = "write the tool's method in a `#[adcp::platform]` impl, or drop the claim"
)]
pub trait Handles<T> {}

/// A request, of whichever tool.
pub(crate) type Erased = Box<dyn Any + Send>;

type Running<'a> = BoxFuture<'a, Result<Step>>;

/// Reads one tool's JSON into its types.
#[derive(Clone, Copy)]
pub(crate) struct Reader {
    /// The flag says whether to keep the fields that the schema does not define.
    pub request: fn(Node<'_>, bool) -> Result<Erased, ReadError>,
    pub output: fn(Node<'_>) -> Result<Box<dyn Output>, ReadError>,
    /// Gives a request's JSON.
    pub text: fn(&Erased) -> Vec<u8>,
}

impl Reader {
    pub fn of<T: Tool>() -> Reader {
        Reader {
            request: |node, whole| {
                let read = if whole { T::Request::read } else { T::Request::read_defined };
                Ok(Box::new(read(node)?))
            },
            output: |node| Ok(Box::new(T::Output::read(node)?)),
            text: |request| request.downcast_ref().map(T::Request::to_vec).unwrap_or_default(),
        }
    }
}

/// A tool's handler.
pub(crate) struct Route<P: Platform> {
    pub tool: &'static ToolInfo,
    pub read: Reader,
    pub declarations: &'static [Declaration],
    /// Whether it makes every write in a step.
    pub has_steps: bool,
    pub call: for<'a> fn(&'a P, Erased, &'a Ctx<P>) -> Running<'a>,
}

/// A job's continuation.
pub(crate) struct JobRoute<P: Platform> {
    pub name: &'static str,
    pub resume: for<'a> fn(&'a P, Value, &'a Ctx<P>) -> Running<'a>,
}

/// Everything that a platform's impls handle.
pub struct Routes<P: Platform> {
    pub(crate) tools: Vec<Route<P>>,
    pub(crate) jobs: Vec<JobRoute<P>>,
    /// The controller scenarios that the platform handles itself.
    pub(crate) scenarios: &'static [&'static str],
    pub(crate) replaces_scenarios: bool,
    #[cfg(feature = "media-buy")]
    pub(crate) holds: Option<super::holds::HoldRoutes<P>>,
}

impl<P: Platform> Routes<P> {
    pub(crate) fn of_platform() -> Self {
        let mut routes = Routes {
            tools: Vec::new(),
            jobs: Vec::new(),
            scenarios: &[],
            replaces_scenarios: false,
            #[cfg(feature = "media-buy")]
            holds: None,
        };
        P::ADD_THE_ADCP_PLATFORM_ATTRIBUTE(&mut routes);
        routes
    }

    pub(super) fn tool<T: Tool>(
        &mut self,
        declarations: &'static [Declaration],
        has_steps: bool,
        call: for<'a> fn(&'a P, Erased, &'a Ctx<P>) -> Running<'a>,
    ) {
        // A listed domain may be found by the search too.
        self.tools.retain(|route| route.tool.index != T::INFO.index);
        self.tools.push(Route {
            tool: T::INFO,
            read: Reader::of::<T>(),
            declarations,
            has_steps,
            call,
        });
    }

    /// Adds the job `J`.
    pub fn job<J>(&mut self)
    where
        J: serde::Serialize + DeserializeOwned + Send + 'static,
        P: HasJob<J> + Resume<J>,
    {
        self.jobs.push(JobRoute {
            name: <P as HasJob<J>>::NAME,
            resume: |platform, state, cx| match serde_json::from_value::<J>(state) {
                Ok(job) => running(platform.resume(job, cx)),
                Err(error) => Box::pin(std::future::ready(Err(error.into()))),
            },
        });
    }

    /// Adds the timer `T`, which runs as a job that has no output.
    pub fn timer<T>(&mut self)
    where
        T: serde::Serialize + DeserializeOwned + Send + 'static,
        P: HasJob<T> + Timer<T>,
    {
        self.jobs.push(JobRoute {
            name: <P as HasJob<T>>::NAME,
            resume: |platform, state, cx| match serde_json::from_value::<T>(state) {
                Ok(timer) => {
                    Box::pin(platform.fire(timer, cx).map_ok(|()| Step::done(Value::Null)))
                }
                Err(error) => Box::pin(std::future::ready(Err(error.into()))),
            },
        });
    }
}

/// Gives `request` its type back and starts `handler` on it.
pub(super) fn start<'a, T: Tool, F>(
    request: Erased,
    handler: impl FnOnce(T::Request) -> F,
) -> Running<'a>
where
    F: Future<Output = Reply<T>> + Send + 'a,
{
    match request.downcast() {
        Ok(request) => running(handler(*request)),
        Err(_) => Box::pin(std::future::ready(Err(Error::internal(
            "a request reached another tool's handler",
        )))),
    }
}

fn running<'a, T: 'a>(handler: impl Future<Output = Reply<T>> + Send + 'a) -> Running<'a> {
    Box::pin(handler.map(|reply| reply.map(|answer| answer.step)))
}

/// A domain whose trait `P` implements.
pub trait Domain<P: Platform> {
    /// Adds the methods that `P` wrote.
    fn add(routes: &mut Routes<P>);
}

/// Adds the domain `D` if `P` implements its trait: the inherent method applies if so, and [`Absent`]'s if not.
pub struct Probe<D, P>(pub PhantomData<(D, P)>);

impl<D: Domain<P>, P: Platform> Probe<D, P> {
    /// Adds the domain.
    pub fn add_to(self, routes: &mut Routes<P>) {
        D::add(routes);
    }
}

/// What a [`Probe`] does for a domain that is not implemented.
pub trait Absent<P: Platform>: Sized {
    /// Adds nothing.
    fn add_to(self, _: &mut Routes<P>) {}
}

impl<D, P: Platform> Absent<P> for Probe<D, P> {}
