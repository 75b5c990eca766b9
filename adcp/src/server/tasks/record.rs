//! A task as it is stored.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::PUSH;
use crate::Result;
use crate::mode::Mode;
use crate::platform::approval::Awaited;
use crate::platform::{AccountKey, Caller, Deferred, Frame, Job, Origin, TaskRef};
use crate::server::Call;
use crate::server::unsettled::Setback;
use crate::server::webhooks::{Notification, enqueue};
use crate::store::{Key, Write, now};
use crate::types::{
    self, AdcpProtocol, DateTime, GetTaskStatusProgress, McpWebhookPayload, PushNotificationConfig,
    TaskStatus, TaskType, Wire,
};
use crate::wire::Version;

pub(crate) const KIND: &str = "task";

/// How long an ended task can still be read.
const KEPT: i64 = 30 * 86_400_000;

/// The first and the longest wait before a job is resumed.
const WAITS: (i64, i64) = (250, 60_000);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Task {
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
    /// What a task of store format 1 has in place of `prepared`.
    pub notes: Map<String, Value>,
    pub job: Option<Job>,
    /// The id of the journal of the request that became this task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub journal: Option<String>,
    /// The key that the upstream was offered for that request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upstream_key: Option<String>,
    /// Whether that request ran out of time, so that each run goes on with it from its journal.
    #[serde(default)]
    pub continues: bool,
    /// The approval that it must have before it goes on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub awaits: Option<Box<Awaited>>,
    /// Why its steps are neither finished nor undone, while that is so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setback: Option<Setback>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ruling: Option<Ruling>,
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

/// What an operator has said of a task that the SDK could not settle.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ruling {
    NotDone,
    /// The JSON text of the output.
    Done(String),
}

pub(super) fn key(task: &TaskRef) -> Key {
    Key::new(KIND, task.scope.clone(), task.id.clone())
}

/// A time as the protocol writes it.
pub(crate) fn stamp(millis: i64) -> DateTime {
    jiff::Timestamp::from_millisecond(millis).unwrap_or_default().into()
}

impl Task {
    pub fn new(call: Call<'_>) -> Task {
        let (scope, created) = (call.scope(), now());
        let Origin { caller, key, account, tenant, mode, version } = Origin::of(scope);
        Task {
            caller,
            key,
            account,
            tenant,
            shared: false,
            mode,
            version,
            call: Frame { tool: call.tool.name.to_owned(), input: call.input.raw().into() },
            frames: Vec::new(),
            prepared: call.session.work.prepared.lock().clone(),
            notes: call.session.work.notes.lock().clone(),
            job: None,
            journal: scope.journal.id().filter(|_| scope.follow_up.is_none()).map(str::to_owned),
            upstream_key: scope
                .trail
                .idempotency_key()
                .filter(|_| scope.follow_up.is_none())
                .map(str::to_owned),
            continues: false,
            awaits: None,
            setback: None,
            ruling: None,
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

    pub fn origin(&self) -> Origin {
        Origin {
            caller: self.caller.clone(),
            key: self.key.clone(),
            account: self.account.clone(),
            tenant: self.tenant.clone(),
            mode: self.mode,
            version: self.version,
        }
    }

    /// The id of the journal of the task `id`.
    pub fn journal_id<'a>(&'a self, id: &'a str) -> &'a str {
        self.journal.as_deref().unwrap_or(id)
    }

    /// What an operator knows the task `id` by.
    pub fn claim_id(&self, id: &str) -> String {
        self.upstream_key.as_deref().unwrap_or(id).to_owned()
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
        (self.job, self.continues, self.awaits) =
            (deferred.job, deferred.continues, deferred.awaits);
        (self.failing_since, self.setback) = (None, None);
        let chosen = deferred
            .after
            .map(|after| now().saturating_add(after.as_millis().try_into().unwrap_or(i64::MAX)));
        Some(chosen.unwrap_or(self.back_off())).filter(|_| self.job.is_some() || self.continues)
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
        (self.continues, self.awaits, self.setback, self.ruling) = (false, None, None, None);
    }

    /// When the task is forgotten, if it has ended.
    pub fn kept_until(&self) -> Option<i64> {
        self.result.is_some().then_some(self.updated + KEPT)
    }

    pub fn write(&self, reference: &TaskRef, due: Option<i64>) -> Result<Write> {
        let write = Write::put(key(reference), serde_json::to_vec(self)?);
        Ok(match (self.kept_until(), due) {
            (Some(end), _) => write.expires(end),
            (None, Some(due)) => write.due(due),
            (None, None) => write,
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
        self.call.input = self.redacted_request().to_string().into();
        (self.frames, self.prepared, self.notes) = Default::default();
    }

    pub fn task_type(&self) -> TaskType {
        self.call.tool.as_str().into()
    }

    /// The protocol of the task's tool. That of an account tool is the media-buy one.
    pub fn protocol(&self) -> AdcpProtocol {
        match types::tool(&self.call.tool).map(|tool| AdcpProtocol::from(tool.domain)) {
            Some(AdcpProtocol::Unrecognized(_)) | None => AdcpProtocol::MediaBuy,
            Some(protocol) => protocol,
        }
    }

    pub fn completed_at(&self) -> Option<DateTime> {
        self.result.is_some().then(|| stamp(self.updated))
    }

    /// The webhook that the buyer registered. An ended task's has lost its credentials.
    pub fn webhook(&self) -> Option<Value> {
        self.request().get_mut(PUSH).map(Value::take)
    }

    /// The webhook that reports the present status, if the buyer registered one. `submitted` is never reported.
    pub fn notification(&self, id: &str) -> Option<Write> {
        let request = (self.status != TaskStatus::Submitted).then(|| self.request())?;
        let config = PushNotificationConfig::from_value(request.get(PUSH)?).ok()?;
        let mut payload = McpWebhookPayload::new(
            uuid::Uuid::new_v4().to_string(),
            config.operation_id.as_deref().unwrap_or(id),
            id,
            self.task_type(),
            self.status.clone(),
            stamp(self.updated),
        );
        let progress = self.percentage.map(|done| GetTaskStatusProgress::new().percentage(done));
        payload.protocol = Some(self.protocol());
        payload.message = self.message.clone();
        payload.token = config.token;
        payload.result = self.result.clone().or_else(|| Some(progress?.to_value()));
        let context = field!(SyncAccountsRequest.context);
        payload.extra.extend(request.get(context).map(|own| (context.to_owned(), own.clone())));

        let Value::Object(body) = payload.to_value() else { return None };
        let authentication = config.authentication.as_deref().map(Wire::to_value);
        Some(enqueue(Notification {
            mode: self.mode,
            url: config.url.into(),
            authentication,
            body,
        }))
    }
}
