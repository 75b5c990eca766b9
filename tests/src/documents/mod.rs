//! Seeded random documents that a release's schemas accept.

mod layers;
pub mod samples;
mod scalars;

use std::collections::BTreeMap;
use std::path::Path;

use adcp::schema::Schemas;
use adcp::types::Wire;
use adcp::types::json::Doc;
use fastrand::Rng;
use serde_json::{Map, Value, json};

use self::layers::Place;
use crate::peers::files;

/// How often a value is made afresh, each time with fewer optional members, before giving up.
const TRIES: u32 = 6;

/// The schemas of one release, as a source of documents.
pub struct Documents {
    sources: BTreeMap<String, Value>,
    schemas: Schemas,
}

impl Documents {
    /// Reads the release in `folder`.
    pub fn open(folder: impl AsRef<Path>) -> Documents {
        let folder = folder.as_ref();
        let mut sources = BTreeMap::new();
        for file in files(folder, "json") {
            let path = file.strip_prefix(folder).expect("it is inside").to_string_lossy();
            if !adcp_schemas::is_derived(&path) {
                let text = std::fs::read(&file).expect("a schema is readable");
                sources.insert(path.into(), serde_json::from_slice(&text).expect("it is JSON"));
            }
        }
        Documents { sources, schemas: Schemas::from_dir(folder).expect("the release loads") }
    }

    /// The release that the SDK is built from.
    pub fn pinned() -> Documents {
        Documents::open(adcp_schemas::DIR)
    }

    /// Every file of the release, by its path.
    pub fn sources(&self) -> &BTreeMap<String, Value> {
        &self.sources
    }

    /// The faults of `value` under the schema at `file.json` or `file.json#/pointer`.
    pub fn faults(&self, path: &str, value: &Value) -> Vec<String> {
        let schema = self.schemas.get(path.trim_end_matches('#'));
        let schema = schema.unwrap_or_else(|error| panic!("{path}: {error}"));
        let text = Wire::to_vec(value);
        let doc = Doc::parse(&text).expect("a value is JSON");
        let issues = schema.validate(doc.root()).err().unwrap_or_default();
        issues.iter().map(|issue| format!("{}: {}", issue.pointer, issue.message)).collect()
    }

    /// Whether `value` is valid under the schema at `path`.
    pub fn accepts(&self, path: &str, value: &Value) -> bool {
        self.faults(path, value).is_empty()
    }

    /// A valid document for the file at `path`. One seed always gives the same.
    ///
    /// Objects that the schema leaves open get members of their own at times, all named `x_…`.
    pub fn make(&self, path: &str, seed: u64) -> Value {
        let mut rng = Rng::with_seed(seed);
        let top = [self.place(path)];
        let made = (0..20).find_map(|_| {
            let density = 0.15 + 0.6 * rng.f64();
            self.value(&top, density, &mut rng)
        });
        made.unwrap_or_else(|| panic!("found no valid document for {path} with seed {seed}"))
    }

    fn fits(&self, tops: &[Place<'_>], value: &Value) -> bool {
        tops.iter().all(|top| self.accepts(&top.path, value))
    }

    /// A value for all of `tops`. `density` is the chance of each optional member.
    fn value(&self, tops: &[Place<'_>], density: f64, rng: &mut Rng) -> Option<Value> {
        (0..TRIES).find_map(|tried| {
            let density = density / f64::from(1 + tried);
            let layers = self.layers(tops, density, rng);
            let arms: Vec<_> = layers.iter().filter(|layer| layer.is_arm()).cloned().collect();
            let value = match scalars::listed(&layers, rng) {
                Some(value) => value,
                None => match layers::kind(&layers, rng)? {
                    "object" => self.object(tops, layers, density, rng)?,
                    "array" => self.array(&layers, density, rng)?,
                    kind => scalars::of_kind(kind, &layers, rng),
                },
            };
            // A value that misses its own arm can still fit an open one, by accident.
            (self.fits(tops, &value) && self.fits(&arms, &value)).then_some(value)
        })
    }

    fn array(&self, layers: &[Place<'_>], density: f64, rng: &mut Rng) -> Option<Value> {
        let items: Vec<_> = layers.iter().filter_map(|layer| layer.below(&["items"])).collect();
        let least = scalars::bound(layers, "minItems", f64::max).unwrap_or(0.0) as usize;
        let most = scalars::bound(layers, "maxItems", f64::min).unwrap_or(9.0) as usize;
        let mut list = Vec::new();
        for wanted in layers.iter().filter_map(|layer| layer.below(&["contains"])) {
            list.push(self.value(&[&items[..], &[wanted]].concat(), density, rng)?);
        }
        for _ in list.len()..[0, 1, 1, 1, 1, 2][rng.usize(..6)].min(most).max(least) {
            list.extend(self.value(&items, density, rng).filter(|item| !list.contains(item)));
        }
        Some(list.into())
    }

    fn object<'a>(
        &'a self,
        tops: &[Place<'a>],
        mut layers: Vec<Place<'a>>,
        density: f64,
        rng: &mut Rng,
    ) -> Option<Value> {
        let declared = layers::declared(&layers);
        let least = scalars::bound(&layers, "minProperties", f64::max).unwrap_or(0.0) as usize;
        // A wide object gets about as many members as a narrow one.
        let chance = density * (12.0 / declared.len() as f64).min(1.0);
        let mut names: Vec<String> =
            declared.iter().filter(|_| rng.f64() < chance).cloned().collect();
        names.extend((0..least).filter_map(|_| rng.choice(&declared).cloned()));
        if declared.is_empty() || rng.f64() < density / 3.0 {
            let keys: Vec<_> =
                layers.iter().filter_map(|layer| layer.below(&["propertyNames"])).collect();
            let key = match layers.iter().find_map(Place::member_pattern) {
                Some(pattern) => scalars::matching(pattern, rng).into(),
                None if keys.is_empty() => json!(format!("x_{}", rng.u8(..))),
                None => self.value(&keys, density, rng)?,
            };
            names.extend(key.as_str().map(str::to_owned));
        }

        let mut object = Value::Object(Map::new());
        // Each round adds what the members so far have made necessary, and drops what they ban.
        for _ in 0..4 {
            let required = layers::required(&layers, &object);
            names.extend(object.as_object()?.keys().chain(&required).cloned());
            for name in std::mem::take(&mut names) {
                let schemas = layers::member(&layers, &name);
                let members = object.as_object_mut()?;
                if members
                    .get(&name)
                    .is_some_and(|old| schemas.as_ref().is_some_and(|all| self.fits(all, old)))
                {
                    continue;
                }
                match schemas.and_then(|all| self.value(&all, density * 0.8, rng)) {
                    Some(value) => drop(members.insert(name, value)),
                    None if required.contains(&name) => return None,
                    None => drop(members.shift_remove(&name)),
                }
            }
            if self.fits(tops, &object) {
                return Some(object);
            }
            let branches = self.branches(&layers, &object);
            layers.extend(self.layers(&branches, 0.0, rng));
        }
        None
    }
}

/// How many documents a test makes for each schema: `ADCP_SEEDS`, or else `usual`.
pub fn seeds(usual: u64) -> u64 {
    crate::env::setting("ADCP_SEEDS", usual)
}
