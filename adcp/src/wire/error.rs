//! The one error type, for sellers and buyers.

use std::fmt;

use bytes::Bytes;
use serde_json::{Map, Value, json};

use super::Issue;
use crate::types::json::pointer_key;
use crate::types::{ErrorCode, ErrorInfo, ReadError, Recovery, Wire};

/// A result whose error is an AdCP [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An AdCP error: a code, a message for the buyer and what the buyer can do about it.
///
/// Its [cause](Error::cause) goes to the log and never on the wire.
#[derive(Clone, PartialEq)]
pub struct Error(Box<Inner>);

/// The error that a cause came from. Errors are compared by the cause's text, so any two of these are equal.
#[derive(Clone)]
struct Source(Option<std::sync::Arc<dyn std::error::Error + Send + Sync>>);

impl PartialEq for Source {
    fn eq(&self, _: &Source) -> bool {
        true
    }
}

#[derive(Clone, PartialEq)]
struct Inner {
    code: ErrorCode,
    message: String,
    recovery: Option<Recovery>,
    field: Option<String>,
    suggestion: Option<String>,
    retry_after: Option<u32>,
    issues: Vec<Issue>,
    details: Option<Value>,
    /// Members of a received error that this release does not know.
    extra: Map<String, Value>,
    cause: Option<String>,
    source: Source,
    /// The status of an upstream's refusal, and its body as JSON and as it came.
    upstream: Option<(u16, Value, Bytes)>,
    unwritten: bool,
}

impl Error {
    /// An error with a standard code, or any other as a string. The buyer reads `message`.
    pub fn new(code: impl Into<ErrorCode>, message: impl Into<String>) -> Error {
        Error(Box::new(Inner {
            code: code.into(),
            message: message.into(),
            recovery: None,
            field: None,
            suggestion: None,
            retry_after: None,
            issues: Vec::new(),
            details: None,
            extra: Map::new(),
            cause: None,
            source: Source(None),
            upstream: None,
            unwritten: false,
        }))
    }

    /// An unexpected failure. The buyer gets `SERVICE_UNAVAILABLE` and none of `cause`.
    pub fn internal(cause: impl fmt::Display) -> Error {
        Error::new(ErrorCode::ServiceUnavailable, "the agent could not complete the request")
            .cause(cause)
    }

    /// A mistake in how this program is set up. The buyer gets `CONFIGURATION_ERROR` and none of `cause`.
    pub fn config(cause: impl fmt::Display) -> Error {
        Error::new(ErrorCode::ConfigurationError, "the agent's configuration is wrong").cause(cause)
    }

    /// `INVALID_REQUEST`, for the member at the JSON pointer `pointer`.
    pub fn invalid(pointer: impl Into<String>, message: impl Into<String>) -> Error {
        Error::new(ErrorCode::InvalidRequest, message).at(pointer)
    }

    /// `ACCOUNT_NOT_FOUND`: the one answer for an unknown account and for another caller's.
    pub fn account_not_found() -> Error {
        Error::new(ErrorCode::AccountNotFound, "no such account").at("/account")
    }

    /// Names the member at fault by its JSON pointer, such as `/packages/0/budget`.
    pub fn at(self, pointer: impl Into<String>) -> Error {
        let issue = Issue {
            pointer: pointer.into(),
            message: self.0.message.clone(),
            keyword: "value".to_owned(),
        };
        self.issues(vec![issue])
    }

    /// Names the member at fault as a path, such as `packages[0].budget`.
    pub fn field(mut self, field: impl Into<String>) -> Error {
        self.0.field = Some(field.into());
        self
    }

    /// Lists every member at fault. The first becomes the error's field.
    pub fn issues(mut self, issues: Vec<Issue>) -> Error {
        self.0.field =
            issues.first().map(|issue| path_of(&issue.pointer)).filter(|path| !path.is_empty());
        self.0.issues = issues;
        self
    }

    /// Overrides the recovery that the spec gives this code.
    pub fn recovery(mut self, recovery: Recovery) -> Error {
        self.0.recovery = Some(recovery);
        self
    }

    /// Tells the buyer how many seconds to wait. The spec allows 1 to 3600.
    pub fn retry_after(mut self, seconds: u32) -> Error {
        self.0.retry_after = Some(seconds.clamp(1, 3600));
        self
    }

    /// Tells the buyer what to try.
    pub fn suggestion(mut self, suggestion: impl Into<String>) -> Error {
        self.0.suggestion = Some(suggestion.into());
        self
    }

    /// Adds data for the buyer's program. What is not an object goes under the key `value`.
    pub fn details(mut self, details: impl Into<Value>) -> Error {
        let details = details.into();
        self.0.details =
            Some(if details.is_object() { details } else { json!({ "value": details }) });
        self
    }

    /// Keeps the reason for the log. It never goes on the wire.
    pub fn cause(mut self, cause: impl fmt::Display) -> Error {
        self.0.cause = Some(cause.to_string());
        self
    }

    /// Like [`cause`](Error::cause), and keeps `source` itself for [`std::error::Error::source`].
    pub fn caused_by(self, source: impl std::error::Error + Send + Sync + 'static) -> Error {
        let mut error = self.cause(&source);
        error.0.source = Source(Some(std::sync::Arc::new(source)));
        error
    }

    /// Keeps an upstream's refusal for the adapter to inspect.
    #[cfg(feature = "server")]
    pub(crate) fn upstream(mut self, status: u16, body: Bytes) -> Error {
        self.0.upstream = Some((status, serde_json::from_slice(&body).unwrap_or_default(), body));
        self
    }

    /// Says that the upstream call that failed changed nothing, where the SDK could not tell: a vendor's
    /// client was refused or never connected, or a SOAP fault came with the status 500.
    pub fn wrote_nothing(mut self) -> Error {
        self.0.unwritten = true;
        self
    }

    pub(crate) fn is_unwritten(&self) -> bool {
        self.0.unwritten
    }

    /// Whether a later attempt may do better. A configuration can be mended, so its error counts too.
    pub(crate) fn may_pass(&self) -> bool {
        self.is_transient() || self.0.code == ErrorCode::ConfigurationError
    }

    /// Whether this is a refusal that the adapter or the SDK wrote itself, and not a failure that was passed on.
    pub(crate) fn is_deliberate(&self) -> bool {
        self.0.cause.is_none() && !self.is_transient()
    }

    /// The code.
    pub fn code(&self) -> &ErrorCode {
        &self.0.code
    }

    /// The message for the buyer.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The stated recovery, else the spec's for this code, else transient.
    pub fn recovery_kind(&self) -> Recovery {
        self.0.recovery.clone().or_else(|| self.0.code.recovery()).unwrap_or(Recovery::Transient)
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        self.recovery_kind() == Recovery::Transient
    }

    /// The path of the member at fault.
    pub fn field_path(&self) -> Option<&str> {
        self.0.field.as_deref()
    }

    /// Every member at fault.
    pub fn issue_list(&self) -> &[Issue] {
        &self.0.issues
    }

    /// How long to wait before a retry.
    pub fn retry_delay(&self) -> Option<std::time::Duration> {
        self.0.retry_after.map(|seconds| std::time::Duration::from_secs(seconds.into()))
    }

    /// What the buyer might try.
    pub fn suggestion_text(&self) -> Option<&str> {
        self.0.suggestion.as_deref()
    }

    /// The data for the buyer's program.
    pub fn detail_data(&self) -> Option<&Value> {
        self.0.details.as_ref()
    }

    /// The reason that is kept off the wire.
    pub fn cause_text(&self) -> Option<&str> {
        self.0.cause.as_deref()
    }

    /// What staff are told: the reason that is kept off the wire, or else the message.
    #[cfg(any(feature = "server", feature = "storyboard"))]
    pub(crate) fn for_staff(&self) -> &str {
        self.cause_text().unwrap_or(self.message())
    }

    #[cfg(all(feature = "server", feature = "media-buy"))]
    pub(crate) fn media_buy_not_found() -> Error {
        Error::new(ErrorCode::MediaBuyNotFound, "no such media buy")
    }

    /// The HTTP status, if this error is an upstream's refusal.
    pub fn upstream_status(&self) -> Option<u16> {
        self.0.upstream.as_ref().map(|(status, ..)| *status)
    }

    /// The JSON body of an upstream's refusal, which is `null` for another type. It never goes on the wire.
    pub fn upstream_body(&self) -> Option<&Value> {
        self.0.upstream.as_ref().map(|(_, body, _)| body)
    }

    /// The body of an upstream's refusal as it came, such as a SOAP fault. It never goes on the wire.
    pub fn upstream_bytes(&self) -> Option<&[u8]> {
        self.0.upstream.as_ref().map(|(.., body)| &body[..])
    }

    /// The `adcp_error` object.
    pub fn to_value(&self) -> Value {
        let error = &*self.0;
        let mut object = Map::new();
        object.insert("code".into(), error.code.as_str().into());
        object.insert("message".into(), error.message.as_str().into());
        object.insert("recovery".into(), self.recovery_kind().as_str().into());
        let optional = [
            ("field", error.field.as_deref().map(Value::from)),
            ("suggestion", error.suggestion.as_deref().map(Value::from)),
            (field!(ErrorInfo.retry_after), error.retry_after.map(Value::from)),
            ("issues", (!error.issues.is_empty()).then(|| json!(error.issues))),
            ("details", error.details.clone()),
        ];
        object
            .extend(optional.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
        object.extend(error.extra.clone());
        Value::Object(object)
    }

    /// Reads an `adcp_error` object. Without a code it is none.
    pub fn from_value(value: &Value) -> Option<Error> {
        let code = value.get("code")?.as_str().filter(|code| !code.is_empty())?;
        let mut error = Error::new(code, "");
        for (key, member) in value.as_object()? {
            let text = member.as_str();
            match key.as_str() {
                "code" => {}
                "message" => error.0.message = text.unwrap_or_default().to_owned(),
                "recovery" => error.0.recovery = text.map(Recovery::from),
                "field" => error.0.field = text.map(str::to_owned),
                "suggestion" => error.0.suggestion = text.map(str::to_owned),
                "retry_after" => {
                    error.0.retry_after =
                        member.as_f64().map(|s| s.ceil().clamp(1.0, 3600.0) as u32)
                }
                "issues" => {
                    error.0.issues = serde_json::from_value(member.clone()).unwrap_or_default()
                }
                "details" => error.0.details = Some(member.clone()),
                _ => drop(error.0.extra.insert(key.clone(), member.clone())),
            }
        }
        Some(error)
    }
}

/// `/packages/0/budget` as `packages[0].budget`.
fn path_of(pointer: &str) -> String {
    let mut path = String::new();
    for segment in pointer.split('/').skip(1) {
        if !segment.is_empty() && segment.bytes().all(|byte| byte.is_ascii_digit()) {
            path.extend(["[", segment, "]"]);
        } else {
            path.extend([if path.is_empty() { "" } else { "." }, &pointer_key(segment)]);
        }
    }
    path
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.0.code.as_str(), self.0.message)?;
        if let Some(field) = &self.0.field {
            write!(f, " (at {field})")?;
        }
        self.0.cause.iter().try_for_each(|cause| write!(f, ": {cause}"))
    }
}

/// The same as `Display`, because `main` prints a returned error with `Debug`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.0.as_deref().map(|source| source as _)
    }
}

/// For the `errors` of one item in an answer. The cause goes to the log.
impl From<Error> for ErrorInfo {
    fn from(error: Error) -> ErrorInfo {
        if let Some(cause) = error.cause_text() {
            tracing::warn!(code = error.code().as_str(), cause, "one item of a request failed");
        }
        let plain = |_| ErrorInfo::new(error.code().clone(), error.message());
        Wire::from_value(&error.to_value()).unwrap_or_else(plain)
    }
}

macro_rules! internal_from {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(source: $source) -> Error {
                Error::internal("").caused_by(source)
            }
        }
    )*};
}

internal_from!(std::io::Error, serde_json::Error, ReadError);

impl From<Box<dyn std::error::Error + Send + Sync>> for Error {
    fn from(source: Box<dyn std::error::Error + Send + Sync>) -> Error {
        let mut error = Error::internal(&source);
        error.0.source = Source(Some(source.into()));
        error
    }
}

impl From<crate::mode::UnknownMode> for Error {
    fn from(source: crate::mode::UnknownMode) -> Error {
        Error::config(source)
    }
}
