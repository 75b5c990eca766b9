//! Short leases that their holder renews, so that a dead node's work is soon taken up.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::Result;
use crate::store::now;

/// How long a lease lasts, in milliseconds.
const LENGTH: i64 = 6000;
pub(super) const RENEWAL: Duration = Duration::from_secs(2);

/// When a lease that is taken now lapses.
pub(super) fn end() -> i64 {
    now() + LENGTH
}

/// Whether a record that is `due` then has a holder whose lease has not lapsed.
pub(super) fn is_held(holder: Option<u64>, due: Option<i64>) -> bool {
    holder.is_some() && due > Some(now())
}

/// When a holder that never renewed the lease that ends at `end` had died at the latest. With no lease, it is now.
pub(super) fn died_by(end: Option<i64>) -> i64 {
    end.map_or(now(), |end| (end - LENGTH + RENEWAL.as_millis() as i64).min(now()))
}

/// Tells one holder from every other, which a record's version cannot once the record has been deleted.
pub(super) fn holder() -> u64 {
    static NEXT: LazyLock<AtomicU64> =
        LazyLock::new(|| uuid::Uuid::new_v4().as_u64_pair().1.into());
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Runs `work`, and calls `renew` for as long as that takes. Most work ends before the first call.
pub(super) async fn renewing<T, F: Future<Output = Result<()>>>(
    work: impl Future<Output = T>,
    renew: impl Fn() -> F,
) -> T {
    let renewals = async {
        loop {
            tokio::time::sleep(RENEWAL).await;
            if let Err(error) = Box::pin(renew()).await {
                tracing::warn!(%error, "a lease could not be renewed");
            }
        }
    };
    tokio::select! {
        biased;
        done = work => done,
        never = renewals => never,
    }
}
