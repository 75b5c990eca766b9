//! JSON as it arrives: parsed once into flat tokens, then validated and read in place.
//!
//! ```
//! use adcp_types::json::Doc;
//!
//! let doc = Doc::parse(br#"{"revision": 6.0}"#)?;
//! assert_eq!(doc.root().get("revision").and_then(|node| node.as_i64()), Some(6));
//! # Ok::<(), adcp_types::json::ParseError>(())
//! ```

mod error;
mod node;
mod parse;
mod text;

pub use error::{ErrorKind, ParseError};
pub use node::{Entries, Items, Kind, Node};
pub use serde_json::{Map, Value};
pub use text::{pointer_key, push_pointer, write_json_str, write_str};

/// A parsed JSON document: one vector of tokens over the borrowed text.
///
/// The grammar is RFC 8259's. What two readers could take differently is refused: a repeated key,
/// half a surrogate pair, and a number too large for an `f64`. A leading byte order mark is skipped.
#[derive(Debug)]
pub struct Doc<'a> {
    text: &'a str,
    tokens: Vec<Token>,
    /// The content of every string that has an escape, end to end.
    decoded: String,
    /// Where each of those strings lies in `decoded`.
    spans: Vec<(u32, u32)>,
}

impl<'a> Doc<'a> {
    /// Parses `bytes` within the default [`Limits`].
    pub fn parse(bytes: &'a [u8]) -> Result<Doc<'a>, ParseError> {
        Doc::parse_with(bytes, &Limits::default())
    }

    /// Parses `bytes` within `limits`.
    pub fn parse_with(bytes: &'a [u8], limits: &Limits) -> Result<Doc<'a>, ParseError> {
        // A peer's text gets room only as its tokens come, since it may be refused at the first.
        parse::parse(bytes, limits, usize::MAX, 1 << 14)
    }

    /// Parses what a [`Wire`](crate::Wire) wrote, which is bounded by the memory that it came from.
    /// No key can be repeated there, but among members that were then added to the outermost object.
    #[doc(hidden)]
    pub fn parse_written(bytes: &'a [u8]) -> Result<Doc<'a>, ParseError> {
        parse::parse(bytes, &Limits { depth: usize::MAX, items: usize::MAX }, 1, usize::MAX)
    }

    /// The outermost value.
    #[inline]
    pub fn root(&self) -> Node<'_> {
        Node::new(self, 0)
    }

    /// The content of a string token.
    #[inline(always)]
    fn string(&self, token: &Token) -> &str {
        if token.tag == Tag::String {
            &self.text[token.start as usize + 1..token.end as usize - 1]
        } else {
            self.unescaped(token)
        }
    }

    #[cold]
    fn unescaped(&self, token: &Token) -> &str {
        let (start, end) = self.spans[token.size as usize];
        &self.decoded[start as usize..end as usize]
    }
}

/// How large a document may be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// The deepest nesting of arrays and objects. The default is 64, and over 256 counts as 256.
    pub depth: usize,
    /// The most values, counted at every depth. The default is 1,000,000.
    pub items: usize,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { depth: 64, items: 1_000_000 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Tag {
    Null,
    False,
    True,
    /// A number with neither fraction nor exponent.
    Integer,
    Float,
    String,
    EscapedString,
    Array,
    Object,
}

/// A value or a key. A container's children follow it, each member as its key and then its value.
#[derive(Debug, Clone, Copy)]
struct Token {
    tag: Tag,
    start: u32,
    end: u32,
    /// For a value, the index after its last descendant. For a key, its [`fingerprint`].
    /// For a container that the parser has not closed yet, its parent's index.
    link: u32,
    /// For a container, its length. For an escaped string, its index in `Doc::spans`.
    size: u32,
}

/// A cheap digest of a key's length and ends. Equal digests still need the texts compared.
#[inline]
#[doc(hidden)]
pub fn fingerprint(key: &[u8]) -> u32 {
    let ends = if let (Some(head), Some(tail)) = (key.first_chunk(), key.last_chunk()) {
        u64::from_le_bytes(*head) ^ u64::from_le_bytes(*tail).rotate_left(29)
    } else if let (Some(head), Some(tail)) = (key.first_chunk(), key.last_chunk()) {
        u64::from(u32::from_le_bytes(*head)) << 32 | u64::from(u32::from_le_bytes(*tail))
    } else {
        key.iter().fold(0, |word, byte| word << 8 | u64::from(*byte))
    };
    let mixed = (ends ^ ends >> 32).wrapping_add(key.len() as u64);
    (mixed.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32
}
