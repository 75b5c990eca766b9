//! The buyer's CPU per call and the cost of verifying a signature, beside the TypeScript SDK's.

use adcp::Client;
use adcp::types::{CreateMediaBuyRequest, GetProductsRequest, Wire};
use adcp::wire::signing::{
    Algorithm, Keyring, Message, Profile, Signer, SigningKey, Verifier, sign,
};
use adcp_tests::peers;
use adcp_tests::programs::output;
use adcp_tests::usage::cpu;
use axum::http::HeaderMap;
use serde_json::{Value, json};

use crate::inputs::{self, KEY};
use crate::load::MEASURED;
use crate::servers::{Lab, script};

const HEADING: &str = "| CPU µs | TypeScript's | against ours |\n|---|---|---|---|";

/// The CPU time in µs that this process takes for one round of `work`, once it is warm.
async fn cost(mut work: impl AsyncFnMut()) -> f64 {
    let (me, mut micros) = (std::process::id(), 0.0);
    for budget in [MEASURED / 5, MEASURED] {
        let (before, mut rounds) = (cpu(me), 0.0);
        while cpu(me) - before < budget {
            for _ in 0..200 {
                work().await;
            }
            rounds += 200.0;
        }
        micros = (cpu(me) - before).as_secs_f64() * 1e6 / rounds;
    }
    micros
}

fn row(name: &str, ours: f64, job: &str) {
    let mut node = peers::node();
    node.env("NODE_ENV", "production").arg(peers::script(script("buyer.mjs"))).arg(job);
    let printed = output(&mut node);
    let theirs: f64 = printed.lines().last().and_then(|line| line.parse().ok()).expect("a figure");
    println!("| {name} | {ours:.0} | {theirs:.0} | {:.1}x |", theirs / ours);
}

/// Typed calls, one at a time, to our seller over MCP.
pub async fn calls(lab: &Lab) {
    println!("| call {HEADING}");
    for products in [2, 50] {
        let (seller, ask) = (lab.ours(products, None), inputs::discovery("gardens"));
        let client = Client::mcp(seller.url("/mcp")).unwrap().bearer("test-token");
        let request = GetProductsRequest::from_value(&ask).unwrap();
        let ours = cost(async || {
            let found = client.get_products(request.clone()).await.unwrap().wait().await.unwrap();
            assert_eq!(found.products.as_ref().map(Vec::len), Some(products));
        });
        let job = lab.file("job.json", &json!({"url": seller.url("/mcp"), "ask": ask}));
        row(&format!("{products} products"), ours.await, &job);
    }
    let (seller, order) = (lab.ours(2, None), inputs::order(1));
    let client = Client::mcp(seller.url("/mcp")).unwrap().bearer("test-token");
    let request = CreateMediaBuyRequest::from_value(&order).unwrap();
    let ours = cost(async || {
        let mut request = request.clone();
        request.idempotency_key = format!("{:032x}", fastrand::u128(..));
        let bought = client.create_media_buy(request).await.unwrap().wait().await.unwrap();
        assert_eq!(bought.packages.len(), 1);
    });
    row(
        "create",
        ours.await,
        &lab.file("job.json", &json!({"url": seller.url("/mcp"), "order": order})),
    );
}

/// Both SDKs verify the same signed buys, each once, with their memory of nonces.
pub async fn signatures(lab: &Lab) {
    const URL: &str = "https://seller.example/mcp";
    const COUNT: usize = 20_000;
    println!("| signature {HEADING}");
    let body = inputs::buy(1).body.replace(KEY, "a-key-of-the-usual-length");
    for algorithm in [Algorithm::Ed25519, Algorithm::Es256] {
        let (key, _) = SigningKey::generate(algorithm).unwrap();
        let mut signed = vec![HeaderMap::new(); COUNT];
        for headers in &mut signed {
            sign(&key, Profile::V3_2, "POST", URL, headers, body.as_bytes()).await.unwrap();
        }
        let verifier =
            Verifier::new(Profile::V3_2, Keyring::new().pin("buyer", key.public_key().clone()));
        let before = cpu(std::process::id());
        for headers in &signed {
            let message = Message { method: "POST", url: URL, headers, body: body.as_bytes() };
            verifier.verify(&message).await.unwrap();
        }
        let ours = (cpu(std::process::id()) - before).as_secs_f64() * 1e6 / COUNT as f64;
        let plain = |headers: &HeaderMap| -> Value {
            headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap())).collect()
        };
        let signed: Value = signed.iter().map(plain).collect();
        let job = json!({"url": URL, "body": body, "key": key.public_key(), "signed": signed});
        row(algorithm.as_str(), ours, &lab.file("job.json", &job));
    }
}
