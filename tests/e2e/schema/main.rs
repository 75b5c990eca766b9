//! Schema validation, `adcp validate`, and importing and comparing releases.

mod command;
mod fuzz;
mod keywords;
mod messages;
mod releases;
mod tool_inputs;

use adcp::schema::{Issue, Schema, SchemaError, Schemas};
use adcp::types::json::Doc;
use serde_json::Value;

/// Compiles a schema that is a file of its own.
fn compile(schema: &Value) -> Result<Schema, SchemaError> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("it.json"), schema.to_string()).unwrap();
    Schemas::from_dir(folder.path())?.get("it.json")
}

/// The faults of `value`, once both passes are seen to agree.
fn issues(schema: &Schema, value: &Value) -> Vec<Issue> {
    let text = value.to_string();
    let doc = Doc::parse(text.as_bytes()).unwrap();
    let issues = schema.validate(doc.root()).err().unwrap_or_default();
    assert_eq!(schema.is_valid(doc.root()), issues.is_empty(), "{value}");
    issues
}
