//! What is around every page.

use axum::response::{Html, IntoResponse, Response};
use http::StatusCode;
use maud::{DOCTYPE, Markup, html};

use super::guard::Visit;
use super::words::label;
use crate::Error;
use crate::mode::Mode;
use crate::operator::Inbox;

/// Each section's path, and the outline of its icon.
const SECTIONS: [(&str, &str); 4] = [
    ("inbox", "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 2.5h5L16 13h5"),
    ("buys", "M4 20h16M7 16v-5m5 5V5m5 11V9"),
    ("statements", "M6 3h9l4 4v14H6zM9.5 12h6M9.5 16h6"),
    ("activity", "M12 21a9 9 0 100-18 9 9 0 000 18zM12 7v5l3 2"),
];

pub(super) type Page = Result<Html<String>, Problem>;

/// Why a request gets no page of its own.
pub(super) struct Problem(pub StatusCode, pub String);

impl Problem {
    pub fn not_found() -> Problem {
        Problem(StatusCode::NOT_FOUND, "There is no such page in this mode.".into())
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Problem {
        tracing::error!(%error, "a page of the console failed");
        let message = "The store could not be used, and the agent's log says why. Look again before you repeat an action.";
        Problem(StatusCode::SERVICE_UNAVAILABLE, message.into())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let body = html! { p { (self.1) } p { a href="/" { "Go to the inbox" } } };
        (self.0, plain(self.0.canonical_reason().unwrap_or_default(), body)).into_response()
    }
}

fn document(title: &str, reloads: bool, body: Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                @if reloads { meta http-equiv="refresh" content="30"; }
                title { (title) }
                link rel="stylesheet" href="/console.css";
                link rel="icon" href="/icon.svg";
            }
            (body)
        }
    };
    Html(page.into_string())
}

/// A page for somebody who may not be signed in.
pub(super) fn plain(title: &str, content: Markup) -> Html<String> {
    let card = html! { body.plain { main.card { img src="/icon.svg" alt="" width="36" height="36"; h1 { (title) } (content) } } };
    document(title, false, card)
}

impl Visit {
    /// A page of `section`.
    pub async fn page(&self, section: &str, title: &str, content: Markup) -> Page {
        Ok(self.page_with(&self.staff.inbox().await?, section, title, content))
    }

    pub fn page_with(
        &self,
        inbox: &Inbox,
        section: &str,
        title: &str,
        content: Markup,
    ) -> Html<String> {
        let (waiting, mode) = (inbox.count(self.mode, None), label(self.mode.as_str()));
        let body = html! {
            body.shell.test[self.mode.is_test()] {
                a.skip href="#main" { "Skip to the page" }
                header.side {
                    a.brand href="/" { img src="/icon.svg" alt="" width="26" height="26"; span { (self.app.engine.name) } }
                    nav.modes aria-label="Mode" {
                        @for own in Mode::ALL {
                            a class=(own.as_str()) href={ "/" (own) "/" (section) } aria-current=[(own == self.mode).then_some("true")] {
                                (label(own.as_str()))
                                @if own != self.mode && inbox.count(own, None) > 0 { span.dot role="img" aria-label="has items" {} }
                            }
                        }
                    }
                    nav.sections aria-label="Sections" {
                        @for (name, outline) in SECTIONS {
                            a href=(self.path(name)) aria-current=[(name == section).then_some("page")] {
                                svg viewBox="0 0 24 24" aria-hidden="true" { path d=(outline) {} }
                                (label(name))
                                @if name == "inbox" && waiting > 0 { span.count { (waiting) } }
                            }
                        }
                    }
                    form.who method="post" action="/sign-out" {
                        (self.token_field())
                        span { (self.staff.name()) }
                        button.link { "Sign out" }
                    }
                }
                main #main tabindex="-1" {
                    @if self.mode.is_test() {
                        p.banner { strong { (mode) } " Test accounts only. Nothing here spends real money." }
                    }
                    (content)
                }
            }
        };
        let count = if waiting > 0 { format!("({waiting}) ") } else { String::new() };
        // Only an empty inbox reloads, since any other page may have a form half filled in.
        document(&format!("{count}{mode} · {title}"), section == "inbox" && waiting == 0, body)
    }

    pub fn token_field(&self) -> Markup {
        html! { input type="hidden" name="token" value=(self.form_token()); }
    }
}
