//! Crossing between a compact tool's members and those of the tool that serves it.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::digest::{Digest, SHA256, digest};
use serde_json::Value;

use crate::schema::Issue;
use crate::server::Call;
use crate::server::compat::{self, with_node};
use crate::server::rules::values::{Object, typed};
use crate::types::{ErrorCode, Tool};
use crate::wire::jcs;
use crate::{Error, Result};

/// The members that pass from any compact request to the one that serves it.
pub(super) const ENVELOPE: [&str; 8] = [
    "account",
    "idempotency_key",
    "governance_context",
    "push_notification_config",
    "reporting_webhook",
    "context",
    "ext",
    "adcp_version",
];

/// The start of a pointer in the serving tool's request, and what it is in the buyer's.
pub(super) type Places = &'static [(&'static str, &'static str)];

/// The error of the serving tool, at the places of the buyer's request.
pub(super) fn relocated(error: Error, places: Places) -> Error {
    let moved = |pointer: &str| {
        let found = places
            .iter()
            .find_map(|(theirs, ours)| Some(format!("{ours}{}", pointer.strip_prefix(theirs)?)));
        found.unwrap_or_else(|| pointer.to_owned())
    };
    let issues = error
        .issue_list()
        .iter()
        .map(|issue| Issue::new(moved(&issue.pointer), &issue.keyword, &issue.message));
    let issues: Vec<_> = issues.collect();
    let error = match error.detail_data().filter(|details| details["pointer"].is_string()).cloned()
    {
        Some(mut details) => {
            details["pointer"] = moved(details.word("pointer")).into();
            error.details(details)
        }
        None => error,
    };
    if issues.is_empty() { error } else { error.issues(issues) }
}

/// A request for `T`. Its handler is promised a valid one, so what `T` cannot say is refused.
pub(super) fn request_of<T: Tool>(call: Call<'_>, request: &Value) -> Result<T::Request> {
    let schema = call.engine.request_schema(T::INFO)?;
    with_node(request, |node| schema.validate(node))?.map_err(|issues| {
        let cause = issues.first().map_or("", |issue| &issue.message);
        Error::new(
            ErrorCode::UnsupportedFeature,
            format!("this seller cannot take this as it is: it {cause}"),
        )
        .issues(issues)
    })?;
    typed(request)
}

/// Refuses any of `members` that `part`, which is at `at`, has.
pub(super) fn refuse(part: &Value, at: &str, members: &[&str]) -> Result<()> {
    match members.iter().find(|member| part.get(member).is_some()) {
        Some(member) => {
            let error = Error::new(
                ErrorCode::UnsupportedFeature,
                format!("this seller does not take {member} here"),
            );
            Err(error.at(format!("{at}/{member}")))
        }
        None => Ok(()),
    }
}

/// `value` without what the schema in `file` has no words for, if anything is left.
pub(super) fn narrowed(file: &str, value: &Value) -> Result<Option<Value>> {
    compat::current().trimmed(file, value)
}

/// The output of `T`, from members of which some may have no place in it.
pub(super) fn output<T: Tool>(members: &Value) -> Result<T::Output> {
    typed(narrowed(T::INFO.response_schema, members)?.as_ref().unwrap_or(members))
}

/// The protocol's digest of a value: the SHA-256 of its canonical JSON.
pub(super) fn digest_of(value: &Value) -> Result<String> {
    let mut canonical = Vec::new();
    with_node(value, |node| jcs::write(node, &mut canonical, &[]))?;
    Ok(spelt(digest(&SHA256, &canonical)))
}

/// A SHA-256 digest as the protocol spells it.
pub(super) fn spelt(digest: Digest) -> String {
    let mut text = "sha256:".to_owned();
    BASE64_URL_SAFE_NO_PAD.encode_string(digest, &mut text);
    text
}

/// The brand that a request names, itself or in its account.
pub(super) fn brand(request: &Value) -> Value {
    let brand = if request.has("brand") { &request["brand"] } else { &request["account"]["brand"] };
    if brand.is_null() { Value::Null } else { brand.only(&["domain", "brand_id", "countries"]) }
}
