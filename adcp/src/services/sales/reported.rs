//! The optional fields that the handler of `get_media_buys` names in `#[reports(..)]`.

use std::collections::HashMap;

use serde_json::Value;

use crate::Result;
use crate::domain::buy::{BuyRecord, SellerChange};
use crate::domain::twin::twin;
use crate::server::Call;
use crate::types::{DateTime, MediaBuyState, Targeting, Wire};

const PACKAGES: &str = pointer!(MediaBuyState.packages);
const TARGETING: &str = pointer!(MediaBuyState.packages.targeting_overlay);

/// Their pointers within a media buy, without indexes.
#[derive(Clone, Default)]
pub(crate) struct Reported(pub Vec<&'static str>);

/// Has a buy [follow](BuyRecord::follow) the handler's row. If the handler reports only some kinds of targeting, the other kinds stay.
pub(super) fn follow(
    call: Call<'_>,
    known: &mut BuyRecord,
    listed: &MediaBuyState,
    now: &DateTime,
) -> Result<Option<SellerChange>> {
    let reported = call.engine.registry.setting().map_or(&[][..], |Reported(all)| all);
    let kinds = reported.iter().filter_map(|own| own.strip_prefix(TARGETING)?.split('/').nth(1));
    let kinds = Vec::from_iter(kinds);
    if kinds.is_empty() {
        return known.follow(listed, now);
    }
    let (mut listed, places) = (listed.clone(), known.places());
    for package in &mut listed.packages {
        let agreed = places.get(&package.package_id).map(|at| &known.packages[*at].package);
        let Some(agreed) = agreed.and_then(|own| own.targeting_overlay.as_deref()) else {
            continue;
        };
        let members = |own: &Targeting| own.to_value().as_object().cloned().unwrap_or_default();
        let mut whole = members(agreed);
        whole.retain(|kind, _| !kinds.contains(&kind.as_str()));
        whole.extend(package.targeting_overlay.as_deref().map(members).unwrap_or_default());
        package.targeting_overlay = Some(Box::new(twin(&Value::Object(whole))?));
    }
    known.follow(&listed, now)
}

/// Takes each of them out of a `row` if the upstream has `listed` the buy without it. The ledger's value is then not in force.
pub(super) fn drop_missing(call: Call<'_>, row: &mut MediaBuyState, listed: &MediaBuyState) {
    let Some(Reported(reported)) = call.setting() else { return };
    macro_rules! each {
        ($shown:expr, $listed:expr, $outer:expr, $type:ident: $($field:ident),+) => {$(
            let is_named = |own: &&str| own.strip_prefix($outer) == Some(pointer!($type.$field));
            if $listed.$field.is_none() && reported.iter().any(is_named) {
                $shown.$field = None;
            }
        )+};
    }
    each!(row, listed, "", MediaBuyState: name, start_time, end_time, pacing, bidding,
        daily_budget_cap, frequency_cap, budget_cap_timezone, budget_allocation);
    let by_id: HashMap<_, _> = listed.packages.iter().map(|own| (&own.package_id, own)).collect();
    for shown in &mut row.packages {
        let Some(listed) = by_id.get(&shown.package_id) else { continue };
        each!(shown, listed, PACKAGES, PackageState: budget, start_time, end_time, pacing, bid_price,
            bidding, impressions, min_spend_target, daily_budget_cap, optimization_goals,
            targeting_overlay, paused);
        if shown.targeting_overlay.is_none() {
            shown.targeting_resolution = None;
        }
    }
}
