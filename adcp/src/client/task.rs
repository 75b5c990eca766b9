//! Follows work that an agent finishes later.

use std::{fmt, marker::PhantomData, time::Duration};

use adcp_types::{Tool, Wire, json::Value};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use super::{
    Client, Done,
    answer::{NO_TOOL, misconfigured, quote},
    send::shown,
    step::Step,
    stop::Stops,
    task_report::Report,
    typed::finish,
};
use crate::{Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// All that is needed to follow a task from another process. It holds no credential.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SavedTask {
    /// The agent's address, without its query.
    pub agent: String,
    /// The tool that was called.
    pub tool: String,
    /// The agent's id for the task.
    pub task_id: String,
    /// The `account` of the request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<Value>,
    /// Whether the id is that of one of A2A's own tasks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_a2a_task: bool,
    /// Whether the id is that of a buy, since the agent gave no other.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_buy: bool,
    /// The compact tool that was called in place of `tool`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) sent_as: Option<String>,
    /// What the request's webhooks echo.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) operation_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) stops: Option<Stops>,
}

impl SavedTask {
    /// What is known of a call before it has a task.
    pub(super) fn new(client: &Client, tool: &str, account: Option<Value>) -> Self {
        SavedTask {
            agent: shown(client.url()).to_owned(),
            tool: tool.to_owned(),
            task_id: String::new(),
            account,
            is_a2a_task: false,
            is_buy: false,
            sent_as: None,
            operation_id: None,
            stops: None,
        }
    }

    /// The call's task, if `step` has one.
    pub(super) fn following(self, step: Step) -> Option<Self> {
        match step {
            Step::Pending(task_id) => Some(SavedTask { task_id, ..self }),
            Step::Open(task_id) => Some(SavedTask { task_id, is_a2a_task: true, ..self }),
            Step::Buy(task_id) => Some(SavedTask { task_id, is_buy: true, ..self }),
            Step::Done | Step::Question => None,
        }
    }

    /// The tool that the agent knows the call by.
    pub(super) fn wire_tool(&self) -> &str {
        self.sent_as.as_deref().unwrap_or(&self.tool)
    }
}

/// A call that the agent will finish later. Await it, or [`save`](Task::save) it.
pub struct Task<T: Tool> {
    client: Client,
    saved: SavedTask,
    warnings: Vec<Error>,
    tool: PhantomData<fn() -> T>,
}

impl<T: Tool> Task<T> {
    pub(super) fn new(client: Client, saved: SavedTask, warnings: Vec<Error>) -> Self {
        Task { client, saved, warnings, tool: PhantomData }
    }

    /// The agent's id for the task.
    pub fn id(&self) -> &str {
        &self.saved.task_id
    }

    /// The entries of `errors` that came with the acceptance.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }

    /// What [`Client::resume`] needs to make this handle again.
    pub fn save(&self) -> SavedTask {
        self.saved.clone()
    }

    /// Asks once: the result if the task has completed, and `None` while it runs.
    pub async fn poll(&self) -> Result<Option<Done<T>>> {
        match self.client.look(&self.saved).await? {
            Some(result) => self.read(result).await.map(Some),
            None => Ok(None),
        }
    }

    /// Waits for the result, however long that takes. Dropping the future leaves the task running.
    ///
    /// A task that fails gives its error, or else `TASK_FAILED`, `TASK_CANCELED` or
    /// `TASK_REJECTED`. One that pauses for the caller gives `INPUT_REQUIRED`.
    pub async fn wait(&self) -> Result<Done<T>> {
        self.read(Box::pin(self.client.follow(&self.saved)).await?).await
    }

    async fn read(&self, result: Bytes) -> Result<Done<T>> {
        // The result is in hand, so it is read even if the agent cannot now say which release it speaks.
        let schemas = self.client.declared().await.ok().and_then(|declared| {
            Some(declared.schemas(&self.client.release(&declared, self.saved.wire_tool()).ok()?))
        });
        finish(&self.saved, result, schemas.as_ref())
    }
}

impl<T: Tool> IntoFuture for Task<T> {
    type Output = Result<Done<T>>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { self.wait().await })
    }
}

impl<T: Tool> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.saved.fmt(f)
    }
}

impl Client {
    /// Polls tasks at this interval. By default it starts at half a second and doubles up to 30.
    pub fn poll_every(self, interval: Duration) -> Client {
        self.set(|settings| settings.poll_every = Some(interval))
    }

    /// The handle of a saved task, which must be of this agent and of the tool `T`.
    pub fn resume<T: Tool>(&self, saved: SavedTask) -> Result<Task<T>> {
        self.check_agent(&saved)?;
        if saved.tool != T::INFO.name {
            let (theirs, ours) = (quote(&saved.tool), T::INFO.name);
            return Err(misconfigured(format!("the saved task is of `{theirs}`, not `{ours}`")));
        }
        Ok(Task::new(self.clone(), saved, Vec::new()))
    }

    /// Waits for a task of any tool, as [`Task::wait`] does, and gives its result as JSON.
    pub async fn wait_json(&self, saved: &SavedTask) -> Result<Value> {
        self.check_agent(saved)?;
        Ok(Value::from_slice(&self.follow(saved).await?)?)
    }

    fn check_agent(&self, saved: &SavedTask) -> Result<()> {
        let (theirs, ours) = (quote(&saved.agent), shown(self.url()));
        if saved.agent == ours {
            return Ok(());
        }
        Err(misconfigured(format!("the saved task is of {theirs}, not {ours}")))
    }

    async fn follow(&self, task: &SavedTask) -> Result<Bytes> {
        let mut bell = self.settings.hooks.as_ref().map(|hooks| hooks.bell(&task.task_id));
        let mut pause = FIRST_PAUSE;
        loop {
            if let Some(result) = self.look(task).await? {
                return Ok(result);
            }
            let limit = self.settings.poll_every.unwrap_or(pause);
            match &mut bell {
                Some(bell) => drop(tokio::time::timeout(limit, bell.rung()).await),
                None => tokio::time::sleep(limit).await,
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// The task's result, if it has one. The agent's own report comes first, and then what its webhook said.
    async fn look(&self, task: &SavedTask) -> Result<Option<Bytes>> {
        let report = self.report(task).await;
        let polled = report.as_ref().map_err(Error::clone).and_then(|own| own.result(task));
        let Some(hooks) = self.settings.hooks.as_ref() else { return polled };
        if report.is_ok() && !matches!(polled, Ok(None)) {
            return polled;
        }
        match (hooks.ending(task).await?, polled) {
            (Some(pushed), _) => Report::Adcp(pushed).result(task),
            // An agent that cannot be polled may still send its webhook.
            (None, Err(error)) if error.code().as_str() == NO_TOOL => Ok(None),
            (None, polled) => polled,
        }
    }
}
