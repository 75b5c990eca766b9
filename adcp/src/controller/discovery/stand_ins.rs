//! Stands each seeded product on a real one of the catalog, since the upstream can book only those.

use super::fixtures;
use crate::domain::formats;
use crate::domain::offer::{Offer, Rates};
use crate::domain::order::Order;
use crate::server::{Call, Flow};
use crate::services::discovery::catalog;
use crate::types::tools::GetProducts;
use crate::types::{
    BuyingMode, DeliveryType, GetProductsRequest, PackageRequest, PricingOption, Product, Shared,
};
use crate::{Money, Result};

/// Has the handler book each package of a seeded product as the likest product of its own.
pub(super) async fn choose(order: &mut Order, call: Call<'_>) -> Result<()> {
    let ids: Vec<&str> = order.offers.iter().map(|own| own.adapter_id().as_str()).collect();
    let seeded = if ids.is_empty() { Vec::new() } else { fixtures::seeded(call, &ids).await? };
    if seeded.is_empty() {
        return Ok(());
    }
    let catalog = real_products(call).await?;
    for ordered in &mut order.packages {
        let Some(offer) = ordered.record.offer.and_then(|at| order.offers.get(at)) else {
            continue;
        };
        let price =
            ordered.record.package.pricing_option_id.as_ref().and_then(|id| offer.price(id));
        if let Some(price) = price
            && seeded.iter().any(|own| own.product_id == *offer.adapter_id())
        {
            ordered.booked_as = likest(&catalog, &offer.product, price, ordered.budget);
        }
    }
    Ok(())
}

/// Names in a request's new packages the products and prices that were chosen for them.
pub(crate) fn name_in(packages: Option<&mut Vec<PackageRequest>>, call: Call<'_>) {
    let ordered = call.scope().order.get().into_iter().flat_map(|order| &order.packages);
    for (asked, ordered) in packages.into_iter().flatten().zip(ordered) {
        let Some(real) = &ordered.booked_as else { continue };
        asked.product_id = real.id().clone();
        let price = real.product.pricing_options.first().and_then(PricingOption::pricing_option_id);
        price.into_iter().for_each(|id| asked.pricing_option_id = id.clone());
    }
}

/// The first page of the adapter's own products.
async fn real_products(call: Call<'_>) -> Result<Vec<Shared<Product>>> {
    let brief = GetProductsRequest::new(BuyingMode::Brief).brief("Any product");
    for mut request in [GetProductsRequest::new(BuyingMode::Wholesale), brief] {
        request.account = call.named_account().map(Box::new);
        match call.bare_adapter::<GetProducts>(request).await {
            Ok(Flow::Done(page)) if page.products.iter().flatten().next().is_some() => {
                return Ok(page.products.unwrap_or_default());
            }
            Err(error) if !catalog::is_refusal(&error) => return Err(error),
            _ => {}
        }
    }
    Ok(Vec::new())
}

/// The product that is most like a `fixture`, with the price that is most like the `agreed` one first.
///
/// An auction's minimum spend is the upstream's own rule, so a product is passed over if the budget misses that.
fn likest(
    catalog: &[Shared<Product>],
    fixture: &Product,
    agreed: &PricingOption,
    budget: Option<Money>,
) -> Option<Offer> {
    let wanted = formats::of_product(fixture);
    let is_fixed = |price| Rates::of(price).fixed_price.is_some();
    let candidates = catalog.iter().filter_map(|product| {
        let in_currency =
            product.pricing_options.iter().filter(|own| own.currency() == agreed.currency());
        let price = in_currency.rev().max_by_key(|own| {
            (own.pricing_model() == agreed.pricing_model(), is_fixed(own) == is_fixed(agreed))
        });
        let least = price.and_then(|own| Rates::of(own).min_spend_per_package);
        if product.delivery_type != DeliveryType::Guaranteed && budget.map(Money::to_f64) < least {
            return None;
        }
        let own = formats::of_product(product);
        let pairs = || own.iter().flat_map(|own| wanted.iter().map(move |it| (own, it)));
        let of_kind = || pairs().filter(|(own, it)| own.kind() == it.kind());
        let likeness = (
            of_kind().any(|(own, it)| (own.size(), own.duration()) == (it.size(), it.duration())),
            of_kind().next().is_some(),
            price.is_some(),
            product.delivery_type == fixture.delivery_type,
        );
        Some((likeness, product, price.unwrap_or(agreed)))
    });
    let (_, product, price) = candidates.rev().max_by_key(|(likeness, ..)| *likeness)?;
    let mut product = product.clone();
    product.pricing_options.retain(|own| own != price);
    product.pricing_options.insert(0, price.clone());
    Some(Offer::new(product))
}
