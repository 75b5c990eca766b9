//! Upstream credentials, each of which belongs to one mode.

use std::fmt;
use std::marker::PhantomData;

use super::{Live, Mock, ModeTag, Sandbox};
use crate::{Error, Result};

/// An upstream credential for mode `M`. It cannot be printed, serialised or given to another mode.
pub struct Secret<M> {
    pub(crate) credential: Credential,
    mode: PhantomData<M>,
}

/// What a [`Secret`] holds. Only the factory of an upstream client sees it.
#[derive(Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Credential {
    /// The upstream needs none.
    None,
    /// A token for `Authorization: Bearer`.
    Bearer(String),
    /// A key for a header of the upstream's choice.
    ApiKey {
        /// The header's name.
        header: String,
        /// The key.
        key: String,
    },
    /// OAuth 2.0 client credentials, which are exchanged for access tokens.
    OAuth {
        /// The token endpoint.
        token_url: String,
        /// The client's id.
        client_id: String,
        /// The client's secret.
        client_secret: String,
        /// The space-separated scopes to ask for.
        scope: Option<String>,
        /// The API that the token is for.
        audience: Option<String>,
    },
}

impl Credential {
    /// The secret part: the token, the key or the client secret.
    pub fn expose(&self) -> Option<&str> {
        match self {
            Credential::None => None,
            Credential::Bearer(secret)
            | Credential::ApiKey { key: secret, .. }
            | Credential::OAuth { client_secret: secret, .. } => Some(secret),
        }
    }
}

impl<M: ModeTag> Secret<M> {
    fn holding(credential: Credential) -> Self {
        Secret { credential, mode: PhantomData }
    }

    /// For an upstream that needs no credential.
    pub fn none() -> Self {
        Secret::holding(Credential::None)
    }

    /// A bearer token.
    pub fn bearer(token: impl Into<String>) -> Self {
        Secret::holding(Credential::Bearer(token.into()))
    }

    /// An API key, sent in the header `header`.
    pub fn api_key(header: impl Into<String>, key: impl Into<String>) -> Self {
        Secret::holding(Credential::ApiKey { header: header.into(), key: key.into() })
    }

    /// OAuth 2.0 client credentials, with the space-separated scopes to ask for, if any.
    pub fn oauth(
        token_url: impl Into<String>,
        client_id: impl Into<String>,
        client_secret: impl Into<String>,
        scope: Option<&str>,
    ) -> Self {
        Secret::holding(Credential::OAuth {
            token_url: token_url.into(),
            client_id: client_id.into(),
            client_secret: client_secret.into(),
            scope: scope.map(str::to_owned),
            audience: None,
        })
    }

    /// Names the API that an [OAuth](Self::oauth) token is for. Other kinds of secret have no audience.
    pub fn audience(mut self, name: impl Into<String>) -> Self {
        if let Credential::OAuth { audience, .. } = &mut self.credential {
            *audience = Some(name.into());
        }
        self
    }
}

macro_rules! constructors {
    ($($Tag:ident)*) => {$(
        impl $Tag {
            /// A bearer token for this mode's upstream. [`Secret`] has the other kinds.
            pub fn secret(token: impl Into<String>) -> Secret<$Tag> {
                Secret::bearer(token)
            }

            /// A bearer token from the environment variable `name`.
            pub fn secret_env(name: &str) -> Result<Secret<$Tag>> {
                from_env(name).map(Secret::bearer)
            }
        }
    )*};
}

constructors!(Live Sandbox Mock);

fn from_env(name: &str) -> Result<String> {
    let token = std::env::var(name)
        .ok()
        .map(|token| token.trim().to_owned())
        .filter(|token| !token.is_empty());
    token.ok_or_else(|| {
        Error::config(format!("the environment variable {name} is not set, or is empty"))
    })
}

impl<M: ModeTag> Clone for Secret<M> {
    fn clone(&self) -> Self {
        Secret::holding(self.credential.clone())
    }
}

impl<M: ModeTag> fmt::Debug for Secret<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Secret<{}>(hidden)", M::MODE)
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credential(hidden)")
    }
}
