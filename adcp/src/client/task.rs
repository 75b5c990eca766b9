//! Follows work that an agent finishes later.

use std::{fmt, marker::PhantomData, time::Duration};

use adcp_types::{Tool, Wire, json::Value};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use super::{
    Client, Done,
    answer::{copy, is_object, misconfigured, quote, unavailable, unusable},
    outcome::input_required,
    retry::Repeat,
    rpc::text,
    send::shown,
    step::{self, Step},
};
use crate::{Error, Result, wire::Version};

/// The tool that reads a task, and its names in earlier releases.
pub(super) const POLL_TOOLS: [&str; 3] = ["get_task_status", "tasks_get", "tasks/get"];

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
}

impl SavedTask {
    pub(super) fn new(
        client: &Client,
        tool: &str,
        task_id: String,
        account: Option<Value>,
    ) -> Self {
        SavedTask { agent: shown(client.url()).to_owned(), tool: tool.to_owned(), task_id, account }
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
        self.client.poll(&self.saved).await?.map(read).transpose()
    }

    /// Waits for the result, however long that takes. Dropping the future leaves the task running.
    ///
    /// A task that fails gives its error, or else `TASK_FAILED`, `TASK_CANCELED` or
    /// `TASK_REJECTED`. One that pauses for the caller gives `INPUT_REQUIRED`.
    pub async fn wait(&self) -> Result<Done<T>> {
        read(Box::pin(self.client.follow(&self.saved)).await?)
    }
}

fn read<T: Tool>(result: Bytes) -> Result<Done<T>> {
    Done::read(result.clone(), step::parse(&result)?.root())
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

    /// A webhook only ends a pause. The result is always read from the agent, so no other sender
    /// can settle the task.
    async fn follow(&self, task: &SavedTask) -> Result<Bytes> {
        let mut bell = self.settings.hooks.as_ref().map(|hooks| hooks.bell(&task.task_id));
        let mut pause = FIRST_PAUSE;
        loop {
            if let Some(result) = self.poll(task).await? {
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

    async fn poll(&self, task: &SavedTask) -> Result<Option<Bytes>> {
        let report = self.report(task).await.map_err(|error| {
            error
                .cause(format!("while polling task {:?}, which may still be running", task.task_id))
        })?;
        let doc = step::parse(&report)?;
        let (report, id) = (doc.root(), &task.task_id);
        let differs = |key, ours: &str| text(report, key).is_some_and(|theirs| theirs != ours);
        if differs(field!(GetTaskStatusResponse.task_id), id)
            || differs(field!(GetTaskStatusResponse.task_type), &task.tool)
        {
            return Err(unusable(format!("the agent reported on another task than {id:?}")));
        }
        match text(report, "status").unwrap_or_default() {
            "submitted" | "working" => Ok(None),
            "completed" => match report.get("result").filter(|result| is_object(*result)) {
                Some(result) if matches!(step::of_object(result)?, Step::Done) => {
                    Ok(Some(copy(result)))
                }
                _ => Err(unusable(format!(
                    "task {id:?} has completed, but the agent gave no result"
                ))),
            },
            status @ ("failed" | "canceled" | "rejected") => Err(step::ended(status, report)),
            "input-required" | "auth-required" => {
                Err(input_required(text(report, "message"), &report.to_value()))
            }
            other => Err(unavailable(format!("task {id:?} has the status {:?}", quote(other)))),
        }
    }

    /// Reads a task's report, by an earlier name of the tool if the agent lists only that.
    async fn report(&self, task: &SavedTask) -> Result<Bytes> {
        let declared = self.declared().await?;
        let major = self.settings.release.unwrap_or_else(Version::current).major;
        let mut input = adcp_types::GetTaskStatusRequest::new(&task.task_id)
            .include_result(true)
            .adcp_version(self.release(&declared)?)
            .adcp_major_version(i64::from(major))
            .to_value();
        if let Some(account) = &task.account {
            input["account"] = account.clone();
        }
        let input = input.to_string();
        let ask = |tool: &'static str| {
            let input = input.as_bytes();
            self.retrying(Repeat::Harmless, move || async move {
                let answer = self.attempt(tool, input, None).await?;
                match &answer.found.data {
                    Some(data) if step::is_report(step::parse(data)?.root()) => Ok(data.clone()),
                    _ => step::succeeded(&answer),
                }
            })
        };
        let known = self.connection.poll_tool.get();
        let refusal = match ask(known.unwrap_or(&POLL_TOOLS[0])).await {
            Err(refusal) if known.is_none() => refusal,
            report => return report,
        };
        let listed = self.tools().await.unwrap_or_default();
        match POLL_TOOLS.into_iter().find(|name| listed.iter().any(|tool| tool.name == *name)) {
            Some(name) if name != POLL_TOOLS[0] => {
                ask(self.connection.poll_tool.get_or_init(|| name)).await
            }
            _ => Err(refusal),
        }
    }
}
