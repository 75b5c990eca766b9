//! The facts of the pinned Ad Context Protocol release, and the conventions that releases follow.
//!
//! `adcp-gen import` writes `release/` and `lock.toml`. Neither is edited by hand.

/// The absolute path of the pinned release's folder. It is meant for build scripts.
pub const DIR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/release");

/// The absolute path of the folder of earlier releases, whose callers an agent serves too. It has
/// one import for each, such as `3.1/release`.
pub const EARLIER_DIR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/earlier");

/// Keywords that hold prose, samples or catalogue data. They are not imported.
pub const PROSE_KEYWORDS: &[&str] = &[
    "$comment",
    "_generated",
    "_generatedAt",
    "description",
    "enumDescriptions",
    "errorMessage",
    "examples",
    "governance",
    "lastUpdated",
    "last_updated",
    "mappings",
    "notes",
    "title",
    "usage_notes",
    "version",
    "vocabulary",
];

/// Whether `keyword` only describes, so that it never decides whether a document is valid.
pub fn is_annotation(keyword: &str) -> bool {
    keyword.starts_with("x-")
        || PROSE_KEYWORDS.contains(&keyword)
        || matches!(
            keyword,
            "$id"
                | "$schema"
                | "default"
                | "deprecated"
                | "discriminator"
                | "enumMetadata"
                | "readOnly"
                | "writeOnly"
        )
}

/// Where a keyword's value holds further schemas.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    /// It is a schema, or an array of them.
    Schemas,
    /// It is an object whose values are schemas. In `dependencies`, some are lists of names.
    Named,
    /// It is data.
    Nothing,
}

/// Where the value of `keyword` holds further schemas.
pub fn holds(keyword: &str) -> Holds {
    match keyword {
        "additionalItems"
        | "additionalProperties"
        | "allOf"
        | "anyOf"
        | "contains"
        | "else"
        | "if"
        | "items"
        | "not"
        | "oneOf"
        | "propertyNames"
        | "then" => Holds::Schemas,
        "$defs" | "definitions" | "dependencies" | "patternProperties" | "properties" => {
            Holds::Named
        }
        _ => Holds::Nothing,
    }
}

/// Rewrites a `$ref` found in the file `from` as a path from the release's root, with its
/// `#/pointer` if it has one. Returns `None` if it leads out of the release.
///
/// ```
/// use adcp_schemas::resolve;
///
/// let target = Some("enums/channels.json".to_owned());
/// assert_eq!(resolve("core/product.json", "../enums/channels.json"), target);
/// assert_eq!(resolve("core/product.json", "/schemas/3.2.7/enums/channels.json"), target);
/// assert_eq!(resolve("core/product.json", "../../channels.json"), None);
/// ```
pub fn resolve(from: &str, reference: &str) -> Option<String> {
    let (file, pointer) = reference.split_once('#').unwrap_or((reference, ""));
    let file = file.strip_prefix("https://adcontextprotocol.org").unwrap_or(file);
    let mut steps: Vec<&str> = from.split('/').collect();
    let rest = if let Some(rooted) = file.strip_prefix("/schemas/") {
        steps.clear();
        rooted
            .split_once('/')
            .filter(|(first, _)| is_version(first))
            .map_or(rooted, |(_, rest)| rest)
    } else if file.is_empty() {
        "."
    } else {
        steps.pop();
        file
    };
    for step in rest.split('/') {
        match step {
            "." => {}
            ".." => _ = steps.pop()?,
            _ if step.is_empty() || step.contains([':', '\\']) => return None,
            _ => steps.push(step),
        }
    }
    let path = steps.join("/");
    Some(if pointer.is_empty() { path } else { format!("{path}#{pointer}") })
}

/// Whether `path`, from a release's root, is in a folder that repeats the schemas in another form.
pub fn is_derived(path: &str) -> bool {
    matches!(path.split('/').next(), Some("bundled" | "mcp"))
}

/// Whether a folder's name stands for a release: `3.2.7`, `v3` or `latest`.
fn is_version(name: &str) -> bool {
    name == "latest" || name.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())
}
