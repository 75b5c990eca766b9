//! Shapes of program that the attribute supports: a generic platform, impls in several modules, `cfg`, and
//! an SDK reached by another path.

use adcp::prelude::*;
use serde_json::{Value, json};

mod facade {
    pub use adcp as sdk;
}

trait Named: Send + Sync + 'static {
    const NAME: &str;
}

impl Named for u8 {
    const NAME: &str = "small";
}

struct Generic<N>(N);

#[facade::sdk::platform(crate = facade::sdk, domains(Sales, Signals))]
impl<N: Named> Platform for Generic<N> {
    type Upstream = NoUpstream;

    async fn resolve(&self, _: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        Ok(Account::new(N::NAME, Mode::Live, ()))
    }
}

mod selling {
    use super::*;

    #[adcp::platform]
    impl<N> Sales for Generic<N>
    where
        N: Named,
    {
        #[cfg(test)]
        async fn get_products(&self, _: GetProductsRequest, cx: &Ctx<Self>) -> Reply<GetProducts> {
            Err(Error::new("X_FROM", cx.account().id()))
        }

        #[cfg(not(test))]
        async fn log_event(&self, _: LogEventRequest, _: &Ctx<Self>) -> Reply<LogEvent> {
            Err(Error::account_not_found())
        }
    }
}

mod signalling {
    #[adcp::platform]
    impl<N: super::Named> adcp::platform::Signals for super::Generic<N> {
        async fn get_signals(
            &self,
            _: adcp::types::GetSignalsRequest,
            _: &adcp::platform::Ctx<Self>,
        ) -> adcp::platform::Reply<adcp::tools::GetSignals> {
            Err(adcp::Error::account_not_found())
        }
    }
}

#[tokio::test]
async fn the_methods_that_are_compiled_are_the_tools_that_are_served() {
    let keys = ApiKeys::new().key("key", Caller::new("buyer"));
    let agent = Server::new(Generic(0_u8), keys).claim(SignalOwned).spawn().await.unwrap();
    let rpc = async |method: &str, params: Value| {
        let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let sent =
            adcp_tests::net::http().post(agent.url()).bearer_auth("key").json(&message).send();
        sent.await.unwrap().json::<Value>().await.unwrap()["result"].take()
    };
    let listed = rpc("tools/list", json!({})).await;
    let has = |name| listed["tools"].as_array().unwrap().iter().any(|tool| tool["name"] == name);
    assert_eq!(
        ["get_products", "get_signals", "log_event", "create_media_buy"].map(has),
        [true, true, false, false]
    );
    let called = rpc(
        "tools/call",
        json!({ "name": "get_products", "arguments": { "buying_mode": "brief", "brief": "any" } }),
    )
    .await;
    assert_eq!(called["structuredContent"]["adcp_error"]["message"], "small");
}
