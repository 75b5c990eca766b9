//! The rule that a creative carries the tracker of each vendor that measures its package.

use std::collections::HashSet;

use super::{Policy, Terms, Vendor, read};
use crate::types::json::Node;
use crate::types::{
    AssetUnion, BaseSlotAssetType as SlotType, CanonicalFormatKind, DaastTrackingEvent,
    PixelTrackingEvent, UrlAssetRequirementsRole as Role, UrlAssetType, VastTrackingEvent, Wire,
};
use crate::wire::members;

/// Whether a format, or a product's format option, has a slot for a measurement tracker.
///
/// Creatives of a format without one are exempt from the tracker rule. A click tracker measures no
/// standard, so its slot does not count.
pub fn has_tracker_slot(format: &impl Wire) -> bool {
    read::parsed(format, |format| option_has_slot(format) || named_format_has_slot(format))
        .unwrap_or(true)
}

fn option_has_slot(option: Node<'_>) -> bool {
    let params = option.get(field!(ProductFormatDeclarationImage.params));
    let has_slot = match params.and_then(|params| params.get(field!(Image.slots))) {
        Some(slots) => slots.items().any(is_tracker_slot),
        // The one kind of format whose default slots include trackers.
        None => {
            members::text(option, field!(CreativeManifest.format_kind))
                == Some(CanonicalFormatKind::NativeInFeed.as_str())
        }
    };
    let contract = option.get(field!(ProductFormatDeclarationImage.tracker_execution_contract));
    let honored = contract.and_then(|own| own.get(field!(TrackerExecutionContract.honored)));
    has_slot || honored.is_some_and(|trackers| !trackers.is_empty())
}

fn named_format_has_slot(format: Node<'_>) -> bool {
    let grouped = |group| members::items(group, field!(FormatAssetRepeatableGroup.assets));
    let mut slots = members::items(format, field!(Format.assets));
    slots.any(|slot| is_tracker_slot(slot) || grouped(slot).any(is_tracker_slot))
}

fn is_tracker_slot(slot: Node<'_>) -> bool {
    let requirements = slot.get(field!(FormatAssetIndividualUrl.requirements));
    let required = |name| members::text(requirements?, name);
    let names = [
        required(field!(UrlAssetRequirements.role)),
        members::text(slot, field!(FormatAssetIndividualUrl.asset_role)),
        members::text(slot, field!(FormatAssetIndividualUrl.asset_group_id)),
        members::text(slot, field!(FormatAssetIndividualUrl.asset_id)),
    ];
    let has_role = |role: &Role| names.contains(&Some(role.as_str()));
    match members::text(slot, field!(BaseSlot.asset_type)).map(SlotType::from) {
        Some(SlotType::Url) => {
            let roles =
                [Role::ImpressionTracker, Role::ViewabilityTracker, Role::ThirdPartyTracker];
            let url_type = required(field!(UrlAsset.url_type)).map(UrlAssetType::from);
            is_tracker_url(url_type.as_ref()) || roles.iter().any(has_role)
        }
        Some(SlotType::PixelTracker | SlotType::VastTracker | SlotType::DaastTracker) => {
            !has_role(&Role::ClickTracker)
        }
        _ => false,
    }
}

fn is_tracker_url(url_type: Option<&UrlAssetType>) -> bool {
    matches!(url_type, Some(UrlAssetType::TrackerScript | UrlAssetType::TrackerPixel))
}

/// The vendors of the agreed standards whose tracker `creative` lacks.
///
/// A tracker is a vendor's if its host is the vendor's domain or a subdomain of it.
pub fn missing_trackers(agreed: &Terms, creative: &impl Wire) -> Vec<Vendor> {
    Policy::new().missing_trackers(agreed, creative)
}

impl Policy {
    /// As [`missing_trackers`], counting this policy's [tracker domains](Policy::tracker_domain).
    pub fn missing_trackers(&self, agreed: &Terms, creative: &impl Wire) -> Vec<Vendor> {
        let hosts = read::parsed(creative, tracker_hosts).unwrap_or_default();
        let tracked = |vendor: &Vendor| {
            let others = self.tracker_domains.iter().filter(|(owner, _)| owner == vendor);
            let mut domains = others.map(|(_, domain)| domain.as_str()).chain([vendor.domain()]);
            domains.any(|domain| hosts.iter().any(|host| within(host, domain)))
        };
        let mut seen = HashSet::new();
        let vendors = agreed.performance_standards.iter().map(|one| Vendor::from(&one.vendor));
        vendors.filter(|vendor| seen.insert(vendor.clone()) && !tracked(vendor)).collect()
    }
}

fn tracker_hosts(creative: Node<'_>) -> Vec<String> {
    let slots = creative.get(field!(CreativeAsset.assets)).into_iter().flat_map(Node::entries);
    // A slot holds one asset or a list of them.
    let assets = slots.flat_map(|(_, slot)| slot.items().chain([slot]));
    assets.filter_map(|asset| tracker_host(&AssetUnion::read(asset).ok()?)).collect()
}

fn tracker_host(asset: &AssetUnion) -> Option<String> {
    use {DaastTrackingEvent as Daast, VastTrackingEvent as Vast};
    let url = match asset {
        AssetUnion::Url(own) if is_tracker_url(own.url_type.as_ref()) => &own.url,
        AssetUnion::PixelTracker(own) if own.event != PixelTrackingEvent::Click => &own.url,
        AssetUnion::VastTracker(own)
            if !matches!(own.vast_event, Vast::ClickTracking | Vast::CustomClick) =>
        {
            &own.url
        }
        AssetUnion::DaastTracker(own)
            if !matches!(own.daast_event, Daast::ClickTracking | Daast::CustomClick) =>
        {
            &own.url
        }
        _ => return None,
    };
    let url = url::Url::parse(url).ok()?;
    let host = url.domain().filter(|_| matches!(url.scheme(), "http" | "https"))?;
    Some(host.trim_end_matches('.').to_owned())
}

fn within(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}
