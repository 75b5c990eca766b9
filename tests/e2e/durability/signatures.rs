//! Signed requests, as a server admits them.

use adcp::server::{RequestSigning, Spawned};
use adcp::store::Store;
use adcp::wire::signing::{Algorithm, Coverage, Keyring, Profile, Signer, SigningKey, sign};
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use crate::support::*;
use crate::tokens::seen;

const PUBLIC: &str = "https://ads.example/adcp";

struct Signing {
    upstream: Upstream,
    key: SigningKey,
    keyring: Keyring,
    store: Store,
}

impl Signing {
    async fn new() -> Signing {
        let key = SigningKey::generate(Algorithm::Ed25519).unwrap().0;
        let keyring = Keyring::new().pin("a", key.public_key().clone());
        Signing { upstream: Upstream::start().await, key, keyring, store: Store::memory() }
    }

    async fn node(&self, settings: impl FnOnce(RequestSigning) -> RequestSigning) -> Spawned {
        let server =
            Seller::default().server(&self.upstream).store(self.store.clone()).public_url(PUBLIC);
        server
            .request_signing(settings(RequestSigning::new(self.keyring.clone())))
            .spawn()
            .await
            .unwrap()
    }

    async fn sign_for(&self, profile: Profile, url: &str, body: &str) -> HeaderMap {
        let mut headers = HeaderMap::new();
        sign(&self.key, profile, "POST", url, &mut headers, body.as_bytes()).await.unwrap();
        headers
    }

    async fn sign(&self, body: &str) -> HeaderMap {
        self.sign_for(Profile::V3_2, &format!("{PUBLIC}/mcp"), body).await
    }
}

fn who() -> String {
    rpc("get_products", &json!({ "buying_mode": "brief", "brief": "who" })).to_string()
}

async fn send(node: &Spawned, bearer: &str, headers: HeaderMap, body: &str) -> reqwest::Response {
    Buyer::new(node.url(), bearer).post(body.to_owned()).headers(headers).send().await.unwrap()
}

/// The code in a refusal's challenge, without its `request_`, or "" for a request that was served.
async fn verdict(node: &Spawned, bearer: &str, headers: HeaderMap, body: &str) -> String {
    let answer = send(node, bearer, headers, body).await;
    let challenge =
        answer.headers().get("www-authenticate").map_or("", |value| value.to_str().unwrap());
    assert_eq!(answer.status(), if challenge.is_empty() { 200 } else { 401 });
    challenge.trim_start_matches("Signature error=\"request_").trim_end_matches('"').to_owned()
}

#[tokio::test]
async fn a_signature_names_its_caller_once_across_nodes_until_it_is_revoked() {
    let signing = Signing::new().await;
    let (one, two) =
        (signing.node(|settings| settings).await, signing.node(|settings| settings).await);
    let headers = signing.sign(&who()).await;
    let caller = seen(send(&one, "", headers.clone(), &who()).await).await;
    assert_eq!(
        (caller.name(), caller.attribute("key_id")),
        ("a", Some(&json!(signing.key.public_key().kid())))
    );
    for node in [&one, &two] {
        assert_eq!(verdict(node, "a", headers.clone(), &who()).await, "signature_replayed");
    }
    assert_eq!(verdict(&two, "a", signing.sign(&who()).await, &who()).await, "");
    signing.keyring.revoke(signing.key.public_key().kid());
    assert_eq!(
        verdict(&two, "a", signing.sign(&who()).await, &who()).await,
        "signature_key_revoked"
    );
}

#[tokio::test]
async fn a_bad_signature_never_falls_back_to_the_bearer() {
    let signing = Signing::new().await;
    let (node, body) = (
        signing.node(|settings| settings).await,
        rpc("create_media_buy", &buy("plain")).to_string(),
    );
    let (mut partial, repeated) = (
        signing.sign(&body).await,
        body.replace("\"budget\":5000", "\"budget\":5000,\"budget\":1"),
    );
    partial.remove("signature-input");
    for (bearer, headers, body, wanted) in [
        (
            "a",
            signing.sign(&body).await,
            &body.replace(":5000", ":6000"),
            "signature_digest_mismatch",
        ),
        (
            "a",
            signing.sign_for(Profile::V3_2, &node.url(), &body).await,
            &body,
            "signature_invalid",
        ),
        (
            "a",
            signing
                .sign_for(Profile::V3_1(Coverage::Required), &format!("{PUBLIC}/mcp"), &body)
                .await,
            &body,
            "signature_header_malformed",
        ),
        ("a", partial, &body, "signature_header_malformed"),
        ("a", signing.sign(&repeated).await, &repeated, "body_malformed"),
        ("b", signing.sign(&body).await, &body, "signature_key_unknown"),
    ] {
        assert_eq!(verdict(&node, bearer, headers, body).await, wanted);
    }
    assert_eq!(signing.upstream.orders(), 0);
}

#[tokio::test]
async fn the_policy_says_which_credentials_will_do() {
    let signing = Signing::new().await;
    let (none, create) = (HeaderMap::new, rpc("create_media_buy", &buy("low")).to_string());
    let node = signing
        .node(|settings| {
            settings.require("create_media_buy").require("tasks/cancel").warn("get_products")
        })
        .await;
    for (bearer, wanted) in [("a", ""), ("", "signature_required"), ("wrong", "signature_required")]
    {
        assert_eq!(verdict(&node, bearer, none(), &create).await, wanted);
    }
    assert_eq!(
        verdict(&node, "", none(), r#"{"jsonrpc":"2.0","id":1,"method":"tasks/cancel"}"#).await,
        "signature_required"
    );
    assert!(
        verdict(&node, "wrong", none(), &rpc("list_tasks", &json!({})).to_string())
            .await
            .contains("invalid_token")
    );
    let warned = seen(send(&node, "a", signing.sign("{}").await, &who()).await).await;
    assert_eq!(warned.attribute("key_id"), None);

    let mut legacy = hooked("low", "https://buyer.example/hook");
    legacy["push_notification_config"]["authentication"] =
        json!({ "schemes": ["Bearer"], "credentials": "9f2c41d7b8e05a63c1f4e9027d5b8a36" });
    let legacy = rpc("create_media_buy", &legacy).to_string();
    assert_eq!(verdict(&node, "a", none(), &legacy).await, "signature_required");
    assert_eq!(verdict(&node, "a", signing.sign(&legacy).await, &legacy).await, "");

    let declared = &Buyer::new(node.url(), "").call("get_adcp_capabilities", &json!({})).await["request_signing"];
    assert_eq!(
        (&declared["required_for"], &declared["covers_content_digest"]),
        (&json!(["create_media_buy"]), &json!("required"))
    );
    assert_eq!(declared["protocol_methods_supported_for"], json!(["tasks/cancel"]));
    assert!(
        declared["supported_for"].to_string().contains("get_products")
            && !declared.to_string().contains("comply")
    );

    let strict = signing.node(|settings| settings.require("create_media_buy").strict()).await;
    assert_eq!(verdict(&strict, "a", none(), &create).await, "signature_required");
    assert_eq!(verdict(&strict, "a", signing.sign(&create).await, &create).await, "");
    assert_eq!(verdict(&strict, "a", none(), &who()).await, "");
}

#[tokio::test]
async fn a_long_body_is_read_only_under_a_valid_signature() {
    let signing = Signing::new().await;
    let (node, long) = (signing.node(|settings| settings).await, who() + &" ".repeat(300_000));
    assert_eq!(verdict(&node, "", signing.sign(&long).await, &long).await, "");
    // The rest of this body never comes, so an answer shows that it was not waited for.
    let mut head = format!(
        "POST /mcp HTTP/1.1\r\nhost: ads.example\r\nconnection: close\r\ncontent-length: {}\r\n",
        long.len()
    );
    for (name, value) in &signing.sign_for(Profile::V3_2, "https://other.example/mcp", &long).await
    {
        head += &format!("{name}: {}\r\n", value.to_str().unwrap());
    }
    let mut stream = tokio::net::TcpStream::connect(&node.base_url()[7..]).await.unwrap();
    tokio::io::AsyncWriteExt::write_all(&mut stream, format!("{head}\r\n").as_bytes())
        .await
        .unwrap();
    let mut answer = String::new();
    tokio::io::AsyncReadExt::read_to_string(&mut stream, &mut answer).await.unwrap();
    assert!(answer.contains("request_signature_invalid"), "{answer}");
}

#[tokio::test]
async fn the_older_profile_serves_the_releases_that_allow_it() {
    let (signing, profile) = (Signing::new().await, Profile::V3_1(Coverage::Either));
    let node = signing.node(|settings| settings.profile(profile).nonces_per_key(1)).await;
    let body = rpc("get_adcp_capabilities", &json!({ "adcp_version": "3.2" })).to_string();
    let signed = async || signing.sign_for(profile, &format!("{PUBLIC}/mcp"), &body).await;
    let answer: Value = send(&node, "", signed().await, &body).await.json().await.unwrap();
    let answer = &answer["result"]["structuredContent"];
    assert_eq!(
        (&answer["adcp_version"], &answer["adcp"]["supported_versions"]),
        (&json!("3.1"), &json!(["3.0", "3.1"]))
    );
    assert_eq!(answer["request_signing"]["covers_content_digest"], "either");
    assert_eq!(verdict(&node, "", signed().await, &body).await, "signature_rate_abuse");
}

#[tokio::test]
async fn mistaken_settings_stop_the_start() {
    let signing = Signing::new().await;
    let server = |settings: RequestSigning| {
        Seller::default().server(&signing.upstream).store(Store::memory()).request_signing(settings)
    };
    let settings = RequestSigning::new(Keyring::new());
    for (server, why) in [
        (server(settings.clone()), "set `public_url`"),
        (
            server(settings.clone().require("create_media_bye")).public_url(PUBLIC),
            "is not an AdCP tool",
        ),
        (
            server(settings.require("get_products").warn("get_products")).public_url(PUBLIC),
            "both required and warned",
        ),
    ] {
        let error = server.start().await.err().unwrap().to_string();
        assert!(error.contains(why), "{error}");
    }
}

#[tokio::test]
async fn over_a2a_the_skill_is_the_operation() {
    let signing = Signing::new().await;
    let node = signing.node(|settings| settings.require("create_media_buy").strict()).await;
    let (url, public) = (format!("{}/a2a", node.base_url()), format!("{PUBLIC}/a2a"));
    let send = async |bearer, body: &str, headers| {
        let request = Buyer::new(&url, bearer).post(body.to_owned()).headers(headers);
        request
            .header("a2a-extensions", "https://adcontextprotocol.org/extensions/adcp/v3")
            .send()
            .await
            .unwrap()
    };
    for (bought, (method, role, mut part)) in [
        ("SendMessage", "ROLE_USER", json!({})),
        ("message/send", "user", json!({ "kind": "data" })),
    ]
    .into_iter()
    .enumerate()
    {
        part["data"] = json!({ "skill": "create_media_buy", "input": buy("plain") });
        let message = |parts: Value| {
            let params = json!({ "message": { "messageId": "m", "role": role, "parts": parts } });
            json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string()
        };
        let (body, twofold) = (message(json!([part])), message(json!([part, part])));
        for (body, headers, wanted) in [
            (&body, HeaderMap::new(), "signature_required"),
            (&body, signing.sign(&body).await, "signature_invalid"),
            (&twofold, HeaderMap::new(), "body_malformed"),
        ] {
            assert_eq!(
                send("a", body, headers).await.headers()["www-authenticate"],
                format!("Signature error=\"request_{wanted}\"")
            );
        }
        assert_eq!(signing.upstream.orders(), bought);
        let answer = send("", &body, signing.sign_for(Profile::V3_2, &public, &body).await)
            .await
            .text()
            .await
            .unwrap();
        assert!(answer.contains(&format!("buy-{bought}")), "{answer}");
    }
}

#[tokio::test]
async fn a_call_to_the_path_where_the_agent_is_mounted_is_verified_as_it_was_signed() {
    let signing = Signing::new().await;
    let server =
        Seller::default().server(&signing.upstream).store(Store::memory()).public_url(PUBLIC);
    let agent =
        server.request_signing(RequestSigning::new(signing.keyring.clone())).start().await.unwrap();
    let mounted = serve(axum::Router::new().nest("/adcp", agent.router())).await + "/adcp";
    for (signed_for, status) in [(PUBLIC, 200), ("https://ads.example/other", 401)] {
        let headers = signing.sign_for(Profile::V3_2, signed_for, &who()).await;
        let answer = Buyer::new(&mounted, "").post(who()).headers(headers).send().await.unwrap();
        assert_eq!(answer.status(), status, "{signed_for}");
    }
}
