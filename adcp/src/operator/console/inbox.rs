//! The inbox: what waits, beside the item that is open, and what staff do with it.

use axum::Form;
use axum::extract::Query;
use axum::response::{IntoResponse, Redirect, Response};
use http::StatusCode;
use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::guard::Visit;
use super::layout::{Page, Problem};
use super::words::{self, age, label, plural, query};
use super::{item, parts};
use crate::operator::{Item, ItemKind};
use crate::server::Verdict;
use crate::terms::Makegood;
use crate::types::ErrorCode;
use crate::{Error, Money, Result};

const PAGE: usize = 25;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct View {
    kind: Option<ItemKind>,
    from: usize,
    /// The item that has just been closed.
    done: Option<String>,
}

/// What staff have sent. A form that is refused shows it again.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Fields {
    token: String,
    action: String,
    pub reason: String,
    pub remedy: String,
    pub amount: String,
    currency: String,
    pub response: String,
}

pub(super) fn path_of(item: &Item) -> String {
    format!("/{}/inbox/{}", item.mode(), utf8_percent_encode(item.id(), ESCAPED))
}

fn tab(kind: ItemKind) -> &'static str {
    match kind {
        ItemKind::Approval => "Approvals",
        ItemKind::Change => "Changes",
        ItemKind::Unsettled => "Unsettled",
        ItemKind::Breach => "Breaches",
        ItemKind::Webhook => "Webhooks",
    }
}

impl View {
    fn query(&self, from: usize) -> String {
        let from = (from > 0).then(|| from.to_string());
        query(&[("kind", self.kind.map(ItemKind::as_str)), ("from", from.as_deref())])
    }
}

pub(super) async fn show(visit: Visit, Query(view): Query<View>) -> Page {
    render(&visit, &view, None, &Fields::default()).await
}

async fn render(visit: &Visit, view: &View, refusal: Option<&str>, sent: &Fields) -> Page {
    let (staff, mode) = (&visit.staff, visit.mode);
    let inbox = staff.inbox().await?;
    let total = inbox.count(mode, view.kind);
    let from = if view.from < total { view.from } else { 0 };
    let items: Vec<Item> = inbox.items(mode, view.kind, from).take(PAGE).collect::<Result<_>>()?;
    let named = match &visit.id {
        Some(id) => staff.item(id).await?,
        None => None,
    };
    if named.as_ref().is_some_and(|own| own.mode() != mode) {
        return Err(Problem::not_found());
    }
    let closed = match view.done.as_ref().or(visit.id.as_ref()).filter(|_| named.is_none()) {
        Some(id) => staff.action_on(id).await?.filter(|own| own.mode == mode),
        None => None,
    };
    // Another item never takes the place of one that was asked for by name.
    let open = named.as_ref().or(items.first().filter(|_| visit.id.is_none()));
    let list = visit.path("inbox");

    let content = html! {
        header.top {
            h1 { "Inbox" }
            p.muted { (plural(inbox.count(mode, None), "item")) " waiting, oldest first" }
        }
        @if let Some(why) = refusal {
            p.notice.bad role="alert" { "Nothing was done: " (why) "." }
        } @else if let Some(own) = &closed {
            p.notice.good role="status" { strong { (label(&own.deed.to_string())) } " by " (own.author) ": " bdi { (own.about) } }
        } @else if visit.id.is_some() && named.is_none() {
            p.notice role="status" { "That item is no longer open. It may have ended or been withdrawn." }
        }
        div.desk.chosen[named.is_some()] {
            nav.tabs aria-label="Kinds" {
                @for kind in [None].into_iter().chain(ItemKind::ALL.map(Some)) {
                    a href={ (list) (query(&[("kind", kind.map(ItemKind::as_str))])) } aria-current=[(kind == view.kind).then_some("true")] {
                        (kind.map_or("All", tab)) " " span { (inbox.count(mode, kind)) }
                    }
                }
            }
            @if items.is_empty() && open.is_none() {
                div.card.whole { (parts::empty("All clear", "Nothing here needs a person. New items appear as they come.")) }
            } @else {
                nav.card.queue aria-label="Items" {
                    @for own in &items { (row(own, &view.query(from), open.is_some_and(|open| open.id() == own.id()))) }
                    @if total > PAGE {
                        div.pager {
                            span.muted { (from + 1) "–" (from + items.len()) " of " (words::grouped(total)) }
                            @if from > 0 { a.button href={ (list) (view.query(from.saturating_sub(PAGE))) } { "Older" } }
                            @if from + PAGE < total { a.button href={ (list) (view.query(from + PAGE)) } { "Newer" } }
                        }
                    }
                }
            }
            @if let Some(own) = open {
                article.card.item #item tabindex="-1" {
                    a.back href={ (list) (view.query(from)) } { "← All items" }
                    (item::show(visit, own, &(path_of(own) + &view.query(from)), sent))
                }
            }
        }
    };
    Ok(visit.page_with(&inbox, "inbox", "Inbox", content))
}

fn row(own: &Item, view: &str, is_open: bool) -> Markup {
    html! {
        a.row href={ (path_of(own)) (view) "#item" } aria-current=[is_open.then_some("true")] {
            span.line { (item::badges(own)) span.muted { (age(own.opened_at())) } }
            strong { (own.title()) }
            span.sub { @if let Some(buyer) = own.buyer() { (buyer) " · " } (item::gist(own)) }
        }
    }
}

pub(super) async fn act(
    visit: Visit,
    Query(view): Query<View>,
    Form(sent): Form<Fields>,
) -> Result<Response, Problem> {
    visit.check_form(&sent.token)?;
    let id = visit.id.as_deref().unwrap_or_default();
    if visit.staff.item(id).await?.is_some_and(|own| own.mode() != visit.mode) {
        return Err(Problem::not_found());
    }
    match carry_out(&visit, id, &sent).await {
        Ok(()) => {
            let next = query(&[("kind", view.kind.map(ItemKind::as_str)), ("done", Some(id))]);
            Ok(Redirect::to(&(visit.path("inbox") + &next)).into_response())
        }
        Err(error) if error.cause_text().is_some() => Err(error.into()),
        Err(error) => {
            let is_late = matches!(
                error.code(),
                ErrorCode::InvalidState | ErrorCode::ReferenceNotFound | ErrorCode::Conflict
            );
            let status =
                if is_late { StatusCode::CONFLICT } else { StatusCode::UNPROCESSABLE_ENTITY };
            Ok((status, render(&visit, &view, Some(error.message()), &sent).await?).into_response())
        }
    }
}

fn invalid(why: impl Into<String>) -> Error {
    Error::new(ErrorCode::ValidationError, why)
}

async fn carry_out(Visit { staff, .. }: &Visit, id: &str, sent: &Fields) -> Result<()> {
    match sent.action.as_str() {
        "approve" => staff.approve(id).await,
        "confirm" => staff.confirm(id).await,
        "decline" => staff.decline(id, &sent.reason).await,
        "grant" => staff.grant(id, makegood(sent)?).await,
        "dismiss" => staff.dismiss(id).await,
        "retry" => staff.retry(id).await,
        "not_done" => staff.settle(id, Verdict::NotDone).await,
        "purged" => staff.settle(id, Verdict::Purged).await,
        "done" => {
            let response = serde_json::from_str(&sent.response);
            let response =
                response.map_err(|why| invalid(format!("the response is not JSON: {why}")))?;
            staff.settle(id, Verdict::Done(response)).await
        }
        _ => Err(invalid("there is no such action")),
    }
}

fn makegood(sent: &Fields) -> Result<Makegood> {
    let amount = || {
        Money::new(
            sent.amount.trim().parse().map_err(|_| invalid("the amount is not a number"))?,
            &sent.currency,
        )
    };
    match sent.remedy.as_str() {
        "credit" => Ok(Makegood::Credit { amount: amount()? }),
        "invoice_adjustment" => Ok(Makegood::InvoiceAdjustment { amount: amount()? }),
        "additional_delivery" => {
            let impressions = sent
                .amount
                .trim()
                .parse()
                .map_err(|_| invalid("impressions are a whole number"))?;
            Ok(Makegood::AdditionalDelivery { impressions })
        }
        _ => Err(invalid("there is no such remedy")),
    }
}
