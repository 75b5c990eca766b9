//! A store's failure.

use std::fmt;

/// Why a store could not be opened, read or written. The text is for the operator, not the buyer,
/// and holds no password and no stored value.
#[derive(Clone, Debug)]
pub struct StoreError(String);

impl StoreError {
    /// A failure with this cause.
    pub fn new(cause: impl fmt::Display) -> StoreError {
        StoreError(cause.to_string())
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for StoreError {}
