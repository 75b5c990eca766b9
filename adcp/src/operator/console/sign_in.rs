//! Signing in and out.

use axum::Form;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use http::StatusCode;
use http::header::SET_COOKIE;
use maud::html;
use serde::Deserialize;

use super::App;
use super::guard::Visit;
use super::layout::{Problem, plain};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Fields {
    name: String,
    key: String,
    next: String,
    token: String,
}

fn page(app: &App, fields: &Fields, status: StatusCode) -> Response {
    let form = html! {
        p.muted { "The console of " (app.engine.name) }
        @if !status.is_success() { p.notice.bad role="alert" { "That name and key are not an operator's." } }
        form.stack method="post" action="/sign-in" {
            input type="hidden" name="next" value=(fields.next);
            label { "Name" input name="name" value=(fields.name) autocomplete="username" autocapitalize="none" required autofocus; }
            label { "Key" input type="password" name="key" autocomplete="current-password" required; }
            button.primary { "Sign in" }
        }
    };
    (status, plain("Sign in", form)).into_response()
}

pub(super) async fn form(State(app): State<App>, Query(fields): Query<Fields>) -> Response {
    page(&app, &fields, StatusCode::OK)
}

pub(super) async fn submit(
    State(app): State<App>,
    Form(fields): Form<Fields>,
) -> Result<Response, Problem> {
    let operator = app.operator_of(&fields.key).await;
    if operator.is_none_or(|own| own.to_lowercase() != fields.name.trim().to_lowercase()) {
        tracing::warn!("a sign-in to the console was refused");
        return Ok(page(&app, &fields, StatusCode::UNAUTHORIZED));
    }
    let is_own = ["/live/", "/sandbox/", "/mock/"].iter().any(|own| fields.next.starts_with(own))
        && fields.next.bytes().all(|own| own.is_ascii_graphic());
    let next = Redirect::to(if is_own { &fields.next } else { "/" });
    Ok(([(SET_COOKIE, app.begin_session(&fields.key).await?)], next).into_response())
}

pub(super) async fn sign_out(
    visit: Visit,
    Form(fields): Form<Fields>,
) -> Result<Response, Problem> {
    visit.check_form(&fields.token)?;
    Ok(([(SET_COOKIE, visit.end_session().await?)], Redirect::to("/sign-in")).into_response())
}
