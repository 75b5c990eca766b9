//! The page of one buy.

use maud::{Markup, html};

use super::chart;
use super::guard::Visit;
use super::layout::{Page, Problem};
use super::parts::{self, fact, figure};
use super::words::{self, day, grouped, label, minute, money, money_or_dash, percent, plural};
use crate::operator::Buy;
use crate::terms::Statement;

pub(super) async fn show(visit: Visit) -> Page {
    let buy = visit.staff.buy(visit.id.as_deref().unwrap_or_default()).await?;
    let buy = buy.filter(|own| own.summary.mode == visit.mode).ok_or_else(Problem::not_found)?;
    let own = &buy.summary;
    macro_rules! names {
        ($($field:ident),+) => { [$(field!(MediaBuyState.$field)),+] };
    }
    let shown = names!(
        media_buy_id,
        name,
        status,
        currency,
        total_budget,
        start_time,
        end_time,
        packages,
        revision,
        created_at,
        updated_at,
        confirmed_at,
        creative_deadline,
        cancellation,
        context
    );
    let content = html! {
        a.crumb href=(visit.path("buys")) { "← Buys" }
        header.top { h1 { (own.title()) } (parts::status(&own.status)) }
        @if buy.waiting_changes > 0 {
            p.notice { (plural(buy.waiting_changes, "change")) " of the buyer's not made yet. " a href=(visit.path("inbox?kind=change")) { "See the inbox" } }
        }
        div.figures.cards { (figures(&buy)) }
        div.columns {
            div {
                section.card { h2 { "Delivery against plan" } (chart::delivery(&buy, visit.now())) }
                section.card { h2 { "What was agreed" } (parts::packages(&buy.packages)) (parts::terms(&buy.packages)) }
                section.card { h2 { "Creatives" } (creatives(&buy)) }
            }
            div {
                @if let Some(own) = &buy.statement { (statement(own)) }
                @if !buy.breaches.is_empty() { (breaches(&buy)) }
                @for charge in &buy.cancellations { section.card { h2 { "Cancellation" } (parts::charge(charge)) } }
                section.card {
                    h2 { "Details" }
                    dl.facts {
                        (fact("Id", Some(&own.media_buy_id)))
                        (fact("Buyer", own.buyer.as_ref()))
                        (parts::billing(&buy.billing))
                        (fact("Account", Some(&own.account_id)))
                        (fact("Tenant", own.tenant.as_ref()))
                        (fact("Mode", Some(label(own.mode.as_str()))))
                    }
                    @if let Some(more) = parts::rest(&buy.state, &shown) { (parts::tree(&more)) }
                }
                (history(&buy))
            }
        }
    };
    visit.page("buys", own.title(), content).await
}

fn figures(buy: &Buy) -> Markup {
    let (own, last) = (&buy.summary, buy.delivery.last());
    let pace = last.and_then(|last| {
        Some(last.spend.to_f64() / buy.planned_by(last.at).filter(|own| *own > 0.0)?)
    });
    let spent = buy
        .statement
        .as_ref()
        .map(|own| (own.delivered, own.ended_at))
        .or(last.map(|own| (own.spend, own.at)));
    let impressions = last
        .and_then(|own| own.impressions)
        .map_or_else(|| "–".to_owned(), |own| grouped(own.round()));
    html! {
        (figure("Budget", &money_or_dash(own.total), Some(words::span(own.start, own.end))))
        (figure("Spent", &money_or_dash(spent.map(|own| own.0)), spent.map(|own| format!("as of {}", day(own.1)))))
        (figure("Impressions", &impressions, buy.goal.map(|goal| format!("of {} guaranteed", grouped(goal)))))
        (figure("Pace", &pace.map_or_else(|| "–".to_owned(), percent), pace.map(|_| "of even delivery".to_owned())))
    }
}

fn creatives(buy: &Buy) -> Markup {
    html! {
        @for own in &buy.creatives {
            details {
                summary {
                    (own.creative.as_ref().map_or(&own.creative_id, |own| &own.name))
                    @if let Some(status) = &own.status { " " (parts::status(status.as_str())) }
                }
                dl.tree { (fact("Packages", Some(own.package_ids.join(", ")))) }
                @if let Some(creative) = &own.creative { (parts::creative(creative)) }
            }
        }
        @if buy.creatives.is_empty() { p.muted { "None is assigned." } }
    }
}

fn statement(own: &Statement) -> Markup {
    let deductions = [
        ("Over budget", own.over_budget),
        ("Fee rebate", own.fee_rebate),
        ("Invoice adjustments", own.invoice_adjustments),
    ];
    html! {
        section.card {
            h2 { "Statement " (parts::finality(own.is_final)) }
            dl.sums {
                (fact("Agreed", Some(money(own.agreed))))
                (fact("Delivered", Some(money(own.delivered))))
                (fact("Fees", Some(money_or_dash(own.fees))))
                @for (name, amount) in deductions { (fact(name, (amount.minor() > 0).then(|| format!("−{}", money(amount))))) }
                dt.total { "Amount due" } dd.total { (money_or_dash(own.amount_due)) }
                (fact("Credit toward later buys", (own.credits.minor() > 0).then(|| money(own.credits))))
                (fact("Impressions granted", (own.additional_impressions > 0).then(|| grouped(own.additional_impressions))))
            }
        }
    }
}

fn breaches(buy: &Buy) -> Markup {
    html! {
        section.card {
            h2 { "Breaches" }
            ol.events {
                @for own in &buy.breaches {
                    li.bad {
                        (words::breach(&own.missed))
                        span.sub { (day(own.raised_at)) " · " (own.makegood.map_or_else(|| "No makegood".to_owned(), words::makegood)) }
                    }
                }
            }
        }
    }
}

fn history(buy: &Buy) -> Markup {
    let revisions =
        buy.history.iter().map(|own| (own.at, label(&own.action), &own.actor, None, false));
    let actions = buy.actions.iter().map(|own| {
        (own.at, label(&own.deed.to_string()), &own.author, words::note(&own.deed), true)
    });
    let mut events = Vec::from_iter(actions.chain(revisions));
    // A revision's time may have no fraction, and follows the action that caused it.
    events.sort_by_key(|own| own.0.as_second());
    html! {
        section.card {
            h2 { "History" }
            ol.events {
                @for (at, what, who, note, is_staff) in events.iter().rev() {
                    li.staff[*is_staff] {
                        strong { (what) } " by " bdi { (who) }
                        @if let Some(note) = note { span.sub { (note) } }
                        span.sub { (minute(*at)) }
                    }
                }
            }
        }
    }
}
