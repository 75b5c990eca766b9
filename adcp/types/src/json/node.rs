//! Reading a parsed document.

use std::fmt;

use serde_json::{Number, Value};

use super::{Doc, Tag, Token, fingerprint};

/// The six kinds of JSON value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool,
    /// A number, whole or not.
    Number,
    /// A string.
    String,
    /// An array.
    Array,
    /// An object.
    Object,
}

impl fmt::Display for Kind {
    /// Writes the kind as a sentence would name it: "an array".
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Kind::Null => "null",
            Kind::Bool => "a boolean",
            Kind::Number => "a number",
            Kind::String => "a string",
            Kind::Array => "an array",
            Kind::Object => "an object",
        })
    }
}

/// One value of a [`Doc`].
#[derive(Clone, Copy)]
pub struct Node<'a> {
    doc: &'a Doc<'a>,
    index: u32,
}

impl<'a> Node<'a> {
    #[inline]
    pub(super) fn new(doc: &'a Doc<'a>, index: u32) -> Node<'a> {
        Node { doc, index }
    }

    #[inline]
    fn token(self) -> &'a Token {
        &self.doc.tokens[self.index as usize]
    }

    /// What kind of value this is.
    #[inline]
    pub fn kind(self) -> Kind {
        match self.token().tag {
            Tag::Null => Kind::Null,
            Tag::False | Tag::True => Kind::Bool,
            Tag::Integer | Tag::Float => Kind::Number,
            Tag::String | Tag::EscapedString => Kind::String,
            Tag::Array => Kind::Array,
            Tag::Object => Kind::Object,
        }
    }

    /// Whether this is `null`.
    #[inline]
    pub fn is_null(self) -> bool {
        self.token().tag == Tag::Null
    }

    /// The boolean, if this is one.
    #[inline]
    pub fn as_bool(self) -> Option<bool> {
        match self.token().tag {
            Tag::True => Some(true),
            Tag::False => Some(false),
            _ => None,
        }
    }

    /// The string's content with its escapes decoded, if this is a string.
    #[inline]
    pub fn as_str(self) -> Option<&'a str> {
        let token = self.token();
        matches!(token.tag, Tag::String | Tag::EscapedString).then(|| self.doc.string(token))
    }

    /// The nearest `f64`, which is finite, if this is a number.
    pub fn as_f64(self) -> Option<f64> {
        match self.token().tag {
            // A short whole number is exact, and much quicker to read as one.
            Tag::Integer if let Ok(whole) = self.raw().parse::<u32>() => Some(whole.into()),
            Tag::Integer | Tag::Float => self.raw().parse().ok(),
            _ => None,
        }
    }

    /// The number, if it is whole and fits. `6.0` is 6.
    pub fn as_i64(self) -> Option<i64> {
        self.whole()?.try_into().ok()
    }

    /// The number, if it is whole, not negative, and fits. `6.0` is 6.
    pub fn as_u64(self) -> Option<u64> {
        self.whole()?.try_into().ok()
    }

    /// The number if it is whole, saturating far beyond 64 bits.
    pub(crate) fn whole(self) -> Option<i128> {
        let digits = match self.token().tag {
            Tag::Integer => Some(self.raw()),
            Tag::Float => self.raw().trim_end_matches('0').strip_suffix('.'),
            _ => return None,
        };
        digits
            .and_then(|digits| digits.parse().ok())
            .or_else(|| self.as_f64().filter(|n| n.fract() == 0.0).map(|n| n as i128))
    }

    /// The member `key`, if this is an object that has it. Takes time in proportion to its length.
    #[inline]
    pub fn get(self, key: &str) -> Option<Node<'a>> {
        self.find(key, fingerprint(key.as_bytes()))
    }

    /// Like `get`, for a key whose fingerprint is known.
    #[inline]
    #[doc(hidden)]
    pub fn find(self, key: &str, print: u32) -> Option<Node<'a>> {
        self.members()
            .find(|(name, _)| name.print() == print && name.as_str() == Some(key))
            .map(|(_, value)| value)
    }

    /// The fingerprint of a key that `members` gave.
    #[inline]
    #[doc(hidden)]
    pub fn print(self) -> u32 {
        self.token().link
    }

    /// An array's items; none for any other value.
    #[inline]
    pub fn items(self) -> Items<'a> {
        Items(self.children(Tag::Array))
    }

    /// An object's members in the order written; none for any other value.
    #[inline]
    pub fn entries(self) -> Entries<'a> {
        Entries(self.children(Tag::Object))
    }

    /// An object's members, with each key as a string node.
    #[inline]
    #[doc(hidden)]
    pub fn members(self) -> impl Iterator<Item = (Node<'a>, Node<'a>)> {
        let mut cursor = self.children(Tag::Object);
        std::iter::from_fn(move || {
            cursor.step(1).map(|value| (Node::new(value.doc, value.index - 1), value))
        })
    }

    #[inline]
    fn children(self, tag: Tag) -> Cursor<'a> {
        let token = self.token();
        let left = if token.tag == tag { token.size } else { 0 };
        Cursor { doc: self.doc, at: self.index + 1, left }
    }

    /// How many items or members this has; 0 for any other value.
    #[inline]
    pub fn len(self) -> usize {
        let token = self.token();
        if matches!(token.tag, Tag::Array | Tag::Object) { token.size as usize } else { 0 }
    }

    /// Whether [`len`](Node::len) is 0.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The value's source text, exactly as written.
    #[inline]
    pub fn raw(self) -> &'a str {
        let token = self.token();
        &self.doc.text[token.start as usize..token.end as usize]
    }

    /// Where [`raw`](Node::raw) starts in the text, in bytes after any byte order mark.
    #[inline]
    pub fn offset(self) -> usize {
        self.token().start as usize
    }

    /// An owned copy.
    pub fn to_value(self) -> Value {
        match self.token().tag {
            Tag::Null => Value::Null,
            Tag::False => Value::Bool(false),
            Tag::True => Value::Bool(true),
            Tag::Integer | Tag::Float => self.raw().parse::<Number>().ok().into(),
            Tag::String | Tag::EscapedString => self.doc.string(self.token()).into(),
            Tag::Array => self.items().map(Node::to_value).collect(),
            Tag::Object => self.entries().map(|(key, value)| (key, value.to_value())).collect(),
        }
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.raw())
    }
}

#[derive(Debug, Clone)]
struct Cursor<'a> {
    doc: &'a Doc<'a>,
    at: u32,
    left: u32,
}

impl<'a> Cursor<'a> {
    /// The next child, which lies `keys` tokens ahead.
    #[inline]
    fn step(&mut self, keys: u32) -> Option<Node<'a>> {
        self.left = self.left.checked_sub(1)?;
        let value = Node::new(self.doc, self.at + keys);
        self.at = value.token().link;
        Some(value)
    }
}

/// The items of an array.
#[derive(Debug, Clone)]
pub struct Items<'a>(Cursor<'a>);

impl<'a> Iterator for Items<'a> {
    type Item = Node<'a>;

    #[inline]
    fn next(&mut self) -> Option<Node<'a>> {
        self.0.step(0)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.left as usize, Some(self.0.left as usize))
    }
}

impl ExactSizeIterator for Items<'_> {}

/// The members of an object.
#[derive(Debug, Clone)]
pub struct Entries<'a>(Cursor<'a>);

impl<'a> Iterator for Entries<'a> {
    type Item = (&'a str, Node<'a>);

    #[inline]
    fn next(&mut self) -> Option<(&'a str, Node<'a>)> {
        let value = self.0.step(1)?;
        Some((value.doc.string(&value.doc.tokens[value.index as usize - 1]), value))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.left as usize, Some(self.0.left as usize))
    }
}

impl ExactSizeIterator for Entries<'_> {}
