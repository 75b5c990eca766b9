//! The builder's settings for accountability terms, governance and provenance.

use crate::governance::Issuer;
use crate::platform::Platform;
use crate::server::Server;
use crate::services::governance;
#[cfg(feature = "media-buy")]
use crate::services::{
    creatives::verifier::{Verifier, Verifiers},
    terms::Settings,
};
#[cfg(feature = "media-buy")]
use crate::terms::Policy;
use crate::types::Tool;

impl<P: Platform> Server<P> {
    /// Holds each account to its [governance agent](crate::guide::governance). That is the default.
    pub fn governance_aware(mut self) -> Self {
        self.settings.get_or_insert_default::<governance::Settings>().is_off = false;
        self
    }

    /// Refuses `sync_governance`, and claims no enforcement.
    ///
    /// An account that already has a governance agent is still held to it, since its buyer was told so.
    pub fn without_governance(mut self) -> Self {
        self.settings.get_or_insert_default::<governance::Settings>().is_off = true;
        self
    }

    /// Promises that the handler of `T` calls [`Ctx::check_price`](crate::platform::Ctx::check_price) before it
    /// commits money. The agent then claims governance enforcement for that tool.
    ///
    /// It is for the tools whose price the server cannot know, such as `activate_signal` and `acquire_rights`.
    pub fn checks_price<T: Tool>(mut self) -> Self {
        self.settings.get_or_insert_default::<governance::Settings>().priced.push(T::INFO.name);
        self
    }

    /// Publishes the keys and the revocation list by which sellers verify a governance agent's approvals.
    pub fn issuer(mut self, issuer: Issuer) -> Self {
        self.settings.insert(issuer);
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
