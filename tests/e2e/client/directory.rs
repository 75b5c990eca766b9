//! `adagents.json` and `brand.json`. Every name here resolves to a fake on loopback.

use adcp::{
    client::{Directory, Protocol},
    mode::Mode,
    wire::{
        destination::Destinations,
        signing::{Algorithm, Signer, SigningKey},
    },
};
use axum::{
    Json,
    response::{IntoResponse, Redirect},
};
use serde_json::{Value, json};

use crate::fake::{Fake, capabilities};

const AGENT: &str = "https://agent.example/mcp";
const HOSTS: [&str; 6] = [
    "news.co.uk",
    "www.news.co.uk",
    "other.co.uk",
    "network.example",
    "brand.example",
    "127.0.0.1",
];

fn at(fake: &Fake, host: &str) -> String {
    fake.url.replace("127.0.0.1", host)
}

fn directory(fake: &Fake) -> Directory {
    let local = Destinations::new().resolver(|_: &str| vec![[127, 0, 0, 1].into()]);
    let listed = HOSTS.iter().fold(local, |rules, host| rules.allow(Mode::Live, host).unwrap());
    Directory::new().destinations(listed).origin("news.co.uk", &at(fake, "news.co.uk"))
}

fn file(entry: Value) -> Value {
    let mut agent = json!({ "url": "HTTPS://agent.example:443/mcp", "authorized_for": "ads" });
    agent.as_object_mut().unwrap().extend(entry.as_object().unwrap().clone());
    json!({ "authorized_agents": [agent], "properties": [
        { "property_id": "site", "tags": ["web"] },
        { "property_id": "app", "tags": ["mobile"], "publisher_domain": "news.co.uk" },
        { "property_id": "theirs", "tags": ["web"], "publisher_domain": "other.co.uk" },
    ] })
}

fn web() -> Value {
    json!({ "authorization_type": "property_tags", "property_tags": ["web"] })
}

fn selling(ids: &[&str]) -> Value {
    json!({ "publisher_properties": [{ "publisher_domain": "news.co.uk", "selection_type": "by_id", "property_ids": ids }] })
}

#[tokio::test]
async fn a_product_needs_a_grant_for_each_of_its_properties() {
    let with = |key: &str, value: Value| {
        let mut entry = web();
        entry[key] = value;
        entry
    };
    let all = json!({ "publisher_properties": [{ "publisher_domains": ["news.co.uk"], "selection_type": "all" }] });
    let by_selector = json!({ "authorization_type": "publisher_properties", "publisher_properties": all["publisher_properties"] });
    let inline = json!({ "authorization_type": "inline_properties", "properties": [{ "property_id": "tv" }] });
    let placed = |id: &str| {
        let mut product = selling(&["site"]);
        product["placements"] = json!([{ "placement_id": id }]);
        product
    };
    let rows = [
        (web(), selling(&["site"]), true),
        (web(), selling(&["site", "app"]), false),
        (web(), selling(&["site", "invented"]), false),
        (web(), selling(&["theirs"]), false),
        (web(), all.clone(), false),
        (by_selector, all, true),
        (inline, selling(&["tv"]), true),
        (with("url", json!("https://agent.example/other")), selling(&["site"]), false),
        (with("effective_until", json!("2001-01-01T00:00:00Z")), selling(&["site"]), false),
        (with("effective_from", json!("2999-01-01T00:00:00Z")), selling(&["site"]), false),
        (with("placement_ids", json!(["top"])), selling(&["site"]), false),
        (with("placement_ids", json!(["top"])), placed("top"), true),
        (with("placement_ids", json!(["top"])), placed("side"), false),
        (
            with("collections", json!([{ "publisher_domain": "news.co.uk" }])),
            selling(&["site"]),
            false,
        ),
        (with("authorization_type", json!("novel")), selling(&["site"]), false),
    ];
    for (entry, product, allowed) in rows {
        let text = format!("\u{feff}{}\r\n", file(entry.clone()));
        let fake = Fake::http(move |_| text.clone().into_response()).await;
        let checked = directory(&fake).check_product(AGENT, &product).await;
        let code = checked.as_ref().err().map(|error| error.code().as_str());
        assert_eq!(code, (!allowed).then_some("PERMISSION_DENIED"), "{entry} {product}");
    }
}

#[tokio::test]
async fn redirects_stay_on_the_site_and_a_pointer_takes_none() {
    let rows = [
        ("www.news.co.uk/file", true),
        ("other.co.uk/file", false),
        ("news.co.uk/pointer", true),
        ("news.co.uk/bad-pointer", false),
    ];
    for (target, followed) in rows {
        let fake = Fake::http(move |seen| {
            let port = seen.header("host").rsplit(':').next().unwrap();
            let url =
                |place: &str| format!("http://{}", place.replacen('/', &format!(":{port}/"), 1));
            match &*seen.path {
                "/file" => Json(file(web())).into_response(),
                "/pointer" => {
                    Json(json!({ "authoritative_location": url("network.example/file") }))
                        .into_response()
                }
                "/bad-pointer" => {
                    Json(json!({ "authoritative_location": url("network.example/moved") }))
                        .into_response()
                }
                "/moved" => Redirect::permanent("/file").into_response(),
                _ => Redirect::permanent(&url(target)).into_response(),
            }
        })
        .await;
        assert_eq!(directory(&fake).publisher("News.co.uk").await.is_ok(), followed, "{target}");
        assert_eq!(fake.seen().iter().any(|seen| seen.path == "/file"), followed, "{target}");
    }
}

#[tokio::test]
async fn a_revocation_outlasts_the_file_that_showed_it() {
    let mut first = Some(json!([{ "publisher_domain": "news.co.uk" }]));
    let fake = Fake::http(move |_| {
        let mut file = file(web());
        file["revoked_publisher_domains"] = first.take().unwrap_or(json!([]));
        Json(file).into_response()
    })
    .await;
    let wary = directory(&fake).cache_for(std::time::Duration::ZERO);
    for _ in 0..2 {
        assert!(wary.publisher("news.co.uk").await.unwrap().grants(AGENT).is_empty());
    }
    assert_eq!(directory(&fake).publisher("news.co.uk").await.unwrap().grants(AGENT).len(), 1);
}

#[tokio::test]
async fn an_unlisted_private_address_is_not_fetched() {
    let fake = Fake::http(|_| Json(file(web())).into_response()).await;
    let error =
        Directory::new().origin("news.co.uk", &fake.url).publisher("news.co.uk").await.unwrap_err();
    assert!(error.message().contains("was not read") && fake.seen().is_empty(), "{error}");
}

#[tokio::test]
async fn keys_are_found_through_brand_json() {
    let key = SigningKey::generate(Algorithm::Ed25519).unwrap().0.with_kid("k1");
    let rows = [
        ("127.0.0.1", "/brand", "brand.example", None),
        ("brand.example", "/delegating", "brand.example", None),
        ("brand.example", "/brand", "brand.example", Some("brand_origin_mismatch")),
        ("127.0.0.1", "/empty", "brand.example", Some("agent_not_in_brand_json")),
        ("127.0.0.1", "/brand", "network.example", Some("key_origin_mismatch")),
    ];
    for (brand_host, brand_path, key_host, reason) in rows {
        let keys = json!({ "keys": [key.public_key()] });
        let fake = Fake::http(move |seen| {
            let port = seen.header("host").rsplit(':').next().unwrap();
            let at = |host: &str, path: &str| format!("http://{host}:{port}{path}");
            let agents = json!([{ "url": at("127.0.0.1", "/mcp"), "jwks_uri": at("brand.example", "/keys") }]);
            let mut declared = capabilities();
            declared["identity"] = json!({
                "brand_json_url": at(brand_host, brand_path),
                "key_origins": { "webhook_signing": at(key_host, "") },
            });
            match &*seen.path {
                "/brand" => Json(json!({ "agents": agents })).into_response(),
                "/empty" => Json(json!({ "agents": [] })).into_response(),
                "/delegating" => {
                    let operators = json!([{ "domain": "127.0.0.1" }]);
                    Json(json!({ "house": { "agents": agents }, "authorized_operators": operators })).into_response()
                }
                "/keys" => Json(keys.clone()).into_response(),
                _ if seen.call().is_some() => seen.answer(declared),
                _ => seen.greeting(),
            }
        })
        .await;
        match (directory(&fake).keys(&fake.client(Protocol::Mcp)).await, reason) {
            (Ok(found), None) => {
                assert!(found.get("k1").await.unwrap().unwrap().is_same_key(key.public_key()))
            }
            (Err(error), Some(reason)) => {
                assert_eq!(
                    error.detail_data().unwrap()["reason"],
                    format!("request_signature_{reason}")
                );
            }
            (found, _) => panic!("{brand_host}{brand_path}: {:?}", found.err()),
        }
    }
}
