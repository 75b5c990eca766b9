//! Event sources as the platform's pixels, and conversions through its server-side API.

use adcp::creative::escape;
use adcp::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::network::{Network, unsupported};

const KIND: &str = "pixel";
const PIXEL_SCRIPT: &str = "https://social.example/pixel.js";

pub async fn sync(source: EventSourceToSync, network: Network<'_>) -> Result<SyncedEventSource> {
    let (pixel, action) = match network.id(KIND, &source.event_source_id).await? {
        Some(pixel) => (pixel, SyncedEventSourceAction::Updated),
        None => {
            let domain = source.allowed_domains.iter().flatten().next();
            let new = json!({ "name": source.name.as_ref().unwrap_or(&source.event_source_id), "domain": domain });
            (
                network.create(KIND, "pixel_id", &source.event_source_id, new).await?,
                SyncedEventSourceAction::Created,
            )
        }
    };
    let setup = SyncedEventSourceSetup::new()
        .snippet(format!(
            r#"<script async src="{PIXEL_SCRIPT}" data-pixel="{}"></script>"#,
            escape(&pixel)
        ))
        .snippet_type(SyncedEventSourceSetupSnippetType::Javascript);
    let mut row =
        SyncedEventSource::new(source.event_source_id, action).seller_id(pixel).setup(setup);
    (row.name, row.event_types, row.value_currencies) =
        (source.name, source.event_types, source.value_currencies);
    Ok(row)
}

pub async fn log(req: LogEventRequest, network: Network<'_>) -> Result<LogEventSuccess> {
    #[derive(Deserialize)]
    struct Tracked {
        events_received: i64,
    }
    if req.test_event_code.is_some() {
        return Err(unsupported("keep test events apart from real ones").at("/test_event_code"));
    }
    let unknown =
        || Error::new(ErrorCode::ReferenceNotFound, "no such event source").at("/event_source_id");
    let pixel = network.id(KIND, &req.event_source_id).await?.ok_or_else(unknown)?;

    let (mut answer, mut events) = (LogEventSuccess::new(req.events.len() as i64, 0), Vec::new());
    for event in &req.events {
        match conversion(event) {
            Some(conversion) => events.push(conversion),
            None => {
                let message = "the platform matches only by hashed_email or hashed_phone";
                let failure =
                    LogEventPartialFailure::new(&event.event_id, "VALIDATION_ERROR", message);
                answer.partial_failures.get_or_insert_default().push(failure);
            }
        }
    }
    if !events.is_empty() {
        let tracked: Tracked =
            network.post("event", "track", &json!({ "pixel_id": pixel, "events": events })).await?;
        answer.events_processed = tracked.events_received;
    }
    Ok(answer)
}

fn conversion(event: &Event) -> Option<Value> {
    let user = event
        .user_match
        .as_deref()
        .filter(|user| user.hashed_email.is_some() || user.hashed_phone.is_some())?;
    Some(json!({
        "event_id": event.event_id,
        "event_name": event.custom_event_name.as_deref().unwrap_or(event.event_type.as_str()),
        "event_time": event.event_time.timestamp().ok()?.as_second(),
        "user_data": { "email_sha256": user.hashed_email, "phone_sha256": user.hashed_phone },
        "custom_data": event.custom_data,
    }))
}
