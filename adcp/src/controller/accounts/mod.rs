//! The overlay of accounts: their fixtures, their forced statuses, and what only test accounts are granted.

mod governance;
mod seeding;
mod status;

use std::sync::atomic::Ordering;

use super::Controller;
use crate::Result;
use crate::domain::accounts::policy::Policy;
use crate::platform::Scope;
use crate::server::{Call, GrantedPaymentTerms, Registry, Work};
use crate::store::Table;
use crate::types::tools::{ListAccounts, SyncAccounts};
use crate::types::{AccountStatus, NotificationConfigEventType as Event, SyncAccountsSuccess};

pub(super) fn install(registry: &mut Registry, controller: &mut Controller) {
    controller.scenario("seed_account", |params, call| Box::pin(seeding::seed(params, call)));
    controller
        .scenario("force_account_status", |params, call| Box::pin(status::force(params, call)));
    controller.scenario("query_account_governance_binding", |params, call| {
        Box::pin(governance::query(params, call))
    });
    registry
        .wrap_response::<ListAccounts>(|listed, call| Box::pin(seeding::mark_seeded(listed, call)));

    let Some(mut policy) = registry.setting::<Policy>().cloned() else { return };
    // A test account is never invoiced, so it has any terms unless the adopter has named some.
    if registry.setting::<GrantedPaymentTerms>().is_none() {
        policy.payment_terms = None;
    }
    // Storyboards subscribe to these at every agent, and the controller's own scenarios cause them.
    if let Some(events) = &mut policy.events {
        events.extend([Event::CreativeStatusChanged, Event::CreativePurged]);
    }
    registry.allow_setting(policy);
    registry.wrap_response::<SyncAccounts>(|synced, call| Box::pin(mark_allowances(synced, call)));
}

/// Marks a response that a live account would not have got.
async fn mark_allowances(
    synced: SyncAccountsSuccess,
    call: Call<'_>,
) -> Result<SyncAccountsSuccess> {
    let Some(live) = call.engine.registry.setting::<Policy>() else { return Ok(synced) };
    let entries = call.request::<SyncAccounts>()?.accounts;
    let allowed = entries.iter().zip(&synced.accounts).any(|(entry, row)| {
        let mut events =
            entry.notification_configs.iter().flatten().flat_map(|one| &one.event_types);
        row.errors.is_none()
            && (live.check_payment_terms(entry, "").is_err() || events.any(|one| !live.sends(one)))
    });
    if allowed {
        call.touched_overlay();
    }
    Ok(synced)
}

fn forced_statuses(scope: &Scope) -> Table<'_, AccountStatus> {
    Table::new(&scope.store, "forced_account_status", scope.of_caller())
}

/// Puts a forced status in place of the resolver's.
pub(super) async fn wrap_account(scope: &mut Scope, work: &Work) -> Result<()> {
    if let Some(status) = forced_statuses(scope).get(&scope.register_id()).await? {
        scope.account.status = status;
        work.touched_overlay.store(true, Ordering::Relaxed);
    }
    Ok(())
}
