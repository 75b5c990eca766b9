//! Breaches, makegoods and statements, for a handler.

use crate::Result;
use crate::platform::{Ctx, Platform};
use crate::services::sales::ledger::Ledger;
use crate::services::terms::monitor;
use crate::terms::{Makegood, Statement};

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
        monitor::grant(
            &scope.store,
            (&scope.holder_scope(&[]), media_buy_id, breach_id),
            makegood,
            &[],
        )
        .await
    }
}
