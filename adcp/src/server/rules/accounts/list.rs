//! `list_accounts`.

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use serde_json::{Value, json};

use super::{Registered, status};
use crate::mode::Mode;
use crate::server::Call;
use crate::server::rules::Flow;
use crate::types::tools::ListAccounts;
use crate::types::{ListAccountsRequest, Tool, Wire};
use crate::{Error, Result};

const DEFAULT_PAGE: usize = 50;

type Listed = <ListAccounts as Tool>::Output;

/// Lists the accounts that the caller has provisioned or used, each with its status of this moment.
pub(super) async fn registered(
    request: ListAccountsRequest,
    call: Call<'_>,
) -> Result<Flow<ListAccounts>> {
    let asked = request.to_value();
    let wants = |mode: Mode| asked["sandbox"].as_bool().is_none_or(|test| test == mode.is_test());
    let fits = |view: &Value| asked.get("status").is_none_or(|status| *status == view["status"]);
    let ids_only =
        call.engine.registry.capability("/account/require_operator_auth") == Some(&true.into());
    let mut accounts = Vec::new();
    let mut pagination = json!({ "has_more": false });

    if request.account.is_some() {
        // A read provisions nothing, so a natural key that was never used names no account yet.
        let by_id = asked["account"].get("account_id").is_some();
        if wants(call.mode()) && (by_id || Registered::of(call).await?.is_some()) {
            accounts.extend(Some(Registered::refresh(call).await?.view(call)).filter(fits));
        }
    } else {
        if ids_only {
            Registered::refresh(call).await?;
        }
        let modes = match call.mode() {
            Mode::Live if asked["sandbox"] == true => vec![Mode::Sandbox, Mode::Mock],
            home => Vec::from_iter(Some(home).filter(|home| wants(*home))),
        };
        let size =
            asked["pagination"]["max_results"].as_u64().map_or(DEFAULT_PAGE, |size| size as usize);
        let (first, mut after) = read_cursor(&asked["pagination"]["cursor"], &modes)?;
        let mut last = String::new();
        'modes: for mode in modes.into_iter().skip(first) {
            loop {
                let page =
                    Registered::table_in(call, mode).page(after.as_deref(), size + 1).await?;
                after = page.get(size).map(|(id, _)| id.clone());
                for (id, account) in page {
                    let Some(view) = current(call, mode, &id, account).await?.filter(fits) else {
                        continue;
                    };
                    if accounts.len() == size {
                        pagination = json!({ "has_more": true, "cursor": BASE64.encode(last) });
                        break 'modes;
                    }
                    last = format!("{mode} {id}");
                    accounts.push(view);
                }
                if after.is_none() {
                    break;
                }
            }
        }
    }
    Ok(Flow::Done(Wire::from_value(&json!({ "accounts": accounts, "pagination": pagination }))?))
}

/// The account as it is now, unless the resolver no longer gives it to this caller.
async fn current(
    call: Call<'_>,
    mode: Mode,
    id: &str,
    mut account: Registered,
) -> Result<Option<Value>> {
    let session =
        account.reopen(call, mode).await?.filter(|session| session.scope.account.id == id);
    let Some(session) = session else { return Ok(None) };
    let call = call.within(&session);
    if account.status != status::effective(call, Some(&account.state())) {
        account = Registered::refresh(call).await?;
    }
    Ok(Some(account.view(call)))
}

/// The place of the cursor's mode among `modes`, and the last id that was listed.
fn read_cursor(cursor: &Value, modes: &[Mode]) -> Result<(usize, Option<String>)> {
    let Some(cursor) = cursor.as_str() else { return Ok((0, None)) };
    let read = || {
        let text = String::from_utf8(BASE64.decode(cursor).ok()?).ok()?;
        let (mode, id) = text.split_once(' ')?;
        Some((modes.iter().position(|known| known.as_str() == mode)?, Some(id.to_owned())))
    };
    read().ok_or_else(|| Error::invalid("/pagination/cursor", "this is not a cursor of this list"))
}

/// Adds what only the SDK holds to the accounts that an adapter lists.
pub(super) async fn complete(listed: Listed, call: Call<'_>) -> Result<Listed> {
    let mut answer = listed.to_value();
    let Some(rows) = answer["accounts"].as_array_mut() else { return Ok(listed) };
    let ids: Vec<String> =
        rows.iter().map(|row| row["account_id"].as_str().unwrap_or_default().into()).collect();
    for (row, account) in rows.iter_mut().zip(Registered::table(call).get_many(&ids).await?) {
        let (Some(row), Some(account)) = (row.as_object_mut(), account) else { continue };
        for (name, value) in account.view(call).as_object().into_iter().flatten() {
            row.entry(name).or_insert_with(|| value.clone());
        }
        if account.forced.is_some() || account.standing == super::register::Standing::Dropped {
            row.insert("status".into(), account.status.as_str().into());
        }
    }
    Ok(Wire::from_value(&answer)?)
}
