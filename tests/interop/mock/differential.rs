//! Sends the same seeded requests, valid and invalid, to both mocks, and compares the answers.
//!
//! `ADCP_MOCK_SEED` and `ADCP_MOCK_REQUESTS` make it another run, or a longer one.

use std::collections::BTreeSet;

use adcp::testing::MockServer;
use adcp_tests::env::setting;
use adcp_tests::peers::{self, OfficialMock};
use serde_json::Value;

use crate::compare::{Pairs, generated};
use crate::requests::{Generator, Request};

struct Answer {
    status: u16,
    /// The media type, and a header that scripts set.
    headers: [Option<String>; 2],
    body: String,
}

struct Both {
    official: OfficialMock,
    ours: MockServer,
    http: reqwest::Client,
    pairs: Pairs,
    generator: Generator,
    /// The routes that the official mock has counted.
    counted: BTreeSet<String>,
    differences: Vec<String>,
}

impl Both {
    async fn send(
        &self,
        origin: &str,
        request: &Request,
        reword: impl Fn(&str) -> String,
    ) -> Answer {
        let url = format!("{origin}{}", reword(&request.target));
        let mut sending = self.http.request(request.method.parse().unwrap(), url);
        for (name, value) in &request.headers {
            sending = sending.header(name, reword(value));
        }
        let response = sending.body(reword(&request.body)).send().await.unwrap();
        let headers = ["content-type", "retry-after"].map(|name| {
            Some(response.headers().get(name)?.to_str().ok()?.split(';').next()?.to_owned())
        });
        Answer { status: response.status().as_u16(), headers, body: response.text().await.unwrap() }
    }

    /// Sends a request to both, notes any difference, and returns the official status.
    async fn exchange(&mut self, request: &Request) -> u16 {
        // Delivery grows with the clock, which the mocks read a moment apart. A real difference comes again.
        let paced = request.method == "GET" && request.target.contains("/delivery");
        let mut rereads = if paced { 2 } else { 0 };
        let (official, ours, compared) = loop {
            let official = self.send(&self.official.url, request, str::to_owned).await;
            let ours = self.send(self.ours.url(), request, |text| self.pairs.translate(text)).await;
            let compared = self.compare(request, &official, &ours);
            if compared.is_ok() || rereads == 0 || official.status != 200 || ours.status != 200 {
                break (official, ours, compared);
            }
            rereads -= 1;
        };
        if let Err(difference) = compared {
            self.differences.push(format!(
                "{difference}\n{request:?}\nofficial: {} {:.1500}\nours: {} {:.1500}",
                official.status, official.body, ours.status, ours.body
            ));
            assert!(self.differences.len() < 5, "{}", self.differences.join("\n\n"));
        }
        for (prefix, id) in self.pairs.fresh.drain(..) {
            self.generator.known.entry(prefix).or_default().push(id);
        }
        official.status
    }

    fn compare(
        &mut self,
        request: &Request,
        official: &Answer,
        ours: &Answer,
    ) -> Result<(), String> {
        if official.status != ours.status
            || (official.status != 204 && official.headers != ours.headers)
        {
            return Err(format!(
                "statuses or headers differ: {:?}, {:?}",
                official.headers, ours.headers
            ));
        }
        let Ok(mut expected) = serde_json::from_str::<Value>(&official.body) else {
            // A served page has the tag on its last line but one.
            let tag = |page: &str| page.lines().nth_back(1).unwrap_or(page).to_owned();
            let same = self.pairs.reword(&tag(&official.body)) == tag(&ours.body);
            return same.then_some(()).ok_or("pages differ".into());
        };
        let mut got: Value = serde_json::from_str(&ours.body).map_err(|error| error.to_string())?;
        if let Some(traffic) = expected["traffic"].as_object() {
            self.counted.extend(traffic.keys().cloned());
        }
        // A report from a creative's creation has today's date, which may change between the calls.
        let from_creation =
            request.target.contains("/delivery") && !request.target.contains("start=");
        for answer in [&mut expected, &mut got].into_iter().filter(|_| from_creation) {
            let days = answer.get_mut("breakdown").and_then(Value::as_array_mut);
            days.into_iter().flatten().for_each(|day| day["date"] = Value::Null);
        }
        let of_new_record = request.target.split('/').any(|segment| generated(segment).is_some());
        let drawn = expected.get("estimated_size").or(expected.get("breakdown")).is_some();
        self.pairs.compare("", &expected, &got, of_new_record && drawn)
    }
}

/// Every route that the official mock can count, by the names in its program.
fn official_routes(specialism: &str) -> BTreeSet<String> {
    let program = peers::sdk().join(format!("dist/lib/mock-server/{specialism}/server.mjs"));
    let program = std::fs::read_to_string(program).unwrap();
    program
        .split("bump(\"")
        .skip(1)
        .filter_map(|rest| Some(rest.split_once('"')?.0.into()))
        .collect()
}

async fn agree(specialism: &str) {
    let all: Value = serde_json::from_str(include_str!("samples.json")).unwrap();
    let (official, ours) =
        (OfficialMock::start(specialism), MockServer::spawn(specialism).await.unwrap());
    assert_eq!(official.key, ours.key());
    let receiver = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = receiver.local_addr().unwrap().port().to_string();
    tokio::spawn(axum::serve(receiver, axum::Router::new().fallback(async || "")).into_future());

    let mut pairs = Pairs::default();
    pairs.pair("ctrl", &official.control_token, ours.control_token());
    pairs.phrases.insert(official.url.clone(), ours.url().into());
    let known = [
        ("key", &official.key),
        ("ctrl", &official.control_token),
        ("receiver", &port),
        ("hash", &"a".repeat(64)),
    ];
    let generator = Generator {
        rng: fastrand::Rng::with_seed(setting("ADCP_MOCK_SEED", 1)),
        platform: all[specialism].clone(),
        known: known.map(|(name, value)| (name.into(), vec![value.clone()])).into(),
    };
    let http = adcp_tests::net::http();
    let (counted, differences) = Default::default();
    let mut both = Both { official, ours, http, pairs, generator, counted, differences };

    let (own, control) = (&all[specialism]["samples"], &all["control"]);
    let (mut succeeded, mut refused) = (BTreeSet::new(), 0);
    let rounds = setting("ADCP_MOCK_REQUESTS", 3000);
    let mut last = None;
    for round in 0..rounds {
        // The first sample signs in, or shows the names that later answers embed.
        if round % 50 == 0 {
            let opening = both.generator.request(&own[0], false);
            both.exchange(&opening).await;
        }
        // Idempotency keys come from a window that slides, so they are sometimes new and sometimes used.
        if round % 10 == 0 {
            both.generator.known.entry("once".into()).or_default().push(format!("key-{round}"));
        }
        let from = if both.generator.one_in(8) { control } else { own };
        let sample = both.generator.pick(from);
        let request = both.generator.request(&sample, true);
        match both.exchange(&request).await {
            ..300 => drop(succeeded.insert(sample[0].to_string())),
            _ => refused += 1,
        }
        // An earlier request again tries both kinds of idempotency.
        if let Some(earlier) = last.take_if(|_| both.generator.one_in(3)) {
            both.exchange(&earlier).await;
        }
        last = last.or(Some(request).filter(|request| request.method == "POST"));
        if round % 1000 == 999 {
            for closing in all["closing"].as_array().unwrap() {
                let request = both.generator.request(closing, false);
                assert_eq!(both.exchange(&request).await, 200);
            }
        }
    }
    assert!(both.differences.is_empty(), "{}", both.differences.join("\n\n"));
    for sample in [own, control].into_iter().flat_map(|samples| samples.as_array().unwrap()) {
        assert!(succeeded.contains(&sample[0].to_string()), "{} never succeeded", sample[0]);
    }
    assert!(refused > rounds / 10, "only {refused} requests were refused");
    let routes = official_routes(specialism);
    assert!(routes.len() >= 5, "{routes:?}");
    assert_eq!(
        routes.difference(&both.counted).collect::<Vec<_>>(),
        [""; 0],
        "routes never reached"
    );
}

crate::for_each_specialism!(agree);
