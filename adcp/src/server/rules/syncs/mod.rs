//! Audiences, catalogs and event sources: what a buyer syncs under ids of its own.

mod audiences;
mod catalogs;
mod events;
mod register;

use serde_json::json;

pub(super) use catalogs::fill_items;

use super::Rules;
use crate::types::Tool;
use crate::types::tools::{LogEvent, SyncAudiences, SyncCatalogs};

pub(super) fn install(_: &mut Rules) {}

fn replaced(rules: &mut Rules) {
    // The official client calls none of these tools unless its feature is declared.
    let features = [
        ("audience_targeting", SyncAudiences::INFO),
        ("catalog_management", SyncCatalogs::INFO),
        ("conversion_tracking", LogEvent::INFO),
    ];
    for (feature, tool) in features {
        if rules.handles(tool) {
            rules.declare(json!({ "media_buy": { "features": { feature: true } } }));
        }
    }
    audiences::install(rules);
    catalogs::install(rules);
    events::install(rules);
}
