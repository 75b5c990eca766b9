//! The digest by which requests and records are told apart.

use ring::digest::{SHA256, digest};

/// SHA-256, in hexadecimal.
pub(crate) fn sha256_hex(bytes: &[u8]) -> String {
    // `hex::encode` goes character by character, which costs more than the digest.
    let mut text = vec![0; 64];
    hex::encode_to_slice(digest(&SHA256, bytes), &mut text).expect("a digest has 32 bytes");
    String::from_utf8(text).expect("hexadecimal is ASCII")
}

/// The first `length` bytes of it, in hexadecimal.
pub(crate) fn short_digest(bytes: &[u8], length: usize) -> String {
    let mut text = sha256_hex(bytes);
    text.truncate(2 * length);
    text
}
