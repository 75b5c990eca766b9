//! `get_products`: filters, targeting, refinement, seeded products and pages.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::catalog::{self, Offer};
use super::filters::Filters;
use super::fixtures::{Fixtures, Listed};
use super::targeting::{self, Fit};
use super::{arms, brief, filters, formats};
use crate::server::Call;
use crate::server::rules::values::{Object, overlap, typed};
use crate::server::rules::{Flow, Next};
use crate::services::paging::Pager;
use crate::types::tools::GetProducts;
use crate::types::{BuyingMode, GetProductsRequest, GetProductsResponse, Product, Shared, Wire};
use crate::wire::Version;
use crate::{Error, Result};

/// The members of a request that make the SDK edit each product, or choose by more than a filter.
const SHAPING: [&str; 4] = ["fields", "refine", "targeting_overlay", "required_overlay_support"];

pub(super) async fn before(
    mut request: GetProductsRequest,
    next: Next<'_, GetProducts>,
) -> Result<Flow<GetProducts>> {
    let wholesale = request.buying_mode == BuyingMode::Wholesale;
    if wholesale && request.push_notification_config.is_some() {
        let message = "a wholesale read is answered at once, so no webhook would come";
        return Err(Error::invalid("/push_notification_config", message));
    }
    // The official runner sends a brief with every discovery.
    request.brief.take_if(|_| wholesale);
    if let (Some(filters), Some(overlay)) = (&request.filters, &request.targeting_overlay) {
        let (covered, targeted) = (filters.to_value(), overlay.to_value());
        let (covered, targeted) = (covered.list("countries"), targeted.list("geo_countries"));
        if !covered.is_empty() && !targeted.is_empty() && !overlap(covered, targeted) {
            return Err(Error::invalid(
                "/filters/countries",
                "these countries contradict targeting_overlay.geo_countries",
            ));
        }
    }
    Pager::start(next.call, request.pagination.as_deref_mut())?;
    if !wholesale && let Some(forced) = arms::forced(next.call).await? {
        return Ok(forced);
    }
    next.run(request).await
}

pub(super) async fn after(
    mut answer: GetProductsResponse,
    call: Call<'_>,
) -> Result<GetProductsResponse> {
    let Some(mut products) = answer.products.take() else { return Ok(answer) };
    let pager = Pager::resume(call)?.whole_unless_asked();
    let mut seeded = match Fixtures::of(call)
        .filter(|_| !pager.continues_handler() && call.scope().task.get().is_none())
    {
        Some(fixtures) => fixtures.listed().await?,
        None => Listed::default(),
    };
    let stated = call
        .input
        .get("brief")
        .and_then(|brief| brief.as_str())
        .filter(|_| call.scope().version >= Version::new(3, 2));
    let stated = stated.map(brief::hard_targeting).unwrap_or_default();
    if seeded.all().next().is_some() {
        let replaced: HashSet<&str> = seeded.all().map(Offer::id).collect();
        products.retain(|product| !replaced.contains(product.product_id.as_str()));
    }
    let asks = |members: &[&str]| members.iter().any(|key| call.input.get(key).is_some());
    if asks(&filters::MEMBERS) {
        let request = call.input.to_value();
        let filters = Filters::of(call, &request)?;
        products = filters.retain(products)?;
        for offers in [&mut seeded.leading, &mut seeded.earlier, &mut seeded.retired] {
            *offers = filters.retain_offers(std::mem::take(offers))?;
        }
    }
    let plain = !asks(&SHAPING) && stated.is_null();
    let page = if plain
        && seeded.all().next().is_none()
        && products.iter().all(|own| own.is_custom.is_none())
    {
        pager.cut(
            &mut products,
            |product| product.product_id.as_str(),
            answer.pagination.take().map(|own| *own),
        )
    } else {
        let mut request = call.input.to_value();
        let own = products.iter().map(|product| Offer::listed(call, product)).collect();
        if !stated.is_null() {
            request["targeting_overlay"].fill(&stated);
        }
        let mut offers = select(own, seeded, &request, &mut answer)?;
        let page = pager.cut(&mut offers, Offer::id, answer.pagination.take().map(|own| *own));
        if !stated.is_null()
            && answer.targeting_resolution.is_none()
            && offers.iter().any(|offer| offer.base.is_some())
        {
            answer.targeting_resolution =
                Some(Box::new(typed(&json!({ "brief_targeting": stated }))?));
        }
        let custom = |offer: &&Offer| {
            offer.base.is_some() || (!offer.seeded && offer.product["is_custom"] == true)
        };
        catalog::keep(call, &offers.iter().filter(custom).cloned().collect::<Vec<_>>()).await?;
        if offers.iter().any(|offer| offer.seeded || offer.base.is_some()) {
            answer.cache_scope = Some("account".into());
        }
        if offers.iter().any(|offer| offer.seeded) {
            call.touched_overlay();
        }
        let show = |mut offer: Offer| {
            offer.product.unset(targeting::BROWSER_INVENTORY);
            if offer.product["overlay_support"] == json!({}) {
                offer.product.unset("overlay_support");
            }
            filters::project(&mut offer.product, &request);
            typed(&offer.product)
        };
        products = offers.into_iter().map(show).collect::<Result<_>>()?;
        page
    };
    for warning in products
        .iter()
        .enumerate()
        .filter_map(|(index, product)| formats::divergence(index, product))
    {
        answer.errors.get_or_insert_default().push(warning);
    }
    answer.pagination =
        (page.has_more || call.input.get("pagination").is_some()).then(|| Box::new(page));
    if call.scope().version < Version::new(3, 2) {
        let too_new = |own: &&mut Shared<Product>| {
            own.overlay_support.is_some() || own.targeting_resolution.is_some()
        };
        for product in products.iter_mut().filter(too_new) {
            (product.overlay_support, product.targeting_resolution) = (None, None);
        }
    }
    answer.products = Some(products);
    Ok(answer)
}

/// The products that answer the request, in order.
fn select(
    own: Vec<Offer>,
    seeded: Listed,
    request: &Value,
    answer: &mut GetProductsResponse,
) -> Result<Vec<Offer>> {
    let admitted =
        |offers: Vec<Offer>| offers.into_iter().filter_map(|offer| admit(offer, request));
    let mut offers: Vec<Offer> = admitted(seeded.leading).collect();
    // A test that filters expects the exact answer that its own fixtures give.
    if offers.is_empty() || !request.has("filters") {
        offers.extend(admitted(own).chain(admitted(seeded.earlier)));
        if request["buying_mode"] == "wholesale" {
            offers.extend(admitted(seeded.retired));
        }
    }
    if request.has("refine") && answer.refinement_applied.is_none() {
        let applied = refine(&mut offers, request.list("refine"));
        answer.refinement_applied = Some(applied.iter().map(typed).collect::<Result<_>>()?);
    }
    Ok(offers)
}

fn admit(mut offer: Offer, request: &Value) -> Option<Offer> {
    let required = &request["required_overlay_support"];
    if required.entries().any(|(key, wanted)| {
        key != "ext" && !targeting::covers(&offer.product["overlay_support"][key], wanted)
    }) {
        return None;
    }
    let overlay = &request["targeting_overlay"];
    if overlay.entries().next().is_some() && (offer.seeded || offer.product["is_custom"] != true) {
        if offer.seeded
            && offer.product.instant("expires_at").is_some_and(|end| end < jiff::Timestamp::now())
        {
            return None;
        }
        match targeting::fit(&offer.product, overlay) {
            Fit::Bound(targeting, modifications) => offer.configure(targeting, modifications),
            Fit::Unstated if !offer.seeded => {}
            Fit::Inherent => {}
            Fit::Unstated | Fit::None => return None,
        }
    }
    Some(offer)
}

/// Includes and omits the products that a refinement names, for a handler that did not answer it.
fn refine(offers: &mut Vec<Offer>, entries: &[Value]) -> Vec<Value> {
    let named = |omitted: bool| -> HashSet<&str> {
        let entries = entries.iter().filter(|entry| (entry["action"] == "omit") == omitted);
        entries.filter_map(|entry| entry["product_id"].as_str()).collect()
    };
    let (included, omitted) = (named(false), named(true));
    let closed = !included.is_empty()
        && entries
            .iter()
            .all(|entry| entry["scope"] == "product" && entry["action"] != "more_like_this");
    let is_in = |ids: &HashSet<&str>, offer: &Offer| {
        ids.contains(offer.id()) || offer.base.as_deref().is_some_and(|id| ids.contains(id))
    };
    offers.retain(|offer| !is_in(&omitted, offer) && (!closed || is_in(&included, offer)));
    let listed: HashSet<&str> = offers
        .iter()
        .flat_map(|offer| [offer.id()].into_iter().chain(offer.base.as_deref()))
        .collect();
    let outcome = |entry: &Value| {
        let (status, notes) = match entry["product_id"].as_str() {
            Some(_) if entry["action"] == "omit" => ("applied", None),
            Some(id) if !listed.contains(id) => {
                ("unable", Some("No such product matches the request."))
            }
            Some(_) if !entry.has("ask") && entry["action"] != "more_like_this" => {
                ("applied", None)
            }
            Some(_) => ("partial", Some("The product is included as it is.")),
            None => ("unable", Some("This seller does not act on asks in free text. Use filters.")),
        };
        let mut applied = entry.only(&["scope", "product_id", "proposal_id"]);
        applied.patch(&json!({ "status": status, "notes": notes }));
        applied
    };
    entries.iter().map(outcome).collect()
}

pub(super) fn install(rules: &mut crate::server::Registry) {
    use super::fixtures;
    use crate::types::Tool;
    catalog::install(rules);
    if rules.handles(GetProducts::INFO) {
        rules.around::<GetProducts>(|request, next| Box::pin(before(request, next)));
        rules.after::<GetProducts>(|answer, call| Box::pin(after(answer, call)));
        rules.scenario("seed_product", |params, call| {
            Box::pin(fixtures::seed_product(params, call))
        });
        rules.scenario("seed_pricing_option", |params, call| {
            Box::pin(fixtures::seed_pricing_option(params, call))
        });
        rules.scenario("force_get_products_arm", |params, call| {
            Box::pin(arms::force(params, call, GetProducts::INFO, "rejected"))
        });
    }
}
