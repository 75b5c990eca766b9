//! Shortens a schema for a model's context.
//!
//! Every value starts as its bare type. The values that a caller needs most are then spelt out, one
//! level at a time, for as long as the result fits.
//!
//! It keeps to what every model host takes: each value has one `type` or else only an `anyOf`, each array has
//! `items`, each `enum` is of strings, and each `required` name has a property.

use std::collections::{BTreeMap, BTreeSet};

use adcp_types::json::push_pointer;
use serde_json::{Map, Value, json};

use super::SchemaError;
use super::library::{Library, Place};

type Result<T> = std::result::Result<T, SchemaError>;

/// The keywords that are copied when a value is spelt out.
const COPIED: &[&str] = &["minimum", "maximum", "maxItems"];
/// A longer pattern costs more than it tells.
const SHORT_PATTERN: usize = 32;
/// How much later than its parent a member is spelt out, if it is required and if it is not.
const REQUIRED: usize = 1;
const OPTIONAL: usize = 3;

/// How many unions deep the types of a value are looked for.
const UNION_DEPTH: usize = 4;

/// A value that is still its bare type: how long it can wait, where it is, and its schemas.
type Pending = (usize, String, Vec<Place>);

/// Says whether to leave out the optional field at a pointer without indexes.
pub(super) type Omit<'a> = &'a dyn Fn(&str) -> bool;

pub(super) fn outline(
    library: &Library,
    root: Place,
    bytes: usize,
    omit: Omit<'_>,
    meanings: &[(&str, &str)],
) -> Result<Value> {
    let mut whole = json!({});
    let (mut size, mut queued) = (2, 0);
    let mut queue = BTreeMap::from([((0, 0, queued), (String::new(), vec![root]))]);
    while let Some(((wait, turn, _), (pointer, places))) = queue.pop_first() {
        let is_root = pointer.is_empty();
        let object = field_pointer(&pointer);
        let omit = |name: &str| omit(&format!("{object}/{name}"));
        let depth = pointer.matches('/').count();
        let (mut level, inner) = spell_out(library, &places, depth, &omit)?;
        let Some(bare) = whole.pointer_mut(&pointer) else { continue };
        for (name, meaning) in meanings.iter().filter(|_| is_root) {
            if let Some(field) = level["properties"].get_mut(name) {
                described(field)["description"] = (*meaning).into();
            }
        }
        if let Some(meaning) = described(bare).get("description") {
            described(&mut level)["description"] = meaning.clone();
        }
        let grown = size + level.to_string().len() - bare.to_string().len();
        if grown <= bytes || is_root {
            (*bare, size) = (level, grown);
            for (later, step, places) in inner {
                queued += 1;
                // Items and arms are part of their parent, and keep its turn.
                let turn = if later == 0 { turn } else { queued };
                queue.insert((wait + later, turn, queued), (format!("{pointer}{step}"), places));
            }
        } else if size + 16 > bytes {
            break;
        }
    }
    Ok(whole)
}

/// Where a value has its description. Some hosts take nothing beside an `anyOf`, so a choice has it in its first arm.
fn described(value: &mut Value) -> &mut Value {
    match value.get("anyOf") {
        Some(_) => described(&mut value["anyOf"][0]),
        None => value,
    }
}

/// The pointer, without indexes, of the field that a place in an outline describes.
fn field_pointer(place: &str) -> String {
    let (mut pointer, mut steps) = (String::new(), place.split('/'));
    while steps.any(|step| step == "properties") {
        pointer.extend(["/", steps.next().unwrap_or_default()]);
    }
    pointer
}

fn first<'a>(parts: &'a [Place], keyword: &str) -> Option<&'a Value> {
    parts.iter().find_map(|part| part.value().get(keyword))
}

/// The JSON types that a value may have, in the order of its schemas. There are none if it may be anything.
fn types(library: &Library, parts: &[Place], depth: usize) -> Result<Vec<String>> {
    let of_value = |value: &Value| match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    let mut found = Vec::new();
    if let Some(named) = first(parts, "type") {
        found.extend(many(named).filter_map(Value::as_str).map(str::to_owned));
    } else if let Some(values) = first(parts, "enum").or(first(parts, "const")) {
        found.extend(many(values).map(|own| of_value(own).to_owned()));
    } else if first(parts, "properties").is_some() {
        found.push("object".to_owned());
    } else if depth > 0 {
        for arm in shaped_arms(parts)? {
            match types(library, &library.parts(&[arm])?, depth - 1)? {
                own if own.is_empty() => return Ok(own),
                own => found.extend(own),
            }
        }
    }
    let mut seen = BTreeSet::new();
    found.retain(|own| seen.insert(own.clone()));
    Ok(found)
}

fn many(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter()
}

fn item_places(parts: &[Place]) -> Vec<Place> {
    let listed = parts.iter().filter(|part| part.value()["items"].is_object());
    listed.map(|part| part.at("items")).collect()
}

/// A value of one type, with its constant or its format, or the bare type of its items.
fn typed(library: &Library, parts: &[Place], name: &str) -> Result<Map<String, Value>> {
    let mut level = Map::from_iter([("type".to_owned(), name.into())]);
    if name == "array" {
        level.insert("items".into(), bare(library, &library.parts(&item_places(parts))?)?);
    } else if name == "string" {
        let only = first(parts, "const").map(|own| ("enum".to_owned(), json!([own])));
        let format = first(parts, "format").filter(|own| *own == "date-time");
        level.extend(only.into_iter().chain(format.map(|own| ("format".to_owned(), own.clone()))));
    }
    Ok(level)
}

/// A value's type, or the choice of its types.
fn bare(library: &Library, parts: &[Place]) -> Result<Value> {
    any_of(library, parts, types(library, parts, UNION_DEPTH)?)
}

fn any_of(library: &Library, parts: &[Place], mut names: Vec<String>) -> Result<Value> {
    if names.is_empty() {
        let scalars =
            ["string", "number", "boolean", "object", "null"].map(|own| json!({ "type": own }));
        let list = json!({ "type": "array", "items": { "anyOf": scalars } });
        return Ok(json!({ "anyOf": Vec::from_iter(scalars.into_iter().chain([list])) }));
    } else if names.iter().any(|own| own == "number") {
        names.retain(|own| own != "integer");
    }
    let each = names.iter().map(|name| typed(library, parts, name).map(Value::Object));
    let mut each = each.collect::<Result<Vec<_>>>()?;
    Ok(if each.len() == 1 { each.remove(0) } else { json!({ "anyOf": each }) })
}

/// One level of a value whose pointer in the outline has `depth` steps.
fn spell_out(
    library: &Library,
    places: &[Place],
    depth: usize,
    omit: Omit<'_>,
) -> Result<(Value, Vec<Pending>)> {
    let parts = library.parts(places)?;
    let mut inner = Vec::new();
    let mut later = |wait, step: String, places: Vec<Place>| {
        let value = bare(library, &library.parts(&places)?)?;
        inner.push((wait, step, places));
        Ok::<_, SchemaError>(value)
    };
    let (arms, mut names) = (shaped_arms(&parts)?, types(library, &parts, 0)?);
    // A top-level choice within one type is given as that type, so that it can have a description.
    let (is_root, of_arms) = (depth == 0, types(library, &parts, UNION_DEPTH)?);
    if depth == 2 && of_arms.len() == 1 {
        names = of_arms;
    } else if !is_root && !arms.is_empty() && first(&parts, "properties").is_none() {
        let arms = arms.into_iter().enumerate();
        let arms = arms.map(|(index, arm)| later(0, format!("/anyOf/{index}"), vec![arm]));
        let arms = arms.collect::<Result<Vec<_>>>()?;
        return Ok((json!({ "anyOf": arms }), inner));
    }
    let is_nullable = names.len() == 2 && names.contains(&"null".to_owned());
    names.retain(|own| !is_nullable || own != "null");
    let (mut level, prefix) = match &names[..] {
        _ if is_root => (typed(library, &parts, "object")?, ""),
        [only] => (typed(library, &parts, only)?, if is_nullable { "/anyOf/0" } else { "" }),
        _ => return Ok((bare(library, &parts)?, Vec::new())),
    };
    if let Some(values) = first(&parts, "enum").filter(|_| level["type"] == "string") {
        level
            .entry("enum")
            .or_insert(many(values).filter(|own| own.is_string()).cloned().collect());
    }
    for keyword in COPIED {
        level.extend(first(&parts, keyword).map(|value| (keyword.to_string(), value.clone())));
    }
    if let Some(pattern) = first(&parts, "pattern").and_then(Value::as_str)
        && pattern.len() <= SHORT_PATTERN
    {
        level.insert("pattern".into(), pattern.into());
    }

    let (mut required, mut members) = (Vec::new(), Vec::<(&str, Vec<Place>)>::new());
    for part in &parts {
        for name in part.names("required")? {
            if !required.contains(&name) {
                required.push(name);
            }
        }
        for (name, place) in part.named("properties")? {
            match members.iter_mut().find(|(known, _)| *known == name) {
                Some((_, places)) => places.push(place),
                None => members.push((name, vec![place])),
            }
        }
    }
    members.retain(|(name, _)| required.contains(name) || !omit(name));
    let mut properties = Map::new();
    for (name, places) in members {
        // A request's lists, such as its packages, are its substance even where they are optional.
        let is_list = is_root && places.iter().any(|place| place.value()["type"] == "array");
        let wait = if is_list || required.contains(&name) { REQUIRED } else { OPTIONAL };
        let mut step = format!("{prefix}/properties");
        push_pointer(&mut step, name);
        properties.insert(name.to_owned(), later(wait, step, places)?);
    }
    let items = item_places(&parts);
    if !items.is_empty() && level.contains_key("items") {
        level.insert("items".into(), later(0, format!("{prefix}/items"), items)?);
    }

    // Hosts refuse a union at the top or beside other keywords, so a member of several arms only gets its types.
    let mut of_arms = BTreeMap::<String, Vec<Place>>::new();
    for part in library.parts(&arms)? {
        for (name, place) in part.named("properties")? {
            if !omit(name) && !properties.contains_key(name) {
                of_arms.entry(name.to_owned()).or_default().push(place);
            }
        }
    }
    for (name, places) in of_arms {
        if depth == 2 && places.len() == 1 {
            let mut step = format!("{prefix}/properties");
            push_pointer(&mut step, &name);
            properties.insert(name, later(REQUIRED, step, places)?);
            continue;
        }
        let each =
            places.into_iter().map(|own| types(library, &library.parts(&[own])?, UNION_DEPTH));
        let each = each.collect::<Result<Vec<_>>>()?;
        let is_free = each.iter().any(Vec::is_empty);
        let names = BTreeSet::from_iter(each.into_iter().flatten().filter(|_| !is_free));
        properties.insert(name, any_of(library, &[], names.into_iter().collect())?);
    }
    required.retain(|name| properties.contains_key(*name));
    if level["type"] == "object" && (!properties.is_empty() || is_root) {
        level.insert("properties".into(), properties.into());
        level.extend((!required.is_empty()).then(|| ("required".into(), required.into())));
    }
    let level = Value::Object(level);
    let or_null = |level| json!({ "anyOf": [level, { "type": "null" }] });
    Ok((if prefix.is_empty() { level } else { or_null(level) }, inner))
}

/// The arms of the first union that gives shapes, and not just rules on which members are there.
fn shaped_arms(parts: &[Place]) -> Result<Vec<Place>> {
    let shaped = |arm: &Place| {
        let shapes = ["$ref", "allOf", "const", "enum", "properties", "type"];
        shapes.iter().any(|keyword| arm.value().get(keyword).is_some())
    };
    for part in parts {
        for keyword in ["oneOf", "anyOf"] {
            let arms = part.list(keyword)?;
            if arms.iter().any(shaped) {
                return Ok(arms);
            }
        }
    }
    Ok(Vec::new())
}
