//! `creative-ad-server`: a library of creatives, with their tags and delivery.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::ad_tags;
use super::dice::Dice;
use crate::mock::answer::{Outcome, ensure, error, invalid, missing, ok};
use crate::mock::call::{Call, Receipt};
use crate::mock::js::{self, DAY, Members};
use crate::mock::required::{need_choice, need_filled};
use crate::mock::route::{Dialect, Platform, Tenancy};
use crate::mock::state::new_id;

pub(in crate::mock) static PLATFORM: Platform = Platform {
    name: "creative-ad-server",
    fixture: include_str!("../fixtures/creative-ad-server.json"),
    tenancy: Tenancy::NETWORKS,
    dialect: Dialect { not_json: "invalid_request", ..Dialect::PLAIN },
    counted: &["creative"],
    folders: &[("/v1/creatives/", "creative")],
    open: &[("GET /serve/{id}", ad_tags::serve)],
    routes: &[
        ("GET /v1/formats", formats),
        ("GET /v1/creatives", list),
        ("POST /v1/creatives", |call| call.once(create)),
        ("GET /v1/creatives/{id}", |call| call.show("creative")),
        ("PATCH /v1/creatives/{id}", update),
        ("POST /v1/creatives/{id}/render", ad_tags::render),
        ("GET /v1/creatives/{id}/delivery", delivery),
    ],
};

const STATUSES: &[&str] = &["active", "paused", "archived", "rejected"];
/// The members by which a repeated `client_request_id` is compared with its creative as it is now.
const CONTENT: &[&str] = &["name", "advertiser_id", "format_id", "snippet", "click_url"];
const DEFAULT_PAGE: f64 = 50.0;
const MAX_PAGE: f64 = 200.0;
/// The longest delivery report.
const MAX_DAYS: i64 = 50_000;

fn formats(call: &mut Call) -> Outcome {
    let formats = call.fixture.list("formats").iter().map(|format| format.without(&["snippet"]));
    ok(json!({ "formats": formats.collect::<Value>() }))
}

/// Lists oldest first. A cursor is the creation time of the last creative on its page.
fn list(call: &mut Call) -> Outcome {
    let wanted = call.filter(&["advertiser_id", "format_id", "status"]);
    let since = call.query("created_after").unwrap_or_default();
    let past = call.query("cursor").map(|cursor| read_cursor(&cursor)).unwrap_or_default();
    let ids = call.query("creative_ids");
    let ids = ids.as_ref().map(|ids| ids.split(',').collect::<std::collections::HashSet<_>>());
    let limit = call.query("limit").and_then(|limit| js::number(&limit));
    let limit = limit.filter(|limit| limit.is_finite() && *limit > 0.0).unwrap_or(DEFAULT_PAGE);
    let limit = limit.clamp(1.0, MAX_PAGE);

    let mut found: Vec<&Value> = call.records("creative").collect();
    found.retain(|creative| {
        let named = ids.as_ref().is_none_or(|ids| ids.contains(creative.word("creative_id")));
        let created = creative.word("created_at");
        named && wanted(creative) && *created >= *since && *created > *past
    });
    found.sort_by_key(|creative| creative.word("created_at"));
    let more = found.len() > limit as usize && limit.fract() == 0.0;
    found.truncate(limit as usize);
    let last = found.last().filter(|_| more);
    let cursor = last.map(|creative| URL_SAFE_NO_PAD.encode(creative.word("created_at")));
    ok(js::defined(json!({ "creatives": found, "next_cursor": cursor })))
}

/// Decodes as much of a cursor as is base64. The official mock refuses none.
fn read_cursor(cursor: &str) -> String {
    let mut digits =
        cursor.split('=').next().unwrap_or_default().replace('+', "-").replace('/', "_");
    digits.retain(|digit| digit.is_ascii_alphanumeric() || "-_".contains(digit));
    let length = digits.len() * 3 / 4;
    digits.push_str(&"AAA"[..digits.len().next_multiple_of(4) - digits.len()]);
    let mut bytes = URL_SAFE_NO_PAD.decode(digits).unwrap_or_default();
    bytes.truncate(length);
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The format that the request names, or else the best for its `upload_mime` and size.
fn choose_format<'a>(call: &Call<'a>, body: &Value) -> Outcome<&'a Value> {
    if let Some(id) = body.filled("format_id") {
        return call.anyones("format", id).ok_or_else(|| missing("format", id));
    }
    let mime = body.filled("upload_mime");
    let mime =
        mime.ok_or_else(|| invalid("Send format_id or upload_mime.").with("field", "format_id"))?;
    let size = |of: &Value| of.number("width").zip(of.number("height"));
    let formats = call.fixture.list("formats").iter();
    let mut able = formats.filter(|format| format.texts("accepted_mimes").contains(&mime));
    let exact = able.clone().find(|format| size(body).is_some() && size(format) == size(body));
    exact.or_else(|| able.next()).ok_or_else(|| {
        let message = format!("No format takes {mime:?}, so send format_id.");
        error(422, "format_auto_detect_failed", message).with("field", "format_id")
    })
}

/// Now, or just after the newest creative: a cursor would skip creatives that share a millisecond.
fn clock(call: &mut Call) -> i64 {
    let newest = call.state.table("creative").last();
    let newest = newest.and_then(|(_, creative)| js::parse_date(creative.shown.word("created_at")));
    js::now().max(newest.map_or(0, |time| time + 1))
}

fn create(call: &mut Call, body: &Value) -> Outcome {
    let (name, advertiser) = (need_filled(body, "name")?, need_filled(body, "advertiser_id")?);
    let format = choose_format(call, body)?;
    let may_choose_id =
        std::env::var_os("MOCK_ALLOW_CREATIVE_ID_OVERRIDE").is_some_and(|on| on == "1");
    let chosen = body.text("creative_id").filter(|_| may_choose_id);
    let (id, now) = (chosen.map_or_else(|| new_id("cr", 16), str::to_owned), js::iso(clock(call)));
    let creative = js::defined(json!({
        "creative_id": id,
        "network_code": call.tenant_id(),
        "advertiser_id": advertiser,
        "format_id": format["format_id"],
        "name": name,
        "snippet": body.text("snippet"),
        "click_url": body.text("click_url"),
        "status": "active",
        "created_at": now,
        "updated_at": now,
    }));
    let receipt = Receipt::new("creative", body, &creative.pick(CONTENT));
    if let Some(repeat) = call.repeat(&receipt) {
        return Ok(repeat?.with("replayed", true));
    }
    if call.state.table("creative").contains_key(&id) && call.record("creative", &id).is_err() {
        let message = "Another network has a creative with this id.";
        return Err(error(409, "creative_id_conflict", message).with("field", "creative_id"));
    }
    Ok(call.insert(receipt, creative))
}

/// As in the official mock, a bad status does not undo the other changes.
fn update(call: &mut Call) -> Outcome {
    let body = call.body()?;
    let creative = call.record("creative", call.id)?;
    for key in ["snippet", "click_url", "name"].into_iter().filter(|key| body[key].is_string()) {
        creative.shown[key] = body[key].clone();
    }
    if body["status"].is_string() {
        creative.shown["status"] = need_choice(&body, "status", STATUSES, "invalid_status")?.into();
    }
    creative.touch();
    creative.fingerprint = js::fingerprint(&creative.shown.pick(CONTENT));
    ok(creative.shown.clone())
}

/// Daily figures that depend only on the creative and the date.
fn delivery(call: &mut Call) -> Outcome {
    let creative = call.record("creative", call.id)?.shown.clone();
    let start = js::parse_date(&call.query("start").unwrap_or(creative.word("created_at").into()));
    let end = call.query("end").map_or_else(|| Some(clock(call)), |end| js::parse_date(&end));
    let (start, end) = start.zip(end).ok_or_else(|| invalid("Send start and end as ISO 8601."))?;
    ensure(start <= end, "The period ends before it starts.")?;
    let days = ((end - start + DAY - 1) / DAY).max(1);
    ensure(days <= MAX_DAYS, &format!("A report covers up to {MAX_DAYS} days."))?;

    let format = call.anyones("format", creative.word("format_id")).unwrap_or(&Value::Null);
    let click_rate = call.fixture["click_rates"].amount(format.word("channel"));
    let day = |time: String| {
        let date = time.split('T').next().unwrap_or_default();
        let impressions = 1e4 + Dice::new(&format!("{}::{date}", call.id)).roll(90_001);
        json!({ "date": date, "impressions": impressions, "clicks": js::round(impressions * click_rate) })
    };
    let breakdown: Vec<Value> =
        (0..days).filter_map(|n| js::iso(start + n * DAY)).map(day).collect();
    let [impressions, clicks] = ["impressions", "clicks"]
        .map(|key| breakdown.iter().map(|day| day.amount(key)).sum::<f64>());
    ok(json!({
        "creative_id": call.id,
        "reporting_period": { "start": js::iso(start), "end": js::iso(end) },
        "totals": { "impressions": impressions, "clicks": clicks, "ctr": clicks / impressions },
        "breakdown": breakdown,
    }))
}
