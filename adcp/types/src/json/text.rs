//! Scanning and writing strings.

const ONES: u64 = u64::MAX / 255;

/// The index of the first quote, backslash or control character at or after `from`, else the length.
#[inline]
pub(super) fn next_special(bytes: &[u8], from: usize) -> usize {
    let mut at = from;
    while let Some(chunk) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        // Subtracting sets the high bit of each byte that was too small. A borrow can mark later
        // bytes wrongly, but never one before the first real match. Flipping bit 1 moves the quote
        // to 0x20, next to the control characters, so that one comparison finds them all.
        let word = u64::from_le_bytes(*chunk);
        let quote_or_control = (word ^ (ONES * 2)).wrapping_sub(ONES * 0x21);
        let backslash = (word ^ (ONES * b'\\' as u64)).wrapping_sub(ONES);
        let found = (quote_or_control | backslash) & !word & (ONES * 0x80);
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    while at < bytes.len() && !matches!(bytes[at], b'"' | b'\\' | 0..0x20) {
        at += 1;
    }
    at
}

/// Appends `text` as a quoted JSON string, with the shortest escapes (those of RFC 8785).
pub fn write_str(out: &mut Vec<u8>, text: &str) {
    let bytes = text.as_bytes();
    out.reserve(bytes.len() + 2);
    out.push(b'"');
    let mut from = 0;
    loop {
        let at = next_special(bytes, from);
        match bytes[from..].first_chunk::<32>() {
            // A copy of fixed size is two moves; one of any size is a call.
            Some(chunk) if at - from <= 32 => {
                let end = out.len() + at - from;
                out.extend_from_slice(chunk);
                out.truncate(end);
            }
            _ => out.extend_from_slice(&bytes[from..at]),
        }
        match bytes.get(at) {
            None => break,
            Some(&byte @ (b'"' | b'\\')) => out.extend_from_slice(&[b'\\', byte]),
            Some(&byte) => write_control(out, byte),
        }
        from = at + 1;
    }
    out.push(b'"');
}

/// Like [`write_str`], for text with a quote every few bytes, as JSON itself has.
#[doc(hidden)]
pub fn write_json_str(out: &mut Vec<u8>, json: &str) {
    if json.bytes().fold(false, |found, byte| found | (byte < 0x20)) {
        return write_str(out, json);
    }
    out.push(b'"');
    let (words, rest) = json.as_bytes().as_chunks::<8>();
    // Fifteen words fit below 256 even if all of them double, so no index here needs a check.
    let mut escaped = [0; 256 + 8];
    for group in words.chunks(15) {
        let mut end = 0_u8;
        for word in group {
            let (mut word, mut left) = (u64::from_le_bytes(*word), 8);
            let mut marks = marked(word, b'"') | marked(word, b'\\');
            loop {
                escaped[end.into()..][..8].copy_from_slice(&word.to_le_bytes());
                if marks == 0 {
                    break;
                }
                let plain = marks.trailing_zeros() as u8 / 8;
                escaped[usize::from(end + plain)] = b'\\';
                (end, left) = (end + plain + 1, left - plain);
                (word, marks) = (word >> (8 * plain), (marks >> (8 * plain)) & !0x80);
            }
            end += left;
        }
        out.extend_from_slice(&escaped[..end.into()]);
    }
    for &byte in rest {
        out.extend(matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([byte]));
    }
    out.push(b'"');
}

/// The high bit of each byte of `word` that is `byte`.
#[inline]
fn marked(word: u64, byte: u8) -> u64 {
    let (differences, low) = (word ^ (ONES * u64::from(byte)), ONES * 0x7F);
    !(((differences & low) + low) | differences | low)
}

fn write_control(out: &mut Vec<u8>, byte: u8) {
    let short = match byte {
        0x08 => b'b',
        b'\t' => b't',
        b'\n' => b'n',
        0x0C => b'f',
        b'\r' => b'r',
        _ => {
            let low = b"0123456789abcdef"[usize::from(byte & 15)];
            return out.extend_from_slice(&[b'\\', b'u', b'0', b'0', b'0' + (byte >> 4), low]);
        }
    };
    out.extend_from_slice(&[b'\\', short]);
}

/// The key that one segment of an RFC 6901 pointer stands for.
pub fn pointer_key(segment: &str) -> String {
    segment.replace("~1", "/").replace("~0", "~")
}

/// Appends `/` and `key` to an RFC 6901 pointer, escaping `~` and `/`.
pub fn push_pointer(pointer: &mut String, key: &str) {
    pointer.push('/');
    for letter in key.chars() {
        match letter {
            '~' => pointer.push_str("~0"),
            '/' => pointer.push_str("~1"),
            _ => pointer.push(letter),
        }
    }
}
