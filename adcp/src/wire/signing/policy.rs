//! Which requests a seller wants signed, and how a signature combines with other credentials.

use serde::{Deserialize, Serialize};

use super::{Failure, KeyError, Message, Operation, SignatureError, Verified, Verifier, is_signed};

/// The lists of a `request_signing` capability block, from which it can be deserialised.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SigningPolicy {
    /// Operations whose signatures are verified.
    pub supported_for: Vec<String>,
    /// Operations for which a missing or failed signature is only logged, given another credential.
    pub warn_for: Vec<String>,
    /// Operations that need a signature or another valid credential.
    pub required_for: Vec<String>,
    /// As `supported_for`, for JSON-RPC methods such as `tasks/cancel`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub protocol_methods_supported_for: Vec<String>,
    /// As `warn_for`, for JSON-RPC methods.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub protocol_methods_warn_for: Vec<String>,
    /// As `required_for`, for JSON-RPC methods.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub protocol_methods_required_for: Vec<String>,
}

impl SigningPolicy {
    /// Whether any list names the operation, so that a buyer with a key should sign it.
    pub fn mentions(&self, operation: &Operation<'_>) -> bool {
        names(&self.supported_for, &self.protocol_methods_supported_for, operation)
            || self.warns(operation)
            || self.requires(operation)
    }

    /// Whether the operation is in a `required_for` list.
    pub fn requires(&self, operation: &Operation<'_>) -> bool {
        names(&self.required_for, &self.protocol_methods_required_for, operation)
    }

    fn warns(&self, operation: &Operation<'_>) -> bool {
        names(&self.warn_for, &self.protocol_methods_warn_for, operation)
    }

    /// Checks that the `protocol_methods_*` lists hold only JSON-RPC method names, and that nothing
    /// is both required and warned of.
    pub fn validate(&self) -> Result<(), KeyError> {
        let (warned, required) =
            (&self.protocol_methods_warn_for, &self.protocol_methods_required_for);
        let mut methods = self.protocol_methods_supported_for.iter().chain(warned).chain(required);
        if let Some(name) = methods.find(|name| !is_method(name)) {
            return Err(KeyError::new(format!(
                "{name:?} is not a protocol method such as `tasks/cancel` or `CancelTask`"
            )));
        }
        let both = self.warn_for.iter().find(|name| self.required_for.contains(name));
        match both.or_else(|| warned.iter().find(|name| required.contains(name))) {
            Some(name) => Err(KeyError::new(format!("{name:?} is both required and warned of"))),
            None => Ok(()),
        }
    }
}

fn names(operations: &[String], methods: &[String], operation: &Operation<'_>) -> bool {
    operations.iter().any(|name| Some(&**name) == operation.name)
        || methods.iter().any(|method| Some(&**method) == operation.method)
}

fn is_method(name: &str) -> bool {
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    name.len() <= 256
        && name != "tools/call"
        && name.split('/').all(is_word)
        && name.contains('/') == name.starts_with(|c: char| c.is_ascii_lowercase())
}

impl Verifier {
    /// Decides whether a request may go on, and gives its signer if it has a valid one.
    ///
    /// `operation` comes from the message's body, parsed as a [`Doc`](adcp_types::json::Doc), which
    /// refuses repeated keys. `authenticated` says whether another credential, such as an API key,
    /// was valid. A bad signature is refused even then, unless the policy only warns.
    pub async fn admit(
        &self,
        policy: &SigningPolicy,
        message: &Message<'_>,
        operation: &Operation<'_>,
        authenticated: bool,
    ) -> Result<Option<Verified>, SignatureError> {
        let failure = match self.signer(message).await {
            Ok(verified) => return Ok(Some(verified)),
            Err(failure) => failure,
        };
        let signed = is_signed(message.headers);
        let required = policy.requires(operation);
        let warned = policy.warns(operation) && !required;
        let tolerated = match failure {
            _ if operation.registers_credentials() => false,
            Failure::HeaderMalformed | Failure::StoreUnavailable => false,
            _ if signed => warned && authenticated,
            _ => authenticated || !(required || warned),
        };
        let error = failure.under(self.profile);
        if !tolerated {
            return Err(error);
        }
        if warned {
            tracing::warn!(operation = operation.name.or(operation.method), %error, "served with no valid signature");
        }
        Ok(None)
    }
}
