//! Sends requests, checks the answers, and measures what they cost the server.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use adcp::wire::signing::{Profile, sign};
use adcp_tests::usage::cpu;
use axum::http::{HeaderMap, HeaderValue};
use futures_util::future::join_all;

use crate::inputs::{ACCOUNT, Input, KEY};
use crate::servers::Running;

/// `/proc` counts in hundredths of a second, so this gives figures to 1%.
pub const MEASURED: Duration = Duration::from_secs(1);

/// A shared host's speed changes from one second to the next, so a server's figures are those of its middle round.
const ROUNDS: usize = 5;
const ROUND: Duration = Duration::from_millis(500);

const WARM_UP_REQUESTS: usize = 6_000;

pub struct Figures {
    /// The server's CPU time for one request.
    pub micros: f64,
    pub per_second: f64,
    pub p50: Duration,
    pub p99: Duration,
    pub peak_megabytes: f64,
}

pub struct Load<'a> {
    server: &'a Running,
    input: Input,
    client: reqwest::Client,
    url: String,
}

impl<'a> Load<'a> {
    pub fn new(server: &'a Running, input: &Input) -> Load<'a> {
        let mut body: serde_json::Value = serde_json::from_str(&input.body).expect("a body");
        if let Some((arguments, pin)) = body.pointer_mut("/params/arguments").zip(server.pin) {
            arguments["adcp_version"] = pin.into();
        }
        let input = Input { body: body.to_string(), ..input.clone() };
        Load { server, client: adcp_tests::net::http(), url: server.url(input.path), input }
    }

    /// Makes one request. Panics unless it gets the answer that the input asks for.
    pub async fn once(&self) -> String {
        let Input { body, proof, is_refused, accounts, signer, path } = &self.input;
        let body = body.replacen(KEY, &format!("{:032x}", fastrand::u128(..)), 2);
        let body = body.replacen(ACCOUNT, &format!("acc_{}", fastrand::usize(..*accounts)), 1);
        let mut headers = HeaderMap::new();
        let mut set = |name, value| headers.insert(name, HeaderValue::from_static(value));
        set("authorization", "Bearer test-token");
        set("content-type", "application/json");
        set("accept", "application/json, text/event-stream");
        if *path == "/a2a" {
            set("a2a-version", "1.0");
            set("a2a-extensions", "https://adcontextprotocol.org/extensions/adcp/v3");
        }
        if let Some(key) = signer {
            sign(&**key, Profile::V3_2, "POST", &self.url, &mut headers, body.as_bytes())
                .await
                .unwrap();
        }
        let response = self.client.post(&self.url).headers(headers).body(body).send().await;
        let response = response.expect("the server answers");
        let (status, text) = (response.status(), response.text().await.expect("a whole answer"));
        let failed =
            text.contains(if *path == "/a2a" { "adcp_error" } else { r#""isError":true"# });
        assert!(
            status == 200 && failed == *is_refused && text.contains(proof.0),
            "{status}: {text:.2000}"
        );
        text
    }

    /// Keeps `connections` requests in flight while `more` says so, and gives their latencies, sorted.
    pub async fn run(&self, connections: usize, more: impl Fn(usize) -> bool) -> Vec<Duration> {
        let (latencies, started) = (RefCell::new(Vec::new()), Cell::new(0));
        let caller = async || {
            while more(started.replace(started.get() + 1)) {
                let began = Instant::now();
                self.once().await;
                latencies.borrow_mut().push(began.elapsed());
            }
        };
        join_all((0..connections).map(|_| caller())).await;
        let mut latencies = latencies.into_inner();
        latencies.sort();
        latencies
    }

    /// Runs until the server has spent `budget` of CPU time, or has had `most` requests.
    async fn spend(&self, connections: usize, budget: Duration, most: usize) -> Vec<Duration> {
        let until = cpu(self.server.pid()) + budget;
        let (checked, spent) = (Cell::new(Instant::now()), Cell::new(false));
        let more = |made| {
            if checked.get().elapsed() > Duration::from_millis(20) {
                checked.set(Instant::now());
                spent.set(cpu(self.server.pid()) >= until);
            }
            made < most && !spent.get()
        };
        self.run(connections, more).await
    }

    pub async fn measure(&self, connections: usize) -> Figures {
        in_turn(std::slice::from_ref(self), connections).await.remove(0)
    }

    /// Checks an answer closely, and warms the server.
    async fn prepare(&self, connections: usize) {
        let (proof, least) = self.input.proof;
        let first = self.once().await;
        assert!(
            first.matches(proof).count() >= least,
            "fewer than {least} of {proof}: {first:.2000}"
        );
        if self.input.body.contains("the-same-key") {
            assert!(self.once().await.contains(r#""replayed":true"#), "it was not replayed");
        }
        self.spend(connections, self.server.warm_up, WARM_UP_REQUESTS).await;
    }

    async fn round(&self, connections: usize) -> Figures {
        let (pid, began) = (self.server.pid(), Instant::now());
        let before = cpu(pid);
        let latencies =
            self.spend(connections, ROUND.max(self.server.warm_up / 10), usize::MAX).await;
        let count = latencies.len();
        Figures {
            micros: (cpu(pid) - before).as_secs_f64() * 1e6 / count as f64,
            per_second: count as f64 / began.elapsed().as_secs_f64(),
            p50: latencies[count / 2],
            p99: latencies[count * 99 / 100],
            peak_megabytes: self.server.megabytes("VmHWM"),
        }
    }
}

/// Measures each load in turn, round after round, so that all meet the same changes in the host's speed.
pub async fn in_turn(loads: &[Load<'_>], connections: usize) -> Vec<Figures> {
    let mut rounds: Vec<Vec<Figures>> = Vec::new();
    for load in loads {
        load.prepare(connections).await;
        rounds.push(Vec::new());
    }
    for _ in 0..ROUNDS {
        for (load, own) in loads.iter().zip(&mut rounds) {
            own.push(load.round(connections).await);
        }
    }
    let middle = |mut own: Vec<Figures>| {
        let peak_megabytes = own[ROUNDS - 1].peak_megabytes;
        own.sort_by(|one, other| one.micros.total_cmp(&other.micros));
        Figures { peak_megabytes, ..own.swap_remove(ROUNDS / 2) }
    };
    rounds.into_iter().map(middle).collect()
}
