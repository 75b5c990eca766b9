//! The parser: one pass, with no recursion.

use std::borrow::Cow;
use std::collections::HashSet;

use super::text::{next_special, push_pointer};
use super::{Doc, ErrorKind, Limits, Node, ParseError, Tag, Token, fingerprint};

/// The parent of the root.
const NONE: u32 = u32::MAX;
/// Code that walks a document recurses, so no setting allows more nesting than this.
const MAX_DEPTH: usize = 256;
/// Up to this many keys are compared with each other; more go through a hash set.
const FEW_KEYS: usize = 32;

/// Keys are held to be distinct in the outermost `keyed` levels.
pub(super) fn parse<'a>(
    bytes: &'a [u8],
    limits: &Limits,
    keyed: usize,
    reserved: usize,
) -> Result<Doc<'a>, ParseError> {
    let bytes = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes);
    let refuse = |kind, cause, at| ParseError::new(kind, cause, &bytes[..at], String::new());
    if bytes.len() >= NONE as usize {
        return Err(refuse(ErrorKind::TooManyItems, "the text is over 4 GB", 0));
    }
    if let [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [0, b'{' | b'[', ..] | [b'{' | b'[', 0, ..] = bytes
    {
        return Err(refuse(ErrorKind::Utf8, "the text is UTF-16 or UTF-32, not UTF-8,", 0));
    }
    let text = std::str::from_utf8(bytes)
        .map_err(|error| refuse(ErrorKind::Utf8, "the text is not UTF-8", error.valid_up_to()))?;
    let tokens = Vec::with_capacity((bytes.len() / 8 + 2).min(reserved));
    let doc = Doc { text, tokens, decoded: String::new(), spans: Vec::new() };
    let mut parser = Parser { bytes, doc, open: NONE };
    parser.document(limits.depth.min(MAX_DEPTH), limits.items, keyed)?;
    Ok(parser.doc)
}

struct Parser<'a> {
    bytes: &'a [u8],
    doc: Doc<'a>,
    /// The innermost container that is not closed yet.
    open: u32,
}

/// Each method takes the offset to read from and returns the offset after what it read.
impl Parser<'_> {
    fn document(
        &mut self,
        max_depth: usize,
        max_items: usize,
        keyed: usize,
    ) -> Result<(), ParseError> {
        let (mut at, mut depth, mut items) = (0, 0, 0);
        loop {
            let (start, first) = self.peek(at);
            items += 1;
            if items > max_items {
                let cause = format!("the document has more than {max_items} values");
                return Err(self.fault(ErrorKind::TooManyItems, cause, start));
            }
            at = match first {
                b'"' => self.string(start, false)?,
                b'-' | b'0'..=b'9' => self.number(start)?,
                b't' => self.word(start, b"true", Tag::True)?,
                b'f' => self.word(start, b"false", Tag::False)?,
                b'n' => self.word(start, b"null", Tag::Null)?,
                b'{' | b'[' => {
                    if depth == max_depth {
                        let cause = format!("the document is nested more than {max_depth} deep");
                        return Err(self.fault(ErrorKind::TooDeep, cause, start));
                    }
                    let (tag, close) =
                        if first == b'{' { (Tag::Object, b'}') } else { (Tag::Array, b']') };
                    let (inside, next) = self.peek(start + 1);
                    if next == close {
                        self.push(tag, start, inside + 1)
                    } else {
                        let parent =
                            std::mem::replace(&mut self.open, self.doc.tokens.len() as u32);
                        let start = start as u32;
                        self.doc.tokens.push(Token { tag, start, end: 0, link: parent, size: 0 });
                        depth += 1;
                        at = if tag == Tag::Object { self.key(inside)? } else { inside };
                        continue;
                    }
                }
                _ => return Err(self.expected("a value", start)),
            };
            // A value has ended. Close containers until one goes on.
            loop {
                let (mark, next) = self.peek(at);
                let Some(open) = self.doc.tokens.get_mut(self.open as usize) else {
                    let ended = mark == self.bytes.len();
                    return if ended { Ok(()) } else { Err(self.expected("nothing more", mark)) };
                };
                open.size += 1;
                at = mark + 1;
                match (open.tag, next) {
                    (Tag::Object, b',') => {
                        at = self.key(at)?;
                        break;
                    }
                    (_, b',') => break,
                    (Tag::Object, b'}') if depth <= keyed => self.distinct_keys()?,
                    (Tag::Object, b'}') | (Tag::Array, b']') => {}
                    (Tag::Object, _) => return Err(self.expected("`,` or `}`", mark)),
                    _ => return Err(self.expected("`,` or `]`", mark)),
                }
                let after = self.doc.tokens.len() as u32;
                let closed = &mut self.doc.tokens[self.open as usize];
                closed.end = at as u32;
                self.open = std::mem::replace(&mut closed.link, after);
                depth -= 1;
            }
        }
    }

    /// The next byte that is not white space and its offset; 0 at the end.
    #[inline(always)]
    fn peek(&self, mut at: usize) -> (usize, u8) {
        loop {
            let byte = self.byte(at);
            if byte > b' ' || !matches!(byte, b' ' | b'\n' | b'\r' | b'\t') {
                return (at, byte);
            }
            at += 1;
        }
    }

    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        if at < self.bytes.len() { self.bytes[at] } else { 0 }
    }

    #[inline(always)]
    fn push(&mut self, tag: Tag, start: usize, end: usize) -> usize {
        let link = self.doc.tokens.len() as u32 + 1;
        self.doc.tokens.push(Token { tag, start: start as u32, end: end as u32, link, size: 0 });
        end
    }

    #[inline(always)]
    fn word(&mut self, start: usize, word: &[u8], tag: Tag) -> Result<usize, ParseError> {
        if self.bytes[start..].starts_with(word) {
            Ok(self.push(tag, start, start + word.len()))
        } else {
            Err(self.expected("a value", start))
        }
    }

    #[inline(always)]
    fn key(&mut self, at: usize) -> Result<usize, ParseError> {
        let (start, b'"') = self.peek(at) else {
            return Err(self.expected("a key in double quotes", self.peek(at).0));
        };
        let end = self.string(start, true)?;
        match self.peek(end) {
            (colon, b':') => Ok(colon + 1),
            (other, _) => Err(self.expected("`:`", other)),
        }
    }

    #[inline(always)]
    fn string(&mut self, start: usize, is_key: bool) -> Result<usize, ParseError> {
        let stop = next_special(self.bytes, start + 1);
        if self.byte(stop) != b'"' {
            return self.escaped_string(start, is_key);
        }
        let link = if is_key {
            fingerprint(&self.bytes[start + 1..stop])
        } else {
            self.doc.tokens.len() as u32 + 1
        };
        let (start, end) = (start as u32, stop as u32 + 1);
        self.doc.tokens.push(Token { tag: Tag::String, start, end, link, size: 0 });
        Ok(stop + 1)
    }

    #[inline(never)]
    fn escaped_string(&mut self, start: usize, is_key: bool) -> Result<usize, ParseError> {
        let first = self.doc.decoded.len();
        let mut at = start + 1;
        let end = loop {
            let stop = next_special(self.bytes, at);
            self.doc.decoded.push_str(&self.doc.text[at..stop]);
            match self.bytes.get(stop) {
                Some(b'"') => break stop + 1,
                Some(b'\\') => at = self.escape(stop)?,
                Some(_) => return Err(self.syntax("a string has a raw control character", stop)),
                None => return Err(self.expected("`\"`", stop)),
            }
        };
        let Doc { tokens, decoded, spans, .. } = &mut self.doc;
        let link = if is_key {
            fingerprint(&decoded.as_bytes()[first..])
        } else {
            tokens.len() as u32 + 1
        };
        let (tag, size) = (Tag::EscapedString, spans.len() as u32);
        tokens.push(Token { tag, start: start as u32, end: end as u32, link, size });
        spans.push((first as u32, decoded.len() as u32));
        Ok(end)
    }

    fn escape(&mut self, at: usize) -> Result<usize, ParseError> {
        let (letter, length) = match self.byte(at + 1) {
            byte @ (b'"' | b'\\' | b'/') => (char::from(byte), 2),
            b'b' => ('\u{8}', 2),
            b'f' => ('\u{C}', 2),
            b'n' => ('\n', 2),
            b'r' => ('\r', 2),
            b't' => ('\t', 2),
            _ => {
                let unit = self
                    .code_unit(at)
                    .ok_or_else(|| self.syntax("a string has a bad escape", at))?;
                match char::decode_utf16([unit, self.code_unit(at + 6).unwrap_or(0)]).next() {
                    Some(Ok(letter)) => (letter, 6 * letter.len_utf16()),
                    _ => return Err(self.syntax("a string has half of a surrogate pair", at)),
                }
            }
        };
        self.doc.decoded.push(letter);
        Ok(at + length)
    }

    /// The value of the `\uXXXX` at `at`.
    fn code_unit(&self, at: usize) -> Option<u16> {
        let digits = self.bytes.get(at..at + 6)?.strip_prefix(b"\\u")?;
        digits
            .iter()
            .try_fold(0, |unit, byte| Some(unit << 4 | char::from(*byte).to_digit(16)? as u16))
    }

    #[inline(always)]
    fn number(&mut self, start: usize) -> Result<usize, ParseError> {
        let first = start + usize::from(self.byte(start) == b'-');
        let mut at = self.digits(first)?;
        if self.byte(first) == b'0' && at > first + 1 {
            return Err(self.syntax("a number has a leading zero", start));
        }
        let mut tag = Tag::Integer;
        let mut may_overflow = at - first > f64::MAX_10_EXP as usize;
        if self.byte(at) == b'.' {
            tag = Tag::Float;
            at = self.digits(at + 1)?;
        }
        if matches!(self.byte(at), b'e' | b'E') {
            (tag, may_overflow) = (Tag::Float, true);
            at = self.digits(at + 1 + usize::from(matches!(self.byte(at + 1), b'+' | b'-')))?;
        }
        if may_overflow && !self.doc.text[start..at].parse().is_ok_and(f64::is_finite) {
            return Err(self.syntax("a number is out of range", start));
        }
        Ok(self.push(tag, start, at))
    }

    #[inline(always)]
    fn digits(&self, start: usize) -> Result<usize, ParseError> {
        let mut at = start;
        while self.byte(at).is_ascii_digit() {
            at += 1;
        }
        if at == start { Err(self.expected("a digit", at)) } else { Ok(at) }
    }

    /// Refuses a repeated key in the open object, whose members are all read.
    #[inline]
    fn distinct_keys(&self) -> Result<(), ParseError> {
        let object = Node::new(&self.doc, self.open);
        let repeated = if object.len() > FEW_KEYS {
            let mut seen = HashSet::with_capacity(object.len());
            object.members().find(|(key, _)| !seen.insert(key.as_str()))
        } else {
            let mut seen = [0_u64; 4];
            let twice = |(count, (key, _)): &(usize, (Node, Node))| {
                let (word, bit) = (&mut seen[key.print() as usize >> 30], 1 << (key.print() & 63));
                let suspect = *word & bit != 0;
                *word |= bit;
                let same =
                    |other: Node| other.print() == key.print() && other.as_str() == key.as_str();
                suspect && object.members().take(*count).any(|(other, _)| same(other))
            };
            object.members().enumerate().find(twice).map(|(_, member)| member)
        };
        repeated.map_or(Ok(()), |(key, _)| Err(self.repeated(key)))
    }

    #[cold]
    fn repeated(&self, key: Node) -> ParseError {
        let name = key.as_str().unwrap_or_default();
        let mut pointer = self.pointer();
        push_pointer(&mut pointer, name);
        let cause = format!("duplicate key {:?}", name.chars().take(64).collect::<String>());
        ParseError::new(ErrorKind::DuplicateKey, cause, &self.bytes[..key.offset()], pointer)
    }

    #[cold]
    fn expected(&self, what: &str, at: usize) -> ParseError {
        let cause = match self.bytes.get(at) {
            None if self.doc.tokens.is_empty() && self.peek(0).0 == at => {
                "the text is empty".into()
            }
            None => format!("the text ends early: expected {what}"),
            Some(b'/' | b'#') => format!("JSON has no comments: expected {what}"),
            Some(b'}' | b']') if self.bytes[..at].trim_ascii_end().ends_with(b",") => {
                format!("JSON has no trailing commas: expected {what}")
            }
            Some(_) => format!("expected {what}"),
        };
        self.syntax(cause, at)
    }

    #[cold]
    fn syntax(&self, cause: impl Into<Cow<'static, str>>, at: usize) -> ParseError {
        self.fault(ErrorKind::Syntax, cause, at)
    }

    #[cold]
    fn fault(&self, kind: ErrorKind, cause: impl Into<Cow<'static, str>>, at: usize) -> ParseError {
        ParseError::new(kind, cause, &self.bytes[..at], self.pointer())
    }

    /// The pointer of the open container.
    fn pointer(&self) -> String {
        let tokens = &self.doc.tokens;
        let mut steps = Vec::new();
        let mut index = self.open as usize;
        while let Some(parent) = tokens.get(index).and_then(|child| tokens.get(child.link as usize))
        {
            steps.push(match parent.tag {
                Tag::Object => Cow::Borrowed(self.doc.string(&tokens[index - 1])),
                _ => Cow::Owned(parent.size.to_string()),
            });
            index = tokens[index].link as usize;
        }
        let mut pointer = String::new();
        steps.iter().rev().for_each(|step| push_pointer(&mut pointer, step));
        pointer
    }
}
