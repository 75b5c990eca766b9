//! Asks the buyer's governance agent before money is committed, for an agent that opts in.

#[cfg(feature = "media-buy")]
pub(crate) mod buys;

use super::Rules;
use crate::services::governance::{is_aware, no_context};

pub(super) fn install(rules: &mut Rules) {
    #[cfg(feature = "media-buy")]
    if is_aware(rules) {
        buys::install(rules);
    }
}
