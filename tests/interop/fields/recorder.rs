//! A proxy between an agent and its upstream, which keeps each request.

use std::sync::Arc;

use adcp_tests::net;
use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, Method, Uri, header};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

/// The ends of the mocks' paths that take a POST and change nothing.
const READS_BY_POST: [&str; 3] = ["/oauth/token", "/forecast", "/availability"];

pub struct Recorder {
    url: String,
    traffic: Arc<Mutex<Traffic>>,
}

#[derive(Default)]
pub struct Traffic {
    /// Each request that may have changed something, in order.
    pub writes: Vec<Value>,
    /// The last value of each parameter of the other requests. How often an agent polls leaves no trace.
    pub parameters: Map<String, Value>,
}

impl Recorder {
    pub async fn start(upstream: &str) -> Recorder {
        let traffic = Arc::<Mutex<Traffic>>::default();
        let shared = (traffic.clone(), net::http(), upstream.to_owned());
        let forward = move |method: Method, uri: Uri, mut headers: HeaderMap, body: Bytes| {
            let (traffic, http, upstream) = shared.clone();
            async move {
                traffic.lock().note(&method, &uri, &body);
                headers.remove(header::HOST);
                let request = http.request(method, format!("{upstream}{uri}"));
                let response = request.headers(headers).body(body).send().await;
                let response = response.expect("the upstream responds");
                let status = response.status();
                let body = response.bytes().await.expect("the upstream's response is whole");
                (status, [(header::CONTENT_TYPE, "application/json")], body)
            }
        };
        Recorder { url: net::serve(|_| Router::new().fallback(forward)).await, traffic }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// What has passed since the last call.
    pub fn take(&self) -> Traffic {
        std::mem::take(&mut self.traffic.lock())
    }
}

impl Traffic {
    fn note(&mut self, method: &Method, uri: &Uri, body: &[u8]) {
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        if method != Method::GET && !READS_BY_POST.iter().any(|end| uri.path().ends_with(end)) {
            self.writes.push(json!({ "call": format!("{method} {uri}"), "body": body }));
            return;
        }
        let url = reqwest::Url::parse(&format!("http://127.0.0.1{uri}")).expect("a URL");
        self.parameters.extend(url.query_pairs().map(|(name, value)| (name.into(), value.into())));
        self.parameters.extend(body.as_object().cloned().unwrap_or_default());
    }
}
