//! The `expect_webhook…` tasks.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::discovery::KEYS;
use super::listener::Delivery;
use super::{Probe, WebhookListener};
use crate::storyboard::report::Outcome;
use crate::storyboard::report::SkipReason::{PrerequisiteFailed, UnsatisfiedContract};
use crate::storyboard::run::agent::Seen;
use crate::storyboard::run::{Flow, Turn};
use crate::storyboard::value::{Path, same};
use crate::wire::signing::{Jwks, Keyring, Message, Profile, Verifier};

type Deliveries = [(String, Arc<Delivery>)];

fn is_key(key: &Value) -> bool {
    key.as_str().is_some_and(|key| {
        (16..=255).contains(&key.len())
            && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.:-".contains(&byte))
    })
}

impl Turn<'_> {
    pub(super) async fn expect_webhooks(&mut self, probe: Probe) -> Flow<Seen> {
        let spec = self.step.spec;
        let listener = self
            .runner
            .listener
            .as_ref()
            .ok_or_else(|| UnsatisfiedContract.because("give --webhook-receiver"))?;
        let trigger = spec.triggered_by.as_deref();
        if let Some(trigger) = trigger.filter(|trigger| !self.context.passed(trigger)) {
            return Err(PrerequisiteFailed.because(format!("`{trigger}` did not pass")).into());
        }
        let fetched = self
            .context
            .run
            .documents
            .get(KEYS)
            .and_then(|keys| serde_json::from_value(keys.clone()).ok());
        let keys: Option<Jwks> = self.runner.webhook_keys.clone().or(fetched);
        if probe == Probe::WebhookSignature && keys.is_none() {
            return Err(UnsatisfiedContract
                .because("the agent's keys are not known; give --webhook-jwks")
                .into());
        }
        let mut filter = self.resolved(spec.filter.clone().unwrap_or_default())?;
        // Beside `body`, `operation_id` names the receiver's address, which `triggered_by` has done.
        filter.as_object_mut().map(|members| members.shift_remove("operation_id"));
        let wanted = filter.get("body").unwrap_or(&filter).as_object();
        let matches = |body: &Value| {
            wanted
                .into_iter()
                .flatten()
                .all(|(path, value)| Path(path).get(body).is_some_and(|own| same(own, value)))
        };

        let (enough, usual) = match probe {
            Probe::NoWebhook => (1, 5.0),
            Probe::WebhookRetries => {
                ((spec.retry_trigger.refusals() + 1).max(spec.least_deliveries()), 90.0)
            }
            _ if spec.expect_max_deliveries_per_logical_event.is_some() => (usize::MAX, 30.0),
            _ => (1, 30.0),
        };
        let longest_wait = Duration::from_secs_f64(
            spec.timeout_seconds.filter(|seconds| *seconds > 0.0).unwrap_or(usual).min(300.0),
        );
        let run = self.context.run.id.clone().unwrap_or_default();
        let came = listener.wait((&run, trigger), matches, enough, longest_wait).await;
        match probe {
            Probe::NoWebhook => {
                self.expect("No webhook comes", Outcome::of(came.is_empty(), 0, came.len()))
            }
            _ if came.is_empty() => {
                return Err(format!(
                    "no_webhook_received: none that matches {filter} came within {longest_wait:?}"
                )
                .into());
            }
            Probe::Webhook => self.check_payload(&came),
            Probe::WebhookRetries => self.check_retries(&came),
            _ => {}
        }
        // A sender that was given credentials of the older kind does not sign.
        let is_signed =
            came.iter().any(|(_, delivery)| crate::wire::signing::is_signed(&delivery.headers));
        if let Some(keys) = keys.filter(|_| {
            probe == Probe::WebhookSignature || probe == Probe::WebhookRetries && is_signed
        }) {
            let outcome = verify(keys, listener, &run, &came).await;
            self.expect("Each delivery has a valid signature of its own", outcome);
        }
        Ok(Seen::found(came.first().map(|(_, delivery)| delivery.body.clone()).unwrap_or_default()))
    }

    /// Adds the result of something that the step's task itself demands.
    pub(super) fn expect(&mut self, description: &str, outcome: Outcome) {
        self.note(self.step.task(), description, self.step.line, outcome);
    }

    fn check_payload(&mut self, came: &Deliveries) {
        let (spec, first) = (self.step.spec, &came[0].1.body);
        self.expect(
            "The webhook is a JSON object",
            Outcome::of(first.is_object(), "an object", first.clone()),
        );
        if let Some(schema) = &spec.webhook_payload_schema_ref {
            self.expect("The webhook matches its schema", self.against_schema(schema, first));
        }
        if spec.expect_idempotency_key != Some(false) {
            let key = &first["idempotency_key"];
            self.expect(
                "The webhook has an idempotency key",
                Outcome::of(is_key(key), "16 to 255 of A-Z a-z 0-9 _ . : -", key.clone()),
            );
        }
        if let Some(most) = spec.expect_max_deliveries_per_logical_event {
            let keys = keys_of(came);
            self.expect(
                "No event is sent again as a new one",
                Outcome::of(
                    keys.len() <= most,
                    format!("at most {most} keys"),
                    Value::from_iter(keys),
                ),
            );
        }
    }

    fn check_retries(&mut self, came: &Deliveries) {
        let least = self.step.spec.least_deliveries();
        self.expect(
            "A refused webhook is sent again",
            Outcome::of(came.len() >= least, format!("at least {least} deliveries"), came.len()),
        );
        let (keys, all_keyed) = (
            keys_of(came),
            came.iter().all(|(_, delivery)| is_key(&delivery.body["idempotency_key"])),
        );
        self.expect(
            "Each retry has the first idempotency key",
            Outcome::of(all_keyed && keys.len() == 1, "one key", Value::from_iter(keys)),
        );
    }
}

fn keys_of(came: &Deliveries) -> BTreeSet<&str> {
    came.iter().filter_map(|(_, delivery)| delivery.body["idempotency_key"].as_str()).collect()
}

async fn verify(keys: Jwks, listener: &WebhookListener, run: &str, came: &Deliveries) -> Outcome {
    let verifier = Verifier::new(Profile::Webhook, Keyring::new().pin("agent", keys));
    for (step, delivery) in came {
        let url = listener.address(run, step);
        if let Err(error) = verifier
            .verify(&Message {
                method: "POST",
                url: &url,
                headers: &delivery.headers,
                body: &delivery.bytes,
            })
            .await
        {
            return Outcome::of(false, "a valid signature", error.code());
        }
    }
    Outcome::Passed
}
