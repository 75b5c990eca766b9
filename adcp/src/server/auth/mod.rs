//! Who is calling.

mod jwt;
mod keys;
mod nonces;
mod resource;
mod signatures;

use futures_util::future::BoxFuture;
use http::request::Parts;

pub use jwt::Jwt;
pub use keys::ApiKeys;
pub(crate) use keys::{Fingerprint, fingerprint};
pub use resource::ProtectedResource;
pub use signatures::RequestSigning;
pub(crate) use signatures::Signatures;

use crate::platform::Caller;
use crate::types::ErrorCode;
use crate::{Error, Result};

/// Establishes a request's caller from its headers, before its body is read.
///
/// A pair `(A, B)` accepts a caller that either accepts.
pub trait Authenticate: Send + Sync + 'static {
    /// The caller, or `None` if the request has no credential of this kind.
    ///
    /// An error is a credential that is refused (HTTP 401), or if it is transient, one that could not be checked (503).
    /// `PERMISSION_DENIED` is a good credential that lacks a scope (403).
    fn authenticate(&self, request: &Parts) -> impl Future<Output = Result<Option<Caller>>> + Send;

    /// Where buyers get a token, if the credentials are OAuth access tokens. The agent publishes it.
    fn protected_resource(&self) -> Option<ProtectedResource> {
        None
    }

    /// The tenant of the caller's accounts, unless the resolver [gives them one](crate::platform::Account::with_tenant).
    ///
    /// It is also asked about callers in stored records, so go by the caller's name.
    fn tenant_of(&self, caller: &Caller) -> Option<&str> {
        let _ = caller;
        None
    }
}

impl<A: Authenticate, B: Authenticate> Authenticate for (A, B) {
    async fn authenticate(&self, request: &Parts) -> Result<Option<Caller>> {
        let first = self.0.authenticate(request).await;
        if let Ok(Some(_)) = first {
            return first;
        }
        match self.1.authenticate(request).await {
            Ok(None) => first,
            Err(_) if first.as_ref().is_err_and(|own| own.is_transient() || is_forbidden(own)) => {
                first
            }
            second => second,
        }
    }

    fn protected_resource(&self) -> Option<ProtectedResource> {
        let mut resources =
            [self.0.protected_resource(), self.1.protected_resource()].into_iter().flatten();
        let mut first = resources.next()?;
        for second in resources {
            first.issuers.extend(second.issuers);
            first.scopes.extend(second.scopes);
        }
        first.scopes.sort();
        first.scopes.dedup();
        Some(first)
    }

    fn tenant_of(&self, caller: &Caller) -> Option<&str> {
        self.0.tenant_of(caller).or_else(|| self.1.tenant_of(caller))
    }
}

/// The one refusal of a credential that is unknown or forged, whatever its kind.
fn invalid() -> Error {
    Error::new(ErrorCode::AuthInvalid, "the credentials are not valid")
}

pub(super) fn is_forbidden(error: &Error) -> bool {
    *error.code() == ErrorCode::PermissionDenied
}

/// An [`Authenticate`], of whichever type.
pub(crate) trait Authenticator: Send + Sync {
    fn caller<'a>(&'a self, request: &'a Parts) -> BoxFuture<'a, Result<Option<Caller>>>;
    fn tenant(&self, caller: &Caller) -> Option<&str>;
}

impl<A: Authenticate> Authenticator for A {
    fn caller<'a>(&'a self, request: &'a Parts) -> BoxFuture<'a, Result<Option<Caller>>> {
        Box::pin(self.authenticate(request))
    }

    fn tenant(&self, caller: &Caller) -> Option<&str> {
        self.tenant_of(caller)
    }
}
