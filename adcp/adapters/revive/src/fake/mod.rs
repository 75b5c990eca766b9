//! A stand-in for Revive Adserver 6's XML-RPC API, to test an agent against.
//!
//! Like Revive, it de-duplicates nothing, ends sessions, gives every fault the code 801, keeps only days,
//! and has statistics only after its maintenance. It has the agency 1, a 300x250 zone 1 and a 728x90 zone 2.
//!
//! | request | does |
//! |---|---|
//! | `GET /www/delivery/afr.php?zoneid=ID` | serves one of the zone's banners, with the beacon that counts it |
//! | `POST /fake/maintenance` | turns the counted impressions into statistics |
//! | `POST /fake/end-sessions` | ends every session |
//! | `POST /fake/delete-inventory` | deletes the zone 2, as staff might |
//! | `GET /fake/campaigns` | lists the name of each campaign |
//! | `GET /fake/calls` | lists the methods that were called since it was last asked |

mod books;

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use books::Books;
use clap::Parser;
use dxr::{Fault, FaultResponse, MethodCall, MethodResponse};
use parking_lot::Mutex;

type Ids = Query<std::collections::HashMap<String, String>>;
type Shared = State<Arc<Mutex<Books>>>;

/// A stand-in for Revive Adserver's XML-RPC API. Sign in as `admin`, with any password.
#[derive(Parser)]
struct Args {
    /// The port, on loopback
    #[arg(long, default_value_t = 4500)]
    port: u16,
    /// The time zone of its days
    #[arg(long, default_value = "America/New_York")]
    time_zone: String,
    /// The calls in a second beyond which it answers 429, as a proxy in front of Revive may
    #[arg(long)]
    calls_per_second: Option<usize>,
}

async fn rpc(State(books): Shared, body: String) -> Result<String, StatusCode> {
    let call = MethodCall::from_xml(&body).map_err(|_| StatusCode::BAD_REQUEST)?;
    let mut books = books.lock();
    if books.is_over_quota() {
        return Err(StatusCode::TOO_MANY_REQUESTS);
    }
    let xml = match books.call(call.name.trim_start_matches("ox."), &call.params) {
        Ok(value) => MethodResponse { value }.to_xml(),
        Err(why) => FaultResponse { fault: Fault::new(801, why) }.to_xml(),
    };
    xml.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}

/// Serves the fake as the program's arguments say. It prints its address, and runs until it is stopped.
pub async fn run() -> Result<(), Box<dyn std::error::Error>> {
    let args = Args::parse();
    let books = Books::new(jiff::tz::TimeZone::get(&args.time_zone)?, args.calls_per_second);
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", args.port)).await?;
    let origin = format!("http://{}", listener.local_addr()?);
    println!("The fake Revive is at {origin}");
    let id = |query: &Ids, name: &str| query.get(name).and_then(|id| id.parse().ok()).unwrap_or(0);
    let serve = async move |State(books): Shared, query: Ids| {
        books.lock().serve(id(&query, "zoneid"), &origin)
    };
    let count =
        async move |State(books): Shared, query: Ids| books.lock().count(id(&query, "campaignid"));
    let app = Router::new()
        .route("/www/api/v2/xmlrpc/index.php", post(rpc))
        .route("/www/delivery/afr.php", get(serve))
        .route("/www/delivery/lg.php", get(count))
        .route("/fake/maintenance", post(async |State(books): Shared| books.lock().maintain()))
        .route(
            "/fake/end-sessions",
            post(async |State(books): Shared| books.lock().sessions.clear()),
        )
        .route(
            "/fake/calls",
            get(async |State(books): Shared| Json(std::mem::take(&mut books.lock().calls))),
        )
        .route(
            "/fake/delete-inventory",
            post(async |State(books): Shared| books.lock().delete_zone(2)),
        )
        .route("/fake/campaigns", get(async |State(books): Shared| Json(books.lock().campaigns())))
        .with_state(Arc::new(Mutex::new(books)));
    Ok(axum::serve(listener, app).await?)
}
