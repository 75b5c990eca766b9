//! Numbers, times and names as people read them.

use jiff::Timestamp;

use crate::Money;
use crate::operator::Deed;
use crate::terms::{Breach, Makegood};

/// A field's or a status's name as words: `pending_start` is `Pending start`.
pub(super) fn label(name: &str) -> String {
    let mut letters = name.chars().map(|own| if own == '_' { ' ' } else { own });
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// A decimal number with commas between its thousands.
pub(super) fn grouped(number: impl std::fmt::Display) -> String {
    let mut text = number.to_string();
    let (first, point) = (usize::from(text.starts_with('-')), text.find('.').unwrap_or(text.len()));
    for at in (first + 1..point).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    text
}

pub(super) fn money(amount: Money) -> String {
    format!("{}\u{a0}{}", grouped(amount.amount()), amount.currency())
}

pub(super) fn money_or_dash(amount: Option<Money>) -> String {
    amount.map_or_else(|| "–".to_owned(), money)
}

pub(super) fn plural(count: usize, thing: &str) -> String {
    format!("{} {thing}{}", grouped(count), if count == 1 { "" } else { "s" })
}

pub(super) fn day(at: Timestamp) -> String {
    at.strftime("%-d %b %Y").to_string()
}

pub(super) fn minute(at: Timestamp) -> String {
    at.strftime("%-d %b %Y, %H:%M UTC").to_string()
}

pub(super) fn span(start: Option<Timestamp>, end: Option<Timestamp>) -> String {
    let Some((start, end)) = start.zip(end) else { return "–".to_owned() };
    let in_one_year = start.strftime("%Y").to_string() == end.strftime("%Y").to_string();
    format!("{} – {}", start.strftime(if in_one_year { "%-d %b" } else { "%-d %b %Y" }), day(end))
}

/// How long something has waited.
pub(super) fn age(since: Timestamp) -> String {
    match Timestamp::now().duration_since(since).as_mins() {
        ..1 => "just now".to_owned(),
        minutes @ ..60 => format!("{minutes} min"),
        minutes @ ..2880 => format!("{} h", minutes / 60),
        minutes => format!("{} days", minutes / 1440),
    }
}

pub(super) fn percent(share: f64) -> String {
    format!("{}%", (share * 1000.0).round() / 10.0)
}

pub(super) fn breach(missed: &Breach) -> String {
    match missed {
        Breach::Standard { agreed, rate } => {
            let (metric, vendor) = (label(agreed.metric.as_str()), &agreed.vendor.domain);
            format!(
                "{metric} is {} by {vendor}, against an agreed {}",
                percent(*rate),
                percent(agreed.threshold)
            )
        }
        Breach::Variance { allowed, percent } => {
            format!("The two counts differ by {percent:.1}%, and {allowed}% is allowed")
        }
        Breach::LateFinalization { deadline } => {
            format!("The figures were not final by {}", minute(*deadline))
        }
        Breach::Pacing { expected, delivered } => {
            format!(
                "Behind pace: {} impressions served, of {} due",
                grouped(delivered),
                grouped(expected)
            )
        }
        Breach::Underdelivery { goal, delivered } => {
            format!(
                "Ended short: {} impressions served, of {} guaranteed",
                grouped(delivered),
                grouped(goal)
            )
        }
    }
}

pub(super) fn makegood(granted: Makegood) -> String {
    match granted {
        Makegood::AdditionalDelivery { impressions } => {
            format!("{} more impressions", grouped(impressions))
        }
        Makegood::Credit { amount } => format!("A credit of {}", money(amount)),
        Makegood::InvoiceAdjustment { amount } => format!("{} off the invoice", money(amount)),
    }
}

/// What goes with a deed: its reason or its makegood.
pub(super) fn note(deed: &Deed) -> Option<String> {
    match deed {
        Deed::Declined(reason) => Some(reason.clone()),
        Deed::Granted(granted) => Some(makegood(*granted)),
        _ => None,
    }
}

/// A URL's query, with its `?`, of the pairs that have a value.
pub(super) fn query(pairs: &[(&str, Option<&str>)]) -> String {
    let given = pairs.iter().filter_map(|(name, value)| Some((name, (*value)?)));
    let text = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    if text.is_empty() { text } else { format!("?{text}") }
}

#[cfg(test)]
mod tests {
    #[test]
    fn thousands_are_grouped() {
        let texts = ["0", "999", "1000.50", "-123456", "1234567.001"].map(super::grouped);
        assert_eq!(texts, ["0", "999", "1,000.50", "-123,456", "1,234,567.001"]);
    }
}
