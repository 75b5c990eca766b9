//! Polls a connection again at once when it wakes itself.
//!
//! hyper's connection wakes its own task in every request that has a body. Tokio takes that for a
//! yield, and rouses an idle worker to steal the task. Unless all the workers are busy, those system
//! calls cost as much as a small request does.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::task::AtomicWaker;

/// A future that has woken itself this many times in a row is yielding in earnest.
const MOST_POLLS: usize = 3;

const IDLE: u8 = 0;
const POLLING: u8 = 1;
const WOKEN: u8 = 2;

/// Notes a wake that comes during a poll, and passes any other on to the task.
#[derive(Default)]
struct Relay {
    state: AtomicU8,
    task: AtomicWaker,
}

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.swap(WOKEN, Ordering::AcqRel) == IDLE {
            self.task.wake();
        }
    }
}

/// Runs `work` to its end.
pub(super) async fn in_place<T>(work: impl Future<Output = T>) -> T {
    let relay = Arc::new(Relay::default());
    let (mut work, waker) = (pin!(work), Waker::from(relay.clone()));
    std::future::poll_fn(|task| {
        relay.task.register(task.waker());
        for _ in 0..MOST_POLLS {
            relay.state.swap(POLLING, Ordering::AcqRel);
            let polled = work.as_mut().poll(&mut Context::from_waker(&waker));
            let rest =
                || relay.state.compare_exchange(POLLING, IDLE, Ordering::AcqRel, Ordering::Acquire);
            if polled.is_ready() || rest().is_ok() {
                return polled;
            }
        }
        task.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}
