//! The one message whose answer is read: the challenge that proves an endpoint is the buyer's.

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method};
use serde_json::Value;

use super::Outbox;
use crate::mode::Mode;
use crate::wire::destination::{Answer, Refusal};

const MAX_ANSWER: usize = 4096;
impl Outbox {
    /// Posts `body` now, signed with the mode's key whichever scheme the buyer chose for deliveries.
    pub(crate) async fn ask(&self, mode: Mode, url: &str, body: &Value) -> Result<Answer, Refusal> {
        let (url, body) = (self.destinations.check(mode, url)?, body.to_string());
        let mut request = reqwest::Request::new(Method::POST, url.clone());
        let headers = request.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        self.sign(mode, url.as_str(), headers, body.as_bytes()).await.map_err(Refusal::Failed)?;
        *request.body_mut() = Some(body.into());
        self.destinations.send(mode, request, MAX_ANSWER).await
    }
}
