//! Our own line on what each field means, from `meanings.toml`, and how well those lines cover a release.

use std::collections::{BTreeMap, BTreeSet};

use crate::generate::{Model, reachable};
use crate::model::{Def, fields, structs};
use crate::overrides::Overrides;
use crate::{Release, ReleaseError};

/// The key under which a type lists the types whose lines it shares.
const SHARED: &str = "*";

/// The tools of discovery, buying, creatives and delivery. Every field of theirs has a line, at any depth.
/// Of the other tools, only the top-level fields of a request need one.
const EXPLAINED_WHOLE: &str = "get_products list_products request_proposals refine_proposals \
    decline_proposals accept_proposal buy_products control_media_buy create_media_buy \
    update_media_buy get_media_buys get_media_buy_delivery sync_creatives list_creatives \
    list_creative_formats validate_input";

/// The lines, by type and then by field.
#[derive(Default)]
pub(crate) struct Meanings(BTreeMap<String, BTreeMap<String, String>>);

impl Meanings {
    pub fn load() -> Result<Meanings, ReleaseError> {
        let table = toml::from_str(include_str!("../meanings.toml"));
        table.map(Meanings).map_err(|error| ReleaseError::new("meanings.toml", error))
    }

    pub fn of(&self, name: &str, field: &str) -> Option<&str> {
        let own = self.0.get(name)?;
        let shared = own.get(SHARED).into_iter().flat_map(|names| names.split(' '));
        let mut tables = [own].into_iter().chain(shared.filter_map(|other| self.0.get(other)));
        tables.find_map(|table| table.get(field)).map(String::as_str)
    }

    /// The line of each top-level field of a request. Of a union's arms, the first that has the field counts.
    pub fn of_request<'a>(&'a self, defs: &'a [Def], request: usize) -> BTreeMap<&'a str, &'a str> {
        let fields =
            structs(defs, request).into_iter().rev().flat_map(|index| fields(&defs[index]));
        fields.filter_map(|(name, own)| Some((&*own.name, self.of(name, &own.name)?))).collect()
    }
}

/// What the table of meanings needs for a new release. Each entry is `Type.field`.
#[derive(Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MeaningsReview {
    /// The fields that must have a line, and have none.
    pub missing: Vec<String>,
    /// The lines whose field does not exist.
    pub unused: Vec<String>,
    /// The fields that have a line, and another type or other constraints than before.
    pub changed: Vec<String>,
}

/// Holds the table of meanings to the release `new`, which follows `old`.
///
/// # Errors
///
/// It fails as [`generate`](crate::generate) does.
pub fn review_meanings(old: &Release, new: &Release) -> Result<MeaningsReview, ReleaseError> {
    let overrides = Overrides::load()?;
    let (old, new) = (Model::read(old, &overrides)?, Model::read(new, &overrides)?);
    let (meanings, defs) = (&overrides.meanings, &new.defs);

    let (mut whole, mut needed) = (Vec::new(), BTreeSet::new());
    for (tool, signature) in new.catalogue.tools.iter().zip(&new.signatures) {
        needed.extend(structs(defs, signature.request));
        if EXPLAINED_WHOLE.split(' ').any(|name| name == tool.name) {
            whole.extend([signature.request, signature.response]);
        }
    }
    needed.extend(reachable(defs, whole));
    let needed = needed.into_iter().flat_map(|index| fields(&defs[index]));
    let missing = needed.filter(|(name, own)| meanings.of(name, &own.name).is_none());

    let (was, is) = (facts(&old.defs), facts(defs));
    let lines = meanings.0.iter().flat_map(|(name, own)| own.keys().map(|key| (&**name, &**key)));
    let unused = lines.filter(|place| place.1 != SHARED && !is.contains_key(place));
    let changed = is.iter().filter(|(place, facts)| {
        was.get(place).is_some_and(|was| was != *facts) && meanings.of(place.0, place.1).is_some()
    });
    let spell = |(name, field): (&str, &str)| format!("{name}.{field}");
    Ok(MeaningsReview {
        missing: missing.map(|(name, own)| spell((name, &own.name))).collect(),
        unused: unused.map(spell).collect(),
        changed: changed.map(|(place, _)| spell(*place)).collect(),
    })
}

/// The type and the constraints of every field.
fn facts(defs: &[Def]) -> BTreeMap<(&str, &str), (String, &str)> {
    let all = defs.iter().flat_map(fields);
    all.map(|(name, own)| ((name, &*own.name), (own.ty.rust(defs), &*own.facts))).collect()
}
