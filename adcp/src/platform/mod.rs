//! What an adopter implements: [`Platform`], and a trait for each domain of the protocol.

mod account;
pub(crate) mod approval;
mod caller;
pub(crate) mod changed_buy;
mod ctx;
mod domains;
pub(crate) mod faults;
#[cfg(feature = "media-buy")]
mod holds;
mod job;
pub(crate) mod journal;
mod key;
mod origin;
mod records;
mod reply;
mod routes;
mod scope;
mod settlement;
pub mod specialisms;
mod steps;
pub(crate) mod timer;
#[cfg(feature = "media-buy")]
pub(crate) mod wanted;

pub use account::{Account, Provision};
pub use caller::Caller;
pub use ctx::{AnyMode, Ctx, MayBeLive, TestOnly};
pub use domains::traits::*;
#[cfg(feature = "media-buy")]
pub use holds::{Hold, HoldLine, HoldRequest, Holds};
pub use job::{HasJob, Later, Resume, TaskRef};
pub use key::{AccountKey, NaturalKey};
pub use records::Records;
pub use reply::{Answer, Reply, done, needs_input};
pub use routes::Handles;
pub use settlement::{HeldClaim, Settlement};
pub use specialisms::Specialism;
pub use steps::{DurableStep, StepName};
pub use timer::Timer;

pub(crate) use account::Identity;
pub(crate) use faults::Fault;
pub(crate) use job::{Deferred, Frame, Job};
pub(crate) use origin::Origin;
pub(crate) use reply::{Output, Step};
pub(crate) use routes::{Erased, Reader, Route, Routes};
pub(crate) use scope::{Inherited, Scope, TENANT_MARK, in_tenant, parts_of, scope_of};
pub(crate) use settlement::Settled;
pub(crate) use steps::Pass;

use crate::Result;
use crate::upstream::Upstream;

/// An agent: who its accounts are, and what kind of upstream serves them.
///
/// Put [`#[adcp::platform]`](macro@crate::platform) on the impl, and on the impl of each domain trait.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a platform",
    note = "add `#[adcp::platform] impl Platform for {Self}`, with its `resolve` method"
)]
pub trait Platform: Send + Sync + Sized + 'static {
    /// The adopter's own record of an account. It is `()` if left out.
    type Account: Send + Sync + 'static;

    /// The client that handlers get from the context. It is [`Http`](crate::upstream::Http) if left out.
    type Upstream: Upstream;

    #[doc(hidden)]
    const ADD_THE_ADCP_PLATFORM_ATTRIBUTE: fn(&mut Routes<Self>);

    /// Finds the account that `who` means by `key`, or with no key, the caller's home account.
    ///
    /// This is the only source of a mode, so take it from your own records and never from `key`. Answer
    /// [`Error::account_not_found`](crate::Error::account_not_found) for an unknown account and for another caller's.
    fn resolve(
        &self,
        who: &Caller,
        key: Option<&AccountKey>,
    ) -> impl Future<Output = Result<Account<Self>>> + Send;

    /// Takes in one entry of `sync_accounts`: opens the account if it is new, or keeps its billing details.
    ///
    /// Answer whether the account was opened, or in a dry run would be; [`resolve`](Self::resolve) must then find
    /// it. An error refuses this entry alone. A resolver that derives accounts from their keys needs none of this.
    fn provision(
        &self,
        who: &Caller,
        asked: &Provision<'_>,
    ) -> impl Future<Output = Result<bool>> + Send {
        let _ = (who, asked);
        async { Ok(false) }
    }

    /// Says what became of a request whose outcome was lost. A handler whose [steps](Ctx::step) can each be
    /// found or repeated needs none of this.
    ///
    /// It is asked when the buyer sends the request again, and meanwhile by the SDK itself. Until this or an operator settles it, the request's key stays claimed and the handler is not run again.
    fn reconcile(
        &self,
        claim: &HeldClaim<'_>,
        cx: &Ctx<Self>,
    ) -> impl Future<Output = Result<Settlement>> + Send {
        let _ = (claim, cx);
        async { Ok(Settlement::unknown()) }
    }
}

/// What the attribute's expansion refers to. None of it is public API.
#[doc(hidden)]
pub mod __private {
    pub use super::domains::{by_method, domain};
    pub use super::job::ReplyOf;
    pub use super::routes::{Absent, Domain, Probe, Routes};
    pub use crate::domain::fields::{Arms, Declaration, Handling, Whole};
}
