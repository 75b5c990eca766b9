//! A value's schemas as one, so that moving a rule behind a `$ref` or an `allOf` is no change.

use std::collections::{BTreeMap, BTreeSet};

use adcp_gen::Release;
use adcp_schemas::is_annotation;
use serde_json::{Map, Value};

/// A schema, and the name that a reader knows it by: its file, then a path such as `items[].id`.
#[derive(Clone)]
pub struct Place<'a> {
    pub name: String,
    pub schema: &'a Value,
}

impl<'a> Place<'a> {
    pub fn at(release: &'a Release, reference: &str) -> Option<Place<'a>> {
        let reference = reference.trim_start_matches("/schemas/");
        let name = reference.replace("#/definitions/", " ").replace("#/$defs/", " ");
        let name = name.replace("#/properties/", " ").replace("/properties/", ".");
        Some(Place { name, schema: release.get(reference)? })
    }

    pub fn member_name(&self, key: &str) -> String {
        format!("{}{}{key}", self.name, if self.name.contains(' ') { '.' } else { ' ' })
    }

    fn member(&self, key: &str, schema: &'a Value) -> Place<'a> {
        Place { name: self.member_name(key), schema }
    }
}

/// What the schemas say, each fact with the name of the schema that says it.
#[derive(Default)]
pub struct Shape<'a> {
    /// Keywords that hold no schema, such as `type`, `enum` and `maximum`.
    pub facts: BTreeMap<&'a str, (String, &'a Value)>,
    pub required: BTreeMap<&'a str, String>,
    pub members: BTreeMap<&'a str, Vec<Place<'a>>>,
    /// The schemas of array items, of unnamed members, and of members' names.
    pub inner: BTreeMap<String, Vec<Place<'a>>>,
    /// The arms of unions, by what tells them apart, each with its union's name.
    pub arms: BTreeMap<String, (String, Place<'a>)>,
    /// Conditionals and the like, as text.
    pub rules: BTreeMap<String, String>,
}

impl<'a> Shape<'a> {
    pub fn of(release: &'a Release, places: &[Place<'a>]) -> Shape<'a> {
        let (mut shape, mut seen) = (Shape::default(), BTreeSet::new());
        let mut left: Vec<_> = places.iter().rev().cloned().collect();
        while let Some(place) = left.pop() {
            if !seen.insert(std::ptr::from_ref(place.schema)) {
                continue;
            }
            if place.schema == false {
                shape.rules.insert("no value is allowed".into(), place.name.clone());
            }
            for (keyword, value) in place.schema.as_object().into_iter().flatten() {
                match (keyword.as_str(), value) {
                    ("$ref", Value::String(target)) => left.extend(Place::at(release, target)),
                    ("allOf", Value::Array(parts)) => {
                        let part = |schema| Place { name: place.name.clone(), schema };
                        left.extend(parts.iter().rev().map(part));
                    }
                    ("anyOf" | "oneOf", Value::Array(arms))
                        if let Some(schema) = beside_null(arms) =>
                    {
                        shape.facts.insert("nullable", (place.name.clone(), &Value::Bool(true)));
                        left.push(Place { name: place.name.clone(), schema });
                    }
                    (keyword, value) => shape.take(release, &place, keyword, value),
                }
            }
        }
        shape
    }

    fn take(
        &mut self,
        release: &'a Release,
        place: &Place<'a>,
        keyword: &'a str,
        value: &'a Value,
    ) {
        let owner = || place.name.clone();
        let mut inner = |step: String, schema| {
            let name = if step == "[]" { owner() + &step } else { place.member_name(&step) };
            self.inner.entry(step).or_default().push(Place { name, schema });
        };
        match (keyword, value) {
            ("definitions" | "$defs" | "then" | "else", _) => {}
            ("additionalProperties", Value::Bool(true)) => {}
            ("items", Value::Object(_)) => inner("[]".into(), value),
            ("additionalProperties", Value::Object(_)) => inner("*".into(), value),
            ("propertyNames", _) => inner("(name)".into(), value),
            ("patternProperties", Value::Object(patterns)) => {
                patterns.iter().for_each(|(pattern, schema)| inner(format!("/{pattern}/"), schema));
            }
            ("properties", Value::Object(members)) => {
                for (key, schema) in members {
                    self.members.entry(key).or_default().push(place.member(key, schema));
                }
            }
            ("required", Value::Array(keys)) => {
                for key in keys.iter().filter_map(Value::as_str) {
                    self.required.entry(key).or_insert_with(|| place.member_name(key));
                }
            }
            ("oneOf" | "anyOf", Value::Array(arms)) => {
                for schema in arms {
                    let mut label = label(release, schema);
                    while self.arms.contains_key(&label) {
                        label.push('\'');
                    }
                    self.arms.insert(
                        label.clone(),
                        (owner(), place.member(&format!("<{label}>"), schema)),
                    );
                }
            }
            ("if" | "not" | "dependencies" | "contains", _) => {
                let keywords =
                    if keyword == "if" { &["if", "then", "else"][..] } else { &[keyword] };
                let parts = keywords
                    .iter()
                    .filter_map(|key| Some(((*key).into(), place.schema.get(key)?.clone())));
                let mut rule = Value::Object(parts.collect::<Map<_, _>>());
                rule.sort_all_objects();
                self.rules.insert(rule.to_string(), owner());
            }
            _ if is_annotation(keyword) && !matches!(keyword, "deprecated" | "default") => {}
            _ if self.facts.contains_key(keyword) => {
                // A second limit of one sort narrows the first.
                if self.facts[keyword].1 != value {
                    self.rules.insert(format!("{keyword} {value}"), owner());
                }
            }
            _ => _ = self.facts.insert(keyword, (owner(), value)),
        }
    }
}

/// The other arm of a union of two, if one is `null`.
fn beside_null(arms: &[Value]) -> Option<&Value> {
    match arms {
        [null, other] | [other, null] if null["type"] == "null" => Some(other),
        _ => None,
    }
}

/// What tells an arm from its siblings: its tag, else its file, its required members or its type.
fn label(release: &Release, arm: &Value) -> String {
    let target = arm["$ref"].as_str().and_then(|target| Place::at(release, target));
    let schema = target.as_ref().map_or(arm, |target| target.schema);
    let members = schema["properties"].as_object().into_iter().flatten();
    let tags = members.filter_map(|(key, member)| Some(format!("{key}={}", member.get("const")?)));
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let plain = ["const", "format", "type"].into_iter().find_map(|keyword| schema.get(keyword));
    (tags.min())
        .or(target.map(|target| target.name))
        .or_else(|| required.take(1).map(|first| format!("with {first}")).next())
        .unwrap_or_else(|| plain.map_or("other".to_owned(), Value::to_string))
        .replace('"', "")
}
