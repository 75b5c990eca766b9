//! Keys, signed messages and a loopback host for documents.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use adcp::mode::Mode;
use adcp::wire::destination::Destinations;
use adcp::wire::signing::{
    Algorithm, Failure, Keyring, Message, Profile, Signer, SigningKey, Verifier, sign,
};
use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use parking_lot::Mutex;
use serde_json::Value;

pub const URL: &str = "https://seller.example/mcp";

pub fn key() -> SigningKey {
    SigningKey::generate(Algorithm::Ed25519).unwrap().0
}

pub fn trusting(key: &SigningKey) -> Keyring {
    Keyring::new().pin("buyer", key.public_key().clone())
}

pub async fn signed(key: &dyn Signer, profile: Profile, body: &[u8]) -> HeaderMap {
    let mut headers = HeaderMap::new();
    sign(key, profile, "POST", URL, &mut headers, body).await.unwrap();
    headers
}

/// The agent that signed a message to [`URL`].
pub async fn verify(
    verifier: &Verifier,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<String, Failure> {
    let outcome = verifier.verify(&Message { method: "POST", url: URL, headers, body }).await;
    outcome.map(|verified| verified.agent).map_err(|error| error.failure())
}

/// The agent that a verifier takes a fresh message from `key` to be from.
pub async fn sender(verifier: &Verifier, key: &SigningKey) -> Result<String, Failure> {
    verify(verifier, &signed(key, verifier.profile(), b"{}").await, b"{}").await
}

/// A JWS in compact form.
pub async fn jws(key: &SigningKey, header: &Value, payload: &Value) -> String {
    let signed =
        [header, payload].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signature = key.sign(signed.as_bytes()).await.unwrap();
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}

/// Serves a router on loopback, and gives its `host:port`.
pub async fn serve(router: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async { axum::serve(listener, router).await });
    address
}

/// One document that a test can change. While it is empty, its host answers 503.
pub struct Document {
    pub url: String,
    text: Arc<Mutex<String>>,
    fetches: Arc<AtomicUsize>,
}

impl Document {
    pub async fn new(text: impl ToString) -> Document {
        let (text, fetches) =
            (Arc::new(Mutex::new(text.to_string())), Arc::new(AtomicUsize::new(0)));
        let shared = (text.clone(), fetches.clone());
        let host = serve(axum::Router::new().fallback(async move || {
            shared.1.fetch_add(1, Ordering::SeqCst);
            Some(shared.0.lock().clone())
                .filter(|text| !text.is_empty())
                .ok_or(StatusCode::SERVICE_UNAVAILABLE)
        }));
        Document { url: format!("http://{}/document", host.await), text, fetches }
    }

    pub fn set(&self, text: impl ToString) {
        *self.text.lock() = text.to_string();
    }

    pub fn fetches(&self) -> usize {
        self.fetches.load(Ordering::SeqCst)
    }
}

pub fn loopback_listed() -> Destinations {
    Destinations::new().allow(Mode::Live, "127.0.0.1").unwrap()
}
