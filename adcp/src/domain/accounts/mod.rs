//! Accounts: what a buyer may ask of one, what its status allows, and who is told of its events.

pub(crate) mod governance_agents;
pub(crate) mod policy;
pub(crate) mod settings;
pub(crate) mod status;
pub(crate) mod subscribers;
#[cfg(test)]
mod tests;

use crate::types::ErrorInfo;

/// Points an error about some of the items of a `list` at their `places` in the whole request.
pub(crate) fn renumbered(error: &mut ErrorInfo, list: &str, places: &[usize]) {
    if let Some(field) = &mut error.field {
        renumber(field, &format!("{list}["), places);
    }
    for issue in error.issues.iter_mut().flatten() {
        renumber(&mut issue.pointer, &format!("/{list}/"), places);
    }
}

fn renumber(path: &mut String, prefix: &str, places: &[usize]) {
    let Some(rest) = path.strip_prefix(prefix) else { return };
    let digits = rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len());
    let (number, rest) = rest.split_at(digits);
    if let Some(place) = number.parse().ok().and_then(|number: usize| places.get(number)) {
        *path = format!("{prefix}{place}{rest}");
    }
}
