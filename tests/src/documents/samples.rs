//! The documents that the official packages hold.

use std::path::Path;

use adcp::types::tool;
use serde_json::Value;

use super::Documents;
use crate::peers::files;

/// Each storyboard step's sample request and response in a bundle, with its schema's path.
/// Placeholders are as written, so some are not valid.
pub fn in_bundle(bundle: &Path) -> Vec<(&'static str, Value)> {
    let mut samples = Vec::new();
    for file in files(bundle, "yaml") {
        let text = std::fs::read_to_string(&file).expect("a storyboard is readable");
        if !text.contains("\nphases:") || file.starts_with(bundle.join("domains")) {
            continue;
        }
        let story: Value = serde_saphyr::from_str(&text)
            .unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        for step in list(&story["phases"]).iter().flat_map(|phase| list(&phase["steps"])) {
            let Some(tool) = step["task"].as_str().and_then(tool) else { continue };
            for (key, schema) in
                [("sample_request", tool.request_schema), ("sample_response", tool.response_schema)]
            {
                samples.extend(step.get(key).map(|sample| (schema, keyed(sample))));
            }
        }
    }
    samples
}

/// A sample with a real idempotency key where it has a placeholder for one.
fn keyed(sample: &Value) -> Value {
    let mut sample = sample.clone();
    if let Some(key) = sample
        .get_mut("idempotency_key")
        .filter(|key| key.as_str().is_some_and(|key| key.starts_with('$')))
    {
        *key = "0123456789abcdef".into();
    }
    sample
}

/// The `examples` of each file of a full release, with the file's path.
pub fn in_schemas(release: &Documents) -> Vec<(&str, Value)> {
    let examples = release.sources().iter().flat_map(|(path, schema)| {
        list(&schema["examples"]).iter().map(move |example| {
            let described = example.get("description").or(example.get("title")).is_some();
            (path.as_str(), example.get("data").filter(|_| described).unwrap_or(example).clone())
        })
    });
    examples.collect()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
