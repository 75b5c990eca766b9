//! Seeded products, and what the storyboards need of discovery.

mod browsers;
mod calendar;
mod coverage;
mod defaults;
mod fixtures;
mod invalid;
mod listing;
mod lookups;
mod places;
mod seeding;
pub(super) mod stand_ins;

pub(crate) use fixtures::{is_prepared, leading, prepare, seeded, stop_leading};

use super::{Controller, forced_response};
use crate::Result;
use crate::domain::order::Order;
use crate::platform::wanted::Lookup;
use crate::server::{Call, Registry};
use crate::services::sales::packages::OrderWrapper;
use crate::types::tools::{GetProducts, ValidateInput};
use crate::types::{BuyingMode, Targeting, Tool};

pub(super) fn install(registry: &mut Registry, controller: &mut Controller) {
    if !registry.handles(GetProducts::INFO) {
        return;
    }
    controller.scenario("seed_product", |params, call| Box::pin(seeding::product(params, call)));
    controller.scenario("seed_pricing_option", |params, call| {
        Box::pin(seeding::pricing_option(params, call))
    });
    controller.scenario("force_get_products_arm", |params, call| {
        Box::pin(forced_response::force(params, call, GetProducts::INFO, "rejected"))
    });

    registry.allow_setting(OrderWrapper(|order, call| Box::pin(place(order, call))));
    coverage::allow(registry);
    if invalid::is_supported(registry) {
        registry.wrap_response::<ValidateInput>(|own, call| Box::pin(invalid::judge(own, call)));
    }
    registry.wrap_request::<GetProducts>(|mut request, call| {
        // The official runner sends a brief with every discovery.
        if request.buying_mode != BuyingMode::Brief && request.brief.take().is_some() {
            call.touched_overlay();
        }
        Box::pin(async { Ok(request) })
    });
    registry.wrap_handler::<GetProducts>(|request, call| match Lookup::current() {
        Some(lookup) => Box::pin(lookups::handler(request, lookup, call)),
        None => Box::pin(listing::handler(request, call)),
    });
}

async fn place(order: &mut Order, call: Call<'_>) -> Result<()> {
    calendar::check(order, call).await?;
    stand_ins::choose(order, call).await
}

/// Refuses targeting for which a seeded product has no inventory.
///
/// `product` is the id that the adapter knows, and `targeting` is all that the package at `at` would have.
pub(crate) async fn check_targeting(
    call: Call<'_>,
    product: &str,
    targeting: &Targeting,
    at: &str,
) -> Result<()> {
    browsers::check(call, product, targeting, at).await?;
    places::check(call, product, targeting, at).await
}
