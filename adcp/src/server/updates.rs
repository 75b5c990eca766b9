//! What the rules of `update_media_buy` and the queue of manual work agree on.

/// The members of an update, or of one of its packages, that change nothing by themselves.
pub(crate) const NO_CHANGE: [&str; 13] = [
    "account",
    "media_buy_id",
    "package_id",
    "revision",
    "idempotency_key",
    "governance_context",
    "push_notification_config",
    "context",
    "context_id",
    "ext",
    "adcp_version",
    "adcp_major_version",
    "cancellation_reason",
];

/// Marks an answer whose change no upstream has made. The rules take it out again.
pub(crate) const CONFIRMED_AT_ONCE: &str = "confirmed_at_once";
