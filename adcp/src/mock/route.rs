//! How a platform describes itself to the server: its tenants, routes and habits.

use std::fmt;

use serde_json::Value;

use super::answer::{Outcome, ensure, error};
use super::call::Call;
use super::js::Members;

/// A method and path such as `GET /v1/orders/{id}`, which is also its name in the traffic count,
/// and what answers it.
pub(super) type Route = (&'static str, fn(&mut Call) -> Outcome);

pub(super) struct Platform {
    /// The specialism's name.
    pub name: &'static str,
    /// JSON: `key`, `tenants`, and the catalogs that the routes read.
    pub fixture: &'static str,
    pub tenancy: Tenancy,
    pub dialect: Dialect,
    /// The kinds of record that the snapshot counts.
    pub counted: &'static [&'static str],
    /// A path and a kind of record. Below the path, a missing record is reported before any route
    /// is matched or counted.
    pub folders: &'static [(&'static str, &'static str)],
    /// Routes that need no credential and no tenant.
    pub open: &'static [Route],
    pub routes: &'static [Route],
}

pub(super) struct Tenancy {
    /// What a tenant is called, in `/_lookup/KIND` and in error codes.
    pub kind: &'static str,
    /// The member that holds a tenant's id.
    pub id: &'static str,
    /// The member, and lookup parameter, that holds its AdCP domain.
    pub domain: &'static str,
    pub named_by: NamedBy,
}

impl Tenancy {
    pub(super) const NETWORKS: Tenancy = Tenancy {
        kind: "network",
        id: "network_code",
        domain: "adcp_publisher",
        named_by: NamedBy::Header("X-Network-Code"),
    };

    pub(super) fn id_of<'a>(&self, tenant: &'a Value) -> &'a str {
        tenant.word(self.id)
    }
}

/// Where a request names its tenant.
pub(super) enum NamedBy {
    Header(&'static str),
    /// The segment after this prefix.
    Path(&'static str),
}

impl fmt::Display for NamedBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Header(name) => write!(f, "the {name} header"),
            Self::Path(prefix) => write!(f, "the path segment after {prefix}"),
        }
    }
}

/// The small ways in which the official platforms differ over bad input.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    /// The error code for a body that is not JSON.
    pub not_json: &'static str,
    /// Whether a body of white space counts as empty.
    pub trims: bool,
    /// Whether an internal error carries a `request_id`.
    pub request_ids: bool,
}

impl Dialect {
    pub(super) const PLAIN: Dialect =
        Dialect { not_json: "invalid_json", trims: false, request_ids: false };
    pub(super) const TRACED: Dialect = Dialect { request_ids: true, ..Dialect::PLAIN };

    /// Reads a request's body, which is an object or empty.
    pub(super) fn read(self, body: &[u8]) -> Outcome<Value> {
        let text = String::from_utf8_lossy(body);
        if text.is_empty() || (self.trims && text.trim().is_empty()) {
            return Ok(Value::Object(Default::default()));
        }
        let value: Value = serde_json::from_str(&text).map_err(|cause| {
            let marked = if text.starts_with('\u{feff}') { " (a byte order mark)" } else { "" };
            error(400, self.not_json, format!("The body is not JSON: {cause}{marked}."))
        })?;
        ensure(value.is_object(), "The body is JSON, but not an object.").map(|()| value)
    }
}

/// The first route that matches, with the path's segments, still encoded, for its `{…}` parts.
pub(super) fn find<'a>(
    routes: &[Route],
    method: &str,
    path: &'a str,
) -> Option<(Route, Vec<&'a str>)> {
    routes.iter().find_map(|route| {
        let pattern = route.0.strip_prefix(method)?.strip_prefix(' ')?;
        let (mut segments, mut ids) = (path.split('/'), Vec::new());
        for part in pattern.split('/') {
            match segments.next()? {
                segment if part.starts_with('{') && !segment.is_empty() => ids.push(segment),
                segment if segment == part => {}
                _ => return None,
            }
        }
        segments.next().is_none().then_some((*route, ids))
    })
}

/// The segment that follows `prefix` in `path`.
pub(super) fn segment_after<'a>(path: &'a str, prefix: &str) -> Option<&'a str> {
    path.strip_prefix(prefix)?.split('/').next().filter(|segment| !segment.is_empty())
}
