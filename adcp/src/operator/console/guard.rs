//! Who may see a page, and which posts count.

use std::collections::HashMap;

use axum::extract::{FromRequestParts, Path, Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use http::header::{self, COOKIE, HOST, HeaderMap, HeaderValue, ORIGIN};
use http::request::Parts;
use http::{Method, StatusCode};
use jiff::Timestamp;
use subtle::ConstantTimeEq;

use super::App;
use super::layout::Problem;
use super::words::query;
use crate::Result;
use crate::mode::Mode;
use crate::operator::Operator;
use crate::server::{Fingerprint, fingerprint};
use crate::services::reports;
use crate::store::{Key, Write, now};

/// How long a sign-in lasts, in seconds.
const SHIFT: i64 = 12 * 3600;

const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; \
                      frame-ancestors 'none'; base-uri 'none'";

/// Refuses a post that another site has caused, and gives every response the console's policy.
pub(super) async fn protect(State(app): State<App>, request: Request, next: Next) -> Response {
    let mut response = match request.method().is_safe() || app.is_own_page(request.headers()) {
        true => next.run(request).await,
        false => forged().into_response(),
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn forged() -> Problem {
    Problem(
        StatusCode::FORBIDDEN,
        "That form did not come from this console, so nothing was done.".into(),
    )
}

/// Only a session's digest is stored, so the store and its backups open no console.
fn session_key(session: &str) -> Key {
    Key::new("console_session", "", hex::encode(fingerprint(session.as_bytes())))
}

impl App {
    fn is_own_page(&self, headers: &HeaderMap) -> bool {
        let text = |name: &str| headers.get(name).map(|own| own.to_str().unwrap_or_default());
        let is_own = |origin: &str| {
            origin == self.site.origin
                || origin
                    .split_once("://")
                    .is_some_and(|(_, host)| Some(host) == text(HOST.as_str()))
        };
        match text("sec-fetch-site") {
            Some(site) => site == "same-origin",
            None => text(ORIGIN.as_str()).is_none_or(is_own),
        }
    }

    /// A browser sends a cookie to every port of its host, so two consoles there need two names.
    fn cookie_name(&self) -> String {
        format!("adcp_console_{}", hex::encode(&fingerprint(self.site.origin.as_bytes())[..4]))
    }

    fn cookie(&self, session: &str, seconds: i64) -> String {
        let secure = if self.site.origin.starts_with("https:") { "; Secure" } else { "" };
        format!(
            "{}={session}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}",
            self.cookie_name()
        )
    }

    /// The operator who has this key. A key that the agent takes from a buyer is no operator's.
    pub(super) async fn operator_of(&self, key: &str) -> Option<String> {
        let name =
            self.site.roster.members().operators.get(&fingerprint(key.as_bytes())).cloned()?;
        let as_bearer = http::Request::builder()
            .header(header::AUTHORIZATION, format!("Bearer {}", key.trim()));
        let Ok(request) = as_bearer.body(()) else { return Some(name) };
        let buyer =
            self.engine.bounded(self.engine.auth.caller(&request.into_parts().0)).await.flatten();
        buyer.ok().flatten().is_none().then_some(name)
    }

    /// Begins a session for an operator's key, and gives its cookie.
    pub(super) async fn begin_session(&self, key: &str) -> Result<String> {
        let session = format!("{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple());
        let write = Write::put(
            session_key(&session),
            seal(&session, &fingerprint(key.as_bytes())).to_vec(),
        );
        self.engine.store.commit(vec![write.expires(now() + SHIFT * 1000)]).await?;
        Ok(self.cookie(&session, SHIFT))
    }
}

/// Ties a session to its key, so that it ends when that key is removed.
fn seal(session: &str, key: &Fingerprint) -> Fingerprint {
    fingerprint(format!("{session} {}", hex::encode(key)).as_bytes())
}

/// A request of an operator who has signed in.
pub(super) struct Visit {
    pub app: App,
    pub staff: Operator,
    /// The mode in the path. A page shows nothing of any other.
    pub mode: Mode,
    /// The id in the path.
    pub id: Option<String>,
    session: String,
}

impl FromRequestParts<App> for Visit {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Visit, Response> {
        let cookies = parts.headers.get_all(COOKIE).iter().filter_map(|own| own.to_str().ok());
        let mut pairs =
            cookies.flat_map(|own| own.split(';')).filter_map(|own| own.trim().split_once('='));
        let name = app.cookie_name();
        let session = pairs.find(|(own, _)| *own == name).unwrap_or_default().1.to_owned();
        let stored = app.engine.store.get(&session_key(&session)).await;
        let stored =
            stored.map_err(|error| Problem::from(crate::Error::from(error)).into_response())?;
        let members = app.site.roster.members();
        let operator = stored.and_then(|own| {
            members.operators.iter().find(|(key, _)| seal(&session, key) == *own.value)
        });
        let Some((_, name)) = operator else {
            let next = parts.uri.path_and_query().map(|own| own.as_str());
            return Err(match parts.method {
                Method::GET => {
                    Redirect::to(&format!("/sign-in{}", query(&[("next", next)]))).into_response()
                }
                _ => Problem(
                    StatusCode::UNAUTHORIZED,
                    "You are not signed in, so nothing was done.".into(),
                )
                .into_response(),
            });
        };
        let path = Path::<HashMap<String, String>>::from_request_parts(parts, app).await;
        let mut path = path.map_err(|_| Problem::not_found().into_response())?.0;
        let mode = path.get("mode").map_or(Ok(Mode::Live), |own| own.parse());
        Ok(Visit {
            app: app.clone(),
            staff: Operator::new(app.engine.store.clone()).named(name),
            mode: mode.map_err(|_| Problem::not_found().into_response())?,
            id: path.remove("id"),
            session,
        })
    }
}

impl Visit {
    /// The token that each of this session's forms has.
    pub fn form_token(&self) -> String {
        hex::encode(fingerprint(format!("form {}", self.session).as_bytes()))
    }

    pub fn check_form(&self, token: &str) -> Result<(), Problem> {
        bool::from(self.form_token().as_bytes().ct_eq(token.as_bytes()))
            .then_some(())
            .ok_or_else(forged)
    }

    /// Ends the session, and gives the cookie that clears it.
    pub async fn end_session(&self) -> Result<String> {
        self.app.engine.store.commit(vec![Write::delete(session_key(&self.session))]).await?;
        Ok(self.app.cookie("", 0))
    }

    /// The time by which delivery is judged.
    pub fn now(&self) -> Timestamp {
        reports::now(&self.app.engine)
    }

    /// The path of one of this mode's pages.
    pub fn path(&self, page: &str) -> String {
        format!("/{}/{page}", self.mode)
    }
}
