//! The rules of a creative library, for any agent that has one.

pub(crate) mod claims;
mod entry;
mod formats;
mod lifecycle;
mod listing;
pub(crate) mod provenance;
mod scenarios;
mod syncing;

use serde_json::json;

pub(crate) use entry::{Entry, Library};
pub(crate) use formats::format_agent;

use super::sales::catalog;
use super::{Flow, Rules};
use crate::types::Tool;
use crate::types::tools::{ListCreativeFormats, ListCreatives, SyncCreatives};

pub(super) fn install(rules: &mut Rules) {
    let (syncs, lists) = (rules.handles(SyncCreatives::INFO), rules.handles(ListCreatives::INFO));
    if syncs {
        rules.around::<SyncCreatives>(|request, next| Box::pin(syncing::before(request, next)));
        rules.after::<SyncCreatives>(|answer, call| Box::pin(syncing::after(answer, call)));
        rules.around::<SyncCreatives>(|request, next| {
            Box::pin(syncing::unless_empty(request, next))
        });
    }
    if lists {
        rules.around::<ListCreatives>(|request, next| Box::pin(listing::around(request, next)));
    }
    if syncs || lists {
        rules.scenario("seed_creative", |params, call| {
            Box::pin(scenarios::seed_creative(params, call))
        });
        rules.scenario("force_creative_status", |params, call| {
            Box::pin(scenarios::force_creative_status(params, call))
        });
        rules.scenario("force_creative_purge", |params, call| {
            Box::pin(lifecycle::force_creative_purge(params, call))
        });
    }
    if syncs && lists {
        rules.declare(json!({ "creative": { "has_creative_library": true } }));
    }
    if catalog::is_declared_complete(rules) {
        rules.supply::<ListCreativeFormats>(|_, call| {
            Box::pin(async move { formats::of_products(call).await.map(Flow::Done) })
        });
    }
    if rules.offers(ListCreativeFormats::INFO) {
        rules.around::<ListCreativeFormats>(|request, next| {
            Box::pin(formats::around(request, next))
        });
        rules.scenario("seed_creative_format", |params, call| {
            Box::pin(formats::seed_creative_format(params, call))
        });
    }
}
