//! Translates AdCP's universal macros, such as `{CACHEBUSTER}`, to an ad server's own.

use std::sync::LazyLock;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use regex::{Captures, Regex};

use super::markup::RESERVED;
use crate::types::UniversalMacro;

static MACRO: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{([A-Z][A-Z0-9_]*)\}"));

/// A macro as tags from other ad servers have it, which may be with a dollar sign.
static LOOSE_MACRO: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$?\{([A-Z][A-Z0-9_]*)\}"));

static NATIVE_TOKEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"%%.+%%|\{\{.+\}\}|\$\{.+\}|\[[A-Z][A-Z0-9_]*\]"));

/// What could end an attribute or a script's string, or begin an ad server's macro.
const UNSAFE: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'\'')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'`')
    .add(b'{')
    .add(b'}');

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

fn is_consent(name: &str) -> bool {
    use UniversalMacro::*;
    matches!(name.into(), Gdpr | GdprConsent | UsPrivacy | GppString | GppSid | LimitAdTracking)
}

#[derive(Clone, Debug)]
enum Replacement {
    Native(String),
    Value(String),
}

/// What each universal macro becomes on one ad server. Macros are named without their braces.
///
/// ```
/// let macros = adcp::creative::Macros::new().native("CACHEBUSTER", "%%CACHEBUSTER%%").value("MEDIA_BUY_ID", "a/1");
/// let pixel = macros.translate("https://t.example/i?cb={CACHEBUSTER}&buy={MEDIA_BUY_ID}&zip={ZIP}")?;
/// assert_eq!(pixel.url, "https://t.example/i?cb=%%CACHEBUSTER%%&buy=a%2F1");
/// assert_eq!(pixel.unmapped_macros, ["{ZIP}"]);
/// # Ok::<(), adcp::creative::UnsafeMapping>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Macros(Vec<(String, Replacement)>);

/// A translated address, and what was lost on the way. Macros are named with their braces.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Translation {
    /// The address.
    pub url: String,
    /// The key of each query parameter that was dropped because it has an unmapped macro.
    pub dropped_params: Vec<String>,
    /// The macros that have no mapping.
    pub unmapped_macros: Vec<String>,
    /// Those of them that carry a user's consent.
    pub dropped_consent_macros: Vec<String>,
    /// The consent macros that are mapped to a fixed value, which would go stale.
    pub frozen_consent_macros: Vec<String>,
    /// The macros whose fixed value looks like an ad server's token.
    pub suspect_native_values: Vec<String>,
}

/// This macro's native token has a control character. The spec calls it `unsafe_native_mapping`.
#[derive(Clone, Debug, PartialEq)]
pub struct UnsafeMapping(pub String);

impl std::fmt::Display for UnsafeMapping {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the native token for {} has a control character", self.0)
    }
}

impl std::error::Error for UnsafeMapping {}

impl Macros {
    /// A mapping of no macros.
    pub fn new() -> Macros {
        Macros::default()
    }

    /// Maps a macro to the ad server's own token, which is written as it is.
    pub fn native(self, name: &str, token: &str) -> Macros {
        self.with(name, Replacement::Native(token.to_owned()))
    }

    /// Maps a macro to a value that is known now, which is percent-encoded.
    pub fn value(self, name: &str, value: &str) -> Macros {
        self.with(name, Replacement::Value(value.to_owned()))
    }

    fn with(mut self, name: &str, replacement: Replacement) -> Macros {
        self.0.retain(|(own, _)| own != name);
        self.0.push((name.to_owned(), replacement));
        self
    }

    fn get(&self, name: &str) -> Option<String> {
        self.0.iter().find(|(own, _)| own == name).map(|(_, replacement)| match replacement {
            Replacement::Native(token) => token.clone(),
            Replacement::Value(value) => utf8_percent_encode(value, RESERVED).to_string(),
        })
    }

    /// Translates the values of a URL's query, as the spec defines it. A parameter that has an unmapped macro is dropped.
    pub fn translate(&self, url: &str) -> Result<Translation, UnsafeMapping> {
        let mut result = Translation::default();
        for (name, replacement) in &self.0 {
            let braced = format!("{{{name}}}");
            match replacement {
                Replacement::Native(token) if token.contains(|c: char| c.is_ascii_control()) => {
                    return Err(UnsafeMapping(braced));
                }
                Replacement::Native(_) => {}
                Replacement::Value(value) => {
                    result.frozen_consent_macros.extend(is_consent(name).then(|| braced.clone()));
                    result
                        .suspect_native_values
                        .extend(NATIVE_TOKEN.is_match(value).then_some(braced));
                }
            }
        }
        let (address, fragment) = url.split_at(url.find('#').unwrap_or(url.len()));
        let (path, query) = address.split_once('?').unwrap_or((address, ""));
        let (mut kept, mut seen) = (Vec::new(), std::collections::HashSet::new());
        for param in query.split('&') {
            let (key, value) = param.split_at(param.find('=').unwrap_or(param.len()));
            let mut is_whole = true;
            let value = MACRO.replace_all(value, |found: &Captures| {
                self.get(&found[1]).unwrap_or_else(|| {
                    is_whole = false;
                    if seen.insert(found[0].to_owned()) {
                        result.unmapped_macros.push(found[0].to_owned());
                        let consent = is_consent(&found[1]).then(|| found[0].to_owned());
                        result.dropped_consent_macros.extend(consent);
                    }
                    String::new()
                })
            });
            match is_whole {
                true => kept.push(format!("{key}{value}")),
                false => result.dropped_params.push(key.to_owned()),
            }
        }
        let query = kept.join("&");
        result.url = [path, if query.is_empty() { "" } else { "?" }, &query, fragment].concat();
        Ok(result)
    }

    /// Translates a buyer's address for an ad, its path too. Nothing else in it can then act as markup or
    /// as a macro of the ad server's.
    pub fn address(&self, url: &str) -> Result<String, UnsafeMapping> {
        let inert =
            |text: &str| utf8_percent_encode(text, UNSAFE).to_string().replace("%%", "%25%25");
        let (mut safe, mut from) = (String::new(), 0);
        for found in LOOSE_MACRO.find_iter(url) {
            safe.extend([
                &inert(&url[from..found.start()]),
                found.as_str().trim_start_matches('$'),
            ]);
            from = found.end();
        }
        safe += &inert(&url[from..]);
        let (path, rest) = safe.split_at(safe.find(['?', '#']).unwrap_or(safe.len()));
        let (query, fragment) = rest.split_at(rest.find('#').unwrap_or(rest.len()));
        Ok(self.fill(path) + &self.translate(query)?.url + &self.fill(fragment))
    }

    /// Translates the universal macros in a tag's markup. One that is unmapped becomes nothing.
    pub fn fill(&self, markup: &str) -> String {
        let filled = LOOSE_MACRO.replace_all(markup, |found: &Captures| match found[1].into() {
            UniversalMacro::Unrecognized(_) => found[0].to_owned(),
            _ => self.get(&found[1]).unwrap_or_default(),
        });
        filled.into_owned()
    }

    /// The universal macros in `text` that are unmapped, with their braces.
    pub fn unmapped<'a>(&self, text: &'a str) -> impl Iterator<Item = &'a str> {
        MACRO.find_iter(text).map(|found| found.as_str()).filter(|braced| {
            let name = &braced[1..braced.len() - 1];
            !matches!(name.into(), UniversalMacro::Unrecognized(_)) && self.get(name).is_none()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn macros() -> Macros {
        Macros::new()
            .native("CACHEBUSTER", "{random}")
            .native("GDPR", "${GDPR}")
            .value("CREATIVE_ID", "a\"b")
    }

    #[test]
    fn an_address_keeps_only_its_universal_macros() {
        let url = "https://t.example/;ord={CACHEBUSTER}?g=${GDPR}&z={zoneid}&k=%%PATTERN:k%%&q=\"><b>&c={CITY}";
        let safe = "https://t.example/;ord={random}?g=${GDPR}&z=%7Bzoneid%7D&k=%25%25PATTERN:k%25%25&q=%22%3E%3Cb%3E";
        assert_eq!(macros().address(url).unwrap(), safe);
    }

    #[test]
    fn a_tag_keeps_its_own_braces() {
        let tag = "f({A}, `${NAME}`, '{CREATIVE_ID}', '{CACHEBUSTER}', '{CITY}')";
        assert_eq!(macros().fill(tag), "f({A}, `${NAME}`, 'a%22b', '{random}', '')");
        assert_eq!(Vec::from_iter(macros().unmapped(tag)), ["{CITY}"]);
    }
}
