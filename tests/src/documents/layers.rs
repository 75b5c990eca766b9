//! The schemas that apply to one value.

use adcp::types::json::push_pointer;
use fastrand::Rng;
use serde_json::Value;

use super::Documents;

/// A schema, and its `file.json#/pointer`.
#[derive(Clone)]
pub(super) struct Place<'a> {
    pub path: String,
    pub schema: &'a Value,
}

impl<'a> Place<'a> {
    pub fn below(&self, steps: &[&str]) -> Option<Place<'a>> {
        let mut pointer = String::new();
        steps.iter().for_each(|step| push_pointer(&mut pointer, step));
        Some(Place { schema: self.schema.pointer(&pointer)?, path: self.path.clone() + &pointer })
    }

    fn each(&self, keyword: &str) -> Vec<Place<'a>> {
        (0..).map_while(|index: usize| self.below(&[keyword, &index.to_string()])).collect()
    }

    pub fn is_arm(&self) -> bool {
        self.path.trim_end_matches(char::is_numeric).ends_with("/anyOf/")
    }

    pub fn member_pattern(&self) -> Option<&'a str> {
        self.schema["patternProperties"].as_object()?.keys().next().map(String::as_str)
    }

    /// Whether this schema rules the member out, whatever else is there.
    fn bans(&self, name: &str) -> bool {
        let not = &self.schema["not"];
        let cases = not["anyOf"].as_array().map_or(std::slice::from_ref(not), Vec::as_slice);
        let alone =
            |case: &Value| case.get("properties").is_none() && names(&case["required"]).eq([name]);
        cases.iter().any(alone)
    }
}

fn names(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

impl Documents {
    pub(super) fn place(&self, reference: &str) -> Place<'_> {
        let (file, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let schema = self.sources.get(file).and_then(|file| file.pointer(pointer));
        let schema = schema.unwrap_or_else(|| panic!("{reference} is not in the release"));
        Place { path: format!("{file}#{pointer}"), schema }
    }

    /// `tops` with all that they refer to, one arm of each union, and at times a condition.
    pub(super) fn layers<'a>(
        &'a self,
        tops: &[Place<'a>],
        density: f64,
        rng: &mut Rng,
    ) -> Vec<Place<'a>> {
        let (mut layers, mut pending) = (Vec::<Place<'a>>::new(), tops.to_vec());
        let mut conditioned = rng.f64() > density;
        while let Some(layer) = pending.pop() {
            if layers.iter().any(|seen| seen.path == layer.path) {
                continue;
            }
            if let Some(reference) = layer.schema["$ref"].as_str() {
                let file = layer.path.split('#').next().unwrap_or_default();
                let target = adcp_schemas::resolve(file, reference);
                pending.push(self.place(&target.expect("a reference stays in its release")));
            }
            let mut parts = layer.each("allOf");
            rng.shuffle(&mut parts);
            pending.extend(parts);
            pending.extend(
                ["oneOf", "anyOf"].into_iter().filter_map(|union| rng.choice(layer.each(union))),
            );
            if !conditioned && let Some(condition) = layer.below(&["if"]) {
                conditioned = true;
                pending.extend([condition].into_iter().chain(layer.below(&["then"])));
            }
            layers.push(layer);
        }
        layers
    }

    /// The branches of the conditions in `layers` that `value` takes, and that are no layers yet.
    pub(super) fn branches<'a>(&self, layers: &[Place<'a>], value: &Value) -> Vec<Place<'a>> {
        let taken = layers.iter().filter_map(|layer| {
            let holds = self.accepts(&layer.below(&["if"])?.path, value);
            layer.below(&[if holds { "then" } else { "else" }])
        });
        taken.filter(|branch| layers.iter().all(|layer| layer.path != branch.path)).collect()
    }
}

/// One of the JSON types that `layers` allow.
pub(super) fn kind(layers: &[Place<'_>], rng: &mut Rng) -> Option<&'static str> {
    let mut kinds = vec!["object", "array", "string", "number", "integer", "boolean", "null"];
    let stated: Vec<_> = layers.iter().filter_map(|layer| layer.schema.get("type")).collect();
    for allowed in &stated {
        let has = |kind: &str| *allowed == kind || names(allowed).any(|name| name == kind);
        kinds.retain(|kind| has(kind) || (*kind == "integer" && has("number")));
    }
    let has = |keyword| layers.iter().any(|layer| layer.schema.get(keyword).is_some());
    let hints = [
        ("properties", "object"),
        ("required", "object"),
        ("items", "array"),
        ("pattern", "string"),
    ];
    let hinted = hints.into_iter().find(|(keyword, _)| stated.is_empty() && has(*keyword));
    hinted.map(|(_, kind)| kind).or_else(|| rng.choice(kinds))
}

pub(super) fn declared(layers: &[Place<'_>]) -> Vec<String> {
    let all = layers.iter().filter_map(|layer| layer.schema["properties"].as_object());
    all.flat_map(|members| members.keys().cloned()).collect()
}

/// The members that `layers` require of `object`.
pub(super) fn required(layers: &[Place<'_>], object: &Value) -> Vec<String> {
    let lists = layers.iter().flat_map(|layer| {
        let dependencies = layer.schema["dependencies"].as_object().into_iter().flatten();
        let active = dependencies.filter(|(name, _)| object.get(name).is_some());
        active.map(|(_, list)| list).chain([&layer.schema["required"]])
    });
    lists.flat_map(names).map(str::to_owned).collect()
}

/// The schemas of a member, or none if it is ruled out.
pub(super) fn member<'a>(layers: &[Place<'a>], name: &str) -> Option<Vec<Place<'a>>> {
    let schemas = layers.iter().filter_map(|layer| {
        let patterned = || layer.below(&["patternProperties", layer.member_pattern()?]);
        layer
            .below(&["properties", name])
            .or_else(patterned)
            .or_else(|| layer.below(&["additionalProperties"]))
    });
    let schemas: Vec<_> = schemas.filter(|place| *place.schema != true).collect();
    let banned = schemas.iter().any(|place| *place.schema == false)
        || layers.iter().any(|layer| layer.bans(name));
    (!banned).then_some(schemas)
}
