//! Scripted answers, which stand in for a route's own a set number of times.

use std::time::Duration;

use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue};
use regex::Regex;
use serde_json::{Value, json};

use super::answer::{Answer, error};
use super::js::{self, Members};
use super::state::new_id;

const MAX_PATTERN: usize = 512;

pub(super) struct Script {
    pub id: String,
    /// `method`, and `path` or `path_regex`.
    matcher: Value,
    pattern: Option<Regex>,
    remaining: u64,
    created_at: String,
    reply: Reply,
}

#[derive(Clone)]
pub(super) struct Reply {
    answer: Answer,
    headers: HeaderMap,
    delay: Duration,
}

impl Script {
    /// Reads the body of `POST /_scenario/script`, or says what is wrong with it.
    pub(super) fn read(body: &Value) -> Result<Script, String> {
        let (wanted, response) = (&body["match"], &body["response"]);
        let mut matcher = wanted.pick(&["path", "path_regex"]);
        matcher["method"] = match &wanted["method"] {
            Value::Null => "*".into(),
            Value::String(method) => method.to_uppercase().into(),
            _ => return Err("Send match.method as a string.".into()),
        };
        if is_set(&wanted["path"]) == is_set(&wanted["path_regex"]) {
            return Err("Send exactly one of match.path and match.path_regex.".into());
        }
        let given = |value: &Value| Some(value.clone()).filter(|value| !value.is_null());
        let status = whole("response.status", given(&response["status"]), 500, 100, 599)? as u16;
        let delay = whole("delay_ms", given(&body["delay_ms"]), 0, 0, u64::MAX)?;
        let answer = match given(&response["body"]) {
            Some(body) => Answer::new(status, drop_stacks(body)),
            None => error(status, "scripted_response", "A test scripted this answer."),
        };
        let headers = headers(&response["headers"])?;
        Ok(Script {
            id: new_id("script", 16),
            pattern: wanted.get("path_regex").map(pattern).transpose()?,
            matcher,
            remaining: whole("times", body.get("times").cloned(), 1, 1, u64::MAX)?,
            created_at: js::stamp(0),
            reply: Reply { answer, headers, delay: Duration::from_millis(delay) },
        })
    }

    pub(super) fn describe(&self) -> Value {
        json!({
            "script_id": self.id,
            "match": self.matcher,
            "remaining": self.remaining,
            "created_at": self.created_at,
        })
    }

    fn matches(&self, method: &str, path: &str) -> bool {
        [method, "*"].contains(&self.matcher.word("method"))
            && match self.matcher.get("path") {
                Some(exact) => exact == path,
                None => self.pattern.as_ref().is_some_and(|pattern| pattern.is_match(path)),
            }
    }
}

/// Uses up one turn of the oldest script that matches.
pub(super) fn take(scripts: &mut Vec<Script>, method: &str, path: &str) -> Option<Reply> {
    let at = scripts.iter().position(|script| script.matches(method, path))?;
    scripts[at].remaining -= 1;
    Some(if scripts[at].remaining == 0 {
        scripts.remove(at).reply
    } else {
        scripts[at].reply.clone()
    })
}

impl Reply {
    pub(super) async fn send(self) -> Response {
        tokio::time::sleep(self.delay).await;
        (self.headers, self.answer).into_response()
    }
}

/// The official mock takes every member named `stack` out of what its control routes send.
pub(super) fn drop_stacks(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(drop_stacks).collect(),
        Value::Object(members) => members
            .into_iter()
            .filter(|(key, _)| !key.eq_ignore_ascii_case("stack"))
            .map(|(key, value)| (key, drop_stacks(value)))
            .collect(),
        other => other,
    }
}

/// JavaScript's truth.
fn is_set(value: &Value) -> bool {
    !(value.is_null() || value == false || value == "" || value.as_f64() == Some(0.0))
}

fn whole(
    name: &str,
    value: Option<Value>,
    default: u64,
    least: u64,
    most: u64,
) -> Result<u64, String> {
    let Some(value) = value else { return Ok(default) };
    let number = value.as_f64().filter(|n| n.fract() == 0.0 && *n >= 0.0).map(|n| n as u64);
    number.filter(|n| (least..=most).contains(n)).ok_or_else(|| match most {
        u64::MAX => format!("Send {name} as a whole number, {least} or more."),
        _ => format!("Send {name} as a whole number from {least} to {most}."),
    })
}

fn pattern(source: &Value) -> Result<Regex, String> {
    let source = source.as_str().filter(|source| source.chars().count() <= MAX_PATTERN);
    let source = source.ok_or_else(|| {
        format!("Send match.path_regex as a string of up to {MAX_PATTERN} characters.")
    })?;
    Regex::new(source).map_err(|cause| format!("match.path_regex: {cause}"))
}

/// The script's headers, but for those that frame the body.
fn headers(given: &Value) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    for (name, value) in given.as_object().into_iter().flatten() {
        let value = value.as_str().and_then(|value| HeaderValue::from_str(value).ok());
        let header = HeaderName::try_from(name).ok().zip(value);
        let inserted = header.and_then(|(name, value)| headers.try_insert(name, value).ok());
        inserted
            .ok_or_else(|| format!("response.headers: {name:?} cannot be sent as a header."))?;
    }
    headers.remove(CONTENT_LENGTH);
    headers.remove(TRANSFER_ENCODING);
    Ok(headers)
}
