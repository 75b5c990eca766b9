//! The ways in which a file gives a secret.

use std::sync::LazyLock;

use regex::Regex;

/// What a shell, a template or an example leaves for a value to replace.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{.*\}|\{\{.*\}\}|^\$\(.*\)$|^\$[A-Za-z_]\w*$|^%\w+%$|^<.*>$")
        .expect("the pattern is valid")
});

fn check(key: &str, value: &str) -> Result<(), String> {
    if PLACEHOLDER.is_match(value.trim()) {
        return Err(format!(
            "{key} is a placeholder, and nothing fills those in; name the variable in {key}_env"
        ));
    }
    Ok(())
}

/// Fills in the value of `key` from the variable that `KEY_env` names.
pub(super) fn read_secret(
    key: &str,
    value: &mut Option<String>,
    variable: Option<&str>,
) -> Result<(), String> {
    if let Some(name) = variable {
        if value.is_some() {
            return Err(format!("{key} and {key}_env are both given"));
        }
        let text = std::env::var(name)
            .map_err(|_| format!("{key}_env: the variable {name} is not set"))?;
        *value = Some(text.trim().to_owned());
    }
    value.iter().try_for_each(|value| check(key, value))
}

/// Takes the keys out of the table at `place`: its `token` or `token_env`, its `tokens`, and each line of its `token_file`.
pub(super) fn take_keys(
    place: &str,
    (token, variable): (&mut Option<String>, Option<&str>),
    (tokens, file): (&mut Vec<String>, Option<&str>),
) -> Result<Vec<String>, String> {
    let key = format!("{place}.token");
    read_secret(&key, token, variable)?;
    let mut keys = std::mem::take(tokens);
    keys.extend(token.take());
    if let Some(file) = file {
        let text =
            std::fs::read_to_string(file).map_err(|why| format!("{key}_file: {file}: {why}"))?;
        let lines = text.trim_start_matches('\u{feff}').lines();
        let lines = lines.map(|line| line.split_once(" #").map_or(line, |own| own.0).trim());
        keys.extend(
            lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(str::to_owned),
        );
    }
    if keys.iter().any(|own| own.trim().is_empty()) {
        return Err(format!("{key} is missing or empty"));
    }
    keys.iter().try_for_each(|own| check(&key, own)).map(|()| keys)
}
