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

impl From<StoreError> for crate::Error {
    fn from(error: StoreError) -> crate::Error {
        crate::Error::internal(format!("the store failed: {error}"))
    }
}
