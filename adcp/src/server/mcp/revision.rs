//! The revisions of MCP, and how they differ for a server with no sessions.

use http::{HeaderMap, StatusCode};
use serde_json::json;

use crate::server::rejection::Rejection;
use crate::types::json::Node;

/// Newest first.
pub(super) const SUPPORTED: [&str; 5] =
    ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

const HEADER: &str = "mcp-protocol-version";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Revision {
    /// The oldest, whose clients read a result's text alone.
    Textual,
    /// One of the others that begin with `initialize`. A request that states none is taken as one.
    Handshake,
    /// One in which each request states its own revision.
    PerRequest,
}

/// The revision to answer `initialize` with.
pub(super) fn agree(asked: Option<&str>) -> &'static str {
    SUPPORTED[1..].iter().find(|known| Some(**known) == asked).unwrap_or(&SUPPORTED[1])
}

/// Whether a request may be of a revision before 2025-06-18, which removed batches and added the header.
pub(super) fn has_batches(headers: &HeaderMap) -> bool {
    header(headers, HEADER).is_none_or(|stated| SUPPORTED[3..].contains(&stated))
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

impl Revision {
    pub fn of_headers(headers: &HeaderMap) -> Revision {
        if header(headers, HEADER) == Some(SUPPORTED[0]) {
            Revision::PerRequest
        } else {
            Revision::Handshake
        }
    }

    /// A request's revision. Headers that a proxy may have routed on must agree with the body.
    pub fn of(
        headers: &HeaderMap,
        method: &str,
        params: Option<Node<'_>>,
    ) -> Result<Revision, Box<Rejection>> {
        let in_body = params.and_then(|params| {
            params.get("_meta")?.get("io.modelcontextprotocol/protocolVersion")?.as_str()
        });
        let name = params.and_then(|params| params.get("name")?.as_str());
        for (field, stated) in [(HEADER, in_body), ("mcp-method", Some(method)), ("mcp-name", name)]
        {
            if stated
                .is_some_and(|stated| header(headers, field).is_some_and(|sent| sent != stated))
            {
                return Err(Rejection::new(
                    StatusCode::BAD_REQUEST,
                    -32020,
                    format!("the header {field} disagrees with the body"),
                ));
            }
        }
        match in_body.or_else(|| header(headers, HEADER)).filter(|_| method != "initialize") {
            Some(asked) if !SUPPORTED.contains(&asked) => {
                let mut rejection = Rejection::new(
                    StatusCode::BAD_REQUEST,
                    -32022,
                    "unsupported MCP protocol version",
                );
                rejection.data = Some(json!({ "supported": SUPPORTED, "requested": asked }));
                Err(rejection)
            }
            Some(asked) if asked == SUPPORTED[0] => Ok(Revision::PerRequest),
            Some("2024-11-05") => Ok(Revision::Textual),
            _ => Ok(Revision::Handshake),
        }
    }

    /// What begins a tool's result.
    pub fn result_members(self) -> &'static str {
        match self {
            Revision::Textual | Revision::Handshake => "",
            Revision::PerRequest => "\"resultType\":\"complete\",",
        }
    }

    /// What begins a listing. It depends on the caller, so no shared cache may keep it.
    pub fn list_members(self) -> &'static str {
        match self {
            Revision::Textual | Revision::Handshake => "",
            Revision::PerRequest => {
                "\"resultType\":\"complete\",\"ttlMs\":0,\"cacheScope\":\"private\","
            }
        }
    }

    pub fn unknown_method_status(self) -> StatusCode {
        match self {
            Revision::Textual | Revision::Handshake => StatusCode::OK,
            Revision::PerRequest => StatusCode::NOT_FOUND,
        }
    }
}
