//! Seeded products.
//!
//! Products that are seeded one after another form a set. A test seeds, discovers and then books,
//! so the newest set leads every discovery until a buy is booked, or the next test seeds its account.
//! After that its products follow the handler's own, and once the next set begins, only in wholesale
//! reads. They can always be bought.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{browsers, calendar, invalid};
use crate::Result;
use crate::controller::json::{Object, typed};
use crate::controller::table;
use crate::server::Call;
use crate::store::Table;
use crate::types::{Product, Shared};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Phase {
    Seeding,
    Leading,
    #[default]
    Spent,
}

/// The newest set. Its products are those whose `order` is `first` or more.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Newest {
    first: u64,
    next: u64,
    /// The products before this `order` belong to tests that are over.
    retired: u64,
    phase: Phase,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Fixture {
    pub product: Value,
    pub order: u64,
    /// Its only pricing option is a default, which a seeded one replaces.
    pub unpriced: bool,
    /// The ids of the pricing options that were seeded since it joined its set.
    #[serde(default)]
    pub prices_of_set: Vec<String>,
    /// Its formats' `params` break the schema, so it is neither listed nor sold.
    #[serde(default)]
    pub is_invalid: bool,
    /// A probe has prepared it for the compact tools.
    #[serde(default)]
    pub is_prepared: bool,
}

/// The seeded products as they were given, in the order of their seeding.
#[derive(Default)]
pub(super) struct Shelves {
    pub leading: Vec<Value>,
    pub earlier: Vec<Value>,
    pub retired: Vec<Value>,
}

pub(super) fn products(call: Call<'_>) -> Table<'_, Fixture> {
    table(call, "seeded_product")
}

fn newest(call: Call<'_>) -> Table<'_, Newest> {
    table(call, "seeded_set")
}

/// A fixture as a product, without what only the overlay may know.
pub(super) fn product(fixture: &Value) -> Result<Product> {
    typed(&fixture.except(&[browsers::INVENTORY, calendar::AVAILABILITY]))
}

/// Those of the products `ids` that were seeded.
pub(crate) async fn seeded(call: Call<'_>, ids: &[&str]) -> Result<Vec<Product>> {
    let found = products(call).get_many(ids).await?;
    let each = |found: &Fixture| match found.is_invalid {
        false => Some(product(&found.product)),
        true => invalid::is_wanted(call).then(|| product(&invalid::without_params(&found.product))),
    };
    found.iter().flatten().filter_map(each).collect()
}

/// Whether the caller has seeded any product.
pub(super) async fn has_any(call: Call<'_>) -> Result<bool> {
    Ok(newest(call).get("").await?.is_some())
}

/// Whether a fixture is in the set that is still being seeded.
pub(super) async fn is_in_open_set(call: Call<'_>, fixture: &Fixture) -> Result<bool> {
    let set = newest(call).get("").await?.unwrap_or_default();
    Ok(set.phase == Phase::Seeding && fixture.order >= set.first)
}

/// Has the next product that is seeded begin a new set.
pub(super) async fn close_set(call: Call<'_>) -> Result<()> {
    match newest(call).get("").await? {
        Some(set) if set.phase == Phase::Seeding => {
            newest(call).put("", &Newest { phase: Phase::Leading, ..set }).await
        }
        _ => Ok(()),
    }
}

/// Reads them all, which closes the newest set.
pub(super) async fn shelves(call: Call<'_>) -> Result<Shelves> {
    let Some(set) = newest(call).get("").await? else { return Ok(Shelves::default()) };
    if set.phase == Phase::Seeding {
        close_set(call).await?;
    }
    let (mut all, mut shelves) = (products(call).all().await?, Shelves::default());
    all.retain(|fixture| !fixture.is_invalid);
    all.sort_by_key(|fixture| fixture.order);
    for Fixture { product, order, .. } in all {
        let shelf = match order {
            _ if order < set.retired => &mut shelves.retired,
            _ if order < set.first || set.phase == Phase::Spent => &mut shelves.earlier,
            _ => &mut shelves.leading,
        };
        shelf.push(product);
    }
    Ok(shelves)
}

/// Marks a seeded product as prepared, and adds the `fields` that it lacks. It says whether there is such a product.
pub(crate) async fn prepare(call: Call<'_>, id: &str, fields: &Value) -> Result<bool> {
    let Some(mut fixture) = products(call).get(id).await? else { return Ok(false) };
    fixture.product.fill(fields);
    fixture.is_prepared = true;
    products(call).put(id, &fixture).await.map(|()| true)
}

pub(crate) async fn is_prepared(call: Call<'_>, id: &str) -> Result<bool> {
    Ok(products(call).get(id).await?.is_some_and(|fixture| fixture.is_prepared))
}

/// Notes that the test of the newest set has done its discovery.
pub(crate) async fn stop_leading(call: Call<'_>) -> Result<()> {
    match newest(call).get("").await? {
        Some(set) if set.phase != Phase::Spent => {
            newest(call).put("", &Newest { phase: Phase::Spent, ..set }).await
        }
        _ => Ok(()),
    }
}

/// Gives the next product its `order`, and says whether it begins a new set.
pub(super) async fn join_newest(call: Call<'_>) -> Result<(u64, bool)> {
    let advance = |set: Option<Newest>| {
        let Newest { first, next, retired, phase } = set.unwrap_or_default();
        let first = if phase == Phase::Seeding { first } else { next };
        let retired = if phase == Phase::Spent { next } else { retired };
        Ok(Newest { first, next: next + 1, retired, phase: Phase::Seeding })
    };
    let Newest { first, next, .. } = newest(call).update("", advance).await?;
    Ok((next - 1, first + 1 == next))
}

/// The products of the test that is running.
pub(crate) async fn leading(call: Call<'_>) -> Result<Vec<Shared<Product>>> {
    shelves(call).await?.leading.iter().map(|own| product(own).map(Shared::from)).collect()
}
