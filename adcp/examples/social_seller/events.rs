//! Event sources as the platform's pixels, and conversions through its server-side API.

use std::collections::HashMap;

use adcp::creative::escape;
use adcp::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::network::{Network, unsupported};

const KIND: &str = "pixel";
const PIXEL_SCRIPT: &str = "https://social.example/pixel.js";

/// The domain, if it has one, of each pixel that the platform has, by the platform's id.
pub type Pixels = HashMap<String, Option<String>>;

pub async fn pixels(network: Network<'_>) -> Result<Pixels> {
    #[derive(Deserialize)]
    struct Listed {
        pixels: Vec<Pixel>,
    }
    #[derive(Deserialize)]
    struct Pixel {
        pixel_id: String,
        domain: Option<String>,
    }
    let Listed { pixels } = network.list(KIND).await?;
    Ok(pixels.into_iter().map(|pixel| (pixel.pixel_id, pixel.domain)).collect())
}

pub async fn list(pixels: &Pixels, network: Network<'_>) -> Result<Vec<SyncedEventSource>> {
    let listed = |(buyers_id, pixel): (String, String)| {
        if pixels.contains_key(&pixel) {
            row(&buyers_id, SyncedEventSourceAction::Unchanged, pixel)
        } else {
            SyncedEventSource::new(buyers_id, SyncedEventSourceAction::Deleted)
        }
    };
    Ok(network.synced(KIND).await?.into_iter().map(listed).collect())
}

/// Syncs the source at `index` in the request.
pub async fn sync(
    source: &EventSourceToSync,
    index: usize,
    pixels: &Pixels,
    network: Network<'_>,
) -> Result<SyncedEventSource> {
    // A pixel's own events never pass the SDK, so the platform must hold the domain too.
    let refuse = |what| unsupported(what).at(format!("/event_sources/{index}/allowed_domains"));
    let domain = match source.allowed_domains.as_deref().unwrap_or_default() {
        [] => None,
        [domain] => Some(domain),
        _ => return Err(refuse("give a pixel more than one domain")),
    };
    let buyers_id = &source.event_source_id;
    if let Some(pixel) = network.id(KIND, buyers_id).await?
        && let Some(held) = pixels.get(&pixel)
    {
        if domain.is_some() && domain != held.as_ref() {
            return Err(refuse("change a pixel's domain"));
        }
        return Ok(row(buyers_id, SyncedEventSourceAction::Unchanged, pixel));
    }
    let new = json!({ "name": source.name.as_ref().unwrap_or(buyers_id), "domain": domain });
    let pixel = network.create(KIND, "pixel_id", buyers_id, new).await?;
    Ok(row(buyers_id, SyncedEventSourceAction::Created, pixel))
}

fn row(buyers_id: &str, action: SyncedEventSourceAction, pixel: String) -> SyncedEventSource {
    let snippet =
        format!(r#"<script async src="{PIXEL_SCRIPT}" data-pixel="{}"></script>"#, escape(&pixel));
    let setup = SyncedEventSourceSetup::new()
        .snippet(snippet)
        .snippet_type(SyncedEventSourceSetupSnippetType::Javascript);
    SyncedEventSource::new(buyers_id, action).seller_id(pixel).setup(setup)
}

pub async fn log(req: LogEventRequest, network: Network<'_>) -> Result<LogEventSuccess> {
    #[derive(Deserialize)]
    struct Tracked {
        events_received: i64,
    }
    let unknown =
        || Error::new(ErrorCode::ReferenceNotFound, "no such event source").at("/event_source_id");
    let pixel = network.id(KIND, &req.event_source_id).await?.ok_or_else(unknown)?;

    let mut response = LogEventSuccess::new(req.events.len() as i64, 0);
    let mut conversions = Vec::new();
    for event in &req.events {
        match conversion(event) {
            Ok(conversion) => conversions.push(conversion),
            Err(why) => {
                let failure = LogEventPartialFailure::new(
                    &event.event_id,
                    ErrorCode::ValidationError.as_str(),
                    why,
                );
                response.partial_failures.get_or_insert_default().push(failure);
            }
        }
    }
    if req.events.iter().filter_map(|event| event.user_match.as_deref()).any(has_other_identifiers)
    {
        response = response.warnings(["Only hashed_email and hashed_phone are used for matching."]);
    }
    if !conversions.is_empty() {
        let batch = json!({ "pixel_id": pixel, "events": conversions });
        let tracked: Tracked = network.post("event", "track", &batch).await?;
        response.events_processed = tracked.events_received;
    }
    Ok(response)
}

fn has_other_identifiers(user: &UserMatch) -> bool {
    let mut others = user.clone();
    others.hashed_email = None;
    others.hashed_phone = None;
    others != UserMatch::new()
}

fn conversion(event: &Event) -> Result<Value, &'static str> {
    let user = event.user_match.as_deref();
    let user = user
        .filter(|user| user.hashed_email.is_some() || user.hashed_phone.is_some())
        .ok_or("the platform matches only by hashed_email or hashed_phone")?;
    let time = event.event_time.timestamp().map_err(|_| "event_time is out of range")?;
    let custom =
        event.custom_event_name.as_deref().filter(|_| event.event_type == EventType::Custom);
    Ok(json!({
        "event_id": event.event_id,
        "event_name": custom.unwrap_or(event.event_type.as_str()),
        "event_time": time.as_second(),
        "action_source": event.action_source,
        "event_source_url": event.event_source_url,
        "user_data": { "email_sha256": user.hashed_email, "phone_sha256": user.hashed_phone },
        "custom_data": event.custom_data,
    }))
}
