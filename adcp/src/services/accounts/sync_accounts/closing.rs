//! `delete_missing`. Only the adapter can stop an account's spend, so only the adapter closes one.

use super::{Action, Batch, row};
use crate::mode::Mode;
use crate::platform::AccountKey;
use crate::server::Call;
use crate::services::accounts::register::{Registered, Standing};
use crate::services::accounts::{lost_a_write, placed};
use crate::types::tools::SyncAccounts;
use crate::types::{
    AccountStatus, AccountStatusChangedWebhookReasonCode as Reason, ErrorCode, SyncedAccount,
    SyncedAccountStatus,
};
use crate::{Error, Result};

impl Batch<'_> {
    /// Closes the provisioned accounts that no entry names, in the modes that the entries are in.
    pub(super) async fn close_missing(&self, none_named: bool) -> Result<Vec<SyncedAccount>> {
        let home = self.home;
        let named = |mode| self.resolved.iter().any(|(named, _)| *named == mode);
        let mut rows = Vec::new();
        for mode in Mode::ALL {
            let wanted = if none_named { mode == home.mode() } else { named(mode) };
            if !wanted || (mode == Mode::Live && home.mode().is_test()) {
                continue;
            }
            let mut after = None;
            loop {
                let page = Registered::table_in(home, mode).page(after.as_deref(), 200).await?;
                let Some((last, _)) = page.last() else { break };
                after = Some(last.clone());
                for (id, account) in page {
                    rows.extend(self.close_if_missing(mode, id, &account).await?);
                }
            }
        }
        Ok(rows)
    }

    async fn close_if_missing(
        &self,
        mode: Mode,
        id: String,
        account: &Registered,
    ) -> Result<Option<SyncedAccount>> {
        let by_id = AccountKey::Id(account.id().to_owned());
        let named = account.key.iter().chain([&by_id]).any(|key| self.keys.contains(key))
            || self.resolved.contains(&(mode, id.clone()));
        if named || account.standing != Standing::Provisioned {
            return Ok(None);
        }
        let Some(session) = account.reopen(self.home, mode, &id).await? else { return Ok(None) };
        if matches!(session.scope.account.status, AccountStatus::Closed | AccountStatus::Rejected) {
            return Ok(None);
        }
        let call = self.home.within(&session);
        match self.close(call, &id, account).await {
            Ok(closed) => Ok(Some(closed)),
            Err(error) if lost_a_write(call) => Err(error),
            Err(error) => {
                let error = placed(error, pointer!(SyncAccountsRequest.delete_missing));
                let open = row(call, account, Action::Failed)?;
                Ok(Some(open.status(session.scope.account.status.as_str()).errors([error])))
            }
        }
    }

    /// Calls the handler in the account's context with no entry, and then asks the resolver whether it is closed.
    async fn close(&self, call: Call<'_>, id: &str, account: &Registered) -> Result<SyncedAccount> {
        let request = self.request.clone().delete_missing(true);
        let stated = call.adapter::<SyncAccounts>(request).await?.done()?.accounts;
        let mut closed = row(call, account, Action::Updated)?.status(SyncedAccountStatus::Closed);
        if let Some(refused) = stated.into_iter().find(|row| row.action == Action::Failed) {
            closed.action = Action::Failed;
            closed.errors = refused.errors;
            return Ok(closed.status(call.scope().account.status.as_str()));
        }
        if self.dry_run {
            return Ok(closed);
        }
        // An account that the resolver no longer knows is closed too.
        let Some(session) = account.reopen(call, call.mode(), id).await? else { return Ok(closed) };
        if session.scope.account.status != AccountStatus::Closed {
            return Err(Error::new(
                ErrorCode::InvalidState,
                "the seller has not closed the account",
            ));
        }
        let call = call.within(&session);
        let (_, after) =
            Registered::change_by(call, Some(Reason::BuyerRequested), |_| Ok(())).await?;
        row(call, &after, Action::Updated)
    }
}
