//! Names for types, derived from where the schemas define them and from nothing else, so that
//! neither the enabled features nor a change elsewhere in the release moves one.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use heck::{ToSnakeCase, ToUpperCamelCase};

use crate::overrides::Overrides;

pub(crate) struct Names<'a> {
    overrides: &'a Overrides,
    /// The name of each file's own type.
    files: BTreeMap<String, String>,
    /// Names of the SDK and of the files, which no inline type may take.
    reserved: BTreeSet<String>,
    taken: BTreeSet<String>,
    /// The name of each owner's member so far. Every arm of a union asks for the same ones again.
    members: RefCell<BTreeMap<(String, String), String>>,
}

impl<'a> Names<'a> {
    /// Names the files. Where two share a name, the one that comes first in `paths` keeps it.
    pub fn new<'p>(
        overrides: &'a Overrides,
        paths: impl Iterator<Item = &'p str>,
        mut reserved: BTreeSet<String>,
    ) -> Names<'a> {
        let mut files = BTreeMap::new();
        for path in paths {
            let whole = path.trim_end_matches(".json");
            let stem = whole.rsplit('/').next().unwrap_or(whole).replace("-async-response", "");
            let stem = if stem.ends_with("-submitted") { format!("{stem}-update") } else { stem };
            let mut name = overrides.renamed(path).map_or_else(|| pascal(&stem), str::to_owned);
            if reserved.contains(&name) {
                name = pascal(whole);
            }
            reserved.insert(name.clone());
            files.insert(path.to_owned(), name);
        }
        Names { overrides, files, reserved, taken: BTreeSet::new(), members: RefCell::default() }
    }

    /// The name of whatever the schema at `file#pointer` defines.
    pub fn at(&self, file: &str, pointer: &str) -> String {
        let root = self.files.get(file).cloned().unwrap_or_else(|| pascal(file));
        let mut name = root.clone();
        let mut steps = pointer.split('/').skip(1);
        while let Some(step) = steps.next() {
            name = match step {
                "properties" => self.member(&name, steps.next().unwrap_or_default()),
                "definitions" | "$defs" => match steps.next().unwrap_or_default() {
                    own if own.starts_with(char::is_uppercase) => self.chosen(pascal(own)),
                    own => self.member(&root, own),
                },
                "items" | "additionalProperties" => self.item(&name),
                _ => name,
            };
        }
        name
    }

    /// The name for a member's type: `Product` and `product_card` give `ProductCard`.
    pub fn member(&self, owner: &str, member: &str) -> String {
        let stem = ["Response", "Success"].iter().find_map(|end| owner.strip_suffix(end));
        let stem = stem.filter(|stem| !stem.is_empty()).unwrap_or(owner);
        let mut known = self.members.borrow_mut();
        let name = known.entry((stem.to_owned(), member.to_owned()));
        name.or_insert_with(|| self.chosen(join(stem, &pascal(member)))).clone()
    }

    /// The name for the items of a list or the values of a map.
    pub fn item(&self, list: &str) -> String {
        self.chosen(singular(list).unwrap_or_else(|| format!("{list}Item")))
    }

    /// The name of a variant, and the name for the type that it holds.
    pub fn arm(&self, union: &str, variant: &str) -> (String, String) {
        let variant = self.overrides.renamed(&format!("{union}::{variant}")).unwrap_or(variant);
        let stem = union.strip_suffix("Response").unwrap_or(union);
        (variant.to_owned(), self.chosen(join(stem, variant)))
    }

    fn chosen(&self, derived: String) -> String {
        self.overrides.renamed(&derived).map_or(derived, str::to_owned)
    }

    /// Takes `wanted` for the type at `origin`, or the nearest free name.
    pub fn claim(&mut self, wanted: &str, origin: &str) -> String {
        let own = whole_file(origin).and_then(|file| self.files.get(file));
        let mut name = self.overrides.renamed(origin).unwrap_or(wanted).to_owned();
        while self.taken.contains(&name) || (self.reserved.contains(&name) && own != Some(&name)) {
            name.push_str("Inline");
        }
        self.taken.insert(name.clone());
        name
    }

    /// Takes exactly `name`, if no type has it yet.
    pub fn claim_exactly(&mut self, name: &str) -> bool {
        self.taken.insert(name.to_owned())
    }
}

/// The file, if the schema at `path` describes that file's whole value or one arm of it.
pub(super) fn whole_file(path: &str) -> Option<&str> {
    let (file, pointer) = path.split_once('#')?;
    let is_arm = |step: &str| step.ends_with("Of") || !step.contains(char::is_alphabetic);
    pointer.split('/').all(is_arm).then_some(file)
}

/// `text` as a type's or a variant's name.
pub(crate) fn pascal(text: &str) -> String {
    // Twice, so that one-letter words settle into the form that typify leaves alone.
    let name = text.to_upper_camel_case().to_upper_camel_case();
    if name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        name
    } else {
        format!("V{name}")
    }
}

/// Joins two names, saying once the words with which the first ends and the second starts.
fn join(first: &str, second: &str) -> String {
    let (left, right) = (first.to_snake_case(), second.to_snake_case());
    let (left, right): (Vec<_>, Vec<_>) = (left.split('_').collect(), right.split('_').collect());
    let shared = (1..right.len()).rev().find(|&count| left.ends_with(&right[..count]));
    pascal(&[&left[..], &right[shared.unwrap_or(0)..]].concat().join("_"))
}

fn singular(name: &str) -> Option<String> {
    const ENDINGS: [(&str, &str); 6] =
        [("ies", "y"), ("sses", "ss"), ("tuses", "tus"), ("xes", "x"), ("tches", "tch"), ("s", "")];
    if ["ss", "us", "is"].iter().any(|end| name.ends_with(end)) {
        return None;
    }
    ENDINGS.iter().find_map(|(many, one)| Some(format!("{}{one}", name.strip_suffix(many)?)))
}
