//! Accounts: their settings, status and subscribers, and the tools that name several at once.

mod agent;
mod entry;
mod list;
#[cfg(feature = "media-buy")]
mod others;
mod register;
mod scenarios;
mod split;
mod status;
pub(super) mod subscribers;
mod sync;

use serde_json::json;

pub(crate) use agent::stamp;
#[cfg(feature = "media-buy")]
pub(crate) use others::{others, readable};
pub(crate) use register::Registered;
#[cfg(feature = "media-buy")]
pub(crate) use split::renumbered;
pub(crate) use status::watch;
pub(crate) use subscribers::is_unsubscribable_event;

use super::Rules;
use crate::platform::{AccountKey, Platform};
use crate::server::Server;
use crate::types::json::{Doc, Value};
use crate::types::tools::{ListAccounts, ReportUsage, SyncAccounts, SyncGovernance};
use crate::types::{PaymentTerms, Tool, Wire};

/// The payment terms that the adopter grants.
#[derive(Clone)]
struct Granted(Vec<PaymentTerms>);

pub(super) fn install(_: &mut Rules) {}

fn replaced(rules: &mut Rules) {
    agent::install(rules);
    status::install(rules);
    scenarios::install(rules);

    // Each of these calls the adapter's handler, if there is one, once for each account.
    rules.supply::<SyncAccounts>(|request, call| Box::pin(sync::run(request, call)));
    rules.around::<SyncAccounts>(|request, next| Box::pin(sync::run(request, next.call)));
    rules.supply::<SyncGovernance>(|request, call| Box::pin(split::governance(request, call)));
    rules.around::<SyncGovernance>(|request, next| Box::pin(split::governance(request, next.call)));
    rules.around::<ReportUsage>(|request, next| Box::pin(split::usage(request, next)));

    rules.supply::<ListAccounts>(|request, call| Box::pin(list::registered(request, call)));
    if rules.handles(ListAccounts::INFO) {
        rules.after::<ListAccounts>(|listed, call| Box::pin(list::complete(listed, call)));
    }

    let defaults = json!({
        "require_operator_auth": false,
        "supported_billing": ["operator"],
        "supported_account_currency_modes": ["per_media_buy", "fixed"],
        "timezone": { "mode": "seller_fixed", "fixed_timezone": "UTC" },
        "identity_updates": { "supported": true, "supported_changes": ["operator_unit_name"] },
        "notifications": {
            "supported": true,
            "registration_task": "sync_accounts",
            "read_task": "list_accounts",
            "event_types": [status::CHANGED],
        },
    });
    for (name, default) in defaults.as_object().into_iter().flatten() {
        if rules.capability(&format!("/account/{name}")).is_none() {
            rules.declare(json!({ "account": { name: default } }));
        }
    }
}

/// Refuses a buy in another currency than the account's fixed one.
#[cfg(feature = "media-buy")]
pub(super) fn check_currency(call: crate::server::Call<'_>, currency: &Value) -> crate::Result<()> {
    match &call.scope().key {
        Some(AccountKey::Natural(crate::platform::NaturalKey {
            currency: Some(fixed), ..
        })) if !currency.is_null() && currency != fixed => {
            let message = format!("the account is in {fixed}, and the buy in {currency}");
            Err(crate::Error::new(crate::types::ErrorCode::ValidationError, message)
                .at("/account/currency"))
        }
        _ => Ok(()),
    }
}

/// The account that a reference, or an object with the same members, names.
fn key_of(reference: &Value) -> Option<AccountKey> {
    AccountKey::read(Doc::parse(&Wire::to_vec(reference)).ok()?.root())
}
