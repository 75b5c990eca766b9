//! Event sources, and the events that each may carry.

use std::collections::HashSet;

use serde_json::Value;

use super::register::Register;
use crate::server::Call;
use crate::server::rules::values::Object;
use crate::server::rules::{Flow, Next, Rules};
use crate::types::tools::{LogEvent, SyncEventSources};
use crate::types::{
    ErrorCode, Event, LogEventPartialFailure, LogEventRequest, LogEventSuccess,
    SyncEventSourcesRequest, SyncEventSourcesSuccess, Tool,
};
use crate::{Error, Result};

const SOURCES: Register = Register {
    list: "event_sources",
    id: "event_source_id",
    kept: &["event_types", "value_currencies", "allowed_domains"],
    passing: &["errors", "health"],
};

pub(super) fn install(rules: &mut Rules) {
    if rules.handles(SyncEventSources::INFO) {
        rules.around::<SyncEventSources>(|request, next| Box::pin(sync(request, next)));
        rules.after::<SyncEventSources>(|synced, call| Box::pin(record(synced, call)));
        rules.around::<LogEvent>(|request, next| Box::pin(log(request, next)));
    }
}

async fn sync(
    request: SyncEventSourcesRequest,
    next: Next<'_, SyncEventSources>,
) -> Result<Flow<SyncEventSources>> {
    SOURCES.check(next.call)?;
    let supported = next
        .call
        .engine
        .registry
        .capability("/media_buy/conversion_tracking/supported_event_types");
    if let Some(Value::Array(supported)) = supported {
        for (index, source) in request.event_sources.iter().flatten().enumerate() {
            let mut types = source.event_types.iter().flatten();
            if let Some(at) =
                types.position(|wanted| !supported.iter().any(|own| own == wanted.as_str()))
            {
                let place = format!("/event_sources/{index}/event_types/{at}");
                return Err(Error::new(
                    ErrorCode::UnsupportedFeature,
                    "this agent does not take such events",
                )
                .at(place));
            }
        }
    }
    next.run(request).await
}

async fn record(
    mut synced: SyncEventSourcesSuccess,
    call: Call<'_>,
) -> Result<SyncEventSourcesSuccess> {
    SOURCES
        .record(call, &mut synced.event_sources, call.input.get("event_sources").is_none())
        .await?;
    Ok(synced)
}

/// Keeps from the adapter the events that their source does not allow, and repeats within the batch.
async fn log(mut request: LogEventRequest, next: Next<'_, LogEvent>) -> Result<Flow<LogEvent>> {
    // A source that the seller manages may never have been listed, so only the adapter can refuse an id.
    let source = SOURCES
        .table(next.call)
        .get(&request.event_source_id)
        .await?
        .unwrap_or_default()
        .definition;
    let allowed = Allowed::by(&source);
    let (received, mut seen, mut failures) =
        (request.events.len() as i64, HashSet::new(), Vec::new());
    request.events.retain(|event| {
        let fault = allowed.fault(event);
        failures.extend(
            fault.map(|fault| {
                LogEventPartialFailure::new(&event.event_id, "VALIDATION_ERROR", fault)
            }),
        );
        fault.is_none() && seen.insert((event.event_type.to_string(), event.event_id.clone()))
    });
    let mut logged = if request.events.is_empty() {
        LogEventSuccess::new(0, 0)
    } else {
        next.run(request).await?.done()?
    };
    logged.events_received = received;
    if !failures.is_empty() {
        logged.partial_failures.get_or_insert_default().extend(failures);
    }
    Ok(Flow::Done(logged))
}

/// What a source declared. An empty set allows anything.
struct Allowed {
    types: HashSet<String>,
    currencies: HashSet<String>,
    domains: HashSet<String>,
}

impl Allowed {
    fn by(source: &Value) -> Allowed {
        let set = |member| {
            source.list(member).iter().filter_map(Value::as_str).map(str::to_lowercase).collect()
        };
        Allowed {
            types: set("event_types"),
            currencies: set("value_currencies"),
            domains: set("allowed_domains"),
        }
    }

    fn fault(&self, event: &Event) -> Option<&'static str> {
        let allows = |set: &HashSet<String>, value: &str| {
            set.is_empty() || set.contains(&value.to_lowercase())
        };
        let money = event.custom_data.as_deref().filter(|data| data.value.is_some());
        let page = event.event_source_url.as_ref().and_then(|url| url.parse().ok());
        let on_allowed_domain = |host: &str| {
            allows(&self.domains, host)
                || host.match_indices('.').any(|(dot, _)| allows(&self.domains, &host[dot + 1..]))
        };
        if !allows(&self.types, event.event_type.as_str()) {
            Some("event_type is not among the source's event_types")
        } else if money.is_some_and(|data| {
            !allows(&self.currencies, data.currency.as_deref().unwrap_or_default())
        }) {
            Some("custom_data.currency is not among the source's value_currencies")
        } else if page.is_some_and(|page| !on_allowed_domain(page.host_str().unwrap_or_default())) {
            Some("event_source_url is not on one of the source's allowed_domains")
        } else {
            None
        }
    }
}
