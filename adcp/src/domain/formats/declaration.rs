//! The rules that a format option must keep itself, from the `x-adcp-validation` of its kind's schema.

use super::fault::Faults;
use super::{Accepted, coordinated, ctv, stateful};
use crate::types::ProductFormatDeclaration as Kind;

/// What is found in an option's parameters. Each pointer is into the option.
#[derive(Default)]
pub(super) struct Findings {
    /// No manifest is valid for an option that has one of these.
    pub faults: Faults,
    pub warnings: Faults,
}

pub(super) fn check(format: &Accepted<'_>) -> Findings {
    let mut found = Findings::default();
    let Some(option) = format.option else { return found };
    ctv::check(option, &format.limits, &mut found);
    match option {
        Kind::SellerRenderedStatefulDisplay(own) => {
            stateful::check_template(&own.params, &format.limits.slots, &mut found);
        }
        Kind::CoordinatedPlacements(own) => {
            coordinated::check_declaration(&own.params, format.product, &mut found);
        }
        _ => {}
    }
    found
}
