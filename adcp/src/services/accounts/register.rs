//! What the SDK keeps about each account that a caller has declared or used.

use serde::{Deserialize, Serialize};

use super::watch;
use crate::Result;
use crate::domain::accounts::settings::{self, Settings};
use crate::domain::accounts::{status, subscribers};
use crate::domain::stored;
use crate::mode::Mode;
use crate::platform::{AccountKey, Caller, Scope};
use crate::server::owners::{self, Owned};
use crate::server::webhooks::enqueue;
use crate::server::{Call, Session};
use crate::store::{Commit, Table, Write, decode, now};
use crate::types::{
    AccountStatus, AccountStatusChangedWebhook, AccountStatusChangedWebhookReasonCode as Reason,
    AccountWithAuthorization, BrandRef, DateTime, ErrorCode, GovernanceAgentRegistration,
    NotificationConfig, NotificationConfigEventType as Event, OperatorUnit, SyncedGovernanceAgent,
};

pub(super) const KIND: &str = "account";

/// One caller's account in one mode.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Registered {
    /// With `key`, what finds the account again.
    pub(super) caller: Caller,
    pub(super) key: Option<AccountKey>,
    #[serde(rename = "info", with = "without_status")]
    pub settings: Settings,
    pub revision: i64,
    /// None until the buyer first sends a list.
    pub(super) subscribers: Option<Vec<NotificationConfig>>,
    pub governance: Option<GovernanceAgentRegistration>,
    /// The status that the buyer was last told of.
    #[serde(with = "stored")]
    pub status: AccountStatus,
    pub(super) standing: Standing,
}

/// The part of a record that decides its status. Every call reads this, and skips the rest.
#[derive(Deserialize)]
pub(super) struct State {
    #[serde(with = "stored")]
    pub status: AccountStatus,
    pub standing: Standing,
}

impl State {
    pub async fn of(call: Call<'_>) -> Result<Option<State>> {
        part(call).await
    }
}

/// Some members of the record of the call's own account.
async fn part<T: serde::de::DeserializeOwned>(call: Call<'_>) -> Result<Option<T>> {
    let key = Registered::table(call).key(&call.scope().register_id());
    call.engine.store.get(&key).await?.as_ref().map(decode).transpose()
}

/// How the buyer came by an account.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Standing {
    /// It was named in a request, and never provisioned.
    Used,
    Provisioned,
    /// An earlier release told the buyer that `delete_missing` had closed it. It takes no new
    /// business until it is synced again.
    Dropped,
}

impl Standing {
    /// The status of the call's account.
    pub fn status(self, call: Call<'_>) -> AccountStatus {
        match &call.scope().account.status {
            resolved if self != Standing::Dropped => resolved.clone(),
            AccountStatus::Rejected => AccountStatus::Rejected,
            _ => AccountStatus::Closed,
        }
    }
}

/// Resolves the account for `key`. It is none if the caller has lost it, or it is not in `mode`.
pub(super) async fn reopen(
    call: Call<'_>,
    key: Option<AccountKey>,
    mode: Mode,
) -> Result<Option<Session>> {
    let scope = call.scope();
    match call.engine.open(&scope.caller, key, scope.version, call.session.work.clone()).await {
        Ok(session) => Ok(Some(session).filter(|session| session.scope.account.mode == mode)),
        Err(error) if *error.code() == ErrorCode::AccountNotFound => Ok(None),
        Err(error) => Err(error),
    }
}

impl Registered {
    /// The caller's accounts in the call's mode.
    pub fn table(call: Call<'_>) -> Table<'_, Registered> {
        Registered::table_in(call, call.mode())
    }

    pub(super) fn table_in(call: Call<'_>, mode: Mode) -> Table<'_, Registered> {
        Table::new(&call.engine.store, KIND, call.scope().of_caller_in(mode))
    }

    /// The record of the call's own account.
    pub async fn of(call: Call<'_>) -> Result<Option<Registered>> {
        Registered::table(call).get(&call.scope().register_id()).await
    }

    /// The governance agent of the call's own account. Every purchase reads this, and skips the rest.
    pub async fn governance(call: Call<'_>) -> Result<Option<GovernanceAgentRegistration>> {
        #[derive(Deserialize)]
        struct Governed {
            governance: Option<GovernanceAgentRegistration>,
        }
        Ok(part::<Governed>(call).await?.and_then(|own| own.governance))
    }

    /// Resolves the account that is stored as `id` again, unless its key now leads elsewhere.
    pub(super) async fn reopen(
        &self,
        call: Call<'_>,
        mode: Mode,
        id: &str,
    ) -> Result<Option<Session>> {
        let session = reopen(call, self.key.clone(), mode).await?;
        Ok(session.filter(|session| session.scope.register_id() == id))
    }

    pub(super) fn new(scope: &Scope) -> Registered {
        let id = scope.account.id.as_str();
        let mut settings = Settings::new(id, id, without_status::PLACEHOLDER);
        settings.sandbox = Some(scope.account.mode.is_test());
        if let Some(AccountKey::Natural(key)) = &scope.key {
            let mut brand = BrandRef::new(&key.brand);
            brand.brand_id.clone_from(&key.brand_id);
            brand.countries = Some(key.countries.clone()).filter(|countries| !countries.is_empty());
            settings.name = format!("{} via {}", key.brand, key.operator);
            settings.brand = Some(Box::new(brand));
            settings.operator = Some(key.operator.clone());
            settings.operator_unit =
                key.operator_unit.as_ref().map(OperatorUnit::new).map(Box::new);
            settings.currency.clone_from(&key.currency);
            settings.timezone.clone_from(&key.timezone);
            // A buyer rebuilds the natural key from these fields, so the flag must be the key's own.
            settings.sandbox = Some(key.sandbox);
        }
        Registered {
            caller: scope.caller.clone(),
            key: scope.key.clone(),
            settings,
            revision: 1,
            subscribers: None,
            governance: None,
            status: scope.account.status.clone(),
            standing: Standing::Used,
        }
    }

    /// The id that the buyer knows it by.
    pub fn id(&self) -> &str {
        self.settings.account_id.as_str()
    }

    /// The account as a buyer may read it.
    pub(super) fn view(&self, call: Call<'_>) -> Result<AccountWithAuthorization> {
        let policy = super::policy(call)?;
        let mut view = self.settings.clone();
        view.status = self.status.clone();
        view.revision = Some(self.revision);
        view.timezone = view.timezone.or_else(|| policy.fixed_timezone().cloned());
        view.governance_agents =
            self.governance.as_ref().map(|agent| vec![SyncedGovernanceAgent::new(&agent.url)]);
        view.notification_configs.clone_from(&self.subscribers);
        for subscriber in view.notification_configs.iter_mut().flatten() {
            subscribers::narrow(subscriber, |event| policy.sends(event));
        }
        settings::redact(&mut view);
        Ok(view)
    }

    /// Edits the record of the call's account atomically, making it if there is none. It gives the
    /// record before and after.
    ///
    /// `edit` runs again if another writer came first. A change of status is announced in the same commit.
    pub async fn change(
        call: Call<'_>,
        edit: impl FnMut(&mut Registered) -> Result<()>,
    ) -> Result<(Option<Registered>, Registered)> {
        Registered::change_by(call, None, edit).await
    }

    /// Like [`change`](Self::change), where the reason for any change of status is known.
    pub(super) async fn change_by(
        call: Call<'_>,
        reason: Option<Reason>,
        mut edit: impl FnMut(&mut Registered) -> Result<()>,
    ) -> Result<(Option<Registered>, Registered)> {
        let table = Registered::table(call);
        let id = call.scope().register_id();
        loop {
            let read = call.engine.store.get(&table.key(&id)).await?;
            let before: Option<Registered> = read.as_ref().map(decode).transpose()?;
            let mut after = before.clone().unwrap_or_else(|| Registered::new(call.scope()));
            edit(&mut after)?;
            after.status = after.standing.status(call);
            if before.as_ref() == Some(&after) {
                return Ok((before, after));
            }

            let mut writes = Vec::new();
            if let Some(before) = &before {
                after.revision += 1;
                writes = after.announce(call.mode(), before, reason.as_ref());
            }
            let announced = !writes.is_empty();
            let write = table.write(&id, &after)?.if_unchanged(read.as_ref());
            let watched = after.subscribed(&Event::AccountStatusChanged).next().is_some();
            writes.push(if watched { write.due(now() + watch::EVERY) } else { write });
            let renamed = before.as_ref().map(Registered::id) != Some(after.id());
            let owned = renamed
                .then(|| Owned::new(call.scope(), field!(AccountRefId.account_id), after.id()));
            if owners::commit(call, owned.as_slice(), &[&writes]).await? == Commit::Done {
                if announced {
                    call.engine.outbox.wake();
                }
                return Ok((before, after));
            }
        }
    }

    /// The record of the call's account, brought up to date with the resolver's status.
    pub async fn refresh(call: Call<'_>) -> Result<Registered> {
        Ok(Registered::change(call, |_| Ok(())).await?.1)
    }

    /// The notifications of a change of status, if there was one.
    fn announce(&self, mode: Mode, before: &Registered, reason: Option<&Reason>) -> Vec<Write> {
        if before.status == self.status {
            return Vec::new();
        }
        let reopened = (before.standing == Standing::Dropped).then_some(Reason::BuyerRequested);
        let reason = reason.cloned().or(reopened);
        let reason = reason.unwrap_or_else(|| status::reason(&before.status, &self.status));
        let observed_at = DateTime::now();
        let notifications = self.notifications(mode, &Event::AccountStatusChanged, |envelope| {
            AccountStatusChangedWebhook::new(
                envelope.idempotency_key,
                envelope.notification_id,
                envelope.fired_at,
                envelope.subscriber_id,
                envelope.account_id,
                before.status.clone(),
                self.status.clone(),
                observed_at.clone(),
                reason.clone(),
            )
        });
        notifications.into_iter().map(enqueue).collect()
    }
}

/// The wire's account needs a status, and a record keeps that beside its settings.
mod without_status {
    use serde::de::Error as _;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use serde_json::{Map, Value};

    use super::Settings;
    use crate::types::{AccountStatus, Wire};

    pub const PLACEHOLDER: AccountStatus = AccountStatus::Active;

    pub fn serialize<S: Serializer>(settings: &Settings, to: S) -> Result<S::Ok, S::Error> {
        let mut value = settings.to_value();
        if let Some(fields) = value.as_object_mut() {
            fields.shift_remove(field!(SyncedAccount.status));
        }
        value.serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Settings, D::Error> {
        let mut fields = Map::<String, Value>::deserialize(from)?;
        fields.insert(field!(SyncedAccount.status).into(), PLACEHOLDER.to_value());
        Settings::from_value(&fields.into()).map_err(D::Error::custom)
    }
}
