//! Why a text is not an acceptable JSON document.

use std::borrow::Cow;
use std::fmt;

/// The kind of a [`ParseError`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Not JSON, or it has half a surrogate pair or a number out of range.
    Syntax,
    /// Not UTF-8.
    Utf8,
    /// An object has the same key twice.
    DuplicateKey,
    /// Nested past [`Limits::depth`](super::Limits::depth).
    TooDeep,
    /// More values than [`Limits::items`](super::Limits::items), or 4 GB of text.
    TooManyItems,
}

/// A refused document. Its text names the cause, line and column, and quotes no value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ParseError(Box<Detail>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Detail {
    kind: ErrorKind,
    cause: Cow<'static, str>,
    line: usize,
    column: usize,
    pointer: String,
}

impl ParseError {
    /// A fault that comes right after the text `before`.
    pub(super) fn new(
        kind: ErrorKind,
        cause: impl Into<Cow<'static, str>>,
        before: &[u8],
        pointer: String,
    ) -> ParseError {
        let line = memchr::memchr_iter(b'\n', before).count() + 1;
        let last = &before[memchr::memrchr(b'\n', before).map_or(0, |at| at + 1)..];
        let column = last.iter().filter(|byte| **byte & 0xC0 != 0x80).count() + 1;
        ParseError(Box::new(Detail { kind, cause: cause.into(), line, column, pointer }))
    }

    /// What sort of fault this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The RFC 6901 pointer of a repeated key; for other faults, of the container that was open.
    pub fn pointer(&self) -> &str {
        &self.0.pointer
    }

    /// The fault's line, from 1.
    pub fn line(&self) -> usize {
        self.0.line
    }

    /// The fault's column in characters, from 1.
    pub fn column(&self) -> usize {
        self.0.column
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at line {}, column {}", self.0.cause, self.0.line, self.0.column)
    }
}

impl std::error::Error for ParseError {}
