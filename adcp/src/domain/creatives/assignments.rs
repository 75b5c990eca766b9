//! Which creatives a package runs, and the changes that a sync asks for.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::domain::stored;
use crate::types::{
    AssignmentOperation, CreativeAssignment, CreativeAssignmentRotationMode, CreativeId, ErrorCode,
    PackageId, SyncCreativesRequest,
};
use crate::{Error, Result};

/// One entry of a sync's `assignments` or `assignment_operations`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Operation {
    /// Its pointer in the request.
    pub at: String,
    pub package_id: PackageId,
    /// The creative that it is about, with the weight and placements that it is to have.
    #[serde(with = "stored")]
    pub assignment: CreativeAssignment,
    /// Whether the creative comes off the package.
    pub removes: bool,
    pub replaces: Option<CreativeId>,
}

impl Operation {
    /// Takes the assignments out of a request, in their order.
    pub fn take_all(request: &mut SyncCreativesRequest) -> Result<Vec<Operation>> {
        macro_rules! assigning {
            ($own:ident, $at:expr) => {{
                let mut assignment = CreativeAssignment::new($own.creative_id);
                assignment.weight = $own.weight;
                assignment.placement_ids = $own.placement_ids;
                let package_id = $own.package_id;
                Operation { at: $at, package_id, assignment, removes: false, replaces: None }
            }};
        }
        let mut all = Vec::new();
        for (index, own) in request.assignments.take().into_iter().flatten().enumerate() {
            all.push(assigning!(own, pointer!(SyncCreativesRequest.assignments[index])));
        }
        for (index, own) in request.assignment_operations.take().into_iter().flatten().enumerate() {
            let at = pointer!(SyncCreativesRequest.assignment_operations[index]);
            all.push(match own {
                AssignmentOperation::Assign(own) => assigning!(own, at),
                AssignmentOperation::Replace(own) => {
                    Operation { replaces: Some(own.replaces_creative_id), ..assigning!(own, at) }
                }
                AssignmentOperation::Unassign(own) => Operation {
                    at,
                    package_id: own.package_id,
                    assignment: CreativeAssignment::new(own.creative_id),
                    removes: true,
                    replaces: None,
                },
                _ => return Err(Error::invalid(at, "there is no such operation")),
            });
        }
        Ok(all)
    }

    pub fn creative_id(&self) -> &CreativeId {
        &self.assignment.creative_id
    }
}

/// A package's assignments while they are changed. Each keeps its place in the list.
#[derive(Clone, Default)]
pub(crate) struct Lineup {
    places: HashMap<CreativeId, usize>,
    assignments: Vec<Option<CreativeAssignment>>,
}

impl Lineup {
    pub fn new(present: &[CreativeAssignment]) -> Lineup {
        let mut lineup = Lineup::default();
        present.iter().for_each(|assignment| lineup.put(assignment.clone()));
        lineup
    }

    pub fn has(&self, creative: &CreativeId) -> bool {
        self.places.contains_key(creative)
    }

    /// Refuses to replace a creative that is not there, since the one that was meant would run on.
    pub fn check(&self, operation: &Operation) -> Result<()> {
        if operation.replaces.as_ref().is_none_or(|old| self.has(old)) {
            return Ok(());
        }
        let place = pointer!(AssignmentOperationReplace.replaces_creative_id);
        Err(Error::new(ErrorCode::ValidationError, "this creative is not assigned to the package")
            .at(format!("{}{place}", operation.at)))
    }

    pub fn apply(&mut self, operation: &Operation) {
        let removed = operation.removes.then(|| operation.creative_id());
        for creative in operation.replaces.iter().chain(removed) {
            if let Some(place) = self.places.remove(creative) {
                self.assignments[place] = None;
            }
        }
        if !operation.removes {
            self.put(operation.assignment.clone());
        }
    }

    fn put(&mut self, assignment: CreativeAssignment) {
        let end = self.assignments.len();
        let place = *self.places.entry(assignment.creative_id.clone()).or_insert(end);
        self.assignments.resize(end.max(place + 1), None);
        self.assignments[place] = Some(assignment);
    }

    /// Whether its weights ask for no more than equal rotation. A weight of 0 is a pause.
    pub fn has_equal_weights(&self) -> bool {
        let mut weights = self.assignments.iter().flatten().map(|own| own.weight);
        let first = weights.next().flatten();
        first != Some(0.0) && weights.all(|weight| weight == first)
    }

    pub fn into_assignments(self) -> Vec<CreativeAssignment> {
        self.assignments.into_iter().flatten().collect()
    }
}

/// Checks that the assignments of the package at the pointer `at` make up one rotation.
pub(crate) fn check_rotation(assignments: &[CreativeAssignment], at: &str) -> Result<()> {
    let mode = |own: &CreativeAssignment| {
        own.rotation_mode.clone().unwrap_or(CreativeAssignmentRotationMode::Weighted)
    };
    let mut taken = HashSet::new();
    for (index, own) in assignments.iter().enumerate() {
        let (place, message) = if mode(own) != mode(&assignments[0]) {
            let place = pointer!(PackageRequest.creative_assignments[index].rotation_mode);
            (place, "all of a package's assignments must have one rotation mode")
        } else if own.sequence_position.is_some_and(|place| !taken.insert((&own.group_id, place))) {
            let place = pointer!(PackageRequest.creative_assignments[index].sequence_position);
            (place, "another assignment of this group has this position")
        } else {
            continue;
        };
        return Err(Error::new(ErrorCode::ValidationError, message).at(format!("{at}{place}")));
    }
    Ok(())
}
