//! The list of buys, and its search.

use axum::extract::Query;
use maud::{Markup, html};
use serde::Deserialize;

use super::guard::Visit;
use super::layout::Page;
use super::parts;
use super::words::{label, money_or_dash, query, span};
use crate::operator::{BuySearch, BuySummary};
use crate::types::MediaBuyStatus::{
    Active, Canceled, Completed, Paused, PendingCreatives, PendingStart, Rejected,
};

const PAGE: usize = 50;
/// How many buyers and brands the search suggests.
const SUGGESTIONS: usize = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Filters {
    q: String,
    buyer: String,
    brand: String,
    status: String,
    after: Option<String>,
}

fn given(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|own| !own.is_empty())
}

/// The first cell of a buy's row.
pub(super) fn name(visit: &Visit, buy: &BuySummary) -> Markup {
    html! { td { a.name href={ (visit.path("buys/")) (buy.reference) } { (buy.title()) } span.sub { (buy.media_buy_id) } } }
}

pub(super) async fn show(visit: Visit, Query(filters): Query<Filters>) -> Page {
    let [words, buyer, brand, status] =
        [&filters.q, &filters.buyer, &filters.brand, &filters.status].map(|own| given(own));
    let owned = |text: Option<&str>| text.map(str::to_owned);
    let search = BuySearch {
        mode: visit.mode,
        buyer: owned(buyer),
        brand: owned(brand),
        status: owned(status),
        words: owned(words),
        after: filters.after.clone(),
    };
    let page = visit.staff.buys(&search, PAGE).await?;
    let (buyers, brands) = visit.staff.buyers_and_brands(visit.mode, SUGGESTIONS).await?;
    let is_behind = visit.staff.is_index_behind().await?;
    let link = |status: Option<&str>, after: Option<&str>| {
        visit.path("buys")
            + &query(&[
                ("q", words),
                ("buyer", buyer),
                ("brand", brand),
                ("status", status),
                ("after", after),
            ])
    };
    let rows = html! {
        @for buy in &page.buys {
            tr {
                (name(&visit, buy))
                td { (parts::status(&buy.status)) }
                td { (buy.buyer.as_deref().unwrap_or("–")) }
                td { (buy.brand.as_deref().unwrap_or("–")) }
                td.tight { (span(buy.start, buy.end)) }
                td.number { (money_or_dash(buy.total)) }
            }
        }
    };
    let statuses = [Active, Paused, PendingCreatives, PendingStart, Completed, Canceled, Rejected];
    let content = html! {
        header.top { h1 { "Buys" } p.muted { "Newest first, as the ad server last reported them" } }
        @if is_behind { p.notice role="status" { "Buys are still being indexed, so some may be missing or out of date." } }
        form.filters role="search" {
            label.grow { "Search" input type="search" name="q" value=(filters.q) placeholder="Words of a name, an id or a purchase order"; }
            label { "Buyer" input name="buyer" value=(filters.buyer) list="buyers" placeholder="Any"; }
            label { "Brand" input name="brand" value=(filters.brand) list="brands" placeholder="Any"; }
            input type="hidden" name="status" value=(filters.status);
            button { "Search" }
            @for (id, names) in [("buyers", &buyers), ("brands", &brands)] {
                datalist id=(id) { @for name in names { option value=(name) {} } }
            }
        }
        nav.tabs aria-label="Statuses" {
            @for own in [None].into_iter().chain(statuses.iter().map(|own| Some(own.as_str()))) {
                a href=(link(own, None)) aria-current=[(own == status).then_some("true")] { (label(own.unwrap_or("all"))) }
            }
        }
        div.card {
            @if !page.buys.is_empty() {
                (parts::table("Buys", &["Buy", "Status", "Buyer", "Brand", "Flight", "Budget#"], rows))
            } @else if page.next.is_some() {
                (parts::empty("None among these", "There are older buys to search."))
            } @else {
                (parts::empty("No buys", "No buy in this mode matches."))
            }
            @if page.next.is_some() || filters.after.is_some() {
                div.pager {
                    @if filters.after.is_some() { a.button href=(link(status, None)) { "Newest" } }
                    @if let Some(next) = &page.next { a.button rel="next" href=(link(status, Some(next))) { "Older" } }
                }
            }
        }
    };
    visit.page("buys", "Buys", content).await
}
