//! Reading and writing the wire types.

use std::fmt;

use crate::codec::{Gap, Named, Out, Reading};
use crate::json::{Doc, Map, Node, ParseError, Value, push_pointer};

/// A type that is read from JSON and written back with nothing lost or added.
///
/// Reading checks only what the Rust type needs. The rest of a schema's rules are the
/// validator's.
pub trait Wire: Sized {
    /// Reads a parsed value.
    fn read(node: Node<'_>) -> Result<Self, ReadError>;

    /// Reads a parsed value, and drops at every depth the members that the schema does not define.
    fn read_defined(node: Node<'_>) -> Result<Self, ReadError> {
        Self::read(node)
    }

    /// Reads as much of a value as can be read, and lists the rest.
    ///
    /// An item that cannot be read is left out of its list, and an optional member is unset. A required member is
    /// given a placeholder, which is not written again: NaN, `i64::MIN`, false, or an empty string or list. A struct
    /// that lacks its id cannot be read, nor can a price with any fault, nor a list with no item left.
    fn read_tolerantly(node: Node<'_>) -> Result<(Self, Vec<Gap>), ReadError> {
        Self::read(node).map(|value| (value, Vec::new()))
    }

    /// Reads a parsed value, and drops each null that the schema gives no meaning.
    #[doc(hidden)]
    fn read_without_idle_nulls(node: Node<'_>) -> Result<Self, ReadError> {
        Self::read(node)
    }

    /// The offset of each union's value, and the schemas of the arm that it is read as, if any.
    #[doc(hidden)]
    fn arms(_: Node<'_>) -> Vec<(usize, Option<&'static [&'static str]>)> {
        Vec::new()
    }

    /// Gives a struct each member of the object `node` that it lacks, `but` for those named.
    #[doc(hidden)]
    fn complete(&mut self, _: Node<'_>, _but: &'static [&'static str]) -> Result<(), ReadError> {
        Err(ReadError::new("only a struct can be completed"))
    }

    /// Appends compact JSON to `out`. A number that is not finite is written as `null`.
    fn write(&self, out: &mut Vec<u8>);

    /// Parses JSON text, within the default [`Limits`](crate::json::Limits), and reads it.
    fn from_slice(json: &[u8]) -> Result<Self, ReadError> {
        Self::read(Doc::parse(json)?.root())
    }

    /// Reads a [`Value`].
    fn from_value(value: &Value) -> Result<Self, ReadError> {
        Self::from_slice(&Wire::to_vec(value))
    }

    /// Writes compact JSON.
    fn to_vec(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(256);
        self.write(&mut out);
        out
    }

    /// Writes a [`Value`].
    fn to_value(&self) -> Value {
        written_value(&self.to_vec())
    }
}

/// The value of JSON text that a writer made.
pub(crate) fn written_value(json: &[u8]) -> Value {
    Doc::parse_written(json).expect("a writer makes valid JSON").root().to_value()
}

fn read_as<T: Named>(node: Node<'_>, reading: &mut Reading) -> Result<T, ReadError> {
    let mut value = T::blank();
    value.fill(node, reading)?;
    Ok(value)
}

impl<T: Named> Wire for T {
    fn read(node: Node<'_>) -> Result<Self, ReadError> {
        read_as(node, &mut Reading::default())
    }

    fn read_defined(node: Node<'_>) -> Result<Self, ReadError> {
        read_as(node, &mut Reading { only_defined: true, ..Reading::default() })
    }

    fn read_tolerantly(node: Node<'_>) -> Result<(Self, Vec<Gap>), ReadError> {
        let mut reading = Reading { tolerance: Some(Box::default()), ..Reading::default() };
        let value = read_as(node, &mut reading)?;
        Ok((value, reading.tolerance.unwrap_or_default().gaps))
    }

    fn read_without_idle_nulls(node: Node<'_>) -> Result<Self, ReadError> {
        read_as(node, &mut Reading { drops_idle_nulls: true, ..Reading::default() })
    }

    fn arms(node: Node<'_>) -> Vec<(usize, Option<&'static [&'static str]>)> {
        let mut reading = Reading { arms: Some(Vec::new()), ..Reading::default() };
        // The arms met before a fault are an answer too.
        let _ = T::blank().fill(node, &mut reading);
        reading.arms.unwrap_or_default()
    }

    fn complete(&mut self, node: Node<'_>, but: &'static [&'static str]) -> Result<(), ReadError> {
        self.fill(node, &mut Reading { completing: Some(but), ..Reading::default() })
    }

    fn write(&self, out: &mut Vec<u8>) {
        *out = Out::of(self, std::mem::take(out), false);
    }
}

impl<T: Named + Clone> Named for crate::Shared<T> {}
impl Named for Value {}
impl Named for Map<String, Value> {}

/// Why JSON could not be read as a type, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReadError(Box<(String, String)>);

impl ReadError {
    /// An error about the value being read.
    pub fn new(message: impl Into<String>) -> ReadError {
        ReadError(Box::new((String::new(), message.into())))
    }

    /// The JSON Pointer of the value at fault.
    pub fn pointer(&self) -> &str {
        &self.0.0
    }

    /// What is wrong with it.
    pub fn message(&self) -> &str {
        &self.0.1
    }

    pub(crate) fn missing() -> ReadError {
        ReadError::new("a required member is missing")
    }

    pub(crate) fn expected(wanted: &str, node: Node<'_>) -> ReadError {
        ReadError::new(format!("expected {wanted}, found {}", node.kind()))
    }

    /// The same error, seen from the object or array that holds the value at `key`.
    pub(crate) fn inside(mut self, key: &str) -> ReadError {
        let mut pointer = String::new();
        push_pointer(&mut pointer, key);
        self.0.0.insert_str(0, &pointer);
        self
    }
}

impl From<ParseError> for ReadError {
    fn from(error: ParseError) -> ReadError {
        ReadError(Box::new((error.pointer().to_owned(), error.to_string())))
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pointer() {
            "" => f.write_str(self.message()),
            pointer => write!(f, "{}: {}", pointer.escape_debug(), self.message()),
        }
    }
}

impl std::error::Error for ReadError {}
