//! A media buy's state machine.

pub(super) const ALL: [&str; 7] =
    ["pending_creatives", "pending_start", "active", "paused", "completed", "rejected", "canceled"];

pub(crate) fn is_terminal(status: &str) -> bool {
    matches!(status, "completed" | "rejected" | "canceled")
}

pub(super) fn is_pending(status: &str) -> bool {
    matches!(status, "pending_creatives" | "pending_start")
}

/// Whether a buy can go from one status to another. It skips the pending states that do not apply.
pub(super) fn leads(from: &str, to: &str) -> bool {
    match to {
        "pending_start" => from == "pending_creatives",
        "active" | "paused" | "canceled" => !is_terminal(from),
        "completed" => matches!(from, "active" | "paused"),
        "rejected" => is_pending(from),
        _ => false,
    }
}
