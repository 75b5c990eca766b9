//! Audiences.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Definition, Outcome, Synced};
use crate::types::{
    AudienceToSync, AudienceToSyncAudienceType, ConsentBasis, SyncedAudience,
    SyncedAudienceAction as Action,
};

/// What the buyer has said of an audience, without its members.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct AudienceDefinition {
    name: Option<String>,
    description: Option<String>,
    audience_type: Option<AudienceToSyncAudienceType>,
    tags: Option<Vec<String>>,
    consent_basis: Option<ConsentBasis>,
}

impl From<&AudienceToSync> for AudienceDefinition {
    fn from(audience: &AudienceToSync) -> Self {
        AudienceDefinition {
            name: audience.name.clone(),
            description: audience.description.clone(),
            audience_type: audience.audience_type.clone(),
            tags: audience.tags.clone(),
            consent_basis: audience.consent_basis.clone(),
        }
    }
}

impl Definition for AudienceDefinition {
    fn over(self, earlier: Self) -> Self {
        AudienceDefinition {
            name: self.name.or(earlier.name),
            description: self.description.or(earlier.description),
            audience_type: self.audience_type.or(earlier.audience_type),
            tags: self.tags.or(earlier.tags),
            consent_basis: self.consent_basis.or(earlier.consent_basis),
        }
    }
}

impl Synced for SyncedAudience {
    type Definition = AudienceDefinition;

    const LIST: &'static str = field!(SyncAudiencesRequest.audiences);
    const ID: &'static str = field!(AudienceToSync.audience_id);

    fn id(&self) -> &str {
        &self.audience_id
    }

    fn outcome(&self) -> Outcome {
        outcome(&self.action)
    }

    fn at_rest(mut self) -> Self {
        self.action = Action::Unchanged;
        self.uploaded_count = None;
        self.errors = None;
        self
    }

    fn show(&mut self, definition: &AudienceDefinition, changed: bool) {
        self.name = self.name.take().or_else(|| definition.name.clone());
        if changed && self.action == Action::Unchanged {
            self.action = Action::Updated;
        }
    }
}

/// Event sources have the same actions.
pub(super) fn outcome(action: &Action) -> Outcome {
    match action {
        Action::Created | Action::Updated | Action::Unchanged => Outcome::Exists,
        Action::Deleted => Outcome::Deleted,
        _ => Outcome::Failed,
    }
}

/// A member who is both added and removed is removed, and so never reaches the upstream.
pub(crate) fn prefer_removal(audience: &mut AudienceToSync) {
    let (Some(added), Some(removed)) = (&mut audience.add, &audience.remove) else { return };
    let removed: HashSet<&str> = removed.iter().map(|member| &*member.external_id).collect();
    added.retain(|member| !removed.contains(&*member.external_id));
}
