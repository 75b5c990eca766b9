//! The names that both ends of an A2A call use.

/// The extension that identifies AdCP's profile of A2A 1.0.
pub(crate) const PROFILE: &str = "https://adcontextprotocol.org/extensions/adcp/v3";

/// The header that carries the A2A version of a request.
pub(crate) const VERSION_HEADER: &str = "a2a-version";

/// The header that activates extensions.
pub(crate) const EXTENSIONS_HEADER: &str = "a2a-extensions";

/// Where an agent card is published: the current path, then the older one.
pub(crate) const CARD_PATHS: [&str; 2] =
    ["/.well-known/agent-card.json", "/.well-known/agent.json"];

/// A version of A2A. The two differ in method names and in how enumerations are spelt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// A2A 1.0.
    V1,
    /// A2A 0.3.
    V03,
}

impl Dialect {
    /// The dialect of a version such as `1.0` or `0.3.0`.
    pub(crate) fn of_version(version: &str) -> Option<Dialect> {
        let mut parts = version.trim().split('.');
        match (parts.next()?, parts.next()) {
            ("1", _) => Some(Dialect::V1),
            ("0", Some("2" | "3")) => Some(Dialect::V03),
            _ => None,
        }
    }

    /// The method that invokes a skill.
    pub(crate) const fn send(self) -> &'static str {
        match self {
            Dialect::V1 => "SendMessage",
            Dialect::V03 => "message/send",
        }
    }

    /// The method that reads one of A2A's own tasks.
    pub(crate) const fn get(self) -> &'static str {
        match self {
            Dialect::V1 => "GetTask",
            Dialect::V03 => "tasks/get",
        }
    }
}
