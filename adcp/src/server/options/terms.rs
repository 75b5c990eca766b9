//! The builder's settings for accountability terms, governance and provenance.

use crate::platform::Platform;
use crate::server::Server;
use crate::services::governance::Aware;
#[cfg(feature = "media-buy")]
use crate::services::{
    creatives::verifier::{Verifier, Verifiers},
    terms::Settings,
};
#[cfg(feature = "media-buy")]
use crate::terms::Policy;

impl<P: Platform> Server<P> {
    /// Holds an account that has a governance agent to it.
    ///
    /// A buy, and a change that commits more, need a `governance_context` and then that agent's
    /// approval of the planned delivery. If it cannot be reached, nothing is booked.
    ///
    /// The protocol has no such call for `activate_signal` and `acquire_rights`. Those are refused
    /// without a `governance_context`, but the SDK does not verify one: the handler must.
    pub fn governance_aware(mut self) -> Self {
        self.settings.insert(Aware);
        self
    }
}

#[cfg(feature = "media-buy")]
impl<P: Platform> Server<P> {
    /// Sets the limits of the terms that buyers may propose. Without it, a buyer gets a product's
    /// own terms or laxer ones.
    pub fn terms(mut self, policy: Policy) -> Self {
        self.settings.get_or_insert_default::<Settings>().policy = policy;
        self
    }

    /// Gives some products a policy of their own, by their id. For the others, answer `None`.
    pub fn terms_by_product(
        mut self,
        choose: impl Fn(&str) -> Option<Policy> + Send + Sync + 'static,
    ) -> Self {
        let choose = std::sync::Arc::new(choose);
        self.settings.get_or_insert_default::<Settings>().by_product = Some(choose);
        self
    }

    /// Leaves the filter and the negotiation to the handlers, for an upstream that decides on terms
    /// itself. A handler must reject a proposed term, or put another on the confirmed package, or
    /// else it is taken as agreed.
    pub fn terms_by_handlers(mut self) -> Self {
        self.settings.get_or_insert_default::<Settings>().by_handlers = true;
        self
    }

    /// Has `verifier` check each creative that declares its provenance, before your handler sees it.
    ///
    /// List its `agent_url` in every product's `creative_policy.accepted_verifiers`. Of a mode's
    /// verifiers, the one that the buyer names is asked, or else the first. A mode with none makes no call.
    pub fn verifier(mut self, verifier: Verifier) -> Self {
        self.settings.get_or_insert_default::<Verifiers>().0.push(verifier);
        self
    }
}
