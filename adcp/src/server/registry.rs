//! How a rule attaches to a tool.
//!
//! A rule is an `async fn`, registered as `registry.around::<Tool>(|request, next| Box::pin(rule(request, next)))`.

use std::any::Any;
use std::marker::PhantomData;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::Extensions;
use serde_json::Value;

use crate::controller::Scenario;
use crate::domain::fields::{self, Declaration, Fields};
use crate::platform::{Erased, Output, Reader, Step};
use crate::server::Call;
use crate::server::capabilities::merge;
use crate::server::overlay::Wrappers;
use crate::server::service::{AnyService, AtOnce, Halves, Serve, Service};
use crate::types::{TOOLS, Tool, ToolInfo};
use crate::{Error, Result};

/// How a call of the tool `T` went, short of an error.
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

/// The rest of a tool's rules, and then its handler.
pub(crate) struct Next<'a, T> {
    pub call: Call<'a>,
    rest: &'a [Layer],
    tool: PhantomData<fn() -> T>,
}

impl<'a, T: Tool> Next<'a, T> {
    /// The same rules and handler, for another [account](Call::account).
    pub fn within<'b>(&self, session: &'b crate::server::Session) -> Next<'b, T>
    where
        'a: 'b,
    {
        Next { call: self.call.within(session), rest: self.rest, tool: PhantomData }
    }

    pub fn run(&self, request: T::Request) -> impl Future<Output = Result<Flow<T>>> + use<'a, T> {
        self.call.through(self.rest, Box::new(request)).map(|step| Flow::of(step?))
    }
}

type Running<'a, T> = BoxFuture<'a, Result<T>>;
type Wrap = Box<dyn for<'a> Fn(Erased, Call<'a>, &'a [Layer]) -> Running<'a, Step> + Send + Sync>;
type Edit =
    Box<dyn for<'a> Fn(Box<dyn Output>, Call<'a>) -> Running<'a, Box<dyn Output>> + Send + Sync>;
type Background = fn(std::sync::Arc<super::Engine>) -> BoxFuture<'static, ()>;
type Gate = for<'a> fn(Call<'a>) -> Running<'a, ()>;
type Failed = for<'a> fn(&'a Error, Call<'a>) -> Running<'a, ()>;

pub(crate) enum Layer {
    Around(Wrap),
    After(Edit),
}

/// Gives what is sound of a response that breaks its schema, if a part of it can be left out.
pub(crate) type Salvage = fn(crate::types::json::Node<'_>) -> Option<Vec<u8>>;

/// Everything that is attached to one tool.
#[derive(Default)]
pub(crate) struct Attached {
    /// Reads the request. It is set if the agent offers the tool.
    pub read: Option<Reader>,
    /// The adapter that has a handler for it.
    pub adapter: Option<usize>,
    /// What the handler does with each field of the request.
    pub fields: Fields,
    pub service: Option<Box<dyn AnyService>>,
    pub wrappers: Wrappers,
    pub salvage: Option<Salvage>,
    /// Picks out the faults against the request's schema that the service reports itself.
    pub tolerated: Option<fn(&crate::schema::Issue) -> bool>,
    /// The SDK's own handler, for when no adapter has one.
    pub supplied: Option<Wrap>,
    pub layers: Vec<Layer>,
    pub on_task_failure: Vec<Failed>,
    /// Turns another tool's output, by that tool's index, into this one's.
    pub bridges: Vec<(usize, Edit)>,
}

/// An agent's tools, with the rules of each.
pub(crate) struct Registry {
    /// By tool index.
    pub tools: Vec<Attached>,
    pub gates: Vec<Gate>,
    pub scenarios: Vec<(&'static str, Scenario)>,
    /// The capabilities that rules declare.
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
            scenarios: Vec::new(),
            capabilities: Value::Null,
            declared,
            claims,
            jobs: Vec::new(),
            settings,
            allowed_settings: Extensions::new(),
            background: Vec::new(),
        }
    }

    /// Whether an adapter has a handler for `tool`.
    pub fn handles(&self, tool: &ToolInfo) -> bool {
        self.tools[tool.index].adapter.is_some()
    }

    /// Whether an adapter handles `tool`, or a rule installed so far supplies it.
    pub fn offers(&self, tool: &ToolInfo) -> bool {
        self.tools[tool.index].read.is_some()
    }

    /// Whether the agent claims a specialism, such as `sales-guaranteed`.
    pub fn claims(&self, specialism: &str) -> bool {
        self.claims.iter().any(|(id, _)| *id == specialism)
    }

    /// The capability at a JSON pointer, as the adopter or else a rule declared it.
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

    /// Checks every call of every tool before its rules. A replay is not checked again.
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
        let fields = &mut self.tools[tool.index].fields;
        let declared = declarations.iter().try_for_each(|own| fields.declare(*own));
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

    /// Wraps the call of `T`. It does not run again when a deferred call is resumed.
    pub fn around<T: Tool>(
        &mut self,
        rule: for<'a> fn(T::Request, Next<'a, T>) -> Running<'a, Flow<T>>,
    ) {
        self.tools[T::INFO.index].layers.push(Layer::Around(Box::new(
            move |request, call, rest| {
                let next = Next { call, rest, tool: PhantomData };
                erased(typed::<T>(request).map(|request| rule(request, next)), Flow::step)
            },
        )));
    }

    /// Edits the output of `T` whenever a call completes: at once, as a task, or by reconciliation.
    ///
    /// The upstream has acted by then, so an error here leaves the buyer's key claimed.
    pub fn after<T: Tool>(
        &mut self,
        rule: for<'a> fn(T::Output, Call<'a>) -> Running<'a, T::Output>,
    ) {
        self.tools[T::INFO.index].layers.push(Layer::After(edit::<T, T>(rule)));
    }

    /// Runs when a deferred call of `T` ends in failure.
    pub fn on_task_failure<T: Tool>(&mut self, rule: Failed) {
        self.tools[T::INFO.index].on_task_failure.push(rule);
    }

    /// Offers `T` with the SDK's own handler, unless an adapter has one.
    pub fn supply<T: Tool>(
        &mut self,
        handler: for<'a> fn(T::Request, Call<'a>) -> Running<'a, Flow<T>>,
    ) {
        let tool = &mut self.tools[T::INFO.index];
        tool.read = Some(Reader::of::<T>());
        tool.supplied = Some(Box::new(move |request, call, _| {
            erased(typed::<T>(request).map(|request| handler(request, call)), Flow::step)
        }));
    }

    /// Says how `Inner`'s output answers a call of `Outer` that was [delegated](Call::delegate) to it.
    pub fn bridge<Inner: Tool, Outer: Tool>(
        &mut self,
        rule: for<'a> fn(Inner::Output, Call<'a>) -> Running<'a, Outer::Output>,
    ) {
        self.tools[Outer::INFO.index].bridges.push((Inner::INFO.index, edit::<Inner, Outer>(rule)));
    }

    /// Adds a scenario to the test controller, for accounts that have an overlay.
    pub fn scenario(&mut self, name: &'static str, run: Scenario) {
        self.scenarios.push((name, run));
    }
}

fn typed<T: Tool>(request: Box<dyn Any + Send>) -> Result<T::Request> {
    request
        .downcast()
        .map(|request| *request)
        .map_err(|_| Error::internal("a request reached another tool's rule"))
}

fn edit<From: Tool, To: Tool>(
    rule: for<'a> fn(From::Output, Call<'a>) -> Running<'a, To::Output>,
) -> Edit {
    Box::new(move |output, call| {
        erased(output.of::<From>().map(|output| rule(output, call)), |edited| Box::new(edited) as _)
    })
}

/// A rule's future, with its result's type erased. An `async` block would make room for the request
/// and the answer once more, which costs each layer a large allocation and several copies.
fn erased<'a, T: 'a, U: Send + 'a>(
    started: Result<Running<'a, T>>,
    erase: fn(T) -> U,
) -> Running<'a, U> {
    match started {
        Ok(running) => Box::pin(running.map(move |result| result.map(erase))),
        Err(error) => Box::pin(std::future::ready(Err(error))),
    }
}
