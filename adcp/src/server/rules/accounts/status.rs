//! An account's status: what it allows, and telling the buyer when it changes.

use std::time::Duration;

use serde_json::json;

use super::register::{KIND, Registered, Standing, State};
use crate::server::rules::{Flow, Next, Rules};
use crate::server::{Call, Engine};
use crate::store::{Record, Write, decode, now};
use crate::types::json::{Doc, Node};
use crate::types::tools::ListAccounts;
use crate::types::{AccountStatus, DateTime, ErrorCode, Tool};
use crate::wire::Version;
use crate::{Error, Result};

pub(super) const CHANGED: &str = "account.status_changed";

/// The milliseconds between looks at an account whose buyer waits for a change of status.
pub(super) const WATCH_EVERY: i64 = 60_000;

/// The first four are not about the account that the request resolves to. The last two have a rule.
const UNGATED: [&str; 6] = [
    "list_accounts",
    "sync_accounts",
    "sync_governance",
    "report_usage",
    "create_media_buy",
    "update_media_buy",
];

pub(super) fn install(rules: &mut Rules) {
    rules.gate(|call| {
        Box::pin(async move {
            let exempt = call.tool.domain == "protocol"
                || call.scope().caller.is_anonymous()
                || UNGATED.contains(&call.tool.name);
            if exempt { Ok(()) } else { admit(call).await }
        })
    });
    // A proposal's acceptance commits money only through these two, and its cancellation does not.
    #[cfg(feature = "media-buy")]
    {
        use crate::types::tools::{CreateMediaBuy, UpdateMediaBuy};
        rules.around::<CreateMediaBuy>(|request, next| Box::pin(admitted(request, next)));
        rules.around::<UpdateMediaBuy>(|request, next| Box::pin(admitted(request, next)));
    }
}

#[cfg(feature = "media-buy")]
async fn admitted<T: Tool>(request: T::Request, next: Next<'_, T>) -> Result<Flow<T>> {
    admit(next.call).await?;
    next.run(request).await
}

/// The status of the call's account. The resolver's own refusal always wins over the buyer's wish.
pub(super) fn effective(call: Call<'_>, record: Option<&State>) -> AccountStatus {
    let resolved = &call.scope().account.status;
    match record {
        Some(State { forced: Some(forced), .. }) if call.scope().pool.is_some() => {
            call.touched_overlay();
            forced.clone()
        }
        Some(record) if record.standing == Standing::Dropped => match resolved {
            AccountStatus::Rejected => AccountStatus::Rejected,
            _ => AccountStatus::Closed,
        },
        _ => resolved.clone(),
    }
}

/// Refuses a call that the account's status does not allow.
pub(super) async fn admit(call: Call<'_>) -> Result<()> {
    let record = State::of(call).await?;
    let status = effective(call, record.as_ref());
    let stale = match &record {
        Some(record) => record.status != status,
        // An account that is used without being provisioned must still be found by `list_accounts`.
        None => call.tool.mutating && call.scope().key.is_some(),
    };
    if stale {
        Box::pin(Registered::refresh(call)).await?;
    }
    let (code, why) = match (&status, call.tool.name) {
        (AccountStatus::Active, _) => return Ok(()),
        (AccountStatus::Closed | AccountStatus::Rejected, _) => {
            (ErrorCode::AccountNotFound, "can no longer be used")
        }
        (_, "get_account_financials") => return Ok(()),
        (AccountStatus::PendingApproval, "sync_governance") => return Ok(()),
        (AccountStatus::PendingApproval, _) => {
            (ErrorCode::AccountSetupRequired, "cannot be used yet")
        }
        (AccountStatus::PaymentRequired, tool) if spends(tool, call.input) => {
            (ErrorCode::AccountPaymentRequired, "can take on no new spend")
        }
        (AccountStatus::PaymentRequired, _) | (AccountStatus::Suspended, "report_usage") => {
            return Ok(());
        }
        (AccountStatus::Suspended, tool)
            if !call.tool.mutating && !matches!(tool, "get_products" | "list_products") =>
        {
            return Ok(());
        }
        _ => (ErrorCode::AccountSuspended, "can only be read"),
    };
    Err(Error::new(code, format!("the account's status is {}, so it {why}", status.as_str()))
        .at("/account"))
}

fn spends(tool: &str, request: Node<'_>) -> bool {
    match tool {
        "create_media_buy" | "buy_products" | "accept_proposal" | "acquire_rights" => true,
        "update_media_buy" => request.get("new_packages").is_some(),
        "activate_signal" => request.get("action").and_then(Node::as_str) != Some("deactivate"),
        _ => false,
    }
}

/// Whether the account lifecycle has this step.
pub(super) fn may_become(from: &AccountStatus, to: &AccountStatus) -> bool {
    use AccountStatus::{Active, Closed, PaymentRequired, PendingApproval, Rejected, Suspended};
    matches!(
        (from, to),
        (PendingApproval, Active | Rejected | PaymentRequired)
            | (Active, PaymentRequired | Suspended | Closed)
            | (PaymentRequired, Active)
            | (Suspended, Active | Closed)
    )
}

/// The notifications of a change of status, if there was one.
pub(super) fn announce(call: Call<'_>, before: &Registered, after: &Registered) -> Vec<Write> {
    let reason = match (&before.status, &after.status) {
        (from, to) if from == to => return Vec::new(),
        _ if before.standing != after.standing => "buyer_requested",
        (AccountStatus::PendingApproval, AccountStatus::Active) => "seller_approved",
        (_, AccountStatus::Rejected) => "seller_rejected",
        (_, AccountStatus::PaymentRequired) => "payment_required",
        (_, AccountStatus::Closed) => "seller_closed",
        _ => "other",
    };
    let event = json!({
        "previous_status": before.status,
        "status": after.status,
        "observed_at": DateTime::now(),
        "reason_code": reason,
    });
    after.notifications(call.mode(), CHANGED, &event)
}

/// Asks the resolver about each account whose buyer subscribes to its status, until dropped. So a
/// status that changes in the adopter's own records is announced without a call from either side.
/// First it announces any change to the agent's own capabilities.
pub(crate) async fn watch(engine: std::sync::Arc<Engine>) {
    const BATCH: usize = 100;
    let mut announced = false;
    loop {
        if !announced {
            let outcome = super::agent::announce(&engine).await;
            announced = outcome.inspect_err(crate::server::observe::log_cause).is_ok();
        }
        let due = engine.store.due(KIND, now(), BATCH).await.unwrap_or_default();
        let mut more = due.len() == BATCH;
        for record in due {
            if let Err(error) = look(&engine, &record).await {
                tracing::warn!(%error, "an account's status could not be checked");
                more = false;
            }
        }
        if !more {
            tokio::time::sleep(Duration::from_secs(5)).await;
        }
    }
}

async fn look(engine: &Engine, stored: &Record) -> Result<()> {
    // Taking the next turn first keeps other nodes, and a failing resolver, from repeating this one.
    let lease = Write::put(stored.key.clone(), stored.value.clone()).due(now() + WATCH_EVERY);
    if engine.store.commit(vec![lease.if_version(stored.version)]).await?
        != crate::store::Commit::Done
    {
        return Ok(());
    }
    let Registered { caller, key, .. } = decode(stored)?;
    let session = engine.open(&caller, key, Version::current(), Default::default()).await?;
    let empty = Doc::parse(b"{}").map_err(Error::internal)?;
    let call = Call { engine, session: &session, tool: ListAccounts::INFO, input: empty.root() };
    // An account that has changed its mode or its id is another account.
    if Registered::table(call).key(&call.scope().account.id) == stored.key {
        Registered::refresh(call).await?;
    }
    Ok(())
}
