//! The rows of `list_creatives`: how each is completed, and how they are filtered, sorted and trimmed.

use super::CreativeRecord;
use crate::domain::formats;
use crate::types::{
    CreativeFilters, CreativeSortField, CreativeStatus, DateTime, ListCreativesRequestField,
    ListCreativesRequestSort, ListedCreative, ListedCreativeAssignmentsAssignedPackage, OneOrMany,
    SortDirection,
};

/// Gives the handler's row the name and format that the buyer gave, and whatever else the row lacks.
pub(crate) fn complete(row: &mut ListedCreative, record: &CreativeRecord) {
    let Some(synced) = record.creative.synced() else { return };
    row.name.clone_from(&synced.name);
    if synced.format_id.is_some() || synced.format_kind.is_some() {
        row.format_id.clone_from(&synced.format_id);
        row.format_kind.clone_from(&synced.format_kind);
        row.format_option_ref.clone_from(&synced.format_option_ref);
    }
    row.assets.get_or_insert_with(|| synced.assets.clone());
    row.component_assets = row.component_assets.take().or_else(|| synced.component_assets.clone());
    row.tags = row.tags.take().or_else(|| synced.tags.clone());
    row.rights = row.rights.take().or_else(|| synced.rights.clone());
}

/// Whether a row passes the filters that are about the creative itself.
pub(crate) fn passes(row: &ListedCreative, filters: &CreativeFilters) -> bool {
    fn among<T: PartialEq>(wanted: &Option<Vec<T>>, own: Option<&T>) -> bool {
        wanted.as_ref().is_none_or(|wanted| own.is_some_and(|own| wanted.contains(own)))
    }
    fn any<T>(wanted: &Option<Vec<T>>, matches: impl Fn(&T) -> bool) -> bool {
        wanted.as_ref().is_none_or(|wanted| wanted.iter().any(matches))
    }
    let kind = row.format_kind.clone().or_else(|| formats::kind_of(row.format_id.as_deref()?));
    let has_tag = |tag: &String| row.tags.iter().flatten().any(|own| own == tag);
    let has_name = |part: &String| row.name.to_lowercase().contains(&part.to_lowercase());
    let has_format = |id: &_| row.format_id.as_ref().is_some_and(|own| formats::same_id(own, id));
    let shows_archived = filters.statuses.is_some() || filters.creative_ids.is_some();
    among(&filters.creative_ids, Some(&row.creative_id))
        && among(&filters.statuses, Some(&row.status))
        && (shows_archived || row.status != CreativeStatus::Archived)
        && among(&filters.concept_ids, row.concept_id.as_ref())
        && among(&filters.format_kinds, kind.as_ref())
        && any(&filters.format_ids, has_format)
        && any(&filters.asset_types, |wanted| has_asset(row, wanted.as_str()))
        && any(&filters.tags_any, has_tag)
        && filters.tags.iter().flatten().all(has_tag)
        && filters.name_contains.as_ref().is_none_or(has_name)
        && is_between(&filters.created_after, &row.created_date, &filters.created_before)
        && is_between(&filters.updated_after, &row.updated_date, &filters.updated_before)
}

/// The spec has this filter look at single assets only, and not into lists.
fn has_asset(row: &ListedCreative, wanted: &str) -> bool {
    row.assets.iter().flatten().any(|(_, slot)| match slot {
        OneOrMany::One(asset) => {
            crate::domain::studio::type_of(asset).is_some_and(|own| own.as_str() == wanted)
        }
        OneOrMany::Many(_) => false,
    })
}

fn is_between(after: &Option<DateTime>, at: &DateTime, before: &Option<DateTime>) -> bool {
    let ordered = |early: &DateTime, late: &DateTime| {
        early.timestamp().ok().zip(late.timestamp().ok()).is_some_and(|(early, late)| early < late)
    };
    after.as_ref().is_none_or(|after| ordered(after, at))
        && before.as_ref().is_none_or(|before| ordered(at, before))
}

/// Whether the query cannot be answered without the assignments of every creative.
pub(crate) fn needs_assignments(
    filters: &CreativeFilters,
    sort: &ListCreativesRequestSort,
) -> bool {
    filters.media_buy_ids.is_some()
        || filters.assigned_to_packages.is_some()
        || filters.unassigned.is_some()
        || sort.field == Some(CreativeSortField::AssignmentCount)
}

/// Whether a row, which has its assignments, passes the filters that are about them.
pub(crate) fn passes_by_assignment(row: &ListedCreative, filters: &CreativeFilters) -> bool {
    let assigned = row.assignments.as_ref().and_then(|own| own.assigned_packages.as_deref());
    let assigned: &[ListedCreativeAssignmentsAssignedPackage] = assigned.unwrap_or_default();
    let in_buy = |ids: &Vec<_>| {
        assigned.iter().filter_map(|own| own.media_buy_id.as_ref()).any(|id| ids.contains(id))
    };
    let in_package =
        |ids: &Vec<String>| assigned.iter().any(|own| ids.iter().any(|id| own.package_id == *id));
    filters.media_buy_ids.as_ref().is_none_or(in_buy)
        && filters.assigned_to_packages.as_ref().is_none_or(in_package)
        && filters.unassigned.is_none_or(|wanted| wanted == (assignment_count(row) == 0))
}

fn assignment_count(row: &ListedCreative) -> i64 {
    row.assignments.as_ref().map_or(0, |own| own.assignment_count)
}

/// Sorts the newest first, unless the request says otherwise.
pub(crate) fn sort(rows: &mut [ListedCreative], by: &ListCreativesRequestSort) {
    match by.field {
        Some(CreativeSortField::AssignmentCount) => rows.sort_by_key(assignment_count),
        Some(CreativeSortField::Name) => rows.sort_by_cached_key(|row| row.name.to_lowercase()),
        Some(CreativeSortField::Status) => rows.sort_by_cached_key(|row| row.status.to_string()),
        Some(CreativeSortField::UpdatedDate) => {
            rows.sort_by_cached_key(|row| row.updated_date.timestamp().ok())
        }
        _ => rows.sort_by_cached_key(|row| row.created_date.timestamp().ok()),
    }
    if by.direction != Some(SortDirection::Asc) {
        rows.reverse();
    }
}

/// Shows at most `limit` of a row's assignments, and says so if there are more.
pub(crate) fn limit_assignments(row: &mut ListedCreative, limit: usize) {
    let Some(assignments) = &mut row.assignments else { return };
    if let Some(packages) = assignments.assigned_packages.as_mut().filter(|own| own.len() > limit) {
        packages.truncate(limit);
        assignments.returned_assignment_count = Some(limit as i64);
        assignments.assignments_truncated = Some(true);
    }
}

/// Leaves out the optional fields that the request does not select. The format stays, since the schema requires it.
pub(crate) fn select(row: &mut ListedCreative, fields: &[ListCreativesRequestField]) {
    use ListCreativesRequestField as Field;
    macro_rules! keep {
        ($($($selector:ident)|+ => $($field:ident),+;)*) => {$(
            if !fields.iter().any(|field| matches!(field, $(Field::$selector)|+)) {
                $(row.$field = None;)+
            }
        )*};
    }
    keep! {
        Assets | Localization => assets, component_assets;
        Tags => tags;
        Rights | RightsAttestationEvaluations => rights;
        RightsAttestationEvaluations => rights_attestation_evaluations;
        Localization => localization;
        Localization | LocalizationUnavailable => localization_unavailable;
        Assignments => assignments;
        Snapshot => snapshot, snapshot_unavailable_reason;
        Items => items;
        Variables => variables;
        Concept => concept_id, concept_name;
        PricingOptions => pricing_options;
    }
}
