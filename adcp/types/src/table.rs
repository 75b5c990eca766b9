//! The tools of the protocol.

use crate::Wire;

/// Joins a tool's request, its answer and its facts. [`tools`] has one implementer for each tool.
pub trait Tool: 'static {
    /// What a caller sends.
    type Request: Wire + Clone + std::fmt::Debug + Send + Sync;
    /// Any answer, whether a success, an error or a submitted task.
    type Response: Wire + Clone + std::fmt::Debug + Send + Sync;
    /// What a completed call carries: the success arm if there is just one, else the response.
    type Output: Wire + Clone + std::fmt::Debug + Send + Sync;
    /// The tool's row in [`TOOLS`].
    const INFO: &'static ToolInfo;
}

/// A tool that may answer `submitted` and finish later.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be deferred",
    label = "the protocol gives this tool no `submitted` answer"
)]
pub trait Deferrable: Tool {}

/// What the manifest and the schemas say of a tool.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolInfo {
    /// Its place in [`TOOLS`].
    pub index: usize,
    /// Its name on the wire, such as `create_media_buy`.
    pub name: &'static str,
    /// Its domain, such as `media-buy`.
    pub domain: &'static str,
    /// One line on what it does.
    pub summary: &'static str,
    /// Each top-level field of its request, with one line on what it means.
    pub inputs: &'static [(&'static str, &'static str)],
    /// The path of its request's schema.
    pub request_schema: &'static str,
    /// The path of its response's schema.
    pub response_schema: &'static str,
    /// The paths of the schemas of its interim answers.
    pub async_schemas: &'static [&'static str],
    /// Whether a call may change something.
    pub mutating: bool,
    /// Whether a request carries an `idempotency_key`.
    pub idempotency: Idempotency,
    /// Whether a request names an `account`.
    pub account: AccountField,
    /// Whether it may answer `submitted`.
    pub deferrable: bool,
    /// Whether its output has a `sandbox` member.
    pub has_sandbox_flag: bool,
    /// The release that deprecated it.
    pub deprecated_in: Option<&'static str>,
}

/// Whether a tool's requests carry an `idempotency_key`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Idempotency {
    /// Every request has one.
    Required,
    /// A request may have one, and then it counts.
    Optional,
    /// A key means nothing to this tool.
    None,
}

/// Whether a tool's requests name an `account`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccountField {
    /// Every request does.
    Required,
    /// A request may.
    Optional,
    /// The request has no such member.
    Absent,
}

/// The tool with this name.
pub fn tool(name: &str) -> Option<&'static ToolInfo> {
    TOOLS.binary_search_by_key(&name, |tool| tool.name).ok().map(|index| &TOOLS[index])
}

include!(concat!(env!("OUT_DIR"), "/tools.rs"));
