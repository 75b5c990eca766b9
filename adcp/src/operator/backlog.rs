//! How much work waits for the agent itself.

use super::Operator;
use crate::Result;
use crate::mode::Mode;
use crate::platform::{changed_buy, timer};
use crate::server::{tasks, webhooks};
use crate::services::reports::watch;
use crate::store::now;

/// Each count stops here.
const MOST: usize = 10_000;

/// The work that waits for the agent, on all its nodes. Each count stops at 10,000.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Backlog {
    /// The tasks that have a job or a request to go on with.
    pub tasks: usize,
    /// The requests that are neither finished nor undone, whether or not they need an operator.
    pub claims: usize,
    /// The webhooks that are still to be delivered.
    pub webhooks: usize,
    /// The timers whose time has come.
    pub timers: usize,
    /// The buys whose report or review is due.
    pub reports: usize,
    /// The changed buys that the index has not seen.
    pub unindexed_buys: usize,
}

impl Operator {
    /// Counts the work that waits for the agent.
    pub async fn backlog(&self) -> Result<Backlog> {
        let count = async |kind: &'static str, until: i64| {
            self.store.due(kind, until, MOST).await.map(|all| all.len())
        };
        let mut reports = 0;
        for mode in Mode::ALL {
            reports += count(watch::kind(mode), now()).await?;
        }
        Ok(Backlog {
            tasks: count(tasks::KIND, i64::MAX).await?,
            claims: self.claims().list().await?.len(),
            webhooks: count(webhooks::KIND, i64::MAX).await?,
            timers: count(timer::KIND, now()).await?,
            reports: reports.min(MOST),
            unindexed_buys: count(changed_buy::KIND, i64::MAX).await?,
        })
    }
}
