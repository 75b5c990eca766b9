//! Starts the work that an agent does for its staff in the background, and repeats it.

use std::sync::Arc;
use std::time::Duration;

use super::Operator;
pub(crate) use super::inbox_webhook::InboxWebhook;
use super::inbox_webhook::post_new_items;
use crate::Result;
use crate::server::{Engine, Registry};

/// How long a buy is kept after its end.
#[derive(Clone)]
pub(crate) struct KeepEndedBuys(pub Duration);

pub(crate) fn install(registry: &mut Registry) -> Result<()> {
    if let Some(webhook) = registry.setting::<InboxWebhook>() {
        webhook.address()?;
        registry.background(|engine| Box::pin(post_new_items(engine)));
    }
    if registry.setting::<KeepEndedBuys>().is_some() {
        registry.background(|engine| Box::pin(prune(engine)));
    }
    Ok(())
}

/// Does `work` again and again, with a pause between.
pub(super) async fn repeat<F: Future<Output = Result<()>>>(
    what: &str,
    pause: Duration,
    work: impl Fn() -> F,
) {
    loop {
        if let Err(error) = work().await {
            tracing::error!(%error, "{what} failed, and will be tried again");
        }
        tokio::time::sleep(pause).await;
    }
}

async fn prune(engine: Arc<Engine>) {
    let Some(KeepEndedBuys(age)) = engine.registry.setting() else { return };
    let staff = Operator::new(engine.store.clone());
    let prune = || async {
        staff.prune(*age).await.map(|count| tracing::info!(count, "ended buys were pruned"))
    };
    repeat("pruning", Duration::from_secs(3600), prune).await
}
