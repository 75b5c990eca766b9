//! The builder's methods for creative agents.

use crate::creative::Format;
use crate::domain::studio::Catalog;
use crate::platform::Platform;
use crate::server::Server;
use crate::services::studio::Preflight;

impl<P: Platform> Server<P> {
    /// States the formats that a creative agent builds, previews or hosts.
    ///
    /// The SDK publishes them, refuses a request for any other, and tells a handler which one is
    /// meant in `target_capability_id`, however the buyer named it.
    pub fn creative_formats(mut self, formats: impl IntoIterator<Item = Format>) -> Self {
        self.settings.insert(Catalog(formats.into_iter().collect()));
        self
    }

    /// Serves `get_creative_features`, by which a buyer learns beforehand whether a creative fits
    /// one of the [`creative_formats`](Self::creative_formats) and uses only HTTPS.
    ///
    /// The spec counts that tool as governance, so the agent then lists that protocol too.
    pub fn creative_preflight(mut self) -> Self {
        self.settings.insert(Preflight);
        self
    }
}
