//! Asks an agent how a task stands, by whichever means it has.

use adcp_types::{
    GetTaskStatusRequest, Wire,
    json::{Node, Value},
};
use bytes::Bytes;

use super::{
    Client, SavedTask,
    answer::{Answer, NO_TOOL, copy, is_object, quote, unavailable, unusable},
    outcome::input_required,
    retry::Repeat,
    step::{self, Step},
    step::{POLL_TOOLS, READ_STEP},
};
use crate::Result;
use crate::wire::members::text;

/// What an agent says of a task.
pub(super) enum Report {
    /// An AdCP task's report, or its webhook.
    Adcp(Bytes),
    A2a(Box<Answer>),
}

impl Report {
    /// The task's result if it has completed, none while it runs, and otherwise its error.
    pub(super) fn result(&self, task: &SavedTask) -> Result<Option<Bytes>> {
        match self {
            Report::Adcp(report) => of_report(step::parse(report)?.root(), task),
            Report::A2a(answer) => {
                let doc = answer.found.data.as_deref().map(step::parse).transpose()?;
                let data = doc.as_ref().map(|own| own.root());
                match step::of_answer(task.wire_tool(), answer, data)? {
                    Step::Done => Ok(answer.found.data.clone()),
                    Step::Open(_) | Step::Pending(_) => Ok(None),
                    Step::Buy(id) => {
                        Err(unusable(format!("buy {id:?} waits, with no task to follow")))
                    }
                    Step::Question => Err(input_required(
                        answer.found.note.as_deref(),
                        &data.map(Node::to_value).unwrap_or_default(),
                    )),
                }
            }
        }
    }
}

fn of_report(report: Node<'_>, task: &SavedTask) -> Result<Option<Bytes>> {
    let id = &task.task_id;
    let differs = |key, ours: &str| text(report, key).is_some_and(|theirs| theirs != ours);
    if differs(field!(GetTaskStatusResponse.task_id), id)
        || differs(field!(GetTaskStatusResponse.task_type), task.wire_tool())
    {
        return Err(unusable(format!("the agent reported on another task than {id:?}")));
    }
    match text(report, "status").unwrap_or_default() {
        "submitted" | "working" => Ok(None),
        "completed" => match report.get("result").filter(|result| is_object(*result)) {
            Some(result) if matches!(step::of_object(result)?, Step::Done) => {
                Ok(Some(copy(result)))
            }
            _ => Err(unusable(format!("task {id:?} has completed, but the agent gave no result"))),
        },
        status @ ("failed" | "canceled" | "rejected") => Err(step::ended(status, report)),
        "cancelled" => Err(step::ended("canceled", report)),
        "input-required" | "auth-required" => {
            Err(input_required(text(report, "message"), &report.to_value()))
        }
        other => Err(unavailable(format!(
            "task {id:?} has the status {:?} and may still be running, so ask about it again",
            quote(other)
        ))),
    }
}

impl Client {
    pub(super) async fn report(&self, task: &SavedTask) -> Result<Report> {
        let doubt = format!("while polling task {:?}, which may still be running", task.task_id);
        Box::pin(self.ask_about(task)).await.map_err(|error| error.cause(doubt))
    }

    async fn ask_about(&self, task: &SavedTask) -> Result<Report> {
        if task.is_buy {
            return self.report_by_buy(task).await.map(Report::Adcp);
        } else if !task.is_a2a_task {
            return self.adcp_report(task).await.map(Report::Adcp);
        }
        let read = || async {
            let answer = self.a2a_task(&task.task_id).await?;
            if answer.is_of_task() { Ok(answer) } else { Err(answer.to_error()) }
        };
        let answer = self.retrying(Repeat::Harmless, read).await?;
        // The handler may have answered since with an AdCP task of its own.
        let doc = answer.found.data.as_deref().map(step::parse).transpose()?;
        let data = doc.as_ref().map(|own| own.root());
        if let Ok(Step::Pending(task_id)) = step::of_answer(task.wire_tool(), &answer, data) {
            let inner = SavedTask { task_id, ..task.clone() };
            let mut report = Value::from_slice(&self.adcp_report(&inner).await?)?;
            if report[field!(GetTaskStatusResponse.task_id)] == inner.task_id.as_str() {
                report[field!(GetTaskStatusResponse.task_id)] = task.task_id.as_str().into();
            }
            return Ok(Report::Adcp(report.to_vec().into()));
        }
        drop(doc);
        Ok(Report::A2a(Box::new(answer)))
    }

    /// Reads a task's report with the first tool that gives one, which is then kept to.
    async fn adcp_report(&self, task: &SavedTask) -> Result<Bytes> {
        if let Some(known) = self.connection.poll_tool.get() {
            return self.report_by(known, task).await;
        }
        let mut refusal = match self.report_by(POLL_TOOLS[0], task).await {
            Err(refusal) if !refusal.is_transient() => refusal,
            report => return report,
        };
        // An agent may list a tool that the negotiated release lacks, or serve one that it does not list.
        for name in &POLL_TOOLS[1..] {
            match self.report_by(name, task).await {
                Ok(report) => {
                    self.connection.poll_tool.get_or_init(|| name);
                    return Ok(report);
                }
                Err(error) if refusal.code().as_str() == NO_TOOL => refusal = error,
                Err(_) => {}
            }
        }
        Err(refusal)
    }

    async fn report_by(&self, tool: &str, task: &SavedTask) -> Result<Bytes> {
        let mut input = GetTaskStatusRequest::new(&task.task_id).to_value();
        if tool != READ_STEP {
            input[field!(GetTaskStatusRequest.include_result)] = true.into();
            task.account.iter().for_each(|own| input["account"] = own.clone());
            for (name, value) in self.version_fields(&*self.declared().await?, task.wire_tool())? {
                input[name] = value;
            }
        }
        let input = input.to_vec();
        let read = || async {
            let answer = self.attempt(tool, &input, None).await?;
            match &answer.found.data {
                Some(data) if step::is_report(step::parse(data)?.root()) => Ok(data.clone()),
                _ => step::succeeded(&answer),
            }
        };
        let report = self.retrying(Repeat::Harmless, read).await?;
        match tool {
            READ_STEP => self.of_workflow_step(&Value::from_slice(&report)?).await,
            _ => Ok(report),
        }
    }
}
