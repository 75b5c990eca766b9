//! `log_event`. The handler gets only the events that their source allows and that are not yet logged.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::seen_events::{self, Claim, SeenEvents};
use super::{register, supported_event_types};
use crate::Result;
use crate::domain::syncs::events::{Screen, taken};
use crate::platform::Step;
use crate::server::{Call, Flow, Service};
use crate::services::accounts::is_in_doubt;
use crate::types::tools::LogEvent;
use crate::types::{
    ErrorCode, Event, LogEventPartialFailure, LogEventRequest, LogEventSuccess, SyncedEventSource,
};

pub(super) struct LogEventService;

#[derive(Serialize, Deserialize)]
pub(super) struct Prepared {
    source: String,
    idempotency_key: String,
    received: usize,
    repeated: usize,
    failures: Vec<LogEventPartialFailure>,
    /// The buyer's id and the record's id of each event that this request has claimed.
    claimed: Vec<(String, String)>,
}

impl Service for LogEventService {
    type Tool = LogEvent;
    type Prepared = Prepared;
    type Outcome = LogEventSuccess;

    async fn prepare(request: &mut LogEventRequest, call: Call<'_>) -> Result<Prepared> {
        let mut prepared = Prepared {
            source: request.event_source_id.clone(),
            idempotency_key: request.idempotency_key.clone(),
            received: request.events.len(),
            repeated: 0,
            failures: Vec::new(),
            claimed: Vec::new(),
        };
        prepared.screen(&mut request.events, call).await?;
        // A test event is not production data, so it neither hides a real one nor is hidden by one.
        if request.test_event_code.is_none() {
            prepared.claim(&mut request.events, call).await?;
        }
        Ok(prepared)
    }

    async fn execute(
        request: LogEventRequest,
        prepared: &Prepared,
        call: Call<'_>,
    ) -> Result<Step> {
        if request.events.is_empty() {
            return Ok(Step::done(LogEventSuccess::new(0, 0)));
        }
        let outcome = call.adapter::<LogEvent>(request).await.map(Flow::step);
        let nothing_logged = match &outcome {
            Ok(step) => matches!(step, Step::NeedsInput(_)),
            Err(error) => !is_in_doubt(call, error),
        };
        if nothing_logged {
            prepared.release(call).await?;
        }
        outcome
    }

    async fn finish(
        prepared: Prepared,
        mut logged: LogEventSuccess,
        call: Call<'_>,
    ) -> Result<LogEventSuccess> {
        let sent: Vec<&str> = prepared.claimed.iter().map(|(id, _)| id.as_str()).collect();
        let seen = prepared.seen(call);
        for ((_, record), taken) in prepared.claimed.iter().zip(taken(&sent, &logged)) {
            call.stage(seen.settle(record, taken)?);
        }
        logged.events_received = prepared.received as i64;
        if !prepared.failures.is_empty() {
            logged.partial_failures.get_or_insert_default().extend(prepared.failures);
        }
        if prepared.repeated > 0 {
            let warning = format!("Events ignored as duplicates: {}.", prepared.repeated);
            logged.warnings.get_or_insert_default().push(warning);
        }
        Ok(logged)
    }

    async fn failed(prepared: Prepared, call: Call<'_>) -> Result<()> {
        prepared.release(call).await
    }
}

impl Prepared {
    /// Drops the events that their source does not allow, and repeats within the request.
    async fn screen(&mut self, events: &mut Vec<Event>, call: Call<'_>) -> Result<()> {
        // A source that the seller manages may never have been listed, so only the adapter can refuse an id.
        let source = register::table::<SyncedEventSource>(call).get(&self.source).await?;
        let definition = source.and_then(|source| source.definition).unwrap_or_default();
        let screen = Screen::of(definition, supported_event_types(call)?);
        let mut ids = HashSet::new();
        events.retain(|event| {
            if let Some(fault) = screen.fault(event) {
                self.fail(event, ErrorCode::ValidationError, fault);
                return false;
            }
            let first = ids.insert(seen_events::id_of(event));
            self.repeated += usize::from(!first);
            first
        });
        Ok(())
    }

    /// Drops the events that another request has logged or is logging, and claims the others.
    async fn claim(&mut self, events: &mut Vec<Event>, call: Call<'_>) -> Result<()> {
        let records: Vec<String> = events.iter().map(seen_events::id_of).collect();
        let claims = self.seen(call).claim(&records).await?;
        for ((event, record), claim) in std::mem::take(events).into_iter().zip(records).zip(claims)
        {
            match claim {
                Claim::AlreadyLogged => self.repeated += 1,
                Claim::Unsettled => {
                    let why = "another request has this event, and its outcome is not yet known";
                    self.fail(&event, ErrorCode::Conflict, why);
                }
                Claim::Send => {
                    self.claimed.push((event.event_id.clone(), record));
                    events.push(event);
                }
            }
        }
        Ok(())
    }

    /// Lets the claimed events be sent again.
    async fn release(&self, call: Call<'_>) -> Result<()> {
        let seen = self.seen(call);
        let writes = self.claimed.iter().map(|(_, record)| seen.settle(record, false));
        call.engine.store.commit(writes.collect::<Result<_>>()?).await?;
        Ok(())
    }

    fn fail(&mut self, event: &Event, code: ErrorCode, why: &str) {
        self.failures.push(LogEventPartialFailure::new(&event.event_id, code.as_str(), why));
    }

    fn seen<'a>(&self, call: Call<'a>) -> SeenEvents<'a> {
        SeenEvents::of(call, &self.source, &self.idempotency_key)
    }
}
