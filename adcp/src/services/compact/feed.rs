//! The products that the compact tools show, and the record of what each feed version offered.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::handover;
use crate::Result;
use crate::domain::derived::Derived;
use crate::domain::discovery::configured;
use crate::domain::proposals::digest::{self, Fingerprints};
use crate::domain::proposals::routes;
use crate::server::{Call, compat};
use crate::services::discovery;
use crate::store::{self, Table};
use crate::types::tools::GetProducts;
use crate::types::{
    CanonicalProduct, GetProductsRequest, GetProductsResponse, Product, ProductField, ProductId,
    Shared, Wire,
};

/// A feed version can be bought from for at least this long after it was listed, in milliseconds.
const LIFE: i64 = 24 * 3_600_000;

/// The key in a compact product's `ext` under which it has the terms that it has no fields for.
const OTHER_TERMS: &str = "adcp_product";

/// What one feed version offered.
#[derive(Serialize, Deserialize)]
pub(super) struct Feed<Offers = Fingerprints> {
    pub pricing_version: String,
    pub offers: Offers,
    listed: i64,
}

pub(super) fn table(call: Call<'_>) -> Table<'_, Feed> {
    call.of_holder("product_feed")
}

/// The whole response of `get_products` to `query`, with only the products `ids` if there are any.
pub(super) async fn select(
    call: Call<'_>,
    query: GetProductsRequest,
    ids: Option<&[ProductId]>,
) -> Result<GetProductsResponse> {
    let selecting = async {
        handover::validate::<GetProducts>(call, &query)?;
        discovery::select(call, query).await
    };
    let moved = |pointer: &str| {
        let filters = (
            pointer!(ListProductsRequest.criteria.offer_filters),
            pointer!(GetProductsRequest.filters),
        );
        routes::back(routes::CRITERIA, pointer).or_else(|| routes::back(&[filters], pointer))
    };
    let mut found = selecting.await.map_err(|error| routes::relocated(error, moved))?;
    if let (Some(ids), Some(products)) = (ids, &mut found.products) {
        let wanted: HashSet<&str> = ids.iter().map(ProductId::as_str).collect();
        products.retain(|product| {
            wanted.contains(product.product_id.as_str())
                || configured::base_id(product).is_some_and(|base| wanted.contains(base))
        });
    }
    Ok(found)
}

/// Records what a selection offers, and gives its feed version and pricing version.
pub(super) async fn publish(
    call: Call<'_>,
    products: &[Shared<Product>],
) -> Result<(String, String)> {
    let version = digest::feed_version(products)?;
    let now = store::now();
    // The version covers every price, so one that is known has the offers that it had.
    let known = call.engine.store.get(&table(call).key(&version)).await?;
    let known: Option<Feed<serde::de::IgnoredAny>> =
        known.as_ref().map(store::decode).transpose()?;
    if let Some(known) = known.filter(|known| now <= known.listed + LIFE) {
        return Ok((version, known.pricing_version));
    }
    let (offers, pricing_version) = digest::pricing_version(products)?;
    if !call.scope().caller.is_anonymous() {
        let feed = Feed { pricing_version: pricing_version.clone(), offers, listed: now };
        call.stage(table(call).write(&version, &feed)?.expires(now + 2 * LIFE));
    }
    Ok((version, pricing_version))
}

/// Products in the compact form, with only `fields` if there are any.
pub(super) fn compact<'p>(
    products: impl IntoIterator<Item = &'p Shared<Product>>,
    fields: &[ProductField],
) -> Result<Vec<CanonicalProduct>> {
    let always = [
        field!(CanonicalProduct.product_id),
        field!(CanonicalProduct.name),
        field!(CanonicalProduct.ext),
    ];
    let shown: HashSet<&str> = fields.iter().map(ProductField::as_str).chain(always).collect();
    let compact = |product: &Shared<Product>| {
        let mut product = product.clone();
        keep_other_terms(&mut product)?;
        // The compact form is stricter at every depth, so its schema says what can stay.
        let (release, schema) = (compat::current(), "core/canonical-product.json");
        if fields.is_empty() {
            return release.trimmed_as(schema, &*product);
        }
        let mut json = Product::to_value(&product);
        if let Some(json) = json.as_object_mut() {
            json.retain(|name, _| shown.contains(name.as_str()));
        }
        release.trimmed_as(schema, &json)
    };
    let (asked, mut all) = (fields.to_vec(), Vec::new());
    for product in products {
        all.extend(Derived::with(product, |own| own.compact.try_get(&asked, || compact(product)))?);
    }
    Ok(all)
}

/// Moves into `ext` what the compact form has no place for, so that no buyer is bound by terms unseen.
fn keep_other_terms(product: &mut Shared<Product>) -> Result<()> {
    let mut terms = Map::new();
    macro_rules! keep {
        ($($field:ident),*) => {$(
            if let Some(own) = &product.$field {
                terms.insert(field!(Product.$field).to_owned(), serde_json::to_value(own)?);
                product.$field = None;
            }
        )*};
    }
    keep!(cancellation_policy, creative_policy, format_ids);
    if !terms.is_empty()
        && let Value::Object(ext) = product.ext.get_or_insert_with(|| Map::new().into())
    {
        ext.insert(OTHER_TERMS.to_owned(), terms.into());
    }
    Ok(())
}
