//! `seed_creative` and `force_creative_status`.

use serde_json::{Value, json};

use super::entry::leads;
use super::{Entry, Library, format_agent, lifecycle};
use crate::Result;
use crate::controller::{Refusal, text};
use crate::server::Call;
use crate::server::rules::seeding::{Seeds, conforms, fixture, transition};
use crate::server::rules::values::{Object, typed};
use crate::server::rules::{Flow, sales};
use crate::types::json::Node;
use crate::types::tools::SyncCreatives;
use crate::types::{AccountRef, SyncCreativesRequest, Tool, Wire};

const SEEDED: &str = "seeded_creative";

/// The caller's seeded creatives.
pub(super) async fn seeded(call: Call<'_>) -> Result<Vec<Entry>> {
    let Some(ids) = call.overlay::<String>(SEEDED) else { return Ok(Vec::new()) };
    Ok(Library::of(call).table().get_many(ids.all().await?).await?.into_iter().flatten().collect())
}

pub(super) async fn seed_creative(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let (id, given, seeds) =
        (text(params, "creative_id")?, fixture(params)?, Seeds::of(call, "creative"));
    let again = seeds.repeats(id, &given).await?;
    let mut creative = json!({ "creative_id": id });
    creative.fill(&given.except(&["status", "manifest", "account"]));
    creative.fill(&given["manifest"].only(&[
        "format_id",
        "format_kind",
        "format_option_ref",
        "assets",
    ]));
    let formatless = !creative.has("format_id") && !creative.has("format_kind");
    creative
        .fill(&json!({ "name": id, "assets": {}, "format_kind": formatless.then_some("image") }));
    if creative["format_id"].is_object() && !creative["format_id"].has("agent_url") {
        creative["format_id"].set("agent_url", format_agent(call).await?);
    }
    conforms(&creative, "core/creative-asset.json")?;
    let status = given.get("status").cloned().unwrap_or("approved".into());
    conforms(&status, "enums/creative-status.json")?;
    let mut entry =
        Entry { seeded: true, upstream: upload(call, &creative).await?, ..Entry::new(creative) };
    entry.enter(status.as_str().unwrap_or_default(), given["rejection_reason"].as_str());
    Library::of(call).table().put(id, &entry).await?;
    call.overlay(SEEDED)
        .ok_or_else(|| Refusal::not_found("overlay"))?
        .put(id, &id.to_owned())
        .await?;
    seeds.record(id, &given, again).await
}

/// Gives the upstream the creative, if it will take it, and says what status it has there.
async fn upload(call: Call<'_>, creative: &Value) -> Result<String> {
    if !call.engine.registry.handles(SyncCreatives::INFO) {
        return Ok(String::new());
    }
    let account: AccountRef = match sales::named_account(call) {
        Some(account) => account,
        None => typed(&json!({ "account_id": call.scope().account.id }))?,
    };
    let mut request = SyncCreativesRequest::new(account);
    request.creatives = Some(vec![typed(creative)?]);
    Ok(match call.adapter::<SyncCreatives>(request).await? {
        Flow::Done(answer) => answer.to_value()["creatives"][0].word("status").to_owned(),
        Flow::Waiting(_) => String::new(),
    })
}

pub(super) async fn force_creative_status(
    params: Node<'_>,
    call: Call<'_>,
) -> Result<Value, Refusal> {
    let (id, to, library) =
        (text(params, "creative_id")?, text(params, "status")?, Library::of(call));
    let known = library
        .current([id].into())
        .await?
        .remove(id)
        .ok_or_else(|| Refusal::not_found("creative"))?;
    let reason = text(params, "rejection_reason").or_else(|_| text(params, "reason_detail")).ok();
    let (given, mut from) = (lifecycle::reason(params)?, String::new());
    let force = |stored: Option<Entry>| {
        let mut entry = stored.unwrap_or_else(|| known.clone());
        from = entry.status.clone();
        if leads(&from, to) {
            entry.enter(to, reason);
        }
        Ok(entry)
    };
    let entry = library.table().update(id, force).await?;
    if entry.status == to {
        if from != to {
            lifecycle::announce(call, &entry, &given).await?;
        }
        Ok(transition(&from, to))
    } else {
        Err(Refusal::invalid_transition(&from, to))
    }
}
