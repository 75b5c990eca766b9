//! MCP over streamable HTTP.

use adcp_types::json::{Doc, Node, write_str};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use url::Url;

use super::rpc::SESSION_HEADER;
use super::{
    Client, ToolListing,
    answer::{
        Answer, Found, copy, envelope_error, is_bare_error, is_object, misconfigured,
        payload_error, quote, unusable,
    },
    rpc::Exchange,
    send::shown,
};
use crate::Result;
use crate::wire::members::{items, text};

/// The newest revision that opens with `initialize`. A server may answer with an older one.
const WITH_HANDSHAKE: &str = "2025-11-25";

/// The revision that has no handshake: each request describes its client.
const SELF_DESCRIBED: &str = "2026-07-28";

const CLIENT_INFO: &str =
    concat!(r#"{"name":"adcp-rust","version":""#, env!("CARGO_PKG_VERSION"), r#""}"#);

const VERSION_HEADER: &str = "mcp-protocol-version";
/// The spec's limit on a text item that is read as JSON.
const MAX_TEXT: usize = 1 << 20;

const MAX_TOOL_PAGES: usize = 100;

/// An MCP endpoint, and what its handshake settled.
pub(super) struct Session {
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    self_described: bool,
}

impl Session {
    /// An endpoint that is called with no handshake.
    pub(super) fn bare(url: Url) -> Session {
        Session { url, headers: HeaderMap::new(), self_described: false }
    }

    /// Opens a session at `url`, or returns what the server said instead.
    pub(super) async fn open(client: &Client, url: &Url) -> Result<Result<Session, Answer>> {
        if client.settings.newest_mcp_first
            && let Ok(Some(session)) = Session::without_handshake(client, url).await
        {
            return Ok(Ok(session));
        }
        let hello = format!(
            r#"{{"protocolVersion":"{WITH_HANDSHAKE}","capabilities":{{}},"clientInfo":{CLIENT_INFO}}}"#
        );
        let write = |out: &mut Vec<u8>| out.extend_from_slice(hello.as_bytes());
        let exchange = client.rpc(url, HeaderMap::new(), "initialize", write).await?;
        let mut revision = None;
        let answer = Answer::new(exchange, |result| {
            revision = text(result, "protocolVersion").and_then(|v| HeaderValue::from_str(v).ok());
            Found::default()
        });
        let mut session = Session::bare(answer.exchange.url.clone());
        if let Some(revision) = revision {
            session.headers.insert(VERSION_HEADER, revision);
            if let Some(id) = answer.exchange.headers.get(SESSION_HEADER) {
                session.headers.insert(SESSION_HEADER, id.clone());
            }
            let ready = br#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
            client
                .post(&session.url, session.headers.clone(), Bytes::from_static(ready), 0)
                .await?;
            return Ok(Ok(session));
        }
        if matches!(answer.rpc_code, Some(-32022 | -32020 | -32602..=-32600)) {
            return Ok(Session::without_handshake(client, &session.url).await?.ok_or(answer));
        }
        Ok(Err(answer))
    }

    /// A session of the revision that has no handshake, if the server speaks it.
    async fn without_handshake(client: &Client, url: &Url) -> Result<Option<Session>> {
        let mut session = Session { self_described: true, ..Session::bare(url.clone()) };
        session.headers.insert(VERSION_HEADER, HeaderValue::from_static(SELF_DESCRIBED));
        let probe = session.request(client, "server/discover", None, |_| {}).await?;
        let mut is_listed = false;
        let answer = Answer::new(probe, |result| {
            is_listed =
                items(result, "supportedVersions").any(|own| own.as_str() == Some(SELF_DESCRIBED));
            Found::default()
        });
        // Once a server has refused the handshake, any answer will do.
        let is_spoken = is_listed || !answer.found.failed && !client.settings.newest_mcp_first;
        Ok(is_spoken.then_some(Session { url: answer.exchange.url, ..session }))
    }

    /// Whether the server refused a request because it no longer knows this session.
    pub(super) fn was_lost(&self, exchange: &Exchange) -> bool {
        let names_session = || {
            String::from_utf8_lossy(&exchange.body)
                .to_lowercase()
                .replace('-', " ")
                .contains("session id")
        };
        self.headers.contains_key(SESSION_HEADER)
            && (exchange.status == StatusCode::NOT_FOUND
                || exchange.status == StatusCode::BAD_REQUEST && names_session())
    }

    pub(super) async fn close(&self, client: &Client) -> Result<()> {
        if self.headers.contains_key(SESSION_HEADER) {
            client.send(Method::DELETE, &self.url, self.headers.clone(), Bytes::new()).await?;
        }
        Ok(())
    }

    /// Calls `method`. The closure writes the members of its `params`.
    async fn request(
        &self,
        client: &Client,
        method: &'static str,
        name: Option<&str>,
        members: impl FnOnce(&mut Vec<u8>),
    ) -> Result<Exchange> {
        let mut headers = self.headers.clone();
        if self.self_described {
            headers.insert("mcp-method", HeaderValue::from_static(method));
            if let Some(name) = name {
                let bad = |_| misconfigured(format!("{name:?} is not a tool name"));
                headers.insert("mcp-name", HeaderValue::from_str(name).map_err(bad)?);
            }
        }
        let params = |out: &mut Vec<u8>| {
            out.push(b'{');
            members(out);
            if self.self_described {
                let comma = if out.ends_with(b"{") { "" } else { "," };
                let key = "io.modelcontextprotocol";
                let meta = format!(
                    r#"{comma}"_meta":{{"{key}/protocolVersion":"{SELF_DESCRIBED}","{key}/clientInfo":{CLIENT_INFO},"{key}/clientCapabilities":{{}}}}"#
                );
                out.extend_from_slice(meta.as_bytes());
            }
            out.push(b'}');
        };
        client.rpc(&self.url, headers, method, params).await
    }

    pub(super) async fn call(&self, client: &Client, tool: &str, input: &[u8]) -> Result<Answer> {
        let members = |out: &mut Vec<u8>| {
            out.extend_from_slice(br#""name":"#);
            write_str(out, tool);
            out.extend_from_slice(br#","arguments":"#);
            out.extend_from_slice(input);
        };
        Ok(Answer::new(self.request(client, "tools/call", Some(tool), members).await?, extract))
    }

    /// Lists every page of tools, or returns the answer that refused one.
    pub(super) async fn tools(&self, client: &Client) -> Result<Result<Vec<ToolListing>, Answer>> {
        let (mut tools, mut cursor) = (Vec::new(), None::<String>);
        for _ in 0..MAX_TOOL_PAGES {
            let members = |out: &mut Vec<u8>| {
                if let Some(cursor) = &cursor {
                    out.extend_from_slice(br#""cursor":"#);
                    write_str(out, cursor);
                }
            };
            let exchange = self.request(client, "tools/list", None, members).await?;
            let answer = Answer::new(exchange, |result| {
                tools.extend(items(result, "tools").filter_map(|t| ToolListing::read(t, "name")));
                cursor = text(result, "nextCursor").filter(|c| !c.is_empty()).map(str::to_owned);
                Found::default()
            });
            if answer.found.failed {
                return Ok(Err(answer));
            }
            if cursor.is_none() {
                return Ok(Ok(tools));
            }
        }
        Err(unusable(format!("{} lists over {MAX_TOOL_PAGES} pages of tools", shown(&self.url))))
    }
}

/// Reads a tool result: `structuredContent`, else the first text item that is a JSON object.
fn extract(result: Node<'_>) -> Found {
    let failed = result.get("isError").and_then(|flag| flag.as_bool()) == Some(true);
    let mut found = Found { failed, ..Found::default() };
    let mut fallback = None;
    let mut unflagged = false;
    // Takes one candidate, and says whether the search is over.
    let mut take = |data: Node<'_>| {
        if !failed && is_bare_error(data) {
            unflagged = true;
            return false;
        }
        found.data.get_or_insert_with(|| copy(data));
        if failed {
            found.error = envelope_error(data);
            fallback = fallback.take().or_else(|| payload_error(data));
        }
        !failed || found.error.is_some()
    };
    let texts = || {
        let typed = items(result, "content").filter(|item| text(*item, "type") == Some("text"));
        typed.filter_map(|item| text(item, "text"))
    };
    let structured = result.get("structuredContent").filter(|data| is_object(*data));
    let wrapped = structured.filter(|data| data.len() == 1).and_then(|data| text(data, "result"));
    if wrapped.is_some_and(|own| !failed && own.trim_start().starts_with('{')) {
        return Found::malformed(
            "its JSON is a string inside `result`, where AdCP needs the object",
        );
    }
    if !structured.is_some_and(|data| take(data) || !failed) {
        for item in texts().filter(|item| item.len() <= MAX_TEXT) {
            if Doc::parse(item.as_bytes())
                .is_ok_and(|doc| is_object(doc.root()) && take(doc.root()))
            {
                break;
            }
        }
    }
    found.error = found.error.or(fallback);
    if found.data.is_none() && unflagged {
        found.failed = true;
        let said = structured.map(|data| data.raw()).or_else(|| texts().next()).unwrap_or_default();
        found.note = Some(format!("an error came without `isError`: {}", quote(said)));
    } else if failed || found.data.is_none() {
        found.note = texts().next().map(quote);
    }
    found
}
