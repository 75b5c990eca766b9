//! A seller that consults a buyer's governance agent.
//!
//! Such an agent's URL must be HTTPS. Trust roots are read once from the environment, so the checks
//! run in a child process that trusts a certificate made for them.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use adcp::prelude::*;
use adcp::server::Spawned;
use adcp::server::WebhookSettings;
use adcp_tests::peers::output;
use adcp_tests::shop::{Shop, account, call};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

const TOKEN: &str = "the-sellers-token-for-the-governance-agent";

#[test]
fn consulting() {
    let folder = tempfile::tempdir().unwrap();
    let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem \
        -out cert.pem -subj /CN=governance -addext subjectAltName=IP:127.0.0.1 \
        -addext basicConstraints=CA:FALSE";
    output(Command::new("openssl").args(arguments.split_whitespace()).current_dir(&folder));
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--ignored", "governance::"]).env("SSL_CERT_FILE", folder.path().join("cert.pem"));
    let printed = child.output().unwrap();
    let printed = String::from_utf8_lossy(&printed.stdout);
    assert!(printed.contains("ok. 3 passed"), "{printed}");
}

/// Approves up to 1000, and keeps what it was asked.
#[derive(Clone, Default)]
struct Governor(Arc<Mutex<Vec<Value>>>);

#[adcp::platform]
impl Platform for Governor {
    type Upstream = NoUpstream;

    async fn resolve(&self, who: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        Ok(Account::new(who.name(), Mode::Live, ()))
    }
}

#[adcp::platform]
impl Governance for Governor {
    async fn check_governance(
        &self,
        req: CheckGovernanceRequest,
        _: &Ctx<Self>,
    ) -> Reply<CheckGovernance> {
        let asked = req.to_value();
        self.0.lock().push(asked.clone());
        let mut answer =
            json!({ "check_id": "c", "verdict": "approved", "explanation": "within the plan" });
        (answer["governance_context"], answer["expires_at"]) =
            ("renewed".into(), "2099-01-01T00:00:00Z".into());
        match asked["governance_context"].as_str() {
            Some("forged") => {
                return Err(Error::new(ErrorCode::PermissionDenied, "not a token of mine"));
            }
            Some("stale") => answer["expires_at"] = "2020-01-01T00:00:00Z".into(),
            _ if asked["planned_delivery"]["total_budget"].as_f64() > Some(1000.0) => {
                let finding = json!({ "category_id": "budget", "severity": "critical", "explanation": "too much" });
                answer = json!({ "check_id": "c", "verdict": "denied", "explanation": "no", "findings": [finding] });
            }
            _ => {}
        }
        answer["check_type"] = "execution".into();
        done(CheckGovernanceResponse::from_value(&answer)?)
    }
}

/// Puts TLS in front of the server at `plain`, and gives its address.
async fn secured(plain: String) -> String {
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
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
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
    address
}

struct World {
    shop: Shop,
    seller: Spawned,
    governor: Governor,
    governing: Option<Spawned>,
}

impl World {
    /// The live caller's account `a.example` is governed.
    async fn start(aware: bool) -> World {
        let (shop, governor) = (Shop::default(), Governor::default());
        shop.0.lock().products.push(adcp_tests::buyer::product("p"));
        let keys = ApiKeys::new().key(TOKEN, Caller::new("seller"));
        let governing = Server::new(governor.clone(), keys).spawn().await.unwrap();
        let address = secured(governing.base_url().replace("http://", "")).await;
        let server = shop.server().webhooks(WebhookSettings::new().allow(Mode::Live, &address));
        let seller = if aware { server.governance_aware() } else { server }.spawn().await.unwrap();
        let authentication = json!({ "schemes": ["Bearer"], "credentials": TOKEN });
        let agent =
            json!({ "url": format!("https://{address}/mcp"), "authentication": authentication });
        let bound = json!({ "accounts": [{ "account": account("a.example"), "governance_agents": [agent] }] });
        assert_eq!(
            call(&seller, "live", "sync_governance", bound).await["accounts"][0]["status"],
            "synced"
        );
        World { shop, seller, governor, governing: Some(governing) }
    }

    async fn buy(&self, brand: &str, budget: u32, token: Option<&str>) -> Value {
        let mut request = json!({
            "account": account(brand), "brand": { "domain": brand },
            "start_time": "asap", "end_time": "2099-01-01T00:00:00Z",
            "packages": [{ "product_id": "p", "pricing_option_id": "cpm", "budget": budget }],
        });
        token.into_iter().for_each(|token| request["governance_context"] = token.into());
        call(&self.seller, "live", "create_media_buy", request).await
    }

    /// The code of the error, if the change is refused.
    async fn change(&self, buy: &Value, mut change: Value) -> Value {
        (change["account"], change["media_buy_id"]) =
            (account("a.example"), buy["media_buy_id"].clone());
        call(&self.seller, "live", "update_media_buy", change).await["adcp_error"]["code"].clone()
    }
}

#[tokio::test]
#[ignore = "`consulting` runs it"]
async fn only_an_approved_buy_reaches_the_handler() {
    let mut world = World::start(true).await;
    for (budget, token, code) in [
        (10, None, "PERMISSION_DENIED"),
        (10, Some("forged"), "PERMISSION_DENIED"),
        (10, Some("stale"), "GOVERNANCE_UNAVAILABLE"),
        (1001, Some("intent"), "GOVERNANCE_DENIED"),
    ] {
        assert_eq!(
            world.buy("a.example", budget, token).await["adcp_error"]["code"],
            code,
            "{token:?}"
        );
    }
    let booked = world.buy("a.example", 1000, Some("intent")).await;
    let asked = world.governor.0.lock().pop().unwrap();
    assert_eq!(
        [&asked["phase"], &asked["caller"], &asked["governance_context"]],
        ["purchase", &world.seller.url(), "intent"]
    );
    assert_eq!(
        (&asked["planned_delivery"]["total_budget"], &asked["planned_delivery"]),
        (&json!(1000), &booked["planned_delivery"])
    );

    world.governing.take().unwrap().shutdown().await;
    let unreached = world.buy("a.example", 10, Some("intent")).await;
    assert_eq!(
        [&unreached["adcp_error"]["code"], &unreached["adcp_error"]["recovery"]],
        ["GOVERNANCE_UNAVAILABLE", "transient"]
    );
    assert_eq!(world.shop.calls("create_media_buy").len(), 1);
    assert_eq!(world.buy("ungoverned.example", 5000, None).await["status"], "completed");
}

#[tokio::test]
#[ignore = "`consulting` runs it"]
async fn a_change_that_commits_more_is_checked_and_one_that_commits_less_is_not() {
    let mut world = World::start(true).await;
    let buy = world.buy("a.example", 500, Some("intent")).await;
    let budget =
        |amount: u32| json!([{ "package_id": buy["packages"][0]["package_id"], "budget": amount }]);
    assert_eq!(world.change(&buy, json!({ "packages": budget(600) })).await, "PERMISSION_DENIED");
    assert_eq!(
        world.change(&buy, json!({ "packages": budget(1001), "governance_context": "more" })).await,
        "GOVERNANCE_DENIED"
    );
    assert_eq!(
        world.change(&buy, json!({ "packages": budget(600), "adcp_version": "3.1" })).await,
        Value::Null
    );
    let asked = world.governor.0.lock().pop().unwrap();
    assert_eq!([&asked["phase"], &asked["governance_context"]], ["modification", "renewed"]);
    assert_eq!(asked["execution_commitment"], json!({ "amount": 100, "currency": "USD" }));

    world.governing.take().unwrap().shutdown().await;
    let (later, down) = ("2099-06-01T00:00:00Z", json!("GOVERNANCE_UNAVAILABLE"));
    for (mut change, outcome) in [
        (json!({ "packages": budget(100), "end_time": "2098-01-01T00:00:00Z" }), Value::Null),
        (json!({ "paused": true, "end_time": later }), down.clone()),
        (json!({ "paused": true }), Value::Null),
        (json!({ "paused": false }), down),
        (json!({ "canceled": true }), Value::Null),
    ] {
        change["governance_context"] = "more".into();
        assert_eq!(world.change(&buy, change.clone()).await, outcome, "{change}");
    }
}

#[tokio::test]
#[ignore = "`consulting` runs it"]
async fn a_seller_that_has_not_opted_in_asks_nobody() {
    let world = World::start(false).await;
    assert_eq!(world.buy("a.example", 5000, None).await["status"], "completed");
    assert!(world.governor.0.lock().is_empty());
    let capabilities = call(&world.seller, "live", "get_adcp_capabilities", json!({})).await;
    assert_eq!(capabilities["media_buy"].get("governance_aware"), None);
}
