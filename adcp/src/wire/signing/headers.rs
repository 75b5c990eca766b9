//! Reads `Signature-Input`, `Signature` and `Content-Digest`.
//!
//! A structured-field parser keeps the last of two members with one name and knows one base64
//! alphabet. AdCP refuses repeats and has two alphabets, so members are split here first.

use base64::engine::general_purpose::{STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, header::CONTENT_TYPE};
use sfv::{BareItem, FieldType, InnerList, KeyRef, ListEntry};

use super::Failure::{self, HeaderMalformed, ParamsIncomplete};
use super::Profile;

pub(super) const SIGNATURE: HeaderName = HeaderName::from_static("signature");
pub(super) const SIGNATURE_INPUT: HeaderName = HeaderName::from_static("signature-input");
pub(super) const CONTENT_DIGEST: HeaderName = HeaderName::from_static("content-digest");

const MAX_FIELD: usize = 8192;
const MAX_MEMBERS: usize = 32;
/// From 16 bytes to 192, in base64url.
const NONCE_LENGTH: std::ops::RangeInclusive<usize> = 22..=256;

/// The one signature of a message that is verified.
pub(super) struct Signature {
    pub(super) components: Vec<String>,
    /// The value of `@signature-params`.
    pub(super) serialised: String,
    pub(super) created: i64,
    pub(super) expires: i64,
    pub(super) nonce: String,
    pub(super) keyid: String,
    pub(super) alg: String,
    pub(super) tag: String,
    pub(super) bytes: Vec<u8>,
    /// The SHA-256 digest that the message claims for its body.
    pub(super) digest: Option<Vec<u8>>,
}

impl Signature {
    /// Reads the signature labelled `sig1`, or else the first.
    pub(super) fn read(headers: &HeaderMap, profile: Profile) -> Result<Signature, Failure> {
        let required = |name: HeaderName| field(headers, name.as_str())?.ok_or(HeaderMalformed);
        let (inputs, values) = (required(SIGNATURE_INPUT)?, required(SIGNATURE)?);
        let inputs = members(&inputs)?;
        let (label, input) = inputs
            .iter()
            .find(|(label, _)| *label == "sig1")
            .or(inputs.first())
            .ok_or(HeaderMalformed)?;
        let bytes = binary(&values, label, profile)?.ok_or(HeaderMalformed)?;
        let (list, serialised) = inner_list(input)?;
        let components = components(&list)?;

        let covers = |name: &HeaderName| components.iter().any(|covered| covered == name.as_str());
        let covered = |name| if covers(&name) { field(headers, name.as_str()) } else { Ok(None) };
        if covered(CONTENT_TYPE)?.is_some_and(|value| split(&value, ',').count() > 1) {
            return Err(HeaderMalformed);
        }
        let digest = covered(CONTENT_DIGEST)?.map(|value| binary(&value, "sha-256", profile));
        let digest = digest.transpose()?.flatten();

        let number = |name| parameter(&list, name, |item| item.as_integer().map(i64::from));
        let text =
            |name| parameter(&list, name, |item| Some(item.as_string()?.as_str().to_owned()));
        let (created, expires) = (number("created")?, number("expires")?);
        let (nonce, keyid, alg, tag) = (text("nonce")?, text("keyid")?, text("alg")?, text("tag")?);
        if nonce.as_deref().is_some_and(|nonce| !is_nonce(nonce)) {
            return Err(HeaderMalformed);
        }
        let complete = || {
            let (created, expires, nonce) = (created?, expires?, nonce?);
            let (keyid, alg, tag) = (keyid?, alg?, tag?);
            Some(Signature {
                components,
                serialised,
                created,
                expires,
                nonce,
                keyid,
                alg,
                tag,
                bytes,
                digest,
            })
        };
        complete().ok_or(ParamsIncomplete)
    }

    pub(super) fn covers(&self, component: &str) -> bool {
        self.components.iter().any(|covered| covered == component)
    }
}

/// A header's value, with its lines joined as RFC 9421 says.
pub(super) fn field(headers: &HeaderMap, name: &str) -> Result<Option<String>, Failure> {
    let mut joined = None::<String>;
    for line in headers.get_all(name) {
        let line = line.to_str().map_err(|_| HeaderMalformed)?.trim();
        if joined.as_ref().map_or(0, String::len) + line.len() > MAX_FIELD {
            return Err(HeaderMalformed);
        }
        match &mut joined {
            Some(joined) => joined.extend([", ", line]),
            None => joined = Some(line.to_owned()),
        }
    }
    Ok(joined)
}

/// Splits at each `separator` that is outside a quoted string.
fn split(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut quoted, mut escaped) = (false, false);
    text.split(move |c| {
        if !std::mem::take(&mut escaped) {
            escaped = quoted && c == '\\';
            quoted ^= c == '"';
        }
        !quoted && c == separator
    })
}

/// A dictionary's names, each with the text of its value.
fn members(dictionary: &str) -> Result<Vec<(&str, &str)>, Failure> {
    let mut members = Vec::new();
    for member in split(dictionary, ',') {
        let (name, value) = member.trim().split_once('=').ok_or(HeaderMalformed)?;
        let repeated = members.iter().any(|(earlier, _)| *earlier == name);
        if repeated || members.len() == MAX_MEMBERS || KeyRef::from_str(name).is_err() {
            return Err(HeaderMalformed);
        }
        members.push((name, value));
    }
    Ok(members)
}

/// The bytes of one member of a dictionary. Before 3.2, peers write either alphabet; none mixes them.
fn binary(dictionary: &str, name: &str, profile: Profile) -> Result<Option<Vec<u8>>, Failure> {
    let Some((_, value)) = members(dictionary)?.into_iter().find(|member| member.0 == name) else {
        return Ok(None);
    };
    let text =
        value.strip_prefix(':').and_then(|text| text.strip_suffix(':')).ok_or(HeaderMalformed)?;
    let bytes = match profile {
        Profile::V3_2 => BASE64_STANDARD.decode(text),
        _ if text.contains(['+', '/']) => STANDARD_PAD_INDIFFERENT.decode(text),
        _ => URL_SAFE_PAD_INDIFFERENT.decode(text),
    };
    bytes.map(Some).map_err(|_| HeaderMalformed)
}

/// An inner list that repeats no parameter, and its canonical text.
fn inner_list(text: &str) -> Result<(InnerList, String), Failure> {
    let parser = sfv::Parser::new(text).with_version(sfv::Version::Rfc8941);
    let mut list: sfv::List = parser.parse().map_err(|_| HeaderMalformed)?;
    let serialised = list.serialize().ok_or(HeaderMalformed)?;
    match list.pop() {
        // A parameter on a component, which AdCP never uses, also makes the counts differ.
        Some(ListEntry::InnerList(inner)) if split(text, ';').count() == inner.params.len() + 1 => {
            Ok((inner, serialised))
        }
        _ => Err(HeaderMalformed),
    }
}

fn components(list: &InnerList) -> Result<Vec<String>, Failure> {
    let mut names = Vec::<String>::new();
    for item in &list.items {
        let name = item.bare_item.as_string().ok_or(HeaderMalformed)?.as_str();
        let repeated = names.iter().any(|earlier| earlier == name);
        if repeated || names.len() == MAX_MEMBERS || name.contains(|c: char| c.is_ascii_uppercase())
        {
            return Err(HeaderMalformed);
        }
        names.push(name.to_owned());
    }
    Ok(names)
}

fn parameter<T>(
    list: &InnerList,
    name: &str,
    read: impl Fn(&BareItem) -> Option<T>,
) -> Result<Option<T>, Failure> {
    let found = list.params.iter().find(|(key, _)| key.as_str() == name);
    found.map(|(_, item)| read(item).ok_or(HeaderMalformed)).transpose()
}

fn is_nonce(text: &str) -> bool {
    NONCE_LENGTH.contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}
