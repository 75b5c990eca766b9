//! The statements of the buys that ended in one month.

use std::ops::Range;

use axum::extract::Query;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use maud::html;
use serde::Deserialize;

use super::guard::Visit;
use super::layout::{Page, Problem};
use super::words::{day, money, money_or_dash, query};
use super::{buys, parts};

const PAGE: usize = 50;

#[derive(Deserialize)]
pub(super) struct View {
    month: Option<String>,
    after: Option<String>,
}

impl View {
    /// The first day of the month, and all of it in UTC.
    fn month(&self, now: Timestamp) -> Result<(Date, Range<Timestamp>), Problem> {
        let read = || {
            let first = match &self.month {
                Some(month) => {
                    format!("{month}-01").parse().ok().filter(|own: &Date| own.year() > 0)?
                }
                None => TimeZone::UTC.to_datetime(now).date().first_of_month(),
            };
            let start = |day: Date| TimeZone::UTC.to_timestamp(day.into()).ok();
            Some((first, start(first)?..start(first.checked_add(1.month()).ok()?)?))
        };
        read().ok_or_else(|| {
            Problem(StatusCode::BAD_REQUEST, "A month is written as 2027-03.".into())
        })
    }
}

fn name(month: Date) -> String {
    month.strftime("%Y-%m").to_string()
}

pub(super) async fn show(visit: Visit, Query(view): Query<View>) -> Page {
    let (month, period) = view.month(visit.now())?;
    let page = visit.staff.statements(visit.mode, period, view.after.as_deref(), PAGE).await?;
    let link = |page: &str, month: Date, after| {
        visit.path(page) + &query(&[("month", Some(&name(month))), ("after", after)])
    };
    let rows = html! {
        @for (buy, own) in page.buys.iter().filter_map(|buy| Some((buy, buy.statement.as_ref()?))) {
            tr {
                (buys::name(&visit, buy))
                td { (buy.buyer.as_deref().unwrap_or("–")) }
                td.tight { (day(own.ended_at)) }
                td { (parts::finality(own.is_final)) }
                td.number { (money(own.agreed)) }
                td.number { (money(own.delivered)) }
                td.number { (money_or_dash(own.fees)) }
                td.number { strong { (money_or_dash(own.amount_due)) } }
            }
        }
    };
    let content = html! {
        header.top { h1 { "Statements" } p.muted { "Buys that ended in " (month.strftime("%B %Y").to_string()) ", by UTC" } }
        div.filters {
            @for (other, before, after) in [(month.saturating_sub(1.month()), "← ", ""), (month.saturating_add(1.month()), "", " →")] {
                a.button href=(link("statements", other, None)) { (before) (other.strftime("%b %Y").to_string()) (after) }
            }
            a.button.primary.last href=(link("statements.csv", month, None)) { "Export this month as CSV" }
        }
        div.card {
            @if page.buys.is_empty() {
                (parts::empty("No statements", "A buy gets one once it has ended and its delivery has been read."))
            } @else {
                (parts::table("Statements", &["Buy", "Buyer", "Ended", "Figures", "Agreed#", "Delivered#", "Fees#", "Due#"], rows))
            }
            @if let Some(next) = &page.next { div.pager { a.button rel="next" href=(link("statements", month, Some(next))) { "Later" } } }
        }
    };
    visit.page("statements", "Statements", content).await
}

pub(super) async fn export(visit: Visit, Query(view): Query<View>) -> Result<Response, Problem> {
    let ((month, period), mut csv) = (view.month(visit.now())?, Vec::new());
    visit.staff.export_statements(visit.mode, period, &mut csv).await?;
    let file = format!("attachment; filename=\"statements-{}-{}.csv\"", visit.mode, name(month));
    Ok(([(CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()), (CONTENT_DISPOSITION, file)], csv)
        .into_response())
}
