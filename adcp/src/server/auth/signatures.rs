//! Callers known by an RFC 9421 signature on the request.

use http::header::WWW_AUTHENTICATE;
use http::request::Parts;
use serde_json::{Value, json};

use super::nonces::StoredNonces;
use crate::platform::{Caller, Platform};
use crate::server::Registry;
use crate::server::Server;
use crate::server::rejection::Rejection;
use crate::store::Store;
use crate::types::json::{Doc, Limits};
use crate::types::{self, ErrorCode, TOOLS};
use crate::wire::Version;
use crate::wire::signing::{
    Failure, KeyResolver, Message, Operation, Profile, SigningPolicy, Verifier, is_signed,
};
use crate::{Error, Result};

/// Whose signatures an agent verifies, and which calls need one. Mistakes are reported when it starts.
///
/// A key's agent, as the keyring names it, is the caller's name. A signature is a credential by itself,
/// and with another credential, both must be one caller's.
#[derive(Clone)]
pub struct RequestSigning {
    keys: std::sync::Arc<dyn KeyResolver>,
    profile: Profile,
    policy: SigningPolicy,
    strict: bool,
    nonces_per_key: usize,
    proxy_hosts: Vec<String>,
}

impl RequestSigning {
    /// Verifies every signed request against `keys`, under the 3.2 profile, and requires none to be signed.
    pub fn new(keys: impl KeyResolver) -> RequestSigning {
        RequestSigning {
            keys: std::sync::Arc::new(keys),
            profile: Profile::V3_2,
            policy: SigningPolicy::default(),
            strict: false,
            nonces_per_key: 1_000_000,
            proxy_hosts: Vec::new(),
        }
    }

    /// Chooses the profile. Under [`Profile::V3_1`], which 3.2 forbids, the agent serves releases up to 3.1.
    pub fn profile(self, profile: Profile) -> RequestSigning {
        RequestSigning { profile, ..self }
    }

    /// Refuses a call of this tool, or of a protocol method such as `tasks/cancel`, that has neither a
    /// signature nor another valid credential.
    pub fn require(mut self, operation: impl Into<String>) -> RequestSigning {
        let (name, policy) = (operation.into(), &mut self.policy);
        if is_method(&name) {
            &mut policy.protocol_methods_required_for
        } else {
            &mut policy.required_for
        }
        .push(name);
        self
    }

    /// Only logs a missing or failed signature on this tool or method, if another credential is valid.
    pub fn warn(mut self, operation: impl Into<String>) -> RequestSigning {
        let (name, policy) = (operation.into(), &mut self.policy);
        if is_method(&name) { &mut policy.protocol_methods_warn_for } else { &mut policy.warn_for }
            .push(name);
        self
    }

    /// Accepts no other credential in place of a signature that is [required](Self::require).
    pub fn strict(self) -> RequestSigning {
        RequestSigning { strict: true, ..self }
    }

    /// How many unexpired nonces one key may have on one node. The default is a million.
    pub fn nonces_per_key(self, nonces_per_key: usize) -> RequestSigning {
        RequestSigning { nonces_per_key, ..self }
    }

    /// Accepts a name that your proxy writes into `Host`, in place of the public URL's.
    pub fn proxy_host(mut self, name: impl Into<String>) -> RequestSigning {
        self.proxy_hosts.push(name.into());
        self
    }

    /// Checks the settings, and declares them among the capabilities.
    pub(in crate::server) fn start(
        self,
        registry: &mut Registry,
        store: &Store,
        public_url: Option<&str>,
    ) -> Result<Signatures> {
        let refuse = |why: &dyn std::fmt::Display| Error::config(format!("request signing: {why}"));
        let url = public_url.ok_or_else(|| {
            refuse(&"set `public_url`, since a signature covers the URL that its sender used")
        })?;
        let RequestSigning { keys, profile, mut policy, strict, nonces_per_key, proxy_hosts } =
            self;
        policy.validate().map_err(|why| refuse(&why))?;
        let named = || policy.required_for.iter().chain(&policy.warn_for);
        if let Some(name) = named().find(|name| types::tool(name).is_none()) {
            return Err(refuse(&format_args!("{name:?} is not an AdCP tool")));
        } else if profile == Profile::Webhook || nonces_per_key == 0 {
            return Err(refuse(&"it needs a request profile, and room for a nonce"));
        }
        // No caller may learn of the test controller from this list.
        let listed = |tool: &&types::ToolInfo| {
            tool.domain != "compliance"
                && (registry.offers(tool) || named().any(|name| name == tool.name))
        };
        let supported = TOOLS.iter().filter(listed).map(|tool| tool.name.to_owned()).collect();
        policy.supported_for = supported;
        policy.protocol_methods_supported_for =
            [&*policy.protocol_methods_required_for, &policy.protocol_methods_warn_for].concat();
        let mut declared: Value = json!(policy);
        (
            declared["supported"],
            declared[field!(GetAdcpCapabilitiesRequestSigning.covers_content_digest)],
        ) = (true.into(), json!(profile.coverage()));
        registry.declare(json!({ field!(GetAdcpCapabilitiesResponse.request_signing): declared }));

        let verifier =
            Verifier::new(profile, keys).nonces(StoredNonces::new(store.clone(), nonces_per_key));
        let verifier =
            proxy_hosts.iter().fold(verifier, |verifier, name| verifier.proxy_host(name));
        Ok(Signatures { verifier, policy, strict, url: url.to_owned() })
    }
}

impl std::fmt::Debug for RequestSigning {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RequestSigning")
            .field("profile", &self.profile)
            .field("policy", &self.policy)
            .finish_non_exhaustive()
    }
}

fn is_method(name: &str) -> bool {
    name.contains('/') || name.starts_with(|first: char| first.is_ascii_uppercase())
}

impl<P: Platform> Server<P> {
    /// Verifies signed requests, on every transport. It needs a [`public_url`](Self::public_url).
    pub fn request_signing(mut self, signing: RequestSigning) -> Self {
        self.settings.insert(signing);
        self
    }
}

/// The check that a running agent makes of each request.
pub(crate) struct Signatures {
    verifier: Verifier,
    policy: SigningPolicy,
    strict: bool,
    /// The agent's public URL.
    url: String,
}

impl Signatures {
    /// The newest release that allows the profile.
    pub fn newest_release(&self) -> Version {
        match self.verifier.profile() {
            Profile::V3_1(_) => Version::new(3, 1),
            _ => Version::current(),
        }
    }

    /// The URL that the sender used. Under a prefix, `/news` and `/news/` both arrive as `/`, and only the signature tells which.
    async fn target(&self, head: &Parts) -> String {
        let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
        if head.uri.path() == "/" && self.url.matches('/').count() > 2 && is_signed(&head.headers) {
            let bare = format!("{}{}", self.url, path.trim_start_matches('/'));
            if self.verifier.vouch(head.method.as_str(), &bare, &head.headers).await.is_ok() {
                return bare;
            }
        }
        format!("{}{path}", self.url)
    }

    /// Checks the signature over the headers, so that a long body is read only from a known agent.
    pub(in crate::server) async fn vouch(&self, head: &Parts) -> Result<(), Box<Rejection>> {
        let vouched = self
            .verifier
            .vouch(head.method.as_str(), &self.target(head).await, &head.headers)
            .await;
        vouched.map_err(|failure| self.refusal(failure))
    }

    /// The request's signer, if it has one. `caller` is whom another credential established.
    pub(in crate::server) async fn check(
        &self,
        head: &Parts,
        body: &[u8],
        caller: &Caller,
        limits: &Limits,
    ) -> Result<Option<Caller>, Box<Rejection>> {
        let url = self.target(head).await;
        let message =
            Message { method: head.method.as_str(), url: &url, headers: &head.headers, body };
        // No transport allows more than this, so what cannot be parsed here is never dispatched.
        let limits = Limits { depth: limits.depth + 16, items: limits.items.saturating_add(1024) };
        let doc = Doc::parse_with(body, &limits);
        let operation = match doc.as_ref().map(|doc| Operation::of_json_rpc(doc.root())) {
            Ok(Ok(operation)) => operation,
            Err(_) if !is_signed(&head.headers) => return Ok(None),
            // The signature is judged first, and its nonce is spent.
            _ if is_signed(&head.headers) => {
                let failure =
                    self.verifier.verify(&message).await.err().map(|error| error.failure());
                return Err(self.refusal(failure.unwrap_or(Failure::BodyMalformed)));
            }
            _ => return Err(self.refusal(Failure::BodyMalformed)),
        };
        let authenticated =
            !(caller.is_anonymous() || (self.strict && self.policy.requires(&operation)));
        match self.verifier.admit(&self.policy, &message, &operation, authenticated).await {
            Ok(None) => Ok(None),
            Ok(Some(signer)) if caller.is_anonymous() => {
                Ok(Some(Caller::new(signer.agent).with("key_id", signer.kid)))
            }
            Ok(Some(signer)) if caller.name() == signer.agent => {
                Ok(Some(caller.clone().with("key_id", signer.kid)))
            }
            Ok(Some(signer)) => {
                tracing::warn!(
                    caller = caller.name(),
                    signer = signer.agent,
                    "a request is signed with another caller's key"
                );
                Err(self.refusal(Failure::KeyUnknown))
            }
            Err(error) => Err(self.refusal(error.failure())),
        }
    }

    fn refusal(&self, failure: Failure) -> Box<Rejection> {
        let error = failure.under(self.verifier.profile());
        metrics::counter!("adcp_signatures_refused_total", "code" => error.code()).increment(1);
        let code = match failure {
            Failure::StoreUnavailable => {
                return Rejection::of(error.status(), -32027, &Error::internal(error));
            }
            Failure::Required => ErrorCode::AuthMissing,
            _ => ErrorCode::AuthInvalid,
        };
        let mut rejection = Rejection::of(error.status(), -32028, &Error::new(code, error.code()));
        rejection.header = Some((WWW_AUTHENTICATE, error.challenge()));
        rejection
    }
}
