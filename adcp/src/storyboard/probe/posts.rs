//! Probes of endpoints that the user names: a buyer's webhook receiver, and a Trusted Match router.

use http::{HeaderMap, HeaderValue};
use serde_json::Value;
use url::Url;

use super::fetch::post;
use crate::storyboard::report::Outcome;
use crate::storyboard::run::agent::Seen;
use crate::storyboard::run::{Flow, Turn};
use crate::storyboard::value::{items, uuid};

impl Turn<'_> {
    async fn post_to(&mut self, endpoint: &str, headers: HeaderMap, body: Value) -> Flow<Seen> {
        let url = self.runner.endpoints.get(endpoint).and_then(|url| Url::parse(url).ok());
        let url = url.ok_or_else(|| format!("the `{endpoint}` endpoint is not a URL"))?;
        let text = body.to_string();
        self.result.request = Some(body);
        Ok(post(&url, headers, text).await?)
    }

    pub(super) async fn replay_webhook(&mut self) -> Flow<Seen> {
        let named = self.step.spec.vector_ref.as_deref().unwrap_or_default();
        let parts =
            named.split_once('#').and_then(|(file, place)| Some((file, place.split_once('/')?)));
        let (file, (group, id)) = parts.ok_or("`vector_ref` must be FILE#GROUP/ID")?;
        let vectors = self.step.story.release.data(file)?;
        let vector = items(&vectors[group])
            .iter()
            .find(|vector| vector["id"] == id)
            .ok_or_else(|| format!("there is no vector `{named}`"))?;
        let seen = self.post_to("webhook", HeaderMap::new(), vector["payload"].clone()).await?;
        let is_bad = self.step.spec.expect_error || group == "negative";
        let (description, expected) = if is_bad {
            ("The receiver refuses it", "not 2xx")
        } else {
            ("The receiver takes it", "2xx")
        };
        self.expect(description, Outcome::of(seen.ok != is_bad, expected, seen.status));
        Ok(seen)
    }

    pub(super) async fn ask_router(&mut self, endpoint: &str, is_wrong: bool) -> Flow<Seen> {
        let wrong =
            HeaderValue::try_from(format!("Bearer invalid-{}", uuid())).ok().filter(|_| is_wrong);
        let headers = wrong.map(|wrong| (http::header::AUTHORIZATION, wrong)).into_iter().collect();
        let request = self.resolved(self.step.request().cloned().unwrap_or_default().into())?;
        self.post_to(endpoint, headers, request).await
    }
}
