//! Shortens a schema for a model's context.
//!
//! Every value starts as its bare type. The values that a caller needs most are then spelt out, one
//! level at a time, for as long as the result fits.

use std::collections::BTreeMap;

use adcp_types::json::push_pointer;
use serde_json::{Map, Value, json};

use super::SchemaError;
use super::library::{Library, Place};

type Result<T> = std::result::Result<T, SchemaError>;

/// The keywords that are copied when a value is spelt out.
const COPIED: &[&str] =
    &["enum", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "maxItems"];
/// A longer pattern costs more than it tells.
const SHORT_PATTERN: usize = 32;
/// How much later than its parent a member is spelt out, if it is required and if it is not.
const REQUIRED: usize = 1;
const OPTIONAL: usize = 3;

/// A value that is still its bare type: how long it can wait, where it is, and its schemas.
type Pending = (usize, String, Vec<Place>);

/// Says whether to leave out the optional field at a pointer without indexes.
pub(super) type Omit<'a> = &'a dyn Fn(&str) -> bool;

pub(super) fn outline(
    library: &Library,
    root: Place,
    bytes: usize,
    omit: Omit<'_>,
) -> Result<Value> {
    let mut whole = json!({});
    let (mut size, mut queued) = (2, 0);
    let mut queue = BTreeMap::from([((0, 0, queued), (String::new(), vec![root]))]);
    while let Some(((wait, turn, _), (pointer, places))) = queue.pop_first() {
        let is_root = pointer.is_empty();
        let object = field_pointer(&pointer);
        let omit = |name: &str| omit(&format!("{object}/{name}"));
        let (level, inner) = spell_out(library, &places, is_root, &omit)?;
        let Some(bare) = whole.pointer_mut(&pointer) else { continue };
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
    whole["type"] = "object".into();
    Ok(whole)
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

/// A value's type and format, or its constant.
fn bare(parts: &[Place]) -> Map<String, Value> {
    let found = ["const", "type"].into_iter().find_map(|key| Some((key, first(parts, key)?)));
    let facts = found.into_iter().chain(first(parts, "format").map(|format| ("format", format)));
    facts.map(|(keyword, value)| (keyword.to_owned(), value.clone())).collect()
}

fn spell_out(
    library: &Library,
    places: &[Place],
    is_root: bool,
    omit: Omit<'_>,
) -> Result<(Value, Vec<Pending>)> {
    let parts = library.parts(places)?;
    let (mut level, mut inner) = (bare(&parts), Vec::new());
    let mut later = |wait, step: String, places: Vec<Place>| {
        let value = Value::Object(bare(&library.parts(&places)?));
        inner.push((wait, step, places));
        Ok::<_, SchemaError>(value)
    };
    if level.contains_key("const") {
        return Ok((level.into(), Vec::new()));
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
        let mut step = "/properties".to_owned();
        push_pointer(&mut step, name);
        properties.insert(name.to_owned(), later(wait, step, places)?);
    }
    let listed = parts.iter().filter(|part| part.value()["items"].is_object());
    let items: Vec<_> = listed.map(|part| part.at("items")).collect();
    if !items.is_empty() {
        level.insert("items".into(), later(0, "/items".into(), items)?);
    }

    let arms = shaped_arms(&parts)?;
    if is_root {
        // Model providers refuse a union at the top, so its members are only named.
        for part in library.parts(&arms)? {
            for (name, _) in part.named("properties")? {
                if !omit(name) {
                    properties.entry(name).or_insert_with(|| json!({}));
                }
            }
        }
    } else if !arms.is_empty() {
        let wait = if properties.is_empty() { 0 } else { OPTIONAL };
        let arms = arms.into_iter().enumerate();
        let arms = arms.map(|(index, arm)| later(wait, format!("/anyOf/{index}"), vec![arm]));
        level.insert("anyOf".into(), arms.collect::<Result<_>>()?);
    }
    if !properties.is_empty() || is_root {
        level.insert("properties".into(), properties.into());
    }
    if !required.is_empty() {
        level.insert("required".into(), required.into());
    }
    Ok((level.into(), inner))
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
