//! The OAuth 2.0 client-credentials grant.

use std::time::{Duration, Instant};

use serde::Deserialize;
use url::Url;

use crate::wire::http;
use crate::{Error, Result};

/// A source of access tokens. It keeps one until shortly before it expires.
pub struct ClientCredentials {
    token_url: Url,
    client_id: String,
    client_secret: String,
    parameters: Vec<(&'static str, String)>,
    in_body: bool,
    held: tokio::sync::Mutex<Option<(String, Instant)>>,
}

#[derive(Deserialize)]
struct Grant {
    access_token: String,
    /// Some servers write it as a string.
    #[serde(default)]
    expires_in: serde_json::Value,
}

/// The `error` code of a refusal, if it has the plain form that RFC 6749 gives one.
fn error_code(body: &[u8]) -> Option<String> {
    let refusal: serde_json::Value = serde_json::from_slice(body).ok()?;
    let is_plain = |code: &&str| code.len() <= 64 && code.bytes().all(|own| own.is_ascii_graphic());
    refusal["error"].as_str().filter(is_plain).map(str::to_owned)
}

impl ClientCredentials {
    /// A client of the authorization server whose token endpoint is `token_url`.
    pub fn new(
        token_url: &str,
        client_id: impl Into<String>,
        client_secret: impl Into<String>,
    ) -> Result<Self> {
        let token_url = Url::parse(token_url)
            .map_err(|error| Error::config(format!("the token URL: {error}")))?;
        if !http::is_secure(&token_url) {
            return Err(Error::config("the token URL must be https, or http to loopback"));
        }
        Ok(ClientCredentials {
            token_url,
            client_id: client_id.into(),
            client_secret: client_secret.into(),
            parameters: vec![("grant_type", "client_credentials".to_owned())],
            in_body: false,
            held: tokio::sync::Mutex::default(),
        })
    }

    /// Asks for these space-separated scopes.
    pub fn scope(mut self, scope: impl Into<String>) -> Self {
        self.parameters.push(("scope", scope.into()));
        self
    }

    /// Names the API that the token is for, as servers such as Auth0 require.
    pub fn audience(mut self, audience: impl Into<String>) -> Self {
        self.parameters.push(("audience", audience.into()));
        self
    }

    /// Names the resource that the token is for (RFC 8707).
    pub fn resource(mut self, resource: impl Into<String>) -> Self {
        self.parameters.push(("resource", resource.into()));
        self
    }

    /// Sends the id and secret as form fields at once, and not only after HTTP Basic is refused.
    pub fn in_body(mut self) -> Self {
        self.in_body = true;
        self
    }

    /// A current access token. Concurrent callers share one request for it.
    pub async fn token(&self) -> Result<String> {
        let mut held = self.held.lock().await;
        if let Some((token, _)) = held.as_ref().filter(|(_, until)| Instant::now() < *until) {
            return Ok(token.clone());
        }
        let grant = match self.request(self.in_body).await {
            // Many servers take the secret only as a form field, and none says which way it wants.
            Err(error) if !self.in_body && !error.is_transient() => self.request(true).await?,
            grant => grant?,
        };
        let seconds =
            grant.expires_in.as_f64().or_else(|| grant.expires_in.as_str()?.trim().parse().ok());
        let seconds = seconds.filter(|own| own.is_finite()).unwrap_or(300.0);
        let life = Duration::from_secs_f64(seconds.clamp(0.0, 86_400.0) * 0.9);
        *held = Some((grant.access_token.clone(), Instant::now() + life));
        Ok(grant.access_token)
    }

    /// Drops `token`, which a server has refused, so that the next call gets a new one.
    pub async fn refused(&self, token: &str) {
        self.held.lock().await.take_if(|(held, _)| held == token);
    }

    async fn request(&self, in_body: bool) -> Result<Grant> {
        let failed = |error: reqwest::Error| {
            Error::internal(format!("the token endpoint: {}", http::describe(error)))
        };
        let client = http::client_for(&self.token_url)
            .timeout(Duration::from_secs(15))
            .build()
            .map_err(failed)?;
        let mut form: Vec<(&str, &str)> =
            self.parameters.iter().map(|(key, value)| (*key, value.as_str())).collect();
        let mut request = client.post(self.token_url.clone());
        if in_body {
            form.extend([
                ("client_id", self.client_id.as_str()),
                ("client_secret", self.client_secret.as_str()),
            ]);
        } else {
            let encoded = |text: &str| {
                url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>()
            };
            request =
                request.basic_auth(encoded(&self.client_id), Some(encoded(&self.client_secret)));
        }
        let response = request.form(&form).send().await.map_err(failed)?;
        let status = response.status();
        let body = http::read_capped(response, 1 << 20).await;
        if !status.is_success() {
            let code = body.ok().and_then(|body| error_code(&body)).map(|code| format!(", {code}"));
            let cause = format!("the token endpoint answered {status}{}", code.unwrap_or_default());
            let passing = http::is_passing(status);
            return Err(if passing { Error::internal(cause) } else { Error::config(cause) });
        }
        serde_json::from_slice(&body.map_err(Error::internal)?)
            .map_err(|_| Error::config("the token endpoint's answer has no access_token"))
    }
}

impl std::fmt::Debug for ClientCredentials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ClientCredentials")
            .field("client_id", &self.client_id)
            .finish_non_exhaustive()
    }
}
