//! Where one mode's upstream is, and the credential that goes there.

use url::Url;

use super::HttpLimits;
use crate::mode::{Credential, Mode, ModeTag, Secret};
use crate::wire::http::{has_user, is_secure};
use crate::{Error, Result};

/// An upstream as the adopter stated it, not yet checked.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub mode: Mode,
    /// None stands for the URL that the server has for this mode.
    pub url: Option<String>,
    pub credential: Credential,
}

impl Target {
    pub fn new<M: ModeTag>(url: Option<String>, secret: Secret<M>) -> Target {
        Target { mode: M::MODE, url, credential: secret.credential }
    }
}

/// A checked upstream address with its credential. Only the SDK makes one.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Endpoint {
    mode: Mode,
    url: Url,
    credential: Credential,
    limits: HttpLimits,
}

impl Endpoint {
    pub(super) fn new(
        mode: Mode,
        url: &str,
        credential: Credential,
        limits: HttpLimits,
    ) -> Result<Endpoint> {
        let refuse = |why: &str| Error::config(format!("upstream.{mode}.url {why}"));
        let url =
            Url::parse(url.trim()).map_err(|error| refuse(&format!("is not a URL: {error}")))?;
        if !(is_secure(&url) || (mode == Mode::Mock && url.scheme() == "http")) {
            return Err(refuse("must be https; plain http is for loopback and for mocks"));
        }
        if has_user(&url) || url.query().is_some() || url.fragment().is_some() {
            return Err(refuse("must have no user, password, query or fragment"));
        }
        if credential
            .expose()
            .is_some_and(|secret| secret.is_empty() || secret.contains(char::is_control))
        {
            return Err(Error::config(format!(
                "upstream.{mode}'s secret is empty or has a control character"
            )));
        }
        Ok(Endpoint { mode, url, credential, limits })
    }

    /// The mode that this upstream serves.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// The base URL.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// The credential for this URL.
    pub fn credential(&self) -> &Credential {
        &self.credential
    }

    /// The time and size limits that the server was given for upstream calls.
    pub fn limits(&self) -> HttpLimits {
        self.limits
    }
}
