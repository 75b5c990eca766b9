//! The builder's settings for products.

use std::sync::Arc;
use std::time::Duration;

use crate::Result;
use crate::platform::Platform;
use crate::server::Server;
use crate::services::discovery::index::MaxAge;
use crate::services::discovery::query::BriefReader;
use crate::types::Targeting;

impl<P: Platform> Server<P> {
    /// Gives the SDK your way to find the hard targeting in a brief. It reads no brief by itself.
    ///
    /// What `read` returns is bound to products like a `targeting_overlay`, and confirmed to the buyer.
    /// A request whose own overlay contradicts it is refused. See [discovery](crate::guide::discovery).
    pub fn brief_targeting<F>(mut self, read: impl Fn(String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Option<Targeting>>> + Send + 'static,
    {
        self.settings.insert(BriefReader(Arc::new(move |brief| Box::pin(read(brief)))));
        self
    }

    /// Sets how long a purchase may be checked against a product as your handler last gave it. The default is 60 seconds.
    ///
    /// It matters only if the handler returns more than the [products that are wanted](crate::platform::Ctx::wanted_products).
    /// With zero, every purchase calls the handler.
    pub fn catalog_max_age(mut self, age: Duration) -> Self {
        self.settings.insert(MaxAge(age));
        self
    }
}
