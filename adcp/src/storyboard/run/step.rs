//! Runs one step.

use std::time::Instant;

use serde_json::Value;

use super::agent::{Agent, CONTROLLER, Seen};
use super::context::Trace;
use super::substitute::Unresolved;
use super::{Context, Runner, assets, build_probe, seed};
use crate::storyboard::format::Step;
use crate::storyboard::probe::Probe;
use crate::storyboard::report::redact::Secrets;
use crate::storyboard::report::{Skip, SkipReason, StepResult, Verdict, cause};
use crate::storyboard::value::{Path, anywhere, uuid};
use crate::{Error, Result};

/// Why a step ends before its checks.
pub(crate) enum Stop {
    Skip(Skip),
    Fail(String),
}

pub(crate) type Flow<T> = Result<T, Stop>;

impl From<Skip> for Stop {
    fn from(skip: Skip) -> Stop {
        Stop::Skip(skip)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Stop {
        Stop::Fail(cause(&error))
    }
}

impl From<String> for Stop {
    fn from(why: String) -> Stop {
        Stop::Fail(why)
    }
}

impl From<&str> for Stop {
    fn from(why: &str) -> Stop {
        Stop::Fail(why.to_owned())
    }
}

/// One step while it runs.
pub(crate) struct Turn<'a> {
    pub runner: &'a Runner,
    pub agent: &'a Agent,
    pub step: Step<'a>,
    pub kit: &'a Value,
    pub context: &'a mut Context,
    /// The caller's credentials.
    pub secrets: Secrets,
    pub began: jiff::Timestamp,
    pub result: StepResult,
}

/// The reads that need authentication and take an empty request, in order of preference.
const AUTH_PROBES: [&str; 7] = [
    "list_creatives",
    "get_media_buy_delivery",
    "list_authorized_properties",
    "get_signals",
    "list_property_lists",
    "list_collection_lists",
    "list_content_standards",
];

/// A step's task, which the test kit may name.
pub(super) fn task_of(step: Step<'_>, kit: &Value, agent: &Agent) -> Option<String> {
    let spec = step.spec;
    let Some(path) = spec.task.strip_prefix("$test_kit.") else {
        return Some(spec.task.clone());
    };
    let named = Path(path).text(kit).or(spec.task_default.as_deref());
    if path != "auth.probe_task" {
        return named.map(str::to_owned);
    }
    named.into_iter().chain(AUTH_PROBES).find(|tool| agent.has(tool)).map(str::to_owned)
}

impl Runner {
    /// Runs one step, and returns its result and the context for the next.
    ///
    /// # Errors
    /// The agent cannot be reached or refuses to list its tools, or the test kit holds a mistake.
    /// Whatever happens in the step itself is in its result.
    pub async fn run_step(
        &self,
        step: Step<'_>,
        context: Context,
    ) -> Result<(StepResult, Context)> {
        self.run_step_with(step, None, context).await
    }

    /// Like [`run_step`](Self::run_step), and sends `request`, if there is one, in place of the step's own.
    ///
    /// # Errors
    /// As for `run_step`.
    pub async fn run_step_with(
        &self,
        step: Step<'_>,
        request: Option<Value>,
        mut context: Context,
    ) -> Result<(StepResult, Context)> {
        let (story, clock) = (step.story, Instant::now());
        let tested = self.meet(None, &story.release.version).await?;
        let agent = self.meet(step.spec.agent.as_deref(), &story.release.version).await?;
        let kit = self.kit(story)?;
        let mut result = StepResult {
            id: step.id().to_owned(),
            title: step.title().to_owned(),
            phase_id: step.phase_id().to_owned(),
            phase_title: step.phase_title().to_owned(),
            optional: step.phase.optional,
            task: step.task().to_owned(),
            place: story.place(step.line),
            ..StepResult::default()
        };
        if context.run.id.is_none() {
            if let Err(refusal) = self.check_may_run(story, &tested) {
                result.verdict = Verdict::Skipped(refusal.skip);
                return Ok((result, context));
            }
            context.run.id = Some(uuid());
            context.run.unseeded = seed::obstacle(story, &tested);
            for (key, value) in self.values.iter().chain(&story.file.context) {
                context.values.entry(key).or_insert_with(|| value.clone());
            }
            if let Err(gap) = build_probe::bind(story, &tested.capabilities, kit, &mut context)? {
                context.run.unseeded = Some(gap);
            }
        }
        let (secrets, began) = (self.secrets(kit), jiff::Timestamp::now());
        let mut turn = Turn {
            runner: self,
            agent: &agent,
            step,
            kit,
            context: &mut context,
            secrets,
            began,
            result,
        };
        Box::pin(turn.take(request)).await;
        let mut result = turn.finish();
        result.duration_ms = clock.elapsed().as_millis() as u64;
        Ok((result, context))
    }

    pub(super) fn secrets(&self, kit: &Value) -> Secrets {
        let mut secrets = Secrets::default();
        self.peers
            .values()
            .chain([&self.client])
            .flat_map(|client| client.secrets())
            .for_each(|secret| secrets.add(&secret));
        secrets.learn(&kit["auth"]);
        secrets
    }
}

impl Turn<'_> {
    pub fn is_official(&self) -> bool {
        self.step.story.is_official()
    }

    /// Notes that a rerun needs a context value.
    pub fn needs(&mut self, key: &str) {
        self.result
            .needs
            .extend(self.context.get(key).map(|value| (key.to_owned(), value.clone())));
    }

    async fn take(&mut self, request: Option<Value>) {
        let (spec, phase) = (self.step.spec, self.step.phase);
        if self.context.enter(self.step.phase_id()) {
            self.context.run.phase.skipped =
                phase.skip_if.as_ref().is_some_and(|condition| self.holds(&condition.value));
            if self.is_official() {
                self.context.run.aliases.clear();
            }
        }
        let task = task_of(self.step, self.kit, self.agent);
        self.result.task = task.clone().unwrap_or_else(|| spec.task.clone());
        if let Err(Stop::Skip(skip)) = self.pass_phase_gates() {
            self.result.verdict = Verdict::Skipped(skip);
            return self.note_inapplicable();
        }
        self.result.verdict = match self.attempt(task, request).await {
            Err(Stop::Skip(skip)) => Verdict::Skipped(skip),
            Err(Stop::Fail(why)) => {
                self.result.error = Some(why);
                Verdict::Failed
            }
            Ok(()) if self.has_failed() => Verdict::Failed,
            Ok(()) if spec.seed.is_some() => Verdict::Seeded,
            Ok(()) => Verdict::Passed,
        };
        self.note_inapplicable();
        self.leave_state();
    }

    pub fn has_failed(&self) -> bool {
        self.result.error.is_some() || self.result.failed_checks().next().is_some()
    }

    async fn attempt(&mut self, task: Option<String>, request: Option<Value>) -> Flow<()> {
        let spec = self.step.spec;
        if let Some(seed) = &spec.seed {
            return self.seed(seed).await;
        }
        let task = task.ok_or_else(|| {
            SkipReason::NotApplicable.because(format!("no tool of the agent fits `{}`", spec.task))
        })?;
        if let Some(probe) = Probe::named(&task) {
            let seen = self.probe(probe).await?;
            self.result.response = Some(seen.data.clone()).filter(|data| !data.is_null());
            self.judge(&seen).await;
            self.capture(&task, &seen).await;
            return self.is_supported();
        }
        match spec.requires_tool.as_deref() {
            Some(CONTROLLER) if !self.agent.has(CONTROLLER) => {
                return Err(SkipReason::MissingTestController
                    .because("the agent has no test controller")
                    .into());
            }
            required => required.map_or(Ok(()), |tool| self.needs_tool(tool))?,
        }
        let seen = self.call(&task, request).await?;
        self.grade(&task, &seen).await;
        self.is_supported()
    }

    async fn grade(&mut self, tool: &str, seen: &Seen) {
        let worked = std::iter::once(seen).chain(&seen.others).any(|seen| seen.ok);
        let spec = self.step.spec;
        // A faulty request with no `expect_error` may be served or refused, and its checks decide.
        let may_refuse = self.step.story.has_released_reading()
            && (spec.negative_path.is_some() || spec.sample_request_skip_schema);
        match (spec.expect_error, worked) {
            (true, true) => {
                self.result.error = Some("an error was expected, and the call succeeded".to_owned())
            }
            (false, false) if may_refuse && seen.error["code"].is_string() => {}
            (false, false) => self.result.error = Some(seen.complaint()),
            _ => {}
        }
        self.judge(seen).await;
        self.watch(tool, seen);
        self.capture(tool, seen).await;
    }

    fn leave_state(&mut self) {
        let (step, passed) = (self.step, self.result.verdict == Verdict::Passed);
        let answer =
            self.result.response.clone().filter(|_| step.story.index().quoted.contains(step.id()));
        let is_inapplicable = self.result.skipped_for(&[SkipReason::NotApplicable]);
        let trace = Trace {
            passed,
            is_inapplicable,
            began: self.began,
            answer: answer.unwrap_or_default(),
        };
        self.context.run.steps.insert(step.id().to_owned(), trace);
        if step.spec.stateful {
            self.note_state();
        }
        if let Some(skip) = self.result.skip().filter(|skip| skip.reason == SkipReason::LiveGuard) {
            self.context.run.stop = Some((step.id().to_owned(), skip.clone()));
        }
        if !passed {
            return;
        }
        let counts =
            step.spec.contributes_if.as_ref().is_none_or(|condition| self.holds(&condition.value));
        if let Some(flag) = step.flag().filter(|_| counts) {
            self.context
                .run
                .flags
                .entry(flag.to_owned())
                .or_insert((step.phase_id().to_owned(), step.id().to_owned()));
        }
        // A later step that cannot get its assets ends the storyboard now, before anything is bought for it.
        let ahead = step
            .story
            .index()
            .asset_formats
            .iter()
            .filter(|(id, _)| !self.context.run.steps.contains_key(id));
        let gap = ahead.into_iter().find_map(|(id, format)| {
            let format = self.context.at(format.as_str()?.strip_prefix("$context.")?)?;
            let Err(Unresolved::Asset(why)) = assets::build(format, self.context, self.kit) else {
                return None;
            };
            let applies = self.agent.has(step.story.step(id).ok()?.task());
            applies.then(|| (id.clone(), SkipReason::FixtureUnavailable.because(why)))
        });
        self.context.run.stop = gap;
    }

    fn finish(mut self) -> StepResult {
        let result = &mut self.result;
        result.overlay = result.response.as_ref().is_some_and(|answer| {
            Path("ext.adcp_overlay").present(answer).is_some_and(|mark| *mark != false)
        });
        if result.verdict == Verdict::Failed {
            result.expected = self.step.spec.expected.as_ref().map(|text| text.trim().to_owned());
            // The runner's conventions may have put a value in the request that no token names.
            for (key, value) in &self.context.values {
                if result.request.as_ref().is_some_and(|request| {
                    anywhere(request, &mut |_, sent| sent == value && !sent.is_boolean())
                }) {
                    result.needs.insert(key.clone(), value.clone());
                }
            }
        } else {
            result.needs.clear();
        }
        result.request.iter().chain(&result.response).for_each(|value| self.secrets.learn(value));
        self.secrets.step(result);
        self.result
    }
}
