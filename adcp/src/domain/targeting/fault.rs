//! Why a product cannot run one kind of targeting.

use super::exceeds;
use crate::types::ErrorCode;
use crate::{Error, Result};

/// A dimension's name, with why a product cannot run it.
pub(super) type Refusal = (&'static str, Fault);

/// Why a product cannot run one dimension.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    NotOffered,
    TooMany,
    Values,
    /// It has the least and the greatest age of a narrower range that the product can target, if there is one.
    Ages(Option<(Option<i64>, Option<i64>)>),
    UnknownAges,
    /// The range of ages has nobody in it.
    NoAges(&'static str),
    /// One of the excluded areas is also targeted.
    BothWays,
    SoldTogether,
    UnknownCollection,
    /// The placement reference at this index is wrong.
    Placement(usize, &'static str),
    /// The product lacks what the area at this index names in this member.
    UnsupportedPlace(usize, &'static str),
    /// This member of the area at this index is wrong, for this reason.
    InvalidPlace(usize, &'static str, &'static str),
}

impl Fault {
    pub fn count(limit: Option<i64>, count: usize) -> Result<(), Fault> {
        if exceeds(limit, count) { Err(Fault::TooMany) } else { Ok(()) }
    }

    pub fn values(all_supported: bool) -> Result<(), Fault> {
        all_supported.then_some(()).ok_or(Fault::Values)
    }

    /// The error for the dimension `name` of the package or request at the pointer `at`.
    pub fn of_dimension(self, name: &str, at: &str) -> Error {
        let place = format!("{at}{}/{name}", pointer!(PackageRequest.targeting_overlay));
        let unsupported = |message, at| Error::new(ErrorCode::UnsupportedFeature, message).at(at);
        let message = match self {
            Fault::NotOffered => "the product does not offer this targeting",
            Fault::TooMany => "this is more values than the product takes on one package",
            Fault::Values => "the product cannot target one of these values",
            Fault::Ages(narrower) => {
                let error = unsupported("the product cannot target exactly these ages", place);
                return error.suggestion(other_ages(narrower));
            }
            Fault::UnknownAges => {
                let inner = pointer!(DemographicTargetingIntent.age.include_unknown);
                let message = "the product cannot treat people of unknown age in this way";
                return unsupported(message, place + inner);
            }
            Fault::NoAges(message) => {
                return Error::invalid(place + pointer!(DemographicTargetingIntent.age), message);
            }
            Fault::UnsupportedPlace(index, member) => {
                let message = "the product cannot target such places";
                return unsupported(message, format!("{place}/{index}{member}"));
            }
            Fault::InvalidPlace(index, member, message) => {
                return Error::invalid(format!("{place}/{index}{member}"), message);
            }
            Fault::BothWays => {
                return Error::invalid(place, "an area is both targeted and excluded");
            }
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
        unsupported(message, place)
    }
}

fn other_ages(narrower: Option<(Option<i64>, Option<i64>)>) -> String {
    match narrower {
        Some((Some(min), Some(max))) => format!("The product can target the ages {min} to {max}."),
        Some((Some(min), None)) => format!("The product can target the ages from {min} up."),
        Some((None, Some(max))) => format!("The product can target the ages up to {max}."),
        _ => "Ask for ages that the product's demographic_targeting allows.".to_owned(),
    }
}
