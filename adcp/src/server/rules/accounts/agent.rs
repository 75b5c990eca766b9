//! Subscribers to the agent itself, who are told when a new deployment changes its capabilities.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::subscribers::{self, Subscriber};
use crate::mode::Mode;
use crate::server::rules::{Flow, Rules};
use crate::server::webhooks::{Notification, enqueue};
use crate::server::{Call, Engine};
use crate::store::{Commit, Key, Write, decode};
use crate::types::tools::{SyncAgentNotificationConfigs as Sync, SyncPrincipal};
use crate::types::{DateTime, SyncAgentNotificationConfigsRequest, Tool, Wire};
use crate::wire::Version;
use crate::{Error, Result};

/// All callers' records share one scope, so that they can be listed at the start.
const KIND: &str = "agent_subscribers";
const CHANGED: &str = "capabilities.changed";
const PAGE: usize = 200;

/// One caller's subscribers in one mode.
#[derive(Serialize, Deserialize)]
struct Subscription {
    mode: Mode,
    subscribers: Vec<Subscriber>,
    /// The name by which the agent proved their endpoints.
    agent_url: Option<String>,
    /// The `capabilities_version` that they know.
    told: Value,
}

pub(super) fn install(rules: &mut Rules) {
    let own = rules.handles(Sync::INFO) || rules.handles(SyncPrincipal::INFO);
    if own || rules.capability("/adcp/capability_changes/notifications").is_some() {
        return;
    }
    rules.supply::<Sync>(|request, call| Box::pin(replace(request, call)));
    let notifications = json!({ "supported": true, "registration_task": Sync::INFO.name, "event_types": [CHANGED] });
    let changes = json!({ "cache_ttl_seconds": 3600, "notifications": notifications });
    rules.declare(json!({ "adcp": { "capability_changes": changes } }));
}

/// Gives the capabilities a version that changes when they do, whichever release they are read in.
pub(crate) fn stamp(capabilities: &mut Value) {
    if capabilities["adcp"]
        .get("capability_changes")
        .is_none_or(|own| own.get("capabilities_version").is_some())
    {
        return;
    }
    let members = capabilities.as_object().into_iter().flatten();
    let text =
        json!(Vec::from_iter(members.filter(|(name, _)| *name != "adcp_version"))).to_string();
    let digest = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    if let Some(changes) = capabilities["adcp"]["capability_changes"].as_object_mut() {
        changes.insert("capabilities_version".into(), hex::encode(&digest.as_ref()[..12]).into());
    }
}

fn version(engine: &Engine, mode: Mode) -> Result<Value> {
    let empty = crate::types::json::Doc::parse(b"{}").map_err(Error::internal)?;
    let capabilities =
        engine.capabilities_for(Some(mode), empty.root(), Version::current())?.to_value()?;
    Ok(capabilities["adcp"]["capability_changes"]["capabilities_version"].clone())
}

async fn replace(
    request: SyncAgentNotificationConfigsRequest,
    call: Call<'_>,
) -> Result<Flow<Sync>> {
    let (engine, dry_run) = (call.engine, request.dry_run == Some(true));
    let configs: Vec<Value> = request.notification_configs.iter().map(Wire::to_value).collect();
    let wanted = subscribers::read(call, &configs, "", |event| event == CHANGED)?;
    let key = Key::new(KIND, "", call.scope().of_caller());
    let stored: Option<Subscription> =
        engine.store.get(&key).await?.as_ref().map(decode).transpose()?;
    let known = stored.map(|stored| stored.subscribers).unwrap_or_default();
    let action = match wanted.as_slice() {
        same if same == known => "unchanged",
        [] => "cleared",
        _ => "updated",
    };
    let views = Vec::from_iter(wanted.iter().map(Subscriber::view));
    if !dry_run {
        subscribers::prove(call, &known, &wanted, ("scope", "agent"), "").await?;
        call.stage(if wanted.is_empty() {
            Write::delete(key)
        } else {
            let (mode, agent_url) = (call.mode(), engine.agent_url().ok());
            let subscription =
                Subscription { mode, subscribers: wanted, agent_url, told: version(engine, mode)? };
            Write::put(key, serde_json::to_vec(&subscription)?)
        });
    }
    let answer = json!({ "action": action, "dry_run": dry_run, "notification_configs": views });
    Ok(Flow::Done(Wire::from_value(&answer)?))
}

/// Tells each subscriber whose capabilities are not this process's. Of several nodes, one does.
pub(super) async fn announce(engine: &Engine) -> Result<()> {
    let mut after = None;
    loop {
        let page = engine.store.list(KIND, "", after.as_deref(), PAGE).await?;
        for record in &page {
            let mut subscription: Subscription = decode(record)?;
            let (mode, current) = (subscription.mode, version(engine, subscription.mode)?);
            if subscription.told == current || current.is_null() {
                continue;
            }
            let now = DateTime::now();
            let event = json!({
                "notification_id": uuid::Uuid::new_v4().to_string(),
                "notification_type": CHANGED,
                "fired_at": now,
                "changed_at": now,
                "agent_url": subscription.agent_url,
                "reason": "deployment_changed",
                "capabilities_version": current,
            });
            let notify = |subscriber: &Subscriber| {
                let mut body = event.as_object().cloned().unwrap_or_default();
                body.insert("subscriber_id".into(), subscriber.text("subscriber_id").into());
                let (url, authentication) =
                    (subscriber.text("url").into(), subscriber.authentication());
                enqueue(Notification { mode, url, authentication, body })
            };
            let mut writes = Vec::from_iter(
                subscription.subscribers.iter().filter(|one| one.is_active()).map(notify),
            );
            subscription.told = current;
            writes.push(
                Write::put(record.key.clone(), serde_json::to_vec(&subscription)?)
                    .if_version(record.version),
            );
            if engine.store.commit(writes).await? == Commit::Done {
                engine.outbox.wake();
            }
        }
        after = page.get(PAGE - 1).map(|last| last.key.id.clone());
        if after.is_none() {
            return Ok(());
        }
    }
}
