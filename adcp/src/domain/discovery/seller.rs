//! What a seller can do for any product, which bounds what each product may promise.

use crate::domain::targeting;
use crate::types::{FrequencyCapConstraints, Targeting, TargetingCapabilities};

/// What follows from a seller's capabilities and from the fields that its handler of purchases takes.
pub(crate) struct Seller {
    /// The dimensions of targeting that a purchase may have. It is none where the SDK sees no purchase.
    pub dimensions: Option<Vec<&'static str>>,
    /// Whether a purchase may have a frequency cap over all its packages.
    pub takes_shared_cap: bool,
    pub targeting: TargetingCapabilities,
    pub package_caps: FrequencyCapConstraints,
    pub shared_caps: FrequencyCapConstraints,
}

impl Seller {
    /// Whether a purchase may have the dimension `name`.
    pub fn takes(&self, name: &str) -> bool {
        self.dimensions.as_ref().is_none_or(|taken| taken.contains(&name))
    }

    /// The first dimension of `asked` that a purchase may not have.
    pub fn refuses(&self, asked: &Targeting) -> Option<&'static str> {
        targeting::names(asked).find(|name| !self.takes(name))
    }
}
