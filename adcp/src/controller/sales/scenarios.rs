//! `seed_media_buy` and `force_media_buy_status`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::held::Held;
use super::{purge, reads, simulation};
use crate::Result;
use crate::controller::fixtures::{Seeds, conforms, fixture, transition};
use crate::controller::json::{Object, now, number};
use crate::controller::{Refusal, table, text};
use crate::domain::buy::{BuyRecord, PackageRecord, status};
use crate::domain::twin::twin;
use crate::server::Call;
use crate::services::discovery::catalog;
use crate::services::sales::current;
use crate::services::sales::ledger::Ledger;
use crate::store::Table;
use crate::types::json::Node;
use crate::types::{DateTime, MediaBuyStatus, ProductId};

/// The ids of the buys that exist only in the overlay.
fn seeded(call: Call<'_>) -> Table<'_, String> {
    table(call, "seeded_media_buy")
}

pub(super) async fn seeded_ids(call: Call<'_>) -> Result<BTreeSet<String>> {
    Ok(seeded(call).all().await?.into_iter().collect())
}

pub(super) async fn is_seeded(call: Call<'_>, id: &str) -> Result<bool> {
    Ok(seeded(call).get(id).await?.is_some())
}

pub(super) async fn list_as_seeded(call: Call<'_>, id: &str) -> Result<()> {
    seeded(call).put(id, &id.to_owned()).await
}

pub(super) async fn seed_media_buy(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let (id, given, seeds) =
        (text(params, "media_buy_id")?, fixture(params)?, Seeds::of(call, "media_buy"));
    let again = seeds.repeats(id, &given).await?;
    if Ledger::of(call).get(id).await?.is_some() && !is_seeded(call, id).await? {
        return Err(Refusal::invalid_params("a buy that was booked has this id"));
    }
    let mut row = completed(id, &given)?;
    let mut buy = BuyRecord::new(id);
    for package in row.list("packages") {
        buy.packages.push(PackageRecord::new(twin(package)?));
    }
    row.set("packages", json!([]));
    buy.state = twin(&row)?;
    buy.paused = *buy.status() == MediaBuyStatus::Paused;
    let ids: Vec<ProductId> =
        buy.packages.iter().filter_map(|own| own.package.product_id.clone()).collect();
    let products = catalog::find(call, &ids.iter().collect::<Vec<_>>()).await?;
    for own in &mut buy.packages {
        if let Some(offer) = own.package.product_id.as_ref().and_then(|id| products.get(id)) {
            own.offer = Some(buy.offers.len());
            buy.offers.push(offer.clone());
        }
    }
    buy.log("seller", "created", &DateTime::now());
    call.engine.store.commit(Ledger::of(call).writes(&buy)?).await.map_err(crate::Error::from)?;
    list_as_seeded(call, id).await?;
    // A repeated seed starts the buy afresh, so that a test can run again.
    Held::table(call).delete(id).await?;
    simulation::forget(call, id).await?;
    purge::forget(call, id).await?;
    seeds.record(id, &given, again).await
}

/// A whole row of `get_media_buys` from a fixture, which states only what its test needs.
fn completed(id: &str, given: &Value) -> Result<Value, Refusal> {
    let mut row = json!({ "media_buy_id": id });
    row.fill(&given.except(&["account", "budget", "flight"]));
    for (index, package) in row.list_mut("packages").iter_mut().enumerate() {
        package.fill(&json!({ "package_id": format!("{id}-{index}") }));
        for assignment in
            package.list_mut("creative_assignments").iter_mut().filter(|own| own.is_string())
        {
            *assignment = json!({ "creative_id": assignment });
        }
        conforms(package, "core/package.json")?;
    }
    let stated = [&given["budget"], &given["budget"]["total"], &given["budget"]["amount"]];
    let allocated =
        number(row.list("packages").iter().filter_map(|own| own.amount("budget")).sum());
    row.fill(&json!({
        "status": "active",
        "currency": given["budget"]["currency"].as_str().unwrap_or("USD"),
        "total_budget": stated.into_iter().find(|own| own.is_number()).unwrap_or(&allocated),
        "start_time": given["flight"]["start"],
        "end_time": given["flight"]["end"],
        "confirmed_at": now(),
        "created_at": now(),
        "revision": 1,
        "packages": [],
    }));
    conforms(
        &json!({ "status": "completed", "media_buys": [row] }),
        "media-buy/get-media-buys-response.json",
    )?;
    Ok(row)
}

pub(super) async fn force_media_buy_status(
    params: Node<'_>,
    call: Call<'_>,
) -> Result<Value, Refusal> {
    let (id, to) = (text(params, "media_buy_id")?, MediaBuyStatus::from(text(params, "status")?));
    let row =
        reads::upstream_row(call, id).await?.ok_or_else(|| Refusal::not_found("media buy"))?;
    let mut from = row.status.clone();
    let force = |held: Option<Held>| {
        let mut held = held.unwrap_or_default();
        from = held.status(&row.status);
        if from != to && status::can_transition(&from, &to) {
            held.force(&row.status, to.clone(), text(params, "rejection_reason").ok());
        }
        Ok(held)
    };
    if Held::table(call).update(id, force).await?.status(&row.status) != to {
        return Err(Refusal::invalid_transition(from.as_str(), to.as_str()));
    }
    // The ledger follows, as it does any status that an upstream reports.
    current(call, id).await?;
    Ok(transition(from.as_str(), to.as_str()))
}
