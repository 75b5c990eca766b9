//! Writes a buyer's text and catalog values into tags and URLs, so that they stay data.

use icu_normalizer::ComposingNormalizerBorrowed;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

/// Everything but RFC 3986's unreserved characters.
pub(super) const RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The macros that a catalog item fills, each from its field of the same name in lower case.
const ITEM_MACROS: &[&str] = &[
    "SKU",
    "GTIN",
    "OFFERING_ID",
    "JOB_ID",
    "HOTEL_ID",
    "FLIGHT_ID",
    "VEHICLE_ID",
    "LISTING_ID",
    "STORE_ID",
    "PROGRAM_ID",
    "DESTINATION_ID",
];

/// Escapes text for HTML or XML, in an element or a quoted attribute.
///
/// Braces are escaped too, so that an ad server takes none of it for a macro.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '&' => escaped.push_str("&amp;"),
            '<' | '>' | '"' | '\'' | '{' | '}' => {
                escaped.push_str(&format!("&#{};", letter as u32))
            }
            plain => escaped.push(plain),
        }
    }
    escaped
}

/// Escapes an address for a quoted attribute, leaving its macros to be filled.
///
/// It is none unless the address is `http` or `https`, because a `javascript:` link would run.
pub fn escape_url(url: &str) -> Option<String> {
    let (scheme, _) = url.split_once("://")?;
    let is_web = scheme.eq_ignore_ascii_case("https") || scheme.eq_ignore_ascii_case("http");
    is_web.then(|| escape(url).replace("&#123;", "{").replace("&#125;", "}"))
}

/// Fills a URL's catalog macros, such as `{SKU}`, from one catalog item.
///
/// As the spec demands, each value is normalized to NFC, percent-encoded, and never expanded again.
/// A macro that the item cannot fill stays as it is.
///
/// ```
/// let item = serde_json::json!({ "sku": "a&b={GTIN}" });
/// let url = adcp::creative::fill_item_macros("https://t.example/?s={SKU}&c={CACHEBUSTER}", None, &item);
/// assert_eq!(url, "https://t.example/?s=a%26b%3D%7BGTIN%7D&c={CACHEBUSTER}");
/// ```
pub fn fill_item_macros(url: &str, catalog_id: Option<&str>, item: &Value) -> String {
    let value = |name: &str| match name {
        "CATALOG_ID" => catalog_id.map(str::to_owned),
        _ if !ITEM_MACROS.contains(&name) => None,
        _ => match &item[name.to_lowercase()] {
            Value::String(text) => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        },
    };
    let mut pieces = url.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('}').and_then(|(name, rest)| Some((value(name)?, rest))) {
            Some((value, rest)) => {
                let normal = ComposingNormalizerBorrowed::new_nfc().normalize(&value);
                filled.extend(utf8_percent_encode(&normal, RESERVED).chain([rest]));
            }
            None => filled.extend(["{", piece]),
        }
    }
    filled
}
