//! `sync_creatives`: refuses what could not run, stores the rest, and then makes the assignments.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::inline::Uploaded;
use super::library::Library;
use super::{assigning, rows, screening, v1};
use crate::domain::buy::PackageRecord;
use crate::domain::creatives::assignments::Operation;
use crate::platform::Step;
use crate::server::{Call, Flow, Service};
use crate::services::accounts;
use crate::types::tools::{CreateMediaBuy, SyncCreatives, UpdateMediaBuy};
use crate::types::{
    CreativeAction, CreativeId, CreativeToSync, ErrorCode, ErrorInfo, PackageId,
    SyncCreativesRequest, SyncCreativesSuccess, SyncedCreative, ValidationMode,
};
use crate::{Error, Result};

pub(super) struct Syncing;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Prepared {
    strict: bool,
    dry_run: bool,
    /// The creatives that the handler gets, each with its place in the buyer's list.
    creatives: Vec<(usize, CreativeToSync)>,
    /// The rows of those that it does not get.
    refused: Vec<(usize, SyncedCreative)>,
    /// The assignments that the SDK is to make.
    operations: Vec<Operation>,
    refused_operations: Vec<(CreativeId, PackageId, ErrorInfo)>,
}

impl Service for Syncing {
    type Tool = SyncCreatives;
    type Prepared = Prepared;
    type Outcome = SyncCreativesSuccess;

    async fn prepare(request: &mut SyncCreativesRequest, call: Call<'_>) -> Result<Prepared> {
        let deletes = request.delete_missing == Some(true);
        if deletes && request.creative_ids.is_some() {
            let message = "delete_missing is about the whole library, so it takes no creative_ids";
            return Err(Error::invalid(pointer!(SyncCreativesRequest.delete_missing), message));
        }
        let mut prepared = Prepared::of(request, call)?;

        let sent = std::mem::take(&mut prepared.creatives);
        // Leaving a creative out of a sync that deletes would archive its earlier version.
        let all_or_none = prepared.strict || deletes;
        let mut refusals =
            screening::screen(call, &sent, &prepared.operations, all_or_none).await?;
        prepared.creatives = sent;
        prepared.leave_out(&mut refusals);

        if let Some(refusal) = prepared.check_operations(call).await?.filter(|_| prepared.strict) {
            return Err(refusal);
        }

        let mut refutations =
            screening::verify(call, &prepared.creatives, prepared.dry_run).await?;
        let refuted = prepared.creatives.iter().find_map(|own| refutations.get(&own.1.creative_id));
        if let Some(refutation) = refuted.filter(|_| all_or_none) {
            return Err(refutation.clone());
        }
        prepared.leave_out(&mut refutations);

        let passed = prepared.creatives.iter().map(|(_, creative)| creative.clone());
        request.creatives = Some(passed.collect::<Vec<_>>()).filter(|all| !all.is_empty());
        rehearse(request, &prepared, call).await?;
        Ok(prepared)
    }

    async fn execute(
        request: SyncCreativesRequest,
        prepared: &Prepared,
        call: Call<'_>,
    ) -> Result<Step> {
        let assigns = request.assignments.is_some() || request.assignment_operations.is_some();
        if request.creatives.is_none() && !assigns {
            return Ok(Step::done(SyncCreativesSuccess::new(Vec::<SyncedCreative>::new())));
        }
        if !prepared.dry_run {
            let ids = prepared.creatives.iter().map(|(_, own)| &own.creative_id);
            Library::of(call).take(&Vec::from_iter(ids)).await?;
        }
        let flow = call.adapter::<SyncCreatives>(request).await?;
        // Once the handler has stored any creative, only its rows can say what happened.
        if let Flow::Done(response) = &flow
            && prepared.strict
            && response.creatives.iter().all(|row| row.action == CreativeAction::Failed)
        {
            prepared.first_failure(response)?;
        }
        Ok(flow.step())
    }

    async fn finish(
        mut prepared: Prepared,
        mut response: SyncCreativesSuccess,
        call: Call<'_>,
    ) -> Result<SyncCreativesSuccess> {
        response.creatives.iter_mut().for_each(|row| prepared.renumber(row));
        rows::record(call, &mut response.creatives, &prepared.creatives, prepared.dry_run).await?;
        response.creatives.extend(prepared.refused.iter().map(|(_, row)| row.clone()));
        let passed = prepared.creatives.iter().map(|(place, own)| (&own.creative_id, *place));
        let refused = prepared.refused.iter().map(|(place, row)| (&row.creative_id, *place));
        let places: HashMap<_, _> = passed.chain(refused).collect();
        response.creatives.sort_by_key(|row| places.get(&row.creative_id).unwrap_or(&usize::MAX));

        // Inline creatives reach other buys only once their own request has succeeded.
        if call.handles::<UpdateMediaBuy>() && Uploaded::of(call)?.is_none() {
            prepared.assign(&mut response.creatives, call).await?;
        }
        if prepared.dry_run {
            response.dry_run = Some(true);
        }
        Ok(response)
    }

    async fn recover(call: Call<'_>) -> Result<Prepared> {
        let mut prepared = Prepared::of(&mut call.request::<SyncCreatives>()?, call)?;
        let mut refused = v1::refused(call)?;
        for (place, creative) in std::mem::take(&mut prepared.creatives) {
            match refused.remove(&creative.creative_id) {
                Some(row) => prepared.refused.push((place, row)),
                None => prepared.creatives.push((place, creative)),
            }
        }
        prepared.check_operations(call).await?;
        Ok(prepared)
    }
}

/// Has the handler try a strict sync first, so that it stores none of the creatives if it would fail one.
async fn rehearse(
    request: &SyncCreativesRequest,
    prepared: &Prepared,
    call: Call<'_>,
) -> Result<()> {
    let could_be_partial = prepared.creatives.len() > 1 || request.delete_missing == Some(true);
    if !(prepared.strict && could_be_partial && screening::can_rehearse(call)) {
        return Ok(());
    }
    match call.adapter::<SyncCreatives>(request.clone().dry_run(true)).await? {
        Flow::Done(response) => prepared.first_failure(&response),
        Flow::Waiting(_) => Ok(()),
    }
}

impl Prepared {
    /// Takes the creatives that are in scope out of the request, and the assignments that are the SDK's to make.
    fn of(request: &mut SyncCreativesRequest, call: Call<'_>) -> Result<Prepared> {
        let scope: Option<HashSet<_>> = request.creative_ids.as_ref().map(HashSet::from_iter);
        let mut seen = HashSet::new();
        let mut creatives = Vec::new();
        for (place, creative) in request.creatives.take().into_iter().flatten().enumerate() {
            if scope.as_ref().is_some_and(|scope| !scope.contains(&creative.creative_id)) {
                continue;
            }
            if !seen.insert(creative.creative_id.clone()) {
                let at = pointer!(SyncCreativesRequest.creatives[place].creative_id);
                return Err(Error::invalid(at, "this creative is sent twice"));
            }
            creatives.push((place, creative));
        }
        Ok(Prepared {
            strict: request.validation_mode != Some(ValidationMode::Lenient),
            dry_run: request.dry_run == Some(true),
            creatives,
            operations: take_operations(request, call)?,
            ..Prepared::default()
        })
    }

    /// Keeps the refused creatives from the handler.
    fn leave_out(&mut self, refusals: &mut HashMap<CreativeId, Error>) {
        self.creatives.retain(|(place, creative)| {
            let Some(error) = refusals.remove(&creative.creative_id) else { return true };
            let row = SyncedCreative::new(&creative.creative_id, CreativeAction::Failed);
            self.refused.push((*place, row.errors([error])));
            false
        });
    }

    /// Sets aside the assignments that cannot be made, and gives the first one's refusal.
    async fn check_operations(&mut self, call: Call<'_>) -> Result<Option<Error>> {
        if self.operations.is_empty() {
            return Ok(None);
        }
        let refused: HashSet<_> = self.refused.iter().map(|(_, row)| &row.creative_id).collect();
        let mut operations = std::mem::take(&mut self.operations);
        operations.retain(|own| !refused.contains(own.creative_id()));
        let placed = screening::with_pointers(&self.creatives);
        let sent = placed.iter().map(|(at, own)| (&own.creative_id, (at.as_str(), *own)));
        let refusals = assigning::check(call, &mut operations, &sent.collect()).await?;

        let first = refusals.iter().flatten().next().cloned();
        for (operation, refusal) in operations.into_iter().zip(refusals) {
            match refusal {
                Some(error) => self.refuse(operation, error),
                None => self.operations.push(operation),
            }
        }
        Ok(first)
    }

    fn refuse(&mut self, operation: Operation, error: Error) {
        let creative = operation.assignment.creative_id;
        self.refused_operations.push((creative, operation.package_id, error.into()));
    }

    /// The error of the first creative that the handler failed, at that creative.
    fn first_failure(&self, response: &SyncCreativesSuccess) -> Result<()> {
        let failed = response.creatives.iter().find(|row| row.action == CreativeAction::Failed);
        let Some(mut row) = failed.cloned() else { return Ok(()) };
        self.renumber(&mut row);
        let error = rows::error_of(&row);
        let sent = self.creatives.iter().find(|(_, own)| own.creative_id == row.creative_id);
        Err(match sent.filter(|_| error.field_path().is_none()) {
            Some((place, _)) => error.at(pointer!(SyncCreativesRequest.creatives[place])),
            None => error,
        })
    }

    /// Makes the handler's errors count in the buyer's list of creatives.
    fn renumber(&self, row: &mut SyncedCreative) {
        for error in row.errors.iter_mut().flatten() {
            let places: Vec<usize> = self.creatives.iter().map(|(place, _)| *place).collect();
            accounts::renumbered(error, field!(SyncCreativesRequest.creatives), &places);
        }
    }

    /// Makes the assignments, and adds to each creative's row what became of them.
    async fn assign(&mut self, rows: &mut Vec<SyncedCreative>, call: Call<'_>) -> Result<()> {
        let failed = rows.iter().filter(|row| row.action == CreativeAction::Failed);
        let failed: HashSet<CreativeId> = failed.map(|row| row.creative_id.clone()).collect();
        self.operations.retain(|own| !failed.contains(own.creative_id()));
        if self.strict && !failed.is_empty() {
            let message = "a creative of this strict sync failed, so no assignment was changed";
            for operation in std::mem::take(&mut self.operations) {
                self.refuse(operation, Error::new(ErrorCode::ValidationError, message));
            }
        }
        let synced = rows.iter().filter(|_| !self.dry_run).filter_map(|row| match row.action {
            CreativeAction::Created | CreativeAction::Updated => Some((&row.creative_id, true)),
            CreativeAction::Unchanged => Some((&row.creative_id, false)),
            _ => None,
        });
        // One that has not changed goes only where an earlier sync has failed to bring it.
        let is_new: BTreeMap<_, _> = synced.collect();
        let lacks = |id: &CreativeId, own: &PackageRecord| is_new[id] || own.awaits(id);
        let synced = Vec::from_iter(is_new.keys().copied());
        let outcomes =
            assigning::carry_out(call, &self.operations, &synced, &lacks, self.dry_run).await?;

        rows::add_assignments(rows, outcomes, &self.refused_operations);
        Ok(())
    }
}

/// The assignments that the SDK is to make. A handler that declares them keeps them, if there is no `update_media_buy`.
fn take_operations(request: &mut SyncCreativesRequest, call: Call<'_>) -> Result<Vec<Operation>> {
    if call.handles::<UpdateMediaBuy>() {
        return Operation::take_all(request);
    }
    // The spec has an agent that sells nothing ignore `assignments`.
    let needed = [
        (
            pointer!(SyncCreativesRequest.assignments),
            request.assignments.is_some() && call.handles::<CreateMediaBuy>(),
        ),
        (
            pointer!(SyncCreativesRequest.assignment_operations),
            request.assignment_operations.is_some(),
        ),
    ];
    let fields = call.fields::<SyncCreatives>();
    match needed.into_iter().find(|(at, needed)| *needed && !fields.declares(at)) {
        Some((at, _)) => {
            let message = "this agent cannot change which creatives a package runs";
            Err(Error::new(ErrorCode::UnsupportedFeature, message).at(at))
        }
        None => Ok(Vec::new()),
    }
}
