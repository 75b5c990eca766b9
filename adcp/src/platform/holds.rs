//! Reserving inventory for a committed proposal.

use futures_util::future::BoxFuture;

use super::routes::{Domain, Routes};
use super::{Ctx, Platform};
use crate::Result;
pub use crate::domain::proposals::{Hold, HoldLine, HoldRequest};

/// A seller that can reserve inventory at a price. No proposal is committed without it.
///
/// Implement it on the platform that has `create_media_buy`, whose handler then finds the
/// reservation in [`Ctx::hold`].
pub trait Holds: Platform {
    #[doc(hidden)]
    const ADD_THE_ADCP_PLATFORM_ATTRIBUTE: &'static [&'static str];

    /// Reserves all of the request's lines, or answers `None` if the upstream cannot.
    fn hold(
        &self,
        request: &HoldRequest,
        cx: &Ctx<Self>,
    ) -> impl Future<Output = Result<Option<Hold>>> + Send;

    /// Lets go of a hold that will not be bought. By default it is left to expire.
    fn release(&self, hold: &Hold, cx: &Ctx<Self>) -> impl Future<Output = Result<()>> + Send {
        let _ = (hold, cx);
        async { Ok(()) }
    }
}

type Running<'a, T> = BoxFuture<'a, Result<T>>;

/// A platform's methods of [`Holds`].
pub(crate) struct HoldRoutes<P: Platform> {
    pub hold: for<'a> fn(&'a P, &'a HoldRequest, &'a Ctx<P>) -> Running<'a, Option<Hold>>,
    pub release: for<'a> fn(&'a P, &'a Hold, &'a Ctx<P>) -> Running<'a, ()>,
}

impl<P: Holds> Domain<P> for super::domains::domain::Holds {
    fn add(routes: &mut Routes<P>) {
        routes.holds = Some(HoldRoutes {
            hold: |platform, request, cx| Box::pin(platform.hold(request, cx)),
            release: |platform, hold, cx| Box::pin(platform.release(hold, cx)),
        });
    }
}

impl<P: Platform, S> Ctx<P, S> {
    /// The reservation that this `create_media_buy` or `update_media_buy` uses up, if it executes a proposal.
    pub fn hold(&self) -> Option<Hold> {
        self.scope().handed_on.lock().get().cloned()
    }
}
