//! The example governance agent behind TLS, and what the tests ask of it.

use std::path::Path;
use std::sync::Arc;

use adcp::client::GovernedPlan;
use adcp::governance::{Claims, Issuer, Phase, new_id, payload_hash};
use adcp::operator::Operator;
use adcp::prelude::*;
use adcp::server::{Spawned, WebhookSettings};
use adcp::store::Store;
use adcp::wire::signing::SigningKey;
use adcp_tests::examples::Example;
use adcp_tests::shop::{Shop, account, call};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

pub const BUYER: &str = "https://pinnacle-agency.example";
pub const BRAND: &str = "a.example";
/// The bearers in the example's configuration.
pub const MANAGER: &str = "demo-acme-outdoor-v1";
pub const BUYING: &str = "demo-acme-outdoor-buyer-v1";
pub const SELLING: &str = "gov-token-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx";

/// Serves TLS on `listener`, in front of the server at the origin `plain`.
pub fn secure(listener: TcpListener, plain: &str) {
    let plain = plain.replace("http://", "");
    let certificate = std::env::var("SSL_CERT_FILE").unwrap();
    let key =
        PrivateKeyDer::from_pem_file(Path::new(&certificate).with_file_name("key.pem")).unwrap();
    #[allow(deprecated, reason = "it is the provider that the SDK is built with")]
    let config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
        .with_safe_default_protocol_versions();
    let config = config
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![CertificateDer::from_pem_file(certificate).unwrap()], key);
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));
    tokio::spawn(async move {
        while let Ok((outer, _)) = listener.accept().await {
            let (accepted, plain) = (acceptor.accept(outer), plain.clone());
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(
                    &mut accepted.await?,
                    &mut TcpStream::connect(plain).await?,
                )
                .await
            });
        }
    });
}

pub async fn listener() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

pub fn usd(amount: u32) -> Money {
    Money::new(amount.into(), "USD").unwrap()
}

/// The code of a response's error, or else its status.
pub fn ending(response: &Value) -> &str {
    response["adcp_error"]["code"].as_str().or(response["status"].as_str()).unwrap_or_default()
}

/// The spec's code for a refused token, or else how the request ended.
pub fn reason(response: &Value) -> &str {
    match response["adcp_error"]["details"]["reason"].as_str() {
        Some(reason) if ending(response) == "PERMISSION_DENIED" => &reason["governance_".len()..],
        _ => ending(response),
    }
}

pub struct Governor {
    pub process: Example,
    /// Its address behind TLS.
    pub url: String,
}

impl Governor {
    /// Starts it with live callers behind `tls`, for the seller at `seller`. It asks for delivery checks this many `seconds` apart.
    pub fn start(tls: TcpListener, seller: &str, seconds: u32) -> Governor {
        let origin = format!("https://{}", tls.local_addr().unwrap());
        let process = Example::edited("governance_agent", "", |config| {
            let own = r#"seller = { agent_urls = ["#;
            let config = config.replace(own, &format!("{own}'{seller}', "));
            let config = config.replace(r#""sandbox""#, r#""live""#);
            format!("public_url = '{origin}'\n") + &config.replace("86400", &seconds.to_string())
        });
        secure(tls, &process.origin());
        Governor { process, url: origin + "/mcp" }
    }

    /// The request that makes it the governance agent of the account.
    pub fn registration(&self) -> Value {
        let authentication = json!({ "schemes": ["Bearer"], "credentials": SELLING });
        let agents = [json!({ "url": self.url, "authentication": authentication })];
        let accounts = [json!({ "account": account(BRAND), "governance_agents": agents })];
        json!({ "idempotency_key": new_id(), "accounts": accounts })
    }

    /// Has the manager set a plan of `total` dollars, with any `more` fields, and gives it as the buyer uses it.
    pub async fn plan(&self, id: &str, total: u32, more: Value) -> GovernedPlan {
        let mut plan = json!({
            "plan_id": id, "brand": { "domain": BRAND }, "objectives": "Reach",
            "budget": { "total": total, "currency": "USD", "reallocation_unlimited": true },
            "flight": { "start": "2020-01-01T00:00:00Z", "end": "2100-01-01T00:00:00Z" },
        });
        plan.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        let request = json!({ "idempotency_key": new_id(), "plans": [plan] });
        let synced = self.process.call(MANAGER, "sync_plans", request).await;
        assert_eq!(synced["plans"][0]["status"], "active", "{synced}");
        GovernedPlan::new(Client::mcp(&self.url).unwrap().bearer(BUYING), id, BUYER)
    }

    pub async fn audit(&self, plan: &str) -> Value {
        let request = json!({ "plan_ids": [plan], "include_entries": true });
        let logs = self.process.call(BUYING, "get_plan_audit_logs", request).await;
        assert!(logs["plans"].is_array(), "{logs}");
        logs["plans"][0].clone()
    }

    /// The response to the buyer's check of a request to `seller`.
    pub async fn check(
        &self,
        plan: &str,
        seller: &str,
        tool: &str,
        payload: &Value,
        amount: u32,
    ) -> Value {
        let check = json!({
            "plan_id": plan, "caller": BUYER, "target_agent": seller, "tool": tool, "payload": payload,
            "proposed_commitment": usd(amount),
        });
        self.process.call(BUYING, "check_governance", check).await
    }

    /// The `request` with an approval of `amount` under the plan.
    pub async fn approved(
        &self,
        plan: &str,
        seller: &str,
        tool: &str,
        request: &Value,
        amount: u32,
    ) -> Value {
        let check = self.check(plan, seller, tool, request, amount).await;
        assert_eq!(check["verdict"], "approved", "{check}");
        with_token(request, check["governance_context"].clone())
    }

    /// Has the holder of `bearer` report that an approved request failed.
    pub async fn withdraw(&self, bearer: &str, plan: &str, token: &Value) -> Value {
        let claims = self.issuer().read(token.as_str().unwrap()).unwrap();
        let failure = json!({
            "idempotency_key": new_id(), "plan_id": plan, "check_id": claims.check_id, "outcome": "failed",
            "governance_context": token, "error": { "code": "ABANDONED" },
        });
        self.process.call(bearer, "report_plan_outcome", failure).await
    }

    pub fn key_file(&self) -> std::path::PathBuf {
        self.process.folder().join("governance_agent.pem")
    }

    /// An issuer with the agent's own key, for tokens that the agent would not give.
    pub fn issuer(&self) -> Issuer {
        let key = SigningKey::from_pem(&std::fs::read_to_string(self.key_file()).unwrap());
        Issuer::new(&self.url, key.unwrap()).unwrap()
    }

    /// The claims of an approval of `request`.
    pub fn claims(&self, seller: &str, tool: &str, request: &Value, amount: u32) -> Claims {
        Claims {
            sub: new_id(),
            plan_hash: "hash".into(),
            aud: seller.into(),
            caller: BUYER.into(),
            check_id: new_id(),
            authorized_commitment: Some(usd(amount).into()),
            authorized_task: Some(tool.into()),
            authorized_payload_hash: Some(payload_hash(request).unwrap()),
            ..self.issuer().claims(Phase::Intent)
        }
    }
}

pub fn with_token(request: &Value, token: impl Into<Value>) -> Value {
    let mut request = request.clone();
    request["governance_context"] = token.into();
    request
}

/// A seller whose live callers `live` and `other` have registered the agent.
pub struct World {
    pub shop: Shop,
    pub seller: Spawned,
    pub staff: Operator,
    pub governor: Governor,
}

impl World {
    pub async fn start(seconds: u32) -> World {
        let (shop, (tls, address)) = (Shop::default(), listener().await);
        shop.0.lock().products.push(adcp_tests::buyer::product("p"));
        let server = shop.server().webhooks(WebhookSettings::new().allow(Mode::Live, &address));
        let store = Store::memory();
        let seller = server.store(store.clone()).spawn().await.unwrap();
        let governor = Governor::start(tls, &seller.url(), seconds);
        for caller in ["live", "other"] {
            let synced = call(&seller, caller, "sync_governance", governor.registration()).await;
            assert_eq!(synced["accounts"][0]["status"], "synced", "{synced}");
        }
        World { shop, seller, staff: Operator::new(store), governor }
    }

    pub fn client(&self) -> Client {
        Client::mcp(self.seller.url()).unwrap().bearer("live")
    }
}

/// A request for a buy of the shop's product.
pub fn order(budget: u32) -> Value {
    json!({
        "idempotency_key": new_id(), "account": account(BRAND), "brand": { "domain": BRAND },
        "start_time": "asap", "end_time": "2099-01-01T00:00:00Z",
        "packages": [{ "product_id": "p", "pricing_option_id": "cpm", "budget": budget }],
    })
}
