//! The new packages of a create or an update: resolves each to its product, and enters it in its buy.

use std::collections::HashMap;

use futures_util::future::BoxFuture;
use jiff::Timestamp;

use super::inline_creatives::assign_inline;
use super::{capabilities, references};
use crate::domain::buy::commitments::{self, Unasked};
use crate::domain::buy::goals::Goals;
use crate::domain::buy::{BuyRecord, PackageRecord, budgets, fill_package, places, purchase};
use crate::domain::flight::Dates;
use crate::domain::offer::Offer;
use crate::domain::order::{Order, Ordered};
use crate::domain::{formats, targeting};
use crate::server::Call;
use crate::services::creatives::trafficking::{self, Placing};
use crate::services::discovery::catalog;
use crate::services::terms;
use crate::types::tools::{GetProducts, SyncCreatives};
use crate::types::{BudgetAllocation, ErrorCode, Package, PackageRequest, ProductId};
use crate::{Error, Money, Result};

/// The setting that edits an order once it has passed its checks.
#[derive(Clone, Copy)]
pub(crate) struct OrderWrapper(
    pub for<'a> fn(&'a mut Order, Call<'a>) -> BoxFuture<'a, Result<()>>,
);

/// What new packages are bought into.
pub(super) struct Purchase<'a> {
    /// The pointer of their list in the request.
    pub list: &'static str,
    pub dates: Dates,
    /// The buy's currency. If it has none yet, the first price settles it.
    pub currency: &'a mut Option<String>,
    /// How the buy's total is allocated, and that total.
    pub allocation: Option<&'a BudgetAllocation>,
    pub total: Option<Money>,
    /// The offer of each package, where a proposal has fixed them.
    pub held: &'a [Offer],
    /// The time that offers and dates are held to. There is none for a buy that is already made.
    pub now: Option<Timestamp>,
}

/// Checks each package against its product, and writes into it what it inherits from that.
pub(super) async fn resolve(
    call: Call<'_>,
    packages: &mut [PackageRequest],
    purchase: Purchase<'_>,
) -> Result<Order> {
    let Purchase { list, dates, currency, allocation, total, held, now } = purchase;
    let unasked =
        Unasked { available: capabilities::commits_metrics(call), goals: !held.is_empty() };
    let (mut order, bought) = offers(call, packages, held, list).await?;
    for (index, (asked, place)) in packages.iter_mut().zip(bought).enumerate() {
        let at = &format!("{list}/{index}");
        let offer = place.map(|place| &order.offers[place]);
        let own_dates = Dates::of(asked.start_time.as_ref(), asked.end_time.as_ref());
        if let Some(now) = now {
            own_dates.check(Dates::default(), dates, now).map_err(|fault| fault.at(at))?;
        }
        let price = offer.map(|offer| {
            purchase::price(offer, asked, currency, now.unwrap_or(Timestamp::MIN), at)
        });
        let price = price.transpose()?;
        let cancellation_policy = terms::agree(call, offer, asked, at)?;
        let mut package = purchase::package(asked);
        let budget = currency.as_deref().map(|own| purchase::check_amounts(&package, own, at));
        let budget =
            budget.transpose()?.flatten().or(total.filter(|_| budgets::is_shared(allocation)));
        if let Some((offer, price)) = offer.zip(price) {
            formats::check_selectors(&offer.product, asked, at)?;
            purchase::check(&offer.product, price, &package, at)?;
            Goals::of_allocation(allocation).check_vendors(&offer.product)?;
            if now.is_some() {
                references::check_signals(call, &offer.product, &package, at).await?;
            }
            inherit(offer, asked, &mut package);
            if let Some(whole) = offer.targeting.as_ref().and(package.targeting_overlay.as_deref())
            {
                targeting::check_consistent(whole, at)?;
            }
        }
        let product = offer.map(|offer| &*offer.product);
        if let Some(own) =
            asked.targeting_overlay.as_deref_mut().filter(|own| places::has_places(own))
        {
            places::pin(own, product, &capabilities::place_catalogs(call));
            package.targeting_overlay = Some(Box::new(targeting::merged(None, own)));
        }
        // With no product, only the handler knows which goals it can meet.
        let goals = [
            Goals::of_package(asked.optimization_goals.as_deref(), at),
            Goals::of_allocation(allocation),
        ];
        let goals = if product.is_some() { &goals[..] } else { &[] };
        package.committed_metrics =
            commitments::agree(product, asked.committed_metrics.as_deref(), goals, unasked, at)?;
        if now.is_some() && (asked.creatives.is_some() || asked.creative_assignments.is_some()) {
            let inline = asked.creatives.as_deref().unwrap_or_default();
            let assigned = asked.creative_assignments.as_deref().unwrap_or_default();
            let placing = Placing { offer, package: &package, inline, assigned, already: &[] };
            Box::pin(trafficking::check(call, placing, at)).await?;
        }
        if call.handles::<SyncCreatives>() {
            assign_inline(asked.creatives.as_deref(), &mut package.creative_assignments);
        }
        let record =
            PackageRecord { offer: place, cancellation_policy, ..PackageRecord::new(package) };
        let flight = own_dates.or(dates).flight();
        order.packages.push(Ordered { record, budget, flight, booked_as: None });
    }
    if let Some(OrderWrapper(edit)) = call.setting() {
        edit(&mut order, call).await?;
    }
    Ok(order)
}

/// An order with the products that the packages name, and the place of each package's among them.
async fn offers(
    call: Call<'_>,
    packages: &[PackageRequest],
    held: &[Offer],
    list: &str,
) -> Result<(Order, Vec<Option<usize>>)> {
    let mut order = Order::default();
    if !held.is_empty() {
        order.offers = held.to_vec();
        return Ok((
            order,
            (0..packages.len()).map(|place| (place < held.len()).then_some(place)).collect(),
        ));
    }
    if !call.handles::<GetProducts>() || packages.is_empty() {
        return Ok((order, vec![None; packages.len()]));
    }
    let ids: Vec<&ProductId> = packages.iter().map(|package| &package.product_id).collect();
    let mut found = catalog::find(call, &ids).await?;
    let mut known: HashMap<&ProductId, usize> = HashMap::new();
    let place = |index: usize| {
        let id = ids[index];
        if let Some(offer) = found.remove(id) {
            known.insert(id, order.offers.len());
            order.offers.push(without_presentation(offer));
        }
        known.get(id).map(|place| Some(*place)).ok_or_else(|| {
            Error::new(ErrorCode::ProductNotFound, "no such product")
                .at(format!("{list}/{index}{}", pointer!(PackageRequest.product_id)))
                .suggestion("take a product_id from get_products")
        })
    };
    let places = (0..ids.len()).map(place).collect::<Result<_>>()?;
    Ok((order, places))
}

/// An offer without its forecast and cards, which are large and no part of the agreement.
fn without_presentation(mut offer: Offer) -> Offer {
    let product = &offer.product;
    if product.forecast.is_some()
        || product.product_card.is_some()
        || product.product_card_detailed.is_some()
    {
        let product = &mut *offer.product;
        (product.forecast, product.product_card, product.product_card_detailed) =
            (None, None, None);
    }
    offer
}

/// Gives a package the targeting that its product was configured with, and the handler the product's own id.
fn inherit(offer: &Offer, asked: &mut PackageRequest, package: &mut Package) {
    if let Some(bound) = offer.targeting.as_deref() {
        let own = asked.targeting_overlay.take().unwrap_or_default();
        let whole =
            Some(targeting::merged(Some(bound), &own)).filter(|own| !targeting::is_empty(own));
        asked.targeting_overlay = whole.as_ref().map(|own| Box::new(targeting::as_input(own)));
        package.targeting_overlay = whole.map(Box::new);
    }
    let overlay = package.targeting_overlay.as_deref();
    package.targeting_resolution =
        overlay.and_then(|own| targeting::resolution(&offer.product, own)).map(Box::new);
    asked.product_id = offer.adapter_id().clone();
}

/// Adds the packages that the handler has `made` to a buy, each with what was agreed for the one in its position.
pub(super) fn enter(buy: &mut BuyRecord, order: &Order, made: Vec<Package>) {
    let first_package = buy.packages.len();
    let first_offer = buy.offers.len();
    buy.offers.extend_from_slice(&order.offers);
    let mut ordered = order.packages.iter();
    for mut package in made {
        let ordered = ordered.next();
        let agreed = ordered.map(|own| &own.record);
        let offer = ordered.and_then(|own| own.booked_as.as_ref());
        let offer = offer.or(agreed.and_then(|own| order.offers.get(own.offer?)));
        let is_same = |agreed: &&PackageRecord| {
            let named = package.product_id.as_ref();
            named.is_none()
                || named == agreed.package.product_id.as_ref()
                || named == offer.map(Offer::adapter_id)
        };
        let agreed = agreed.filter(is_same);
        agreed.into_iter().for_each(|agreed| fill_package(&mut package, &agreed.package));
        package.extra = Default::default();
        buy.packages.push(PackageRecord {
            offer: agreed.and_then(|own| own.offer).map(|place| first_offer + place),
            cancellation_policy: agreed.and_then(|own| own.cancellation_policy.clone()),
            ..PackageRecord::new(package)
        });
    }
    buy.begin_plans(first_package);
}
