//! Describes a scripted answer.

use std::time::Duration;

use serde_json::{Value, json};

/// An answer that a mock gives in place of a route's own: by default a 500, once.
///
/// It applies to calls with a valid credential and tenant. The route itself does not run.
#[derive(Clone, Debug)]
#[must_use]
pub struct Script(pub(super) Value);

impl Script {
    /// Answers this method (`*` for any) at exactly this path.
    pub fn on(method: &str, path: &str) -> Script {
        Script(json!({ "match": { "method": method, "path": path } }))
    }

    /// Answers this method (`*` for any) at every path in which this regular expression is found.
    pub fn matching(method: &str, pattern: &str) -> Script {
        Script(json!({ "match": { "method": method, "path_regex": pattern } }))
    }

    /// Sets the answer's status.
    pub fn status(mut self, status: u16) -> Script {
        self.0["response"]["status"] = status.into();
        self
    }

    /// Adds a header to the answer.
    pub fn header(mut self, name: &str, value: &str) -> Script {
        self.0["response"]["headers"][name] = value.into();
        self
    }

    /// Sets the answer's body.
    pub fn body(mut self, body: Value) -> Script {
        self.0["response"]["body"] = body;
        self
    }

    /// Waits this long before answering.
    pub fn delay(mut self, delay: Duration) -> Script {
        self.0["delay_ms"] = u64::try_from(delay.as_millis()).unwrap_or(u64::MAX).into();
        self
    }

    /// Answers this many calls.
    pub fn times(mut self, times: u32) -> Script {
        self.0["times"] = times.into();
        self
    }
}
