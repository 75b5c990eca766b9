//! Which compact tool carries out each action that a media buy allows.

use super::change_terms;
use crate::domain::buy::actions::finer;
use crate::domain::twin::twin;
use crate::types::{
    CanonicalMediaBuyAction, CanonicalMediaBuyActionControlMediaBuy as Control,
    CanonicalMediaBuyActionControlMediaBuyAction as ControlAction, CanonicalMediaBuyActionMode,
    CanonicalMediaBuyActionRefineProposals as Refine,
    CanonicalMediaBuyActionRefineProposalsAction as RefineAction,
    CanonicalMediaBuyActionSyncCreatives as Creatives, CommercialTerms, MediaBuyAvailableAction,
    MediaBuyAvailableActionId as Id,
};

/// The tools through which a buyer can change a media buy.
#[derive(Clone, Copy)]
pub(crate) struct Offered {
    pub control: bool,
    pub amendments: bool,
    pub creatives: bool,
}

/// Whether a seller that lists the coarse action over this one surely means it too.
fn is_sure(action: &Id) -> bool {
    use Id::*;
    matches!(
        action,
        IncreaseBudget
            | DecreaseBudget
            | ReallocateBudget
            | ExtendFlight
            | ReplaceCreative
            | UpdateCreativeAssignments
    )
}

/// Each of the `allowed` actions that a tool on offer carries out, in the mode that the seller gave it.
///
/// An action names its change term, if the buy's accepted `terms` have one.
pub(crate) fn routed<'a>(
    allowed: impl IntoIterator<Item = &'a MediaBuyAvailableAction>,
    offered: Offered,
    terms: Option<&CommercialTerms>,
) -> Vec<CanonicalMediaBuyAction> {
    let allowed: Vec<_> = allowed.into_iter().collect();
    let named = allowed.iter().map(|entry| (&entry.action, *entry));
    let has_term =
        |action: &Id| terms.and_then(|terms| change_terms::find(terms, action.as_str())).is_some();
    let covered = allowed.iter().flat_map(|entry| {
        let finer = finer(&entry.action).iter();
        finer
            .filter(|own| has_term(own) || (is_sure(own) && entry.action != Id::UpdatePackages))
            .map(|own| (own, *entry))
    });
    let mut seen = std::collections::HashSet::new();
    let distinct = named.chain(covered).filter(|(action, _)| seen.insert(*action));
    distinct.filter_map(|(action, entry)| route(action, entry, offered, terms)).collect()
}

fn route(
    action: &Id,
    entry: &MediaBuyAvailableAction,
    offered: Offered,
    terms: Option<&CommercialTerms>,
) -> Option<CanonicalMediaBuyAction> {
    let mode: CanonicalMediaBuyActionMode = twin(&entry.mode).ok()?;
    if matches!(mode, CanonicalMediaBuyActionMode::Unrecognized(_)) {
        return None;
    }
    let term_id = terms.and_then(|terms| change_terms::id_for(terms, action.as_str(), entry));
    macro_rules! by {
        ($tool:ident, $action:expr) => {{
            let mut routed = $tool::new($action, mode);
            carry!(entry => routed: sla, change_term_id, terms_ref, applicable_package_ids);
            if term_id.is_some() {
                // A buyer may read `terms_ref` as the term's id, and the term has the seller's reference.
                (routed.change_term_id, routed.terms_ref) = (term_id, None);
            }
            routed.into()
        }};
    }
    match (action, ControlAction::from(action.as_str())) {
        (Id::ReplaceCreative | Id::UpdateCreativeAssignments | Id::RemoveCreative, _) => {
            offered.creatives.then(|| by!(Creatives, action.as_str()))
        }
        (Id::ExtendFlight, _) => {
            offered.amendments.then(|| by!(Refine, RefineAction::ExtendFlight))
        }
        // No compact tool of the SDK's shortens a flight, adds a package or assigns a catalog.
        (_, ControlAction::Unrecognized(_) | ControlAction::UpdateCatalogAssignments) => None,
        (_, control) => offered.control.then(|| by!(Control, control)),
    }
}
