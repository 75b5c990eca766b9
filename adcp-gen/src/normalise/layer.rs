//! A value's schemas as a flat list: everything that `$ref` and `allOf` apply to it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Normaliser, Result, keywords};
use crate::ReleaseError;
use crate::model::kinds;

/// How far unions may nest in one another with no object or list between them.
const MAX_NESTING: usize = 32;

/// One schema, and its place.
#[derive(Clone)]
pub(super) struct Layer<'a> {
    /// `file.json#/pointer`.
    pub path: String,
    pub schema: &'a Value,
    /// What a type defined here would be called.
    pub name: String,
    /// The member that this is the schema of, or of whose items.
    pub member: &'a str,
    /// Whether a `$ref` led here.
    pub referenced: bool,
}

/// A `oneOf` or an `anyOf`.
pub(super) struct Group<'a> {
    pub path: String,
    pub exclusive: bool,
    pub arms: Vec<Layer<'a>>,
}

impl<'a> Layer<'a> {
    /// The schema at `step` below this one, for the same value.
    pub fn below(&self, step: &str, schema: &'a Value) -> Layer<'a> {
        let path = format!("{}/{step}", self.path);
        Layer { path, schema, name: self.name.clone(), member: self.member, referenced: false }
    }

    pub fn list(&self, keyword: &str) -> &'a [Value] {
        self.schema.get(keyword).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    fn each(&self, keyword: &'static str) -> impl Iterator<Item = Layer<'a>> {
        let schemas = self.list(keyword).iter().enumerate();
        schemas.map(move |(index, schema)| self.below(&format!("{keyword}/{index}"), schema))
    }

    pub fn properties(&self) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
        let properties = self.schema.get("properties").and_then(Value::as_object);
        properties.into_iter().flatten().map(|(name, schema)| (name.as_str(), schema))
    }

    pub fn required(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.list("required").iter().filter_map(Value::as_str)
    }

    pub fn has(&self, keyword: &str) -> bool {
        self.schema.get(keyword).is_some()
    }

    /// The schema of a map's values, with its step.
    pub fn values(&self) -> Option<(String, &'a Value)> {
        let patterns = self.schema.get("patternProperties").and_then(Value::as_object);
        if let Some((pattern, schema)) = patterns.and_then(|all| all.iter().next()) {
            return Some((format!("patternProperties/{}", escape(pattern)), schema));
        }
        let rest = self.schema.get("additionalProperties").filter(|rest| rest.is_object())?;
        Some(("additionalProperties".into(), rest))
    }

    pub fn fault(&self, cause: impl std::fmt::Display) -> ReleaseError {
        ReleaseError::new(&self.path, cause)
    }
}

/// `key` as one step of a JSON Pointer.
pub(super) fn escape(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

/// Whether no value satisfies `schema`, which is how a schema bans a member.
pub(super) fn is_never(schema: &Value) -> bool {
    *schema == false
        || schema.get("not").and_then(Value::as_object).is_some_and(|not| not.is_empty())
}

/// The unions among `layers` that are not yet `settled`.
pub(super) fn groups<'a>(layers: &[Layer<'a>], settled: &[String]) -> Vec<Group<'a>> {
    let mut found = Vec::new();
    for layer in layers {
        for keyword in ["oneOf", "anyOf"].into_iter().filter(|keyword| layer.has(keyword)) {
            let path = format!("{}/{keyword}", layer.path);
            if !settled.contains(&path) {
                let arms = layer.each(keyword).collect();
                found.push(Group { path, exclusive: keyword == "oneOf", arms });
            }
        }
    }
    found
}

/// The one value that `layers` allow, if they say so.
pub(super) fn constant<'a>(layers: &[Layer<'a>]) -> Option<&'a Value> {
    layers.iter().find_map(|layer| layer.schema.get("const"))
}

impl<'a> Normaliser<'a> {
    /// The schema that a reference from `place` names.
    pub(super) fn follow(&self, reference: &str, place: &str) -> Result<Layer<'a>> {
        let schema = self.release.get(reference).ok_or_else(|| {
            ReleaseError::new(place, format!("the reference `{reference}` leads nowhere"))
        })?;
        let (file, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let name = self.names.at(file, pointer);
        Ok(Layer { path: format!("{file}#{pointer}"), schema, name, member: "", referenced: true })
    }

    /// `tops`, each followed by all that its `$ref` and `allOf` bring.
    pub(super) fn flatten(&self, tops: &[Layer<'a>]) -> Result<Vec<Layer<'a>>> {
        let mut layers: Vec<Layer<'a>> = Vec::new();
        let mut pending: Vec<_> = tops.iter().rev().cloned().collect();
        while let Some(layer) = pending.pop() {
            if layers.iter().any(|seen| seen.path == layer.path) {
                continue;
            }
            keywords::check(&layer)?;
            let parts: Vec<_> = layer.each("allOf").collect();
            pending.extend(parts.into_iter().rev());
            let reference = layer.schema.get("$ref").and_then(Value::as_str);
            if let Some(reference) = self.overrides.retyped(&layer.path).or(reference) {
                pending.push(self.follow(reference, &layer.path)?);
            }
            layers.push(layer);
        }
        Ok(layers)
    }

    /// The layers of one arm.
    pub(super) fn arm_layers(&self, arm: &Layer<'a>) -> Result<Vec<Layer<'a>>> {
        self.flatten(std::slice::from_ref(arm))
    }

    /// The JSON types that `layers` allow.
    pub(super) fn kinds(&self, layers: &[Layer<'a>], settled: &[String]) -> Result<u8> {
        self.kinds_within(layers, settled, MAX_NESTING)
    }

    fn kinds_within(&self, layers: &[Layer<'a>], settled: &[String], room: usize) -> Result<u8> {
        let mut allowed = kinds::ANY;
        for layer in layers {
            if room == 0 {
                return Err(layer.fault("a union is one of its own arms"));
            }
            allowed &= keywords::kinds(layer)?;
        }
        for group in groups(layers, settled) {
            let mut any = 0;
            for arm in &group.arms {
                any |= self.kinds_within(&self.arm_layers(arm)?, &[], room - 1)?;
            }
            allowed &= any;
        }
        if allowed == kinds::ANY {
            if layers.iter().any(|layer| layer.has("properties")) {
                allowed = kinds::OBJECT;
            } else if layers.iter().any(|layer| layer.has("items")) {
                allowed = kinds::ARRAY;
            }
        }
        Ok(allowed)
    }

    /// The names of the members that `layers` declare, in any arm.
    pub(super) fn members(&self, layers: &[Layer<'a>]) -> Result<BTreeSet<&'a str>> {
        let mut names = own_members(layers);
        for arm in groups(layers, &[]).iter().flat_map(|group| &group.arms) {
            names.extend(self.members(&self.arm_layers(arm)?)?);
        }
        Ok(names)
    }

    /// The schemas that `layers` give to the member `name`.
    pub(super) fn declarations(&self, layers: &[Layer<'a>], name: &'a str) -> Vec<Layer<'a>> {
        let declared = layers.iter().filter_map(|layer| {
            let schema = layer.schema.get("properties")?.get(name)?;
            let below = layer.below(&format!("properties/{}", escape(name)), schema);
            Some(Layer { name: self.names.member(&layer.name, name), member: name, ..below })
        });
        declared.collect()
    }
}

/// The names of the members that `layers` declare outside their unions.
pub(super) fn own_members<'a>(layers: &[Layer<'a>]) -> BTreeSet<&'a str> {
    let declared = layers.iter().flat_map(Layer::properties);
    declared.filter(|(_, schema)| !is_never(schema)).map(|(name, _)| name).collect()
}
