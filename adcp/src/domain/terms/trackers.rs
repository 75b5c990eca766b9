//! The rule that a creative carries the tracker of each vendor that measures its package.

use std::collections::HashSet;

use serde_json::Value;

use super::{Policy, Terms, Vendor, items};
use crate::types::Wire;

const TRACKER_ASSETS: [&str; 3] = ["pixel_tracker", "vast_tracker", "daast_tracker"];
const TRACKER_URLS: [&str; 2] = ["tracker_script", "tracker_pixel"];
const TRACKER_ROLES: [&str; 3] =
    ["impression_tracker", "viewability_tracker", "third_party_tracker"];

fn among(value: &Value, names: &[&str]) -> bool {
    value.as_str().is_some_and(|text| names.contains(&text))
}

/// Whether a format, or a product's format option, has a slot for a measurement tracker.
///
/// Creatives of a format without one are exempt from the tracker rule. A click tracker measures no
/// standard, so its slot does not count.
pub fn has_tracker_slot(format: &impl Wire) -> bool {
    let format = format.to_value();
    let canonical = match format["params"].get("slots") {
        Some(slots) => items(slots).iter().any(is_tracker_slot),
        // The one kind of format whose default slots include trackers.
        None => format["format_kind"] == "native_in_feed",
    };
    let grouped = |asset: &Value| items(&asset["assets"]).iter().any(is_tracker_slot);
    canonical
        || !items(&format["tracker_execution_contract"]["honored"]).is_empty()
        || items(&format["assets"]).iter().any(|asset| is_tracker_slot(asset) || grouped(asset))
}

fn is_tracker_slot(slot: &Value) -> bool {
    let requirements = &slot["requirements"];
    let names =
        [&requirements["role"], &slot["asset_role"], &slot["asset_group_id"], &slot["asset_id"]];
    if slot["asset_type"] == "url" {
        among(&requirements["url_type"], &TRACKER_URLS)
            || names.iter().any(|name| among(name, &TRACKER_ROLES))
    } else {
        among(&slot["asset_type"], &TRACKER_ASSETS)
            && !names.iter().any(|name| *name == "click_tracker")
    }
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
        let creative = creative.to_value();
        let slots = creative["assets"].as_object().into_iter().flat_map(|assets| assets.values());
        let assets = slots.flat_map(|slot| match slot {
            Value::Array(several) => several.as_slice(),
            one => std::slice::from_ref(one),
        });
        let hosts: Vec<String> = assets.filter_map(tracker_host).collect();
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

fn tracker_host(asset: &Value) -> Option<String> {
    let measures = among(&asset["url_type"], &TRACKER_URLS)
        || (among(&asset["asset_type"], &TRACKER_ASSETS) && asset["event"] != "click");
    let url = url::Url::parse(asset["url"].as_str().filter(|_| measures)?).ok()?;
    let host = url.domain().filter(|_| matches!(url.scheme(), "http" | "https"))?;
    Some(host.trim_end_matches('.').to_owned())
}

fn within(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}
