//! An ad server that books every order that it is sent, and de-duplicates nothing.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Order {
    pub id: usize,
    /// The key that the SDK offered.
    pub reference: String,
    /// The buyer's `po_number`.
    pub label: String,
    /// What a job does on seeing the order. It is empty until a test sets it.
    pub state: String,
}

#[derive(Default)]
pub struct Books {
    pub orders: Vec<Order>,
    /// How many of the next orders are booked and then answered with 500.
    pub lose_answers: usize,
    /// How many of the next orders are answered with 500 and not booked.
    pub lose_orders: usize,
    /// The most milliseconds that an answer is delayed.
    pub latency: u64,
    pub approves: bool,
    /// Searches by reference, and how many of them found an order.
    pub searches: (usize, usize),
    /// Reads of an order by id.
    pub polls: usize,
}

#[derive(Clone)]
pub struct Upstream {
    pub url: String,
    pub books: Arc<Mutex<Books>>,
    paused: Arc<watch::Sender<bool>>,
}

impl Upstream {
    pub async fn start() -> Upstream {
        let upstream =
            Upstream { url: String::new(), books: Arc::default(), paused: Arc::default() };
        let router =
            Router::new().route("/orders", post(book).get(search)).route("/orders/{id}", get(read));
        Upstream { url: super::serve(router.with_state(upstream.clone())).await, ..upstream }
    }

    /// While paused, it does what it is asked and keeps the answer back.
    pub fn pause(&self, paused: bool) {
        self.paused.send_replace(paused);
    }

    pub fn orders(&self) -> usize {
        self.books.lock().orders.len()
    }

    pub async fn has_orders(&self, count: usize) {
        super::until("an order", || async { (self.orders() >= count).then_some(()) }).await;
    }

    pub async fn has_polls(&self, count: usize) {
        super::until("a job", || async { (self.books.lock().polls >= count).then_some(()) }).await;
    }

    pub fn set_state(&self, order: usize, state: &str) {
        self.books.lock().orders[order].state = state.to_owned();
    }

    async fn delay(&self) {
        let latency = fastrand::u64(..=self.books.lock().latency);
        tokio::time::sleep(Duration::from_millis(latency)).await;
        self.paused.subscribe().wait_for(|paused| !paused).await.unwrap();
    }
}

fn spend(count: &mut usize) -> bool {
    count.checked_sub(1).map(|less| *count = less).is_some()
}

async fn book(
    State(upstream): State<Upstream>,
    Json(mut order): Json<Order>,
) -> Result<Json<Order>, StatusCode> {
    let lost = {
        let mut books = upstream.books.lock();
        if spend(&mut books.lose_orders) {
            return Err(StatusCode::INTERNAL_SERVER_ERROR);
        }
        order.id = books.orders.len();
        order.state = if books.approves { "approved" } else { "" }.to_owned();
        books.orders.push(order.clone());
        spend(&mut books.lose_answers)
    };
    upstream.delay().await;
    if lost { Err(StatusCode::INTERNAL_SERVER_ERROR) } else { Ok(Json(order)) }
}

async fn search(
    State(upstream): State<Upstream>,
    Query(query): Query<HashMap<String, String>>,
) -> Json<Option<Order>> {
    let mut books = upstream.books.lock();
    let found = books.orders.iter().rfind(|order| order.reference == query["reference"]).cloned();
    books.searches = (books.searches.0 + 1, books.searches.1 + usize::from(found.is_some()));
    Json(found)
}

async fn read(
    State(upstream): State<Upstream>,
    Path(id): Path<usize>,
) -> Result<Json<Order>, StatusCode> {
    let order = {
        let mut books = upstream.books.lock();
        books.polls += 1;
        books.orders[id].clone()
    };
    upstream.delay().await;
    if order.state == "broken" { Err(StatusCode::INTERNAL_SERVER_ERROR) } else { Ok(Json(order)) }
}
