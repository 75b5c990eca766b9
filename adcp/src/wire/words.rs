//! Cuts an upstream call into words, whatever its syntax, so that two calls can be compared.

/// The names and values in a URL or a body of JSON, XML or a form.
pub(crate) fn of(text: &str) -> impl Iterator<Item = &str> {
    let is_syntax = |c: char| c.is_whitespace() || "\"'<>{}[](),;&=/?\\".contains(c);
    text.split(is_syntax).filter(|word| !word.is_empty() && *word != ":")
}
