//! The `/_scenario` routes, by which a test inspects, resets and scripts a mock.

use axum::body::Body;
use serde_json::{Value, json};

use super::answer::{Answer, Outcome, error, ok};
use super::route::Dialect;
use super::script::{Script, drop_stacks};
use super::server::{Mock, Request, is_secret, read};
use super::state::State;
use super::webhook;

const MAX_BODY: usize = 1_000_000;
/// How many webhook attempts are kept. Older ones are dropped.
const MAX_WEBHOOKS: usize = 256;

impl Mock {
    /// Without the control token, these routes look as if they did not exist.
    pub(super) async fn control(&self, request: &Request<'_>, body: Body) -> Outcome {
        if !is_secret(request.header("x-mock-control-token"), &self.about.control_token) {
            return Err(request.unrouted());
        }
        let body =
            async { Dialect { trims: true, ..Dialect::PLAIN }.read(&read(body, MAX_BODY).await?) };
        match (request.method, request.url.path()) {
            ("GET", "/_scenario/state") => ok(self.describe()),
            ("POST", "/_scenario/reset") => {
                *self.state.lock() = State::seeded(self.platform, &self.fixture);
                ok(json!({ "reset": true, "state": self.describe() }))
            }
            ("GET", "/_scenario/scripts") => ok(json!({ "scripts": scripts(&self.state.lock()) })),
            ("DELETE", "/_scenario/scripts") => {
                self.state.lock().scripts.clear();
                ok(json!({ "cleared": true }))
            }
            ("POST", "/_scenario/script") => {
                let script = Script::read(&body.await?)
                    .map_err(|cause| error(400, "invalid_scenario_script", cause))?;
                let answer = Answer::new(201, json!({ "script_id": script.id }));
                self.state.lock().scripts.push(script);
                Ok(answer)
            }
            ("GET", "/_scenario/webhooks") => ok(json!({ "webhooks": self.state.lock().webhooks })),
            ("POST", "/_scenario/webhooks/emit") => {
                let attempt = drop_stacks(webhook::emit(&body.await?).await?);
                let webhooks = &mut self.state.lock().webhooks;
                if webhooks.len() == MAX_WEBHOOKS {
                    webhooks.pop_front();
                }
                webhooks.push_back(attempt.clone());
                ok(attempt)
            }
            _ => Err(request.unrouted()),
        }
    }

    fn describe(&self) -> Value {
        let state = &mut *self.state.lock();
        json!({
            "specialism": self.platform.name,
            "snapshot": state.snapshot(self.platform),
            "scripts": scripts(state),
            "webhooks": state.webhooks,
            "idempotency": { "entries": state.replays.len() },
        })
    }
}

fn scripts(state: &State) -> Value {
    state.scripts.iter().map(Script::describe).collect()
}
