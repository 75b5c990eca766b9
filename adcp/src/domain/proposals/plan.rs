//! A stored proposal, and the states that it passes through.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Hold, digest, instant, later, to_second};
use crate::domain::offer::Offer;
use crate::domain::stored;
use crate::types::{
    BrandKey, CanonicalProposal, CanonicalProposalKind, CommercialTerms, ErrorCode, InsertionOrder,
    IoAcceptance, MediaBuyId, PackageId, ProductId, ProposalDecline, ProposalId, ProposalStatus,
};
use crate::{Error, Result};

/// How long a draft's prices are good for.
const DRAFT: SignedDuration = SignedDuration::from_hours(24);

/// How long after its end an unused proposal is still known.
const TOMBSTONE: SignedDuration = SignedDuration::from_hours(7 * 24);

/// The most characters in a proposal's name.
const NAME: usize = 500;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// As the compact tools show it.
    #[serde(serialize_with = "stored::serialize", deserialize_with = "super::v1::proposal")]
    pub proposal: CanonicalProposal,
    /// The [fingerprint](digest::fingerprint) of each purchase's offer. A buy that exists needs none.
    #[serde(rename = "offers")]
    pub fingerprints: Vec<String>,
    /// It came from `get_products`, so the buyer chooses the total and the flight.
    pub scalable: bool,
    /// The buyer's first decline.
    pub declined: Option<ProposalDecline>,
    /// Until when a successor of this draft holds its terms.
    pub held_until: Option<Timestamp>,
    /// The request that finalized it, by the key that the upstream was offered, and the successor that it made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finalized_as: Option<(String, ProposalId)>,
    /// The idempotency key of the request that is executing it, or has.
    pub taken_by: Option<String>,
    /// The package of each purchase, once there is a buy.
    pub packages: Vec<PackageId>,
    /// The reservation behind it. A proposal that the first release committed has none.
    #[serde(default)]
    pub hold: Option<Hold>,
    /// Each purchase's product as it was when the hold was taken.
    #[serde(default)]
    pub held_offers: Vec<Offer>,
    /// The accepted proposal whose terms this one would change.
    #[serde(default)]
    pub amends: Option<ProposalId>,
    /// The revision of the buy when this proposal was accepted.
    #[serde(default)]
    pub accepted_revision: i64,
    /// Who signed its insertion order.
    #[serde(default)]
    pub io_acceptance: Option<IoAcceptance>,
}

pub(crate) fn invalid_state(at: &str, message: &str) -> Error {
    Error::new(ErrorCode::InvalidState, message).at(at)
}

impl Plan {
    pub fn draft(
        name: &str,
        terms: CommercialTerms,
        fingerprints: Vec<String>,
        now: Timestamp,
    ) -> Result<Plan> {
        let name = if name.is_empty() { "Proposal" } else { name };
        let name: String = name.chars().take(NAME).collect();
        let id = format!("prop_{}", uuid::Uuid::new_v4().simple());
        let digest = digest::of(&terms)?;
        let kind = CanonicalProposalKind::NewMediaBuy;
        let proposal = CanonicalProposal::new(id, kind, ProposalStatus::Draft, name, terms, digest);
        Ok(Plan {
            proposal: proposal.expires_at(to_second(later(now, DRAFT))),
            fingerprints,
            scalable: false,
            declined: None,
            held_until: None,
            finalized_as: None,
            taken_by: None,
            packages: Vec::new(),
            hold: None,
            held_offers: Vec::new(),
            amends: None,
            accepted_revision: 0,
            io_acceptance: None,
        })
    }

    /// A new draft that follows from this proposal.
    pub fn successor(
        &self,
        terms: CommercialTerms,
        fingerprints: Vec<String>,
        now: Timestamp,
    ) -> Result<Plan> {
        let mut next = Plan::draft(&self.proposal.name, terms, fingerprints, now)?;
        carry!(self => next: packages, amends);
        let proposal = &mut next.proposal;
        carry!(self.proposal => proposal:
            proposal_kind, description, opportunity_id, media_buy_id, base_media_buy_revision);
        proposal.parent_proposal_id = Some(self.id().clone());
        Ok(next)
    }

    pub fn id(&self) -> &ProposalId {
        &self.proposal.proposal_id
    }

    pub fn terms(&self) -> &CommercialTerms {
        &self.proposal.commercial_terms
    }

    pub fn set_terms(&mut self, terms: CommercialTerms) -> Result<()> {
        self.proposal.terms_digest = digest::of(&terms)?;
        self.proposal.commercial_terms = terms;
        Ok(())
    }

    /// The brand that it was made for. A buyer of `get_products` need not name one.
    pub fn brand(&self) -> Option<&BrandKey> {
        Some(&self.terms().brand).filter(|brand| !brand.domain.is_empty())
    }

    pub fn product_ids(&self) -> impl Iterator<Item = &ProductId> {
        self.terms().purchases.iter().map(|purchase| &purchase.product_id)
    }

    pub fn expires_at(&self) -> Option<Timestamp> {
        self.proposal.expires_at.as_ref().and_then(instant)
    }

    /// When the record can be deleted.
    pub fn forgotten_at(&self) -> Option<Timestamp> {
        self.expires_at().filter(|_| !self.is_used()).map(|end| later(end, TOMBSTONE))
    }

    /// Whether it is about a buy that exists.
    pub fn has_buy(&self) -> bool {
        self.proposal.media_buy_id.is_some()
    }

    /// Whether it changes a buy, rather than makes one.
    pub fn is_amendment(&self) -> bool {
        self.proposal.proposal_kind != CanonicalProposalKind::NewMediaBuy
    }

    pub fn is_committed(&self) -> bool {
        self.proposal.proposal_status == ProposalStatus::Committed
    }

    pub fn is_accepted(&self) -> bool {
        self.proposal.proposal_status == ProposalStatus::Accepted
    }

    /// Whether a request has executed it, or may have.
    pub fn is_used(&self) -> bool {
        self.is_accepted() || self.taken_by.is_some()
    }

    /// Refuses a proposal that was declined, has been executed or has expired. It is named at `at`.
    pub fn check_open(&self, at: &str, now: Timestamp) -> Result<()> {
        if self.declined.is_some() {
            Err(invalid_state(at, "the proposal was declined"))
        } else if self.is_used() {
            Err(invalid_state(at, "the proposal has been executed already"))
        } else if self.expires_at().is_some_and(|end| end < now) {
            let error = Error::new(ErrorCode::ProposalExpired, "the proposal has expired");
            Err(error.at(at).suggestion("Ask for a new proposal."))
        } else {
            Ok(())
        }
    }

    /// Refuses a proposal that cannot be finalized.
    pub fn check_draft(&self, at: &str, now: Timestamp) -> Result<()> {
        self.check_open(at, now)?;
        if self.is_committed() || self.held_until.is_some_and(|end| end >= now) {
            return Err(invalid_state(at, "the proposal has been finalized already"));
        }
        Ok(())
    }

    /// Refuses a proposal that the request with this idempotency `key` may not execute. That
    /// request's own earlier attempt does not count.
    pub fn check_executable(&self, key: &str, at: &str, now: Timestamp) -> Result<()> {
        if self.taken_by.as_deref() == Some(key) {
            return Ok(());
        }
        self.check_open(at, now)?;
        if !self.is_committed() {
            let error = Error::new(ErrorCode::ProposalNotCommitted, "the proposal is a draft");
            return Err(error.at(at).suggestion("Finalize it first."));
        }
        Ok(())
    }

    /// Refuses the signature of another insertion order than this proposal's.
    pub fn check_signature(&self, signed: &IoAcceptance) -> Result<()> {
        if self.proposal.insertion_order.as_ref().is_some_and(|own| own.io_id == signed.io_id) {
            return Ok(());
        }
        let error = Error::new(ErrorCode::ValidationError, "the proposal has no such order");
        Err(error.at(pointer!(CreateMediaBuyRequest.io_acceptance.io_id)))
    }

    /// Fixes the terms under an insertion order, for as long as `hold` lasts and at most `until`.
    pub fn commit(&mut self, hold: Hold, mut offers: Vec<Offer>, until: Timestamp) {
        let order = InsertionOrder::new(self.id().replacen("prop_", "io_", 1), false);
        self.proposal.proposal_status = ProposalStatus::Committed;
        self.proposal.expires_at = Some(to_second(until.min(hold.expires_at)));
        self.proposal.insertion_order = Some(Box::new(order));
        // The hold says how long these products can be bought.
        offers.iter_mut().for_each(|offer| offer.product.expires_at = None);
        self.held_offers = offers;
        self.hold = Some(hold);
    }

    /// Makes this the accepted proposal of `buy`, which is now at `revision`.
    pub fn accept(&mut self, buy: &MediaBuyId, revision: i64, now: Timestamp) {
        self.proposal.proposal_status = ProposalStatus::Accepted;
        self.proposal.media_buy_id = Some(buy.clone());
        self.proposal.accepted_at = Some(format!("{now:.3}").into());
        self.accepted_revision = revision;
    }
}
