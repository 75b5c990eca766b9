//! The audiences that a buy depends on, and the impairment of one that is suspended.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{BuyRecord, status};
use crate::types::{
    DateTime, Impairment, ImpairmentOfflineState, ImpairmentReasonCode, ImpairmentResourceType,
    ImpairmentTransition, PackageId,
};

/// Why an audience is offline, and when that was first seen.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Suspension {
    pub since: DateTime,
    pub reason: ImpairmentReasonCode,
}

impl BuyRecord {
    /// Each audience that a running package targets or suppresses, with those packages.
    pub fn audiences(&self) -> BTreeMap<&str, Vec<&PackageId>> {
        let mut uses = BTreeMap::<&str, Vec<&PackageId>>::new();
        for own in self.running().filter(|_| !status::is_terminal(self.status())) {
            let Some(targeting) = &own.package.targeting_overlay else { continue };
            for id in targeting.audience_include.iter().chain(&targeting.audience_exclude).flatten()
            {
                let packages = uses.entry(id.as_str()).or_default();
                packages.push(&own.package.package_id);
                packages.dedup();
            }
        }
        uses
    }

    /// An impairment for each of its audiences that is `suspended`.
    pub fn audience_impairments(
        &self,
        suspended: &BTreeMap<String, Suspension>,
    ) -> Vec<Impairment> {
        let impairment = |(id, packages): (&str, Vec<&PackageId>)| {
            let Suspension { since, reason } = suspended.get(id)?;
            let impairment = Impairment::new(
                format!("{}:audience:{id}:{since}", self.id()),
                ImpairmentResourceType::Audience,
                id,
                packages.into_iter().cloned(),
                ImpairmentTransition::new(ImpairmentOfflineState::Suspended),
                reason.clone(),
                since.clone(),
            );
            Some(impairment.remediation("Use another audience, or sync this one again."))
        };
        self.audiences().into_iter().filter_map(impairment).collect()
    }
}
