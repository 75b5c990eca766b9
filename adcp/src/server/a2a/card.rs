//! The agent card: one document that clients of A2A 1.0 and of 0.3 can both read.

use std::sync::Arc;

use axum::extract::OriginalUri;
use axum::response::Response;
use http::header::{ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL, HOST};
use http::request::Parts;
use http::uri::Authority;
use http::{HeaderValue, StatusCode};
use serde_json::{Value, json};

use crate::mode::Mode;
use crate::server::Engine;
use crate::server::rejection::{Rejection, json_response};
use crate::types::{ToolInfo, Wire};
use crate::wire::a2a::PROFILE;

/// The card, with the skills that this caller may see.
pub(super) async fn card(engine: Arc<Engine>, mut request: Parts) -> Response {
    // Any page may read the public card, and none another.
    if !engine.trusts_origin(&request) {
        let host = request.headers.remove(HOST).map(|own| (HOST, own));
        request.headers = host.into_iter().collect();
    }
    let caller = match engine.identify(&request).await {
        Ok(caller) => caller,
        Err(rejection) => return rejection.respond(None),
    };
    let Some(base) = engine.public_url.clone().or_else(|| base_as_asked(&request)) else {
        return Rejection::new(StatusCode::BAD_REQUEST, -32600, "the request needs a `Host`")
            .respond(None);
    };
    let tester = engine.home_mode(&caller).await.is_some_and(Mode::is_test);
    let card = document(&engine.name, &(base + super::PATH), engine.tools(tester));
    let mut response = json_response(card.to_vec());
    // It depends on the caller, so no cache may show it to another.
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("private, no-store"));
    response.headers_mut().insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
    response
}

/// The base URL by which this request came, with any prefix that the router is mounted under.
fn base_as_asked(request: &Parts) -> Option<String> {
    let header = |name| request.headers.get(name)?.to_str().ok();
    let host = header(HOST.as_str()).or(request.uri.authority().map(Authority::as_str))?;
    let host: Authority = host.parse().ok().filter(|_| !host.contains('@'))?;
    let scheme = if header("x-forwarded-proto") == Some("https") { "https" } else { "http" };
    let whole = request.extensions.get::<OriginalUri>().map(|original| original.path());
    let prefix = whole.and_then(|whole| whole.strip_suffix(request.uri.path())).unwrap_or_default();
    Some(format!("{scheme}://{host}{prefix}"))
}

fn document(name: &str, endpoint: &str, tools: impl Iterator<Item = &'static ToolInfo>) -> Value {
    let interface = |version| json!({ "url": endpoint, "protocolBinding": "JSONRPC", "protocolVersion": version });
    let skill = |tool: &ToolInfo| json!({ "id": tool.name, "name": tool.name, "description": tool.summary, "tags": ["adcp", tool.domain] });
    json!({
        "name": name,
        "description": "An Ad Context Protocol agent",
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": [interface("1.0"), interface("0.3")],
        "capabilities": {
            "streaming": false,
            "pushNotifications": false,
            // Requiring it would turn away the official clients, which do not activate it.
            "extensions": [{ "uri": PROFILE, "description": "AdCP tasks as structured input", "required": false }],
        },
        "securitySchemes": {
            "bearer": { "httpAuthSecurityScheme": { "scheme": "bearer" }, "type": "http", "scheme": "bearer" },
        },
        "securityRequirements": [{ "schemes": { "bearer": { "list": [] } } }],
        "defaultInputModes": ["application/json"],
        "defaultOutputModes": ["application/json"],
        "skills": tools.map(skill).collect::<Value>(),
        // The same in the words of 0.3.
        "url": endpoint,
        "protocolVersion": "0.3.0",
        "preferredTransport": "JSONRPC",
        "security": [{ "bearer": [] }],
    })
}
