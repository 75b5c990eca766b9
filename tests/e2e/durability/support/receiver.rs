//! A webhook receiver that keeps each delivery's exact bytes.

use std::collections::VecDeque;
use std::sync::Arc;

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri};
use parking_lot::Mutex;
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Delivery {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub json: Value,
}

/// It never answers at `/dead`.
#[derive(Clone, Default)]
pub struct Receiver {
    pub origin: String,
    pub deliveries: Arc<Mutex<Vec<Delivery>>>,
    /// The next answers. After them it answers 200.
    pub statuses: Arc<Mutex<VecDeque<u16>>>,
}

impl Receiver {
    pub async fn start() -> Receiver {
        let receiver = Receiver::default();
        let shared = receiver.clone();
        let take = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
            if uri.path() == "/dead" {
                std::future::pending::<()>().await;
            }
            let json = serde_json::from_slice(&body).unwrap();
            shared.deliveries.lock().push(Delivery { path: uri.to_string(), headers, body, json });
            StatusCode::from_u16(shared.statuses.lock().pop_front().unwrap_or(200)).unwrap()
        };
        Receiver { origin: super::serve(axum::Router::new().fallback(take)).await, ..receiver }
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    /// Every delivery so far, once there are `count`.
    pub async fn has(&self, count: usize) -> Vec<Delivery> {
        super::until("a webhook", || async {
            Some(self.deliveries.lock().clone()).filter(|all| all.len() >= count)
        })
        .await
    }
}
