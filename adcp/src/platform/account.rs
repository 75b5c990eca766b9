//! A resolved account.

use std::marker::PhantomData;
use std::ops::Deref;

use http::{HeaderMap, HeaderName, HeaderValue};

use super::Platform;
use crate::mode::{Mode, ModeTag, Secret};
use crate::types::AccountStatus;
use crate::upstream::Target;
use crate::{Error, Result};

/// An account as [`Platform::resolve`] found it. It dereferences to the adopter's own record.
///
/// Its mode is fixed when it is made.
// `R` is always the default. As a parameter it lets the compiler chain methods before it has inferred `P`.
pub struct Account<P: Platform, R = <P as Platform>::Account> {
    pub(crate) identity: Identity,
    pub(crate) own_upstream: Option<Target>,
    pub(crate) headers: Result<HeaderMap>,
    record: R,
    platform: PhantomData<fn() -> P>,
}

/// One entry of `sync_accounts`, for [`Platform::provision`]. It has passed the SDK's own checks.
#[non_exhaustive]
pub struct Provision<'a> {
    /// The account that the entry names. If it asks for a sandbox account, it must not resolve as a live one.
    pub key: &'a super::AccountKey,
    /// The entry, with the billing party, the billing entity and the payment terms.
    pub entry: &'a crate::types::AccountToSync,
    /// The mode of the account, if the resolver already knows it.
    pub mode: Option<Mode>,
    /// Whether the buyer asks only for a preview. Change nothing if so.
    pub dry_run: bool,
}

/// What the SDK knows of an account, whichever platform resolved it.
#[derive(Clone, Debug)]
pub(crate) struct Identity {
    pub id: String,
    pub mode: Mode,
    /// It is never empty.
    pub tenant: Option<String>,
    pub status: AccountStatus,
}

impl<P: Platform<Account = R>, R> Account<P, R> {
    /// An active account. `id` is what buyers see as `account_id`, and `mode` comes from your own records.
    pub fn new(id: impl Into<String>, mode: Mode, record: R) -> Self {
        let identity =
            Identity { id: id.into(), mode, tenant: None, status: AccountStatus::Active };
        Account {
            identity,
            own_upstream: None,
            headers: Ok(HeaderMap::new()),
            record,
            platform: PhantomData,
        }
    }

    /// Says whose account this is, where two tenants may each have an account with the same id.
    ///
    /// The SDK keys its records by the tenant, so an account's tenant must never change. The default
    /// is the `tenant` of the caller's entry in the [`Config`](crate::server::Config), if it has one.
    pub fn with_tenant(mut self, tenant: impl Into<String>) -> Self {
        self.identity.tenant = Some(tenant.into()).filter(|tenant| !tenant.is_empty());
        self
    }

    /// Sets the status, which decides the tools that the account may use.
    pub fn with_status(mut self, status: AccountStatus) -> Self {
        self.identity.status = status;
        self
    }

    /// Adds a header to each of the account's upstream calls, such as the upstream's tenant id.
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers = self.headers.and_then(|mut headers| {
            let unfit = || {
                Error::config(format!("the account's header {name:?} is not a valid HTTP header"))
            };
            let name: HeaderName = name.parse().map_err(|_| unfit())?;
            headers.insert(name, HeaderValue::from_str(value).map_err(|_| unfit())?);
            Ok(headers)
        });
        self
    }

    /// Gives the account an upstream of its own. Unless `M` is the account's mode, its calls are refused.
    pub fn with_upstream<M: ModeTag>(mut self, url: impl Into<String>, secret: Secret<M>) -> Self {
        self.own_upstream = Some(Target::new(Some(url.into()), secret));
        self
    }

    /// Gives the account its own credential for its mode's upstream. Unless `M` is that mode, its calls are refused.
    pub fn with_secret<M: ModeTag>(mut self, secret: Secret<M>) -> Self {
        self.own_upstream = Some(Target::new(None, secret));
        self
    }

    /// The id.
    pub fn id(&self) -> &str {
        &self.identity.id
    }

    /// The tenant, if the account has one.
    pub fn tenant(&self) -> Option<&str> {
        self.identity.tenant.as_deref()
    }

    /// The mode.
    pub fn mode(&self) -> Mode {
        self.identity.mode
    }
}

impl<P: Platform, R> Deref for Account<P, R> {
    type Target = R;

    fn deref(&self) -> &R {
        &self.record
    }
}
