//! One item of the inbox, with the forms that close it.

use maud::{Markup, html};
use serde_json::Value;

use super::guard::Visit;
use super::inbox::Fields;
use super::parts::{self, fact, figure};
use super::words::{self, label, minute, money, money_or_dash, plural};
use crate::operator::{AbandonedWebhook, Approval, Item, Subject, Ticket};
use crate::server::Held;
use crate::services::terms::monitor::BreachNotice;
use crate::types::MakegoodRemedy::{AdditionalDelivery, Credit, InvoiceAdjustment};

pub(super) fn badges(own: &Item) -> Markup {
    html! {
        span {
            span.pill.(own.kind().as_str()) { (own.task()) }
            @if own.mode().is_test() { " " span.pill.test { (label(own.mode().as_str())) } }
        }
    }
}

/// The one line that tells an item from its neighbours.
pub(super) fn gist(own: &Item) -> String {
    match own {
        Item::Approval(Approval { subject: Subject::Buy(buy), .. }) => money_or_dash(buy.total),
        Item::Approval(Approval { subject: Subject::Creatives(all), .. }) => {
            plural(all.len(), "creative")
        }
        Item::Change(own) => {
            let names = own.change.as_object().into_iter().flat_map(|members| members.keys());
            Vec::from_iter(names.map(|name| label(name))).join(", ")
        }
        Item::Unsettled(own) => own.reason.clone().unwrap_or_default(),
        Item::Breach(own) => words::breach(&own.breach.missed),
        Item::Webhook(own) => label(&own.reason),
    }
}

/// The forms of one item.
struct Forms<'a> {
    visit: &'a Visit,
    target: &'a str,
    sent: &'a Fields,
}

impl Forms<'_> {
    fn form(&self, action: &str, content: Markup) -> Markup {
        html! {
            form method="post" action=(self.target) {
                (self.visit.token_field())
                input type="hidden" name="action" value=(action);
                (content)
            }
        }
    }

    /// A button says the mode too, so that nobody takes a live item for a test.
    fn main(&self, action: &str, text: &str) -> Markup {
        self.form(
            action,
            html! { button.primary { (text) span.mode { (label(self.visit.mode.as_str())) } } },
        )
    }

    fn decline(&self) -> Markup {
        let fields = html! {
            label.grow { "Or decline, with a reason that the buyer sees" input name="reason" value=(self.sent.reason) maxlength="1000" required; }
            button.danger { "Decline" }
        };
        html! { div.grow { (self.form("decline", fields)) } }
    }
}

pub(super) fn show(visit: &Visit, own: &Item, target: &str, sent: &Fields) -> Markup {
    let forms = Forms { visit, target, sent };
    let (details, actions) = match own {
        Item::Approval(own) => {
            (approval(own), html! { (forms.main("approve", "Approve")) (forms.decline()) })
        }
        Item::Change(own) => (
            change(own),
            html! { (forms.main("confirm", "I have made this change")) (forms.decline()) },
        ),
        Item::Unsettled(own) => {
            (unsettled(own, &forms), forms.main("not_done", "Nothing is in the ad server"))
        }
        Item::Breach(own) => (breach(own), grant(own, &forms)),
        Item::Webhook(own) => (
            webhook(own),
            html! { (forms.main("retry", "Send again")) (forms.form("dismiss", html! { button { "Dismiss" } })) },
        ),
    };
    html! {
        header {
            (badges(own))
            h2 { (own.title()) }
            p.muted {
                @if let Some(buyer) = own.buyer() { "From " (buyer) " · " }
                (minute(own.opened_at()))
                @if let Some(buy) = own.buy() { " · " a href={ (visit.path("buys/")) (buy) } { "Open the buy" } }
            }
        }
        div.details { (details) }
        footer.actions { (actions) }
    }
}

fn account(id: &str, tenant: Option<&String>) -> Markup {
    html! { (fact("Account", Some(id))) (fact("Tenant", tenant)) }
}

fn approval(own: &Approval) -> Markup {
    html! {
        p.notice { strong { "Why it waits: " } (own.reason) }
        @match &own.subject {
            Subject::Buy(buy) => {
                div.figures {
                    (figure("Budget", &money_or_dash(buy.total), Some(plural(buy.packages.len(), "package"))))
                    (figure("Flight", &words::span(buy.flight.map(|own| own.start), buy.flight.map(|own| own.end)),
                        own.expires_at.map(|at| format!("Lapses on {}", minute(at)))))
                }
                dl.facts { (parts::billing(&buy.billing)) (account(&own.account_id, own.tenant.as_ref())) }
                @if !buy.settings.is_empty() { (parts::tree(&Value::Object(buy.settings.clone()))) }
                (parts::packages(&buy.packages))
                (parts::terms(&buy.packages))
            }
            Subject::Creatives(all) => {
                dl.facts { (account(&own.account_id, own.tenant.as_ref())) }
                @for creative in all {
                    details open { summary { (creative.name) } (parts::creative(creative)) }
                }
            }
        }
    }
}

fn change(own: &Ticket) -> Markup {
    html! {
        p.notice { "Make this change in the ad server, and then confirm it. The agent checks it there before it tells the buyer." }
        h3 { "The change" }
        (parts::tree(&own.change))
        @if let Some(charge) = &own.cancellation { h3 { "Cancellation" } (parts::charge(charge)) }
        h3 { "The buy" }
        dl.facts {
            (fact("Id", Some(&own.media_buy_id))) (parts::billing(&own.billing)) (account(&own.account_id, own.tenant.as_ref()))
        }
    }
}

fn unsettled(own: &Held, forms: &Forms<'_>) -> Markup {
    let steps = html! {
        @for step in &own.steps {
            tr { td { (step.name) } td { (label(step.state)) } td { @if let Some(result) = &step.result { (parts::tree(result)) } } }
        }
    };
    let done = html! {
        label.grow { "The response to give the buyer, as JSON" textarea name="response" rows="6" required { (forms.sent.response) } }
        button { "Settle as done" }
    };
    html! {
        p.notice { "The agent cannot tell what became of this request. Search the ad server for its reference, and say what you find." }
        dl.facts {
            (fact("Reference", Some(html! { code { (own.id) } })))
            (fact("Last error", own.reason.as_ref()))
            (fact("Buy", own.media_buy_id.as_ref()))
            (fact("Brand", own.brand.as_ref()))
            (fact("Budget", own.budget.map(money)))
            (fact("Task", own.task_id.as_ref()))
            (account(&own.account, own.tenant.as_ref()))
        }
        @if !own.steps.is_empty() { (parts::table("Steps", &["Step", "State", "Result"], steps)) }
        details open[!forms.sent.response.is_empty()] { summary { "It took effect" } (forms.form("done", done)) }
        details {
            summary { "It took effect, and has been deleted since" }
            (forms.form("purged", html! { button { "Settle as purged" } }))
        }
    }
}

fn breach(own: &BreachNotice) -> Markup {
    html! {
        p.notice.bad { strong { (words::breach(&own.breach.missed)) } }
        dl.facts {
            (fact("Buy", Some(&own.media_buy_id)))
            (fact("Package", Some(own.breach.package_id.as_str())))
            (parts::billing(&own.billing))
            (account(&own.account_id, own.tenant.as_ref()))
        }
        p.muted { "A makegood is a record that the buyer sees. Book the impressions or move the money first." }
    }
}

fn grant(own: &BreachNotice, forms: &Forms<'_>) -> Markup {
    let any = [AdditionalDelivery, Credit, InvoiceAdjustment];
    let allowed = &own.breach.available_remedies;
    let currency = own.currency.as_deref();
    let fields = html! {
        label {
            "Makegood"
            select name="remedy" {
                @for remedy in if allowed.is_empty() { &any[..] } else { &allowed[..] } {
                    option value=(remedy.as_str()) selected[forms.sent.remedy == remedy.as_str()] {
                        (label(remedy.as_str())) " (" (if *remedy == AdditionalDelivery { "impressions" } else { currency.unwrap_or("money") }) ")"
                    }
                }
            }
        }
        label.grow { "Amount" input type="number" name="amount" value=(forms.sent.amount) min="0" step="any" required; }
        @match currency {
            Some(currency) => { input type="hidden" name="currency" value=(currency); }
            None => { label { "Currency" input name="currency" size="4"; } }
        }
        button.primary { "Grant" span.mode { (label(own.mode.as_str())) } }
    };
    html! { div.grow { (forms.form("grant", fields)) } (forms.form("dismiss", html! { button { "Dismiss" } })) }
}

fn webhook(own: &AbandonedWebhook) -> Markup {
    html! {
        p.notice { "The buyer's receiver never took this notification. Once it works again, send it again." }
        dl.facts {
            (fact("Receiver", Some(&own.origin)))
            (fact("Event", own.event.as_deref().map(label)))
            (fact("Task", own.task_id.as_ref()))
            (fact("Attempts", Some(own.attempts)))
            (fact("Last error", Some(label(&own.reason))))
        }
    }
}
