//! Why a product cannot run one kind of targeting.

use super::exceeds;
use crate::types::ErrorCode;
use crate::{Error, Result};

/// Why a product cannot run one dimension.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    NotOffered,
    TooMany,
    Values,
    Ages,
    SoldTogether,
    UnknownCollection,
    /// The placement reference at this index is wrong.
    Placement(usize, &'static str),
}

impl Fault {
    pub fn count(limit: Option<i64>, count: usize) -> Result<(), Fault> {
        if exceeds(limit, count) { Err(Fault::TooMany) } else { Ok(()) }
    }

    pub fn values(all_supported: bool) -> Result<(), Fault> {
        all_supported.then_some(()).ok_or(Fault::Values)
    }

    pub fn at(self, place: String) -> Error {
        let message = match self {
            Fault::NotOffered => "the product does not offer this targeting",
            Fault::TooMany => "this is more values than the product takes on one package",
            Fault::Values => "the product cannot target one of these values",
            Fault::Ages => "the product cannot target exactly these ages",
            Fault::SoldTogether => "the product's placements are sold only together",
            Fault::UnknownCollection => {
                let message = "the product has no such collection";
                return Error::new(ErrorCode::ReferenceNotFound, message).at(place);
            }
            Fault::Placement(index, message) => {
                let inner = pointer!(PlacementSelectionSelected.placement_refs[index]);
                return Error::invalid(place + &inner, message);
            }
        };
        Error::new(ErrorCode::UnsupportedFeature, message).at(place)
    }
}
