//! `sales-social`: a social platform's audiences, catalogs, creatives and pixels.

use serde_json::{Value, json};

use super::{estimates, is_event, oauth};
use crate::mock::answer::{Answer, Outcome, error, ok};
use crate::mock::call::{Call, Receipt};
use crate::mock::js::{self, Members};
use crate::mock::required::{need_choice, need_items, need_text, need_texts};
use crate::mock::route::{Dialect, NamedBy, Platform, Tenancy};
use crate::mock::state::new_id;

pub(in crate::mock) static PLATFORM: Platform = Platform {
    name: "sales-social",
    fixture: include_str!("../fixtures/sales-social.json"),
    tenancy: Tenancy {
        kind: "advertiser",
        id: "advertiser_id",
        domain: "adcp_advertiser",
        named_by: NamedBy::Path("/v1.3/advertiser/"),
    },
    dialect: Dialect::TRACED,
    counted: &["audience", "catalog", "creative", "pixel", "token"],
    folders: &[],
    open: &[("POST /oauth/token", oauth::token)],
    routes: &[
        ("GET /v1.3/advertiser/{id}/info", |call| ok(call.tenant.clone())),
        ("GET /v1.3/advertiser/{id}/custom_audience/list", |call| call.list("audience")),
        ("POST /v1.3/advertiser/{id}/custom_audience/create", |call| call.once(create_audience)),
        ("POST /v1.3/advertiser/{id}/custom_audience/upload", upload_members),
        ("GET /v1.3/advertiser/{id}/catalog/list", |call| call.list("catalog")),
        ("POST /v1.3/advertiser/{id}/catalog/create", |call| call.once(create_catalog)),
        ("POST /v1.3/advertiser/{id}/catalog/upload", upload_items),
        ("GET /v1.3/advertiser/{id}/creative/list", |call| call.list("creative")),
        ("POST /v1.3/advertiser/{id}/creative/create", |call| call.once(create_creative)),
        ("GET /v1.3/advertiser/{id}/pixel/list", |call| call.list("pixel")),
        ("POST /v1.3/advertiser/{id}/pixel/create", |call| call.once(create_pixel)),
        ("POST /v1.3/advertiser/{id}/event/track", track_events),
        ("POST /v1.3/advertiser/{id}/delivery_estimate", estimates::delivery),
        ("POST /v1.3/advertiser/{id}/audience_reach_estimate", estimates::reach),
        ("POST /v1.3/advertiser/{id}/audience/{audience_id}/lookalike", estimates::lookalike),
    ],
};

const SOURCES: &[&str] =
    &["customer_file", "website_traffic", "app_activity", "lookalike", "engagement"];
const FORMATS: &[&str] = &["native_feed", "story_video", "vertical_video", "carousel_image"];
const IDENTIFIERS: &[&str] = &[
    "hashed_email_sha256",
    "hashed_phone_sha256",
    "hashed_email_or_phone_sha256",
    "mobile_advertising_id",
];

/// Makes a record of the platform's `own` members, and those of the request's `fields` that are text.
fn create(
    call: &mut Call,
    kind: &'static str,
    body: &Value,
    fields: &[&str],
    mut own: Value,
) -> Outcome {
    own["advertiser_id"] = call.tenant_id().into();
    for field in fields {
        own[field] = body.text(field).into();
    }
    call.create(Receipt::new(kind, body, &body.pick(fields)), js::defined(own))
}

fn create_audience(call: &mut Call, body: &Value) -> Outcome {
    need_texts(body, &["name", "source_type"])?;
    need_choice(body, "source_type", SOURCES, "invalid_source_type")?;
    let now = js::stamp(0);
    let own = json!({
        "audience_id": new_id("ca", 16),
        "member_count": 0,
        "status": "building",
        "created_at": now,
        "updated_at": now,
    });
    create(call, "audience", body, &["name", "description", "source_type"], own)
}

fn create_catalog(call: &mut Call, body: &Value) -> Outcome {
    need_texts(body, &["name", "vertical"])?;
    let own = json!({ "catalog_id": new_id("cat", 16), "status": "active", "item_count": 0 });
    create(call, "catalog", body, &["name", "vertical"], own)
}

fn create_creative(call: &mut Call, body: &Value) -> Outcome {
    let required = ["name", "format_id", "primary_text", "landing_page_url", "media_url"];
    need_texts(body, &required)?;
    need_choice(body, "format_id", FORMATS, "invalid_format")?;
    let own = json!({ "creative_id": new_id("cr", 16), "status": "pending_review", "created_at": js::stamp(0) });
    create(call, "creative", body, &[&required[..], &["cta_label"]].concat(), own)
}

fn create_pixel(call: &mut Call, body: &Value) -> Outcome {
    need_text(body, "name")?;
    let own = json!({
        "pixel_id": new_id("px", 16),
        "status": "active",
        "events_received_24h": 0,
        "created_at": js::stamp(0),
    });
    create(call, "pixel", body, &["name", "domain"], own)
}

fn is_sha256(value: &Value) -> bool {
    let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    value.as_str().is_some_and(|hash| hash.len() == 64 && hash.bytes().all(is_digit))
}

fn upload_members(call: &mut Call) -> Outcome {
    let body = call.body()?;
    let id = need_text(&body, "audience_id")?;
    let audience = call.record("audience", id)?;
    let identifier = need_choice(&body, "identifier_type", IDENTIFIERS, "invalid_identifier_type")?;
    let members = need_items(&body, "members")?;
    let unhashed = members.iter().position(|member| !is_sha256(member));
    if let Some(at) = unhashed.filter(|_| identifier.starts_with("hashed_")) {
        let message = format!("members[{at}] is not a SHA-256 in lower-case hexadecimal.");
        return Err(error(400, "invalid_hash_format", message));
    }
    js::add(&mut audience.shown["member_count"], members.len());
    audience.update("status", "active");
    Ok(Answer::new(
        202,
        json!({ "audience_id": id, "status": "active", "batch_size": members.len() }),
    ))
}

fn upload_items(call: &mut Call) -> Outcome {
    let body = call.body()?;
    let id = need_text(&body, "catalog_id")?;
    let catalog = call.record("catalog", id)?;
    let count = need_items(&body, "items")?.len();
    js::add(&mut catalog.shown["item_count"], count);
    Ok(Answer::new(202, json!({ "catalog_id": id, "batch_size": count })))
}

/// Keeps the events that carry a hashed identifier, and drops the rest.
fn track_events(call: &mut Call) -> Outcome {
    let body = call.body()?;
    let id = need_text(&body, "pixel_id")?;
    let pixel = call.record("pixel", id)?;
    let events = need_items(&body, "events")?;
    let hashes = ["email_sha256", "phone_sha256", "external_id_sha256"];
    let identified = |event: &Value| hashes.iter().any(|key| is_sha256(&event["user_data"][key]));
    let kept = events.iter().filter(|event| is_event(event) && identified(event)).count();
    if kept == 0 {
        let message =
            format!("No event has a name, a time, and one of {} in user_data.", hashes.join(", "));
        return Err(error(400, "no_matchable_events", message));
    }
    js::add(&mut pixel.shown["events_received_24h"], kept);
    ok(json!({ "pixel_id": id, "events_received": kept, "events_dropped": events.len() - kept }))
}
