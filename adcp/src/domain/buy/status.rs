//! A media buy's state machine.

use crate::types::MediaBuyStatus::{self, *};

pub(crate) const ALL: [MediaBuyStatus; 7] =
    [PendingCreatives, PendingStart, Active, Paused, Completed, Rejected, Canceled];

pub(crate) fn is_terminal(status: &MediaBuyStatus) -> bool {
    matches!(status, Completed | Rejected | Canceled)
}

/// Whether a buy was canceled or rejected, which releases its creatives.
pub(super) fn is_called_off(status: &MediaBuyStatus) -> bool {
    matches!(status, Rejected | Canceled)
}

pub(crate) fn is_pending(status: &MediaBuyStatus) -> bool {
    matches!(status, PendingCreatives | PendingStart)
}

/// Whether a buy can go from one status to another. It skips the pending states that do not apply.
pub(crate) fn can_transition(from: &MediaBuyStatus, to: &MediaBuyStatus) -> bool {
    match to {
        PendingStart => *from == PendingCreatives,
        Active | Paused | Canceled => !is_terminal(from),
        Completed => matches!(from, Active | Paused),
        Rejected => is_pending(from),
        _ => false,
    }
}
