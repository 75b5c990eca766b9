//! The destination rules. Forbidden addresses are only ever judged, with an injected resolver; the
//! tests that connect do so to their own loopback servers.

use std::net::IpAddr;
use std::time::Duration;

use adcp::mode::Mode;
use adcp::wire::canonical_url::{CanonicalUrl, same};
use adcp::wire::destination::{Destinations, Refusal};
use axum::response::Redirect;
use axum::routing::get;

use crate::support::{Document, loopback_listed, serve};

const RESERVED: &[&str] = &[
    "0.0.0.0",
    "0.1.2.3",
    "10.0.0.1",
    "100.64.0.1",
    "100.127.255.255",
    "127.0.0.1",
    "127.9.9.9",
    "169.254.0.7",
    "172.16.0.1",
    "172.31.255.255",
    "192.0.0.9",
    "192.168.1.1",
    "198.18.0.1",
    "224.0.0.1",
    "240.0.0.1",
    "255.255.255.255",
    "::",
    "::1",
    "::10.0.0.1",
    "::ffff:10.0.0.1",
    "::ffff:203.0.113.7",
    "64:ff9b::10.0.0.1",
    "2001::1",
    "2002:a00:1::",
    "fc00::1",
    "fd12::1",
    "fe80::1",
    "fec0::1",
    "ff02::1",
];
const PUBLIC: &[&str] = &[
    "203.0.113.7",
    "100.63.255.255",
    "100.128.0.0",
    "172.15.0.1",
    "172.32.0.1",
    "2001:db8::1",
    "64:ff9b::203.0.113.7",
];

fn resolving_to(addresses: &[&str]) -> Destinations {
    let addresses: Vec<IpAddr> = addresses.iter().map(|address| address.parse().unwrap()).collect();
    Destinations::new().resolver(move |_: &str| addresses.clone())
}

fn url_of(address: &str) -> String {
    if address.contains(':') {
        format!("https://[{address}]/")
    } else {
        format!("https://{address}/")
    }
}

#[tokio::test]
async fn reserved_addresses_are_refused_as_literals_and_behind_names() {
    for mode in [Mode::Live, Mode::Sandbox] {
        for address in RESERVED {
            assert_eq!(
                Destinations::new().check(mode, &url_of(address)),
                Err(Refusal::Reserved),
                "{address}"
            );
            let among_others = resolving_to(&["203.0.113.7", address]);
            assert_eq!(
                among_others.addresses(mode, "https://buyer.example/").await,
                Err(Refusal::Reserved)
            );
        }
        for address in PUBLIC {
            assert!(Destinations::new().check(mode, &url_of(address)).is_ok(), "{address}");
            let found =
                resolving_to(&[address]).addresses(mode, "https://buyer.example:9443/").await;
            assert_eq!(found, Ok(vec![address.parse().unwrap()]));
        }
    }
}

#[test]
fn other_spellings_do_not_pass() {
    let check = |url: &str| Destinations::new().check(Mode::Live, url).unwrap_err();
    for host in [
        "2130706433",
        "0x7f.1",
        "0177.0.0.1",
        "127.1",
        "127.0.0.1.",
        "LOCALHOST",
        "localhost.",
        "a.localhost",
        "１２７.0.0.1",
    ] {
        assert_eq!(check(&format!("https://{host}/")), Refusal::Reserved, "{host}");
    }
    for url in ["http://buyer.example/", "ftp://buyer.example/"] {
        assert_eq!(check(url), Refusal::NotHttps);
    }
    let long = format!("https://buyer.example/{}", "a".repeat(9000));
    for url in [
        "",
        "buyer.example",
        "https:///x",
        "file:///x",
        "https://a:b@buyer.example/",
        "https://a.example\\@b.example/",
        "https://buyer.example/\r\nx",
        "https://%31%30.0.0.1/",
        &long,
    ] {
        assert!(matches!(check(url), Refusal::Malformed(_)), "{url}");
    }
}

#[tokio::test]
async fn mock_mode_accepts_any_host_and_looks_up_none() {
    let rules =
        Destinations::new().resolver(|host: &str| -> Vec<IpAddr> { panic!("looked up {host}") });
    for url in ["https://buyer.example/hook", "http://buyer.example/hook", "http://10.0.0.1/"] {
        assert!(rules.check(Mode::Mock, url).is_ok());
        assert_eq!(rules.addresses(Mode::Mock, url).await, Err(Refusal::NotContacted));
    }
    let lying = resolving_to(&["10.0.0.1"]);
    assert_eq!(lying.addresses(Mode::Mock, "http://localhost/").await, Err(Refusal::Reserved));
}

#[tokio::test]
async fn a_listing_holds_for_one_mode_host_and_port() {
    let rules = resolving_to(&["10.0.0.1"]).allow(Mode::Sandbox, "QA.example:8080").unwrap();
    assert!(rules.addresses(Mode::Sandbox, "http://qa.example:8080/").await.is_ok());
    assert_eq!(rules.addresses(Mode::Sandbox, "https://qa.example/").await, Err(Refusal::Reserved));
    assert_eq!(rules.check(Mode::Sandbox, "http://x.qa.example:8080/"), Err(Refusal::NotHttps));
    assert_eq!(rules.check(Mode::Live, "http://qa.example:8080/"), Err(Refusal::NotHttps));
    assert_eq!(
        rules.addresses(Mode::Mock, "http://qa.example:8080/").await,
        Err(Refusal::NotContacted)
    );
    assert!(Destinations::new().allow(Mode::Live, "https://qa.example/").is_err());
}

#[tokio::test]
async fn a_connection_goes_only_to_an_address_that_was_checked() {
    let document = Document::new("hello").await;
    let named = document.url.replace("127.0.0.1", "buyer.example");
    let rules = resolving_to(&["127.0.0.1"]).allow(Mode::Sandbox, "buyer.example").unwrap();
    assert_eq!(rules.get(Mode::Sandbox, &named, 100).await.unwrap().body, "hello");
    assert_eq!(rules.get(Mode::Mock, &document.url, 100).await.unwrap().body, "hello");

    let secure = named.replace("http:", "https:");
    assert_eq!(rules.get(Mode::Live, &secure, 100).await.unwrap_err(), Refusal::Reserved);
    assert_eq!(rules.get(Mode::Mock, &named, 100).await.unwrap_err(), Refusal::NotContacted);
    assert_eq!(document.fetches(), 2);
}

#[tokio::test]
async fn redirects_are_not_followed_and_answers_are_capped() {
    let document = Document::new("x".repeat(101)).await;
    let target = document.url.clone();
    let router = axum::Router::new()
        .route("/moved", get(async move || Redirect::temporary(&target)))
        .route("/silent/secret", get(std::future::pending::<()>));
    let host = serve(router).await;
    let rules = loopback_listed();
    assert_eq!(
        rules.get(Mode::Live, &format!("http://{host}/moved"), 100).await.unwrap().status,
        307
    );
    assert_eq!(document.fetches(), 0);
    assert_eq!(
        rules.get(Mode::Live, &document.url, 100).await.unwrap_err(),
        Refusal::TooLarge(100)
    );

    let hasty = rules.timeout(Duration::from_millis(100));
    let silent =
        hasty.get(Mode::Live, &format!("http://{host}/silent/secret"), 100).await.unwrap_err();
    assert!(
        matches!(&silent, Refusal::Failed(why) if why.contains("timed out") && !why.contains("secret")),
        "{silent}"
    );
}

#[test]
fn urls_compare_in_canonical_form() {
    assert!(same("https://formats.example", "HTTPS://Formats.Example.:443/a/..#top"));
    assert!(!same("https://formats.example/?a=1&b=2", "https://formats.example/?b=2&a=1"));
    assert!(!same("http://formats.example", "https://formats.example"));
    assert!(!same("not a URL", "not a URL"));
    assert_eq!(
        CanonicalUrl::parse("https://a.example/%7e%2f%é%4").unwrap().as_str(),
        "https://a.example/~%2F%é%4"
    );
}

#[tokio::test]
async fn a_proxy_carries_what_is_public_and_nothing_that_is_refused_or_listed() {
    let (tell, mut told) = tokio::sync::mpsc::unbounded_channel();
    let refuse = async move |method: axum::http::Method, target: axum::http::Uri| {
        tell.send(format!("{method} {target}")).unwrap();
        axum::http::StatusCode::FORBIDDEN
    };
    let proxy = format!("http://{}", serve(axum::Router::new().fallback(refuse)).await);
    // The name has no address here, as on a network that has only the proxy.
    let rules = resolving_to(&[]).proxy(&proxy).unwrap();
    rules.get(Mode::Live, "https://buyer.example/keys", 100).await.unwrap_err();
    assert_eq!(told.try_recv().unwrap(), "CONNECT buyer.example:443");

    let (inward, document) =
        (resolving_to(&["127.0.0.1"]).proxy(&proxy).unwrap(), Document::new("hello").await);
    let named = document.url.replace("http://127.0.0.1", "https://buyer.example");
    assert_eq!(inward.get(Mode::Live, &named, 100).await.unwrap_err(), Refusal::Reserved);
    let listed = loopback_listed().proxy(&proxy).unwrap();
    assert_eq!(listed.get(Mode::Live, &document.url, 100).await.unwrap().body, "hello");
    assert!(told.is_empty());
}
