//! `sync_agent_notification_configs`, whose subscribers are told when a new deployment changes the capabilities.

use serde::{Deserialize, Serialize};

use super::subscribers;
use crate::domain::accounts::subscribers::Subscriber;
use crate::mode::Mode;
use crate::server::webhooks::enqueue;
use crate::server::{Call, Engine, Registry};
use crate::services::declare_at;
use crate::store::{Commit, Key, Record, Write, decode};
use crate::types::json::Doc;
use crate::types::tools::{SyncAgentNotificationConfigs as Sync, SyncPrincipal};
use crate::types::{
    AdcpCapabilitiesCapabilityChanges as CapabilityChanges,
    AdcpCapabilitiesCapabilityChangesNotificationsSupported as Notifications,
    AdcpCapabilitiesCapabilityChangesNotificationsSupportedRegistrationTask as RegistrationTask,
    AgentNotificationConfig, AgentWebhookChallenge, AgentWebhookChallengeEventType as Event,
    CapabilitiesChangedWebhook, CapabilitiesChangedWebhookReason as Reason, DateTime,
    SyncAgentNotificationConfigsAction as Action, SyncAgentNotificationConfigsRequest,
    SyncAgentNotificationConfigsResponse, Tool, Wire,
};
use crate::wire::Version;
use crate::{Error, Result};

/// All callers' records share one scope, so that they can be listed at the start.
const KIND: &str = "agent_subscribers";
const PAGE: usize = 200;

/// One caller's subscribers in one mode.
#[derive(Serialize, Deserialize)]
struct Subscription {
    mode: Mode,
    subscribers: Vec<AgentNotificationConfig>,
    /// The name by which the agent proved their endpoints.
    agent_url: Option<String>,
    /// The version of the capabilities that they know.
    told: Option<String>,
}

pub(super) fn install(registry: &mut Registry) {
    let declared = pointer!(GetAdcpCapabilitiesResponse.adcp.capability_changes.notifications);
    let own = registry.handles(Sync::INFO) || registry.handles(SyncPrincipal::INFO);
    if own || registry.capability(declared).is_some() {
        return;
    }
    registry.serve::<Sync>(|request, call| Box::pin(serve(request, call)));
    let notifications = Notifications::new(
        RegistrationTask::SyncAgentNotificationConfigs,
        [Event::CapabilitiesChanged],
    );
    let changes = CapabilityChanges::new().cache_ttl_seconds(3600).notifications(notifications);
    let at = pointer!(GetAdcpCapabilitiesResponse.adcp.capability_changes);
    declare_at(registry, at, changes.to_value());
}

async fn serve(
    request: SyncAgentNotificationConfigsRequest,
    call: Call<'_>,
) -> Result<SyncAgentNotificationConfigsResponse> {
    let dry_run = request.dry_run == Some(true);
    let mut wanted = request.notification_configs;
    for config in &mut wanted {
        config.active.get_or_insert(true);
    }
    let sends = |event: &str| Event::from(event) == Event::CapabilitiesChanged;
    subscribers::check(call, &views(&wanted), sends, "")?;

    let key = Key::new(KIND, "", call.scope().of_caller());
    let stored = call.engine.store.get(&key).await?;
    let stored: Option<Subscription> = stored.as_ref().map(decode).transpose()?;
    let known = stored.map(|stored| stored.subscribers).unwrap_or_default();
    let action = match wanted.as_slice() {
        same if same == known => Action::Unchanged,
        [] => Action::Cleared,
        _ => Action::Updated,
    };

    if !dry_run {
        let challenge = |to: &Subscriber<'_>, secret: &str, agent: String| {
            let events = to.events.iter().copied();
            AgentWebhookChallenge::new(secret, to.id, agent, to.delivery_auth(), events)
        };
        subscribers::prove(call, &views(&known), &views(&wanted), challenge, "").await?;
        let subscription = Subscription {
            mode: call.mode(),
            subscribers: wanted.clone(),
            agent_url: call.engine.agent_url().ok(),
            told: version(call.engine, call.mode())?,
        };
        call.stage(if wanted.is_empty() {
            Write::delete(key)
        } else {
            Write::put(key, serde_json::to_vec(&subscription)?)
        });
    }

    for authentication in wanted.iter_mut().filter_map(|config| config.authentication.as_mut()) {
        authentication.credentials = None;
    }
    Ok(SyncAgentNotificationConfigsResponse::new(action)
        .dry_run(dry_run)
        .notification_configs(wanted))
}

fn views(configs: &[AgentNotificationConfig]) -> Vec<Subscriber<'_>> {
    configs.iter().map(Subscriber::from).collect()
}

/// The version of this process's capabilities, for a caller in `mode`.
fn version(engine: &Engine, mode: Mode) -> Result<Option<String>> {
    let empty = Doc::parse(b"{}").map_err(Error::internal)?;
    let capabilities =
        engine.capabilities_for(Some(mode), empty.root(), Version::current())?.to_value()?;
    let at = pointer!(GetAdcpCapabilitiesResponse.adcp.capability_changes.capabilities_version);
    Ok(capabilities.pointer(at).and_then(|version| version.as_str()).map(str::to_owned))
}

/// Tells each subscriber whose capabilities are not this process's. Of several nodes, one does.
pub(super) async fn announce(engine: &Engine) -> Result<()> {
    let mut after = None;
    loop {
        let page = engine.store.list(KIND, "", after.as_deref(), PAGE).await?;
        for record in &page {
            announce_to(engine, record).await?;
        }
        after = page.get(PAGE - 1).map(|last| last.key.id.clone());
        if after.is_none() {
            return Ok(());
        }
    }
}

async fn announce_to(engine: &Engine, record: &Record) -> Result<()> {
    let mut subscription: Subscription = decode(record)?;
    let current = version(engine, subscription.mode)?;
    let Some(current) = current.filter(|current| subscription.told.as_ref() != Some(current))
    else {
        return Ok(());
    };
    let notification_id = uuid::Uuid::new_v4().to_string();
    let now = DateTime::now();
    let notify = |subscriber: &Subscriber<'_>| {
        let body = CapabilitiesChangedWebhook::new(
            uuid::Uuid::new_v4().to_string(),
            &notification_id,
            now.clone(),
            subscriber.id,
            subscription.agent_url.as_deref().unwrap_or_default(),
            now.clone(),
            Reason::DeploymentChanged,
            &current,
        );
        enqueue(subscribers::notification(subscription.mode, subscriber, &body))
    };
    let mut writes: Vec<Write> =
        views(&subscription.subscribers).iter().filter(|one| one.active).map(notify).collect();
    subscription.told = Some(current);
    let told = Write::put(record.key.clone(), serde_json::to_vec(&subscription)?);
    writes.push(told.if_version(record.version));
    if engine.store.commit(writes).await? == Commit::Done {
        engine.outbox.wake();
    }
    Ok(())
}
