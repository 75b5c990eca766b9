//! The optional fields that the schemas define, and values for them.

use std::collections::HashMap;
use std::sync::LazyLock;

use adcp_tests::documents::Documents;
use parking_lot::Mutex;
use serde_json::{Value, json};

pub static RELEASE: LazyLock<Documents> = LazyLock::new(Documents::pinned);

/// How many random values are made for a field.
const SEEDS: u64 = 8;

/// The schema at `file.json#/pointer`.
fn at(place: &str) -> &'static Value {
    let (file, pointer) = place.split_once('#').unwrap_or((place, ""));
    RELEASE.sources()[file].pointer(pointer).unwrap_or(&Value::Null)
}

/// A schema and all that it includes, each with whether it applies to every value.
///
/// Of a union's arms, it has those that `value` fits, or all if it fits none.
fn layers(place: &str, value: &Value, always: bool) -> Vec<(String, bool)> {
    let place = if place.contains('#') { place.to_owned() } else { format!("{place}#") };
    let parts = |keyword: &str| -> Vec<String> {
        let count = at(&place)[keyword].as_array().map_or(0, Vec::len);
        (0..count).map(|index| format!("{place}/{keyword}/{index}")).collect()
    };
    let mut found = vec![(place.clone(), always)];
    let file = place.split('#').next().unwrap_or_default();
    let target = at(&place)["$ref"].as_str().and_then(|own| adcp_schemas::resolve(file, own));
    for part in target.into_iter().chain(parts("allOf")) {
        found.extend(layers(&part, value, always));
    }
    for mut arms in ["oneOf", "anyOf"].map(parts) {
        let fitting: Vec<_> =
            arms.iter().filter(|arm| RELEASE.accepts(arm, value)).cloned().collect();
        let is_only_arm = fitting.len() == 1;
        if !fitting.is_empty() {
            arms = fitting;
        }
        for arm in arms {
            let is_own_type = at(&arm).get("properties").or(at(&arm).get("$ref")).is_some();
            found.extend(layers(&arm, value, always && is_only_arm && is_own_type));
        }
    }
    found
}

/// The name and the schema of each optional field of the object at `pointer` in a request.
pub fn optional_fields(schema: &str, request: &Value, pointer: &str) -> Vec<(String, String)> {
    let empty = json!({});
    let (mut found, mut value) = (layers(schema, request, true), request);
    for step in pointer.split('/').skip(1) {
        let index = step.parse::<usize>().ok();
        value = index.map_or(value.get(step), |index| value.get(index)).unwrap_or(&empty);
        let below = index.map_or(format!("properties/{step}"), |_| "items".to_owned());
        let places = found.iter().map(|(place, _)| format!("{place}/{below}"));
        let places = places.filter(|place| at(place).is_object());
        found = places.flat_map(|place| layers(&place, value, true)).collect();
    }
    let is_required = |name: &str| {
        let mut lists =
            found.iter().filter(|own| own.1).filter_map(|own| at(&own.0)["required"].as_array());
        lists.any(|list| list.iter().any(|own| own == name))
    };
    let mut fields: Vec<(String, String)> = Vec::new();
    for (place, _) in &found {
        for (name, own) in at(place)["properties"].as_object().into_iter().flatten() {
            if *own != false && !is_required(name) && fields.iter().all(|known| known.0 != *name) {
                fields.push((name.clone(), format!("{place}/properties/{name}")));
            }
        }
    }
    assert!(!fields.is_empty(), "{schema} has no optional field at {pointer:?}");
    fields
}

/// Valid values for a field that ask for something, with the plainest first.
pub fn values(name: &str, place: &str) -> Vec<Value> {
    static MADE: LazyLock<Mutex<HashMap<String, Vec<Value>>>> = LazyLock::new(Mutex::default);
    if let Some(made) = MADE.lock().get(place) {
        return made.clone();
    }
    let layers = layers(place, &Value::Null, true);
    let default = layers.iter().find_map(|(place, _)| at(place).get("default"));
    let marker = format!("swept-{name}");
    let plain = [json!(true), json!(marker), json!([marker]), json!(37), json!(1)];
    let mut random: Vec<_> =
        (0..SEEDS).map(|seed| tidied(name, RELEASE.make(place, seed))).collect();
    random.sort_by_key(|value| value.to_string().len());

    let mut values: Vec<Value> = Vec::new();
    for value in plain.into_iter().chain(random) {
        let asks = match &value {
            Value::Null => false,
            Value::Bool(false) => default == Some(&json!(true)),
            _ => default != Some(&value) && value != json!([]) && value != json!({}),
        };
        let filled = value.to_string().replace("$own", "https://127.0.0.1").parse().unwrap();
        if asks && !values.contains(&value) && RELEASE.accepts(place, &filled) {
            values.push(value);
        }
    }
    if values.is_empty() {
        values.push(json!({ "swept": marker }));
    }
    MADE.lock().insert(place.to_owned(), values.clone());
    values
}

/// A random value without the fields that its schema does not define, and with every address our own.
fn tidied(name: &str, value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(|item| tidied(name, item)).collect(),
        Value::Object(fields) => {
            let defined = fields.into_iter().filter(|(name, _)| !name.starts_with("x_"));
            defined.map(|(name, value)| (name.clone(), tidied(&name, value))).collect()
        }
        Value::String(text) if text.contains("://") => json!("$own/swept"),
        Value::String(_) if name.ends_with("domain") => json!("swept.example"),
        Value::String(text) => text.replace('$', "s").into(),
        other => other,
    }
}
