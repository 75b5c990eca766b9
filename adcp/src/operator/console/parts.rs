//! The pieces that several pages have. `html!` escapes every value, so a buyer's text stays text.

use maud::{Markup, html};
use serde_json::Value;

use super::words::{grouped, label, money, money_or_dash, span};
use crate::domain::buy::Billing;
use crate::operator::PackageSummary;
use crate::terms::CancellationCharge;
use crate::types::{CreativeToSync, Wire, secrets};

pub(super) fn status(name: &str) -> Markup {
    let tone = match name {
        "active" | "approved" => "good",
        "paused" | "pending_creatives" | "pending_review" | "suspended" => "warn",
        "pending_start" | "processing" => "info",
        "canceled" | "rejected" => "bad",
        _ => "quiet",
    };
    html! { span.pill.(tone) { @if name.is_empty() { "Not stated" } @else { (label(name)) } } }
}

/// Whether a statement's figures may still change.
pub(super) fn finality(is_final: bool) -> Markup {
    html! { @if is_final { span.pill.good { "Final" } } @else { span.pill.warn { "Provisional" } } }
}

/// One row of a `dl`, if there is a value.
pub(super) fn fact(name: &str, value: Option<impl maud::Render>) -> Markup {
    html! { @if let Some(value) = value { dt { (name) } dd { (value) } } }
}

/// One of a row of large figures.
pub(super) fn figure(name: &str, value: &str, note: Option<String>) -> Markup {
    html! { div.figure { span.name { (name) } strong { (value) } @if let Some(note) = note { span.muted { (note) } } } }
}

pub(super) fn empty(heading: &str, text: &str) -> Markup {
    html! { div.empty { h2 { (heading) } p.muted { (text) } } }
}

/// A table that scrolls by itself on a narrow screen. A heading that ends in `#` is of numbers.
pub(super) fn table(name: &str, headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll role="region" aria-label=(name) tabindex="0" {
            table {
                thead { tr { @for own in headings { th.number[own.ends_with('#')] scope="col" { (own.trim_end_matches('#')) } } } }
                tbody { (rows) }
            }
        }
    }
}

/// Any of the protocol's values as nested lists.
pub(super) fn tree(value: &Value) -> Markup {
    let is_flat = |own: &Value| !own.is_object() && !own.is_array();
    html! {
        @match value {
            Value::Object(members) => dl.tree { @for (name, own) in members { dt { (label(name)) } dd { (tree(own)) } } },
            Value::Array(items) if items.iter().all(is_flat) => {
                @for (place, own) in items.iter().enumerate() { @if place > 0 { ", " } (tree(own)) }
            },
            Value::Array(items) => ol.tree { @for own in items { li { (tree(own)) } } },
            Value::String(text) if text.starts_with("https://") => {
                a href=(text) target="_blank" rel="noopener noreferrer" { (text) }
            },
            Value::String(text) => (text),
            Value::Number(number) => (number.as_i64().map_or_else(|| grouped(number.as_f64().unwrap_or_default()), grouped)),
            Value::Bool(true) => "Yes",
            Value::Bool(false) => "No",
            Value::Null => span.muted { "cleared" },
        }
    }
}

/// The fields of a value, with secrets masked and without those that are `shown` elsewhere, if it has any more.
pub(super) fn rest(own: &impl Wire, shown: &[&str]) -> Option<Value> {
    let mut value = own.to_value();
    secrets::mask(&mut value);
    let members = value.as_object_mut()?;
    members.retain(|name, own| !shown.contains(&name.as_str()) && !own.is_null());
    (!members.is_empty()).then_some(value)
}

pub(super) fn billing(own: &Billing) -> Markup {
    html! {
        (fact("Brand", own.brand.as_ref().map(|brand| &brand.domain)))
        (fact("Industry", own.advertiser_industry.as_ref().map(|own| label(own.as_str()))))
        (fact("Purchase order", own.po_number.as_ref()))
        (fact("Agency estimate", own.agency_estimate_number.as_ref()))
        (fact("Invoice to", own.invoice_recipient.as_ref().map(|own| tree(&own.to_value()))))
    }
}

fn product(own: &PackageSummary) -> &str {
    own.product_name
        .as_deref()
        .or(own.package.product_id.as_deref())
        .unwrap_or(&own.package.package_id)
}

pub(super) fn packages(all: &[PackageSummary]) -> Markup {
    let price = |own: &PackageSummary| {
        let model =
            own.pricing_model.as_deref().unwrap_or_default().replace('_', " ").to_uppercase();
        match (own.rate, own.package.bid_price) {
            (Some(rate), _) => format!("{} {model}", grouped(rate)),
            (None, Some(bid)) => format!("Bid of {} {model}", grouped(bid)),
            (None, None) => model,
        }
    };
    let rows = html! {
        @for own in all {
            tr {
                td {
                    strong { (product(own)) }
                    @if own.package.canceled == Some(true) { " " (status("canceled")) }
                    @else if own.package.paused == Some(true) { " " (status("paused")) }
                    span.sub { (own.package.package_id.as_str()) }
                }
                td.tight { (span(own.flight.map(|own| own.start), own.flight.map(|own| own.end))) }
                td.number { (price(own)) }
                td.number { (money_or_dash(own.budget)) }
            }
        }
    };
    table("Packages", &["Product", "Flight", "Price#", "Budget#"], rows)
}

/// Each package's targeting and terms, and whatever else was agreed for it.
pub(super) fn terms(all: &[PackageSummary]) -> Markup {
    macro_rules! names {
        ($($field:ident),+) => { [$(field!(Package.$field)),+] };
    }
    let shown = names!(
        package_id,
        product_id,
        pricing_option_id,
        budget,
        start_time,
        end_time,
        paused,
        canceled,
        context
    );
    html! {
        @for own in all {
            details open[all.len() == 1] {
                summary { "Targeting and terms of " (product(own)) }
                @let more = rest(&own.package, &shown);
                @if let Some(more) = &more { (tree(more)) }
                @if let Some(policy) = &own.cancellation_policy {
                    dl.tree { dt { "Cancellation policy" } dd { (tree(&policy.to_value())) } }
                } @else if more.is_none() {
                    p.muted { "There are none." }
                }
            }
        }
    }
}

/// A creative's fields and assets. Its markup is shown as text, and nothing of it is loaded.
pub(super) fn creative(own: &CreativeToSync) -> Markup {
    html! { @if let Some(fields) = rest(own, &[field!(CreativeToSync.name)]) { (tree(&fields)) } }
}

pub(super) fn charge(own: &CancellationCharge) -> Markup {
    html! {
        dl.facts {
            (fact("Notice given", Some(super::words::minute(own.notice_given_at))))
            (fact("Took effect", own.effective_at.map(super::words::minute)))
            (fact("Notice period", Some(if own.notice_met { "Met" } else { "Not met" })))
            dt { @if own.effective_at.is_some() { "Fee" } @else { "Estimated fee" } }
            dd { strong { (own.fee.map_or_else(|| "Not known yet".to_owned(), money)) } }
        }
    }
}
