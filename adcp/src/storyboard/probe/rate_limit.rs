//! `expect_rate_limit_not_replayed`: sends new requests until one is limited, waits, and repeats that one.

use std::time::Duration;

use serde_json::json;

use crate::storyboard::report::SkipReason::{MissingTestKitContract, RateLimitNotTriggered};
use crate::storyboard::run::agent::Seen;
use crate::storyboard::run::{Flow, Turn};
use crate::storyboard::value::uuid;

impl Turn<'_> {
    pub(super) async fn trip_rate_limit(&mut self) -> Flow<Seen> {
        self.needs_contract("rate_limit_trip_runner", MissingTestKitContract)?;
        let trip =
            self.step.spec.rate_limit_trip.as_ref().ok_or("this task needs a `rate_limit_trip`")?;
        let tool = &trip.trip_target_task;
        self.needs_tool(tool)?;
        let mut request =
            self.request(tool, trip.trip_target_sample_request.clone().into(), self.is_official())?;
        self.guard(&self.agent.client, tool, &request).await?;
        for attempts in 1..=trip.max_attempts {
            request["idempotency_key"] = uuid().into();
            let limited = self.agent.ask(tool, request.clone()).await?;
            if limited.code() != Some("RATE_LIMITED") {
                continue;
            }
            self.result.request = Some(request.clone());
            let wait = limited
                .retry_after()
                .ok_or("missing_retry_after: RATE_LIMITED came without `retry_after`")?;
            let longest = trip.replay_max_wait_seconds.unwrap_or(30.0).min(3600.0);
            if wait > longest {
                return Err(format!(
                    "replay_wait_exceeded: `retry_after` is {wait} s, over {longest} s"
                )
                .into());
            }
            tokio::time::sleep(Duration::from_secs_f64(wait)).await;
            let again = self.agent.ask(tool, request).await?;
            let shown = |seen: &Seen| json!({ "code": seen.code(), "data": seen.data });
            return Ok(Seen::found(
                json!({ "attempts": attempts, "trip_response": shown(&limited), "replay_response": shown(&again) }),
            ));
        }
        Err(RateLimitNotTriggered.because("rate_limit_not_triggered").into())
    }
}
