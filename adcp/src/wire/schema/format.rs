//! The string formats, each by its RFC's grammar.

use crate::wire::canonical_url::is_scheme;
use std::net::{Ipv4Addr, Ipv6Addr};

pub(super) struct Format {
    name: &'static str,
    pub holds: fn(&str) -> bool,
    /// What a message calls a string of this format.
    pub wanted: &'static str,
}

const fn format(name: &'static str, holds: fn(&str) -> bool, wanted: &'static str) -> Format {
    Format { name, holds, wanted }
}

static FORMATS: &[Format] = &[
    format("date-time", date_time, "an RFC 3339 date and time, such as 2099-01-31T09:00:00Z"),
    format("date", |text| date(text.as_bytes()), "a date, such as 2099-01-31"),
    format("time", |text| time(text.as_bytes()), "a time with an offset, such as 09:00:00Z"),
    format("uri", uri, "an absolute URI, such as https://example.com/a%20b"),
    format("uri-reference", |text| uri(text) || relative(text), "a URI or a relative reference"),
    format("uri-template", uri_template, "an RFC 6570 URI template"),
    format("email", email, "an email address"),
    format("hostname", hostname, "a host name, such as ads.example.com"),
    format("ipv4", |text| text.parse::<Ipv4Addr>().is_ok(), "an IPv4 address"),
    format("ipv6", |text| text.parse::<Ipv6Addr>().is_ok(), "an IPv6 address"),
    format("uuid", |text| text.len() == 36 && uuid::Uuid::try_parse(text).is_ok(), "a UUID"),
    format("json-pointer", json_pointer, "a JSON Pointer"),
];

pub(super) fn named(name: &str) -> Option<&'static Format> {
    FORMATS.iter().find(|format| format.name == name)
}

fn number(digits: &[u8]) -> Option<i16> {
    let digit = |byte: &u8| byte.is_ascii_digit().then(|| i16::from(byte - b'0'));
    digits.iter().try_fold(0, |sum, byte| Some(sum * 10 + digit(byte)?))
}

fn date(text: &[u8]) -> bool {
    let [year @ .., b'-', m1, m2, b'-', d1, d2] = text else { return false };
    let day = || {
        let (month, day) = (number(&[*m1, *m2])? as i8, number(&[*d1, *d2])? as i8);
        jiff::civil::Date::new(number(year)?, month, day).ok()
    };
    year.len() == 4 && day().is_some()
}

/// `HH:MM` as minutes.
fn minutes(text: &[u8]) -> Option<i16> {
    let [h1, h2, b':', m1, m2] = text else { return None };
    let (hour, minute) = (number(&[*h1, *h2])?, number(&[*m1, *m2])?);
    (hour < 24 && minute < 60).then_some(hour * 60 + minute)
}

fn time(text: &[u8]) -> bool {
    let check = || {
        let (clock, [b':', s1, s2, rest @ ..]) = text.split_at_checked(5)? else { return None };
        let fraction = rest
            .strip_prefix(b".")
            .map_or(0, |digits| 1 + digits.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let offset = match &rest[fraction..] {
            [b'Z' | b'z'] => 0,
            [b'+', zone @ ..] => minutes(zone)?,
            [b'-', zone @ ..] => -minutes(zone)?,
            _ => return None,
        };
        // A leap second comes only in the last minute of a UTC day.
        let last_minute = (minutes(clock)? - offset).rem_euclid(1440) == 1439;
        Some(fraction != 1 && number(&[*s1, *s2])? < 60 + i16::from(last_minute))
    };
    check().unwrap_or(false)
}

fn date_time(text: &str) -> bool {
    let parts = text.as_bytes().split_at_checked(10);
    matches!(parts, Some((day, [b'T' | b't', clock @ ..])) if date(day) && time(clock))
}

/// Whether `text` has only escapes such as `%20` and bytes that `plain` allows.
fn escaped(text: &str, plain: impl Fn(u8) -> bool) -> bool {
    let mut rest = text.as_bytes();
    loop {
        rest = match rest {
            [] => return true,
            [byte, after @ ..] if plain(*byte) => after,
            [b'%', a, b, after @ ..] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit() => after,
            _ => return false,
        };
    }
}

/// RFC 3986's `unreserved` and `sub-delims`.
fn in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric()
        || matches!(byte, b'!' | b'$' | b'&'..=b'.' | b';' | b'=' | b'_' | b'~')
}

fn uri(text: &str) -> bool {
    text.split_once(':').is_some_and(|(scheme, rest)| is_scheme(scheme) && after_scheme(rest))
}

fn relative(text: &str) -> bool {
    !text.split(['/', '?', '#']).next().unwrap_or_default().contains(':') && after_scheme(text)
}

fn after_scheme(text: &str) -> bool {
    let (mut rest, fragment) = text.split_once('#').unwrap_or((text, ""));
    if let Some(hosted) = rest.strip_prefix("//") {
        let end = hosted.bytes().position(|byte| matches!(byte, b'/' | b'?'));
        let (first, path) = hosted.split_at(end.unwrap_or(hosted.len()));
        if !authority(first) {
            return false;
        }
        rest = path;
    }
    let in_path = |byte| in_name(byte) || matches!(byte, b':' | b'@' | b'/' | b'?');
    escaped(rest, in_path) && escaped(fragment, in_path)
}

fn authority(text: &str) -> bool {
    let in_user = |byte| in_name(byte) || byte == b':';
    let (user, place) = text.split_once('@').unwrap_or(("", text));
    let host = place.trim_end_matches(|last: char| last.is_ascii_digit());
    let host = host.strip_suffix(':').unwrap_or(place);
    let future = |address: &str| {
        let parts = address.strip_prefix(['v', 'V']).and_then(|rest| rest.split_once('.'));
        parts.is_some_and(|(version, rest)| {
            filled(version, |byte| byte.is_ascii_hexdigit()) && filled(rest, in_user)
        })
    };
    escaped(user, in_user)
        && match host.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')) {
            Some(address) => address.parse::<Ipv6Addr>().is_ok() || future(address),
            None => escaped(host, in_name),
        }
}

/// Whether `text` has a byte, and only bytes that `allowed` allows.
fn filled(text: &str, allowed: impl Fn(u8) -> bool) -> bool {
    !text.is_empty() && text.bytes().all(allowed)
}

fn uri_template(text: &str) -> bool {
    let literal = |text| escaped(text, |byte| byte > b' ' && !b"\"%<>\\^`{|}\x7F".contains(&byte));
    let variable = |spec: &str| {
        let (name, length) = match spec.split_once(':') {
            Some(parts) => parts,
            None => (spec.strip_suffix('*').unwrap_or(spec), "1"),
        };
        let in_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        name.split('.').all(|word| !word.is_empty() && escaped(word, in_word))
            && length.len() <= 4
            && !length.starts_with('0')
            && filled(length, |byte| byte.is_ascii_digit())
    };
    let mut pieces = text.split('{');
    pieces.next().is_some_and(literal)
        && pieces.all(|piece| {
            piece.split_once('}').is_some_and(|(expression, after)| {
                let operator = |first| "+#./;?&=,!@|".contains(first);
                let variables = expression.strip_prefix(operator).unwrap_or(expression);
                variables.split(',').all(variable) && literal(after)
            })
        })
}

fn email(text: &str) -> bool {
    let in_atom = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-/=?^_`{|}~".contains(&byte);
    text.split_once('@').is_some_and(|(user, host)| {
        user.split('.').all(|atom| filled(atom, in_atom)) && !host.ends_with('.') && hostname(host)
    })
}

fn hostname(text: &str) -> bool {
    let name = text.strip_suffix('.').unwrap_or(text);
    name.len() <= 253
        && name.split('.').all(|label| {
            label.len() <= 63
                && !label.starts_with('-')
                && !label.ends_with('-')
                && filled(label, |byte| byte.is_ascii_alphanumeric() || byte == b'-')
        })
}

fn json_pointer(text: &str) -> bool {
    (text.is_empty() || text.starts_with('/'))
        && text.split('~').skip(1).all(|after| after.starts_with(['0', '1']))
}
