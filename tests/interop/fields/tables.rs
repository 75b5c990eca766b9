//! The three YAML files beside this one, and the patterns that their keys are written in.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use adcp_tests::programs::root;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub static TABLES: LazyLock<Tables> = LazyLock::new(|| Tables {
    requests: load("requests"),
    values: load("values"),
    expected: load("expected"),
});

pub struct Tables {
    pub requests: Requests,
    values: Map<String, Value>,
    pub expected: Expected,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Requests {
    pub examples: BTreeMap<String, Setting>,
    /// Values that any request may name.
    pub given: Map<String, Value>,
    /// Calls that set a caller up, or that read what a request did.
    pub steps: BTreeMap<String, Step>,
    pub baselines: Vec<Baseline>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setting {
    pub mock: String,
    pub tenant: String,
    /// Values that take the place of the common ones.
    #[serde(default)]
    pub given: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub tool: String,
    pub request: Value,
    #[serde(default)]
    pub after: Vec<String>,
}

/// A request that succeeds, and the objects in it whose optional fields are swept.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    /// A pattern for the tool, and the examples if it is not for all.
    pub tool: String,
    pub request: Value,
    /// The pointers of the objects. The last step of one may be missing from the request.
    pub objects: Vec<String>,
    /// The steps to take first.
    #[serde(default)]
    pub after: Vec<String>,
    /// The steps that read what it did.
    #[serde(default)]
    pub reads: Vec<String>,
    /// Whether it may give the seller's staff a ticket without telling the buyer to wait for a task.
    #[serde(default)]
    pub tickets: bool,
}

/// A field's value, and what else must change for a request with it to make sense.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Given {
    pub value: Option<Value>,
    /// Values by pointer, or by the name of a field beside this one. A null removes one, and
    /// `$made` is a value from the schema.
    #[serde(default)]
    pub with: Map<String, Value>,
    /// The steps to take first.
    #[serde(default)]
    pub after: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expected {
    pub upstream: BTreeMap<String, String>,
    pub carried_out: BTreeMap<String, String>,
    pub recorded: BTreeMap<String, String>,
    pub hints: BTreeMap<String, String>,
    pub warned: BTreeMap<String, String>,
    pub guarded: BTreeMap<String, String>,
    pub unproven: BTreeMap<String, String>,
}

fn load<T: DeserializeOwned>(name: &str) -> T {
    let file = root().join(format!("tests/interop/fields/{name}.yaml"));
    let text = std::fs::read_to_string(file).expect("the table is readable");
    serde_saphyr::from_str(&text).unwrap_or_else(|error| panic!("{name}.yaml: {error}"))
}

/// One field of one tool of one example. Its path has no indexes, as in `packages.bid_price`.
pub struct Subject<'a> {
    pub example: &'a str,
    pub tool: &'a str,
    pub path: &'a str,
}

impl Subject<'_> {
    /// Whether a key of the form `TOOLS FIELDS` is about this field.
    pub fn matches(&self, key: &str) -> bool {
        let (tools, fields) = key.split_once(' ').unwrap_or((key, "*"));
        names_tool(tools, self.example, self.tool)
            && fields.split_whitespace().any(|field| glob(field, self.path))
    }

    /// What the rows of a table say about this field.
    pub fn rows<'t>(&self, table: &'t BTreeMap<String, String>) -> Vec<&'t str> {
        table.iter().filter(|(key, _)| self.matches(key)).map(|(_, row)| row.as_str()).collect()
    }

    /// The first row of `values.yaml` that is about this field.
    pub fn given(&self) -> Given {
        let row = TABLES.values.iter().find(|(key, _)| self.matches(key));
        row.map_or_else(Given::default, |(key, row)| {
            Given::deserialize(row).unwrap_or_else(|error| panic!("values.yaml, {key}: {error}"))
        })
    }
}

/// Whether one of the patterns `TOOL` or `EXAMPLE/TOOL`, which `|` separates, names this tool.
pub fn names_tool(patterns: &str, example: &str, tool: &str) -> bool {
    patterns.split('|').any(|pattern| {
        let (examples, tools) = pattern.split_once('/').unwrap_or(("*", pattern));
        glob(examples, example) && glob(tools, tool)
    })
}

pub fn glob(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == text };
    let Some(rest) = text.strip_prefix(head) else { return false };
    (0..=rest.len()).any(|start| rest.get(start..).is_some_and(|rest| glob(tail, rest)))
}
