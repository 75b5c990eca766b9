//! A2A 1.0 and 0.3 over JSON-RPC. Each A2A task ends with its answer and is not kept: work that
//! goes on is an AdCP task, which `get_task_status` reads.

mod card;
mod task;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::response::Response;
use axum::routing::{get, post};
use http::{HeaderMap, HeaderValue, StatusCode};

use super::admit::Admitted;
use super::finish::Finishing;
use super::rejection::Rejection;
use super::{Engine, rpc};
use crate::types::json::Node;
use crate::wire::a2a::{CARD_PATHS, Dialect, EXTENSIONS_HEADER, PROFILE, VERSION_HEADER};
use crate::wire::signing::Operation;

/// Where the endpoint is, below the agent's base URL.
const PATH: &str = "/a2a";

/// The levels of JSON-RPC and A2A around a skill's input.
const FRAMING: usize = 6;

const MAX_ID: usize = 255;

/// The endpoint, and the card at its current and its older address.
pub(super) fn routes(engine: &Arc<Engine>) -> Router {
    let (called, described) = (engine.clone(), engine.clone());
    let endpoint =
        post(move |request| Finishing::new(called.running.clone(), serve(called, request)));
    let card = get(move |request| card::card(described, request));
    CARD_PATHS
        .iter()
        .fold(Router::new().route(PATH, endpoint), |routes, path| routes.route(path, card.clone()))
}

async fn serve(engine: Arc<Engine>, request: Request) -> Response {
    let request = match engine.admit(request).await {
        Ok(request) => request,
        Err(rejection) => return rejection.respond(None),
    };
    super::long_request::run(request.weight, std::pin::pin!(respond(engine, request))).await
}

async fn respond(engine: Arc<Engine>, request: Admitted) -> Response {
    let profile = activates_profile(&request.head.headers);
    let mut response = match rpc::parse(&engine, &request.body, FRAMING) {
        Ok(doc) => {
            let answer = answer(&engine, &request, doc.root(), profile).await;
            answer.unwrap_or_else(|rejection| rejection.respond(rpc::id(doc.root())))
        }
        Err(error) => rpc::unreadable(
            &request,
            &error,
            inside_input(error.pointer()),
            |id, method, failure| {
                task::respond(id, sent_in(method).unwrap_or(Dialect::V1), [None; 2], failure)
            },
        ),
    };
    if profile {
        response.headers_mut().insert(EXTENSIONS_HEADER, HeaderValue::from_static(PROFILE));
    }
    response
}

fn activates_profile(headers: &HeaderMap) -> bool {
    let lists = headers.get_all(EXTENSIONS_HEADER).iter().filter_map(|list| list.to_str().ok());
    lists.flat_map(|list| list.split(',')).any(|extension| extension.trim() == PROFILE)
}

/// The dialect of a method that invokes a skill.
fn sent_in(method: &str) -> Option<Dialect> {
    [Dialect::V1, Dialect::V03].into_iter().find(|dialect| dialect.send() == method)
}

/// A pointer into a message's data part, as seen from the skill's input.
fn inside_input(pointer: &str) -> Option<&str> {
    let (_, part) = pointer.strip_prefix("/params/message/parts/")?.split_once('/')?;
    part.strip_prefix("data/input").or_else(|| part.strip_prefix("data/parameters"))
}

fn refuse(code: i32, why: &str) -> Box<Rejection> {
    Rejection::new(StatusCode::OK, code, why)
}

async fn answer(
    engine: &Engine,
    request: &Admitted,
    message: Node<'_>,
    profile: bool,
) -> Result<Response, Box<Rejection>> {
    let (method, id) = (rpc::method(message)?, rpc::id(message).ok_or_else(rpc::malformed)?);
    let version = request.head.headers.get(VERSION_HEADER).filter(|version| !version.is_empty());
    if version.is_some_and(|version| version.to_str().ok().and_then(Dialect::of_version).is_none())
    {
        return Err(refuse(-32009, "this agent speaks A2A 1.0 and 0.3"));
    }
    let Some(dialect) = sent_in(method) else { return Err(other_method(request, method)) };
    let params =
        message.get("params").ok_or_else(|| refuse(-32602, "`params` must hold a message"))?;
    let (skill, input, ids) = invocation(params, profile).map_err(|why| refuse(-32602, why))?;
    if ids[0].is_some_and(|own| !task::is_question(own)) {
        return Err(refuse(-32001, "no such task; only one that asked for input can be continued"));
    }
    let answer = rpc::dispatch(engine, request, (skill, -32601), input).await?;
    Ok(task::respond(id.raw(), dialect, ids, answer))
}

type Invocation<'a> = (&'a str, Option<Node<'a>>, [Option<&'a str>; 2]);

/// The skill, its input, and the ids of the task and the conversation that the message continues.
///
/// A client that does not activate the profile, as neither official one does, may say `parameters` for `input`.
fn invocation(params: Node<'_>, profile: bool) -> Result<Invocation<'_>, &'static str> {
    const SHAPE: &str = "a message must have one data part, {\"skill\": TOOL, \"input\": REQUEST}, and otherwise only text";
    let operation = Operation::of_a2a(params).map_err(|_| SHAPE)?;
    let message = params.get("message").ok_or(SHAPE)?;
    let parts = message.get("parts").into_iter().flat_map(Node::items);
    let data = { parts }.find_map(|part| part.get("data")).ok_or(SHAPE)?;
    let has = |member| data.get(member).is_some_and(|value| !value.is_null());
    if (has("input") && has("parameters")) || (profile && !(has("input") && data.len() == 2)) {
        return Err(SHAPE);
    }
    let id = |member| message.get(member).and_then(Node::as_str).filter(|id| !id.is_empty());
    let ids = [id("taskId"), id("contextId")];
    if id("messageId").is_none() {
        return Err("the message needs a `messageId`");
    } else if ids.iter().flatten().any(|id| id.len() > MAX_ID) {
        return Err("`taskId` and `contextId` may have at most 255 bytes");
    }
    Ok((operation.name.ok_or(SHAPE)?, operation.input, ids))
}

/// The answer to any method but sending a message. It depends on no id, so it shows no one's task.
fn other_method(request: &Admitted, method: &str) -> Box<Rejection> {
    match method {
        "GetTask" | "CancelTask" | "tasks/get" | "tasks/cancel"
            if request.caller.is_anonymous() =>
        {
            Rejection::needs_credentials()
        }
        "GetTask" | "CancelTask" | "tasks/get" | "tasks/cancel" => {
            refuse(-32001, "no such task; read an AdCP task with the skill `get_task_status`")
        }
        "SendStreamingMessage"
        | "SubscribeToTask"
        | "ListTasks"
        | "message/stream"
        | "tasks/resubscribe" => refuse(-32004, "this agent neither streams nor keeps A2A tasks"),
        "GetExtendedAgentCard" | "agent/getAuthenticatedExtendedCard" => {
            refuse(-32007, "fetch the ordinary card with your credentials")
        }
        _ if method.contains("ushNotificationConfig") => {
            refuse(-32003, "put `push_notification_config` in the skill's input")
        }
        _ => refuse(-32601, "no such method"),
    }
}
