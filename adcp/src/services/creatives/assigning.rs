//! The assignments of `sync_creatives`, which become calls of the handler of `update_media_buy`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::library::Library;
use super::suitability::Suitability;
use super::trafficking::refusal_of_stored;
use crate::domain::buy::{BuyRecord, PackageRecord};
use crate::domain::creatives::assignments::{Lineup, Operation};
use crate::server::Call;
use crate::services::sales::assignments::{Placed, permits, place, unfinished};
use crate::services::sales::ledger::Ledger;
use crate::services::sales::waiting;
use crate::types::tools::UpdateMediaBuy;
use crate::types::{
    CreativeId, CreativeToSync, ErrorCode, MediaBuyId, MediaBuyStatus, PackageId, PackageUpdate,
};
use crate::upstream::Effect;
use crate::{Error, Result};

/// The creatives of a request, each with its pointer.
pub(super) type Sent<'a> = HashMap<&'a CreativeId, (&'a str, &'a CreativeToSync)>;

/// Finds packages by their ids, and reads each buy once.
#[derive(Default)]
struct Packages(HashMap<PackageId, (Arc<BuyRecord>, usize)>);

impl Packages {
    async fn find(
        &mut self,
        call: Call<'_>,
        id: &PackageId,
    ) -> Result<Option<(&Arc<BuyRecord>, &PackageRecord)>> {
        if !self.0.contains_key(id)
            && let Some(buy) = Ledger::of(call).by_package(id).await?.map(Arc::new)
        {
            self.0.extend(buy.places().into_iter().map(|(id, place)| (id, (buy.clone(), place))));
        }
        Ok(self.0.get(id).map(|(buy, place)| (buy, &buy.packages[*place])))
    }
}

fn lineup_of(package: &PackageRecord) -> Lineup {
    Lineup::new(package.package.creative_assignments.as_deref().unwrap_or_default())
}

fn no_such_package() -> Error {
    Error::new(ErrorCode::PackageNotFound, "no such package")
}

/// The packages that run each of these creatives, or will, each with its buy.
pub(super) async fn running(
    call: Call<'_>,
    creatives: &[&CreativeId],
) -> Result<Vec<Vec<(PackageId, Arc<BuyRecord>)>>> {
    let mut all = Vec::with_capacity(creatives.len());
    for uses in Ledger::of(call).assignments_of(creatives).await? {
        let open = uses.into_iter().filter(|(_, buy)| *buy.status() != MediaBuyStatus::Completed);
        all.push(open.map(|(used, buy)| (used.package_id, buy)).collect());
    }
    Ok(all)
}

/// Why each of the `changed` creatives cannot take the place of the version that packages have.
///
/// This comes before the handler, since an assigned creative serves as soon as it is changed.
pub(super) async fn check_versions(
    call: Call<'_>,
    changed: &[(&str, &CreativeToSync)],
    operations: &[Operation],
) -> Result<HashMap<CreativeId, Error>> {
    let stays = final_states(operations);
    let ids: Vec<_> = changed.iter().map(|(_, creative)| &creative.creative_id).collect();
    let mut suitability = Suitability::new(call);
    let mut refusals = HashMap::new();
    for ((at, creative), uses) in changed.iter().zip(running(call, &ids).await?) {
        for (id, buy) in uses {
            let leaves = stays.get(&(&creative.creative_id, &id)) == Some(&false);
            let Some(own) = buy.package(&id).filter(|_| !leaves) else { continue };
            let refusal = suitability.refusal(creative, &own.package, buy.offer(own), at).await?;
            if let Some(refusal) = refusal {
                refusals.insert(creative.creative_id.clone(), refusal);
                break;
            }
        }
    }
    Ok(refusals)
}

/// Whether each creative that the operations name ends up on the package.
fn final_states(operations: &[Operation]) -> BTreeMap<(&CreativeId, &PackageId), bool> {
    let mut states = BTreeMap::new();
    for own in operations {
        states.extend(own.replaces.as_ref().map(|old| ((old, &own.package_id), false)));
        states.insert((own.creative_id(), &own.package_id), !own.removes);
    }
    states
}

/// The refusal of each operation, if it has one. Weights that change nothing are taken out.
pub(super) async fn check(
    call: Call<'_>,
    operations: &mut [Operation],
    sent: &Sent<'_>,
) -> Result<Vec<Option<Error>>> {
    let assigned = operations.iter().filter(|own| !own.removes).map(Operation::creative_id);
    let unsent: Vec<_> = assigned.filter(|id| !sent.contains_key(id)).collect();
    let library = Library::of(call).assignable(&unsent).await?;

    let mut packages = Packages::default();
    let mut suitability = Suitability::new(call);
    let mut lineups: HashMap<PackageId, Lineup> = HashMap::new();
    let mut refusals = Vec::with_capacity(operations.len());
    for operation in operations.iter() {
        let at_package = format!("{}{}", operation.at, pointer!(AssignmentToSync.package_id));
        let at_creative = format!("{}{}", operation.at, pointer!(AssignmentToSync.creative_id));
        let Some((buy, own)) = packages.find(call, &operation.package_id).await? else {
            refusals.push(Some(no_such_package().at(at_package)));
            continue;
        };
        let lineup = lineups.entry(operation.package_id.clone()).or_insert_with(|| lineup_of(own));
        let conflict = waiting::refusal_of_assignment(call, buy, &operation.package_id).await?;
        let allowed = permits(call, buy, own)
            .and_then(|()| conflict.map_or(Ok(()), Err))
            .map_err(|error| error.at(at_package))
            .and_then(|()| check_placements(call, operation))
            .and_then(|()| lineup.check(operation));

        let id = operation.creative_id();
        let refusal = match (allowed, sent.get(id), library.get(id)) {
            (Err(error), ..) => Some(error),
            _ if operation.removes => None,
            (_, Some((at, creative)), _) => {
                suitability.refusal(creative, &own.package, buy.offer(own), at).await?
            }
            (_, _, Some(record)) => {
                let refusal =
                    refusal_of_stored(&mut suitability, record, &own.package, buy.offer(own));
                refusal.await?.map(|error| error.at(at_creative))
            }
            _ => Some(Error::new(ErrorCode::CreativeNotFound, "no such creative").at(at_creative)),
        };
        if refusal.is_none() {
            lineup.apply(operation);
        }
        refusals.push(refusal);
    }

    let weight = pointer!(UpdateMediaBuyRequest.packages.creative_assignments.weight);
    if !call.fields::<UpdateMediaBuy>().accepts(weight) {
        let equal = lineups.iter().filter(|(_, lineup)| lineup.has_equal_weights());
        let equal: HashSet<_> = equal.map(|(id, _)| id).collect();
        for (operation, refusal) in operations.iter_mut().zip(&mut refusals) {
            if operation.assignment.weight.take().is_some()
                && !equal.contains(&operation.package_id)
            {
                let message = "this seller rotates a package's creatives equally";
                let at = format!("{}{}", operation.at, pointer!(AssignmentToSync.weight));
                refusal.get_or_insert(Error::new(ErrorCode::UnsupportedFeature, message).at(at));
            }
        }
    }
    Ok(refusals)
}

fn check_placements(call: Call<'_>, operation: &Operation) -> Result<()> {
    let field = pointer!(UpdateMediaBuyRequest.packages.creative_assignments.placement_ids);
    if operation.assignment.placement_ids.is_none()
        || call.fields::<UpdateMediaBuy>().accepts(field)
    {
        return Ok(());
    }
    let message = "this seller runs a creative on all of a package's placements";
    let at = format!("{}{}", operation.at, pointer!(AssignmentToSync.placement_ids));
    Err(Error::new(ErrorCode::UnsupportedFeature, message).at(at))
}

/// What became of one creative on one package.
pub(super) enum Outcome {
    Assigned,
    /// It was taken off, or the package was given its new version.
    Done,
    /// The seller has yet to make the change, which is the task of this id.
    Waiting(String),
    Failed(Error),
}

pub(super) type Outcomes = BTreeMap<(CreativeId, PackageId), Outcome>;

/// What one buy is to get, by package. A package with no operation gets a creative's new version.
type Changes<'a> = BTreeMap<PackageId, Vec<&'a Operation>>;

/// Makes the assignments, and gives each `synced` creative to those of its packages that `lack` it as it is now.
///
/// A failure that may pass ends the attempt, so that a later one goes on. Any other is that buy's outcome.
pub(super) async fn carry_out(
    call: Call<'_>,
    operations: &[Operation],
    synced: &[&CreativeId],
    lacks: &(dyn Fn(&CreativeId, &PackageRecord) -> bool + Sync),
    dry_run: bool,
) -> Result<Outcomes> {
    let mut packages = Packages::default();
    let mut buys: BTreeMap<MediaBuyId, (Arc<BuyRecord>, Changes<'_>)> = BTreeMap::new();
    let mut results: HashMap<PackageId, Result<Placed>> = HashMap::new();
    for operation in operations {
        // The buy may have changed while the handler worked.
        let found = packages.find(call, &operation.package_id).await?.ok_or_else(no_such_package);
        match found.and_then(|(buy, own)| permits(call, buy, own).map(|()| buy)) {
            Ok(buy) => {
                let entry = buys.entry(buy.id().clone());
                let (_, changes) = entry.or_insert_with(|| (buy.clone(), Changes::new()));
                changes.entry(operation.package_id.clone()).or_default().push(operation);
            }
            Err(error) => drop(results.insert(operation.package_id.clone(), Err(error))),
        }
    }
    let mut touched = BTreeMap::new();
    for (creative, uses) in synced.iter().zip(running(call, synced).await?) {
        for (package, buy) in uses {
            if !buy.package(&package).is_some_and(|own| lacks(creative, own)) {
                continue;
            }
            touched.insert(((*creative).clone(), package.clone()), false);
            let entry = buys.entry(buy.id().clone());
            entry.or_insert_with(|| (buy, Changes::new())).1.entry(package).or_default();
        }
    }

    // An earlier attempt may have left a buy half done, though it no longer seems to lack anything.
    for id in unfinished(call) {
        if let Some(buy) = Ledger::of(call).get(&id).await? {
            buys.entry(buy.id().clone()).or_insert_with(|| (Arc::new(buy), Changes::new()));
        }
    }
    for (buy, changes) in buys.values() {
        let result = match dry_run {
            true => Ok(Placed::Made),
            false => place(call, buy, |latest: &BuyRecord| updates(latest, changes)).await,
        };
        if let Err(error) = &result
            && (call.effect() == Effect::Unknown
                || (error.is_transient() && call.scope().journal.keeps_calls()))
        {
            return Err(error.clone());
        }
        results.extend(changes.keys().map(|package| (package.clone(), result.clone())));
    }

    let states = final_states(operations);
    for own in operations {
        let stays = states.get(&(own.creative_id(), &own.package_id)) == Some(&true);
        touched.insert((own.creative_id().clone(), own.package_id.clone()), stays);
    }
    let outcome = |(pair, stays): ((CreativeId, PackageId), bool)| {
        let outcome = match results.get(&pair.1)? {
            Ok(Placed::Made) if stays => Outcome::Assigned,
            Ok(Placed::Made) => Outcome::Done,
            Ok(Placed::Waiting(task)) => Outcome::Waiting(task.clone()),
            Err(error) => Outcome::Failed(error.clone()),
        };
        Some((pair, outcome))
    };
    Ok(touched.into_iter().filter_map(outcome).collect())
}

/// The whole list of assignments that each changed package is to have.
fn updates(buy: &BuyRecord, changes: &Changes<'_>) -> Vec<PackageUpdate> {
    let update = |own: &PackageRecord| {
        let operations = changes.get(&own.package.package_id)?;
        let mut lineup = lineup_of(own);
        operations.iter().for_each(|operation| lineup.apply(operation));
        let update = PackageUpdate::new(&own.package.package_id);
        Some(update.creative_assignments(lineup.into_assignments()))
    };
    buy.packages.iter().filter_map(update).collect()
}
