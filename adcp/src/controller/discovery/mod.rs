//! Seeded products, and what the storyboards need of discovery.

mod browsers;
mod fixtures;
mod listing;
mod lookups;
mod seeding;
pub(super) mod stand_ins;

#[allow(unused_imports)]
pub(crate) use browsers::check_browsers;
#[allow(unused_imports)]
pub(crate) use fixtures::{booked, complete, leading, seeded};

use super::{Controller, forced_response};
use crate::platform::wanted::Lookup;
use crate::server::Registry;
use crate::services::sales::packages::OrderWrapper;
use crate::types::tools::GetProducts;
use crate::types::{BuyingMode, Tool};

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

    registry.allow_setting(OrderWrapper(|order, call| Box::pin(stand_ins::choose(order, call))));
    registry.allow_fields::<GetProducts>(&[listing::COUNTRIES]);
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
