//! A task as it is stored.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::PUSH;
use crate::Result;
use crate::mode::Mode;
use crate::platform::{AccountKey, Caller, Deferred, Frame, Job, TaskRef};
use crate::server::Call;
use crate::server::webhooks::{Notification, enqueue};
use crate::store::{Key, Write, now};
use crate::types::{self, TaskStatus};
use crate::wire::Version;

pub(super) const KIND: &str = "task";

/// How long an ended task can still be read.
const KEPT: i64 = 30 * 86_400_000;

/// The first and the longest wait before a job is resumed.
const WAITS: (i64, i64) = (250, 60_000);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Task {
    pub caller: Caller,
    pub key: Option<AccountKey>,
    pub account: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    /// Whether the caller's other accounts in its mode see it too.
    #[serde(default)]
    pub shared: bool,
    pub mode: Mode,
    pub version: Version,
    /// The buyer's own call.
    pub call: Frame,
    /// The calls that it was delegated to, innermost first.
    pub frames: Vec<Frame>,
    #[serde(default)]
    pub prepared: crate::server::session::Prepared,
    pub notes: Map<String, Value>,
    pub job: Option<Job>,
    pub status: TaskStatus,
    pub message: Option<String>,
    pub percentage: Option<f64>,
    pub created: i64,
    pub updated: i64,
    /// The run of the job that holds the task until its record is due.
    pub holder: Option<u64>,
    /// Whether the task was woken during that run, which may have missed the news.
    pub woken: bool,
    /// How many of the job's answers, up to the last, left it as it was.
    pub waits: u32,
    /// When the job's present run of transient failures began.
    pub failing_since: Option<i64>,
    /// The final answer, which may be a failure.
    pub result: Option<Value>,
}

pub(super) fn key(task: &TaskRef) -> Key {
    Key::new(KIND, task.scope.clone(), task.id.clone())
}

/// A time as the protocol writes it.
pub(super) fn stamp(millis: i64) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(millis).unwrap_or_default()
}

impl Task {
    pub fn new(call: Call<'_>) -> Task {
        let (scope, created) = (call.scope(), now());
        Task {
            caller: scope.caller.clone(),
            key: scope.key.clone(),
            account: scope.account.id.clone(),
            tenant: scope.account.tenant.clone(),
            shared: false,
            mode: scope.account.mode,
            version: scope.version,
            call: Frame { tool: call.tool.name.to_owned(), input: call.input.raw().to_owned() },
            frames: Vec::new(),
            prepared: call.session.work.prepared.lock().clone(),
            notes: call.session.work.notes.lock().clone(),
            job: None,
            status: TaskStatus::Submitted,
            message: None,
            percentage: None,
            created,
            updated: created,
            holder: None,
            woken: false,
            waits: 0,
            failing_since: None,
            result: None,
        }
    }

    /// Takes on a deferral, and says when its job is due.
    pub fn defer(&mut self, deferred: Deferred) -> Option<i64> {
        if self.job != deferred.job {
            self.waits = 0;
        }
        if (&self.status, &self.message, self.percentage)
            != (&deferred.status, &deferred.message, deferred.percentage)
        {
            self.updated = now();
        }
        (self.status, self.message, self.percentage) =
            (deferred.status, deferred.message, deferred.percentage);
        self.frames.extend(deferred.frames);
        self.job = deferred.job;
        self.failing_since = None;
        let chosen = deferred
            .after
            .map(|after| now().saturating_add(after.as_millis().try_into().unwrap_or(i64::MAX)));
        Some(chosen.unwrap_or(self.back_off())).filter(|_| self.job.is_some())
    }

    /// When to try again. Each wait is half as long again as the last.
    pub fn back_off(&mut self) -> i64 {
        let wait = WAITS.0 as f64 * 1.5_f64.powf(self.waits.into());
        self.waits = self.waits.saturating_add(1);
        now() + (wait as i64).min(WAITS.1)
    }

    pub fn end(&mut self, status: TaskStatus, result: Value) {
        (self.status, self.result, self.updated) = (status, Some(result), now());
        (self.job, self.message, self.percentage) = (None, None, None);
    }

    pub fn write(&self, reference: &TaskRef, due: Option<i64>) -> Result<Write> {
        let write = Write::put(key(reference), serde_json::to_vec(self)?);
        Ok(match due {
            _ if self.result.is_some() => write.expires(self.updated + KEPT),
            Some(due) => write.due(due),
            None => write,
        })
    }

    /// The buyer's request.
    pub fn request(&self) -> Value {
        serde_json::from_str(self.call.input.trim_start_matches('\u{feff}')).unwrap_or_default()
    }

    /// The buyer's request, without what is never shown again: credentials and bank details.
    pub fn redacted_request(&self) -> Value {
        let mut request = self.request();
        crate::types::secrets::remove(&mut request);
        request
    }

    /// Drops what only a running task needs, secrets included. Its last webhook is made before this.
    pub fn retire(&mut self) {
        self.call.input = self.redacted_request().to_string();
        (self.frames, self.prepared, self.notes) = Default::default();
    }

    /// The protocol of the task's tool.
    pub fn protocol(&self) -> &'static str {
        match types::tool(&self.call.tool).map(|tool| tool.domain) {
            Some(
                domain @ ("signals"
                | "creative"
                | "governance"
                | "brand"
                | "sponsored-intelligence"),
            ) => domain,
            _ => "media-buy",
        }
    }

    /// The webhook that reports the present status, if the buyer registered one. `submitted` is never reported.
    pub fn notification(&self, id: &str) -> Option<Write> {
        let request = (self.status != TaskStatus::Submitted).then(|| self.request())?;
        let config = request.get(PUSH)?;
        let mut body = Map::new();
        let members = [
            (
                "operation_id",
                Some(config.get("operation_id").cloned().unwrap_or_else(|| id.into())),
            ),
            ("task_id", Some(id.into())),
            ("task_type", Some(self.call.tool.as_str().into())),
            ("protocol", Some(self.protocol().into())),
            ("status", Some(self.status.as_str().into())),
            ("timestamp", Some(json!(stamp(self.updated)))),
            ("message", self.message.as_deref().map(Value::from)),
            ("token", config.get("token").cloned()),
            ("context", request.get("context").cloned()),
            (
                "result",
                self.result.clone().or_else(|| Some(json!({ "percentage": self.percentage? }))),
            ),
        ];
        body.extend(
            members.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))),
        );
        let (url, authentication) =
            (config["url"].as_str()?.to_owned(), config.get("authentication").cloned());
        Some(enqueue(Notification { mode: self.mode, url, authentication, body }))
    }
}
