//! Asks the processor for memory before it is read.
//!
//! A list of thousands is in no cache, and without this its reader would spend half of its time waiting.

/// How many bytes ahead of its reader a list is fetched.
pub(crate) const AHEAD: usize = 16 << 10;

/// A list that is shorter than this, in bytes, is not worth fetching.
pub(crate) const LONG: usize = 64 << 10;

/// Fetches what comes [`AHEAD`] of the `bytes` at `start`. That is only a hint, so any address will do.
#[inline]
pub(crate) fn fetch(start: *const u8, bytes: usize) {
    for line in (0..bytes.min(AHEAD)).step_by(64) {
        branches::prefetch_read_data::<u8, 1>(start.wrapping_add(AHEAD + line));
    }
}
