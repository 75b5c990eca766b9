//! What staff have done.

use axum::extract::Query;
use maud::html;
use serde::Deserialize;

use super::guard::Visit;
use super::layout::Page;
use super::parts;
use super::words::{label, minute, note, query};
use crate::operator::Deed;

const PAGE: usize = 50;

#[derive(Deserialize)]
pub(super) struct View {
    after: Option<String>,
}

pub(super) async fn show(visit: Visit, Query(view): Query<View>) -> Page {
    let actions = visit.staff.actions(visit.mode, view.after.as_deref(), PAGE + 1).await?;
    let rows = html! {
        @for own in actions.iter().take(PAGE) {
            @let tone = match own.deed {
                Deed::Approved | Deed::Confirmed => "good",
                Deed::Declined(_) => "bad",
                Deed::Dismissed => "quiet",
                _ => "info",
            };
            tr {
                td.tight { (minute(own.at)) }
                td { strong { (own.author) } }
                td { span.pill.(tone) { (label(&own.deed.to_string())) } }
                td { (own.about) @if let Some(note) = note(&own.deed) { span.sub { (note) } } }
            }
        }
    };
    let content = html! {
        header.top { h1 { "Activity" } p.muted { "Every action by staff, here or from the command line" } }
        div.card {
            @if actions.is_empty() {
                (parts::empty("No activity", "Nobody has acted on an item in this mode."))
            } @else {
                (parts::table("Actions", &["When", "Who", "Action", "Item"], rows))
            }
            @if actions.len() > PAGE {
                div.pager { a.button rel="next" href={ (visit.path("activity")) (query(&[("after", Some(&actions[PAGE - 1].id))])) } { "Older" } }
            }
        }
    };
    visit.page("activity", "Activity", content).await
}
