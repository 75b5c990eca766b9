//! A release's schemas, walked member by member.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::RwLock;
use serde_json::Value;

use crate::schema::{Issue, Schema, Schemas};
use crate::types::json::{Node, push_pointer};
use crate::{Error, Result};

/// One release, and the outlines that were needed so far.
pub(crate) struct Release {
    schemas: Schemas,
    outlines: RwLock<HashMap<Vec<String>, Arc<Outline>>>,
}

/// The schemas of one value, and where those of its parts are.
#[derive(Default)]
pub(super) struct Outline {
    schemas: Vec<Schema>,
    members: HashMap<String, Part>,
    items: Part,
}

/// The paths of the schemas of a member, or of a list's items.
#[derive(Default)]
struct Part {
    always: Vec<String>,
    /// Those that only one arm of a union gives it.
    in_arms: Vec<String>,
}

impl Part {
    fn add(&mut self, path: String, in_arm: bool) {
        if in_arm { &mut self.in_arms } else { &mut self.always }.push(path);
    }

    /// The schemas that apply, as far as that does not depend on the arm.
    fn settled(&self) -> &[String] {
        if self.always.is_empty() && self.in_arms.len() == 1 { &self.in_arms } else { &self.always }
    }
}

impl Outline {
    pub fn accepts(&self, node: Node<'_>) -> bool {
        self.schemas.iter().all(|schema| schema.is_valid(node))
    }

    pub fn issues(&self, node: Node<'_>) -> Vec<Issue> {
        self.schemas.iter().filter_map(|schema| schema.validate(node).err()).flatten().collect()
    }

    pub fn declares(&self, member: &str) -> bool {
        self.members.contains_key(member)
    }

    /// Whether nothing is known of the value.
    pub fn is_empty(&self) -> bool {
        self.schemas.is_empty()
    }
}

impl Release {
    pub fn new(schemas: Schemas) -> Release {
        Release { schemas, outlines: RwLock::default() }
    }

    /// The outline of a whole file, if the release has it.
    pub(super) fn file(&self, path: &str) -> Option<Arc<Outline>> {
        self.outline(&[format!("{path}#")]).ok()
    }

    pub(super) fn member(&self, of: &Outline, name: &str) -> Result<Arc<Outline>> {
        self.outline(of.members.get(name).map_or(&[], Part::settled))
    }

    pub(super) fn items(&self, of: &Outline) -> Result<Arc<Outline>> {
        self.outline(of.items.settled())
    }

    fn outline(&self, paths: &[String]) -> Result<Arc<Outline>> {
        if let Some(known) = self.outlines.read().get(paths) {
            return Ok(known.clone());
        }
        let (mut outline, mut seen) = (Outline::default(), HashSet::new());
        for path in paths {
            outline.schemas.push(self.schemas.get(path).map_err(Error::config)?);
            let source = self.schemas.source(path).map_err(Error::config)?;
            self.gather(path, &source, false, &mut outline, &mut seen)?;
        }
        Ok(self.outlines.write().entry(paths.to_vec()).or_insert(Arc::new(outline)).clone())
    }

    fn gather(
        &self,
        path: &str,
        schema: &Value,
        in_arm: bool,
        outline: &mut Outline,
        seen: &mut HashSet<(String, bool)>,
    ) -> Result<()> {
        if !seen.insert((path.to_owned(), in_arm)) {
            return Ok(());
        }
        if let Some(target) = schema["$ref"].as_str() {
            let source = self.schemas.source(target).map_err(Error::config)?;
            let target =
                if target.contains('#') { target.to_owned() } else { format!("{target}#") };
            return self.gather(&target, &source, in_arm, outline, seen);
        }
        for name in schema["properties"].as_object().into_iter().flat_map(|all| all.keys()) {
            let mut member = format!("{path}/properties");
            push_pointer(&mut member, name);
            outline.members.entry(name.clone()).or_default().add(member, in_arm);
        }
        if schema["items"].is_object() {
            outline.items.add(format!("{path}/items"), in_arm);
        }
        for keyword in ["allOf", "oneOf", "anyOf"] {
            for (index, part) in schema[keyword].as_array().into_iter().flatten().enumerate() {
                self.gather(
                    &format!("{path}/{keyword}/{index}"),
                    part,
                    in_arm || keyword != "allOf",
                    outline,
                    seen,
                )?;
            }
        }
        Ok(())
    }
}
