//! Which accounts the test controller may act on.

use std::fmt;

use crate::Error;
use crate::mode::Mode;
use crate::types::ErrorCode;

/// The gate of the test controller, for a dispatch path of your own.
///
/// Give it the mode that your resolver found for the target account, or `None` if it found none.
pub fn admit_to_controller(resolved: Option<Mode>) -> Result<(), ControllerDenied> {
    if resolved.is_some_and(Mode::is_test) { Ok(()) } else { Err(ControllerDenied(())) }
}

/// The target of a controller call is live or unresolved. It holds no text from the request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ControllerDenied(());

impl ControllerDenied {
    /// What the caller is told.
    pub const MESSAGE: &'static str = "the test controller serves only sandbox and mock accounts";
}

impl fmt::Display for ControllerDenied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::MESSAGE)
    }
}

impl std::error::Error for ControllerDenied {}

impl From<ControllerDenied> for Error {
    fn from(_: ControllerDenied) -> Error {
        Error::new(ErrorCode::PermissionDenied, ControllerDenied::MESSAGE)
    }
}
