//! Works out what a cancellation costs, from the agreed policies and the delivered spend.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde_json::Value;

use crate::domain::buy::{BuyRecord, PackageRecord};
use crate::domain::terms::{CancellationCharge, Ending};
use crate::server::Call;
use crate::types::tools::GetMediaBuyDelivery;
use crate::types::{GetMediaBuyDeliveryRequest, PackageId, ProductId, UpdateMediaBuyRequest};
use crate::{Error, Money, Result};

/// The charge for making `change` now. There is none if it cancels nothing that has a policy.
///
/// This never fails, because a buyer must always be able to stop spending. A fee that cannot be
/// worked out is left out, and so is the sum.
pub(crate) async fn quote(
    call: Call<'_>,
    buy: &BuyRecord,
    change: &UpdateMediaBuyRequest,
) -> Option<CancellationCharge> {
    let canceled = change.packages.iter().flatten().filter(|own| own.canceled == Some(true));
    let named: HashSet<&PackageId> = canceled.map(|update| &update.package_id).collect();
    let ends = |record: &&PackageRecord| {
        change.canceled == Some(true) || named.contains(&record.package.package_id)
    };
    let mut ending: Vec<Ending<'_>> =
        buy.running().filter(ends).filter_map(|record| ending(buy, record)).collect();
    if ending.is_empty() {
        return None;
    }

    let now = Timestamp::now();
    let has_begun = |own: &Ending<'_>| own.flight.as_ref().is_none_or(|own| own.start <= now);
    let mut spends = HashMap::new();
    if ending.iter().any(has_begun) {
        match Box::pin(delivered(call, buy)).await {
            Ok(found) => spends = found,
            Err(error) => tracing::warn!(%error, "a canceled buy's spend could not be read"),
        }
    }
    for package in &mut ending {
        let reported = spends.get(package.package_id).copied();
        package.spent = if has_begun(package) { reported } else { buy.money(0.0) };
    }
    let currency = buy.currency().unwrap_or_default();
    Some(CancellationCharge::for_ending(&ending, already_charged(buy), currency, now))
}

/// Makes `charge` the only one in the `ext` of a request or a response, whatever the buyer sent.
pub(crate) fn show(ext: &mut Option<Value>, charge: Option<&CancellationCharge>) {
    CancellationCharge::show(ext, charge);
}

/// Lists a media buy's charges in its `ext`.
pub(crate) fn show_all(ext: &mut Option<Value>, charges: &[CancellationCharge]) {
    CancellationCharge::show_all(ext, charges);
}

/// What is known of a package that has a cancellation policy, before its spend is read.
fn ending<'a>(buy: &BuyRecord, record: &'a PackageRecord) -> Option<Ending<'a>> {
    Some(Ending {
        policy: record.cancellation_policy.as_ref()?,
        package_id: &record.package.package_id,
        product_id: record.package.product_id.as_ref(),
        budget: record.package.budget.and_then(|budget| buy.money(budget)),
        spent: None,
        flight: record.dates().or(buy.dates()).flight().map(|own| own.start..own.end),
    })
}

/// The products of the packages that were canceled without notice before.
fn already_charged(buy: &BuyRecord) -> HashSet<Option<&ProductId>> {
    let earlier = buy.cancellations.iter().flat_map(|charge| &charge.packages);
    let late: HashSet<&PackageId> =
        earlier.filter(|row| row.notice_met == Some(false)).map(|row| &row.package_id).collect();
    let packages = buy.packages.iter().chain(&buy.gone).map(|record| &record.package);
    packages
        .filter(|own| late.contains(&own.package_id))
        .map(|own| own.product_id.as_ref())
        .collect()
}

/// Each package's spend so far. One that is reported in another currency than the buy's is not known.
async fn delivered(call: Call<'_>, buy: &BuyRecord) -> Result<HashMap<PackageId, Money>> {
    if !call.handles::<GetMediaBuyDelivery>() {
        return Err(Error::config("the agent reports no delivery"));
    }
    let mut request = GetMediaBuyDeliveryRequest::new().media_buy_ids([buy.id().clone()]);
    request.account = call.named_account().map(Box::new);
    let report = call.ask::<GetMediaBuyDelivery>(request).await?;

    let mut spends = HashMap::new();
    for row in report.media_buy_deliveries.iter().filter(|row| row.media_buy_id == *buy.id()) {
        // A buy that has spent nothing need not list its packages.
        if let Some(nothing) = buy.money(0.0).filter(|_| row.totals.spend == Some(0.0)) {
            spends.extend(buy.packages.iter().map(|own| (own.package.package_id.clone(), nothing)));
        }
        for package in &row.by_package {
            let spend = Money::rounded(package.spend, &package.currency).ok();
            let spend = spend.filter(|spend| Some(spend.currency()) == buy.currency());
            spends.extend(spend.map(|spend| (package.package_id.clone(), spend)));
        }
    }
    Ok(spends)
}
