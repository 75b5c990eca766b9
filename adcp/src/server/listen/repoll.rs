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

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Default)]
    struct Wakes(AtomicU8);

    impl Wake for Wakes {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Whether one poll ends `work`, and the wakes that its task gets.
    fn polled(work: impl Future) -> (bool, Arc<Wakes>) {
        let wakes = Arc::new(Wakes::default());
        let waker = Waker::from(wakes.clone());
        (pin!(in_place(work)).poll(&mut Context::from_waker(&waker)).is_ready(), wakes)
    }

    fn yielding(mut times: usize) -> impl Future {
        std::future::poll_fn(move |task| {
            let Some(left) = times.checked_sub(1) else { return Poll::Ready(()) };
            times = left;
            task.waker().wake_by_ref();
            Poll::Pending
        })
    }

    #[test]
    fn work_that_wakes_itself_goes_on_in_place_until_it_yields_in_earnest() {
        for (times, expected) in
            [(0, (true, 0)), (MOST_POLLS - 1, (true, 0)), (MOST_POLLS, (false, 1))]
        {
            let (is_done, wakes) = polled(yielding(times));
            assert_eq!((is_done, wakes.0.load(Ordering::Relaxed)), expected, "{times}");
        }
    }

    #[test]
    fn a_wake_between_polls_reaches_the_task() {
        let mut kept = None;
        let (is_done, wakes) = polled(std::future::poll_fn(|task| {
            kept = Some(task.waker().clone());
            Poll::<()>::Pending
        }));
        assert_eq!((is_done, wakes.0.load(Ordering::Relaxed)), (false, 0));
        kept.unwrap().wake();
        assert_eq!(wakes.0.load(Ordering::Relaxed), 1);
    }
}
