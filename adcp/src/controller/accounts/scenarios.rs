//! `seed_account` and `force_account_status`.

use serde_json::{Value, json};

use super::forced_statuses;
use crate::controller::fixtures::{fixture, transition};
use crate::controller::json::Object;
use crate::controller::{Refusal, table, text};
use crate::platform::AccountKey;
use crate::server::{Call, Session};
use crate::services::accounts::{Registered, key_of};
use crate::types::json::Node;
use crate::types::{AccountStatus, AccountWithAuthorization, ErrorCode, Wire};

pub(super) async fn seed(params: Node<'_>, home: Call<'_>) -> Result<Value, Refusal> {
    let id = text(params, "account_id")?;
    let given = fixture(params)?;
    let status = given.has("status").then(|| read_status(given.word("status"))).transpose()?;
    let mut settings = given.except(&[
        "account_id",
        "status",
        "revision",
        "notification_configs",
        "governance_agents",
    ]);
    settings.set("sandbox", true);

    // The resolver knows no seeded id, so the id becomes a second name for the fixture's natural key.
    let stand_in = json!({ "brand": { "domain": id }, "operator": id, "sandbox": true });
    let key = key_of(&settings).or_else(|_| key_of(&stand_in))?;
    let session = test_account(home, key).await?;
    if let Ok(other) = home.account(AccountKey::Id(id.to_owned())).await
        && (other.scope.register_id() != session.scope.register_id()
            || !other.scope.account.mode.is_test())
    {
        return Err(Refusal::invalid_params("another account has this id"));
    }
    settings.fill(&json!({ "account_id": id, "name": id, "status": "active" }));
    let settings = AccountWithAuthorization::from_value(&settings)
        .map_err(|fault| Refusal::invalid_params(format!("fixture{fault}")))?;

    let call = home.within(&session);
    let seeds = table::<(String, Value)>(call, "seeded_account");
    let record = call.scope().register_id();
    let seed = (id.to_owned(), given);
    match seeds.get(&record).await? {
        Some(known) if known == seed => {
            return Ok(json!({ "message": "the account was already seeded" }));
        }
        Some(_) => {
            return Err(Refusal::invalid_params("this account was seeded with another fixture"));
        }
        None => {}
    }
    let forced = match &status {
        Some(status) => Some(set_status(call, status).await?),
        None => None,
    };
    let fill = |account: &mut Registered| {
        account.settings = settings.clone();
        account.revision = seed.1["revision"].as_i64().unwrap_or(account.revision);
        Ok(())
    };
    Registered::change(home.within(forced.as_ref().unwrap_or(&session)), fill).await?;
    seeds.put(&record, &seed).await?;
    Ok(json!({ "message": "the account is seeded" }))
}

pub(super) async fn force(params: Node<'_>, home: Call<'_>) -> Result<Value, Refusal> {
    let id = text(params, "account_id")?;
    let to = read_status(text(params, "status")?)?;
    let session = test_account(home, AccountKey::Id(id.to_owned())).await?;
    let call = home.within(&session);
    let from = Registered::refresh(call).await?.status;
    if from != to {
        if !can_transition(&from, &to) {
            return Err(Refusal::invalid_transition(from.as_str(), to.as_str()));
        }
        let forced = set_status(call, &to).await?;
        Registered::refresh(home.within(&forced)).await?;
    }
    Ok(transition(from.as_str(), to.as_str()))
}

/// The caller's account `key`, if it has an overlay. A live account looks like a missing one.
async fn test_account(call: Call<'_>, key: AccountKey) -> Result<Session, Refusal> {
    match call.account(key).await {
        Ok(session) if session.scope.pool.is_some() => Ok(session),
        Err(error) if *error.code() != ErrorCode::AccountNotFound => Err(error.into()),
        _ => Err(Refusal::not_found("test account")),
    }
}

/// Forces a status, and resolves the account again. Back at the resolver's own status, the overlay lets go.
async fn set_status(call: Call<'_>, status: &AccountStatus) -> crate::Result<Session> {
    let scope = call.scope();
    let resolved = call.engine.resolve(&scope.caller, scope.key.as_ref()).await?;
    let own = resolved.identity().status == *status;
    if own {
        forced_statuses(scope).delete(&scope.register_id()).await?;
    } else {
        forced_statuses(scope).put(&scope.register_id(), status).await?;
    }
    let work = call.session.work.clone();
    call.engine.open(&scope.caller, scope.key.clone(), scope.version, work).await
}

fn read_status(status: &str) -> Result<AccountStatus, Refusal> {
    match status.into() {
        AccountStatus::Unrecognized(_) => {
            Err(Refusal::invalid_params("that is not an account status"))
        }
        status => Ok(status),
    }
}

/// Whether the account lifecycle has this step.
fn can_transition(from: &AccountStatus, to: &AccountStatus) -> bool {
    use AccountStatus::{Active, Closed, PaymentRequired, PendingApproval, Rejected, Suspended};
    matches!(
        (from, to),
        (PendingApproval, Active | Rejected | PaymentRequired)
            | (Active, PaymentRequired | Suspended | Closed)
            | (PaymentRequired, Active)
            | (Suspended, Active | Closed)
    )
}
