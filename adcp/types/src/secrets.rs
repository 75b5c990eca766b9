//! Finds credentials and bank details by their members' names.

use crate::json::Value;

/// Parts of names, in lower case and without separators.
const PARTS: [&str; 9] = [
    "apikey",
    "authentication",
    "authorization",
    "cookie",
    "credential",
    "password",
    "rightskey",
    "secret",
    "token",
];

/// Whole names, spelt likewise. As parts they would match too much.
const NAMES: [&str; 6] =
    ["accountnumber", "bank", "bearer", "governancecontext", "iban", "routingnumber"];

/// Whether a member of this name may hold a secret.
pub fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['_', '-'], "");
    NAMES.contains(&name.as_str()) || PARTS.iter().any(|part| name.contains(part))
}

/// Replaces each secret with a mark, so that a reader sees that there was one.
pub fn mask(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(mask),
        Value::Object(members) => {
            for (name, member) in members {
                if is_secret(name) { *member = "[redacted]".into() } else { mask(member) }
            }
        }
        _ => {}
    }
}

/// Removes each secret from a request. A `context` is left whole, since the protocol echoes it unchanged.
pub fn remove(request: &mut Value) {
    match request {
        Value::Array(items) => items.iter_mut().for_each(remove),
        Value::Object(members) => members.retain(|name, member| {
            if name != "context" {
                remove(member);
            }
            !is_secret(name)
        }),
        _ => {}
    }
}
