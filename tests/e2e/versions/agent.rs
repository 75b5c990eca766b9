//! An agent that answers every tool with what the test last gave it.

use std::sync::Arc;

use adcp::prelude::*;
use adcp::server::{Limits, Spawned};
use adcp::store::Store;
use parking_lot::Mutex;
use serde_json::{Value, json};

struct Parrot(Arc<Mutex<Option<Value>>>);

impl Parrot {
    fn say<T: Tool>(&self, cx: &Ctx<Self>) -> Reply<T> {
        // The SDK looks up the product of a buy before it calls the buy's own handler.
        if T::INFO.name == "get_products" && cx.wanted_products().is_some() {
            let products = [adcp_tests::buyer::product("ctv")];
            return done(T::Output::from_value(
                &json!({ "products": products, "cache_scope": "public" }),
            )?);
        }
        let answer = self.0.lock().take().ok_or_else(|| Error::new("X_SILENT", "no answer"))?;
        done(
            T::Output::from_value(&answer)
                .map_err(|error| Error::new("X_SILENT", error.to_string()))?,
        )
    }
}

#[adcp::platform]
impl Platform for Parrot {
    type Upstream = NoUpstream;

    async fn resolve(&self, _: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        Ok(Account::new("home", Mode::Mock, ()))
    }
}

macro_rules! domain {
    (Controller $($rest:tt)*) => {};
    (Protocol $($rest:tt)*) => {};
    ($Domain:ident { $($Tool:ident $method:ident $Request:ident $summary:literal;)* }) => {
        #[adcp::platform]
        impl $Domain for Parrot {
            $(async fn $method(&self, _: $Request, cx: &Ctx<Self>) -> Reply<$Tool> {
                self.say(cx)
            })*
        }
    };
}

macro_rules! domains {
    ($($Domain:ident $name:literal $tools:tt)*) => { $(domain!($Domain $tools);)* };
}

adcp::types::for_each_tool!(domains);

pub struct Agent {
    server: Spawned,
    http: reqwest::Client,
    answer: Arc<Mutex<Option<Value>>>,
}

impl Agent {
    pub async fn start() -> Agent {
        let answer = Arc::<Mutex<_>>::default();
        let server =
            Server::new(Parrot(answer.clone()), ApiKeys::new().key("key", Caller::new("buyer")));
        let server = server.store(Store::memory()).limits(Limits::default().without_rates());
        Agent { server: server.spawn().await.unwrap(), http: adcp_tests::net::http(), answer }
    }

    /// What a caller of `release` gets when the handler gives `answer`.
    pub async fn call(
        &self,
        release: &str,
        tool: &str,
        mut request: Value,
        answer: Option<Value>,
    ) -> Value {
        *self.answer.lock() = answer;
        request["adcp_version"] = release.into();
        if adcp::types::tool(tool).unwrap().idempotency == Idempotency::Required {
            request["idempotency_key"] = format!("{:032x}", fastrand::u128(..)).into();
        }
        let params = json!({"name": tool, "arguments": request});
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let sent = self.http.post(self.server.url()).bearer_auth("key").json(&body).send();
        sent.await.unwrap().json::<Value>().await.unwrap()["result"]["structuredContent"].take()
    }
}
