//! `seed_account`.
//!
//! A fixture never sets a mode. It describes an account that the resolver gives as a test one, whatever the
//! fixture's own `sandbox` flag says.

use serde_json::{Value, json};

use super::status::{read_status, set_status, test_account};
use crate::controller::fixtures::fixture;
use crate::controller::json::Object;
use crate::controller::{Refusal, table, text};
use crate::platform::{AccountKey, NaturalKey};
use crate::server::owners::{self, Owned};
use crate::server::{Call, Session};
use crate::services::accounts::{Registered, key_of};
use crate::store::{Commit, Table};
use crate::types::json::Node;
use crate::types::{AccountWithAuthorization, ErrorCode, ListAccountsResponse, Wire};

/// The id that each natural key was seeded with, and its fixture.
fn fixtures(call: Call<'_>) -> Table<'_, (String, Value)> {
    table(call, "seeded_account")
}

/// The ids that have been seeded.
fn ids(call: Call<'_>) -> Table<'_, bool> {
    table(call, "seeded_account_id")
}

/// The test account that a fixture stands on.
enum Target {
    /// The one that the fixture's natural key leads to.
    Own(Session),
    /// That of the same key with the `sandbox` flag, since the resolver has no other for the key without it.
    Shared(Session),
}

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
    settings.set("sandbox", given["sandbox"] != false);

    // The resolver knows no seeded id, so the id becomes a second name for the fixture's natural key.
    let key = match key_of(&settings) {
        Ok(AccountKey::Natural(key)) => key,
        _ => NaturalKey {
            brand: id.to_owned(),
            operator: id.to_owned(),
            sandbox: true,
            ..NaturalKey::default()
        },
    };
    let target = find_target(home, &key).await?;
    let (Target::Own(session) | Target::Shared(session)) = &target;
    if let Ok(other) = home.account(AccountKey::Id(id.to_owned())).await
        && (other.scope.register_id() != session.scope.register_id()
            || other.scope.account.mode != session.scope.account.mode)
    {
        return Err(Refusal::invalid_params("another account has this id"));
    }
    settings.fill(&json!({ "account_id": id, "name": id, "status": "active" }));
    let settings = AccountWithAuthorization::from_value(&settings)
        .map_err(|fault| Refusal::invalid_params(format!("fixture{fault}")))?;

    // A resolver may give one account for several keys, so each key has a fixture of its own.
    let call = home.within(session);
    // Each released storyboard begins by seeding an operator unit of its own.
    #[cfg(feature = "media-buy")]
    if key.operator_unit.is_some() {
        crate::controller::discovery::stop_leading(call).await?;
    }
    let record = key.stable_id(&call.scope().register_id());
    let seed = (id.to_owned(), given);
    match fixtures(call).get(&record).await? {
        Some(known) if known == seed => {
            return Ok(json!({ "message": "the account was already seeded" }));
        }
        Some(_) => {
            return Err(Refusal::invalid_params("this account was seeded with another fixture"));
        }
        None => {}
    }
    if let Target::Shared(_) = target {
        if status.is_some_and(|status| status != session.scope.account.status) {
            return Err(Refusal::invalid_params(
                "the agent has one account for this key with and without `sandbox`, so both have one status",
            ));
        }
        let alias = [Owned::new(call.scope(), field!(AccountRefId.account_id), id)];
        while owners::commit(call, &alias, &[]).await? != Commit::Done {}
    } else {
        let forced = match &status {
            Some(status) => Some(set_status(call, status).await?),
            None => None,
        };
        let fill = |account: &mut Registered| {
            account.settings = settings.clone();
            account.revision = seed.1["revision"].as_i64().unwrap_or(account.revision);
            Ok(())
        };
        Registered::change(home.within(forced.as_ref().unwrap_or(session)), fill).await?;
    }
    ids(call).put(id, &true).await?;
    fixtures(call).put(&record, &seed).await?;
    Ok(json!({ "message": "the account is seeded" }))
}

/// A key with no `sandbox` flag is refused if it leads to an account with no overlay. The storyboard would go on to
/// name that account, which may be live.
async fn find_target(home: Call<'_>, key: &NaturalKey) -> Result<Target, Refusal> {
    let flagged = AccountKey::Natural(NaturalKey { sandbox: true, ..key.clone() });
    if key.sandbox {
        return test_account(home, flagged).await.map(Target::Own);
    }
    let own = match home.account(AccountKey::Natural(key.clone())).await {
        Ok(own) if own.scope.pool.is_some() => own,
        Ok(_) => {
            let why = "without `sandbox`, this key names an account that cannot be seeded; use a caller that has only test accounts";
            return Err(Refusal::new("FORBIDDEN", why));
        }
        Err(error) if *error.code() == ErrorCode::AccountNotFound => {
            return test_account(home, flagged).await.map(Target::Shared);
        }
        Err(error) => return Err(error.into()),
    };
    let identity = |session: &Session| (session.scope.account.mode, session.scope.register_id());
    Ok(match test_account(home, flagged).await {
        Ok(twin) if identity(&twin) == identity(&own) => Target::Shared(twin),
        _ => Target::Own(own),
    })
}

/// Marks a list that shows a seeded account.
pub(super) async fn mark_seeded(
    listed: ListAccountsResponse,
    call: Call<'_>,
) -> crate::Result<ListAccountsResponse> {
    let shown = listed.accounts.iter().map(|account| account.account_id.as_str());
    if ids(call).get_many(shown).await?.iter().any(Option::is_some) {
        call.touched_overlay();
    }
    Ok(listed)
}
