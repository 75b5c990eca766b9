//! `sync_accounts`, entry by entry. One entry's failure leaves the others alone.

use std::collections::HashSet;
use std::ops::ControlFlow;

use serde_json::{Value, json};

use super::register::{Registered, Standing};
use super::{entry, key_of, split, subscribers};
use crate::mode::Mode;
use crate::platform::{AccountKey, Provision};
use crate::server::Call;
use crate::server::rules::Flow;
use crate::types::tools::SyncAccounts;
use crate::types::{AccountToSync, ErrorCode, SyncAccountsRequest, Wire};
use crate::{Error, Result};

/// What an adapter's own `sync_accounts` may say of an account, which is kept for `list_accounts`.
const ADAPTERS: [&str; 7] =
    ["name", "timezone", "account_scope", "setup", "rate_card", "payment_terms", "credit_limit"];

struct Batch<'a> {
    call: Call<'a>,
    /// The request without its entries.
    request: SyncAccountsRequest,
    dry_run: bool,
    /// The accounts that the entries name, whether or not they succeeded.
    keys: HashSet<AccountKey>,
    resolved: HashSet<(Mode, String)>,
}

pub(super) async fn run(
    mut request: SyncAccountsRequest,
    call: Call<'_>,
) -> Result<Flow<SyncAccounts>> {
    let entries = std::mem::take(&mut request.accounts);
    let delete_missing = request.delete_missing.take() == Some(true);
    let dry_run = request.dry_run == Some(true);
    let mut sync = Batch { call, request, dry_run, keys: HashSet::new(), resolved: HashSet::new() };
    let mut rows = Vec::with_capacity(entries.len());
    for (index, typed) in entries.iter().enumerate() {
        let (entry, at) = (typed.to_value(), format!("/accounts/{index}"));
        let row = sync.entry(typed, &entry, &at).await;
        rows.push(row.unwrap_or_else(|error| failed(&entry, &split::placed(error, &at))));
    }
    if delete_missing {
        sync.close_missing(entries.is_empty(), &mut rows).await?;
    }
    let mut answer = json!({ "accounts": rows });
    if dry_run {
        answer["dry_run"] = true.into();
    }
    Ok(Flow::Done(Wire::from_value(&answer)?))
}

/// The row of an entry that led to no account. An entry that only changes settings gets no status.
fn echo(entry: &Value, action: &str, status: &str) -> Value {
    let mut row = json!({ "action": action });
    for name in ["account", "brand", "operator", "operator_unit", "currency", "timezone", "sandbox"]
    {
        entry.get(name).into_iter().for_each(|value| row[name] = value.clone());
    }
    if entry.get("account").is_none() {
        row["status"] = status.into();
    }
    row
}

fn failed(entry: &Value, error: &Error) -> Value {
    let mut row = echo(entry, "failed", "rejected");
    row["errors"] = json!([error.to_value()]);
    row
}

/// An account's row in the answer.
fn row(call: Call<'_>, account: &Registered, action: &str) -> Value {
    let mut row = account.view(call);
    row["action"] = action.into();
    if row.get("brand").is_none() {
        row["account"] = json!({ "account_id": account.id() });
    }
    row
}

impl Batch<'_> {
    async fn entry(&mut self, typed: &AccountToSync, entry: &Value, at: &str) -> Result<Value> {
        let provisions = entry.get("account").is_none();
        let key =
            key_of(entry.get("account").unwrap_or(entry)).ok_or_else(Error::account_not_found)?;
        self.keys.insert(key.clone());
        let home = self.call;
        entry::check(home, entry, at)?;
        let (engine, dry_run) = (home.engine, self.dry_run);
        let provision = async |mode| {
            let asked = Provision { key: &key, entry: typed, mode, dry_run };
            engine.bounded(engine.adapters[0].provision(&home.scope().caller, &asked)).await?
        };
        let (session, opened) = match home.account(key.clone()).await {
            Err(error) if provisions && *error.code() == ErrorCode::AccountNotFound => {
                // Until the account exists, its mode is taken to be what the entry asks for.
                entry::payment_terms(
                    home,
                    entry,
                    home.mode() == Mode::Live && !key.wants_sandbox(),
                    at,
                )?;
                match provision(None).await? {
                    false => return Err(error),
                    true if dry_run => return Ok(echo(entry, "created", "pending_approval")),
                    true => (home.account(key.clone()).await?, true),
                }
            }
            found => (found?, false),
        };
        let call = home.within(&session);
        self.resolved.insert((call.mode(), call.scope().account.id.clone()));
        entry::payment_terms(call, entry, call.mode() == Mode::Live, at)?;
        let configs = entry["notification_configs"].as_array();
        let wanted = configs
            .map(|configs| {
                subscribers::read(call, configs, at, |event| {
                    subscribers::is_of_accounts(call, event)
                })
            })
            .transpose()?;
        let apply = |account: &mut Registered| {
            entry::apply(entry, account, at)?;
            if provisions {
                account.standing = Standing::Provisioned;
            }
            if wanted.is_some() {
                account.subscribers.clone_from(&wanted);
            }
            Ok::<_, Error>(())
        };

        // Whatever would refuse the entry does so before anybody is contacted.
        let known = Registered::of(call).await?.unwrap_or_else(|| Registered::new(call.scope()));
        apply(&mut known.clone())?;
        if let Some(wanted) = wanted.as_ref().filter(|_| !self.dry_run) {
            let proven = known.subscribers.as_deref().unwrap_or_default();
            subscribers::prove(call, proven, wanted, ("account_id", known.id()), at).await?;
        }
        if !opened {
            provision(Some(call.mode())).await?;
        }
        let adapters = self.adapters_row(call, typed).await?;
        if adapters["action"] == "failed" {
            return Ok(adapters);
        }

        let (before, mut after) = Registered::change(call, |account| {
            apply(account)?;
            let stated = ADAPTERS.iter().filter_map(|name| Some((*name, adapters.get(name)?)));
            account.info.extend(stated.map(|(name, value)| (name.to_owned(), value.clone())));
            Ok(if self.dry_run { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })
        .await?;
        let action = match &before {
            Some(before) if *before == after => "unchanged",
            _ if provisions && known.standing != Standing::Provisioned => "created",
            _ => "updated",
        };
        let renames = entry.get("operator_identity").filter(|_| self.dry_run);
        if renames.is_some() {
            after.info = known.info;
        }
        let mut row = row(call, &after, action);
        for name in ["status", "warnings", "authorization", "reporting_delivery_configs"] {
            adapters.get(name).into_iter().for_each(|value| row[name] = value.clone());
        }
        if let Some(identity) = renames {
            let kept = ["account_id", "media_buys", "reporting", "approval", "billing", "grants"];
            row["identity_change_preview"] = json!({
                "outcome": "would_apply",
                "requested_operator_identity": identity,
                "impacts": kept.map(|area| json!({ "area": area, "effect": "preserved" })),
            });
        }
        Ok(row)
    }

    /// What the adapter's own handler says of the entry, if it has one.
    async fn adapters_row(&self, call: Call<'_>, entry: &AccountToSync) -> Result<Value> {
        if !call.engine.registry.handles(call.tool) {
            return Ok(Value::Null);
        }
        let mut request = self.request.clone();
        request.accounts = vec![entry.clone()];
        let answer = call.adapter::<SyncAccounts>(request).await?.done()?;
        let row = answer.accounts.first().map(Wire::to_value);
        row.ok_or_else(|| Error::config("sync_accounts gave no result for its entry"))
    }

    /// Closes the provisioned accounts that no entry names, in the modes that the entries are in.
    async fn close_missing(&self, none_named: bool, rows: &mut Vec<Value>) -> Result<()> {
        let home = self.call;
        let named = |mode| self.resolved.iter().any(|(named, _)| *named == mode);
        for mode in [Mode::Live, Mode::Sandbox, Mode::Mock] {
            let wanted = if none_named { mode == home.mode() } else { named(mode) };
            if !wanted || (mode == Mode::Live && home.mode().is_test()) {
                continue;
            }
            for account in Registered::table_in(home, mode).all().await? {
                let by_id = AccountKey::Id(account.id().to_owned());
                if account.standing != Standing::Provisioned
                    || account.key.iter().chain([&by_id]).any(|key| self.keys.contains(key))
                {
                    continue;
                }
                let Some(session) = account.reopen(home, mode).await? else { continue };
                let call = home.within(&session);
                if self.resolved.contains(&(mode, call.scope().account.id.clone())) {
                    continue;
                }
                let (_, closed) = Registered::change(call, |account| {
                    account.standing = Standing::Dropped;
                    Ok(if self.dry_run {
                        ControlFlow::Break(())
                    } else {
                        ControlFlow::Continue(())
                    })
                })
                .await?;
                rows.push(row(call, &closed, "updated"));
            }
        }
        Ok(())
    }
}
