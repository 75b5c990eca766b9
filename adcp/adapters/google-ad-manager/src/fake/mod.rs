//! A stand-in for Google Ad Manager's SOAP API and Google's token endpoint, to test an agent against.
//!
//! It is written from Google's client libraries, and has not been compared with the service. It
//! de-duplicates nothing, ends tokens, has a quota and slow reports, and sends its faults with the status 500.
//! The network 1234 is a test one and 5678 a live one. They share the ad units 1 to 3 and the placement 1.
//!
//! | request | does |
//! |---|---|
//! | `POST /fake/serve/LINE_ITEM/COUNT` | serves impressions, if the line item can serve, and says how many |
//! | `POST /fake/end-sessions` | ends every token |
//! | `POST /fake/delete-inventory` | deletes the placement, as staff might |
//! | `POST /fake/delay-forecasts/SECONDS` | answers `NO_FORECAST_YET` to each reservation for that long |
//! | `POST /fake/flag-creative/ID` | finds malware in a creative |
//! | `POST /fake/pause/LINE_ITEM` | pauses it, as staff might |
//! | `GET /fake/calls` | lists the methods that were called since it was last asked |
//! | `GET /fake/all/KIND` | gives the XML of each `Order`, `LineItem` or `Creative` |

mod account;
mod network;
mod statement;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use account::Account;
use axum::extract::{Form, Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use clap::Parser;
use network::Network;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::xml::{Element, leaf, node};

const NAMESPACE: &str = "https://www.google.com/apis/ads/publisher/v202605";
const TOKEN_SECONDS: u64 = 3600;

/// A stand-in for Google Ad Manager's SOAP API.
#[derive(Parser)]
struct Args {
    /// The port, on loopback
    #[arg(long, default_value_t = 4500)]
    port: u16,
    /// Its service account's key file, which it makes if there is none
    #[arg(long, default_value = "fake-key.json")]
    key_file: PathBuf,
    /// The calls in a second beyond which it answers EXCEEDED_QUOTA
    #[arg(long, default_value_t = 500)]
    calls_per_second: usize,
    /// How long a report job takes
    #[arg(long, default_value_t = 300)]
    report_millis: u64,
}

struct Fake {
    account: Account,
    network: Network,
    tokens: HashMap<String, Instant>,
    quota: usize,
    recent: Vec<Instant>,
    calls: Vec<String>,
}

type Shared = State<Arc<Mutex<Fake>>>;

async fn token(
    State(fake): Shared,
    Form(form): Form<HashMap<String, String>>,
) -> (StatusCode, Json<Value>) {
    if !form.get("assertion").is_some_and(|own| fake.lock().account.has_signed(own)) {
        return (StatusCode::BAD_REQUEST, Json(json!({ "error": "invalid_grant" })));
    }
    let token = format!("fake-{}", jiff::Timestamp::now().as_nanosecond());
    fake.lock().tokens.insert(format!("Bearer {token}"), Instant::now());
    (
        StatusCode::OK,
        Json(json!({ "access_token": token, "token_type": "Bearer", "expires_in": TOKEN_SECONDS })),
    )
}

impl Fake {
    fn call(&mut self, bearer: &str, service: &str, body: &str) -> Result<Element, String> {
        let envelope = Element::parse(body).map_err(|_| "ParseError.UNPARSABLE")?;
        let call = envelope
            .all("Body")
            .pop()
            .and_then(|body| body.children.first())
            .ok_or("ParseError.UNPARSABLE")?;
        self.calls.push(call.name.clone());
        if self.tokens.get(bearer).is_none_or(|issued| issued.elapsed().as_secs() >= TOKEN_SECONDS)
        {
            return Err("AuthenticationError.AUTHENTICATION_FAILED".into());
        }
        let code = envelope.text("Header/RequestHeader/networkCode");
        if !["1234", "5678"].contains(&code) {
            return Err("AuthenticationError.NETWORK_NOT_FOUND".into());
        }
        self.recent.retain(|at| at.elapsed().as_secs() < 1);
        if self.recent.len() >= self.quota {
            return Err("QuotaError.EXCEEDED_QUOTA".into());
        }
        self.recent.push(Instant::now());
        let results =
            self.network.call(code == "1234", service.trim_end_matches("Service"), call)?;
        Ok(node(
            &format!("{}Response", call.name),
            results.into_iter().map(|own| own.named("rval")),
        ))
    }
}

async fn soap(
    State(fake): Shared,
    Path(service): Path<String>,
    headers: HeaderMap,
    body: String,
) -> (StatusCode, String) {
    let bearer = headers.get("authorization").and_then(|own| own.to_str().ok()).unwrap_or_default();
    let (status, body) = match fake.lock().call(bearer, &service, &body) {
        Ok(response) => (StatusCode::OK, response),
        Err(error) => {
            let (kind, reason) = error.split_once('.').unwrap_or_default();
            let errors = node(
                "errors",
                [
                    leaf("fieldPath", ""),
                    leaf("trigger", ""),
                    leaf("errorString", &error),
                    leaf("reason", reason),
                ],
            );
            let message = format!("[{error} @ ]");
            let detail = node(
                "detail",
                [node(
                    "ApiExceptionFault",
                    [
                        leaf("message", &message),
                        errors.of_kind(&kind.replace("Forecasting", "Forecast")),
                    ],
                )],
            );
            (
                StatusCode::INTERNAL_SERVER_ERROR,
                node(
                    "soap:Fault",
                    [leaf("faultcode", "soap:Server"), leaf("faultstring", message), detail],
                ),
            )
        }
    };
    (status, Element::envelope(NAMESPACE, &[], &body).unwrap_or_default())
}

/// Serves the fake as the program's arguments say. It prints its address, and runs until it is stopped.
pub async fn run() -> Result<(), Box<dyn std::error::Error>> {
    let args = Args::parse();
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(([127, 0, 0, 1], args.port).into())?;
    let origin = format!("http://{}", socket.local_addr()?);
    // Whoever waits for the port then finds the key file.
    let account = Account::open(&args.key_file, &origin)?;
    let listener = socket.listen(1024)?;
    let network = Network::new(&origin, Duration::from_millis(args.report_millis));
    let fake = Fake {
        account,
        network,
        tokens: HashMap::new(),
        quota: args.calls_per_second,
        recent: Vec::new(),
        calls: Vec::new(),
    };
    let serve = async |State(fake): Shared, Path((line, count))| {
        Json(fake.lock().network.serve(line, count))
    };
    let all = async |State(fake): Shared, Path(kind): Path<String>| {
        let xml = |own| Element::envelope(NAMESPACE, &[], own).unwrap_or_default();
        Json(Vec::from_iter(fake.lock().network.all(&kind).iter().map(xml)))
    };
    let delay_forecasts = async |State(fake): Shared, Path(seconds): Path<u16>| {
        fake.lock().network.forecasts_from = Instant::now() + Duration::from_secs(seconds.into());
    };
    let flag_creative = async |State(fake): Shared, Path(id): Path<String>| {
        fake.lock().network.set("Creative", &id, &leaf("policyLabels", "MALWARE_IN_CREATIVE"));
    };
    let pause = async |State(fake): Shared, Path(id): Path<String>| {
        fake.lock().network.set("LineItem", &id, &leaf("status", "PAUSED"));
    };
    let app = Router::new()
        .route("/token", post(token))
        .route("/apis/ads/publisher/v202605/{service}", post(soap))
        .route(
            "/reports/{job}",
            get(async |State(fake): Shared, Path(job)| {
                fake.lock().network.report(job).ok_or(StatusCode::NOT_FOUND)
            }),
        )
        .route("/fake/serve/{line}/{count}", post(serve))
        .route("/fake/end-sessions", post(async |State(fake): Shared| fake.lock().tokens.clear()))
        .route(
            "/fake/calls",
            get(async |State(fake): Shared| Json(std::mem::take(&mut fake.lock().calls))),
        )
        .route(
            "/fake/delete-inventory",
            post(async |State(fake): Shared| fake.lock().network.all_mut("Placement").clear()),
        )
        .route("/fake/delay-forecasts/{seconds}", post(delay_forecasts))
        .route("/fake/flag-creative/{id}", post(flag_creative))
        .route("/fake/pause/{id}", post(pause))
        .route("/fake/all/{kind}", get(all))
        .with_state(Arc::new(Mutex::new(fake)));
    println!("The fake Ad Manager is at {origin}");
    Ok(axum::serve(listener, app).await?)
}
