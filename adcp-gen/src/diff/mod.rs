//! What changes between two releases.
//!
//! A change is breaking if a document that was valid may no longer be, or if code that builds or
//! reads the old type may need an edit.

mod schemas;
mod shape;

use std::collections::BTreeSet;
use std::io::Write;

use adcp_gen::Release;
use serde::Serialize;
use serde_json::Value;

/// Columns of the manifest that only repeat other tables, or the storyboards.
const DERIVED: &[&str] = &["exercised_tools", "operation_family", "specialisms"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Subject {
    Tool,
    Specialism,
    ErrorCode,
    Field,
    EnumValue,
    Rule,
    Schema,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Added,
    Removed,
    Changed,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Change {
    subject: Subject,
    /// A tool, a code, or a schema file and a path in it.
    name: String,
    action: Action,
    detail: String,
    pub breaking: bool,
}

/// A type that many schemas share is compared many times, and each change to it is listed once.
#[derive(Default)]
struct Changes(BTreeSet<Change>);

impl Changes {
    fn add(&mut self, subject: Subject, action: Action, name: &str, detail: &str, breaking: bool) {
        let (name, detail) = (name.to_owned(), detail.to_owned());
        self.0.insert(Change { subject, name, action, detail, breaking });
    }

    /// Compares one table of the manifests. A change to one of `binding` is breaking.
    fn table(&mut self, subject: Subject, old: &Value, new: &Value, binding: &[&str]) {
        for name in keys(old, new) {
            let (old, new) = match (old.get(name), new.get(name)) {
                (Some(old), Some(new)) => (old, new),
                (old, _) => {
                    let action = if old.is_some() { Action::Removed } else { Action::Added };
                    self.add(subject, action, name, "", old.is_some());
                    continue;
                }
            };
            for key in keys(old, new).into_iter().filter(|key| old[key] != new[key]) {
                let (detail, narrows) = match (&old[key], &new[key]) {
                    _ if DERIVED.contains(&key) => continue,
                    (Value::Array(was), Value::Array(is)) => {
                        let gained = is.iter().filter(|item| !was.contains(item));
                        let lost = was.iter().filter(|item| !is.contains(item));
                        let mut items: Vec<_> = gained.map(|item| format!("+{item}")).collect();
                        let narrows = !items.is_empty();
                        items.extend(lost.map(|item| format!("-{item}")));
                        (format!("{key}: {}", items.join(" ")), narrows)
                    }
                    (was, _) => {
                        let (old, new) = (shown(old.get(key)), shown(new.get(key)));
                        (format!("{key}: {old} -> {new}"), !was.is_null())
                    }
                };
                let breaking = binding.contains(&key) && narrows;
                self.add(subject, Action::Changed, name, &detail, breaking);
            }
        }
    }
}

fn keys<'a>(old: &'a Value, new: &'a Value) -> BTreeSet<&'a str> {
    let both = [old, new].into_iter().filter_map(Value::as_object);
    both.flat_map(|members| members.keys().map(String::as_str)).collect()
}

fn shown(value: Option<&Value>) -> String {
    value.map_or("none".to_owned(), Value::to_string)
}

/// Every change, by subject and then by name.
pub fn changes(old: &Release, new: &Release) -> Vec<Change> {
    let mut changes = Changes::default();
    let tables: [(_, _, &[_]); 3] = [
        (Subject::Tool, "tools", &["protocol", "mutating", "idempotency_requirement"]),
        (Subject::Specialism, "specialisms", &["protocol", "entry_point_tools"]),
        (Subject::ErrorCode, "error_codes", &["recovery"]),
    ];
    for (subject, key, binding) in tables {
        changes.table(subject, &old.manifest[key], &new.manifest[key], binding);
    }
    schemas::compare(old, new, &mut changes);
    changes.0.into_iter().collect()
}

pub fn print(changes: &[Change], out: &mut impl Write) -> std::io::Result<()> {
    for group in changes.chunk_by(|a, b| a.subject == b.subject) {
        let heading = match group[0].subject {
            Subject::Tool => "Tools",
            Subject::Specialism => "Specialisms",
            Subject::ErrorCode => "Error codes",
            Subject::Field => "Fields",
            Subject::EnumValue => "Enum values",
            Subject::Rule => "Rules",
            Subject::Schema => "Schema files",
        };
        writeln!(out, "{heading}")?;
        for Change { name, action, detail, breaking, .. } in group {
            let action = match action {
                Action::Added => "added",
                Action::Removed => "removed",
                Action::Changed => "changed",
            };
            let mark = if *breaking { "BREAKING" } else { "" };
            let colon = if detail.is_empty() { "" } else { ": " };
            writeln!(out, "  {mark:8} {action:7} {name}{colon}{detail}")?;
        }
        writeln!(out)?;
    }
    Ok(())
}
