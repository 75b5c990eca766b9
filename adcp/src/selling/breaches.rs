//! Breaches, makegoods and statements, for a handler and for the seller's staff.

use super::{BreachNotice, Operator};
use crate::platform::{Ctx, Platform};
use crate::services::sales::ledger::Ledger;
use crate::services::terms::monitor::{self, notices};
use crate::terms::{Makegood, Statement};
use crate::types::ErrorCode;
use crate::{Error, Result};

impl<P: Platform, S> Ctx<P, S> {
    /// The statement of one of the account's buys, once it has ended and its delivery has been read.
    pub async fn statement(&self, media_buy_id: &str) -> Result<Option<Statement>> {
        Ok(Ledger::within(self.scope()).get(media_buy_id).await?.and_then(|buy| buy.statement()))
    }

    /// Records a makegood for a breach of one of the account's buys, where the buyer can read it.
    ///
    /// It must be a remedy that the terms allow. A breach gets one, and granting the same again changes nothing.
    pub async fn grant_makegood(
        &self,
        media_buy_id: &str,
        breach_id: &str,
        makegood: Makegood,
    ) -> Result<()> {
        let scope = self.scope();
        scope.trail.writes_record()?;
        monitor::grant(&scope.store, (&scope.holder_scope(&[]), media_buy_id, breach_id), makegood)
            .await
    }
}

impl Operator {
    /// The breaches that have been neither made good nor dismissed, oldest first.
    pub async fn breaches(&self) -> Result<Vec<BreachNotice>> {
        let mut open = notices(&self.0).all().await?;
        open.sort_by_key(|own| own.breach.raised_at);
        Ok(open)
    }

    /// Records a makegood, as [`Ctx::grant_makegood`] does, for the notice with this `id`.
    pub async fn grant(&self, id: &str, makegood: Makegood) -> Result<()> {
        monitor::grant(&self.0, self.notice(id).await?.place(), makegood).await
    }

    /// Takes a breach off the list with no makegood. The buy still shows it.
    pub async fn dismiss(&self, id: &str) -> Result<()> {
        notices(&self.0).delete(&self.notice(id).await?.id).await
    }

    async fn notice(&self, id: &str) -> Result<BreachNotice> {
        let unknown = || {
            Error::new(
                ErrorCode::ReferenceNotFound,
                "no such breach; it may have been made good or dismissed",
            )
        };
        notices(&self.0).get(id).await?.ok_or_else(unknown)
    }
}
