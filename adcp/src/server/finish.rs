//! Work that runs to its end even if its client goes away.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use tokio_util::task::TaskTracker;

/// Runs a future in place, and moves it to a task of its own if it is dropped unfinished.
/// That saves the usual request the cost of a spawn.
pub(super) struct Finishing<T: Send + 'static> {
    work: Option<BoxFuture<'static, T>>,
    tracker: TaskTracker,
}

impl<T: Send + 'static> Finishing<T> {
    pub fn new(tracker: TaskTracker, work: impl Future<Output = T> + Send + 'static) -> Self {
        Finishing { work: Some(Box::pin(work)), tracker }
    }
}

impl<T: Send + 'static> Future for Finishing<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        // It is taken out while it is polled, so that one that panics is never resumed.
        let Some(mut work) = self.work.take() else { return Poll::Pending };
        let polled = work.as_mut().poll(cx);
        if polled.is_pending() {
            self.work = Some(work);
        }
        polled
    }
}

impl<T: Send + 'static> Drop for Finishing<T> {
    fn drop(&mut self) {
        if let (Some(work), Ok(runtime)) = (self.work.take(), tokio::runtime::Handle::try_current())
        {
            self.tracker.spawn_on(work, &runtime);
        }
    }
}
