//! An ad server whose figures a test sets, with the buyer's receiver beside it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::{Json, Router, routing::post};
use parking_lot::Mutex;
use serde_json::{Value, json};

#[derive(Default)]
pub struct Books {
    /// Each as a row of `get_media_buys`.
    pub buys: Vec<Value>,
    /// The lifetime figures of each buy's packages.
    pub figures: Vec<Vec<Value>>,
    /// Whether reports fail, and whether they hang.
    pub is_down: bool,
    pub hangs: bool,
    /// How many report jobs were begun, and how many of those are finished.
    pub jobs: usize,
    pub finished_jobs: usize,
    /// Fields that every report has, and that every row has.
    pub of_report: Option<Value>,
    pub of_row: Option<Value>,
    /// A day for which there is no row.
    pub empty_day: Option<&'static str>,
    /// When each buy or report was asked for.
    pub reads: Vec<Instant>,
    pub is_receiver_down: bool,
    /// Every webhook that came, and whether it was taken.
    pub hooks: Vec<(HeaderMap, String, bool)>,
}

#[derive(Clone, Default)]
pub struct Upstream {
    pub url: String,
    pub books: Arc<Mutex<Books>>,
    /// Where the buyer takes webhooks.
    pub hook: String,
}

impl Upstream {
    pub async fn start() -> Upstream {
        let own = Upstream::default();
        let ads = Router::new().route("/{operation}", post(call)).with_state(own.clone());
        let receiver = Router::new().route("/hook", post(receive)).with_state(own.clone());
        Upstream {
            url: super::serve(|_| ads).await,
            hook: super::serve(|_| receiver).await + "/hook",
            ..own
        }
    }

    /// Sets some of the lifetime figures of a package.
    pub fn deliver(&self, buy: usize, package: usize, figures: Value) {
        let line = &mut self.books.lock().figures[buy][package];
        *line = super::with(line, figures);
    }

    /// The report of each webhook that was taken, once for each key and in the order of their numbers.
    pub fn reports(&self) -> Vec<Value> {
        let books = self.books.lock();
        let taken = books.hooks.iter().filter(|own| own.2).map(|own| &own.1);
        let bodies = std::collections::BTreeSet::from_iter(taken).into_iter();
        let mut reports: Vec<Value> = bodies
            .map(|body| serde_json::from_str::<Value>(body).unwrap()["result"].take())
            .collect();
        reports.sort_by_key(|own| own["sequence_number"].as_i64());
        reports
    }
}

async fn receive(State(own): State<Upstream>, headers: HeaderMap, body: String) -> StatusCode {
    let mut books = own.books.lock();
    let is_taken = !books.is_receiver_down;
    books.hooks.push((headers, body, is_taken));
    if is_taken { StatusCode::NO_CONTENT } else { StatusCode::SERVICE_UNAVAILABLE }
}

async fn call(
    State(own): State<Upstream>,
    Path(operation): Path<String>,
    Json(body): Json<Value>,
) -> Result<Json<Value>, StatusCode> {
    if operation == "delivery" && own.books.lock().hangs {
        tokio::time::sleep(Duration::from_secs(600)).await;
    }
    let mut books = own.books.lock();
    books.reads.extend(["buy", "delivery"].contains(&&*operation).then(Instant::now));
    let id = body["media_buy_id"].as_str().and_then(|id| id.parse().ok()).unwrap_or(usize::MAX);
    Ok(Json(match operation.as_str() {
        "create" => books.create(body),
        "update" => books.update(id, &body),
        "buy" => books.buys.get(id).cloned().unwrap_or_default(),
        "begin_job" => {
            books.jobs += 1;
            books.jobs.into()
        }
        "is_finished" => (body.as_u64() <= Some(books.finished_jobs as u64)).into(),
        _ if books.is_down => return Err(StatusCode::SERVICE_UNAVAILABLE),
        _ => books.delivery(id, &body),
    }))
}

impl Books {
    fn create(&mut self, request: Value) -> Value {
        let (id, asked) = (self.buys.len(), request["packages"].as_array().unwrap());
        let currency = &asked[0]["pricing_option_id"];
        let package = |(index, own): (usize, &Value)| json!({ "package_id": format!("{id}-{index}"), "budget": own["budget"] });
        let packages = Vec::from_iter(asked.iter().enumerate().map(package));
        let line = |own: &Value| json!({ "package_id": own["package_id"], "impressions": 0, "spend": 0, "pricing_model": "cpm", "rate": 10, "currency": currency });
        self.figures.push(packages.iter().map(line).collect());
        self.buys.push(json!({
            "media_buy_id": id.to_string(), "status": "active", "currency": currency, "packages": packages,
            "total_budget": request["total_budget"]["amount"], "confirmed_at": "2020-01-01T00:00:00Z", "revision": 1,
        }));
        self.buys[id].clone()
    }

    fn update(&mut self, id: usize, request: &Value) -> Value {
        let buy = &mut self.buys[id];
        if let Some(paused) = request["paused"].as_bool() {
            buy["status"] = if paused { "paused" } else { "active" }.into();
        } else if request["canceled"] == true {
            buy["status"] = "canceled".into();
        } else if request["total_budget"].is_object() {
            buy["total_budget"] = request["total_budget"]["amount"].clone();
        }
        for update in request["packages"].as_array().into_iter().flatten() {
            let mut packages = buy["packages"].as_array_mut().unwrap().iter_mut();
            let own = packages.find(|own| own["package_id"] == update["package_id"]).unwrap();
            *own = super::with(own, update.clone());
        }
        Value::Null
    }

    /// A range of dates has as many impressions as its first day's number.
    fn delivery(&mut self, id: usize, request: &Value) -> Value {
        let Some(mut lines) = self.figures.get(id).cloned() else { return Value::Null };
        if let Some(day) = request["start_date"].as_str() {
            lines
                .iter_mut()
                .for_each(|line| line["impressions"] = day[8..].parse::<u32>().unwrap().into());
        }
        let sum = |name: &str| lines.iter().filter_map(|line| line[name].as_f64()).sum::<f64>();
        let totals =
            json!({ "impressions": sum("impressions"), "spend": sum("spend"), "clicks": 7 });
        lines.retain(|line| line["is_unlisted"] != true);
        let row = json!({ "media_buy_id": id.to_string(), "status": self.buys[id]["status"], "totals": totals, "by_package": lines });
        let has_row = self.empty_day.is_none_or(|day| request["start_date"] != day);
        json!({ "row": has_row.then(|| super::with(&row, self.of_row.clone().unwrap_or(json!({})))), "report": self.of_report })
    }
}
