//! `adcp call`: one call to an agent.

use std::{
    fmt::Write as _,
    io::{self, Write as _},
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use adcp::{
    Client, Error,
    client::{Protocol, Retry},
    types::{Wire, json::Value},
    wire::{oauth::ClientCredentials, signing::SigningKey},
};
use serde_json::json;

use crate::{Fallible, connect, files};

#[derive(clap::Args)]
pub struct Args {
    /// The agent's base URL, MCP URL or agent card
    url: String,
    /// The tool to call; without one, the agent's tools are listed
    tool: Option<String>,
    /// The request: JSON, @FILE, or - for standard input
    #[arg(value_name = "JSON|@FILE", default_value = "{}")]
    input: String,
    /// A bearer token, or USER:PASSWORD with --auth-scheme basic
    #[arg(long, value_name = "TOKEN", env = "ADCP_AUTH_TOKEN", hide_env_values = true)]
    auth: Option<String>,
    /// How --auth is sent
    #[arg(long, value_parser = ["bearer", "basic"], default_value = "bearer")]
    auth_scheme: String,
    /// One more header; may be repeated
    #[arg(short = 'H', long, value_name = "NAME=VALUE")]
    header: Vec<String>,
    /// The token endpoint, for OAuth client credentials
    #[arg(long, value_name = "URL", requires_all = ["client_id", "client_secret"])]
    oauth_token_url: Option<String>,
    /// The OAuth client's id
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// The OAuth client's secret
    #[arg(long, value_name = "SECRET", env = "ADCP_CLIENT_SECRET", hide_env_values = true)]
    client_secret: Option<String>,
    /// The space-separated OAuth scopes to ask for
    #[arg(long, value_name = "SCOPES", requires = "oauth_token_url")]
    scope: Option<String>,
    /// The API that the OAuth token is for
    #[arg(long, value_name = "NAME", requires = "oauth_token_url")]
    audience: Option<String>,
    /// Sign the request with the private key in this PEM or JWK file
    #[arg(long, value_name = "FILE")]
    signing_key: Option<PathBuf>,
    /// The protocol, when it should not be discovered
    #[arg(long, value_name = "mcp|a2a")]
    protocol: Option<Protocol>,
    /// Print the AdCP answer alone, as JSON
    #[arg(long)]
    json: bool,
    /// If the answer is `submitted`, wait for the task and print its result
    #[arg(long)]
    wait: bool,
    /// Retry a transient failure up to N times, with one idempotency key
    #[arg(long, value_name = "N", default_value_t = 0)]
    retries: u32,
    /// Send the request exactly as given, even without a required idempotency key
    #[arg(long, conflicts_with = "retries")]
    raw: bool,
    /// The time limit of each attempt
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    timeout: u64,
    /// Allow plain HTTP to hosts other than loopback
    #[arg(long)]
    allow_http: bool,
    /// Another origin that may have the credentials, such as one that the card names
    #[arg(long, value_name = "ORIGIN")]
    trust_origin: Vec<String>,
}

pub async fn run(args: Args) -> crate::Exit {
    let client = client(&args)?;
    let answered = match &args.tool {
        Some(tool) => call(&client, tool, input(&args.input)?, &args).await,
        None => client.tools().await.map(|tools| {
            let names: Vec<_> = tools.into_iter().map(|tool| tool.name).collect();
            (json!({ "tools": names }), None)
        }),
    };
    // The answer is in hand, so a session that will not close changes nothing.
    let _ = client.timeout(Duration::from_secs(2)).close().await;
    let (mut answer, failure) = answered.map_err(|error| describe(&error))?;
    respell_whole_numbers(&mut answer);
    let mut text = String::new();
    match &failure {
        _ if args.json => text = format!("{answer:#}\n"),
        None => render(&mut text, &answer, 0),
        Some(_) => {}
    }
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error.into()),
        _ => {}
    }
    Ok(failure.map_or(ExitCode::SUCCESS, |error| {
        eprintln!("{}", describe(&error));
        ExitCode::FAILURE
    }))
}

fn client(args: &Args) -> Fallible<Client> {
    let mut client = connect::anonymous(&args.url, args.protocol, args.allow_http)?;
    client = client.timeout(Duration::from_secs(args.timeout)).retry(Retry::times(args.retries));
    client = args.trust_origin.iter().fold(client, Client::trust_origin);
    let auth = args.auth.as_deref().filter(|auth| !auth.is_empty());
    client = connect::authenticated(client, &args.auth_scheme, auth)
        .ok_or("--auth must be USER:PASSWORD")?;
    for header in &args.header {
        let (name, value) = header.split_once(['=', ':']).ok_or("a header must be NAME=VALUE")?;
        client = client.header(name.trim(), value);
    }
    if let (Some(url), Some(id), Some(secret)) =
        (&args.oauth_token_url, &args.client_id, &args.client_secret)
    {
        let source = args
            .scope
            .iter()
            .fold(ClientCredentials::new(url, id, secret)?, ClientCredentials::scope);
        client = client.oauth(args.audience.iter().fold(source, ClientCredentials::audience));
    }
    if let Some(path) = &args.signing_key {
        let text = std::fs::read_to_string(path).map_err(|why| files::fault(path, why))?;
        let key = if text.contains("-----BEGIN") {
            SigningKey::from_pem(&text)
        } else {
            SigningKey::from_jwk(&text)
        };
        client = client.signer(key.map_err(|why| files::fault(path, why))?);
    }
    Ok(client)
}

fn input(argument: &str) -> Fallible<Value> {
    let (source, bytes) = match (argument, argument.strip_prefix('@')) {
        ("-", _) => ("standard input", io::read_to_string(io::stdin()).map(String::into_bytes)),
        (_, Some(path)) => (path, std::fs::read(path)),
        _ => ("the request", Ok(argument.into())),
    };
    let bytes = bytes.map_err(|why| format!("{source}: {why}"))?;
    Ok(Value::from_slice(&bytes).map_err(|why| format!("{source}: {}", why.message()))?)
}

/// The AdCP object to print, and the error if the agent refused.
async fn call(
    client: &Client,
    tool: &str,
    mut input: Value,
    args: &Args,
) -> adcp::Result<(Value, Option<Error>)> {
    let answer = match args.raw {
        true => client.call_raw(tool, &input).await?,
        false => client.call_json(tool, &mut input).await?,
    };
    let wrapped = |error: &Error| json!({ "adcp_error": error.to_value() });
    if let Some(task) = answer.task().filter(|_| args.wait) {
        eprintln!("waiting for task {}", inert(&task.task_id));
        return Ok(match client.clone().retry(Retry::default()).wait_json(task).await {
            Ok(result) => (result, None),
            Err(error) => (wrapped(&error), Some(error)),
        });
    }
    let failure = answer.failure().cloned();
    // One of A2A's own tasks has no AdCP object until it ends.
    let open = answer.task().map(|task| json!({ "status": "submitted", "task_id": task.task_id }));
    let shown = match (answer.data, open) {
        (Some(data), None) => data,
        (Some(data), Some(_)) if data.get("task_id").is_some() => data,
        (_, open) => open.or(failure.as_ref().map(wrapped)).unwrap_or_default(),
    };
    Ok((shown, failure))
}

/// A2A agents built on protobuf send every number as a float.
fn respell_whole_numbers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(respell_whole_numbers),
        Value::Object(members) => members.values_mut().for_each(respell_whole_numbers),
        _ if value.is_f64() => {
            if let Some(whole) = value.as_f64().filter(|n| n.fract() == 0.0 && n.abs() < 9e15) {
                *value = (whole as i64).into();
            }
        }
        _ => {}
    }
}

/// An agent's text, with nothing in it that a terminal would obey.
fn inert(text: &str) -> String {
    let escape =
        |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(escape).collect()
}

fn describe(error: &Error) -> String {
    let mut text =
        format!("{} [{}]", inert(&error.to_string()), inert(error.recovery_kind().as_str()));
    let mut rest = error.to_value();
    if let Some(rest) = rest.as_object_mut() {
        rest.retain(|key, _| !["code", "message", "recovery", "field"].contains(&key.as_str()));
    }
    text.push('\n');
    render(&mut text, &rest, 2);
    text.trim_end().to_owned()
}

/// Writes an object or a list as indented lines.
fn render(out: &mut String, value: &Value, indent: usize) {
    let entries: Vec<(String, &Value)> = match value {
        Value::Object(members) => {
            members.iter().map(|(key, v)| (format!("{}:", inert(key)), v)).collect()
        }
        Value::Array(items) => items.iter().map(|item| ("-".to_owned(), item)).collect(),
        _ => Vec::new(),
    };
    for (label, value) in entries {
        let mut below = String::new();
        render(&mut below, value, indent + 2);
        let _ = match value {
            Value::String(text) => writeln!(out, "{:indent$}{label} {}", "", inert(text)),
            _ if below.is_empty() => writeln!(out, "{:indent$}{label} {value}", ""),
            _ if label == "-" => write!(out, "{:indent$}- {}", "", below.trim_start()),
            _ => write!(out, "{:indent$}{label}\n{below}", ""),
        };
    }
}
