//! A broken rule of a format, in a creative or in the format's own parameters.

use std::collections::HashSet;
use std::hash::Hash;

use crate::Error;
use crate::types::ErrorCode;
use crate::types::json::push_pointer;

/// The pointer to a creative's own assets.
pub(super) const ASSETS: &str = pointer!(CreativeToSync.assets);

pub(super) struct Fault {
    /// The name of the rule, as `validate_input` gives it.
    pub rule: &'static str,
    /// It points into the creative, or into the format option.
    pub pointer: String,
    pub message: String,
}

impl Fault {
    /// The refusal of the creative at the pointer `at`.
    pub fn error(&self, at: &str) -> Error {
        Error::new(ErrorCode::ValidationError, self.message.clone())
            .at([at, &self.pointer].concat())
    }

    /// Its place as a path, such as `assets.image_main`.
    pub fn field(&self) -> String {
        self.error("").field_path().unwrap_or_default().to_owned()
    }
}

/// Faults in the order in which they were found.
#[derive(Default)]
pub(super) struct Faults(pub Vec<Fault>);

impl Faults {
    pub fn add(
        &mut self,
        rule: &'static str,
        pointer: impl Into<String>,
        message: impl Into<String>,
    ) {
        self.0.push(Fault { rule, pointer: pointer.into(), message: message.into() });
    }

    /// Adds a fault unless the rule `holds`.
    pub fn require(
        &mut self,
        holds: bool,
        rule: &'static str,
        pointer: impl Into<String>,
        message: &str,
    ) {
        if !holds {
            self.add(rule, pointer, message);
        }
    }

    /// Adds the faults of a part that is at the pointer `at`.
    pub fn add_inner(&mut self, at: &str, inner: Faults) {
        let moved = |own: Fault| Fault { pointer: [at, &own.pointer].concat(), ..own };
        self.0.extend(inner.0.into_iter().map(moved));
    }
}

/// The pointer to one member of the map at the pointer `map`.
pub(super) fn member(map: &str, name: &str) -> String {
    let mut pointer = map.to_owned();
    push_pointer(&mut pointer, name);
    pointer
}

/// Whether no value comes twice.
pub(super) fn are_distinct<T: Eq + Hash>(mut values: impl Iterator<Item = T>) -> bool {
    let mut seen = HashSet::new();
    values.all(|value| seen.insert(value))
}
