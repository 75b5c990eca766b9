//! An ad server that takes many writes for one buy, de-duplicates none of them, and can be made to fail.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Json, Router, routing::post};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Order {
    pub id: usize,
    pub advertiser: String,
    /// The key that the SDK offered.
    pub reference: String,
    pub name: String,
    /// `draft`, `active`, `paused`, `canceled` or `archived`.
    pub status: String,
    pub lines: Vec<Line>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Line {
    pub product: String,
    pub budget: f64,
    /// The ids of the versions that it runs.
    pub creatives: Vec<usize>,
}

/// One version of a creative. A version cannot be edited.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Version {
    pub id: usize,
    pub advertiser: String,
    pub reference: String,
    pub name: String,
    pub url: String,
    pub is_archived: bool,
}

/// What happens to one call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    /// Nothing: it is served.
    Pass,
    Refuse,
    /// It is answered with 502, and not carried out.
    LoseRequest,
    /// It is carried out, and answered with 502.
    LoseResponse,
    /// It is answered with 502, and carried out a little later.
    LandLate,
    /// It is answered with success, and not carried out.
    Ignore,
    /// It is answered with 429.
    Throttle,
    /// It is carried out, and answered only when the ad server is next mended.
    Stall,
}

#[derive(Default)]
pub struct Books {
    pub orders: Vec<Order>,
    pub versions: Vec<Version>,
    /// What happens to the next calls of each operation.
    pub troubles: HashMap<String, VecDeque<Trouble>>,
    /// The operations that fail until they are taken off this list, and how.
    pub broken: HashMap<String, Trouble>,
    /// If it is set, some of the writes meet a trouble by chance.
    pub chance: Option<fastrand::Rng>,
    /// The milliseconds that each response takes.
    pub latency: u64,
    /// The operation of every call, in order.
    pub calls: Vec<String>,
    /// Each status that was set, in order.
    pub statuses: Vec<String>,
    /// A status whose every write is lost.
    pub lost_status: Option<&'static str>,
}

#[derive(Clone, Default)]
pub struct AdServer {
    pub url: String,
    pub books: Arc<Mutex<Books>>,
    mended: Arc<tokio::sync::Notify>,
}

impl AdServer {
    pub async fn start() -> AdServer {
        let server = AdServer::default();
        let router = Router::new().route("/{operation}", post(call)).with_state(server.clone());
        AdServer { url: super::serve(|_| router).await, ..server }
    }

    pub fn next(&self, operation: &str, troubles: impl IntoIterator<Item = Trouble>) {
        self.books.lock().troubles.entry(operation.to_owned()).or_default().extend(troubles);
    }

    pub fn fail(&self, operation: &str, trouble: Trouble) {
        self.books.lock().broken.insert(operation.to_owned(), trouble);
    }

    pub fn mend(&self) {
        self.books.lock().broken.clear();
        self.mended.notify_one();
    }

    pub fn orders(&self) -> Vec<Order> {
        self.books.lock().orders.clone()
    }

    pub fn count(&self, operation: &str) -> usize {
        self.books.lock().calls.iter().filter(|own| *own == operation).count()
    }

    /// The URL of each version that a line runs.
    pub fn running(&self, line: &Line) -> Vec<String> {
        let books = self.books.lock();
        line.creatives.iter().map(|id| books.versions[*id].url.clone()).collect()
    }
}

async fn call(
    State(server): State<AdServer>,
    Path(operation): Path<String>,
    Json(body): Json<Value>,
) -> Result<Json<Value>, StatusCode> {
    let (trouble, latency) = {
        let mut books = server.books.lock();
        let (trouble, is_lost) =
            (books.trouble(&operation), books.lost_status.is_some_and(|own| body["status"] == own));
        (if is_lost { Trouble::LoseRequest } else { trouble }, books.latency)
    };
    let response = match trouble {
        Trouble::Pass => Ok(server.books.lock().apply(&operation, &body)),
        Trouble::Ignore => Ok(Value::Null),
        Trouble::Throttle => Err(StatusCode::TOO_MANY_REQUESTS),
        Trouble::Stall => {
            let made = server.books.lock().apply(&operation, &body);
            server.mended.notified().await;
            Ok(made)
        }
        Trouble::Refuse => Err(StatusCode::UNPROCESSABLE_ENTITY),
        Trouble::LoseRequest => Err(StatusCode::BAD_GATEWAY),
        Trouble::LoseResponse => {
            server.books.lock().apply(&operation, &body);
            Err(StatusCode::BAD_GATEWAY)
        }
        Trouble::LandLate => {
            tokio::spawn(async move {
                tokio::time::sleep(Duration::from_millis(200)).await;
                server.books.lock().apply(&operation, &body);
            });
            Err(StatusCode::BAD_GATEWAY)
        }
    };
    tokio::time::sleep(Duration::from_millis(latency)).await;
    response.map(Json)
}

impl Books {
    fn trouble(&mut self, operation: &str) -> Trouble {
        self.calls.push(operation.to_owned());
        let scripted = self.troubles.get_mut(operation).and_then(VecDeque::pop_front);
        let creates =
            ["create_order", "create_line", "create_version", "link"].contains(&operation);
        let by_chance = match self.chance.as_mut().map(|random| random.u8(..100)) {
            _ if operation.starts_with("get_") => Trouble::Pass,
            Some(0..3) => Trouble::LoseResponse,
            Some(3) => Trouble::LoseRequest,
            Some(4) if creates => Trouble::LandLate,
            Some(5..8) if ["create_line", "set_budget"].contains(&operation) => Trouble::Refuse,
            _ => Trouble::Pass,
        };
        scripted.or(self.broken.get(operation).copied()).unwrap_or(by_chance)
    }

    fn apply(&mut self, operation: &str, body: &Value) -> Value {
        fn read<T: serde::de::DeserializeOwned>(value: &Value) -> T {
            serde_json::from_value(value.clone()).expect("the seller sends what the route takes")
        }
        let number = |name: &str| read::<usize>(&body[name]);
        let is_asked = |advertiser: &String| body["advertiser"] == **advertiser;
        match operation {
            "get_orders" => {
                let is_wanted = |own: &&Order| {
                    is_asked(&own.advertiser) && (body["id"].is_null() || body["id"] == own.id)
                };
                return json!(self.orders.iter().filter(is_wanted).collect::<Vec<_>>());
            }
            "get_versions" => {
                let is_wanted = |own: &&Version| is_asked(&own.advertiser) && !own.is_archived;
                return json!(self.versions.iter().filter(is_wanted).collect::<Vec<_>>());
            }
            "create_order" => {
                self.orders.push(Order {
                    id: self.orders.len(),
                    status: "draft".into(),
                    ..read(body)
                });
                return json!(self.orders.len() - 1);
            }
            "create_version" => {
                self.versions.push(Version { id: self.versions.len(), ..read(body) });
                return json!(self.versions.len() - 1);
            }
            "archive_version" => {
                self.versions[number("version")].is_archived = true;
                return Value::Null;
            }
            _ => {}
        }
        let order = &mut self.orders[number("order")];
        match operation {
            "create_line" => order.lines.push(read(body)),
            // A canceled order stays canceled.
            "set_status" if order.status == "canceled" => {}
            "set_status" => {
                order.status = read(&body["status"]);
                self.statuses.push(order.status.clone());
            }
            "set_budget" | "reset_budget" => {
                order.lines[number("line")].budget = read(&body["budget"])
            }
            "link" => order.lines[number("line")].creatives.push(number("version")),
            "unlink" => {
                order.lines[number("line")].creatives.retain(|own| *own != number("version"))
            }
            other => panic!("the ad server has no operation {other}"),
        }
        Value::Null
    }
}
