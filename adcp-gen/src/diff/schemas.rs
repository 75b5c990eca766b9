//! Walks two releases' schemas side by side.

use std::collections::{BTreeMap, BTreeSet};

use adcp_gen::Release;
use serde_json::Value;

use super::shape::{Place, Shape};
use super::{Action, Changes, Subject, shown};

/// The manifest lists these values too, with their recovery.
const ERROR_CODES: &str = "enums/error-code.json";

type Pair<'a> = (Vec<Place<'a>>, Vec<Place<'a>>);

pub(super) fn compare(old: &Release, new: &Release, changes: &mut Changes) {
    let mut roots = Vec::new();
    for (path, was, is) in both(&old.files, &new.files) {
        match (was, is) {
            (Some(_), Some(_)) => roots.push((path.as_str(), path.as_str())),
            (None, _) => changes.add(Subject::Schema, Action::Added, path, "", false),
            (_, None) => changes.add(Subject::Schema, Action::Removed, path, "", true),
        }
    }
    for (name, tool) in old.manifest["tools"].as_object().into_iter().flatten() {
        for key in ["request_schema", "response_schema"] {
            roots.extend(tool[key].as_str().zip(new.manifest["tools"][name][key].as_str()));
        }
    }
    let pair = |(was, is)| Some((vec![Place::at(old, was)?], vec![Place::at(new, is)?]));
    let mut left: Vec<Pair<'_>> = roots.into_iter().filter_map(pair).collect();
    let mut seen = BTreeSet::new();
    while let Some((was, is)) = left.pop() {
        let identity = was.iter().chain(&is).map(|place| std::ptr::from_ref(place.schema));
        if seen.insert(identity.collect::<BTreeSet<_>>()) {
            let (was, is) = (Shape::of(old, &was), Shape::of(new, &is));
            facts(&was, &is, changes);
            members(&was, &is, changes, &mut left);
            rules(&was, &is, changes, &mut left);
        }
    }
}

/// Each key of either map, with its value in each.
fn both<'a, K: Ord, V>(
    old: &'a BTreeMap<K, V>,
    new: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = (&'a K, Option<&'a V>, Option<&'a V>)> {
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    keys.into_iter().map(|key| (key, old.get(key), new.get(key)))
}

fn facts(old: &Shape<'_>, new: &Shape<'_>, changes: &mut Changes) {
    for (keyword, was, is) in both(&old.facts, &new.facts) {
        let Some((name, _)) = is.or(was) else { continue };
        let (was, is) = (was.map(|fact| fact.1), is.map(|fact| fact.1));
        match (*keyword, was, is) {
            _ if was == is => {}
            ("enum", Some(Value::Array(was)), Some(Value::Array(is))) => {
                for (from, to, action) in [(was, is, Action::Removed), (is, was, Action::Added)] {
                    for value in
                        from.iter().filter(|value| !to.contains(value) && name != ERROR_CODES)
                    {
                        let breaking = action == Action::Removed;
                        changes.add(Subject::EnumValue, action, name, &value.to_string(), breaking);
                    }
                }
            }
            ("deprecated", _, is) => {
                let detail =
                    if is == Some(&Value::Bool(true)) { "deprecated" } else { "not deprecated" };
                changes.add(Subject::Field, Action::Changed, name, detail, false);
            }
            _ => {
                let detail = format!("{keyword} {} -> {}", shown(was), shown(is));
                let subject = if *keyword == "type" { Subject::Field } else { Subject::Rule };
                changes.add(subject, Action::Changed, name, &detail, breaks(keyword, was, is));
            }
        }
    }
}

fn breaks(keyword: &str, was: Option<&Value>, is: Option<&Value>) -> bool {
    let numbers = was.and_then(Value::as_f64).zip(is.and_then(Value::as_f64));
    match (keyword, numbers) {
        // These decide the Rust type, or what an absent member means.
        ("type" | "enum" | "const" | "format" | "nullable", _) => true,
        ("default", _) => was.is_some(),
        (_, Some((was, is))) if keyword.to_lowercase().contains("min") => is > was,
        (_, Some((was, is))) if keyword.to_lowercase().contains("max") => is < was,
        _ => is.is_some(),
    }
}

fn members<'a>(old: &Shape<'a>, new: &Shape<'a>, changes: &mut Changes, left: &mut Vec<Pair<'a>>) {
    for (key, was, is) in both(&old.members, &new.members) {
        match (was, is) {
            (Some(was), Some(is)) => left.push((was.clone(), is.clone())),
            (Some(was), None) => {
                changes.add(Subject::Field, Action::Removed, &was[0].name, "", true)
            }
            (None, Some(is)) => {
                let required = new.required.contains_key(key);
                let detail = if required { "required" } else { "optional" };
                changes.add(Subject::Field, Action::Added, &is[0].name, detail, required);
            }
            (None, None) => {}
        }
    }
    for (key, was, is) in both(&old.required, &new.required) {
        let (name, detail) = match (was, is) {
            _ if old.members.contains_key(key) != new.members.contains_key(key) => continue,
            (None, Some(name)) => (name, "now required"),
            (Some(name), None) => (name, "now optional"),
            _ => continue,
        };
        changes.add(Subject::Field, Action::Changed, name, detail, true);
    }
    for (_, was, is) in both(&old.inner, &new.inner) {
        left.push((was.cloned().unwrap_or_default(), is.cloned().unwrap_or_default()));
    }
}

fn rules<'a>(old: &Shape<'a>, new: &Shape<'a>, changes: &mut Changes, left: &mut Vec<Pair<'a>>) {
    for (label, was, is) in both(&old.arms, &new.arms) {
        // The first arms narrow a value, and each further one widens it.
        let (action, name, breaking) = match (was, is) {
            (Some(was), Some(is)) => {
                left.push((vec![was.1.clone()], vec![is.1.clone()]));
                continue;
            }
            (Some((name, _)), None) => (Action::Removed, name, true),
            (None, Some((name, _))) => (Action::Added, name, old.arms.is_empty()),
            (None, None) => continue,
        };
        changes.add(Subject::Rule, action, name, &format!("alternative <{label}>"), breaking);
    }
    for (rule, was, is) in both(&old.rules, &new.rules) {
        let text = if rule.len() > 200 { format!("{rule:.200}...") } else { rule.clone() };
        match (was, is) {
            (Some(name), None) => changes.add(Subject::Rule, Action::Removed, name, &text, false),
            (None, Some(name)) => changes.add(Subject::Rule, Action::Added, name, &text, true),
            _ => {}
        }
    }
}
