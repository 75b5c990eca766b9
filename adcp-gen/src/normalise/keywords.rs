//! The keywords that the generator understands, and what they say of a value.

use serde_json::Value;

use super::Result;
use super::layer::Layer;
use crate::model::kinds;

/// Keywords that shape a type, that only the validator needs, or that annotate.
const KNOWN: &str = "$ref allOf anyOf oneOf type enum const format properties required items \
    additionalProperties patternProperties definitions $defs \
    if then else not contains dependencies propertyNames pattern minLength maxLength minimum \
    maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems uniqueItems \
    minProperties maxProperties \
    $schema $id $comment title description default deprecated discriminator example examples \
    readOnly writeOnly enumDescriptions enumMetadata errorMessage notes contentEncoding \
    contentMediaType";

/// Keywords of later drafts. Any other word at a file's root is that file's own metadata.
const UNSUPPORTED: &str = "prefixItems additionalItems unevaluatedItems unevaluatedProperties \
    dependentSchemas dependentRequired minContains maxContains $dynamicRef $recursiveRef";

/// Refuses a schema that would otherwise lose its shape in silence.
pub(super) fn check(layer: &Layer<'_>) -> Result<()> {
    let Some(keywords) = layer.schema.as_object() else {
        return match layer.schema {
            Value::Bool(_) => Ok(()),
            _ => Err(layer.fault("expected one schema: an object or a boolean")),
        };
    };
    for keyword in keywords.keys() {
        let among = |list: &str| list.split(' ').any(|word| word == keyword);
        let metadata = keyword.starts_with("x-") || layer.path.ends_with('#');
        if !among(KNOWN) && (!metadata || among(UNSUPPORTED)) {
            return Err(layer.fault(format!("the generator cannot handle `{keyword}`")));
        }
    }
    match keywords.get("patternProperties").and_then(Value::as_object) {
        Some(patterns) if patterns.len() > 1 => {
            Err(layer.fault("the generator cannot handle several `patternProperties`"))
        }
        _ => Ok(()),
    }
}

/// The JSON types that the `type`, `const` and `enum` of one schema allow.
pub(super) fn kinds(layer: &Layer<'_>) -> Result<u8> {
    let mut allowed = kinds::ANY;
    if let Some(stated) = layer.schema.get("type") {
        allowed = 0;
        for name in stated.as_array().map_or(std::slice::from_ref(stated), Vec::as_slice) {
            allowed |= match name.as_str() {
                Some("null") => kinds::NULL,
                Some("boolean") => kinds::BOOL,
                Some("integer") => kinds::INTEGER,
                Some("number") => kinds::NUMBER,
                Some("string") => kinds::STRING,
                Some("array") => kinds::ARRAY,
                Some("object") => kinds::OBJECT,
                _ => return Err(layer.fault(format!("{name} is not a JSON type"))),
            };
        }
    }
    if let Some(value) = layer.schema.get("const") {
        allowed &= kind_of(value);
    }
    if layer.has("enum") {
        allowed &= layer.list("enum").iter().fold(0, |all, value| all | kind_of(value));
    }
    Ok(allowed)
}

fn kind_of(value: &Value) -> u8 {
    match value {
        Value::Null => kinds::NULL,
        Value::Bool(_) => kinds::BOOL,
        Value::Number(number) if number.is_f64() => kinds::NUMBER,
        Value::Number(_) => kinds::INTEGER,
        Value::String(_) => kinds::STRING,
        Value::Array(_) => kinds::ARRAY,
        Value::Object(_) => kinds::OBJECT,
    }
}

/// A member's constraints, as sentences for its documentation.
pub(super) fn facts(layers: &[Layer<'_>]) -> String {
    const SENTENCES: [(&str, &str, &str); 13] = [
        ("const", "Always `", "`."),
        ("minimum", "At least ", "."),
        ("exclusiveMinimum", "More than ", "."),
        ("maximum", "At most ", "."),
        ("exclusiveMaximum", "Less than ", "."),
        ("minLength", "Length at least ", "."),
        ("maxLength", "Length at most ", "."),
        ("minItems", "Items: at least ", "."),
        ("maxItems", "Items: at most ", "."),
        ("pattern", "Matches `` ", " ``."),
        ("format", "Format: `", "`."),
        ("default", "When absent, it means `", "`."),
        ("x-removed-in", "To be removed in AdCP ", "."),
    ];
    let mut text = String::new();
    if layers.iter().any(|layer| layer.schema["deprecated"] == true) {
        text.push_str(" **Deprecated.**");
    }
    for (keyword, before, after) in SENTENCES {
        match layers.iter().find_map(|layer| layer.schema.get(keyword)) {
            None | Some(Value::Array(_) | Value::Object(_)) => {}
            Some(Value::String(value)) => text.push_str(&format!(" {before}{value}{after}")),
            Some(value) => text.push_str(&format!(" {before}{value}{after}")),
        }
    }
    text
}

/// The first description among `layers`.
pub(super) fn prose(layers: &[Layer<'_>]) -> Option<String> {
    layers.iter().find_map(|layer| layer.schema["description"].as_str()).map(str::to_owned)
}
