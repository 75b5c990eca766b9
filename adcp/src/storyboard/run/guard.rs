//! Keeps a storyboard from changing an account that may be live.

use serde_json::{Value, json};

use super::agent::{CONTROLLER, Seen};
use super::call::finalizes;
use super::{Flow, Turn};
use crate::client::Client;
use crate::storyboard::report::SkipReason;
use crate::storyboard::value::{Path, items};
use crate::wire::http::is_loopback;

/// A tool that the specification does not have may do anything, but for the name kept for one that is made up.
fn mutates(tool: &str, request: &Value) -> bool {
    match tool {
        "get_products" => finalizes(request),
        "tasks_get" | "tasks/get" | "no_such_tool" => false,
        CONTROLLER => !request["scenario"]
            .as_str()
            .is_some_and(|name| name == "list_scenarios" || name.starts_with("query_")),
        _ => crate::types::tool(tool).is_none_or(|tool| tool.mutating),
    }
}

/// Each account that a request names; `null`, the caller's own, if it names none.
fn accounts(request: &Value) -> Vec<Value> {
    let entries = items(&request["accounts"]).iter().chain(items(&request["usage"]));
    let of_entries = entries.map(|entry| {
        let mut reference = entry.get("account").unwrap_or(entry).clone();
        let identity =
            ["account_id", "brand", "operator", "operator_unit", "currency", "timezone", "sandbox"];
        reference
            .as_object_mut()
            .into_iter()
            .for_each(|members| members.retain(|key, _| identity.contains(&key.as_str())));
        reference
    });
    let named: Vec<_> = request.get("account").cloned().into_iter().chain(of_entries).collect();
    if named.is_empty() { vec![Value::Null] } else { named }
}

impl Turn<'_> {
    pub fn is_guarded(&self) -> bool {
        !self.runner.allow_live
            && (self.runner.guard_loopback || !is_loopback(&self.agent.endpoint))
    }

    /// Lets a call through if it changes nothing, or if each account that it names is shown to be a test one.
    pub async fn guard(&self, client: &Client, tool: &str, request: &Value) -> Flow<()> {
        if !self.is_guarded() || !mutates(tool, request) {
            return Ok(());
        }
        for account in accounts(request) {
            // What one caller was shown says nothing of another's accounts.
            let key = format!("{:?} {account}", self.step.spec.auth);
            if self.agent.test_accounts.lock().contains(&key) {
                continue;
            }
            if !self.is_shown_as_test(client, &account).await {
                let which = if account.is_null() {
                    "the caller's account".to_owned()
                } else {
                    format!("account {account}")
                };
                let why = format!(
                    "`{tool}` may spend money, and the agent has not shown {which} to be a test one; use a sandbox account, or give --allow-live"
                );
                return Err(SkipReason::LiveGuard.because(why).into());
            }
            self.agent.test_accounts.lock().insert(key);
        }
        Ok(())
    }

    /// A `sandbox` flag in a request proves nothing: only the agent's own answer does.
    async fn is_shown_as_test(&self, client: &Client, account: &Value) -> bool {
        let ask = |tool: &'static str, mut request: Value| async move {
            if !self.agent.has(tool) {
                return None;
            }
            if !account.is_null() {
                request["account"] = account.clone();
            }
            self.agent.stamp(&mut request);
            let seen = Seen::answer(tool, client.call_raw(tool, &request).await.ok()?);
            seen.ok.then_some(seen.data)
        };
        let page = json!({ "max_results": 1 });
        let reads = [
            ("get_media_buys", json!({ "pagination": page })),
            ("list_creatives", json!({ "pagination": page })),
            (
                "get_products",
                json!({ "buying_mode": "brief", "brief": "Any product", "pagination": page }),
            ),
            ("get_signals", json!({ "signal_spec": "Any signal", "pagination": page })),
        ];
        for (tool, request) in reads {
            if let Some(said) =
                ask(tool, request).await.and_then(|answer| answer["sandbox"].as_bool())
            {
                return said;
            }
        }
        let listed = ask("list_accounts", json!({})).await.unwrap_or_default();
        let is_named = |entry: &&Value| {
            ["account_id", "brand.domain", "operator"].iter().all(|path| {
                Path(path).get(account).is_none_or(|own| Path(path).get(entry) == Some(own))
            })
        };
        let mut named = items(&listed["accounts"]).iter().filter(is_named).peekable();
        if named.peek().is_some()
            && listed["pagination"]["has_more"] != true
            && named.all(|entry| entry["sandbox"] == true)
        {
            return true;
        }
        // A controller must refuse any account but a test one.
        account["sandbox"] == true
            && ask(CONTROLLER, json!({ "scenario": "list_scenarios" })).await.is_some()
    }
}
