//! Finds schemas, and keeps what has been read and compiled.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use adcp_schemas::{Holds, holds, resolve};
use adcp_types::json::{Doc, Limits, push_pointer};
use parking_lot::Mutex;
use serde_json::Value;

use super::pattern::Pattern;
use super::rule::Rule;
use super::{SchemaError, compile};

/// The pinned schemas, end to end.
static TEXT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/schemas.json"));
/// Each one's path and place in [`TEXT`], sorted by path.
static INDEX: &[(&str, usize, usize)] = include!(concat!(env!("OUT_DIR"), "/schemas.rs"));

pub(super) struct Library {
    /// Where the files are; the embedded ones if `None`.
    dir: Option<PathBuf>,
    /// What the embedded paths of this release start with.
    prefix: String,
    files: Cache<File>,
    rules: Cache<Rule>,
    patterns: Cache<Pattern>,
}

struct File {
    path: String,
    value: Value,
}

struct Cache<T>(Mutex<HashMap<String, Arc<T>>>);

impl<T> Cache<T> {
    fn new() -> Cache<T> {
        Cache(Mutex::default())
    }

    /// The lock is not held while `make` runs, so two threads may both make a value. One is kept.
    fn get<E>(&self, key: &str, make: impl FnOnce() -> Result<T, E>) -> Result<Arc<T>, E> {
        if let Some(known) = self.0.lock().get(key) {
            return Ok(known.clone());
        }
        let made = Arc::new(make()?);
        Ok(self.0.lock().entry(key.to_owned()).or_insert(made).clone())
    }
}

impl Library {
    pub fn new(dir: Option<PathBuf>) -> Library {
        Library {
            dir,
            prefix: String::new(),
            files: Cache::new(),
            rules: Cache::new(),
            patterns: Cache::new(),
        }
    }

    /// An embedded earlier release, such as `3.1`.
    pub fn earlier(release: &str) -> Option<Library> {
        let prefix = format!("{release}/");
        INDEX
            .iter()
            .any(|entry| entry.0.starts_with(&prefix))
            .then(|| Library { prefix, ..Library::new(None) })
    }

    pub fn dir(&self) -> Option<&Path> {
        self.dir.as_deref()
    }

    /// The place that a path from the release's root names.
    pub fn open(&self, reference: &str) -> Result<Place, SchemaError> {
        let missing = || SchemaError::new(reference, "no such schema");
        let rooted = resolve("", reference).ok_or_else(missing)?;
        let (path, pointer) = rooted.split_once('#').unwrap_or((&rooted, ""));
        let file = self.files.get(path, || self.read(path))?;
        let pointer =
            percent_encoding::percent_decode_str(pointer).decode_utf8_lossy().into_owned();
        file.value.pointer(&pointer).ok_or_else(missing)?;
        Ok(Place { file, pointer })
    }

    fn read(&self, path: &str) -> Result<File, SchemaError> {
        let parse = |text: &[u8]| match Doc::parse_with(text, &Limits { depth: 256, items: !0 }) {
            Ok(doc) => Ok(doc.root().to_value()),
            Err(error) => Err(SchemaError::new(path, error)),
        };
        let value = if let Some(dir) = &self.dir {
            let full = dir.join(path);
            let text = std::fs::read(&full).map_err(|why| SchemaError::new(full.display(), why))?;
            let mut value = parse(&text)?;
            root_references(&mut value, path);
            value
        } else {
            let found =
                INDEX.binary_search_by_key(&&*format!("{}{path}", self.prefix), |entry| entry.0);
            let (_, start, end) =
                INDEX[found.map_err(|_| SchemaError::new(path, "no such schema"))?];
            parse(&TEXT[start..end])?
        };
        Ok(File { path: path.to_owned(), value })
    }

    /// Where `place` leads if it is a reference. Draft-07 ignores the keywords beside a `$ref`.
    pub fn follow(&self, place: &Place) -> Result<Place, SchemaError> {
        let mut at = place.clone();
        for _ in 0..32 {
            let Some(reference) = at.value().get("$ref") else { return Ok(at) };
            let reference = reference.as_str().ok_or_else(|| at.error("`$ref` is not a string"))?;
            at = self.open(reference).map_err(|error| at.error(error))?;
        }
        Err(place.error("its references go round in a circle"))
    }

    /// The schemas that hold when all of `places` do, with `$ref` and `allOf` taken apart.
    pub fn parts(&self, places: &[Place]) -> Result<Vec<Place>, SchemaError> {
        let mut parts = Vec::new();
        let mut left: Vec<Place> = places.iter().rev().cloned().collect();
        while let Some(place) = left.pop() {
            let place = self.follow(&place)?;
            if !parts.contains(&place) {
                left.extend(place.list("allOf")?.into_iter().rev());
                parts.push(place);
            }
        }
        Ok(parts)
    }

    /// The one rule for all of `places` together.
    pub fn rule(&self, places: &[Place]) -> Result<Arc<Rule>, SchemaError> {
        let parts = self.parts(places)?;
        let key: Vec<String> = parts.iter().map(Place::to_string).collect();
        self.rules.get(&key.join(" "), || compile::compile(self, &parts))
    }

    pub fn pattern(&self, source: &str, place: &Place) -> Result<Arc<Pattern>, SchemaError> {
        self.patterns.get(source, || Pattern::new(source).map_err(|cause| place.error(cause)))
    }
}

/// Rewrites each `$ref` of the file `path` as a path from the release's root.
fn root_references(schema: &mut Value, path: &str) {
    match schema {
        Value::Array(list) => list.iter_mut().for_each(|item| root_references(item, path)),
        Value::Object(keywords) => {
            for (keyword, value) in keywords {
                match (holds(keyword), value) {
                    (Holds::Schemas, value) => root_references(value, path),
                    (Holds::Named, Value::Object(named)) => {
                        named.values_mut().for_each(|item| root_references(item, path));
                    }
                    (_, Value::String(target)) if keyword == "$ref" => {
                        if let Some(rooted) = resolve(path, target) {
                            *target = rooted;
                        }
                    }
                    _ => {}
                }
            }
        }
        _ => {}
    }
}

/// A value inside a schema file.
#[derive(Clone)]
pub(super) struct Place {
    file: Arc<File>,
    pointer: String,
}

impl Place {
    pub fn value(&self) -> &Value {
        self.file.value.pointer(&self.pointer).unwrap_or(&Value::Null)
    }

    pub fn at(&self, key: &str) -> Place {
        let mut inner = self.clone();
        push_pointer(&mut inner.pointer, key);
        inner
    }

    /// The schemas in the array at `keyword`; none if there is no such keyword.
    pub fn list(&self, keyword: &str) -> Result<Vec<Place>, SchemaError> {
        let Some(value) = self.value().get(keyword) else { return Ok(Vec::new()) };
        let list = self.at(keyword);
        let count = value.as_array().ok_or_else(|| list.error("must be an array"))?.len();
        Ok((0..count).map(|index| list.at(&index.to_string())).collect())
    }

    /// The members of the object at `keyword`; none if there is no such keyword.
    pub fn named(&self, keyword: &str) -> Result<Vec<(&str, Place)>, SchemaError> {
        let Some(value) = self.value().get(keyword) else { return Ok(Vec::new()) };
        let map = self.at(keyword);
        let members = value.as_object().ok_or_else(|| map.error("must be an object"))?;
        Ok(members.keys().map(|name| (name.as_str(), map.at(name))).collect())
    }

    /// The strings in the array at `keyword`; none if there is no such keyword.
    pub fn names(&self, keyword: &str) -> Result<Vec<&str>, SchemaError> {
        let Some(value) = self.value().get(keyword) else { return Ok(Vec::new()) };
        let names = value.as_array().and_then(|list| list.iter().map(Value::as_str).collect());
        names.ok_or_else(|| self.at(keyword).error("must be an array of strings"))
    }

    pub fn error(&self, cause: impl fmt::Display) -> SchemaError {
        SchemaError::new(self, cause)
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Place) -> bool {
        Arc::ptr_eq(&self.file, &other.file) && self.pointer == other.pointer
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.file.path, self.pointer)
    }
}
