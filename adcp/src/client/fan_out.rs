//! The same work on many agents at once.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::Semaphore;

use super::{Client, answer::unavailable, send::shown};
use crate::Result;

const AT_ONCE: usize = 64;

/// Runs `work` for each agent, up to 64 at once, and gives each one's result in their order.
///
/// An agent that takes longer than `limit` gets a transient error and delays no other. Its work
/// is dropped, so keep any request that changes something, to send it again with the same key.
pub async fn fan_out<'a, T, F: Future<Output = Result<T>>>(
    agents: &'a [Client],
    limit: Duration,
    work: impl Fn(&'a Client) -> F,
) -> Vec<(&'a Client, Result<T>)> {
    let (turns, work) = (&Semaphore::new(AT_ONCE), &work);
    let mut all = Vec::with_capacity(agents.len());
    for agent in agents {
        all.push(async move {
            let _turn = turns.acquire().await;
            let late = |_| Err(unavailable(format!("{} took over {limit:?}", shown(agent.url()))));
            (agent, tokio::time::timeout(limit, work(agent)).await.unwrap_or_else(late))
        });
    }
    join_all(all).await
}
