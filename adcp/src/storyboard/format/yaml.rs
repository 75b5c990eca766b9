//! The one place where YAML text is read.

use std::io::Read;
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// The longest storyboard, test kit or vector file.
const MAX_BYTES: usize = 4 << 20;

/// Reads and parses a YAML or JSON file.
pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse(&path.display().to_string(), &read_text(path)?)
}

/// Reads a text file of bounded size.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::config(format!("{}: {error}", path.display())))?;
    within_limit(&path.display().to_string(), bytes.len())?;
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.iter().filter(|byte| **byte == b'\n').count() + 1;
        Error::config(format!(
            "{}:{line}: this is not UTF-8 text; save it as UTF-8",
            path.display()
        ))
    })
}

fn within_limit(name: &str, length: usize) -> Result<()> {
    if length > MAX_BYTES {
        return Err(Error::config(format!("{name}: longer than the limit of {MAX_BYTES} bytes")));
    }
    Ok(())
}

/// Parses YAML 1.2, where `no` and `on` are text. An error starts with `name` and the line.
pub(crate) fn parse<T: DeserializeOwned>(name: &str, text: &str) -> Result<T> {
    within_limit(name, text.len())?;
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: 64,
            max_total_scalar_bytes: 2 * MAX_BYTES,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 100_000 },
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line());
        let cause = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let slip = slip(text, line as usize).map(|slip| format!("; {slip}")).unwrap_or_default();
        Error::config(format!("{name}:{line}: {cause}{slip}"))
    })
}

/// What went wrong in saving or pasting, where the parser's words do not say.
fn slip(text: &str, line: usize) -> Option<&'static str> {
    let Some(line) = text.lines().nth(line.saturating_sub(1)) else {
        return text.trim().is_empty().then_some("the file is empty");
    };
    if line.starts_with("```") {
        Some("remove the Markdown fence")
    } else {
        line.contains('\u{a0}')
            .then_some("this line has a no-break space, which YAML reads as text")
    }
}
