//! The Postgres store, and canonical JSON against the official vectors.

#[macro_use]
#[path = "../../e2e/store/contract.rs"]
mod contract;
mod hosted;
mod upgrade;

use std::time::Duration;

use adcp::store::{Store, Write};
use adcp::types::json::Doc;
use adcp_tests::peers;
use adcp_tests::postgres::{PASSWORD, Postgres};
use contract::{done, key, text};
use futures_util::future::join_all;

contract!(postgres, crate::two_nodes());

async fn two_nodes() -> (Postgres, Store, Store) {
    let server = Postgres::start();
    // The store must not depend on a server's defaults.
    server.sql("ALTER ROLE adcp SET default_transaction_isolation = serializable");
    server.sql("ALTER ROLE adcp SET synchronous_commit = off");
    let url = server.url();
    let mut nodes = join_all((0..6).map(|_| Store::open(&url))).await;
    assert!(nodes.iter().all(Result::is_ok), "nodes that start at once: {nodes:?}");
    (server, nodes.remove(0).unwrap(), nodes.remove(0).unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_crash_refuses_calls_and_loses_nothing() {
    let (mut server, store, _) = two_nodes().await;
    done(&store, [Write::put(key("a"), "kept")]).await;
    server.crash();
    store.ping().await.unwrap_err();
    store.commit(vec![Write::put(key("a"), "lost").if_absent()]).await.unwrap_err();
    server.resume();
    assert_eq!(text(&store, "a").await.as_deref(), Some("kept"));
    done(&store, [Write::put(key("a"), "next").if_version(1)]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_that_gets_no_answer_is_an_error() {
    let (server, store, _) = two_nodes().await;
    server.sql(
        "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_sleep(600); RETURN NEW; END';
         CREATE TRIGGER stall BEFORE INSERT ON adcp_records EXECUTE FUNCTION stall()",
    );
    let commit = store.commit(vec![Write::put(key("a"), "").if_absent()]);
    tokio::time::timeout(Duration::from_secs(30), commit).await.unwrap().unwrap_err();
    server.sql("DROP TRIGGER stall ON adcp_records");
    done(&store, [Write::put(key("a"), "").if_absent()]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn refusals_name_their_cause_and_no_password() {
    let (server, ..) = two_nodes().await;
    server.sql("UPDATE adcp_format SET version = 99");
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = server.url();
    for (url, cause) in [
        (url.replace(PASSWORD, &format!("{PASSWORD}2")), "password authentication failed"),
        (format!("{url}?sslmode=verify-full"), "does not support TLS"),
        (format!("postgres://adcp:{PASSWORD}@{}/db", silent.local_addr().unwrap()), "no answer"),
        (url, "format version 99, written by a newer release"),
    ] {
        let said = Store::open(&url).await.unwrap_err().to_string();
        assert!(said.contains(cause) && !said.contains(PASSWORD), "{said}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_statement_scans_the_table() {
    let (server, store, other) = two_nodes().await;
    let each_statement = async |id: &str| {
        done(&store, [Write::put(key(id), "").if_absent().due(1)]).await;
        done(&store, [Write::delete(key(id)).if_version(1)]).await;
        store.get_many(&[key(id), key("7")]).await.unwrap();
        store.list("thing", "scope", Some("2"), 5).await.unwrap();
        store.due("thing", i64::MAX, 5).await.unwrap();
        store.sweep().await.unwrap();
    };
    // The plans are made now, while the table is empty.
    server.sql("ALTER TABLE adcp_records SET (autovacuum_enabled = off); ANALYZE adcp_records");
    each_statement("early").await;
    for first in (0..5000).step_by(500) {
        let put = |n: i64| Write::put(key(&n.to_string()), "").due(n).expires(i64::MAX);
        done(&store, (first..first + 500).map(put)).await;
    }
    each_statement("late").await;
    // A session reports its counts when it ends.
    drop((store, other));
    while server.sql("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'adcp'") != "0"
    {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    let read = server.sql(
        "SELECT sum(pg_stat_get_tuples_returned(oid)) FROM pg_class WHERE relname LIKE 'adcp_records%'",
    );
    assert!((1..200).contains(&read.parse::<u32>().unwrap()), "{read} rows were read");
}

#[test]
fn canonical_json_matches_the_plan_hash_vectors() {
    let bookkeeping: [&[&str]; 6] = [
        &["version"],
        &["status"],
        &["syncedAt"],
        &["revisionHistory"],
        &["committedBudget"],
        &["committedByType"],
    ];
    let files = peers::files(&peers::vectors().join("plan-hash"), "json");
    assert_eq!(files.len(), 11);
    for file in files {
        let bytes = std::fs::read(&file).unwrap();
        let vector = Doc::parse(&bytes).unwrap();
        let expected = vector.root().get("expected").and_then(|node| node.get("jcs_bytes"));
        let (plan, mut out) = (vector.root().get("plan_as_supplied").unwrap(), Vec::new());
        adcp::wire::jcs::write(plan, &mut out, &bookkeeping);
        assert_eq!(str::from_utf8(&out).ok(), expected.unwrap().as_str(), "{}", file.display());
    }
}
