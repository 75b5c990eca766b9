//! A2A 1.0 and 0.3 over JSON-RPC.

use std::time::Duration;

use adcp_types::json::{Doc, Node, write_str};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, header::ACCEPT};
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::{
    Client, ToolListing,
    answer::{
        Answer, Found, OpenTask, copy, envelope_error, is_bare_error, is_object, misconfigured,
        payload_error, quote,
    },
    send::{join_url, shown},
};
use crate::wire::members::{items, text};
use crate::{
    Result,
    wire::a2a::{Dialect, EXTENSIONS_HEADER, PROFILE, VERSION_HEADER},
    wire::http::is_loopback,
};

const ENVELOPES: [&str; 4] = ["task", "message", "statusUpdate", "artifactUpdate"];

/// How long a change that A2A calls `submitted` is watched before it is taken to wait for a person.
const QUEUED: Duration = Duration::from_secs(1);

/// What an agent card says.
pub(super) struct Card {
    /// Where the card itself is.
    pub(super) address: Url,
    pub(super) endpoint: Url,
    pub(super) skills: Vec<ToolListing>,
    dialect: Dialect,
    /// Whether calls activate AdCP's profile.
    profile: bool,
    /// What each request to the interface must name.
    tenant: Option<String>,
}

impl Card {
    /// Fetches the card at `url`, or returns what the server said instead.
    pub(super) async fn fetch(client: &Client, url: &Url) -> Result<Result<Card, Answer>> {
        let accept = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json"))]);
        let exchange = client.read(client.send(Method::GET, url, accept, Bytes::new()).await?, 0);
        let exchange = exchange.await?;
        if exchange.status.is_success()
            && let Ok(doc) = Doc::parse(&exchange.body)
            && ["supportedInterfaces", "url"].iter().any(|key| doc.root().get(key).is_some())
        {
            let card = Card::read(doc.root(), &exchange.url);
            return card.map(Ok).map_err(|why| {
                misconfigured(format!("the agent card at {} is unusable: {why}", shown(url)))
            });
        }
        Ok(Err(Answer::new(exchange, |_| Found::default())))
    }

    fn read(card: Node<'_>, address: &Url) -> Result<Card, String> {
        let is_rpc =
            |binding: Option<&str>| binding.is_none_or(|b| b.eq_ignore_ascii_case("JSONRPC"));
        // The members of 0.3 name an interface of 0.3, whatever version their card claims.
        let current = items(card, "supportedInterfaces")
            .filter(|interface| is_rpc(text(*interface, "protocolBinding")))
            .filter_map(|interface| {
                let version = text(interface, "protocolVersion").or(text(card, "protocolVersion"));
                Some((Dialect::of_version(version.unwrap_or("1.0"))?, interface))
            });
        let older = [(card, "preferredTransport")]
            .into_iter()
            .chain(items(card, "additionalInterfaces").map(|own| (own, "transport")))
            .filter(|(interface, binding)| is_rpc(text(*interface, binding)))
            .map(|(interface, _)| (Dialect::V03, interface));
        let (dialect, interface, named) = current
            .chain(older)
            .filter_map(|(dialect, own)| Some((dialect, own, text(own, "url")?)))
            .min_by_key(|(dialect, ..)| *dialect != Dialect::V1)
            .ok_or("it names no JSON-RPC interface of A2A 1.0 or 0.3")?;
        let mut endpoint = join_url(address, named).map_err(|why| format!("its {why}"))?;
        // Local agents call themselves `localhost` however they were reached.
        if is_loopback(address)
            && (is_loopback(&endpoint) || endpoint.host_str() == Some("0.0.0.0"))
            && endpoint.port() == address.port()
        {
            endpoint.set_host(address.host_str()).map_err(|error| error.to_string())?;
        }
        let extensions = card.get("capabilities").into_iter().flat_map(|c| items(c, "extensions"));
        let declared = { extensions }.any(|extension| text(extension, "uri") == Some(PROFILE));
        Ok(Card {
            address: address.clone(),
            endpoint,
            skills: items(card, "skills").filter_map(|s| ToolListing::read(s, "id")).collect(),
            dialect,
            profile: declared && dialect == Dialect::V1,
            tenant: text(interface, "tenant").filter(|own| !own.is_empty()).map(str::to_owned),
        })
    }

    fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        if self.dialect == Dialect::V1 {
            headers.insert(VERSION_HEADER, HeaderValue::from_static("1.0"));
        }
        if self.profile {
            headers.insert(EXTENSIONS_HEADER, HeaderValue::from_static(PROFILE));
        }
        headers
    }

    /// Invokes a skill, as the next turn of `paused` if that is given, and follows A2A's own task for
    /// a while. The agent has then taken the request, so a failure to follow it leaves the task open and is no error.
    pub(super) async fn call(
        &self,
        client: &Client,
        skill: &str,
        input: &[u8],
        paused: Option<&OpenTask>,
    ) -> Result<Answer> {
        let began = Instant::now();
        let message = |out: &mut Vec<u8>| self.write_message(out, skill, input, paused);
        let sent = client.rpc(&self.endpoint, self.headers(), self.dialect.send(), message).await?;
        let mut answer = Answer::new(sent, extract);
        let mut pause = Duration::from_millis(100);
        let changes = adcp_types::tool(skill).is_some_and(|tool| tool.mutating);
        while let Some(task) = still_running(&answer.found) {
            let mut longest_wait = client.settings.timeout / 2;
            if changes && task.state == "submitted" {
                longest_wait = longest_wait.min(QUEUED);
            }
            let poll = async {
                tokio::time::sleep(pause).await;
                self.task(client, &task.id).await
            };
            match timeout_at(began + longest_wait, poll).await {
                Ok(Ok(polled)) if polled.is_of_task() => answer = polled,
                _ => break,
            }
            pause = (pause * 2).min(Duration::from_secs(5));
        }
        Ok(answer)
    }

    /// Reads one of A2A's own tasks.
    pub(super) async fn task(&self, client: &Client, id: &str) -> Result<Answer> {
        let params = |out: &mut Vec<u8>| {
            self.open_params(out);
            out.extend_from_slice(br#""id":"#);
            write_str(out, id);
            out.push(b'}');
        };
        let polled = client.rpc(&self.endpoint, self.headers(), self.dialect.get(), params).await?;
        Ok(Answer::new(polled, extract))
    }

    fn open_params(&self, out: &mut Vec<u8>) {
        out.push(b'{');
        if let Some(tenant) = &self.tenant {
            out.extend_from_slice(br#""tenant":"#);
            write_str(out, tenant);
            out.push(b',');
        }
    }

    fn write_message(
        &self,
        out: &mut Vec<u8>,
        skill: &str,
        input: &[u8],
        paused: Option<&OpenTask>,
    ) {
        let (message, part, configuration) = match self.dialect {
            Dialect::V1 => (r#""role":"ROLE_USER""#, "", ""),
            Dialect::V03 => (
                r#""kind":"message","role":"user""#,
                r#""kind":"data","#,
                r#","configuration":{"blocking":true}"#,
            ),
        };
        // Agents from before the profile, both official SDKs' among them, read `parameters`.
        let member = if self.profile { "input" } else { "parameters" };
        let id = uuid::Uuid::new_v4();
        self.open_params(out);
        out.extend(format!(r#""message":{{"messageId":"{id}",{message},"#).bytes());
        let continued =
            paused.map(|task| [("taskId", Some(&task.id)), ("contextId", task.context.as_ref())]);
        for (key, value) in continued.into_iter().flatten() {
            if let Some(value) = value {
                out.extend(format!(r#""{key}":"#).bytes());
                write_str(out, value);
                out.push(b',');
            }
        }
        out.extend(format!(r#""parts":[{{{part}"data":{{"skill":"#).bytes());
        write_str(out, skill);
        out.extend(format!(r#","{member}":"#).bytes());
        out.extend_from_slice(input);
        out.extend(format!("}}}}]}}{configuration}}}").bytes());
    }
}

/// The A2A task to poll, if the handler is still running. An answer with an AdCP `task_id` is
/// final here whatever A2A calls it: that id is polled with `get_task_status`.
pub(super) fn still_running(found: &Found) -> Option<&OpenTask> {
    let task =
        found.open.as_ref().filter(|task| matches!(&*task.state, "working" | "submitted"))?;
    let data = found.data.as_ref().and_then(|data| Doc::parse(data).ok());
    data.is_none_or(|data| data.root().get(field!(GetTaskStatusResponse.task_id)).is_none())
        .then_some(task)
}

fn data_parts<'a>(holder: Option<Node<'a>>) -> impl Iterator<Item = Node<'a>> {
    let parts = holder.into_iter().flat_map(|holder| items(holder, "parts"));
    parts.filter_map(|part| part.get("data")).filter(|data| is_object(*data))
}

/// What `result` holds, if it is one of the envelopes of A2A 1.0.
pub(super) fn enveloped(result: Node<'_>) -> Option<Node<'_>> {
    ENVELOPES.iter().find_map(|key| result.get(key)).filter(|_| result.len() == 1)
}

/// The state in a task's `status`, spelt as AdCP spells it.
pub(super) fn state_of(status: Node<'_>) -> String {
    let state = text(status, "state").unwrap_or_default();
    state.strip_prefix("TASK_STATE_").unwrap_or(state).to_ascii_lowercase().replace('_', "-")
}

/// Reads a task: the last data part of its first artifact once it has ended, and otherwise the
/// first data part of its status message.
pub(super) fn extract(result: Node<'_>) -> Found {
    let malformed = Found::malformed;
    let task = match enveloped(result) {
        Some(inner) if ENVELOPES.iter().any(|key| inner.get(key).is_some()) => {
            return malformed("the A2A envelope holds another envelope");
        }
        Some(inner) => inner,
        None => result,
    };
    let Some(status) = task.get("status") else {
        return malformed("the answer is not an A2A task");
    };
    let state = state_of(status);
    let (message, artifact) = (status.get("message"), items(task, "artifacts").next());
    let mut found = Found::default();
    let data = match &*state {
        "completed" | "failed" | "canceled" | "rejected" => {
            found.failed = state != "completed";
            let last = data_parts(artifact).last();
            if last.is_some_and(|d| d.len() == 1 && d.get("response").is_some_and(is_object)) {
                return malformed("the answer is wrapped in `response`, which AdCP forbids");
            }
            last.or_else(|| data_parts(message).next())
        }
        "working" | "submitted" | "input-required" | "auth-required" => {
            let context = text(task, "contextId").map(str::to_owned);
            let id = text(task, "id").or_else(|| text(task, "taskId")).map(str::to_owned);
            found.open = id.map(|id| OpenTask { id, context, state: state.clone() });
            data_parts(message).next()
        }
        _ => {
            return malformed(&format!("the A2A task is in the unknown state {:?}", quote(&state)));
        }
    };
    found.failed |= data.is_some_and(is_bare_error);
    if found.failed {
        let holders = items(task, "artifacts").chain(message);
        let mut all = holders.flat_map(|holder| data_parts(Some(holder)));
        found.error = all.find_map(envelope_error).or_else(|| data.and_then(payload_error));
    }
    let parts = message.into_iter().chain(artifact).flat_map(|holder| items(holder, "parts"));
    let said = { parts }.find_map(|part| text(part, "text"));
    found.note = said.or_else(|| text(data.filter(|_| found.failed)?, "message")).map(quote);
    found.data = data.map(copy);
    found
}
