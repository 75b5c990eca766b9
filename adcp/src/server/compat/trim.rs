//! Makes a value valid by leaving out what its schema has no words for. Nothing is added or changed.

use serde_json::{Map, Value};

use super::outline::{Outline, Release};
use crate::server::envelope::parsed;
use crate::types::Wire;
use crate::types::json::pointer_key;
use crate::types::json::{Kind, Node};
use crate::{Error, Result};

/// Members of which a part would mislead: a format short of a slot, a price short of its terms.
/// Their owner is left out instead.
const WHOLE: [&str; 5] = ["allocations", "assets", "parameters", "result", "slots"];

/// Lists whose items may be trimmed, but whose owner would mislead if one were missing.
const COMPLETE: [&str; 2] = ["packages", "by_package"];

/// Leaving one thing out can make its owner invalid in turn. This bounds the rounds for one value.
const ROUNDS: usize = 32;

impl Release {
    /// The most of `value` that the schema in `file` accepts, if it accepts any.
    pub fn trimmed(&self, file: &str, value: &Value) -> Result<Option<Value>> {
        let outline = self.file(file).ok_or_else(|| Error::config(format!("no schema {file}")))?;
        with_node(value, |node| self.trim(node, &outline))?
    }

    /// The same as a type, with no `Value` made of what needs no trimming.
    #[cfg(feature = "media-buy")]
    pub fn trimmed_as<To: Wire>(&self, file: &str, value: &impl Wire) -> Result<Option<To>> {
        let outline = self.file(file).ok_or_else(|| Error::config(format!("no schema {file}")))?;
        let text = value.to_vec();
        let doc = parsed(&text)?;
        if outline.accepts(doc.root()) {
            return Ok(Some(To::read(doc.root())?));
        }
        Ok(self.trim(doc.root(), &outline)?.as_ref().map(To::from_value).transpose()?)
    }

    fn trim(&self, node: Node<'_>, outline: &Outline) -> Result<Option<Value>> {
        if outline.accepts(node) {
            return Ok(Some(node.to_value()));
        }
        let mut value = match node.kind() {
            Kind::Array => {
                let items = self.items(outline)?;
                let kept = node.items().filter_map(|item| self.trim(item, &items).transpose());
                Value::Array(kept.collect::<Result<_>>()?)
            }
            Kind::Object => {
                let mut members = Map::new();
                for (key, member) in node.entries() {
                    let schema = self.member(outline, key)?;
                    if WHOLE.contains(&key) && !schema.accepts(member) {
                        return Ok(None);
                    }
                    let kept = self.trim(member, &schema)?;
                    let count = kept.as_ref().and_then(Value::as_array).map_or(0, Vec::len);
                    if COMPLETE.contains(&key) && count < member.items().count() {
                        return Ok(None);
                    }
                    members.extend(kept.map(|kept| (key.to_owned(), kept)));
                }
                Value::Object(members)
            }
            _ => return Ok(None),
        };
        // What is left are the rules of unions and conditions, and members that are not allowed.
        for _ in 0..ROUNDS {
            let issues = with_node(&value, |node| outline.issues(node))?;
            if issues.is_empty() {
                return Ok(Some(value));
            }
            let mut cuts: Vec<_> = issues.iter().map(|issue| cut(&value, &issue.pointer)).collect();
            // Later items go first, so that the places of the earlier ones hold.
            cuts.sort_by_cached_key(|cut| {
                cut.split('/').map(|step| (step.len(), step.to_owned())).collect::<Vec<_>>()
            });
            cuts.dedup();
            if !cuts.into_iter().rev().all(|cut| remove(&mut value, cut)) {
                break;
            }
        }
        Ok(None)
    }
}

/// Reads `value` as a parsed document.
pub(crate) fn with_node<T>(value: &Value, read: impl FnOnce(Node<'_>) -> T) -> Result<T> {
    let text = value.to_vec();
    Ok(read(parsed(&text)?.root()))
}

fn parent(pointer: &str) -> (&str, &str) {
    pointer.rsplit_once('/').unwrap_or_default()
}

/// What to leave out for a fault at `pointer`: that value, the owner of a missing one, or the
/// owner of what must stay whole.
fn cut<'p>(value: &Value, pointer: &'p str) -> &'p str {
    let mut cut = if value.pointer(pointer).is_some() { pointer } else { parent(pointer).0 };
    let (mut rest, mut depth) = (cut, 0);
    while !rest.is_empty() {
        let (owner, key) = parent(rest);
        if WHOLE.contains(&key) || (COMPLETE.contains(&key) && depth <= 1) {
            (cut, depth) = (owner, 0);
        } else {
            depth += 1;
        }
        rest = owner;
    }
    cut
}

/// Removes the value at `pointer`, unless it is the whole.
fn remove(value: &mut Value, pointer: &str) -> bool {
    let (owner, key) = parent(pointer);
    match (value.pointer_mut(owner), key.parse::<usize>()) {
        _ if pointer.is_empty() => return false,
        (Some(Value::Array(items)), Ok(index)) if index < items.len() => drop(items.remove(index)),
        (Some(Value::Object(members)), _) => drop(members.shift_remove(&pointer_key(key))),
        _ => {}
    }
    true
}
