//! An agent's tools, each with its handler, its service and the fields that it takes.

use std::marker::PhantomData;

use futures_util::future::BoxFuture;
use http::Extensions;
use serde_json::Value;

use crate::domain::fields::{self, Declaration, Fields, Handling};
use crate::platform::{Reader, Step};
use crate::server::Call;
use crate::server::capabilities::merge;
use crate::server::overlay::Wrappers;
use crate::server::service::{AnyService, AtOnce, Halves, Serve, Service};
use crate::types::{TOOLS, Tool, ToolInfo};
use crate::{Error, Result};

/// How a call of the tool `T` went, short of an error.
#[allow(
    clippy::large_enum_variant,
    reason = "it is taken apart at once, and most outputs are larger still"
)]
pub(crate) enum Flow<T: Tool> {
    Done(T::Output),
    /// Deferred, or a question for the buyer. Pass it on as it is.
    Waiting(Step),
}

impl<T: Tool> Flow<T> {
    pub fn of(step: Step) -> Result<Self> {
        match step {
            Step::Done(output) => output.of::<T>().map(Flow::Done),
            waiting => Ok(Flow::Waiting(waiting)),
        }
    }

    pub fn step(self) -> Step {
        match self {
            Flow::Done(output) => Step::done(output),
            Flow::Waiting(step) => step,
        }
    }

    /// The output of a call that may not wait.
    pub fn done(self) -> Result<T::Output> {
        match self {
            Flow::Done(output) => Ok(output),
            Flow::Waiting(_) => {
                Err(Error::config(format!("{} must answer at once here", T::INFO.name)))
            }
        }
    }
}

type Running<'a, T> = BoxFuture<'a, Result<T>>;
type Background = fn(std::sync::Arc<super::Engine>) -> BoxFuture<'static, ()>;
type Gate = for<'a> fn(Call<'a>) -> Running<'a, ()>;

/// Runs a service's timer, from the state that was stored with it.
pub(crate) type Fire =
    for<'a> fn(&'a super::Engine, &'a super::Session, Value) -> BoxFuture<'a, Result<()>>;

/// Gives what is sound of a response that breaks its schema, if a part of it can be left out.
pub(crate) type Salvage = fn(crate::types::json::Node<'_>) -> Option<Vec<u8>>;

/// Everything that is attached to one tool.
#[derive(Default)]
pub(crate) struct Attached {
    /// Reads the request. It is set if the agent offers the tool.
    pub read: Option<Reader>,
    /// The adapter that has a handler for it.
    pub adapter: Option<usize>,
    /// Whether the handler makes every write in a step.
    pub has_steps: bool,
    /// What the handler does with each field of the request.
    pub fields: Fields,
    /// The optional fields of the response that the handler always gives if the upstream has them.
    pub reported: Vec<&'static str>,
    pub service: Option<Box<dyn AnyService>>,
    pub wrappers: Wrappers,
    pub salvage: Option<Salvage>,
    /// Picks out the faults against the request's schema that the service reports itself.
    pub tolerated: Option<fn(&crate::schema::Issue) -> bool>,
}

impl Attached {
    /// See [`Service::PREPARES_AGAIN`].
    pub(super) fn prepares_again(&self) -> bool {
        self.service.as_ref().is_some_and(|own| own.prepares_again())
    }

    /// What the handler does with each field, inside its wrappers or bare.
    pub(super) fn fields_for(&self, is_wrapped: bool) -> &Fields {
        self.wrappers.fields.as_ref().filter(|_| is_wrapped).unwrap_or(&self.fields)
    }
}

/// The tool that a stored record names. Another build may have written the record.
pub(super) fn stored_tool(name: &str) -> Result<&'static ToolInfo> {
    crate::types::tool(name).ok_or_else(|| Error::config(format!("this build has no tool {name}")))
}

/// An agent's tools, and what its services have declared.
pub(crate) struct Registry {
    /// By tool index.
    pub tools: Vec<Attached>,
    pub gates: Vec<Gate>,
    /// The capabilities that services declare.
    pub capabilities: Value,
    /// The capabilities that the adopter declares, which win.
    pub declared: Value,
    /// Each specialism claimed, with its protocol.
    pub claims: Vec<(&'static str, &'static str)>,
    /// The stored name of each job that an adapter lists.
    pub jobs: Vec<&'static str>,
    pub settings: Extensions,
    pub allowed_settings: Extensions,
    pub background: Vec<Background>,
    /// The timers that services set, by their stored names.
    pub timers: Vec<(&'static str, Fire)>,
}

impl Registry {
    pub fn new(
        claims: Vec<(&'static str, &'static str)>,
        declared: Value,
        settings: Extensions,
    ) -> Registry {
        let attach = |tool| {
            let fields = fields::table_of(tool).map(Fields::basics).unwrap_or_default();
            Attached { fields, ..Attached::default() }
        };
        let tools = TOOLS.iter().map(attach).collect();
        Registry {
            tools,
            gates: Vec::new(),
            capabilities: Value::Null,
            declared,
            claims,
            jobs: Vec::new(),
            settings,
            allowed_settings: Extensions::new(),
            background: Vec::new(),
            timers: Vec::new(),
        }
    }

    /// Whether an adapter has a handler for `tool`.
    pub fn handles(&self, tool: &ToolInfo) -> bool {
        self.tools[tool.index].adapter.is_some()
    }

    /// Whether an adapter handles `tool`, or a service installed so far offers it.
    pub fn offers(&self, tool: &ToolInfo) -> bool {
        self.tools[tool.index].read.is_some()
    }

    /// What reads the JSON of a tool that the agent offers.
    pub(super) fn reader(&self, tool: &ToolInfo) -> Result<Reader> {
        let read = self.tools[tool.index].read;
        read.ok_or_else(|| Error::config(format!("{} is not offered", tool.name)))
    }

    /// Whether the agent claims a specialism, such as `sales-guaranteed`.
    pub fn claims(&self, specialism: &str) -> bool {
        self.claims.iter().any(|(id, _)| *id == specialism)
    }

    /// The capability at a JSON pointer, as the adopter or else a service declared it.
    pub fn capability(&self, pointer: &str) -> Option<&Value> {
        self.declared.pointer(pointer).or_else(|| self.capabilities.pointer(pointer))
    }

    /// What the adopter gave the builder, by its type.
    pub fn setting<S: Send + Sync + 'static>(&self) -> Option<&S> {
        self.settings.get()
    }

    /// Adds to the capabilities. Objects merge, and arrays join.
    pub fn declare(&mut self, capabilities: Value) {
        merge(&mut self.capabilities, capabilities, true);
    }

    /// Checks every call of every tool before its service. A replay is not checked again.
    pub fn gate(&mut self, gate: Gate) {
        self.gates.push(gate);
    }

    /// Runs `work` from the agent's start, and drops it when the agent stops.
    pub fn background(&mut self, work: Background) {
        self.background.push(work);
    }

    /// Lets a request of `T` reach its service with these faults against its schema.
    pub fn tolerate<T: Tool>(&mut self, faults: fn(&crate::schema::Issue) -> bool) {
        self.tools[T::INFO.index].tolerated = Some(faults);
    }

    /// Takes in the fields that an adapter's handler of `tool` has in its attributes.
    pub fn declare_fields(&mut self, tool: &ToolInfo, declarations: &[Declaration]) -> Result<()> {
        let Attached { fields, reported, .. } = &mut self.tools[tool.index];
        let (of_response, of_request): (Vec<_>, Vec<_>) =
            declarations.iter().copied().partition(|own| own.0 == Handling::Reports);
        reported.extend(of_response.into_iter().map(|(_, pointer): Declaration| pointer));
        let declared = of_request.into_iter().try_for_each(|own| fields.declare(own));
        declared.map_err(|fault| Error::config(format!("the attributes of {}: {fault}", tool.name)))
    }

    /// What the adapter's own handler of `T` does with each field, whatever the account.
    pub fn fields<T: Tool>(&self) -> &Fields {
        &self.tools[T::INFO.index].fields
    }

    /// Offers the tool of `S`, with `S` around whatever handler it has.
    pub fn service<S: Service>(&mut self) {
        let tool = &mut self.tools[S::Tool::INFO.index];
        tool.read = Some(Reader::of::<S::Tool>());
        tool.service = Some(Box::new(Halves::<S>(PhantomData)));
    }

    /// Offers `T`, which always answers at once and has nothing to finish after a crash.
    pub fn serve<T: Tool>(&mut self, serve: Serve<T>) {
        let tool = &mut self.tools[T::INFO.index];
        tool.read = Some(Reader::of::<T>());
        tool.service = Some(Box::new(AtOnce::<T>(serve)));
    }
}
