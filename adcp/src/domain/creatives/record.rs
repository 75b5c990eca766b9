//! What the SDK knows of each creative, and how its status may change.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::domain::stored;
use crate::types::{
    CreativeApprovalStatus, CreativeEventReasonCode, CreativeId, CreativeManifest, CreativeStatus,
    CreativeToSync, DateTime, Impairment, ImpairmentOfflineState, ImpairmentReasonCode,
    ImpairmentResourceType, ImpairmentTransition, MediaBuyId, PackageCreativeApproval, PackageId,
    Wire,
};

/// The most characters that an impairment's `reason` may have.
const LONGEST_REASON: usize = 500;

/// Whether a creative can go from one status to another.
pub(crate) fn can_transition(from: &CreativeStatus, to: &CreativeStatus) -> bool {
    use CreativeStatus::{Approved, Archived, PendingReview, Processing, Rejected, Suspended};
    matches!(
        (from, to),
        (Processing, PendingReview | Rejected)
            | (PendingReview | Suspended, Approved | Rejected)
            | (Approved, PendingReview | Suspended | Rejected | Archived)
            | (Rejected, Processing)
            | (Archived, Approved | PendingReview)
    )
}

/// Why a seller makes a transition, if nobody says. It is none for a transition that the buyer makes.
pub(crate) fn usual_reason(
    from: &CreativeStatus,
    to: &CreativeStatus,
) -> Option<CreativeEventReasonCode> {
    use CreativeStatus::{Approved, Archived, PendingReview, Processing, Rejected};
    match (from, to) {
        (Rejected | Archived, _) => None,
        _ if !can_transition(from, to) => None,
        (_, Approved) => Some(CreativeEventReasonCode::ReviewPassed),
        (Processing, Rejected) => Some(CreativeEventReasonCode::ProcessingFailure),
        (PendingReview, _) => Some(CreativeEventReasonCode::ReviewFailure),
        (_, PendingReview) => Some(CreativeEventReasonCode::SellerRereview),
        (_, Archived) => Some(CreativeEventReasonCode::SellerArchive),
        _ => Some(CreativeEventReasonCode::PolicyRevocation),
    }
}

/// What the SDK has of the creative itself.
#[derive(Clone, PartialEq)]
pub(crate) enum Content {
    /// As the buyer last synced it.
    Synced(Box<CreativeToSync>),
    /// It was made elsewhere.
    OnlyId(CreativeId),
}

#[derive(Serialize, Deserialize)]
struct OnlyId {
    creative_id: CreativeId,
}

impl Content {
    pub fn id(&self) -> &CreativeId {
        match self {
            Content::Synced(creative) => &creative.creative_id,
            Content::OnlyId(id) => id,
        }
    }

    pub fn synced(&self) -> Option<&CreativeToSync> {
        match self {
            Content::Synced(creative) => Some(creative),
            Content::OnlyId(_) => None,
        }
    }
}

impl Serialize for Content {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Content::Synced(creative) => stored::serialize(&**creative, to),
            Content::OnlyId(id) => OnlyId { creative_id: id.clone() }.serialize(to),
        }
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = Box::<RawValue>::deserialize(from)?;
        match CreativeToSync::from_slice(text.get().as_bytes()) {
            Ok(creative) => Ok(Content::Synced(Box::new(creative))),
            Err(_) => serde_json::from_str(text.get())
                .map(|own: OnlyId| Content::OnlyId(own.creative_id))
                .map_err(D::Error::custom),
        }
    }
}

/// A creative in the library.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct CreativeRecord {
    pub creative: Content,
    /// The status that the handler last gave.
    pub status: CreativeStatus,
    #[serde(default)]
    pub previous: Option<CreativeStatus>,
    /// When it was first seen to have its status.
    pub since: DateTime,
    #[serde(default)]
    pub reason: Option<String>,
    pub created: DateTime,
    pub updated: DateTime,
    /// Whether it came only with a request that failed. The upstream may still have it, and the library does not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_withdrawn: bool,
}

impl CreativeRecord {
    pub fn new(creative: Content, status: CreativeStatus, now: &DateTime) -> CreativeRecord {
        CreativeRecord {
            creative,
            status,
            previous: None,
            since: now.clone(),
            reason: None,
            created: now.clone(),
            updated: now.clone(),
            is_withdrawn: false,
        }
    }

    /// Takes a status, and says whether it is a new one.
    pub fn enter(&mut self, status: &CreativeStatus, reason: Option<&str>, now: &DateTime) -> bool {
        let is_new = self.status != *status;
        if is_new {
            self.previous = Some(std::mem::replace(&mut self.status, status.clone()));
            self.since = now.clone();
            self.reason = reason.map(str::to_owned);
        }
        is_new
    }

    /// Its format and assets, as the buyer last synced them.
    pub fn manifest(&self) -> Option<CreativeManifest> {
        let synced = self.creative.synced()?;
        let mut manifest = CreativeManifest::new(synced.assets.clone());
        manifest.format_id.clone_from(&synced.format_id);
        manifest.format_kind.clone_from(&synced.format_kind);
        Some(manifest)
    }

    /// Whether it may be put on a package that does not have it yet.
    pub fn can_be_assigned(&self) -> bool {
        !self.is_withdrawn
            && !matches!(self.status, CreativeStatus::Rejected | CreativeStatus::Archived)
    }

    /// Its entry in a package's `creative_approvals`.
    pub fn approval(&self) -> PackageCreativeApproval {
        let approval = |status| PackageCreativeApproval::new(self.creative.id(), status);
        match self.status {
            CreativeStatus::Approved => approval(CreativeApprovalStatus::Approved),
            CreativeStatus::Rejected | CreativeStatus::Suspended | CreativeStatus::Archived => {
                let mut rejected = approval(CreativeApprovalStatus::Rejected);
                rejected.rejection_reason = self.reason.clone();
                rejected
            }
            _ => approval(CreativeApprovalStatus::PendingReview),
        }
    }

    /// What it does to the packages of a buy that have it, if it can no longer serve.
    pub fn impairment(&self, buy: &MediaBuyId, packages: Vec<PackageId>) -> Option<Impairment> {
        let (state, code) = match self.status {
            CreativeStatus::Rejected => {
                (ImpairmentOfflineState::Rejected, ImpairmentReasonCode::ContentRejected)
            }
            CreativeStatus::Suspended => {
                (ImpairmentOfflineState::Suspended, ImpairmentReasonCode::SellerRemoved)
            }
            _ => return None,
        };
        let id = self.creative.id();
        let mut transition = ImpairmentTransition::new(state);
        transition.from = self.previous.as_ref().map(ToString::to_string);
        let mut impairment = Impairment::new(
            format!("{buy}:{id}:{}", self.since),
            ImpairmentResourceType::Creative,
            id.as_str(),
            packages,
            transition,
            code,
            self.since.clone(),
        );
        impairment.reason =
            self.reason.as_ref().map(|reason| reason.chars().take(LONGEST_REASON).collect());
        Some(impairment.remediation("Assign another creative, or sync a corrected one."))
    }
}
