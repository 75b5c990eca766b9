//! Moves a task on: by its job, or by an ending from outside. Either way it stays in its own mode.

use ring::digest::{SHA256, digest};
use serde_json::Value;

use super::record::{Task, key};
use crate::platform::{Deferred, Frame, Output, Step, TaskRef};
use crate::server::envelope::{self, Sealed, parsed};
use crate::server::{Call, Engine, Session, observe};
use crate::store::{Commit, decode, now};
use crate::types::json::Doc;
use crate::types::{self, ErrorCode, Recovery, TaskStatus, ToolInfo};
use crate::{Error, Result};

/// How long a job may fail in a way that could pass before its task fails.
const PATIENCE: i64 = 7 * 86_400_000;

/// How a task ends from outside.
pub(crate) enum Ending {
    /// The output of the tool that the handler deferred.
    Output(Box<dyn Output>),
    /// The output of the buyer's own call, and any `context` to show in place of the request's.
    #[cfg_attr(not(feature = "controller"), allow(dead_code))]
    Response {
        output: Box<dyn Output>,
        context: Option<Value>,
    },
    Failed(Error),
}

/// What a run came to.
enum Progress {
    Deferred(Deferred),
    /// Try again, after at least this many milliseconds.
    Retry(i64),
    Ended(TaskStatus, Value),
}

/// A stored call, parsed.
struct Parsed<'a>(&'static ToolInfo, Doc<'a>);

impl<'a> Parsed<'a> {
    fn of(frame: &'a Frame) -> Result<Parsed<'a>> {
        let tool = types::tool(&frame.tool)
            .ok_or_else(|| Error::config(format!("this build has no tool {}", frame.tool)))?;
        Ok(Parsed(tool, parsed(frame.input.as_bytes())?))
    }

    fn call(&'a self, engine: &'a Engine, session: &'a Session) -> Call<'a> {
        Call { engine, session, tool: self.0, input: self.1.root() }
    }
}

/// Whether a later run may do better. A configuration can be mended, so it does not end a task either.
fn may_pass(error: &Error) -> bool {
    error.is_transient() || *error.code() == ErrorCode::ConfigurationError
}

impl Engine {
    /// Ends a task that has not ended. Its webhook is sent, and its job is not resumed again.
    pub(crate) async fn end_task(&self, reference: &TaskRef, ending: Ending) -> Result<()> {
        let record = self.store.get(&key(reference)).await?.ok_or_else(TaskRef::not_found)?;
        let task: Task = decode(&record)?;
        if task.result.is_some() {
            return Err(already_ended());
        }
        self.advance(reference, task, Some(ending)).await
    }

    /// Applies `ending`, or without one, resumes the task's job.
    pub(super) async fn advance(
        &self,
        reference: &TaskRef,
        task: Task,
        ending: Option<Ending>,
    ) -> Result<()> {
        let from_outside = ending.is_some();
        let calls =
            task.frames.iter().chain([&task.call]).map(Parsed::of).collect::<Result<Vec<_>>>()?;
        let own = &calls[calls.len() - 1];
        let holder = task.holder.filter(|_| !from_outside);
        let failed = |error: &Error| {
            observe::log_cause(error);
            if may_pass(error)
                && !from_outside
                && task.failing_since.is_none_or(|since| now() - since < PATIENCE)
            {
                return Ok(Progress::Retry(
                    error.retry_delay().map_or(0, |delay| delay.as_millis() as i64),
                ));
            }
            let answer =
                envelope::failure(error, task.version).with_context(own.1.root().get("context"));
            answer.to_value().map(|result| Progress::Ended(TaskStatus::Failed, result))
        };
        let session = match self.reopen(reference, &task).await {
            Ok(session) => session,
            Err(error) if from_outside && may_pass(&error) => return Err(error),
            Err(error) => {
                return self.record_progress(None, reference, holder, failed(&error)?).await;
            }
        };
        observe::account(&tracing::Span::current(), &session.scope.account);
        let calls: Vec<Call<'_>> = calls.iter().map(|parsed| parsed.call(self, &session)).collect();
        let own = calls[calls.len() - 1];

        let told_to_fail = matches!(ending, Some(Ending::Failed(_)));
        let progress = match self.guarded(own, run(&calls, &task, ending)).await {
            Ok(progress) => progress,
            // An ending that cannot be used is its sender's mistake, and leaves the task as it was.
            Err(error) if from_outside && !told_to_fail => return Err(error),
            Err(error) => {
                *session.work.staged.lock() = Default::default();
                let progress = failed(&error)?;
                for call in calls.iter().filter(|_| matches!(progress, Progress::Ended(..))) {
                    if let Some(service) = &self.registry.tools[call.tool.index].service {
                        self.bounded(service.failed(*call)).await.flatten()?;
                    }
                }
                progress
            }
        };
        self.record_progress(Some(own), reference, holder, progress).await
    }

    /// Resolves the task's account again, which must still be the same account in the same mode.
    async fn reopen(&self, reference: &TaskRef, task: &Task) -> Result<Session> {
        let session =
            self.open(&task.caller, task.key.clone(), task.version, Default::default()).await?;
        let scope = &session.scope;
        let moved = task.tenant.is_some() && task.tenant != scope.account.tenant;
        if moved || (scope.account.mode, &scope.account.id) != (task.mode, &task.account) {
            let error = Error::new(
                ErrorCode::InvalidState,
                "the account has changed since this task began",
            );
            return Err(error
                .recovery(Recovery::Terminal)
                .cause(format!("a {} task's account is now {}", task.mode, scope.account.mode)));
        }
        scope.task.get_or_init(|| reference.clone());
        let seed = serde_json::to_vec(&(reference, &task.job))?;
        scope.trail.offer(hex::encode(&digest(&SHA256, &seed).as_ref()[..16]));
        session.work.prepared.lock().clone_from(&task.prepared);
        session.work.notes.lock().clone_from(&task.notes);
        Ok(session)
    }

    /// Stores what a run came to, with the webhook that reports it. `holder` is the run, unless it came from outside.
    async fn record_progress(
        &self,
        call: Option<Call<'_>>,
        reference: &TaskRef,
        holder: Option<u64>,
        progress: Progress,
    ) -> Result<()> {
        loop {
            let record = self.store.get(&key(reference)).await?.ok_or_else(TaskRef::not_found)?;
            let mut task: Task = decode(&record)?;
            let ends = matches!(progress, Progress::Ended(..));
            // The first ending stands, whoever brings it. Anything less counts only from the lease's holder.
            if task.result.is_some() || !(ends || task.holder == holder) {
                return holder.map(drop).ok_or_else(already_ended);
            }
            let shown = (task.status.clone(), task.message.clone(), task.percentage);
            task.holder = None;
            let due = match &progress {
                Progress::Deferred(deferred) => task.defer(deferred.clone()),
                Progress::Retry(least) => {
                    task.failing_since.get_or_insert_with(now);
                    Some(task.back_off().max(now() + least))
                }
                Progress::Ended(status, result) => {
                    task.end(status.clone(), result.clone());
                    None
                }
            };
            let woken = std::mem::take(&mut task.woken);
            let due = due.map(|due| if woken { now() } else { due });
            let changed = shown != (task.status.clone(), task.message.clone(), task.percentage);
            let mut writes =
                Vec::from_iter(changed.then(|| task.notification(reference.id())).flatten());
            if ends {
                task.retire();
            }
            writes.push(task.write(reference, due)?.if_version(record.version));
            let commit = match call {
                Some(call) => self.commit(call, &writes).await?,
                None => self.store.commit(writes).await.inspect(|_| self.outbox.wake())?,
            };
            if commit == Commit::Done {
                if ends {
                    let status = task.status.as_str().to_owned();
                    metrics::counter!("adcp_tasks_ended_total", "status" => status).increment(1);
                }
                return Ok(());
            } else if self.store.get(&record.key).await?.as_ref() == Some(&record) {
                return Err(Error::internal(
                    "a write that was staged with a task's progress conflicts",
                ));
            }
        }
    }
}

/// Gets the next step, and takes an output out through the rules of `calls`, which are innermost first.
async fn run(mut calls: &[Call<'_>], task: &Task, ending: Option<Ending>) -> Result<Progress> {
    let own = calls[calls.len() - 1];
    let mut own_context = None;
    let step = match (ending, task.job.clone()) {
        (Some(Ending::Output(output)), _) => Step::Done(output),
        (Some(Ending::Failed(error)), _) => return Err(error),
        (Some(Ending::Response { output, context }), _) => {
            calls = &calls[calls.len() - 1..];
            own_context = context;
            Step::Done(output)
        }
        (None, Some(job)) => {
            if let Some(service) = &own.engine.registry.tools[calls[0].tool.index].service {
                service.resuming(calls[0])?;
            }
            own.session.resume(own.engine, job).await?
        }
        (None, None) => return Ok(Progress::Deferred(task.as_deferred())),
    };
    let mut output = match step {
        Step::Done(output) => calls[0].complete(output).await?,
        Step::Deferred(deferred) => return Ok(Progress::Deferred(deferred)),
        Step::NeedsInput(question) => {
            let (status, message) = (TaskStatus::InputRequired, Some(question));
            return Ok(Progress::Deferred(Deferred { status, message, ..task.as_deferred() }));
        }
    };
    for pair in calls.windows(2) {
        output = pair[1].complete(output).await?;
    }
    let answer: Sealed = envelope::seal(own, &*output)?.with_context(own.input.get("context"));
    let mut result = answer.to_value()?;
    if let Some(context) = own_context {
        result["context"] = context;
    }
    let status = match result["status"].as_str() {
        Some("rejected") => TaskStatus::Rejected,
        _ => TaskStatus::Completed,
    };
    Ok(Progress::Ended(status, result))
}

impl Task {
    /// The deferral that leaves the task as it is.
    fn as_deferred(&self) -> Deferred {
        let (status, message, percentage) =
            (self.status.clone(), self.message.clone(), self.percentage);
        Deferred { status, message, percentage, ..Deferred::new(self.job.clone()) }
    }
}

fn already_ended() -> Error {
    Error::new(ErrorCode::InvalidState, "the task has already ended")
}
