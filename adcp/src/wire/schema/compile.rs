//! Turns the schemas that apply to one value into a [`Rule`].

use std::collections::{BTreeMap, HashSet};

use adcp_schemas::is_annotation;
use adcp_types::json::{Kind, fingerprint};
use serde_json::Value;

use super::SchemaError;
use super::library::{Library, Place};
use super::limit::{Kinds, Limit};
use super::logic::{Key, Tag, Test, Union};
use super::rule::{Clause, Field, Items, Lazy, Members, Others, Rule, Run};
use super::table::Table;

type Result<T> = std::result::Result<T, SchemaError>;

/// The keywords that a [`Test`] can stand for.
const TESTS: &[&str] = &[
    "allOf",
    "anyOf",
    "dependencies",
    "else",
    "if",
    "not",
    "oneOf",
    "properties",
    "required",
    "then",
];
/// The other keywords that are not a [`Limit`].
const STRUCTURE: &[&str] = &[
    "$defs",
    "additionalItems",
    "additionalProperties",
    "contains",
    "contentEncoding",
    "contentMediaType",
    "definitions",
    "items",
    "patternProperties",
    "propertyNames",
    "type",
];
/// A branch that names more members than this gets a rule of its own.
const FEW_MEMBERS: usize = 4;

pub(super) fn compile(library: &Library, parts: &[Place]) -> Result<Rule> {
    let mut compiler = Compiler { library, asked: Vec::new() };
    let (mut kinds, mut limits, mut tests) = (Kinds::ALL, Vec::new(), Vec::new());
    for part in parts {
        kinds.0 &= own_limits(library, part, &mut limits)?.0;
        for name in part.names("required")? {
            if !compiler.asked.iter().any(|asked| asked == name) {
                tests.push(Test::Has(compiler.key(name)));
            }
        }
    }
    let required_clauses = tests.len().min(64);
    let required = (0..required_clauses).fold(0, |bits, index| bits | bit(index));
    for part in parts {
        compiler.logic(part, &mut tests)?;
    }
    let (members, items) = (compiler.members(parts)?, items(parts)?);

    let mut looked_into = limits.iter().fold(0, |all, limit| all | limit.kinds().0);
    looked_into |= members.as_ref().map_or(0, |_| Kinds::of(Kind::Object).0);
    looked_into |= items.as_ref().map_or(0, |_| Kinds::of(Kind::Array).0);
    let looked_into = if tests.len() > required_clauses { Kinds::ALL } else { Kinds(looked_into) };
    let clause = |test: Test| Clause { wakes_on: test.settled_without(true), test };
    let clauses = tests.into_iter().map(clause).collect();
    Ok(Rule { kinds, looked_into, limits, members, items, required, required_clauses, clauses })
}

/// Adds the limits that `part` sets itself, and returns the kinds that it allows.
fn own_limits(library: &Library, part: &Place, limits: &mut Vec<Limit>) -> Result<Kinds> {
    let keywords = match part.value() {
        Value::Object(keywords) => keywords,
        Value::Bool(allowed) => return Ok(if *allowed { Kinds::ALL } else { Kinds::NONE }),
        _ => return Err(part.error("a schema must be an object or a boolean")),
    };
    for (keyword, value) in keywords {
        let name = keyword.as_str();
        match Limit::read(library, part, keyword, value)? {
            Some(limit) => limits.push(limit),
            None if TESTS.contains(&name) || STRUCTURE.contains(&name) || is_annotation(name) => {}
            None if name == "uniqueItems" && value == false => {}
            None => return Err(part.error(format_args!("the keyword `{name}` is not supported"))),
        }
    }
    let names = match keywords.get("type") {
        None => return Ok(Kinds::ALL),
        Some(Value::String(name)) => vec![name.as_str()],
        Some(_) => part.names("type")?,
    };
    if names.contains(&"integer") && !names.contains(&"number") {
        limits.push(Limit::Integer);
    }
    names.into_iter().try_fold(Kinds::NONE, |all, name| {
        let name = if name == "integer" { "number" } else { name };
        let (_, kind) = (Kinds::NAMED.iter().find(|(known, _)| *known == name))
            .ok_or_else(|| part.error(format_args!("`{name}` is not a type")))?;
        Ok(Kinds(all.0 | Kinds::of(*kind).0))
    })
}

fn bit(index: usize) -> u64 {
    1_u64.checked_shl(index as u32).unwrap_or(0)
}

/// The schema at `keyword` of `part`, unless it is absent or allows everything.
fn inner(part: &Place, keyword: &str) -> Option<Place> {
    part.value().get(keyword).filter(|schema| *schema != true).map(|_| part.at(keyword))
}

fn items(parts: &[Place]) -> Result<Option<Items>> {
    let mut each = Vec::new();
    for part in parts {
        each.push(match part.value().get("items") {
            Some(Value::Array(_)) => (part.list("items")?, inner(part, "additionalItems")),
            _ => (Vec::new(), inner(part, "items")),
        });
    }
    let at = |index: usize| {
        let places = each.iter().filter_map(|(first, rest)| first.get(index).or(rest.as_ref()));
        Lazy::new(places.cloned().collect::<Vec<_>>())
    };
    let listed = each.iter().map(|(first, _)| first.len()).max().unwrap_or(0);
    let contains = parts.iter().filter(|part| part.value().get("contains").is_some());
    let contains: Vec<_> = contains.map(|part| Lazy::new([part.at("contains")])).collect();
    let items = Items { first: (0..listed).map(at).collect(), rest: at(listed), contains };
    let idle = listed == 0 && items.rest.places.is_empty() && items.contains.is_empty();
    Ok((!idle).then_some(items))
}

struct Compiler<'a> {
    library: &'a Library,
    /// The members that tests ask about, in the order of their bits.
    asked: Vec<String>,
}

impl Compiler<'_> {
    fn key(&mut self, name: &str) -> Key {
        let index = self.asked.iter().position(|asked| asked == name).unwrap_or_else(|| {
            self.asked.push(name.to_owned());
            self.asked.len() - 1
        });
        Key { name: name.into(), print: fingerprint(name.as_bytes()), bit: bit(index) }
    }

    /// Adds the tests of `part` that `allOf`, `required` and `properties` do not give.
    fn logic(&mut self, part: &Place, tests: &mut Vec<Test>) -> Result<()> {
        let has = |keyword| part.value().get(keyword).is_some();
        if has("not") {
            tests.push(Test::Not(Box::new(self.test(part.at("not"))?)));
        }
        if has("if") {
            let mut branch = |keyword| match inner(part, keyword) {
                Some(place) => self.test(place),
                None => Ok(Test::All(Vec::new())),
            };
            tests.push(Test::If(Box::new([branch("if")?, branch("then")?, branch("else")?])));
        }
        for (name, place) in part.named("dependencies")? {
            let test = if place.value().is_array() {
                let list = part.at("dependencies");
                Test::All(list.names(name)?.iter().map(|name| Test::Has(self.key(name))).collect())
            } else {
                self.test(place)?
            };
            tests.push(Test::Depends(self.key(name), Box::new(test)));
        }
        for (keyword, exclusive) in [("anyOf", false), ("oneOf", true)] {
            if has(keyword) {
                let places = part.list(keyword)?;
                let tag = self.tag(&places)?;
                let arms = places.into_iter().map(|arm| self.test(arm)).collect::<Result<_>>()?;
                tests.push(Test::Union(Box::new(Union { exclusive, arms, tag })));
            }
        }
        Ok(())
    }

    fn test(&mut self, place: Place) -> Result<Test> {
        let simple = place.value().as_object().is_some_and(|keywords| {
            keywords.keys().all(|name| TESTS.contains(&name.as_str()) || is_annotation(name))
        });
        let members = place.named("properties")?;
        if !simple || members.len() > FEW_MEMBERS {
            return Ok(Test::Rule(Lazy::new([place.clone()])));
        }
        let mut tests = Vec::new();
        for name in place.names("required")? {
            tests.push(Test::Has(self.key(name)));
        }
        for (name, member) in members {
            tests.push(Test::Member(self.key(name), Lazy::new([member])));
        }
        for part in place.list("allOf")? {
            tests.push(self.test(part)?);
        }
        self.logic(&place, &mut tests)?;
        Ok(if tests.len() == 1 { tests.remove(0) } else { Test::All(tests) })
    }

    /// The member that the most arms hold to fixed strings, if two or more do.
    fn tag(&mut self, arms: &[Place]) -> Result<Option<Tag>> {
        let mut pinned: BTreeMap<String, BTreeMap<usize, Vec<String>>> = BTreeMap::new();
        for (index, arm) in arms.iter().enumerate() {
            for part in self.library.parts(std::slice::from_ref(arm))? {
                for (name, member) in part.value()["properties"].as_object().into_iter().flatten() {
                    if let Some(values) = fixed_strings(member) {
                        pinned.entry(name.clone()).or_default().insert(index, values);
                    }
                }
            }
        }
        let worth = |by_arm: &BTreeMap<usize, Vec<String>>| {
            let distinct: HashSet<_> = by_arm.values().collect();
            (distinct.len(), std::cmp::Reverse(by_arm.values().map(Vec::len).sum::<usize>()))
        };
        let best = pinned.into_iter().max_by_key(|(_, by_arm)| worth(by_arm));
        let Some((name, by_arm)) = best.filter(|(_, by_arm)| worth(by_arm).0 > 1) else {
            return Ok(None);
        };
        let mut by_value: Vec<(&str, Vec<usize>)> = Vec::new();
        for (index, value) in by_arm.iter().flat_map(|(i, all)| all.iter().map(move |v| (*i, v))) {
            match by_value.iter_mut().find(|(known, _)| known == value) {
                Some((_, arms)) if arms.contains(&index) => {}
                Some((_, arms)) => arms.push(index),
                None => by_value.push((value, vec![index])),
            }
        }
        let open = (0..arms.len()).filter(|index| !by_arm.contains_key(index)).collect();
        Ok(Some(Tag { key: self.key(&name), arms: Table::new(by_value), open }))
    }

    fn members(&self, parts: &[Place]) -> Result<Option<Members>> {
        let mut names: Vec<&str> = Vec::new();
        let mut each = Vec::new();
        for part in parts {
            let mut patterns = Vec::new();
            for (source, place) in part.named("patternProperties")? {
                patterns.push((self.library.pattern(source, part)?, Lazy::new([place])));
            }
            let rest = inner(part, "additionalProperties").map(|place| Lazy::new([place]));
            let own = part.named("properties")?;
            names.extend(own.iter().map(|(name, _)| name));
            each.push((BTreeMap::from_iter(own), Others { patterns, rest }));
        }
        names.extend(self.asked.iter().map(String::as_str));
        let mut seen = HashSet::new();
        names.retain(|name| seen.insert(*name));

        let field = |name: &str| {
            let mut places = Vec::new();
            for (own, others) in &each {
                let rules: Vec<_> = match own.get(name) {
                    Some(_) => others.matching(name).collect(),
                    None => others.rules(name).collect(),
                };
                let shared = rules.iter().flat_map(|rule| &rule.places);
                places.extend(own.get(name).into_iter().chain(shared).cloned());
            }
            let bit = self.asked.iter().position(|asked| asked == name).map_or(0, bit);
            Field { bit, rule: Lazy::new(places) }
        };
        let fields = Table::new(names.iter().map(|name| (*name, field(name))));
        let mut others: Vec<_> = each.into_iter().map(|(_, others)| others).collect();
        others.retain(|others| others.rest.is_some() || !others.patterns.is_empty());
        let spelling: Vec<_> =
            parts.iter().filter_map(|part| inner(part, "propertyNames")).collect();
        let idle = names.is_empty() && others.is_empty() && spelling.is_empty();
        let names = (!spelling.is_empty()).then(|| Lazy::new(spelling));
        Ok((!idle).then_some(Members { fields, others, names }))
    }
}

/// The strings that `schema` allows, if it lists them and allows nothing else.
fn fixed_strings(schema: &Value) -> Option<Vec<String>> {
    let values = match (schema.get("$ref"), schema.get("const")) {
        (Some(_), _) => return None,
        (None, Some(value)) => std::slice::from_ref(value),
        (None, None) => schema.get("enum")?.as_array()?,
    };
    values.iter().map(|value| value.as_str().map(str::to_owned)).collect()
}

/// Compiles every rule that `rule` leads to.
pub(super) fn reach_all(library: &Library, rule: &Rule) -> Result<()> {
    let mut run = Run::new(library);
    let (mut seen, mut left) = (HashSet::new(), vec![rule]);
    while let Some(rule) = left.pop() {
        if !seen.insert(std::ptr::from_ref(rule)) {
            continue;
        }
        let mut next: Vec<&Lazy> = Vec::new();
        if let Some(Members { fields, others, names }) = &rule.members {
            next.extend(fields.iter().map(|(_, field)| &field.rule).chain(names));
            for Others { patterns, rest } in others {
                next.extend(patterns.iter().map(|(_, rule)| rule).chain(rest));
            }
        }
        if let Some(Items { first, rest, contains }) = &rule.items {
            next.extend(first.iter().chain([rest]).chain(contains));
        }
        let mut tests: Vec<&Test> = rule.clauses.iter().map(|clause| &clause.test).collect();
        while let Some(test) = tests.pop() {
            tests.extend(test.inner());
            if let Test::Rule(rule) | Test::Member(_, rule) = test {
                next.push(rule);
            }
        }
        left.extend(next.into_iter().filter_map(|rule| rule.get(&mut run)));
    }
    run.broken.map_or(Ok(()), Err)
}
