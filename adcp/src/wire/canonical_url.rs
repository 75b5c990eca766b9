//! The one form in which AdCP compares URLs: in signatures, `adagents.json` and format ids.

use std::fmt;
use std::net::Ipv6Addr;

use idna::uts46::{AsciiDenyList, DnsLength, Hyphens, Uts46};

/// A URL in AdCP's canonical form. Two URLs name the same thing when these are equal.
///
/// The scheme and host are lower case, the host is in ASCII with no root dot, and user information,
/// the default port, dot segments and the fragment are gone. Repeated slashes and the query are kept
/// byte for byte.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CanonicalUrl {
    text: String,
    authority: std::ops::Range<usize>,
}

/// Why a URL has no canonical form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MalformedUrl(&'static str);

impl fmt::Display for MalformedUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "malformed URL: {}", self.0)
    }
}

impl std::error::Error for MalformedUrl {}

impl CanonicalUrl {
    /// Canonicalises a URL of our own. An international host name is converted to ASCII.
    pub fn parse(url: &str) -> Result<Self, MalformedUrl> {
        Self::build(url, true)
    }

    /// Canonicalises a URL that a peer sent, whose host must already be ASCII.
    pub fn received(url: &str) -> Result<Self, MalformedUrl> {
        Self::build(url, false)
    }

    /// The whole URL.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The host, and the port unless it is the scheme's default.
    pub fn authority(&self) -> &str {
        &self.text[self.authority.clone()]
    }

    /// The scheme and the authority, with no slash after them.
    pub fn origin(&self) -> &str {
        &self.text[..self.authority.end]
    }

    fn build(url: &str, international: bool) -> Result<Self, MalformedUrl> {
        if url.bytes().any(|byte| byte <= b' ' || byte == 0x7f) {
            return Err(MalformedUrl("it holds a space or a control character"));
        }
        let (scheme, rest) = url
            .split_once("://")
            .filter(|(scheme, _)| is_scheme(scheme))
            .ok_or(MalformedUrl("it does not start with a scheme such as `https://`"))?;
        let rest = rest.split_once('#').map_or(rest, |(before, _)| before);
        let (rest, query) = rest.split_at(rest.find('?').unwrap_or(rest.len()));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        if authority.contains('\\') {
            return Err(MalformedUrl("its authority holds a backslash"));
        }
        let authority = authority.rsplit_once('@').map_or(authority, |(_, host)| host);
        let (host, port) = host_and_port(authority, international)?;

        let mut text = String::with_capacity(url.len() + 1);
        text.push_str(scheme);
        text.make_ascii_lowercase();
        let port = port.filter(|port| !matches!((&*text, port), ("https", 443) | ("http", 80)));
        text.push_str("://");
        let start = text.len();
        text.push_str(&host);
        if let Some(port) = port {
            text.push(':');
            text.push_str(&port.to_string());
        }
        let authority = start..text.len();
        for segment in segments(path) {
            text.push('/');
            crate::types::Url::push_normalised(&mut text, segment);
        }
        text.push_str(query);
        Ok(Self { text, authority })
    }
}

impl fmt::Display for CanonicalUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Whether two URLs have the same canonical form. A malformed URL matches nothing.
pub fn same(a: &str, b: &str) -> bool {
    matches!((CanonicalUrl::parse(a), CanonicalUrl::parse(b)), (Ok(a), Ok(b)) if a == b)
}

pub(super) fn is_scheme(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
}

/// Splits `host[:port]`, and gives the host in canonical form.
pub(crate) fn host_and_port(
    authority: &str,
    international: bool,
) -> Result<(String, Option<u16>), MalformedUrl> {
    let (host, port) = if let Some(literal) = authority.strip_prefix('[') {
        let (address, port) = literal
            .split_once(']')
            .filter(|(address, _)| address.parse::<Ipv6Addr>().is_ok())
            .ok_or(MalformedUrl("its brackets do not hold a plain IPv6 address"))?;
        (format!("[{}]", address.to_ascii_lowercase()), port)
    } else {
        let (name, port) = authority.split_at(authority.find(':').unwrap_or(authority.len()));
        (host_name(name, international)?, port)
    };
    if matches!(port, "" | ":") {
        return Ok((host, None));
    }
    let port = port
        .strip_prefix(':')
        .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
        .and_then(|digits| digits.parse().ok())
        .ok_or(MalformedUrl("its port is not a number up to 65535"))?;
    Ok((host, Some(port)))
}

fn host_name(name: &str, international: bool) -> Result<String, MalformedUrl> {
    let mut host = if name.is_ascii() {
        name.to_ascii_lowercase()
    } else if international {
        Uts46::new()
            .to_ascii(name.as_bytes(), AsciiDenyList::STD3, Hyphens::Check, DnsLength::Ignore)
            .map_err(|_| MalformedUrl("its host is not a valid international name"))?
            .into_owned()
    } else {
        return Err(MalformedUrl("its host is not ASCII"));
    };
    if host.ends_with('.') {
        host.pop();
    }
    if host.split('.').any(str::is_empty) {
        return Err(MalformedUrl("its host is missing or has an empty label"));
    }
    if !host.bytes().all(is_unreserved) {
        return Err(MalformedUrl("its host holds a character that no name may"));
    }
    Ok(host)
}

/// A path's segments once `.` and `..` are applied. There is always at least one.
fn segments(path: &str) -> Vec<&str> {
    let mut kept = Vec::new();
    let mut given = path.strip_prefix('/').unwrap_or(path).split('/').peekable();
    while let Some(segment) = given.next() {
        if segment == ".." {
            kept.pop();
        }
        if !matches!(segment, "." | "..") {
            kept.push(segment);
        } else if given.peek().is_none() {
            kept.push("");
        }
    }
    kept
}

fn is_unreserved(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-._~".contains(&byte)
}
