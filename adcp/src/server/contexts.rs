//! Contexts for work that no buyer has asked for.

use std::sync::Arc;

use super::{Engine, Work};
use crate::Result;
use crate::platform::{AccountKey, Caller, Ctx, Platform};
use crate::wire::Version;

/// Opens an account's context outside a request, for a staff action, a report or a sweep.
#[derive(Clone)]
pub struct Contexts(pub(super) Arc<Engine>);

impl Contexts {
    /// The context of the account that `who` means by `key`, from your resolver and so in that account's own mode.
    ///
    /// Its calls give way to buyers' within an upstream's quota. It has no journal, so its steps are plain calls:
    /// for work that must survive a crash, [set a timer](Ctx::set_timer) from it. Open one for each piece of work,
    /// since it does not see a later change to the account.
    pub async fn open<P: Platform>(&self, who: &Caller, key: Option<AccountKey>) -> Result<Ctx<P>> {
        let work = Arc::<Work>::default();
        work.trail.put_in_background();
        self.0.open(who, key, Version::current(), work).await?.context(&self.0).await
    }
}
