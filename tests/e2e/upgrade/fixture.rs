//! The store that `record.py` recorded, with an ad server that has the orders which it speaks of.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use adcp::testing::MockServer;
use adcp_tests::examples::Example;
use adcp_tests::{net, programs};
use axum::Router;
use axum::http::{HeaderMap, Method, Uri};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

pub const CALLERS: &str = include_str!("callers.toml");

static LINES: LazyLock<Vec<Value>> = LazyLock::new(|| {
    include_str!("v1.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
});

/// The schema of the recorded SQLite file.
#[allow(dead_code)]
pub fn sqlite_schema() -> &'static str {
    LINES[0]["schema"].as_str().unwrap()
}

/// A recorded call: its `caller`, `tool` and `request`, and any id that it gave out.
pub fn recorded(name: &str) -> &'static Value {
    &LINES[0]["calls"][name]
}

#[derive(Deserialize)]
pub struct Row {
    pub kind: String,
    pub scope: String,
    pub id: String,
    pub version: i64,
    pub due: Option<i64>,
    pub expires: Option<i64>,
    pub value: String,
}

impl Row {
    /// The name of its kind and scope in the index of format 1.
    pub fn space(&self) -> Vec<u8> {
        let length = (self.kind.len() as u64).to_be_bytes();
        let named = [&length, self.kind.as_bytes(), self.scope.as_bytes()].concat();
        ring::digest::digest(&ring::digest::SHA256, &named).as_ref()[..16].to_vec()
    }
}

/// The records, with their clocks moved on as if they had been written an hour ago.
pub fn rows() -> Vec<Row> {
    let written = LINES[0]["written"].as_i64().unwrap();
    let later = (adcp::store::now() - written) / 1000 * 1000 - 3_600_000;
    let rows = LINES.iter().filter(|line| line.get("kind").is_some());
    let moved = |line: &Value| {
        let mut row = Row::deserialize(line).unwrap();
        row.due = row.due.map(|due| due + later);
        row.expires = row.expires.map(|expires| expires + later);
        for name in ["at", "quiet", "created", "updated", "expires_at", "held_until"] {
            row.value = move_times(&row.value, &format!("\"{name}\":"), later);
        }
        row
    };
    rows.map(moved).collect()
}

/// Moves each time that follows `label`, whether it is in milliseconds or in RFC 3339.
fn move_times(text: &str, label: &str, later: i64) -> String {
    let mut parts = text.split(label);
    let mut moved = parts.next().unwrap().to_owned();
    for part in parts {
        let (time, rest) = part.split_at(part.find([',', '}']).unwrap());
        let time = match (time.parse::<i64>(), time.trim_matches('"').parse::<Timestamp>()) {
            (Ok(millis), _) => (millis + later).to_string(),
            (_, Ok(instant)) => format!("\"{}\"", instant + SignedDuration::from_millis(later)),
            _ => time.to_owned(),
        };
        moved.extend([label, &time, rest]);
    }
    moved
}

/// The mock ad server, behind a relay that gives its orders the ids that they had when they were recorded.
pub struct AdServer {
    pub mock: MockServer,
    url: String,
}

impl AdServer {
    pub async fn start() -> AdServer {
        let mock = MockServer::spawn("sales-guaranteed").await.unwrap();
        let (origin, key) = (mock.url().to_owned(), mock.key().to_owned());
        let mut ids = Ids::default();
        for call in LINES.iter().filter(|line| line.get("path").is_some()) {
            let method = if call["body"].is_null() { Method::GET } else { Method::POST };
            let url = ids.to_mock(&format!("{origin}{}", call["path"].as_str().unwrap()));
            let mut request = net::http().request(method, url).bearer_auth(&key);
            request = request.header("x-network-code", call["tenant"].as_str().unwrap());
            if !call["body"].is_null() {
                request = request.header("content-type", "application/json");
                request = request.body(ids.to_mock(&call["body"].to_string()));
            }
            let response = request.send().await.unwrap().error_for_status().unwrap();
            let made: Value = response.json().await.unwrap();
            for (name, was) in call["made"].as_object().into_iter().flatten() {
                ids.0.insert(was.as_str().unwrap().into(), made[name].as_str().unwrap().into());
            }
        }

        let shared = Arc::new((ids, origin, key, net::http()));
        let relay = move |method: Method, uri: Uri, mut headers: HeaderMap, body: String| async move {
            let (ids, origin, key, http) = &*shared;
            headers.remove("authorization");
            let request =
                http.request(method, ids.to_mock(&format!("{origin}{uri}"))).headers(headers);
            let response = request.bearer_auth(key).body(ids.to_mock(&body)).send().await.unwrap();
            let status = response.status();
            (
                status,
                [("content-type", "application/json")],
                ids.to_recorded(&response.text().await.unwrap()),
            )
        };
        AdServer { url: net::serve(|_| Router::new().fallback(relay)).await, mock }
    }

    /// Starts today's seller on the store at `store`.
    pub async fn seller(&self, store: &str) -> Example {
        let upstream = format!("[upstream.live]\nurl = \"{}\"\ntoken = \"relayed\"", self.url);
        let store = format!("store = \"{store}\"");
        let start = move || {
            Example::built(
                programs::example("guaranteed_seller"),
                "guaranteed_seller",
                "",
                |shipped| {
                    let listen = shipped.lines().find(|line| line.starts_with("listen")).unwrap();
                    [listen, &store, &upstream, CALLERS].join("\n")
                },
            )
        };
        tokio::task::spawn_blocking(start).await.unwrap()
    }
}

/// Each recorded id, with the one that the mock has given the same thing now.
#[derive(Default)]
struct Ids(HashMap<String, String>);

impl Ids {
    fn to_mock(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (was, now)| text.replace(was, now))
    }

    fn to_recorded(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (was, now)| text.replace(now, was))
    }
}
