//! The canonical form of JSON (RFC 8785), over which requests and plans are hashed.

use std::cmp::Ordering;

use adcp_types::json::{Kind, Node, write_str};

/// Appends the canonical form of `node`, without the members at the key paths in `skip`.
///
/// A path starts at `node` and passes through objects only: `&["a", "b"]` leaves out member `b` of
/// member `a`.
pub fn write(node: Node<'_>, out: &mut Vec<u8>, skip: &[&[&str]]) {
    out.reserve(node.raw().len());
    Canonical { out, members: Vec::with_capacity(32) }.value(node, skip);
}

struct Canonical<'a, 'o> {
    out: &'o mut Vec<u8>,
    /// The sorted members of every object that is being written, outermost first.
    members: Vec<(&'a str, Node<'a>)>,
}

impl<'a> Canonical<'a, '_> {
    fn value(&mut self, node: Node<'a>, skip: &[&[&str]]) {
        match node.kind() {
            Kind::Object => self.object(node, skip),
            Kind::Array => {
                self.out.push(b'[');
                for (index, item) in node.items().enumerate() {
                    if index > 0 {
                        self.out.push(b',');
                    }
                    self.value(item, &[]);
                }
                self.out.push(b']');
            }
            Kind::String => write_str(self.out, node.as_str().unwrap_or_default()),
            Kind::Number if !is_short_integer(node.raw()) => {
                let mut buffer = ryu_js::Buffer::new();
                let text = buffer.format(node.as_f64().unwrap_or_default());
                self.out.extend_from_slice(text.as_bytes());
            }
            Kind::Number | Kind::Bool | Kind::Null => {
                self.out.extend_from_slice(node.raw().as_bytes());
            }
        }
    }

    fn object(&mut self, node: Node<'a>, skip: &[&[&str]]) {
        let start = self.members.len();
        self.members.extend(node.entries().filter(|(key, _)| !skip.contains(&&[*key][..])));
        self.members[start..].sort_unstable_by(|a, b| utf16_order(a.0, b.0));
        self.out.push(b'{');
        for index in start..self.members.len() {
            let (key, value) = self.members[index];
            if index > start {
                self.out.push(b',');
            }
            write_str(self.out, key);
            self.out.push(b':');
            let paths = if value.kind() == Kind::Object { skip } else { &[] };
            let below: Vec<_> = paths.iter().filter_map(|path| path.strip_prefix(&[key])).collect();
            self.value(value, &below);
        }
        self.out.push(b'}');
        self.members.truncate(start);
    }
}

/// Whether a number's text is canonical already: digits alone, few enough for an `f64` to hold.
fn is_short_integer(text: &str) -> bool {
    text.len() <= 15 && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Orders two strings by their UTF-16 code units.
///
/// That is the order of their UTF-8 bytes, except that U+E000 to U+FFFF, whose first byte is 0xEE
/// or 0xEF, follow the characters that need a surrogate pair.
fn utf16_order(a: &str, b: &str) -> Ordering {
    let rank = |byte: u8| if matches!(byte, 0xEE | 0xEF) { byte + 0x10 } else { byte };
    a.bytes().map(rank).cmp(b.bytes().map(rank))
}
