//! What a client proves itself with.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use http::{HeaderMap, HeaderName, header::AUTHORIZATION};

use super::{Client, answer::misconfigured};
use crate::{
    Result,
    wire::{
        http::secret_value,
        oauth::ClientCredentials,
        signing::{Legacy, Profile, Signer},
    },
};

#[derive(Clone, Default)]
pub(super) struct Credentials {
    headers: HeaderMap,
    pub(super) oauth: Option<Arc<ClientCredentials>>,
    pub(super) signer: Option<Arc<dyn Signer>>,
    pub(super) shared_secret: Option<Legacy>,
}

impl Credentials {
    pub(super) fn is_empty(&self) -> bool {
        self.headers.is_empty()
            && self.oauth.is_none()
            && self.signer.is_none()
            && self.shared_secret.is_none()
    }

    /// Adds the credentials to a request's headers, and returns the OAuth token used, if any.
    pub(super) async fn apply(&self, headers: &mut HeaderMap) -> Result<Option<String>> {
        for (name, value) in &self.headers {
            headers.insert(name, value.clone());
        }
        let Some(oauth) = &self.oauth else { return Ok(None) };
        let token = oauth.token().await?;
        let value = secret_value(&format!("Bearer {token}"))
            .ok_or_else(|| misconfigured("the OAuth token cannot be sent in a header"))?;
        headers.insert(AUTHORIZATION, value);
        Ok(Some(token))
    }
}

impl Client {
    /// Authenticates with a bearer token. White space around it, such as the line end of a token
    /// read from a file, is dropped.
    pub fn bearer(self, token: impl AsRef<str>) -> Client {
        match token.as_ref().trim_start_matches('\u{feff}').trim() {
            "" => self.mistaken("the bearer token is empty".into()),
            token => self.header(AUTHORIZATION, format!("Bearer {token}")),
        }
    }

    /// Authenticates with HTTP Basic.
    pub fn basic(self, user: impl AsRef<str>, password: impl AsRef<str>) -> Client {
        if user.as_ref().contains(':') {
            return self.mistaken("a Basic user name cannot contain `:`".into());
        }
        let pair = STANDARD.encode(format!("{}:{}", user.as_ref(), password.as_ref()));
        self.header(AUTHORIZATION, format!("Basic {pair}"))
    }

    /// Sends a header with each request. It is guarded like any other credential.
    pub fn header(self, name: impl AsRef<str>, value: impl AsRef<str>) -> Client {
        let Ok(name) = HeaderName::try_from(name.as_ref()) else {
            return self.mistaken(format!("{:?} is not a header name", name.as_ref()));
        };
        let Some(value) = secret_value(value.as_ref().trim()) else {
            return self.mistaken(format!("the value of header `{name}` has a control character"));
        };
        self.identify(|credentials| {
            if name == AUTHORIZATION {
                credentials.oauth = None;
            }
            credentials.headers.insert(name, value);
        })
    }

    /// Authenticates with OAuth client credentials. The token is renewed before it expires, and
    /// when the agent refuses it.
    pub fn oauth(self, source: ClientCredentials) -> Client {
        self.identify(|credentials| credentials.oauth = Some(Arc::new(source)))
    }

    /// Signs requests (RFC 9421) if the agent's capabilities say that it verifies them, in the
    /// profile that they declare.
    pub fn signer(self, signer: impl Signer) -> Client {
        self.identify(|credentials| credentials.signer = Some(Arc::new(signer)))
    }

    /// Signs in this profile, whatever the agent declares.
    pub fn signing_profile(self, profile: Profile) -> Client {
        self.set(|settings| settings.signing = Some(profile))
    }

    /// A copy that calls the same agent anonymously.
    pub fn without_credentials(&self) -> Client {
        self.clone().identify(|credentials| *credentials = Credentials::default())
    }

    /// The fixed credentials, without their schemes, for reports to leave out.
    #[cfg(feature = "storyboard")]
    pub(crate) fn secrets(&self) -> Vec<String> {
        let values =
            self.settings.credentials.headers.values().filter_map(|value| value.to_str().ok());
        let mut secrets = Vec::new();
        for value in values {
            let pair = value.strip_prefix("Basic ").and_then(|pair| STANDARD.decode(pair).ok());
            let pair = pair.and_then(|pair| String::from_utf8(pair).ok());
            secrets.extend(value.rsplit(' ').next().map(str::to_owned));
            secrets.extend(pair.and_then(|pair| Some(pair.split_once(':')?.1.to_owned())));
        }
        secrets
    }

    /// Changes who is calling. What was learnt as another caller is left behind.
    fn identify(mut self, change: impl FnOnce(&mut Credentials)) -> Client {
        self.connection = Arc::new(self.connection.for_another_caller());
        self.set(|settings| change(&mut settings.credentials))
    }
}
