//! The test controller's scenarios for accounts.

use std::ops::ControlFlow;

use serde_json::{Value, json};

use super::{Registered, key_of, status};
use crate::Error;
use crate::controller::{Refusal, text};
use crate::platform::AccountKey;
use crate::server::rules::Rules;
use crate::server::{Call, Session};
use crate::types::json::Node;
use crate::types::{AccountStatus, AccountWithAuthorization, ErrorCode, Wire};

pub(super) fn install(rules: &mut Rules) {
    rules.scenario("seed_account", |params, call| Box::pin(seed(params, call)));
    rules.scenario("force_account_status", |params, call| Box::pin(force(params, call)));
}

/// The caller's account `key`, if it has an overlay. A live account looks like a missing one.
async fn test_account(call: Call<'_>, key: AccountKey) -> Result<Session, Refusal> {
    match call.account(key).await {
        Ok(session) if session.scope.pool.is_some() => Ok(session),
        Err(error) if *error.code() != ErrorCode::AccountNotFound => Err(error.into()),
        _ => Err(Refusal::not_found("test account")),
    }
}

fn read_status(status: &str) -> Result<AccountStatus, Refusal> {
    match status.into() {
        AccountStatus::Unrecognized(_) => {
            Err(Refusal::invalid_params("that is not an account status"))
        }
        status => Ok(status),
    }
}

async fn seed(params: Node<'_>, home: Call<'_>) -> Result<Value, Refusal> {
    let id = text(params, "account_id")?;
    let fixture = params.get("fixture").map_or_else(|| json!({}), |fixture| fixture.to_value());
    let mut info = fixture.as_object().cloned().unwrap_or_default();
    let forced = info
        .remove("status")
        .map(|status| read_status(status.as_str().unwrap_or("")))
        .transpose()?;
    let revision = info.remove("revision").and_then(|revision| revision.as_u64());
    info.retain(|name, _| {
        !matches!(name.as_str(), "account_id" | "notification_configs" | "governance_agents")
    });
    info.insert("sandbox".into(), true.into());

    // The resolver knows no seeded id, so the id becomes a second name for the fixture's natural key.
    let stand_in =
        || key_of(&json!({ "brand": { "domain": id }, "operator": id, "sandbox": true }));
    let key = key_of(&info.clone().into())
        .or_else(stand_in)
        .ok_or_else(|| Refusal::not_found("account"))?;
    let session = test_account(home, key).await?;
    if let Ok(other) = home.account(AccountKey::Id(id.to_owned())).await
        && (other.scope.account.id != session.scope.account.id
            || !other.scope.account.mode.is_test())
    {
        return Err(Refusal::invalid_params("another account has this id"));
    }
    info.insert("account_id".into(), id.into());
    info.entry("name").or_insert_with(|| id.into());
    let mut whole = Value::Object(info.clone());
    whole["status"] = "active".into();
    AccountWithAuthorization::from_value(&whole)
        .map_err(|fault| Refusal::invalid_params(format!("fixture{fault}")))?;

    let (before, _) = Registered::change(home.within(&session), |account| match &account.seed {
        Some(seed) if *seed == fixture && account.id() == id => Ok(ControlFlow::Break(())),
        Some(_) => {
            Err(Error::invalid("/params/fixture", "this account was seeded with another fixture"))
        }
        None => {
            (account.info, account.seed) = (info.clone(), Some(fixture.clone()));
            account.forced =
                forced.clone().filter(|forced| *forced != session.scope.account.status);
            account.revision = revision.unwrap_or(account.revision);
            Ok(ControlFlow::Continue(()))
        }
    })
    .await?;
    let known = before.is_some_and(|before| before.seed.is_some());
    Ok(
        json!({ "message": if known { "the account was already seeded" } else { "the account is seeded" } }),
    )
}

async fn force(params: Node<'_>, home: Call<'_>) -> Result<Value, Refusal> {
    let (id, to) = (text(params, "account_id")?, read_status(text(params, "status")?)?);
    let session = test_account(home, AccountKey::Id(id.to_owned())).await?;
    let call = home.within(&session);
    let mut from = to.clone();
    let (_, account) = Registered::change(call, |account| {
        from = status::effective(call, Some(&account.state()));
        if !status::may_become(&from, &to) {
            return Ok(ControlFlow::Break(()));
        }
        // Back at the resolver's own status, the overlay lets go.
        account.forced = Some(to.clone()).filter(|to| *to != session.scope.account.status);
        Ok(ControlFlow::Continue(()))
    })
    .await?;
    if account.status != to {
        return Err(Refusal::invalid_transition(from.as_str(), to.as_str()));
    }
    Ok(json!({ "previous_state": from, "current_state": to }))
}
