//! `seed_media_buy` and `force_media_buy_status`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::buy::Buy;
use super::ledger::Ledger;
use super::{catalog, reading, status};
use crate::Result;
use crate::controller::{Refusal, text};
use crate::server::Call;
use crate::server::rules::seeding::{Seeds, conforms, fixture, transition};
use crate::server::rules::values::{Object, now};
use crate::types::json::Node;

const SEEDED: &str = "seeded_media_buy";

/// The buys that exist only in the overlay.
pub(super) async fn seeded_ids(call: Call<'_>) -> Result<BTreeSet<String>> {
    match call.overlay::<String>(SEEDED) {
        Some(ids) => Ok(ids.all().await?.into_iter().collect()),
        None => Ok(BTreeSet::new()),
    }
}

pub(super) async fn list_as_seeded(call: Call<'_>, id: &str) -> Result<()> {
    match call.overlay(SEEDED) {
        Some(ids) => ids.put(id, &id.to_owned()).await,
        None => Ok(()),
    }
}

pub(super) async fn seed_media_buy(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let (id, given, seeds) =
        (text(params, "media_buy_id")?, fixture(params)?, Seeds::of(call, "media_buy"));
    let again = seeds.repeats(id, &given).await?;
    if Ledger::of(call).get(id).await?.is_some_and(|existing| !existing.seeded) {
        return Err(Refusal::invalid_params("a buy that was booked has this id"));
    }
    let mut buy = Buy { row: json!({ "media_buy_id": id }), seeded: true, ..Buy::default() };
    buy.row.fill(&given.except(&["account", "budget", "flight"]));
    for (index, package) in buy.row.list_mut("packages").iter_mut().enumerate() {
        package.fill(&json!({ "package_id": format!("{id}-{index}") }));
        for assignment in
            package.list_mut("creative_assignments").iter_mut().filter(|own| own.is_string())
        {
            *assignment = json!({ "creative_id": assignment });
        }
        conforms(package, "core/package.json")?;
    }
    let budget = [&given["budget"], &given["budget"]["total"], &given["budget"]["amount"]]
        .into_iter()
        .find(|own| own.is_number());
    buy.row.fill(&json!({
        "status": "active",
        "currency": given["budget"]["currency"].as_str().unwrap_or("USD"),
        "total_budget": budget.cloned().unwrap_or(buy.allocated()),
        "start_time": given["flight"]["start"],
        "end_time": given["flight"]["end"],
        "confirmed_at": now(),
        "created_at": now(),
        "revision": 1,
        "packages": [],
    }));
    conforms(
        &json!({ "status": "completed", "media_buys": [buy.row] }),
        "media-buy/get-media-buys-response.json",
    )?;
    let products = catalog::find(
        call,
        &buy.packages().iter().map(|package| package.word("product_id")).collect::<Vec<_>>(),
    )
    .await?;
    for package in buy.row.list("packages") {
        if let Some(mut offer) = products.get(package.word("product_id")).cloned() {
            let mut options = offer.product.unlist("pricing_options");
            options.retain(|option| option["pricing_option_id"] == package["pricing_option_id"]);
            offer.product.set("pricing_options", options);
            buy.offers.insert(package.word("package_id").to_owned(), offer);
        }
    }
    buy.log("seller", "created");
    Ledger::of(call).replace(&buy).await?;
    list_as_seeded(call, id).await?;
    // A repeated seed starts the buy afresh, so that a test can run again.
    super::simulation::forget(call, id).await?;
    seeds.record(id, &given, again).await
}

pub(super) async fn force_media_buy_status(
    params: Node<'_>,
    call: Call<'_>,
) -> Result<Value, Refusal> {
    let (id, to) = (text(params, "media_buy_id")?, text(params, "status")?);
    let known = reading::current(call, id).await?.ok_or_else(|| Refusal::not_found("media buy"))?;
    let mut from = String::new();
    let force = |buy: &mut Buy| {
        from = buy.status().to_owned();
        if from != to && status::leads(&from, to) {
            buy.ahead = true;
            buy.enter(to, "seller");
            buy.row.unset("paused");
            buy.row.set(
                "rejection_reason",
                text(params, "rejection_reason").ok().filter(|_| to == "rejected"),
            );
            buy.revise("seller", "status_changed");
        }
        Ok(())
    };
    let buy = Ledger::of(call).update(&known, force).await?;
    if buy.status() == to {
        Ok(transition(&from, to))
    } else {
        Err(Refusal::invalid_transition(&from, to))
    }
}
