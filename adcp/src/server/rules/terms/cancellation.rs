//! Works out what a cancellation costs, and tells the handler and the buyer.
//!
//! The protocol has no member for this on `update_media_buy`, so it travels in `ext`.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use rust_decimal::prelude::ToPrimitive;
use serde_json::{Value, json};

use crate::server::Call;
use crate::server::rules::sales::{Buy, Ledger, named_account};
use crate::server::rules::values::{Object, number, typed};
use crate::terms::{Commitment, Decimal, Terms, cancellation_fee, decimal};
use crate::types::tools::GetMediaBuyDelivery;
use crate::types::{
    CancellationFeeType, GetMediaBuyDeliveryRequest, Tool, UpdateMediaBuySuccess, Wire,
};
use crate::{Error, Result};

pub(super) const NAMESPACE: &str = "adcp_rust";
const NOTE: &str = "cancellation_charge";

/// Puts the charge for what `change` cancels into its `ext`, in place of any that the buyer sent.
pub(crate) async fn price(call: Call<'_>, buy: &Buy, change: &mut Value) -> Result<()> {
    change.get_mut("ext").and_then(|ext| ext.unset(NAMESPACE));
    if let Some(charge) = quote(call, buy, change).await {
        call.note(NOTE, &charge)?;
        change["ext"].set(NAMESPACE, json!({ "cancellation": charge }));
    }
    Ok(())
}

/// The charge for making `change` now. There is none if it cancels nothing that has a policy.
///
/// This never fails, because a buyer must always be able to stop spending. A fee that cannot be
/// worked out is left out, and so is the sum.
pub(crate) async fn quote(call: Call<'_>, buy: &Buy, change: &Value) -> Option<Value> {
    let updates = change.list("packages").iter().filter(|update| update.has("canceled"));
    let named: HashSet<&str> = updates.map(|update| update.word("package_id")).collect();
    let ends = |package: &&Value| {
        package.has("cancellation_policy")
            && package["canceled"] != true
            && (change.has("canceled") || named.contains(package.word("package_id")))
    };
    let ending: Vec<&Value> = buy.packages().iter().filter(ends).collect();
    let now = Timestamp::now();
    let starts = |package: &Value| package.instant("start_time").or(buy.row.instant("start_time"));
    let spends = match ending.iter().find(|package| starts(package) <= Some(now)) {
        None if ending.is_empty() => return None,
        None => HashMap::new(),
        Some(_) => delivered(call, buy).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "a canceled buy's spend could not be read");
            HashMap::new()
        }),
    };

    let currency = buy.row.word("currency");
    let money =
        |amount: Decimal| json!({ "amount": amount.to_f64().map(number), "currency": currency });
    // A fixed fee is in the buy's currency and due once for each product, whatever its packages.
    let mut flat_fees = flat_fees_charged(buy);
    let (mut rows, mut sum) = (Vec::new(), Some(Decimal::ZERO));
    for package in ending {
        let id = package.word("package_id");
        let spent = if starts(package) > Some(now) { Some(0.0) } else { spends.get(id).copied() };
        let mut charge = || -> Option<(bool, Option<Decimal>)> {
            let policy = Terms::of(package).ok()?.cancellation_policy?;
            let (budget, end) = (package.amount("budget"), package.instant("end_time"));
            let commitment = Commitment {
                budget: crate::Money::rounded(budget.unwrap_or(0.0), currency).ok()?,
                spent: crate::Money::rounded(spent.unwrap_or(0.0), currency).ok()?,
                flight: starts(package)?..end.or(buy.row.instant("end_time"))?,
            };
            let due = cancellation_fee(&policy, &commitment, now, now).ok()?;
            let fee = match policy.cancellation_fee.type_ {
                _ if due.notice_met => Some(Decimal::ZERO),
                CancellationFeeType::FixedFee if !flat_fees.insert(package.word("product_id")) => {
                    Some(Decimal::ZERO)
                }
                CancellationFeeType::FixedFee | CancellationFeeType::None => Some(due.fee.amount()),
                _ => budget.and(spent).map(|_| due.fee.amount()),
            };
            Some((due.notice_met, fee))
        };
        let (notice_met, fee) = charge().unzip();
        let mut row = json!({ "package_id": id });
        row.patch(&json!({ "notice_met": notice_met, "fee": fee.flatten().map(money) }));
        sum = sum.zip(fee.flatten()).and_then(|(sum, fee)| sum.checked_add(fee));
        rows.push(row);
    }
    let notice_met = rows.iter().all(|row| row["notice_met"] == true);
    let mut charge = json!({ "notice_given_at": now.to_string(), "notice_met": notice_met });
    charge.patch(&json!({ "fee": sum.map(money), "packages": rows }));
    Some(charge)
}

/// The products of the packages that have already been charged for.
fn flat_fees_charged(buy: &Buy) -> HashSet<&str> {
    let earlier = buy.row["ext"][NAMESPACE]
        .list("cancellations")
        .iter()
        .flat_map(|charge| charge.list("packages"));
    let packages = buy.packages_by_id();
    let late = earlier.filter(|row| row["notice_met"] == false);
    late.filter_map(|row| Some(packages.get(row.word("package_id"))?.word("product_id"))).collect()
}

/// Each package's spend so far.
async fn delivered(call: Call<'_>, buy: &Buy) -> Result<HashMap<String, f64>> {
    if !call.engine.registry.handles(GetMediaBuyDelivery::INFO) {
        return Err(Error::config("the agent reports no delivery"));
    }
    let mut request = GetMediaBuyDeliveryRequest::new().media_buy_ids([buy.id()]);
    request.account = named_account(call).map(Box::new);
    let report = call.ask::<GetMediaBuyDelivery>(request).await?.to_value();
    let mut spends = HashMap::new();
    for row in
        report.list("media_buy_deliveries").iter().filter(|row| row["media_buy_id"] == buy.id())
    {
        // A buy that has spent nothing need not list its packages.
        if row["totals"].amount("spend") == Some(0.0) {
            spends.extend(
                buy.packages().iter().map(|package| (package.word("package_id").to_owned(), 0.0)),
            );
        }
        let spend = |package: &Value| {
            Some((package.word("package_id").to_owned(), package.amount("spend")?))
        };
        spends.extend(row.list("by_package").iter().filter_map(spend));
    }
    Ok(spends)
}

/// Adds the charge to the answer and to the stored buy, once the cancellation has been made.
pub(super) async fn report(
    answer: UpdateMediaBuySuccess,
    call: Call<'_>,
) -> Result<UpdateMediaBuySuccess> {
    let Some(charge) = call.noted::<Value>(NOTE)? else { return Ok(answer) };
    let ledger = Ledger::of(call);
    if let Some(known) = ledger.get(&answer.media_buy_id).await? {
        let enter = |buy: &mut Buy| {
            // A deferred change may be completed more than once.
            if !buy.row["ext"][NAMESPACE].list("cancellations").contains(&charge) {
                buy.row["ext"][NAMESPACE].append("cancellations", charge.clone());
            }
            Ok(())
        };
        ledger.update(&known, enter).await?;
    }
    let mut answer = answer.to_value();
    answer["ext"].set(NAMESPACE, json!({ "cancellation": charge }));
    typed(&answer)
}
