//! Every tool of the domains that have no example agent, from the wire to its handler and back.

use std::sync::Arc;

use adcp::prelude::*;
use adcp_tests::documents::{Documents, seeds};
use adcp_tests::shop::call;
use parking_lot::Mutex;
use serde_json::{Value, json};

/// Gives the answer that it was handed, and keeps the call that it got.
#[derive(Clone, Default)]
struct Parrot {
    answer: Arc<Mutex<Value>>,
    heard: Arc<Mutex<Vec<(&'static str, Value)>>>,
}

#[adcp::platform]
impl Platform for Parrot {
    type Upstream = NoUpstream;

    async fn resolve(&self, who: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        Ok(Account::new(who.name(), Mode::Sandbox, ()))
    }
}

macro_rules! parrot {
    ($($Domain:ident $name:literal $tools:tt)*) => { $(parrot!(@one $Domain $Domain $tools);)* };
    (@one Governance $($rest:tt)*) => { parrot!(@write $($rest)*); };
    (@one Brand $($rest:tt)*) => { parrot!(@write $($rest)*); };
    (@one PropertyLists $($rest:tt)*) => { parrot!(@write $($rest)*); };
    (@one CollectionLists $($rest:tt)*) => { parrot!(@write $($rest)*); };
    (@one ContentStandards $($rest:tt)*) => { parrot!(@write $($rest)*); };
    (@one $($other:tt)*) => {};
    (@write $Domain:ident { $($Tool:ident $method:ident $Request:ident $summary:literal;)* }) => {
        #[adcp::platform]
        impl $Domain for Parrot {
            $(async fn $method(&self, request: $Request, _: &Ctx<Self>) -> Reply<$Tool> {
                self.heard.lock().push((stringify!($method), request.to_value()));
                done(<$Tool as Tool>::Output::from_value(&self.answer.lock())?)
            })*
        }
    };
}

adcp::types::for_each_tool!(parrot);

/// The members that the SDK reads or writes itself.
const ENVELOPE: [&str; 9] = [
    "adcp_version",
    "adcp_major_version",
    "push_notification_config",
    "context",
    "replayed",
    "sandbox",
    "adcp_error",
    "task_id",
    "status",
];

fn body(mut document: Value) -> Value {
    document.as_object_mut().unwrap().retain(|name, _| !ENVELOPE.contains(&name.as_str()));
    document
}

/// A valid answer of a completed call.
fn completed(documents: &Documents, tool: &ToolInfo, seed: u64) -> Value {
    let answers = (seed * 100..).take(100).map(|seed| documents.make(tool.response_schema, seed));
    let mut answers = answers.filter(|answer| answer.get("errors").is_none()).map(|answer| {
        let mut answer = body(answer);
        answer["status"] = "completed".into();
        answer
    });
    answers
        .find(|answer| documents.accepts(tool.response_schema, answer))
        .unwrap_or_else(|| panic!("{}", tool.name))
}

async fn dispatches(domain: &str, protocol: &str, count: usize) {
    let (documents, parrot) = (Documents::pinned(), Parrot::default());
    let agent = Server::new(parrot.clone(), ApiKeys::new().key("buyer", Caller::new("buyer")))
        .spawn()
        .await
        .unwrap();
    let capabilities = call(&agent, "buyer", "get_adcp_capabilities", json!({})).await;
    assert!(capabilities["supported_protocols"].as_array().unwrap().contains(&protocol.into()));
    let listed = Client::mcp(agent.url()).unwrap().bearer("buyer").tools().await.unwrap();
    let tools = Vec::from_iter(TOOLS.iter().filter(|tool| tool.domain == domain));
    assert_eq!(tools.len(), count);

    for tool in tools {
        assert!(listed.iter().any(|listing| listing.name == tool.name), "{}", tool.name);
        for seed in 0..seeds(2) {
            let (mut request, answer) = (
                body(documents.make(tool.request_schema, seed)),
                completed(&documents, tool, seed),
            );
            request["idempotency_key"] = format!("dispatch-of-{}-{seed}", tool.name).into();
            request["context"] = json!({ "seed": seed });
            // A made-up approval would be refused, since the account has no governance agent.
            if tool.name == "acquire_rights" || tool.name == "update_rights" {
                request.as_object_mut().unwrap().remove("governance_context");
            }
            *parrot.answer.lock() = answer.clone();

            // The handlers declare no field, so each one that needs a declaration is refused in turn.
            let got = loop {
                let got = call(&agent, "buyer", tool.name, request.clone()).await;
                if got["adcp_error"]["code"] != "UNSUPPORTED_FEATURE" {
                    break got;
                }
                let pointer = got["adcp_error"]["issues"][0]["pointer"].as_str().unwrap();
                let (parent, name) = pointer.rsplit_once('/').unwrap();
                let parent = request.pointer_mut(parent).and_then(Value::as_object_mut);
                parent.unwrap().remove(name).unwrap();
            };
            assert_eq!(
                (&got["status"], &got["context"]),
                (&json!("completed"), &request["context"]),
                "{}: {got}",
                tool.name
            );
            assert_eq!(body(got), body(answer), "{}", tool.name);
            if tool.idempotency == Idempotency::Required {
                assert_eq!(
                    call(&agent, "buyer", tool.name, request.clone()).await["replayed"],
                    true
                );
            }
            let mut invalid = request.clone();
            // Every request's schema has one of these two.
            (invalid["adcp_version"], invalid["context"]) = (true.into(), true.into());
            let refused = call(&agent, "buyer", tool.name, invalid).await;
            assert_eq!(refused["adcp_error"]["code"], "INVALID_REQUEST", "{}", tool.name);
            assert_eq!(std::mem::take(&mut *parrot.heard.lock()), [(tool.name, request)]);
        }
    }
}

#[tokio::test]
async fn governance() {
    dispatches("governance", "governance", 5).await;
}

#[tokio::test]
async fn brand() {
    dispatches("brand", "brand", 7).await;
}

#[tokio::test]
async fn property_lists() {
    dispatches("property", "governance", 6).await;
}

#[tokio::test]
async fn collection_lists() {
    dispatches("collection", "governance", 5).await;
}

#[tokio::test]
async fn content_standards() {
    dispatches("content-standards", "governance", 7).await;
}
