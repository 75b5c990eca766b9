//! Whether a creative can run on a package: its format, its provenance and its trackers.

use std::collections::HashMap;

use serde::Serialize;

use crate::domain::creatives::provenance;
use crate::domain::formats::{self, Accepted, named};
use crate::domain::offer::Offer;
use crate::server::Call;
use crate::services::terms;
use crate::terms::has_tracker_slot;
use crate::types::tools::ListCreativeFormats;
use crate::types::{
    BrandRef, CanonicalFormatKind, CreativeToSync, ErrorCode, Format, FormatId,
    ListCreativeFormatsRequest, Package, PackageId, Url,
};
use crate::{Error, Result};

/// The `details` of a refusal for missing trackers.
#[derive(Serialize)]
struct MissingTrackers<'a> {
    reasons: [&'a str; 1],
    missing_vendors: Vec<BrandRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    package_id: Option<&'a PackageId>,
}

/// Checks creatives against packages, and asks the handler about each named format only once.
pub(super) struct Suitability<'a> {
    call: Call<'a>,
    definitions: HashMap<(Url, String), Option<Format>>,
}

impl<'a> Suitability<'a> {
    pub fn new(call: Call<'a>) -> Self {
        Suitability { call, definitions: HashMap::new() }
    }

    /// Gives the refusal of the creative at the pointer `at`, if it cannot run on the package.
    pub async fn refusal(
        &mut self,
        creative: &CreativeToSync,
        package: &Package,
        offer: Option<&Offer>,
        at: &str,
    ) -> Result<Option<Error>> {
        let product = offer.map(|offer| &*offer.product);
        let mut formats = product.map_or_else(Vec::new, |own| formats::of_package(own, package));
        for format in formats.iter_mut().filter(|format| format.option.is_none()) {
            if let Some(definition) = self.definition(format.ids.first()).await? {
                format.define(definition);
            }
        }
        let fitting = match formats::fitting(formats, creative, at) {
            Ok(fitting) => fitting,
            Err(error) => return Ok(Some(error)),
        };
        if let Some(refusal) = self.lacks_trackers(creative, &fitting, package, offer).await? {
            return Ok(Some(refusal.at(at)));
        }
        let policy = product.and_then(|product| product.creative_policy.as_deref());
        Ok(policy.and_then(|policy| provenance::check(creative, policy, at).err()))
    }

    async fn lacks_trackers(
        &mut self,
        creative: &CreativeToSync,
        fitting: &[Accepted<'_>],
        package: &Package,
        offer: Option<&Offer>,
    ) -> Result<Option<Error>> {
        if package.performance_standards.is_none() {
            return Ok(None);
        }
        let missing = terms::missing_trackers(self.call, package, offer, creative)?;
        if missing.is_empty() || !self.takes_trackers(creative, fitting).await? {
            return Ok(None);
        }
        let names: Vec<String> = missing.iter().map(ToString::to_string).collect();
        let message =
            format!("the package's standards need a tracker from {}", names.join(" and from "));
        let details = serde_json::to_value(MissingTrackers {
            reasons: [&message],
            missing_vendors: missing.into_iter().map(BrandRef::from).collect(),
            package_id: Some(&package.package_id).filter(|id| !id.is_empty()),
        })?;
        let error = Error::new(ErrorCode::CreativeRejected, message).details(details);
        Ok(Some(
            error.suggestion("Add a tracker_script or tracker_pixel URL on each vendor's domain."),
        ))
    }

    /// Whether each of the package's formats that the creative fits has a slot for trackers.
    ///
    /// A named format that cannot be found is taken to have one, so that naming it is no way around the rule.
    async fn takes_trackers(
        &mut self,
        creative: &CreativeToSync,
        fitting: &[Accepted<'_>],
    ) -> Result<bool> {
        if fitting.is_empty() {
            return Ok(match creative.format_id.as_deref() {
                None => {
                    creative.format_option_ref.is_some()
                        || creative.format_kind == Some(CanonicalFormatKind::NativeInFeed)
                }
                id => self.definition(id).await?.is_none_or(has_tracker_slot),
            });
        }
        for format in fitting {
            let has_slot = match format.option {
                Some(option) if has_tracker_slot(option) => true,
                Some(_) if named::states_slots(format) || creative.format_id.is_none() => false,
                Some(_) => self.definition(format.ids.first()).await?.is_some_and(has_tracker_slot),
                None => self.definition(format.ids.first()).await?.is_none_or(has_tracker_slot),
            };
            if !has_slot {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// How the seller's own handler defines a named format.
    async fn definition(&mut self, id: Option<&FormatId>) -> Result<Option<&Format>> {
        let Some(id) = id.filter(|_| self.call.handles::<ListCreativeFormats>()) else {
            return Ok(None);
        };
        let key = (id.agent_url.clone(), id.id.clone());
        if !self.definitions.contains_key(&key) {
            let mut request = ListCreativeFormatsRequest::new().format_ids([id.clone()]);
            request.account = self.call.named_account().map(Box::new);
            let listed = self.call.adapter::<ListCreativeFormats>(request).await?.done()?.formats;
            let found = listed.into_iter().find(|own| formats::same_id(&own.format_id, id));
            self.definitions.insert(key.clone(), found);
        }
        Ok(self.definitions.get(&key).and_then(Option::as_ref))
    }
}
