//! The digests that tie an approval to a request, a plan or a delivery statement.

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::digest::{Digest, SHA256, digest};
use serde_json::{Value, json};

use crate::types::json::{Doc, Node};
use crate::wire::jcs;
use crate::{Error, Result};

/// What a buyer may add to a request after it was approved.
const METADATA: &[&[&str]] = &[&[field!(ListAccountsResponse.governance_context)], &["context"]];

/// What a governance agent may keep beside a plan. The spec closes this list.
const BOOKKEEPING: &[&[&str]] = &[
    &["version"],
    &["status"],
    &["syncedAt"],
    &["revisionHistory"],
    &["committedBudget"],
    &["committedByType"],
];

/// The `authorized_payload_hash` of a request: of all its fields but `governance_context` and `context`.
pub fn payload_hash(payload: &Value) -> Result<String> {
    Ok(BASE64_URL_SAFE_NO_PAD.encode(of_value(payload, METADATA)?))
}

/// The [`payload_hash`] of a request that is already parsed.
pub(crate) fn request_hash(request: Node<'_>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(of_node(request, METADATA))
}

/// The `plan_hash` of one plan of a `sync_plans` request.
pub fn plan_hash(plan: &Value) -> Result<String> {
    Ok(BASE64_URL_SAFE_NO_PAD.encode(of_value(plan, BOOKKEEPING)?))
}

/// The `statement_digest` of a seller's `delivery_metrics` for one media buy.
pub fn statement_digest(media_buy_id: &str, metrics: &Value) -> Result<String> {
    let statement = json!({ "seller_reference": media_buy_id, "delivery_metrics": metrics });
    let digest = of_value(&statement, &[&["delivery_metrics", "statement_digest"]])?;
    Ok(format!("sha256:{}", hex::encode(digest)))
}

pub(super) fn of_value(value: &Value, skip: &[&[&str]]) -> Result<Digest> {
    let text = serde_json::to_vec(value)?;
    let doc =
        Doc::parse(&text).map_err(|error| Error::invalid(error.pointer(), error.to_string()))?;
    Ok(of_node(doc.root(), skip))
}

fn of_node(node: Node<'_>, skip: &[&[&str]]) -> Digest {
    let mut canonical = Vec::new();
    jcs::write(node, &mut canonical, skip);
    digest(&SHA256, &canonical)
}
