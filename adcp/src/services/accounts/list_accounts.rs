//! `list_accounts`.

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;

use super::register::{Registered, Standing};
use super::{key_of, policy};
use crate::domain::accounts::settings;
use crate::mode::Mode;
use crate::platform::AccountKey;
use crate::server::Call;
use crate::server::envelope::parsed;
use crate::services::paging::{self, Pager};
use crate::types::tools::ListAccounts;
use crate::types::{
    AccountRef, AccountWithAuthorization as Listed, ListAccountsRequest, ListAccountsResponse,
    PaginationResponse, Wire,
};
use crate::{Error, Result};

pub(super) async fn serve(
    request: ListAccountsRequest,
    call: Call<'_>,
) -> Result<ListAccountsResponse> {
    if call.handles::<ListAccounts>() {
        return from_adapter(request, call).await;
    }
    match request.account.as_deref() {
        Some(named) => one(named, &request, call).await,
        None => page(&request, call).await,
    }
}

fn has_status(request: &ListAccountsRequest, account: &Listed) -> bool {
    request.status.as_ref().is_none_or(|status| status.as_str() == account.status.as_str())
}

async fn one(
    named: &AccountRef,
    request: &ListAccountsRequest,
    call: Call<'_>,
) -> Result<ListAccountsResponse> {
    let mut accounts = Vec::new();
    // A read provisions nothing, so a natural key that was never used names no account yet.
    if request.sandbox.is_none_or(|test| test == call.mode().is_test())
        && (matches!(named, AccountRef::Id(_)) || Registered::of(call).await?.is_some())
    {
        accounts.push(Registered::refresh(call).await?.view(call)?);
    }
    accounts.retain(|account| has_status(request, account));
    Ok(ListAccountsResponse::new(accounts).pagination(PaginationResponse::new(false)))
}

/// A page of the accounts that the caller has provisioned or used, each with its status of this moment.
async fn page(request: &ListAccountsRequest, call: Call<'_>) -> Result<ListAccountsResponse> {
    if policy(call)?.assigns_ids {
        Registered::refresh(call).await?;
    }
    let modes = match (call.mode(), request.sandbox) {
        (Mode::Live, Some(true)) => vec![Mode::Sandbox, Mode::Mock],
        (home, Some(false)) if home.is_test() => Vec::new(),
        (home, _) => vec![home],
    };
    let asked = request.pagination.as_deref();
    let size = paging::size_asked(asked);
    let (first, mut after) = match asked.and_then(|asked| asked.cursor.as_deref()) {
        Some(cursor) => read_cursor(cursor, &modes)?,
        None => (0, None),
    };

    let mut accounts = Vec::new();
    let mut last = String::new();
    for mode in modes.into_iter().skip(first) {
        loop {
            let records = Registered::table_in(call, mode).page(after.as_deref(), size + 1).await?;
            after = records.get(size).map(|(id, _)| id.clone());
            for (id, record) in records {
                let account = current(call, mode, &id, record).await?;
                let Some(account) = account.filter(|account| has_status(request, account)) else {
                    continue;
                };
                if accounts.len() == size {
                    let more = PaginationResponse::new(true).cursor(BASE64.encode(last));
                    return Ok(ListAccountsResponse::new(accounts).pagination(more));
                }
                last = format!("{mode} {id}");
                accounts.push(account);
            }
            if after.is_none() {
                break;
            }
        }
    }
    Ok(ListAccountsResponse::new(accounts).pagination(PaginationResponse::new(false)))
}

/// The account as it is now, unless the resolver no longer gives it to this caller.
async fn current(
    call: Call<'_>,
    mode: Mode,
    id: &str,
    mut account: Registered,
) -> Result<Option<Listed>> {
    let Some(session) = account.reopen(call, mode, id).await? else { return Ok(None) };
    let call = call.within(&session);
    if account.status != account.standing.status(call) {
        account = Registered::refresh(call).await?;
    }
    account.view(call).map(Some)
}

/// The place of the cursor's mode among `modes`, and the last record that was listed.
fn read_cursor(cursor: &str, modes: &[Mode]) -> Result<(usize, Option<String>)> {
    let read = || {
        let text = String::from_utf8(BASE64.decode(cursor).ok()?).ok()?;
        let (mode, id) = text.split_once(' ')?;
        Some((modes.iter().position(|known| known.as_str() == mode)?, Some(id.to_owned())))
    };
    let at = pointer!(ListAccountsRequest.pagination.cursor);
    read().ok_or_else(|| Error::invalid(at, "this is not a cursor of this list"))
}

/// The accounts that an adapter lists, with what only the SDK holds, filtered and paged.
async fn from_adapter(
    mut request: ListAccountsRequest,
    call: Call<'_>,
) -> Result<ListAccountsResponse> {
    let pager = Pager::start(call, request.pagination.as_deref_mut())?.whole_unless_asked();
    let mut response = call.adapter::<ListAccounts>(request.clone()).await?.done()?;
    for account in &mut response.accounts {
        complete(account, call).await?;
        settings::redact(account);
    }
    response.accounts.retain(|account| {
        let sandbox = account.sandbox.unwrap_or(call.mode().is_test());
        has_status(&request, account)
            && request.sandbox.is_none_or(|wanted| wanted == sandbox)
            && (request.account.is_none() || is_named(account, call))
    });
    let own = response.pagination.take().map(|own| *own);
    let page = pager.cut(&mut response.accounts, |account| account.account_id.as_str(), own);
    Ok(response.pagination(page))
}

/// Whether a listed account is the one that the request names.
fn is_named(account: &Listed, call: Call<'_>) -> bool {
    let id = account.account_id.as_str();
    let natural = || {
        let brand = account.brand.as_deref()?.clone();
        let mut reference = crate::types::AccountRefNatural::new(brand, account.operator.as_ref()?);
        reference.operator_unit.clone_from(&account.operator_unit);
        match key_of(&reference).ok()? {
            AccountKey::Natural(key) => Some(key),
            AccountKey::Id(_) => None,
        }
    };
    id == call.scope().account.id
        || match &call.scope().key {
            Some(AccountKey::Id(named)) => id == named,
            Some(AccountKey::Natural(named)) => natural().is_some_and(|own| {
                (&own.brand, &own.brand_id, &own.operator, &own.operator_unit)
                    == (&named.brand, &named.brand_id, &named.operator, &named.operator_unit)
            }),
            None => false,
        }
}

/// Gives a listed account each field that it lacks and its record has.
async fn complete(account: &mut Listed, home: Call<'_>) -> Result<()> {
    let key = AccountKey::Id(account.account_id.to_string());
    let Some(session) = super::register::reopen(home, Some(key), home.mode()).await? else {
        return Ok(());
    };
    let call = home.within(&session);
    let Some(record) = Registered::of(call).await? else { return Ok(()) };
    // A resolver may give one account for any id.
    if record.id() != account.account_id.as_str() {
        return Ok(());
    }
    if record.standing == Standing::Dropped {
        account.status = record.standing.status(call);
    }
    let view = record.view(call)?.to_vec();
    account.complete(parsed(&view)?.root(), &[]).map_err(Error::internal)
}
