//! A buy's spend against even delivery of its budget.

use jiff::Timestamp;
use maud::{Markup, html};

use super::parts;
use super::words::{day, grouped, money};
use crate::operator::Buy;

/// The edges of the plot within the picture.
const LEFT: f64 = 56.0;
const RIGHT: f64 = 708.0;
const TOP: f64 = 20.0;
const BOTTOM: f64 = 226.0;

/// The least round step that covers `most` in at most five.
fn step(most: f64) -> f64 {
    let unit = 10_f64.powf((most / 5.0).log10().floor());
    [1.0, 2.0, 2.5, 5.0]
        .map(|own| own * unit)
        .into_iter()
        .find(|own| own * 5.0 >= most)
        .unwrap_or(10.0 * unit)
}

fn short(amount: f64) -> String {
    match amount {
        1e9.. => format!("{}B", amount / 1e9),
        1e6.. => format!("{}M", amount / 1e6),
        1e3.. => format!("{}k", amount / 1e3),
        _ => ((amount * 100.0).round() / 100.0).to_string(),
    }
}

pub(super) fn delivery(buy: &Buy, now: Timestamp) -> Markup {
    let (Some((start, _)), Some((end, budget))) = (buy.plan.first(), buy.plan.last()) else {
        return html! { p.muted { "The buy has no dates or budget to plot." } };
    };
    let most =
        buy.delivery.iter().map(|own| own.spend.to_f64()).fold(budget.to_f64().max(1.0), f64::max);
    let (step, length) = (step(most), end.duration_since(*start).as_secs_f64().max(1.0));
    let lines = (most / step).ceil();
    let x = |at: Timestamp| {
        LEFT + (RIGHT - LEFT) * (at.duration_since(*start).as_secs_f64() / length).clamp(0.0, 1.0)
    };
    let y = |amount: f64| BOTTOM - (BOTTOM - TOP) * amount / (step * lines);
    let point = |at, amount| format!("{:.1},{:.1} ", x(at), y(amount));
    let plan = String::from_iter(buy.plan.iter().map(|(at, own)| point(*at, own.to_f64())));
    let spend = String::from_iter(buy.delivery.iter().map(|own| point(own.at, own.spend.to_f64())));
    let readings = html! {
        @for own in buy.delivery.iter().rev() {
            tr {
                td { (day(own.at)) }
                td.number { (money(own.spend)) }
                td.number { (grouped(format!("{:.0}", buy.planned_by(own.at).unwrap_or_default()))) }
                td.number { @if let Some(count) = own.impressions { (grouped(count.round())) } }
            }
        }
    };
    html! {
        p.legend { span.spent { "Spent, " (budget.currency()) } span.planned { "Even delivery" } }
        svg.chart viewBox="0 0 720 256" role="img" aria-label="Spend against even delivery. The readings follow as a table." {
            @for amount in (0..=lines as u8).map(|own| f64::from(own) * step) {
                line.grid x1=(LEFT) x2=(RIGHT) y1=(y(amount)) y2=(y(amount)) {}
                text x=(LEFT - 8.0) y=(y(amount) + 4.0) text-anchor="end" { (short(amount)) }
            }
            @for (part, anchor) in ["start", "middle", "middle", "middle", "end"].into_iter().enumerate() {
                @let at = *start + end.duration_since(*start) / 4 * part as i32;
                text x=(x(at)) y="248" text-anchor=(anchor) { (at.strftime("%-d %b").to_string()) }
            }
            polyline.planned points=(plan) {}
            @if let Some((first, last)) = buy.delivery.first().zip(buy.delivery.last()) {
                polygon.area points={ (point(first.at, 0.0)) (spend) (point(last.at, 0.0)) } {}
                polyline.spent points=(spend) {}
                circle cx=(x(last.at)) cy=(y(last.spend.to_f64())) r="4" {}
            }
            @if (*start..*end).contains(&now) {
                line.today x1=(x(now)) x2=(x(now)) y1=(TOP - 4.0) y2=(BOTTOM) {}
                text x=(x(now).min(RIGHT - 20.0)) y=(TOP - 8.0) text-anchor="middle" { "Today" }
            }
        }
        @if buy.delivery.is_empty() {
            p.muted { "There is no reading yet. Delivery is read once a day." }
        } @else {
            details { summary { "Daily readings" } (parts::table("Readings", &["Day", "Spent#", "Planned#", "Impressions#"], readings)) }
        }
    }
}
