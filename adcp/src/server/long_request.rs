//! Keeps the work on a long request from holding up the runtime's workers, and so other callers.

use std::future::poll_fn;
use std::pin::Pin;

use tokio::runtime::{Handle, RuntimeFlavor};

use super::budget::ORDINARY;

/// Runs `work` on a body of this `weight`. While it runs for a heavy one, another thread takes over this worker's other tasks.
pub(super) fn run<F: Future>(
    weight: usize,
    mut work: Pin<&mut F>,
) -> impl Future<Output = F::Output> {
    let is_long =
        weight > ORDINARY && Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread;
    poll_fn(move |cx| match is_long {
        true => tokio::task::block_in_place(|| work.as_mut().poll(cx)),
        false => work.as_mut().poll(cx),
    })
}
