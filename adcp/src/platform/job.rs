//! Work that goes on after the buyer has been told `submitted`.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::approval::Awaited;
use super::{Answer, Ctx, Platform, Reply, Step};
use crate::types::{Deferrable, ErrorCode, TaskStatus};
use crate::{Error, Result};

/// Continues the deferred job `J`.
///
/// A job is plain data. It is stored, and resumed with a new context for the same account in the same mode,
/// perhaps on another node or after a restart. It runs at least once, so its writes go in
/// [steps](Ctx::step) or must bear repeating.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot resume `{J}`",
    note = "add `#[adcp::platform] impl Resume<{J}> for {Self}`"
)]
pub trait Resume<J: Serialize + DeserializeOwned + Send + 'static>: Platform {
    /// The tool that the job finishes. The attribute takes it from `resume`'s return type.
    type Tool: Deferrable;

    /// Finishes the task, or defers again. A transient error is tried again later; any other fails the task.
    fn resume(&self, job: J, cx: &Ctx<Self>) -> impl Future<Output = Reply<Self::Tool>> + Send;
}

/// Says that `J` is listed in `#[adcp::platform(jobs(..))]`.
#[diagnostic::on_unimplemented(
    message = "`{J}` is not a job of `{Self}`",
    label = "the server could not resume this",
    note = "list it on the `Platform` impl: `#[adcp::platform(jobs({J}))]`"
)]
pub trait HasJob<J> {
    /// The name that the job is stored under.
    const NAME: &'static str;
}

/// Gives the tool of a [`Reply`].
pub trait ReplyOf {
    /// The tool.
    type Tool;
}

impl<T> ReplyOf for Reply<T> {
    type Tool = T;
}

/// A job to store, and what the buyer sees meanwhile.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Deferred {
    /// None for a task that is ended from outside.
    pub job: Option<Job>,
    pub after: Option<Duration>,
    pub status: TaskStatus,
    pub message: Option<String>,
    pub percentage: Option<f64>,
    /// The calls that the buyer's own was delegated to, innermost first.
    pub frames: Vec<Frame>,
    /// Whether the request ran out of time, and its task goes on from its journal.
    pub continues: bool,
    /// The approval that it must have before it goes on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub awaits: Option<Box<Awaited>>,
    /// What the `submitted` answer of `get_creative_features` calls its evaluation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evaluation_id: Option<String>,
}

impl Deferred {
    pub fn new(job: Option<Job>) -> Deferred {
        Deferred {
            job,
            after: None,
            status: TaskStatus::Submitted,
            message: None,
            percentage: None,
            frames: Vec::new(),
            continues: false,
            awaits: None,
            evaluation_id: None,
        }
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Job {
    pub name: String,
    pub state: Value,
}

/// A call, as it is stored.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub tool: String,
    /// The request's JSON text.
    pub input: std::sync::Arc<str>,
}

/// A deferral with options, from [`Ctx::later`].
#[must_use = "end with `.reply()` and return that"]
pub struct Later<T> {
    deferred: Result<Deferred>,
    tool: PhantomData<fn() -> T>,
}

impl<P: Platform> Ctx<P> {
    /// Answers `submitted`, and has `job` resumed later: soon at first, then less often, up to once a minute.
    pub fn defer<J>(&self, job: J) -> Reply<<P as Resume<J>>::Tool>
    where
        J: Serialize + DeserializeOwned + Send + 'static,
        P: HasJob<J> + Resume<J>,
    {
        self.later(job).reply()
    }

    /// Like [`defer`](Self::defer), with a chosen delay or something to tell the buyer.
    pub fn later<J>(&self, job: J) -> Later<<P as Resume<J>>::Tool>
    where
        J: Serialize + DeserializeOwned + Send + 'static,
        P: HasJob<J> + Resume<J>,
    {
        let name = <P as HasJob<J>>::NAME.to_owned();
        let deferred = serde_json::to_value(job)
            .map_err(Error::from)
            .map(|state| Deferred::new(Some(Job { name, state })));
        Later { deferred, tool: PhantomData }
    }
}

impl<T> Later<T> {
    fn edit(mut self, edit: impl FnOnce(&mut Deferred)) -> Self {
        self.deferred.iter_mut().next().map(edit);
        self
    }

    /// Resumes the job after `delay`, unless it is woken sooner.
    pub fn after(self, delay: Duration) -> Self {
        self.edit(|deferred| deferred.after = Some(delay))
    }

    /// Tells the buyer what the task waits for.
    pub fn message(self, message: impl Into<String>) -> Self {
        self.edit(|deferred| deferred.message = Some(message.into()))
    }

    /// Shows the task as `working`, this far along.
    pub fn working(self, percentage: u8) -> Self {
        self.edit(|deferred| {
            deferred.status = TaskStatus::Working;
            deferred.percentage = Some(percentage.min(100).into());
        })
    }

    /// Shows the task as `input-required` until the job next answers.
    pub fn needs_input(self, question: impl Into<String>) -> Self {
        self.message(question).edit(|deferred| deferred.status = TaskStatus::InputRequired)
    }

    /// The handler's reply.
    pub fn reply(self) -> Reply<T> {
        self.deferred.map(|deferred| Answer::new(Step::Deferred(deferred)))
    }
}

/// Names a task among those of every caller and mode. As text it is safe in a URL.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct TaskRef {
    pub(crate) scope: String,
    pub(crate) id: String,
}

impl TaskRef {
    /// The `task_id` that the buyer has.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The one answer for an unknown task and for another caller's.
    pub(crate) fn not_found() -> Error {
        Error::new(ErrorCode::ReferenceNotFound, "no such task")
            .at(pointer!(GetTaskStatusResponse.task_id))
    }
}

impl fmt::Display for TaskRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}.{}",
            BASE64_URL_SAFE_NO_PAD.encode(&self.scope),
            BASE64_URL_SAFE_NO_PAD.encode(&self.id)
        )
    }
}

impl FromStr for TaskRef {
    type Err = Error;

    fn from_str(text: &str) -> Result<TaskRef> {
        let decode = |part: &str| String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(part).ok()?).ok();
        let parsed = text
            .split_once('.')
            .and_then(|(scope, id)| Some(TaskRef { scope: decode(scope)?, id: decode(id)? }));
        parsed.ok_or_else(TaskRef::not_found)
    }
}

impl From<TaskRef> for String {
    fn from(task: TaskRef) -> String {
        task.to_string()
    }
}

impl TryFrom<String> for TaskRef {
    type Error = Error;

    fn try_from(text: String) -> Result<TaskRef> {
        text.parse()
    }
}
