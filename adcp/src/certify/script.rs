//! Makes the calls of a certification through the runner, and keeps each as a step of its report.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};

use crate::storyboard::{
    CheckResult, Context, Outcome, Report, Runner, SkipReason, StepResult, Storyboard,
    StoryboardResult, Verdict,
};
use crate::types::tools::GetTaskStatus;
use crate::types::{ErrorCode, TaskStatus, Tool, ToolInfo};
use crate::{Client, Error, Result};

static STEPS: LazyLock<Storyboard> = LazyLock::new(|| {
    Storyboard::parse("certify/steps.yaml", include_str!("steps.yaml"))
        .expect("the steps are valid")
});

/// How often a write is sent again after an error that may pass.
const RETRIES: u32 = 3;

pub(super) struct Script {
    runner: Runner,
    pub report: Report,
    /// The values of the samples' `$context` tokens.
    pub values: Map<String, Value>,
}

/// How a write ended.
pub(super) enum Written {
    Done(Value),
    /// Its task, whose id this is, had not ended in time.
    Waiting(String),
    /// The agent answered with an error, or with a response that fails a check.
    Refused {
        code: Option<ErrorCode>,
        why: String,
        response: Value,
    },
    /// It was not sent, for this reason.
    Unsent(String),
}

impl Script {
    /// The runner guards an agent on loopback too, so it writes to no account that may be live.
    pub async fn new(client: &Client) -> Result<Script> {
        let runner = Runner::new(client).guard_loopback();
        Ok(Script { report: runner.run(&[]).await?, runner, values: Map::new() })
    }

    /// Whether the agent lists a tool.
    pub fn has(&self, tool: &ToolInfo) -> bool {
        self.report.tools.iter().any(|own| own == tool.name)
    }

    /// Begins the storyboard that the next steps belong to.
    pub fn begin(&mut self, id: &str) {
        self.report.storyboards.retain(|story| !story.steps.is_empty());
        self.report.storyboards.push(StoryboardResult {
            id: format!("certify/{id}"),
            title: id.to_owned(),
            track: STEPS.track().map(str::to_owned),
            official: false,
            steps: Vec::new(),
            duration_ms: 0,
        });
    }

    /// Makes a call that is no step of the report.
    pub async fn ask(&self, step: &str, request: Value) -> Result<StepResult> {
        let context = Context { values: self.values.clone(), ..Context::default() };
        Ok(self.runner.run_step_with(STEPS.step(step)?, Some(request), context).await?.0)
    }

    pub fn keep(&mut self, mut step: StepResult) {
        let Some(story) = self.report.storyboards.last_mut() else { return };
        step.id = format!("{}_{}", story.steps.len() + 1, step.id);
        step.title.clone_from(&step.id);
        (step.phase_id, step.phase_title) = ("calls".to_owned(), "Calls".to_owned());
        story.duration_ms += step.duration_ms;
        story.steps.push(step);
    }

    pub fn last_step(&mut self) -> Option<&mut StepResult> {
        self.report.storyboards.last_mut()?.steps.last_mut()
    }

    /// Adds a step for a judgement that no one call holds.
    pub fn judge(&mut self, description: &str, outcome: Outcome) {
        let verdict = match &outcome {
            Outcome::Passed => Verdict::Passed,
            Outcome::Failed { .. } => Verdict::Failed,
            Outcome::NotApplicable(why) => Verdict::Skipped(SkipReason::NotApplicable.because(why)),
        };
        let check = CheckResult::new("upstream_evidence", description, outcome);
        let place = self.last_step().map(|step| step.place.clone()).unwrap_or_default();
        let (id, task) = ("verdict".to_owned(), check.check.clone());
        self.keep(StepResult {
            id,
            task,
            verdict,
            checks: vec![check],
            place,
            ..StepResult::default()
        });
    }

    /// Sends a write, and waits for its task for as long as `wait`. It also gives the request as it was sent.
    pub async fn write(
        &mut self,
        step: &str,
        mut request: Value,
        wait: Duration,
    ) -> Result<(Written, Value)> {
        let key = &mut request[field!(CreateMediaBuyRequest.idempotency_key)];
        if key.is_null() {
            *key = uuid::Uuid::new_v4().to_string().into();
        }
        let mut sent = self.ask(step, request.clone()).await?;
        for attempt in 1..=RETRIES {
            use ErrorCode::{IdempotencyInFlight, RateLimited, ServiceUnavailable};
            let is_lost = sent.verdict == Verdict::Failed && sent.response.is_none();
            if !is_lost
                && !matches!(
                    code(&sent),
                    Some(ServiceUnavailable | RateLimited | IdempotencyInFlight)
                )
            {
                break;
            }
            tokio::time::sleep(Duration::from_secs(attempt.into())).await;
            sent = self.ask(step, request.clone()).await?;
        }
        let request = sent.request.clone().unwrap_or(request);
        let response = sent.response.clone().unwrap_or_default();
        let written =
            match (&sent.verdict, response[field!(GetTaskStatusResponse.task_id)].as_str()) {
                (Verdict::Skipped(skip), _) if skip.reason == SkipReason::LiveGuard => {
                    return Err(not_sandbox());
                }
                (Verdict::Skipped(skip), _) => {
                    return Ok((Written::Unsent(skip.detail.clone()), request));
                }
                (Verdict::Failed, _) => refusal(&sent),
                (_, Some(task)) if is_open(&response) => {
                    self.keep(sent);
                    return Ok((self.follow(task, &request, wait).await?, request));
                }
                _ => Written::Done(response),
            };
        self.keep(sent);
        Ok((written, request))
    }

    async fn follow(&mut self, task: &str, request: &Value, wait: Duration) -> Result<Written> {
        let step = if self.has(GetTaskStatus::INFO) { "read_task" } else { "read_earlier_task" };
        let poll = json!({
            field!(GetTaskStatusRequest.task_id): task,
            field!(GetTaskStatusRequest.include_result): true,
            "account": request["account"],
        });
        let (began, mut pause) = (Instant::now(), Duration::from_millis(50));
        while began.elapsed() < wait {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(2));
            let read = self.ask(step, poll.clone()).await?;
            let response = read.response.clone().unwrap_or_default();
            let written = match read.verdict {
                Verdict::Skipped(_) => break,
                _ if is_open(&response) || read.response.is_none() => continue,
                Verdict::Passed if response["status"] == TaskStatus::Completed.as_str() => {
                    Written::Done(response["result"].clone())
                }
                _ => refusal(&read),
            };
            self.keep(read);
            return Ok(written);
        }
        Ok(Written::Waiting(task.to_owned()))
    }

    /// Takes the failure of the last step as the agent's right to refuse.
    pub fn excuse(&mut self, why: &str) {
        if let Some(step) = self.last_step() {
            (step.verdict, step.error) =
                (Verdict::Skipped(SkipReason::CapabilityUnsupported.because(why)), None);
        }
    }
}

/// The error that ends a run which cannot go on.
pub(super) fn stop(why: impl Into<String>) -> Error {
    Error::new(ErrorCode::InvalidState, why)
}

pub(super) fn not_sandbox() -> Error {
    let why = "the agent has not shown a sandbox account of this caller, and a live one is never certified";
    Error::new(ErrorCode::PermissionDenied, why)
}

fn is_open(response: &Value) -> bool {
    crate::storyboard::run::agent::open_status(response).is_some()
}

/// The error code of a response, or of the task that it reports on.
pub(super) fn code(step: &StepResult) -> Option<ErrorCode> {
    let response = step.response.as_ref().filter(|_| step.verdict == Verdict::Failed)?;
    let errors = [
        &response[field!(ListAccountsResponse.adcp_error)],
        &response["errors"][0],
        &response["error"],
    ];
    errors.into_iter().find_map(|error| error["code"].as_str()).map(ErrorCode::from)
}

fn refusal(step: &StepResult) -> Written {
    let response = step.response.clone().unwrap_or_default();
    let check = step
        .failed_checks()
        .next()
        .map(|check| format!("this does not hold: {}", check.description));
    let why = step
        .error
        .clone()
        .or(check)
        .unwrap_or_else(|| format!("the task is {}", response["status"]));
    Written::Refused { code: code(step), why, response }
}
