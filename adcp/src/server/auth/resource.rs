//! The protected-resource metadata of RFC 9728.

use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use http::header::WWW_AUTHENTICATE;
use http::{HeaderValue, StatusCode, Uri};
use serde_json::json;
use url::{Position, Url};

use crate::{Error, Result};

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

/// Tells buyers where to get an access token for this agent.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProtectedResource {
    /// The agent's endpoint.
    pub url: String,
    /// The authorization servers whose tokens it accepts.
    pub issuers: Vec<String>,
    /// The scopes to ask for.
    pub scopes: Vec<String>,
}

impl ProtectedResource {
    /// The endpoint `url`, which accepts `issuer`'s tokens.
    pub fn new(url: impl Into<String>, issuer: impl Into<String>) -> ProtectedResource {
        ProtectedResource { url: url.into(), issuers: vec![issuer.into()], scopes: Vec::new() }
    }

    /// Where the metadata is: the well-known path, followed by the endpoint's own.
    pub(in crate::server) fn location(&self) -> Result<Url> {
        let parse = |text: &str| {
            let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "https" | "http"));
            url.ok_or_else(|| {
                Error::config(format!(
                    "a token's issuer and resource are URLs, and {text:?} is not"
                ))
            })
        };
        self.issuers.iter().try_for_each(|issuer| parse(issuer).map(drop))?;
        let url = parse(&self.url)?;
        parse(&format!(
            "{}{WELL_KNOWN}{}",
            &url[..Position::BeforePath],
            url.path().trim_end_matches('/')
        ))
    }

    /// Adds the metadata to `router`, and a pointer to it to each of its bearer challenges.
    pub(in crate::server) fn publish(&self, router: Router) -> Router {
        let Ok(location) = self.location() else { return router };
        let mut metadata = json!({
            "resource": self.url,
            "authorization_servers": self.issuers,
            "bearer_methods_supported": ["header"],
        });
        if !self.scopes.is_empty() {
            metadata["scopes_supported"] = json!(self.scopes);
        }
        let pointer = format!(", resource_metadata=\"{location}\"");
        let point = move |mut response: Response| {
            if let Some(challenge) = response.headers_mut().get_mut(WWW_AUTHENTICATE)
                && challenge.as_bytes().starts_with(b"Bearer ")
                && let Ok(longer) =
                    HeaderValue::try_from([challenge.as_bytes(), pointer.as_bytes()].concat())
            {
                *challenge = longer;
            }
            std::future::ready(response)
        };
        let serve =
            get(async move |uri: Uri| match [WELL_KNOWN, location.path()].contains(&uri.path()) {
                true => Ok(Json(metadata)),
                false => Err(StatusCode::NOT_FOUND),
            });
        router
            .layer(axum::middleware::map_response(point))
            .route(WELL_KNOWN, serve.clone())
            .route(&format!("{WELL_KNOWN}/{{*path}}"), serve)
    }
}
