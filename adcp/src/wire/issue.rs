//! One fault of a document.

use serde::{Deserialize, Serialize};

/// One fault of a document. The message says what is allowed and never repeats the value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Issue {
    /// The JSON Pointer of the value at fault, or of the member that is missing.
    pub pointer: String,
    /// What is wrong, as it would follow the pointer in a sentence.
    pub message: String,
    /// The JSON Schema keyword that failed.
    pub keyword: String,
}

impl Issue {
    /// An issue of the value at `pointer`.
    pub fn new(pointer: impl Into<String>, keyword: &str, message: impl Into<String>) -> Issue {
        Issue { pointer: pointer.into(), message: message.into(), keyword: keyword.to_owned() }
    }
}

impl std::fmt::Display for Issue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let place = if self.pointer.is_empty() { "(root)" } else { &self.pointer };
        write!(f, "{}: {}", place.escape_debug(), self.message)
    }
}
