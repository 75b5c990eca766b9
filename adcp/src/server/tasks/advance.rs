//! Moves a task on: by its job, or by an ending from outside. Either way it stays in its own mode.

use std::sync::Arc;

use serde_json::Value;

use super::approval;
use super::progress::{Progress, already_ended};
use super::record::{Ruling, Task, key};
use crate::platform::{Deferred, Frame, Output, Step, TaskRef};
use crate::server::envelope::{self, Sealed, parsed};
use crate::server::registry::stored_tool;
use crate::server::unsettled::Setback;
use crate::server::{Call, Engine, Session, Work, observe};
use crate::store::{decode, now};
use crate::types::json::Doc;
use crate::types::{ErrorCode, Recovery, TaskStatus, ToolInfo};
use crate::upstream::Effect;
use crate::wire::digest::short_digest;
use crate::{Error, Result};

/// How long a job may fail in a way that could pass before its task fails.
const LONGEST_FAILURE: i64 = 7 * 86_400_000;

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

/// Why a task is moved on.
pub(super) enum Cause {
    /// It is due. This run's lease lasts until `end`, and the last had stopped by `earlier_end`.
    Due {
        end: i64,
        earlier_end: i64,
    },
    Outside(Ending),
}

/// A stored call, parsed.
struct Parsed<'a>(&'static ToolInfo, Doc<'a>);

impl<'a> Parsed<'a> {
    fn of(frame: &'a Frame) -> Result<Parsed<'a>> {
        Ok(Parsed(stored_tool(&frame.tool)?, parsed(frame.input.as_bytes())?))
    }

    fn call(&'a self, engine: &'a Engine, session: &'a Session) -> Call<'a> {
        Call { engine, session, tool: self.0, input: self.1.root() }
    }
}

impl Engine {
    /// Ends a task that has not ended. Its webhook is sent, and its job is not resumed again.
    pub(crate) async fn end_task(&self, reference: &TaskRef, ending: Ending) -> Result<()> {
        let record = self.store.get(&key(reference)).await?.ok_or_else(TaskRef::not_found)?;
        let task: Task = decode(&record)?;
        if task.result.is_some() {
            return Err(already_ended());
        }
        self.advance(reference, task, Arc::default(), Cause::Outside(ending)).await
    }

    /// Resumes the task's job, or applies an ending from outside.
    pub(super) async fn advance(
        &self,
        reference: &TaskRef,
        task: Task,
        work: Arc<Work>,
        cause: Cause,
    ) -> Result<()> {
        let (ending, lease_end, earlier_end) = match cause {
            Cause::Due { end, earlier_end } => (None, Some(end), earlier_end),
            Cause::Outside(ending) => (Some(ending), None, now()),
        };
        let from_outside = ending.is_some();
        let calls =
            task.frames.iter().chain([&task.call]).map(Parsed::of).collect::<Result<Vec<_>>>()?;
        let own = &calls[calls.len() - 1];
        let holder = task.holder.filter(|_| !from_outside);
        let failed = |error: &Error| {
            if error.may_pass()
                && !from_outside
                && task.failing_since.is_none_or(|since| now() - since < LONGEST_FAILURE)
            {
                let least = error.retry_delay().map_or(0, |delay| delay.as_millis() as i64);
                return Ok(Progress::Retry(least));
            }
            let answer =
                envelope::failure(error, task.version).with_context(own.1.root().get("context"));
            answer.to_value().map(|result| Progress::Ended(TaskStatus::Failed, result))
        };
        let journal = &*work.journal;
        let id = task.journal_id(reference.id()).to_owned();
        journal.load(self.begin_attempt(journal, id, true, lease_end), earlier_end).await?;
        let session = match self.reopen_task(reference, &task, work.clone()).await {
            Ok(session) => session,
            Err(error) if from_outside && error.may_pass() => return Err(error),
            Err(error) => {
                observe::log_cause(&error);
                return self
                    .record_progress(None, journal, reference, holder, failed(&error)?)
                    .await;
            }
        };
        let calls: Vec<Call<'_>> = calls.iter().map(|parsed| parsed.call(self, &session)).collect();
        let own = calls[calls.len() - 1];

        let ending = ending.or(task.ruling.as_ref().map(|ruling| ruled(ruling, own)));
        let is_told = ending.is_some();
        let told_to_fail = matches!(ending, Some(Ending::Failed(_)));
        let error = match self.guarded(own.scope(), run(&calls, &task, ending)).await {
            Ok(progress) => {
                return self.record_progress(Some(own), journal, reference, holder, progress).await;
            }
            // An ending that cannot be used is its sender's mistake, and leaves the task as it was.
            Err(error) if from_outside && !told_to_fail => {
                return journal.unlock(None).await.and(Err(error));
            }
            Err(error) => error,
        };
        session.work.discard_staged();
        let is_out_of_time = journal.attempt().is_out_of_time;
        let is_unfinished = match task.continues {
            true => own.is_unfinished(Some(&error)),
            false => journal.effect() == Effect::Unknown || journal.attempt().is_stuck,
        };
        let progress = if is_unfinished && is_out_of_time && !is_told {
            Progress::Deferred(Deferred { after: Some(Default::default()), ..task.as_deferred() })
        } else if is_unfinished && !told_to_fail {
            observe::log_cause(&error);
            let (mut setback, id) = (task.setback.clone(), task.claim_id(reference.id()));
            let due = Setback::note(&mut setback, &id, own, &error).await?;
            Progress::Unfinished(setback, due)
        } else {
            observe::log_cause(&error);
            failed(&error)?
        };
        for call in calls.iter().filter(|_| matches!(progress, Progress::Ended(..))) {
            if let Some(service) = &self.registry.tools[call.tool.index].service {
                self.bounded(service.failed(*call)).await.flatten()?;
            }
        }
        self.record_progress(Some(own), journal, reference, holder, progress).await
    }

    async fn reopen_task(
        &self,
        reference: &TaskRef,
        task: &Task,
        work: Arc<Work>,
    ) -> Result<Session> {
        let session = self.reopen(&task.origin(), work).await?;
        let scope = &session.scope;
        scope.task.get_or_init(|| reference.clone());
        scope.request.get_or_init(|| task.frames.first().unwrap_or(&task.call).clone());
        let seed = serde_json::to_vec(&(reference, &task.job))?;
        let of_job = || short_digest(&seed, 16);
        scope
            .trail
            .offer(task.upstream_key.clone().filter(|_| task.continues).unwrap_or_else(of_job));
        session.work.prepared.lock().clone_from(&task.prepared);
        session.work.notes.lock().clone_from(&task.notes);
        Ok(session)
    }
}

/// The ending that an operator has given a task.
fn ruled(ruling: &Ruling, call: Call<'_>) -> Ending {
    let undone = || {
        let message =
            "the seller could not carry this request out, and has removed what it had made";
        Error::new(ErrorCode::InvalidState, message).recovery(Recovery::Correctable)
    };
    match ruling {
        Ruling::Done(text) => call
            .read_output(text.as_bytes())
            .map_or_else(Ending::Failed, |output| Ending::Response { output, context: None }),
        Ruling::NotDone => Ending::Failed(undone()),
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
            match own.session.resume(own.engine, job).await {
                Err(error) if !error.may_pass() => {
                    return Err(own.session.undo_deferred(own.engine, error).await);
                }
                step => step?,
            }
        }
        (None, None) if task.continues => {
            if let Some(awaited) = &task.awaits
                && let Some(deferred) = approval::take_answer(own, awaited).await?
            {
                return Ok(Progress::Deferred(deferred));
            }
            let step = own.run(own.engine.read_request(own.tool, own.input)?).await;
            let step = approval::or_waiting(own, step).await?;
            let Step::Done(output) = step else { return Ok(waiting(step, task)) };
            return ended(own, &*output, None);
        }
        (None, None) => return Ok(Progress::Deferred(task.as_deferred())),
    };
    let Step::Done(output) = step else { return Ok(waiting(step, task)) };
    let mut output = calls[0].complete(output).await?;
    for pair in calls.windows(2) {
        output = pair[1].complete(output).await?;
    }
    ended(own, &*output, own_context)
}

/// The progress of a task that has no output yet.
fn waiting(step: Step, task: &Task) -> Progress {
    Progress::Deferred(match step {
        Step::Deferred(deferred) => deferred,
        Step::NeedsInput(question) => {
            let (status, message) = (TaskStatus::InputRequired, Some(question));
            Deferred { status, message, ..task.as_deferred() }
        }
        Step::Done(_) => task.as_deferred(),
    })
}

/// The progress of a task whose own call has this output. `context` stands in for the request's.
fn ended(own: Call<'_>, output: &dyn Output, context: Option<Value>) -> Result<Progress> {
    let answer: Sealed = envelope::seal(own, output).map_err(|error| own.too_late(error))?;
    let mut result = answer.with_context(own.input.get("context")).to_value()?;
    if let Some(context) = context {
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
        Deferred {
            status,
            message,
            percentage,
            continues: self.continues,
            awaits: self.awaits.clone(),
            ..Deferred::new(self.job.clone())
        }
    }
}
