//! Strings with a format. Each keeps its spelling, and parses when asked.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use jiff::Timestamp;

use crate::ReadError;
use crate::codec::bridge::{fill_text, put_text};
use crate::codec::{Filled, Out, text};
use crate::json::Node;

/// A URL, as it was spelt.
///
/// Two are equal when they name the same resource: `https://Formats.example:443` equals
/// `https://formats.example/`. Compare [`as_str`](Url::as_str) for the spelling.
#[derive(Clone, Eq)]
pub struct Url(Arc<str>);
shared_text!(Url, fill_text, put_url);

fn put_url(text: &str, out: &mut Out) {
    if out.compared { put_text(&Url::from(text).comparable(), out) } else { put_text(text, out) }
}

impl Url {
    /// Parses the URL.
    pub fn parse(&self) -> Result<url::Url, url::ParseError> {
        url::Url::parse(&self.0)
    }

    /// The form that is compared: RFC 3986's normal form, without user or fragment.
    fn comparable(&self) -> String {
        let Ok(mut url) = self.parse() else { return self.0.to_string() };
        url.set_fragment(None);
        // These fail only for a URL that can have no user.
        let _ = (url.set_username(""), url.set_password(None));
        let mut normal = String::new();
        Url::push_normalised(&mut normal, url.as_str());
        normal
    }

    /// Appends `text`, with the escapes of unreserved characters decoded and the others in upper case.
    #[doc(hidden)]
    pub fn push_normalised(out: &mut String, text: &str) {
        let mut pieces = text.split('%');
        out.extend(pieces.next());
        for piece in pieces {
            let escape = piece
                .split_at_checked(2)
                .filter(|(digits, _)| digits.bytes().all(|own| own.is_ascii_hexdigit()));
            let Some((digits, rest)) = escape else {
                out.extend(["%", piece]);
                continue;
            };
            match u8::from_str_radix(digits, 16) {
                Ok(byte) if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) => {
                    out.push(byte.into())
                }
                _ => out.extend(["%", &digits.to_ascii_uppercase()]),
            }
            out.push_str(rest);
        }
    }
}

impl PartialEq for Url {
    fn eq(&self, other: &Url) -> bool {
        self.0 == other.0 || self.comparable() == other.comparable()
    }
}

impl Hash for Url {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.comparable().hash(state);
    }
}

impl From<url::Url> for Url {
    fn from(url: url::Url) -> Url {
        url.as_str().into()
    }
}

/// An RFC 3339 date and time, as it was spelt.
///
/// Two are equal when they are spelt alike. Compare [`timestamp`](DateTime::timestamp)s for the
/// instants, and for their order.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct DateTime(Arc<str>);
shared_text!(DateTime, fill_dated, put_text);

impl DateTime {
    /// The present instant, in UTC, to the millisecond.
    pub fn now() -> DateTime {
        format!("{:.3}", Timestamp::now()).into()
    }

    /// The instant. The last hours of the year 9999, a common way to say "never", come out as
    /// [`Timestamp::MAX`].
    pub fn timestamp(&self) -> Result<Timestamp, jiff::Error> {
        self.0.parse().or_else(|error| {
            let parts = jiff::fmt::temporal::Pieces::parse(self.as_str())?;
            let late = parts.date() >= jiff::civil::date(9999, 12, 29) && parts.offset().is_some();
            if late { Ok(Timestamp::MAX) } else { Err(error) }
        })
    }
}

impl std::str::FromStr for DateTime {
    type Err = jiff::Error;

    /// Keeps the spelling, like `From<&str>`, but refuses text that is no instant.
    fn from_str(text: &str) -> Result<DateTime, jiff::Error> {
        let time = DateTime::from(text);
        time.timestamp().map(|_| time)
    }
}

impl From<Timestamp> for DateTime {
    fn from(instant: Timestamp) -> DateTime {
        instant.to_string().into()
    }
}

/// A calendar day, `YYYY-MM-DD`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date(Arc<str>);
shared_text!(Date, fill_dated, put_text);

impl Date {
    /// The day.
    pub fn date(&self) -> Result<jiff::civil::Date, jiff::Error> {
        self.0.parse()
    }
}

impl From<jiff::civil::Date> for Date {
    fn from(day: jiff::civil::Date) -> Date {
        day.to_string().into()
    }
}

/// Reads a string that starts with a day. The finer rules are the validator's.
fn fill_dated<T: for<'a> From<&'a str>>(value: &mut T, node: Node<'_>) -> Filled {
    let text = text(node)?;
    let fits = |(byte, wanted): (u8, &u8)| {
        if *wanted == b'-' { byte == b'-' } else { byte.is_ascii_digit() }
    };
    if text.len() >= 10 && text.bytes().zip(b"0000-00-00").all(fits) {
        fill_text(value, node)
    } else {
        Err(ReadError::new("expected an RFC 3339 date or time, such as 2099-01-31T09:00:00Z"))
    }
}
