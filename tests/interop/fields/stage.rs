//! One live caller, with whatever a request needs it to have done first.

use std::collections::HashMap;
use std::time::Duration;

use adcp::types::{Idempotency, tool};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};

use crate::agent::Agent;
use crate::evidence::Observation;
use crate::tables::{Baseline, TABLES};

pub struct Stage<'a> {
    pub agent: &'a Agent,
    caller: String,
    /// The response to each step that has been taken.
    taken: HashMap<String, Value>,
}

impl<'a> Stage<'a> {
    pub fn new(agent: &'a Agent) -> Stage<'a> {
        Stage { agent, caller: agent.new_caller(), taken: HashMap::new() }
    }

    /// Takes a step of `requests.yaml`, unless it has been taken.
    pub async fn take(&mut self, name: &str) -> Result<&Value, String> {
        if !self.taken.contains_key(name) {
            let response = Box::pin(self.call_step(name)).await?;
            if let Some(error) = response.get("adcp_error") {
                return Err(format!("the step {name} failed: {error}"));
            }
            self.taken.insert(name.to_owned(), response);
        }
        Ok(&self.taken[name])
    }

    async fn call_step(&mut self, name: &str) -> Result<Value, String> {
        let step = TABLES.requests.steps.get(name).unwrap_or_else(|| panic!("no step {name}"));
        for earlier in &step.after {
            self.take(earlier).await?;
        }
        let request = self.request(&step.tool, &step.request).await?;
        Ok(self.send(&step.tool, &request).await.0)
    }

    /// A request with its placeholders filled in, and with a new key if the tool needs one.
    pub async fn request(&mut self, name: &str, written: &Value) -> Result<Value, String> {
        let mut request = self.fill(written).await?;
        if tool(name).is_some_and(|tool| tool.idempotency == Idempotency::Required) {
            request["idempotency_key"] = format!("key-{:032x}", fastrand::u128(..)).into();
        }
        Ok(request)
    }

    async fn fill(&mut self, written: &Value) -> Result<Value, String> {
        Ok(match written {
            Value::Array(items) => {
                let mut filled = Vec::new();
                for item in items {
                    filled.push(Box::pin(self.fill(item)).await?);
                }
                filled.into()
            }
            Value::Object(fields) => {
                let mut filled = Map::new();
                for (name, value) in fields {
                    filled.insert(name.clone(), Box::pin(self.fill(value)).await?);
                }
                filled.into()
            }
            Value::String(text) => match text.strip_prefix('$') {
                Some(reference) => Box::pin(self.look_up(reference)).await?,
                None => written.clone(),
            },
            _ => written.clone(),
        })
    }

    /// The value of one placeholder. `requests.yaml` lists their forms.
    async fn look_up(&mut self, reference: &str) -> Result<Value, String> {
        let (name, rest) = reference.split_at(reference.find('/').unwrap_or(reference.len()));
        let date = || {
            let days: i64 = rest[1..].parse().expect("a number of days");
            (Timestamp::now() + SignedDuration::from_hours(24 * days)).strftime("%F").to_string()
        };
        let whole = match name {
            "own" => {
                return Ok((self.agent.upstream.url().replace("http:", "https:") + rest).into());
            }
            "date" => return Ok(date().into()),
            "day" => return Ok(format!("{}T00:00:00Z", date()).into()),
            _ => match given(self.agent.name, name) {
                Some(value) => self.fill(value).await?,
                None => self.take(name).await?.clone(),
            },
        };
        whole.pointer(rest).cloned().ok_or_else(|| format!("${reference} is not in {whole}"))
    }

    /// The final response, or else the first one and the tickets for which its task waits.
    async fn send(&self, tool: &str, request: &Value) -> (Value, Vec<Value>) {
        let response = self.agent.call(&self.caller, tool, request).await;
        if response["status"] != "submitted" || tool == "get_task_status" {
            return (response, Vec::new());
        }
        let poll = json!({ "task_id": response["task_id"], "include_result": true });
        for _ in 0..300 {
            let buy = request.get("media_buy_id");
            let mut tickets = buy.map(|_| self.agent.new_tickets()).unwrap_or_default();
            tickets.retain(|ticket| ticket.get("media_buy_id") == buy);
            if !tickets.is_empty() {
                return (response, tickets);
            }
            let mut task = self.agent.call(&self.caller, "get_task_status", &poll).await;
            match task["status"].as_str() {
                Some("submitted" | "working") => {
                    tokio::time::sleep(Duration::from_millis(200)).await
                }
                Some("completed") => return (task["result"].take(), tickets),
                _ => return (json!({ "adcp_error": task["error"] }), tickets),
            }
        }
        panic!("{tool} has no ticket, and does not end: {response}");
    }

    /// Sends a request, and gathers all that can be seen of it from outside.
    pub async fn observe(
        &mut self,
        tool: &str,
        request: &Value,
        baseline: &Baseline,
    ) -> Result<Observation, String> {
        self.agent.upstream.take();
        let (response, mut tickets) = self.send(tool, request).await;
        if baseline.tickets {
            tickets = self.agent.new_tickets();
        }
        let traffic = self.agent.upstream.take();
        let mut later = Map::new();
        for read in baseline.reads.iter().filter(|_| response.get("adcp_error").is_none()) {
            later.insert(read.clone(), self.call_step(read).await?);
        }
        Ok(Observation(json!({
            "response": response,
            "upstream": { "writes": traffic.writes, "parameters": traffic.parameters },
            "tickets": tickets,
            "later": later,
        })))
    }
}

/// The value that `requests.yaml` gives a name for one example.
fn given(example: &str, name: &str) -> Option<&'static Value> {
    let own = TABLES.requests.examples.get(example).and_then(|own| own.given.get(name));
    own.or_else(|| TABLES.requests.given.get(name))
}
