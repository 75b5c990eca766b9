//! Discovery, sessions, streams, limits, and where credentials go.

use std::time::Duration;

use adcp::{
    Client,
    client::Protocol,
    mode::Mode,
    wire::{destination::Destinations, oauth::ClientCredentials},
};
use axum::{
    Json, Router,
    body::Body,
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use serde_json::{Value, json};

use crate::fake::{BOTH, CARD, Fake, PROFILE, Seen, card};

fn ok(seen: &Seen) -> Response {
    seen.answer(json!({ "status": "completed" }))
}

async fn completes(client: &Client) {
    let answer = client.call_raw("get_products", &json!({})).await.unwrap();
    assert_eq!(answer.data, Some(json!({ "status": "completed" })), "{answer:?}");
}

async fn failure(client: &Client) -> String {
    client.call_raw("get_products", &json!({})).await.unwrap_err().to_string()
}

#[tokio::test]
async fn a_raw_call_is_sent_once_as_given() {
    let input = json!({ "packages": [{ "budget": -500 }], "context": { "n": null } });
    for protocol in BOTH {
        let fake = Fake::agent([json!({ "adcp_error": { "code": "SERVICE_UNAVAILABLE" } })]).await;
        let answer = fake.client(protocol).call_raw("create_media_buy", &input).await.unwrap();
        assert!(answer.is_error);
        assert_eq!(answer.error, Some(json!({ "code": "SERVICE_UNAVAILABLE" })));
        assert_eq!(fake.inputs("create_media_buy"), std::slice::from_ref(&input));
        assert_eq!(fake.inputs("get_adcp_capabilities"), [] as [Value; 0]);
    }
}

#[tokio::test]
async fn a_card_address_is_read_as_a_card_and_nothing_is_appended() {
    for connect in [Client::new as fn(String) -> _, Client::mcp, Client::a2a] {
        let fake = Fake::calls(ok).await;
        completes(&connect(format!("{}{CARD}", fake.url)).unwrap()).await;
        let seen = fake.seen();
        assert_eq!(seen.iter().map(|seen| &*seen.path).collect::<Vec<_>>(), [CARD, "/a2a"]);
        assert_eq!(
            (seen[1].header("a2a-version"), seen[1].header("a2a-extensions")),
            ("1.0", PROFILE)
        );
        assert_eq!(seen[1].body["params"]["message"]["parts"][0]["data"]["input"], json!({}));
    }
}

#[tokio::test]
async fn a_base_url_finds_either_protocol() {
    let both = Fake::calls(ok).await;
    for url in [both.url.clone(), format!("{}/", both.url), format!("{}/mcp", both.url)] {
        let (protocol, endpoint) = Client::new(url).unwrap().endpoint().await.unwrap();
        assert_eq!((protocol, endpoint.path()), (Protocol::Mcp, "/mcp"));
    }
    let old = Fake::http(|seen| match (&*seen.path, seen.rpc()) {
        ("/.well-known/agent.json", _) => {
            Json(json!({ "url": seen.origin().replace("127.0.0.1", "localhost") + "/rpc" }))
                .into_response()
        }
        ("/rpc", "message/send") => ok(seen),
        ("/rpc", _) => seen.error(json!({ "code": -32601, "message": "no such method" })),
        _ => StatusCode::NOT_FOUND.into_response(),
    })
    .await;
    for url in [old.url.clone(), format!("{}/rpc", old.url)] {
        completes(&Client::new(url).unwrap().bearer("t")).await;
        let part = old.seen().pop().unwrap().body["params"]["message"]["parts"][0].clone();
        assert_eq!(
            part,
            json!({ "kind": "data", "data": { "skill": "get_products", "parameters": {} } })
        );
    }
    let nothing = Fake::http(|_| StatusCode::NOT_FOUND.into_response()).await;
    let error = failure(&Client::new(&nothing.url).unwrap()).await;
    assert!(error.contains("found no agent") && error.contains("/mcp (HTTP 404)"), "{error}");
}

#[tokio::test]
async fn a_session_is_kept_reopened_when_lost_and_closed() {
    let mut opened = 0;
    let fake = Fake::http(move |seen| match seen.rpc() {
        "initialize" => {
            opened += 1;
            ([("mcp-session-id", format!("s{opened}"))], seen.greeting()).into_response()
        }
        "tools/call" if seen.header("mcp-session-id") == "s1" => {
            StatusCode::NOT_FOUND.into_response()
        }
        "tools/call" => ok(seen),
        _ => seen.greeting(),
    })
    .await;
    let client = fake.client(Protocol::Mcp);
    completes(&client).await;
    completes(&client).await;
    client.close().await.unwrap();
    let seen = fake.seen();
    assert_eq!(seen.iter().filter(|seen| seen.rpc() == "initialize").count(), 2);
    let last = seen.last().unwrap();
    assert_eq!((last.method.as_str(), last.header("mcp-session-id")), ("DELETE", "s2"));
    assert_eq!(last.header("mcp-protocol-version"), "2025-06-18");
}

#[tokio::test]
async fn servers_without_a_handshake_are_called() {
    let modern = Fake::http(|seen| {
        let revision = &seen.body["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"];
        match seen.rpc() {
            _ if revision != "2026-07-28" || seen.header("mcp-method") != seen.rpc() => {
                (StatusCode::BAD_REQUEST, seen.error(json!({ "code": -32022 }))).into_response()
            }
            "tools/call" if seen.header("mcp-name") == "get_products" => ok(seen),
            _ => seen.result(json!({})),
        }
    });
    completes(&modern.await.client(Protocol::Mcp)).await;
    let bare = Fake::http(|seen| match seen.rpc() {
        "tools/call" => ok(seen),
        _ => seen.error(json!({ "code": -32601 })),
    });
    completes(&bare.await.client(Protocol::Mcp)).await;
}

#[tokio::test]
async fn an_event_stream_is_read_however_it_is_cut() {
    let mut random = fastrand::Rng::with_seed(6);
    let fake = Fake::calls(move |seen| {
        let answer = seen.message(json!({ "structuredContent": { "status": "completed" } }));
        let lines = serde_json::to_string_pretty(&answer).unwrap().replace('\n', "\ndata:");
        let stream = format!(
            "\u{feff}: hello\n\nid: 0\ndata:\n\ndata: {}\n\ndata: {}\n\nevent: message\ndata: {lines}\n\n",
            json!({ "jsonrpc": "2.0", "method": "notifications/progress" }),
            json!({ "jsonrpc": "2.0", "id": seen.body["id"], "method": "ping" }),
        );
        let stream = stream.replace('\n', ["\n", "\r\n", "\r"][random.usize(..3)]).into_bytes();
        let chunks: Vec<_> = stream.chunks(random.usize(1..40)).map(<[u8]>::to_vec).collect();
        // The stream stays open after its answer, as a server may leave it.
        let chunks = futures_util::stream::iter(chunks.into_iter().map(Ok::<_, std::io::Error>));
        let body = Body::from_stream(futures_util::StreamExt::chain(chunks, futures_util::stream::pending()));
        ([("content-type", "text/event-stream")], body).into_response()
    })
    .await;
    let client = fake.client(Protocol::Mcp);
    for _ in 0..20 {
        completes(&client).await;
    }
}

#[tokio::test]
async fn a_running_a2a_task_is_followed_to_its_answer() {
    let fake = Fake::http(|seen| match seen.rpc() {
        "SendMessage" => seen
            .result(json!({ "task": { "id": "t9", "status": { "state": "TASK_STATE_WORKING" } } })),
        "GetTask" if seen.body["params"]["id"] == "t9" => ok(seen),
        _ => seen.greeting(),
    });
    completes(&fake.await.client(Protocol::A2a)).await;
}

#[tokio::test]
async fn credentials_never_follow_a_redirect_or_a_card_to_another_origin() {
    let other = Fake::calls(ok).await;
    let elsewhere = other.url.clone();
    let fake = Fake::http(move |seen| match &*seen.path {
        CARD => Json(card(&format!("{elsewhere}/a2a"))).into_response(),
        "/moved.json" => Redirect::temporary(&format!("{elsewhere}{CARD}")).into_response(),
        _ => Redirect::temporary(&format!("{elsewhere}/mcp")).into_response(),
    })
    .await;
    let moved = Client::new(format!("{}/moved.json", fake.url)).unwrap();
    for client in [fake.client(Protocol::Mcp), fake.client(Protocol::A2a), moved] {
        let error = failure(&client.bearer("secret").header("x-key", "secret")).await;
        assert!(error.contains("another origin") && error.contains(&other.url), "{error}");
    }
    assert_eq!(other.seen().len(), 1, "only the card was fetched");
    assert_eq!(
        (other.seen()[0].header("authorization"), other.seen()[0].header("x-key")),
        ("", "")
    );

    completes(&fake.client(Protocol::A2a)).await;
    completes(&fake.client(Protocol::A2a).bearer("secret\r\n").trust_origin(&other.url)).await;
    assert_eq!(other.seen().pop().unwrap().header("authorization"), "Bearer secret");
}

#[tokio::test]
async fn a_redirect_within_the_origin_keeps_the_credentials() {
    let fake = Fake::http(|seen| match (&*seen.path, seen.rpc()) {
        ("/old/mcp", _) => Redirect::permanent("/mcp").into_response(),
        (_, "tools/call") => ok(seen),
        _ => seen.greeting(),
    })
    .await;
    let client = Client::mcp(format!("{}/old/mcp", fake.url)).unwrap().basic("ann", "pw");
    completes(&client).await;
    assert!(fake.seen().iter().all(|seen| seen.header("authorization") == "Basic YW5uOnB3"));
    completes(&client.without_credentials()).await;
    assert_eq!(fake.seen().pop().unwrap().header("authorization"), "");
}

#[tokio::test]
async fn a_refused_oauth_token_is_renewed_once() {
    let mut issued = 0;
    let issuer = Fake::http(move |_| {
        issued += 1;
        Json(json!({ "access_token": format!("t{issued}"), "expires_in": 3600 })).into_response()
    })
    .await;
    let fake = Fake::calls(|seen| match seen.header("authorization") {
        "Bearer t2" => ok(seen),
        _ => StatusCode::UNAUTHORIZED.into_response(),
    })
    .await;
    let source = || ClientCredentials::new(&issuer.url, "id", "secret").unwrap();
    let client = fake.client(Protocol::Mcp).oauth(source());
    completes(&client).await;
    completes(&client).await;
    assert_eq!(issuer.seen().len(), 2);
    let refused =
        fake.client(Protocol::Mcp).oauth(source()).call_raw("get_products", &json!({})).await;
    assert_eq!((refused.unwrap().status.as_u16(), issuer.seen().len()), (401, 4));
}

#[tokio::test]
async fn a_refused_handshake_still_lets_the_call_get_its_own_answer() {
    let fake = Fake::http(|_| {
        (StatusCode::UNAUTHORIZED, [("www-authenticate", "Bearer")]).into_response()
    })
    .await;
    let answer = fake.client(Protocol::Mcp).call_raw("get_products", &json!({})).await.unwrap();
    assert_eq!((answer.is_error, answer.status.as_u16()), (true, 401));
    assert_eq!(answer.headers["www-authenticate"], "Bearer");
    assert_eq!(fake.inputs("get_products").len(), 1);
}

#[tokio::test]
async fn limits_and_bad_settings_give_errors_that_name_the_cause() {
    let fake = Fake::calls(|seen| seen.answer(json!({ "padding": "x".repeat(5000) }))).await;
    let client = || fake.client(Protocol::Mcp);
    assert!(failure(&client().max_answer_bytes(4000)).await.contains("limit of 4000 bytes"));
    assert!(failure(&client().bearer(" ")).await.contains("token is empty"));
    let error = failure(&client().header("x-key", "se\ncret")).await;
    assert!(error.contains("x-key") && !error.contains("cret"), "{error}");
    assert!(!format!("{:?}", client().bearer("secret")).contains("secret"));
    for url in ["seller.example", "ftp://seller.example", "https://ann:secret@seller.example"] {
        assert!(!Client::new(url).unwrap_err().to_string().contains("secret"));
    }
    let silent =
        adcp_tests::net::serve(|_| Router::new().fallback(std::future::pending::<()>)).await;
    let hasty = Client::new(silent).unwrap().timeout(Duration::from_millis(50));
    assert!(failure(&hasty).await.contains("did not answer within"));
}

/// The name is not loopback's, and resolves only to our own fake.
#[tokio::test]
async fn plain_http_goes_only_to_loopback_unless_allowed() {
    let fake = Fake::calls(ok).await;
    let rules = Destinations::new().resolver(|_: &str| vec![[127, 0, 0, 1].into()]);
    let client = Client::mcp(fake.url.replace("127.0.0.1", "seller.example")).unwrap();
    let listed =
        client.clone().destinations(rules.clone().allow(Mode::Live, "seller.example").unwrap());
    assert!(failure(&listed).await.contains("plain HTTP"));
    assert!(failure(&client.allow_http().destinations(rules)).await.contains("was not contacted"));
    assert!(fake.seen().is_empty());
    completes(&listed.allow_http()).await;
}
