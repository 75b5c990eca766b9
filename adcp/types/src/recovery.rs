//! What a caller can do about an error.

use crate::table::RECOVERIES;
use crate::{ErrorCode, ErrorInfo, Recovery};

impl ErrorCode {
    /// The recovery that the protocol gives a standard code.
    pub fn recovery(&self) -> Option<Recovery> {
        RECOVERIES
            .iter()
            .find(|(code, _)| *code == self.as_str())
            .map(|(_, kind)| Recovery::from(*kind))
    }
}

impl ErrorInfo {
    /// What a caller can do: the stated recovery, else the code's standard one, else a retry.
    pub fn recovery_kind(&self) -> Recovery {
        let stated =
            self.recovery.clone().filter(|kind| !matches!(kind, Recovery::Unrecognized(_)));
        stated.or_else(|| self.code.recovery()).unwrap_or(Recovery::Transient)
    }
}
