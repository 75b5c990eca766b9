//! The social platform's OAuth: client credentials, and refresh tokens that work once.

use std::collections::HashMap;

use serde_json::json;

use crate::mock::answer::{Outcome, error, invalid, ok};
use crate::mock::call::Call;
use crate::mock::js::{self, Members};
use crate::mock::server::is_secret;
use crate::mock::state::{Record, State, new_id};

const ACCESS_SECONDS: i64 = 3600;
const REFRESH_DAYS: i64 = 30;

/// Whether this is an access token that has not expired.
pub(in crate::mock) fn is_live(state: &mut State, token: &str) -> bool {
    state.table("token").get(token).is_some_and(unexpired)
}

fn unexpired(token: &Record) -> bool {
    token.shown["expires"].as_i64() >= Some(js::now())
}

pub(super) fn token(call: &mut Call) -> Outcome {
    let form = form(call.bytes).ok_or_else(|| invalid("The form has a broken % escape."))?;
    let field = |name: &str| form.get(name).map(String::as_str);
    match field("grant_type") {
        Some("client_credentials") => {
            let known = field("client_id") == call.fixture.text("client_id");
            if !(known && is_secret(field("client_secret"), call.fixture.word("key"))) {
                return Err(error(400, "invalid_client", "The client id and secret do not match."));
            }
        }
        Some("refresh_token") => {
            let used =
                field("refresh_token").and_then(|id| call.state.table("refresh").swap_remove(id));
            let used = used.filter(unexpired).ok_or_else(|| {
                error(400, "invalid_grant", "This refresh token is unknown, used or too old.")
            })?;
            call.state.table("token").swap_remove(used.shown.word("token_id"));
        }
        _ => {
            let message = "Send a form whose grant_type is client_credentials or refresh_token.";
            return Err(error(400, "unsupported_grant_type", message));
        }
    }
    let (access, refresh, now) = (new_id("tok", 24), new_id("rfr", 24), js::now());
    call.store("token", json!({ "token_id": access, "expires": now + ACCESS_SECONDS * 1000 }));
    let expires = now + REFRESH_DAYS * js::DAY;
    call.store("refresh", json!({ "refresh_id": refresh, "token_id": access, "expires": expires }));
    ok(json!({
        "access_token": access,
        "refresh_token": refresh,
        "token_type": "bearer",
        "expires_in": ACCESS_SECONDS,
    }))
}

/// A form's fields. Unlike a query, it may not have a broken escape.
fn form(body: &[u8]) -> Option<HashMap<String, String>> {
    js::decode_component(&String::from_utf8_lossy(body))?;
    Some(url::form_urlencoded::parse(body).into_owned().collect())
}
