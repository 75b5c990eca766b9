//! `sync_accounts`, entry by entry. One entry's failure leaves the others alone.

mod closing;

use std::collections::HashSet;

use super::register::{Registered, Standing};
use super::{key_of, lost_a_write, placed, policy, subscribers};
use crate::domain::accounts::policy::Policy;
use crate::domain::accounts::settings;
use crate::domain::accounts::subscribers::Subscriber;
use crate::mode::Mode;
use crate::platform::{AccountKey, Provision, Step};
use crate::server::{Call, Service, Session};
use crate::types::tools::SyncAccounts;
use crate::types::{
    AccountRefId, AccountToSync, BillingParty, ErrorCode, SyncAccountsRequest, SyncAccountsSuccess,
    SyncedAccount, SyncedAccountAction as Action, SyncedAccountStatus as Status, WebhookChallenge,
};
use crate::{Error, Result};

/// The [`Caller`](crate::platform::Caller) attribute that lists the billing parties it may choose.
const PERMITTED_BILLING: &str = "billing";

pub(super) struct SyncAccountsService;

impl Service for SyncAccountsService {
    type Tool = SyncAccounts;
    type Prepared = ();
    type Outcome = SyncAccountsSuccess;

    const CHECKS_FIELDS: bool = true;

    async fn prepare(request: &mut SyncAccountsRequest, call: Call<'_>) -> Result<()> {
        let configs = pointer!(SyncAccountsRequest.accounts.reporting_delivery_configs);
        if !call.fields::<SyncAccounts>().accepts(configs) {
            // An agent with no managed reporting has none to turn off.
            for entry in &mut request.accounts {
                entry.reporting_delivery_configs.take_if(|configs| configs.is_empty());
            }
        }
        call.check_fields::<SyncAccounts>(request)
    }

    async fn execute(mut request: SyncAccountsRequest, (): &(), call: Call<'_>) -> Result<Step> {
        let entries = std::mem::take(&mut request.accounts);
        let delete_missing = request.delete_missing.take() == Some(true);
        let mut batch = Batch {
            home: call,
            dry_run: request.dry_run == Some(true),
            request,
            keys: HashSet::new(),
            resolved: HashSet::new(),
        };
        let mut rows = Vec::with_capacity(entries.len());
        for (index, entry) in entries.iter().enumerate() {
            let at = pointer!(SyncAccountsRequest.accounts[index]);
            rows.push(match batch.sync(entry, &at).await {
                Ok(row) => row,
                Err(error) if lost_a_write(call) => return Err(error),
                Err(error) => {
                    echo(entry, Action::Failed, Status::Rejected).errors([placed(error, &at)])
                }
            });
        }
        if delete_missing {
            rows.extend(batch.close_missing(entries.is_empty()).await?);
        }
        if batch.request.push_notification_config.is_some() {
            rows.iter_mut().for_each(warn_of_no_push);
        }
        let mut response = SyncAccountsSuccess::new(rows);
        response.dry_run = batch.dry_run.then_some(true);
        Ok(Step::done(response))
    }

    async fn finish((): (), done: SyncAccountsSuccess, _: Call<'_>) -> Result<SyncAccountsSuccess> {
        Ok(done)
    }
}

struct Batch<'a> {
    home: Call<'a>,
    /// The request without its entries.
    request: SyncAccountsRequest,
    dry_run: bool,
    /// The accounts that the entries name, whether or not they succeeded.
    keys: HashSet<AccountKey>,
    /// The mode and the record of each that was found.
    resolved: HashSet<(Mode, String)>,
}

impl Batch<'_> {
    async fn sync(&mut self, entry: &AccountToSync, at: &str) -> Result<SyncedAccount> {
        let key = entry.account.as_deref().map_or_else(|| key_of(entry), key_of)?;
        self.keys.insert(key.clone());
        if entry.account.is_none() {
            let permitted = permitted_billing(self.home);
            policy(self.home)?.check_provisioning(entry, permitted.as_deref(), at)?;
        }
        let (session, opened) = match self.home.account(key.clone()).await {
            Err(error)
                if entry.account.is_none() && *error.code() == ErrorCode::AccountNotFound =>
            {
                match self.open(&key, entry, at).await? {
                    Some(session) => (session, true),
                    None => return Ok(echo(entry, Action::Created, Status::PendingApproval)),
                }
            }
            found => (found?, false),
        };
        let call = self.home.within(&session);
        self.resolved.insert((call.mode(), call.scope().register_id()));

        // Whatever would refuse the entry does so before anybody is contacted.
        check(call, policy(call)?, entry, at)?;
        let stored = Registered::of(call).await?;
        let known = stored.clone().unwrap_or_else(|| Registered::new(call.scope()));
        let mut rehearsed = known.clone();
        apply(entry, &mut rehearsed, at)?;
        if !self.dry_run {
            prove_subscribers(call, &known, entry, at).await?;
        }

        if !opened {
            self.provision(&key, entry, Some(call.mode())).await?;
        }
        let stated = self.tell_adapter(call, entry).await?;
        if let Some(refused) = stated.as_ref().filter(|stated| stated.action == Action::Failed) {
            return Ok(refused.clone());
        }

        let adopt = |account: &mut Registered| {
            stated.iter().for_each(|stated| settings::adopt(stated, &mut account.settings));
        };
        let (before, mut after) = if self.dry_run {
            adopt(&mut rehearsed);
            rehearsed.status = rehearsed.standing.status(call);
            (stored, rehearsed)
        } else {
            Registered::change(call, |account| apply(entry, account, at).map(|()| adopt(account)))
                .await?
        };
        let action = if before.as_ref() == Some(&after) {
            Action::Unchanged
        } else if entry.account.is_none() && known.standing != Standing::Provisioned {
            Action::Created
        } else {
            Action::Updated
        };

        // A preview of a new identity is shown beside the present one.
        let previewed = entry.operator_identity.as_deref().filter(|_| self.dry_run);
        if previewed.is_some() {
            after.settings = known.settings;
        }
        let mut row = row(call, &after, action)?;
        row.identity_change_preview = previewed.map(settings::preview).map(Box::new);
        if let Some(stated) = stated {
            row.status = stated.status.or(row.status);
            row.warnings = stated.warnings;
            row.authorization = stated.authorization;
            row.reporting_delivery_configs = stated.reporting_delivery_configs;
        }
        Ok(row)
    }

    /// Has the platform open an account that the resolver does not know. A dry run opens none.
    async fn open(
        &self,
        key: &AccountKey,
        entry: &AccountToSync,
        at: &str,
    ) -> Result<Option<Session>> {
        // The account has no mode yet, so it is held to what any account is granted.
        let granted = self.home.engine.registry.setting().map_or_else(|| policy(self.home), Ok)?;
        granted.check_payment_terms(entry, at)?;
        let sends = |event: &str| granted.sends(&event.into());
        crate::domain::accounts::subscribers::check(&subscribers_of(entry), sends, at)?;
        if !self.provision(key, entry, None).await? {
            return Err(Error::account_not_found());
        }
        if self.dry_run {
            return Ok(None);
        }
        self.home.account(key.clone()).await.map(Some)
    }

    async fn provision(
        &self,
        key: &AccountKey,
        entry: &AccountToSync,
        mode: Option<Mode>,
    ) -> Result<bool> {
        let asked = Provision { key, entry, mode, dry_run: self.dry_run };
        let engine = self.home.engine;
        engine.bounded(engine.adapters[0].provision(&self.home.scope().caller, &asked)).await?
    }

    /// What the adapter's own handler says of the entry, if it has one.
    async fn tell_adapter(
        &self,
        call: Call<'_>,
        entry: &AccountToSync,
    ) -> Result<Option<SyncedAccount>> {
        if !call.handles::<SyncAccounts>() {
            return Ok(None);
        }
        let mut request = self.request.clone();
        request.accounts = vec![entry.clone()];
        let response = call.adapter::<SyncAccounts>(request).await?.done()?;
        let row = response.accounts.into_iter().next();
        row.map(Some).ok_or_else(|| Error::config("sync_accounts gave no result for its entry"))
    }
}

fn permitted_billing(call: Call<'_>) -> Option<Vec<BillingParty>> {
    let listed = call.scope().caller.attribute(PERMITTED_BILLING)?;
    let names = listed.as_array().into_iter().flatten().filter_map(|party| party.as_str());
    Some(names.map(BillingParty::from).collect())
}

fn subscribers_of(entry: &AccountToSync) -> Vec<Subscriber<'_>> {
    entry.notification_configs.iter().flatten().map(Subscriber::from).collect()
}

fn check(call: Call<'_>, policy: &Policy, entry: &AccountToSync, at: &str) -> Result<()> {
    policy.check_payment_terms(entry, at)?;
    subscribers::check(call, &subscribers_of(entry), |event| policy.sends(&event.into()), at)
}

fn apply(entry: &AccountToSync, account: &mut Registered, at: &str) -> Result<()> {
    settings::apply(entry, &mut account.settings, account.revision, at)?;
    if entry.account.is_none() {
        account.standing = Standing::Provisioned;
    }
    if let Some(configs) = &entry.notification_configs {
        let explicit = configs.iter().map(|one| one.clone().active(one.active != Some(false)));
        account.subscribers = Some(explicit.collect());
    }
    Ok(())
}

async fn prove_subscribers(
    call: Call<'_>,
    account: &Registered,
    entry: &AccountToSync,
    at: &str,
) -> Result<()> {
    let known: Vec<_> = account.subscribers.iter().flatten().map(Subscriber::from).collect();
    let challenge = |to: &Subscriber<'_>, secret: &str, agent: String| {
        let events = to.events.iter().copied();
        WebhookChallenge::new(secret, account.id(), to.id, agent, to.delivery_auth(), events)
    };
    subscribers::prove(call, &known, &subscribers_of(entry), challenge, at).await
}

/// The result of an entry that led to no account. An entry that only changes settings gets no status.
fn echo(entry: &AccountToSync, action: Action, status: Status) -> SyncedAccount {
    let mut row = SyncedAccount::new(action);
    row.account.clone_from(&entry.account);
    row.brand.clone_from(&entry.brand);
    row.operator.clone_from(&entry.operator);
    row.operator_unit.clone_from(&entry.operator_unit);
    row.currency.clone_from(&entry.currency);
    row.timezone.clone_from(&entry.timezone);
    row.sandbox = entry.sandbox;
    row.status = entry.account.is_none().then_some(status);
    row
}

/// An account's result.
fn row(call: Call<'_>, account: &Registered, action: Action) -> Result<SyncedAccount> {
    let view = account.view(call)?;
    let mut row = SyncedAccount::new(action).name(view.name).status(view.status.as_str());
    if view.brand.is_none() {
        row = row.account(AccountRefId::new(&view.account_id));
    }
    row.account_id = Some(view.account_id);
    row.revision = view.revision;
    row.brand = view.brand;
    row.operator = view.operator;
    row.operator_unit = view.operator_unit;
    row.currency = view.currency;
    row.timezone = view.timezone;
    row.sandbox = view.sandbox;
    row.billing = view.billing;
    row.billing_entity = view.billing_entity;
    row.payment_terms = view.payment_terms;
    row.credit_limit = view.credit_limit;
    row.rate_card = view.rate_card;
    row.account_scope = view.account_scope;
    row.setup = view.setup;
    row.authorization = view.authorization;
    row.notification_configs = view.notification_configs;
    Ok(row)
}

/// A buyer whose account waits for approval must not wait for a webhook that never comes.
fn warn_of_no_push(row: &mut SyncedAccount) {
    if row.status == Some(Status::PendingApproval) {
        let warning = "Nothing is sent to push_notification_config. To hear of the approval, \
                       subscribe to account.status_changed or poll list_accounts.";
        row.warnings.get_or_insert_default().push(warning.into());
    }
}
