//! The optional fields that the handler of `get_media_buys` names in `#[reports(..)]`.

use crate::server::Call;
use crate::types::MediaBuyState;

/// Their pointers within a media buy, without indexes.
#[derive(Clone, Default)]
pub(crate) struct Reported(pub Vec<&'static str>);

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
    let by_id: std::collections::HashMap<_, _> =
        listed.packages.iter().map(|own| (&own.package_id, own)).collect();
    for shown in &mut row.packages {
        let Some(listed) = by_id.get(&shown.package_id) else { continue };
        each!(shown, listed, pointer!(MediaBuyState.packages), PackageState: budget, start_time,
            end_time, pacing, bid_price, bidding, impressions, min_spend_target, daily_budget_cap,
            optimization_goals, targeting_overlay, paused);
        if shown.targeting_overlay.is_none() {
            shown.targeting_resolution = None;
        }
    }
}
