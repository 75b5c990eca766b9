//! The builder's settings for delivery reports.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::platform::Platform;
use crate::server::Server;
use crate::services::reports::Clock;
use crate::services::reports::readings::SlowReports;

impl<P: Platform> Server<P> {
    /// Keeps each delivery reading, and gives it to buyers for `max_age` before the handler is asked again.
    ///
    /// The handler may then [report later](crate::platform::Ctx::report_later).
    pub fn slow_reports(mut self, max_age: Duration) -> Self {
        self.settings.insert(SlowReports(max_age));
        self
    }

    /// Sets the clock by which reports are scheduled, guarantees are judged and notice is counted, for a test.
    ///
    /// It must not run backwards. Everything else keeps the system's time.
    pub fn clock(mut self, now: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        self.settings.insert(Clock(Arc::new(now)));
        self
    }
}
