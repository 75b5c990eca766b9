//! The span, log line and metrics of a call. None of them holds a secret or any of the request's body.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use tracing::Span;
use tracing::field::Empty;

use super::envelope::Sealed;
use crate::platform::{Caller, Identity, Scope};
use crate::types::{ErrorCode, ToolInfo};
use crate::{Error, Result};

/// Sends warnings and errors to standard error, unless the program has set a subscriber.
pub(crate) fn log_by_default() {
    let log = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN);
    log.with_ansi(false).with_writer(std::io::stderr).try_init().ok();
}

/// A call's span, at the level `$level`.
macro_rules! span {
    ($level:ident, $tool:expr, $caller:expr) => {
        tracing::span!(
            tracing::Level::$level,
            "adcp",
            tool = $tool,
            caller = $caller.name(),
            account = Empty,
            mode = Empty
        )
    };
}

/// A call in progress.
pub(crate) struct Watch<'a> {
    pub span: Span,
    tool: &'static str,
    caller: &'a Caller,
    scope: OnceLock<Arc<Scope>>,
    began: Instant,
}

impl<'a> Watch<'a> {
    pub fn start(tool: &'static ToolInfo, caller: &'a Caller) -> Self {
        let (span, scope) = (span!(INFO, tool.name, caller), OnceLock::new());
        Watch { span, tool: tool.name, caller, scope, began: Instant::now() }
    }

    pub fn resolved(&self, scope: &Arc<Scope>) {
        account(&self.span, &scope.account);
        self.scope.get_or_init(|| scope.clone());
    }

    pub fn finish(mut self, answer: &Result<Sealed>) {
        // A log of warnings alone is spared the cost of a span, but for the calls that it tells of.
        if self.span.is_disabled()
            && answer.as_ref().is_err_and(|error| error.cause_text().is_some())
        {
            self.span = span!(WARN, self.tool, self.caller);
            self.scope.get().inspect(|scope| account(&self.span, &scope.account));
        }
        let _entered = self.span.enter();
        let outcome = match answer {
            Ok(_) => "ok",
            Err(error)
                if error.is_transient() || *error.code() == ErrorCode::ConfigurationError =>
            {
                "failed"
            }
            Err(_) => "refused",
        };
        answer.as_ref().err().into_iter().for_each(log_cause);
        tracing::debug!(
            outcome,
            code = answer.as_ref().err().map(|error| error.code().as_str()),
            "answered"
        );
        metrics::counter!("adcp_calls_total", "tool" => self.tool, "outcome" => outcome)
            .increment(1);
        metrics::histogram!("adcp_call_seconds", "tool" => self.tool).record(self.began.elapsed());
    }
}

/// Adds the resolved account to a call's span.
pub(crate) fn account(span: &Span, account: &Identity) {
    span.record("account", account.id.as_str()).record("mode", account.mode.as_str());
}

/// Logs the reason that an error keeps from the buyer.
pub(crate) fn log_cause(error: &Error) {
    if let Some(cause) = error.cause_text() {
        tracing::warn!(code = error.code().as_str(), cause, "a call failed");
    }
}
