//! The builder's option for proposals.

use crate::platform::Platform;
use crate::server::{Proposals, Server};

impl<P: Platform> Server<P> {
    /// Makes, stores and executes proposals, for buyers of the compact tools and of `get_products`.
    ///
    /// The adapter's `create_media_buy` then gets packages, never a proposal's id. A proposal is
    /// committed only if the adapter [holds](crate::platform::Holds) its inventory. The agent must
    /// declare the `wholesale` buying mode.
    pub fn proposals(mut self, proposals: Proposals) -> Self {
        self.settings.insert(proposals);
        self
    }
}
