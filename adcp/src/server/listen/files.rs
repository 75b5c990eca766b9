//! Keeps connections within the process's limit on open files.

/// The most files that are kept back for the store, the upstreams and webhooks.
const RESERVE: u64 = 1024;

/// Raises the soft limit as far as `wanted` connections need, and says how many it has room for.
pub(in crate::server) fn room_for(wanted: usize) -> usize {
    let needed = (wanted as u64).saturating_add(RESERVE);
    match rlimit::increase_nofile_limit(needed) {
        Ok(limit) if limit < needed => {
            let room = limit - RESERVE.min(limit / 2);
            tracing::warn!(
                "the hard limit of {limit} open files leaves room for {room} connections, and not {wanted}"
            );
            room as usize
        }
        Ok(_) => wanted,
        Err(error) => {
            tracing::warn!(%error, "the limit on open files could not be raised");
            wanted
        }
    }
}
