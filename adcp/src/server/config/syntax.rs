//! Reads TOML that holds secrets. The parser's own reports quote the line and the value, and these do not.

use serde::de::DeserializeOwned;

/// Reads `text`, or names the line and the key at fault.
pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    toml::from_str(text).map_err(|error| {
        let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
        let line = before.matches('\n').count();
        let key = text.lines().nth(line).and_then(|line| line.split_once('='));
        let key = key.map(|(key, _)| format!(" ({})", key.trim())).unwrap_or_default();
        format!("line {}{key}: {}", line + 1, fault(&error))
    })
}

/// What is wrong, without a value that has the wrong type.
pub(super) fn fault(error: &toml::de::Error) -> String {
    let message = error.message();
    match message.strip_prefix("invalid type").and_then(|rest| rest.rsplit_once(", expected ")) {
        Some((_, wanted)) => format!("expected {wanted}"),
        None => message.to_owned(),
    }
}
