//! Postgres as vendors host it: under their own authority, behind a pooler, and across a network that forgets connections.

use std::sync::Arc;

use adcp::store::{Commit, Store, Write};
use adcp::testing::MockServer;
use adcp::types::Wire;
use adcp_tests::examples::Example;
use adcp_tests::postgres::{PASSWORD, Postgres};
use futures_util::future::join_all;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;

use crate::contract::{done, key, text};

#[tokio::test(flavor = "multi_thread")]
async fn only_the_named_authority_is_trusted() {
    let mut server = Postgres::start();
    let [own, other] = server.require_tls().map(|file| file.display().to_string());
    let (by_address, by_name) = (server.url(), server.url().replace("127.0.0.1", "localhost"));
    for url in [
        format!("{by_name}?sslrootcert={own}"),
        format!("{by_name}?sslmode=verify-full&sslrootcert={}", own.replace('/', "%2F")),
        format!("{by_address}?sslrootcert={own}&sslmode=verify-ca"),
    ] {
        done(&Store::open(&url).await.unwrap(), [Write::put(key("a"), "")]).await;
    }
    for (url, cause) in [
        (by_name.clone(), "no encryption"),
        (format!("{by_name}?sslmode=require"), "certificate"),
        (format!("{by_name}?sslrootcert={other}"), "certificate"),
        (format!("{by_address}?sslmode=verify-ca&sslrootcert={other}"), "certificate"),
        (format!("{by_address}?sslmode=verify-full&sslrootcert={own}"), "not valid for name"),
        (format!("{by_name}?sslrootcert={own}.missing"), "own.crt.missing"),
        (format!("{by_name}?sslrootcert={}", own.replace(".crt", ".key")), "no certificate"),
    ] {
        let said = Store::open(&url).await.unwrap_err().to_string();
        assert!(said.contains(cause) && !said.contains(PASSWORD), "{url}: {said}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn behind_a_pooler_commits_stay_atomic_and_no_session_is_changed() {
    let server = Postgres::start();
    let (_pooler, url) = server.pooler(2);
    let nodes = Vec::from_iter(
        join_all((0..3).map(|_| Store::open(&url))).await.into_iter().map(Result::unwrap),
    );
    for round in 0..5 {
        let id = &round.to_string();
        let claim = async |store: &Store| {
            let commit =
                store.commit(vec![Write::put(key(id), "taken").if_absent().due(1)]).await.unwrap();
            assert_eq!(text(store, id).await.as_deref(), Some("taken"));
            assert_eq!(store.list("thing", "scope", None, 9).await.unwrap().len(), round + 1);
            assert_eq!(store.due("thing", 1, 9).await.unwrap().len(), round + 1);
            commit
        };
        let commits = join_all(nodes.iter().cycle().take(12).map(claim)).await;
        assert_eq!(commits.iter().filter(|own| **own == Commit::Done).count(), 1);
    }
    let left =
        "SELECT name FROM pg_settings WHERE source = 'session' AND name NOT IN ('application_name', 'client_encoding')
                UNION ALL SELECT name FROM pg_prepared_statements";
    assert_eq!(server.sql_at(&url, left), "");

    let mock = MockServer::spawn("sales-guaranteed").await.unwrap();
    let seller = Example::edited("guaranteed_seller", mock.url(), |own| {
        own.replace("sqlite:guaranteed_seller.db", &url)
    });
    let call = async |tool, request| seller.call("demo-acme-outdoor-v1", tool, request).await;
    let mut buy = adcp_tests::buyer::buy("").to_value();
    let listed =
        call("get_products", json!({ "buying_mode": "wholesale", "account": buy["account"] }))
            .await;
    let product = &listed["products"][0];
    let option = &product["pricing_options"][0]["pricing_option_id"];
    buy["packages"] = json!([{ "product_id": product["product_id"], "pricing_option_id": option, "budget": 50_000 }]);
    let booked = call("create_media_buy", buy.clone()).await;
    assert_eq!(call("create_media_buy", buy).await["replayed"], true, "{booked}");
    assert_eq!(mock.count("orders").await.unwrap(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn connections_that_die_silently_cost_no_call_an_error() {
    let (server, relay, cut) = (
        Postgres::start(),
        TcpListener::bind("127.0.0.1:0").await.unwrap(),
        Arc::new(Notify::new()),
    );
    let direct = server.url();
    let address = direct.split(['@', '/']).nth(3).unwrap().to_owned();
    let (url, is_cut) =
        (direct.replace(&address, &relay.local_addr().unwrap().to_string()), cut.clone());
    tokio::spawn(async move {
        while let Ok((mut near, _)) = relay.accept().await {
            let (mut far, is_cut) = (TcpStream::connect(&address).await.unwrap(), is_cut.clone());
            tokio::spawn(async move {
                tokio::select! {
                    biased;
                    () = is_cut.notified() => std::future::pending().await,
                    _ = tokio::io::copy_bidirectional(&mut near, &mut far) => {}
                }
            });
        }
    });
    let store = Store::open(&url).await.unwrap();
    for is_write in [true, false] {
        // These fill the pool.
        join_all((0..8).map(|_| text(&store, "a"))).await;
        cut.notify_waiters();
        if is_write {
            done(&store, [Write::put(key("a"), "once").if_absent()]).await;
        }
        for _ in 0..8 {
            assert_eq!(text(&store, "a").await.as_deref(), Some("once"));
        }
    }
}
