//! Plain HTTP, for probes. No credential goes with it.

use std::time::Duration;

use http::{HeaderMap, StatusCode};
use serde_json::Value;
use url::Url;

use crate::mode::Mode;
use crate::storyboard::run::Turn;
use crate::storyboard::run::agent::Seen;
use crate::wire::destination::Destinations;
use crate::wire::http::{client_for, describe, is_loopback, read_capped};

const MAX_BYTES: usize = 256 << 10;
const MAX_REDIRECTS: usize = 3;

fn seen(status: StatusCode, headers: HeaderMap, body: &[u8]) -> Seen {
    let data =
        serde_json::from_slice(body).unwrap_or_else(|_| Value::from(String::from_utf8_lossy(body)));
    Seen {
        ok: status.is_success(),
        data,
        status: Some(status.as_u16()),
        headers,
        ..Seen::default()
    }
}

/// Posts to an address that the user gave.
pub(super) async fn post(url: &Url, headers: HeaderMap, body: String) -> Result<Seen, String> {
    let client = client_for(url).timeout(Duration::from_secs(30)).build().map_err(describe)?;
    let request =
        client.post(url.clone()).header("content-type", "application/json").headers(headers);
    let response = request.body(body).send().await.map_err(describe)?;
    let (status, headers) = (response.status(), response.headers().clone());
    Ok(seen(
        status,
        headers,
        &read_capped(response, MAX_BYTES).await.map_err(|error| error.to_string())?,
    ))
}

impl Turn<'_> {
    /// Fetches an address that the agent gave. It must be public HTTPS, the agent's own host and port,
    /// or loopback if the agent is on loopback.
    pub(super) async fn fetch(&self, url: &str, follows: bool) -> Result<Seen, String> {
        let mut url =
            Url::parse(url).map_err(|error| format!("the address is not valid: {error}"))?;
        let agent = &self.agent.endpoint;
        let own = format!(
            "{}:{}",
            agent.host_str().unwrap_or_default(),
            agent.port_or_known_default().unwrap_or(0)
        );
        let rules =
            Destinations::new().allow(Mode::Live, &own).map_err(|refusal| refusal.to_string())?;
        for _ in 0..=MAX_REDIRECTS {
            let place = url[..url::Position::AfterPath].to_owned();
            if url
                .domain()
                .is_some_and(|name| name.ends_with(".example") || name.ends_with(".invalid"))
                && url.host() != agent.host()
            {
                return Err(format!("{place}: no host can have this name"));
            }
            let mode =
                if is_loopback(&url) && is_loopback(agent) { Mode::Mock } else { Mode::Live };
            let answer = rules
                .get(mode, url.as_str(), MAX_BYTES)
                .await
                .map_err(|refusal| format!("{place}: {refusal}"))?;
            let next = answer
                .headers
                .get("location")
                .filter(|_| follows && answer.status.is_redirection());
            match next.and_then(|next| url.join(next.to_str().ok()?).ok()) {
                Some(next) => url = next,
                None => return Ok(seen(answer.status, answer.headers, &answer.body)),
            }
        }
        Err(format!("more than {MAX_REDIRECTS} redirects"))
    }

    /// Fetches a JSON object.
    pub(super) async fn document(&self, url: &str) -> Result<Value, String> {
        let Seen { ok, data, status, .. } = self.fetch(url, true).await?;
        let place = url.split('?').next().unwrap_or(url);
        if ok && data.is_object() {
            Ok(data)
        } else {
            Err(format!("{place}: HTTP {}, and no JSON object", status.unwrap_or(0)))
        }
    }
}
