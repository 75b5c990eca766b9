//! The currency of a delivery report's rows.

use crate::types::MediaBuyDelivery;

/// Finds a row's one currency, and states it there beside its spend. A row whose packages are billed in several loses the sums of their money.
pub(crate) fn settle_currency(
    row: &mut MediaBuyDelivery,
    otherwise: Option<&str>,
) -> Option<String> {
    let mut billed = row.by_package.iter().map(|line| line.currency.as_str());
    let first = billed.next();
    if billed.all(|own| Some(own) == first) {
        let currency = row.currency.take().or(first.or(otherwise).map(str::to_owned));
        row.currency = currency.clone().filter(|_| row.totals.spend.is_some());
        return currency;
    }
    (row.currency, row.daily_breakdown) = (None, None);
    macro_rules! unsummed {
        ($totals:expr) => { unsummed!($totals; spend, conversion_value, commissionable_value, roas, cost_per_acquisition, cost_per_click, cost_per_completed_view, cpm) };
        ($totals:expr; $($field:ident),+) => {{ $($totals.$field = None;)+ }};
    }
    unsummed!(row.totals);
    row.totals.effective_rate = None;
    row.windows.iter_mut().flatten().for_each(|window| unsummed!(window.totals));
    None
}
