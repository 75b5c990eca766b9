//! A request's targeting sets some dimensions, clears those that are null, and leaves the rest.

use std::collections::HashSet;

use crate::types::{
    MatchType, NegativeKeyword, Nullable, PackageUpdate, Targeting, TargetingInput,
    TargetingKeywordTarget,
};

/// The targeting that results when `input` is applied to `was`.
pub(crate) fn merged(was: Option<&Targeting>, input: &TargetingInput) -> Targeting {
    let mut result = was.cloned().unwrap_or_else(Targeting::new);
    macro_rules! each {
        ($($name:ident)*) => {$(input.$name.clone().apply_to(&mut result.$name);)*};
    }
    dimensions!(each);
    result
}

/// The input that leaves exactly `new` in force: it also clears each other dimension of `was`.
pub(crate) fn replacing(was: Option<&Targeting>, new: &TargetingInput) -> TargetingInput {
    let mut input = new.clone();
    let Some(was) = was else { return input };
    macro_rules! each {
        ($($name:ident)*) => {$(
            if was.$name.is_some() && input.$name.is_absent() {
                input.$name = Nullable::Null;
            }
        )*};
    }
    dimensions!(each);
    input
}

/// Takes out of `input` each dimension that would leave `was` as it is.
pub(crate) fn without_unchanged(was: Option<&Targeting>, input: &mut TargetingInput) {
    macro_rules! each {
        ($($name:ident)*) => {$(
            if input.$name.value() == was.and_then(|was| was.$name.as_ref()) {
                input.$name = Nullable::Absent;
            }
        )*};
    }
    dimensions!(each);
}

/// The input that sets each dimension of `targeting`, and clears none.
pub(crate) fn as_input(targeting: &Targeting) -> TargetingInput {
    let mut input = TargetingInput::new();
    macro_rules! each {
        ($($name:ident)*) => {$(
            input.$name = targeting.$name.clone().map_or(Nullable::Absent, Nullable::Value);
        )*};
    }
    dimensions!(each);
    input
}

/// The name of each dimension that is set.
pub(crate) fn names(targeting: &Targeting) -> impl Iterator<Item = &'static str> + use<> {
    macro_rules! each {
        ($($name:ident)*) => {[$(targeting.$name.is_some().then_some(stringify!($name))),*]};
    }
    dimensions!(each).into_iter().flatten()
}

/// Whether no dimension is set.
pub(crate) fn is_empty(targeting: &Targeting) -> bool {
    names(targeting).next().is_none()
}

/// Applies the keywords that an update adds and removes. Adding one that is there replaces its bid.
pub(crate) fn edit_keywords(targeting: &mut Targeting, update: &PackageUpdate) {
    let added = update.keyword_targets_add.iter().flatten().map(|added| {
        let mut keyword = TargetingKeywordTarget::new(&added.keyword, added.match_type.clone());
        keyword.bid_price = added.bid_price;
        keyword
    });
    let removed = update.keyword_targets_remove.iter().flatten();
    edit(
        &mut targeting.keyword_targets,
        added.collect(),
        removed.map(|own| (own.keyword.clone(), own.match_type.clone())),
        |own| (own.keyword.clone(), own.match_type.clone()),
    );

    let added = update.negative_keywords_add.iter().flatten();
    let removed = update.negative_keywords_remove.iter().flatten();
    edit(
        &mut targeting.negative_keywords,
        added.map(|own| NegativeKeyword::new(&own.keyword, own.match_type.clone())).collect(),
        removed.map(|own| (own.keyword.clone(), own.match_type.clone())),
        |own| (own.keyword.clone(), own.match_type.clone()),
    );
}

fn edit<K>(
    list: &mut Option<Vec<K>>,
    added: Vec<K>,
    removed: impl Iterator<Item = (String, MatchType)>,
    identity: fn(&K) -> (String, MatchType),
) {
    let replaced: HashSet<_> = added.iter().map(identity).chain(removed).collect();
    if replaced.is_empty() {
        return;
    }
    let mut keywords = list.take().unwrap_or_default();
    keywords.retain(|keyword| !replaced.contains(&identity(keyword)));
    keywords.extend(added);
    *list = Some(keywords).filter(|keywords| !keywords.is_empty());
}
