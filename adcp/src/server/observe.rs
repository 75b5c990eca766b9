//! The span, log line and metrics of a call. None of them holds a secret or any of the request's body.

use std::time::Instant;

use tracing::Span;
use tracing::field::Empty;

use super::envelope::Sealed;
use crate::platform::{Caller, Identity};
use crate::types::{ErrorCode, ToolInfo};
use crate::{Error, Result};

/// Sends warnings and errors to standard error, unless the program has set a subscriber.
pub(super) fn log_by_default() {
    let log = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN);
    log.with_ansi(false).with_writer(std::io::stderr).try_init().ok();
}

/// A call in progress.
pub(super) struct Watch {
    pub span: Span,
    tool: &'static str,
    began: Instant,
}

impl Watch {
    pub fn start(tool: &'static ToolInfo, caller: &Caller) -> Watch {
        // At a lower level, the default log would show a warning without the call that it is about.
        let span = tracing::warn_span!(
            "adcp",
            tool = tool.name,
            caller = caller.name(),
            account = Empty,
            mode = Empty
        );
        Watch { span, tool: tool.name, began: Instant::now() }
    }

    pub fn finish(self, answer: &Result<Sealed>) {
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

/// Adds the resolved account to the call's span.
pub(super) fn account(account: &Identity) {
    Span::current().record("account", account.id.as_str()).record("mode", account.mode.as_str());
}

/// Logs the reason that an error keeps from the buyer.
pub(super) fn log_cause(error: &Error) {
    if let Some(cause) = error.cause_text() {
        tracing::warn!(code = error.code().as_str(), cause, "a call failed");
    }
}
