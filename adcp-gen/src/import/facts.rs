//! Reduces a release to its facts.

use adcp_schemas::PROSE_KEYWORDS;
use serde_json::Value;

use crate::Release;
use crate::release::each_schema;

/// Keys that hold prose in the manifest and in vendor keywords, even when it is one word.
const PROSE_KEYS: &[&str] = &["$comment", "description", "note", "suggestion", "summary", "title"];

/// Removes descriptions, titles, comments and examples, and whatever names the version or the
/// build, so that a file changes in a bump only when its facts do.
pub(super) fn keep_facts(release: &mut Release) {
    for schema in release.files.values_mut() {
        each_schema(schema, &mut String::new(), &mut |keywords, _| {
            keywords.retain(|keyword, value| match keyword.as_str() {
                "$id" => false,
                name if name == "enumMetadata" || name.starts_with("x-") => prune(value),
                name => !PROSE_KEYWORDS.contains(&name),
            });
            if let Some(Value::String(reference)) = keywords.get_mut("$ref") {
                reference.insert_str(0, "/schemas/");
            }
        });
    }
    prune(&mut release.manifest);
    if let Value::Object(manifest) = &mut release.manifest {
        manifest.retain(|key, _| key != "$schema" && key != "generated_at");
    }
}

/// Removes the prose inside free-form data, and says whether anything is left.
fn prune(value: &mut Value) -> bool {
    match value {
        Value::String(text) => !text.contains(char::is_whitespace),
        Value::Array(items) if !items.is_empty() => {
            items.retain_mut(prune);
            !items.is_empty()
        }
        Value::Object(members) if !members.is_empty() => {
            members.retain(|key, value| {
                !(value.is_string() && PROSE_KEYS.contains(&key.as_str())) && prune(value)
            });
            !members.is_empty()
        }
        _ => true,
    }
}
