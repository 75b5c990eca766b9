//! Reads a release of the schemas into memory.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use adcp_schemas::{Holds, holds, is_derived};
use serde_json::{Map, Value};

/// The release's table of tools, error codes and specialisms.
pub(crate) const MANIFEST: &str = "manifest.json";

/// A release's files as stored, by their path from its root.
pub(crate) type Files = BTreeMap<String, Vec<u8>>;

/// A release that cannot be read or written. The text names the file and the cause.
#[derive(Debug)]
pub struct ReleaseError(String);

impl ReleaseError {
    pub(crate) fn new(place: impl fmt::Display, cause: impl fmt::Display) -> ReleaseError {
        ReleaseError(format!("{place}: {cause}"))
    }
}

impl fmt::Display for ReleaseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for ReleaseError {}

/// One release: its manifest and its schemas.
///
/// Every `$ref` is a path from the release's root, as `core/product.json` or
/// `core/product.json#/properties/name`, and is known to lead somewhere.
#[derive(Debug, Clone, PartialEq)]
pub struct Release {
    /// The schemas by path. Indexes and the derived `bundled/` and `mcp/` folders are left out.
    pub files: BTreeMap<String, Value>,
    /// The content of `manifest.json`.
    pub manifest: Value,
}

impl Release {
    /// Reads the folder that holds `manifest.json`: the pinned one, or a full official release.
    pub fn open(dir: impl AsRef<Path>) -> Result<Release, ReleaseError> {
        let dir = dir.as_ref();
        Release::parse(&read_folder(dir)?).map_err(|error| ReleaseError::new(dir.display(), error))
    }

    pub(crate) fn parse(stored: &Files) -> Result<Release, ReleaseError> {
        let mut files = BTreeMap::new();
        for (path, bytes) in stored {
            let text = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes);
            let value =
                serde_json::from_slice(text).map_err(|error| ReleaseError::new(path, error))?;
            files.insert(path.clone(), value);
        }
        let manifest: Value =
            files.remove(MANIFEST).ok_or_else(|| ReleaseError::new(MANIFEST, "not found"))?;
        if !manifest["adcp_version"].is_string() || !manifest["tools"].is_object() {
            return Err(ReleaseError::new(MANIFEST, "`adcp_version` or `tools` is missing"));
        }
        let mut references = Vec::new();
        for (path, schema) in &mut files {
            each_schema(schema, &mut String::new(), &mut |keywords, pointer| {
                if let Some(Value::String(reference)) = keywords.get_mut("$ref") {
                    if let Some(rooted) = adcp_schemas::resolve(path, reference) {
                        *reference = rooted;
                    }
                    references.push((format!("{path}#{pointer}"), reference.clone()));
                }
            });
        }
        let release = Release { files, manifest };
        for (name, tool) in release.manifest["tools"].as_object().into_iter().flatten() {
            for key in ["request_schema", "response_schema"] {
                let path = tool[key].as_str().unwrap_or_default().to_owned();
                references.push((format!("{MANIFEST}#/tools/{name}/{key}"), path));
            }
        }
        match references.iter().find(|(_, target)| release.get(target).is_none()) {
            Some((place, target)) => {
                Err(ReleaseError::new(place, format!("`{target}` is not in the release")))
            }
            None => Ok(release),
        }
    }

    /// The release's version, as `3.2.7`.
    pub fn version(&self) -> &str {
        self.manifest["adcp_version"].as_str().unwrap_or_default()
    }

    /// The schema at `path` or `path#/pointer`.
    pub fn get(&self, reference: &str) -> Option<&Value> {
        let (path, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        self.files.get(path)?.pointer(pointer)
    }
}

/// Calls `visit` on the keywords of `schema` and then of each schema inside it, with its pointer.
pub(crate) fn each_schema(
    schema: &mut Value,
    pointer: &mut String,
    visit: &mut dyn FnMut(&mut Map<String, Value>, &str),
) {
    let Value::Object(keywords) = schema else { return };
    visit(keywords, pointer);
    let length = pointer.len();
    for (keyword, value) in keywords {
        let children: Vec<(String, &mut Value)> = match (holds(keyword), value) {
            (Holds::Schemas, Value::Array(list)) => list
                .iter_mut()
                .enumerate()
                .map(|(index, item)| (format!("/{index}"), item))
                .collect(),
            (Holds::Schemas, single) => vec![(String::new(), single)],
            (Holds::Named, Value::Object(named)) => {
                named.iter_mut().map(|(name, item)| (format!("/{name}"), item)).collect()
            }
            _ => continue,
        };
        for (step, child) in children {
            pointer.extend(["/", keyword, &step]);
            each_schema(child, pointer, visit);
            pointer.truncate(length);
        }
    }
}

/// Whether the file at `path`, from a release's root, is the manifest or a source schema.
pub(crate) fn is_source(path: &str) -> bool {
    path.ends_with(".json")
        && !path.split('/').any(|step| step.starts_with('.') || step == "index.json")
        && !is_derived(path)
}

pub(crate) fn read_folder(dir: &Path) -> Result<Files, ReleaseError> {
    let at = |path: &Path, error| ReleaseError::new(path.display(), error);
    let manifest = dir.join(MANIFEST);
    std::fs::metadata(&manifest).map_err(|error| at(&manifest, error))?;
    let mut files = Files::new();
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        let full = dir.join(&folder);
        for entry in full.read_dir().map_err(|error| at(&full, error))? {
            let entry = entry.map_err(|error| at(&full, error))?;
            let path = format!("{folder}{}", entry.file_name().to_string_lossy());
            let full = entry.path();
            if full.is_dir() && !is_derived(&path) {
                folders.push(path + "/");
            } else if is_source(&path) {
                files.insert(path, std::fs::read(&full).map_err(|error| at(&full, error))?);
            }
        }
    }
    Ok(files)
}
