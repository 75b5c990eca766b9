//! Seeded creatives and formats, forced statuses, and the allowances for creatives in storyboards.

mod formats;
mod listing;
mod placeholders;
mod scenarios;
mod seeded_products;
mod syncing;

use serde::{Deserialize, Serialize};

pub(crate) use self::formats::format_agent;
pub(crate) use self::placeholders::{add_placeholders, suit_package};
use super::Controller;
use crate::Result;
use crate::server::{Call, Registry};
use crate::services::creatives::validate_input::UnknownToAdapter;
use crate::store::Table;
use crate::types::tools::{ListCreativeFormats, ListCreatives, SyncCreatives};
use crate::types::{CreativeStatus, ListedCreative, ListedCreativePurge, Tool};

pub(super) fn install(registry: &mut Registry, controller: &mut Controller) {
    let syncs = registry.handles(SyncCreatives::INFO);
    let lists = registry.handles(ListCreatives::INFO);
    if syncs {
        registry.allow_setting(UnknownToAdapter(|offer, call| {
            Box::pin(seeded_products::is_seeded(offer, call))
        }));
        registry.wrap_request::<SyncCreatives>(|own, call| Box::pin(syncing::request(own, call)));
        registry.wrap_handler::<SyncCreatives>(|own, call| Box::pin(syncing::handler(own, call)));
        registry.wrap_response::<SyncCreatives>(|own, call| Box::pin(syncing::response(own, call)));
    }
    if lists {
        registry.wrap_input_schema::<ListCreatives>(listing::input_schema);
        registry.wrap_request::<ListCreatives>(|own, call| Box::pin(listing::request(own, call)));
        registry.wrap_handler::<ListCreatives>(|own, call| Box::pin(listing::handler(own, call)));
        registry.wrap_response::<ListCreatives>(|own, call| Box::pin(listing::response(own, call)));
    }
    if syncs || lists {
        controller.scenario("seed_creative", |own, call| Box::pin(scenarios::seed(own, call)));
        controller.scenario("force_creative_status", |params, call| {
            Box::pin(scenarios::force_status(params, call))
        });
        controller.scenario("force_creative_purge", |params, call| {
            Box::pin(scenarios::force_purge(params, call))
        });
    }
    if registry.offers(ListCreativeFormats::INFO) {
        registry
            .wrap_request::<ListCreativeFormats>(|own, call| Box::pin(formats::request(own, call)));
        registry.wrap_response::<ListCreativeFormats>(|own, call| {
            Box::pin(formats::response(own, call))
        });
        controller.scenario("seed_creative_format", |own, call| Box::pin(formats::seed(own, call)));
    }
}

/// What the controller has done to one creative.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Overlaid {
    /// The row of a seeded creative, which is listed whether or not the upstream has it.
    seeded: Option<ListedCreative>,
    forced: Option<Forced>,
    purge: Option<Purge>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Forced {
    status: CreativeStatus,
    /// What the upstream said at the time. The forced status stands until that changes.
    upstream: Option<CreativeStatus>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Purge {
    /// A tombstone is left.
    Soft(ListedCreativePurge),
    Hard,
}

fn overlaid(call: Call<'_>) -> Table<'_, Overlaid> {
    super::table(call, "overlaid_creative")
}

/// Whether the controller has purged a creative.
pub(crate) async fn is_purged(call: Call<'_>, id: &str) -> Result<bool> {
    Ok(overlaid(call).get(id).await?.is_some_and(|own| own.purge.is_some()))
}
