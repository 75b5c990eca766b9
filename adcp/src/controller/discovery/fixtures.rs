//! Seeded products.
//!
//! Products that are seeded one after another form a set. A test seeds, discovers and then books,
//! so the newest set leads every discovery until a buy is booked. After that its products follow
//! the handler's own, and once the next set begins, only in wholesale reads. They can always be bought.

use serde::{Deserialize, Serialize};
use serde_json::Value;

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

#[derive(Serialize, Deserialize)]
pub(super) struct Fixture {
    pub product: Value,
    pub order: u64,
    /// Its only pricing option is a default, which a seeded one replaces.
    pub unpriced: bool,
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
    typed(&fixture.except(&[super::browsers::INVENTORY]))
}

/// Those of the products `ids` that were seeded.
pub(crate) async fn seeded(call: Call<'_>, ids: &[&str]) -> Result<Vec<Product>> {
    let found = products(call).get_many(ids).await?;
    found.iter().flatten().map(|found| product(&found.product)).collect()
}

/// Whether the caller has seeded any product.
pub(super) async fn has_any(call: Call<'_>) -> Result<bool> {
    Ok(newest(call).get("").await?.is_some())
}

/// Reads them all, which closes the newest set.
pub(super) async fn shelves(call: Call<'_>) -> Result<Shelves> {
    let Some(set) = newest(call).get("").await? else { return Ok(Shelves::default()) };
    if set.phase == Phase::Seeding {
        newest(call).put("", &Newest { phase: Phase::Leading, ..set }).await?;
    }
    let (mut all, mut shelves) = (products(call).all().await?, Shelves::default());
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

/// Adds the `fields` that a seeded product lacks, and says whether there is such a product.
pub(crate) async fn complete(call: Call<'_>, id: &str, fields: &Value) -> Result<bool> {
    let Some(mut fixture) = products(call).get(id).await? else { return Ok(false) };
    fixture.product.fill(fields);
    products(call).put(id, &fixture).await.map(|()| true)
}

/// Notes that a buy was booked.
pub(crate) async fn booked(call: Call<'_>) -> Result<()> {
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
