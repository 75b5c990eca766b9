//! Starting and stopping.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use adcp::mock::Specialism;
use adcp::testing::MockServer;
use adcp_tests::programs::Process;

use crate::{answer, get, http};

fn command(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_adcp-mock"));
    command.arg("mock-server").args(arguments.split(' '));
    command
}

#[tokio::test]
async fn every_mock_starts_small_on_loopback_and_stops_when_dropped() {
    for specialism in Specialism::ALL {
        let mock = MockServer::spawn(specialism).await.unwrap();
        assert_eq!(mock.traffic().await.unwrap().total(), 0);
        assert!(mock.url().starts_with("http://127.0.0.1:"));
        let id = mock.process_id().to_string();
        let resident =
            || Command::new("ps").args(["-o", "rss=", "-p", &id]).output().unwrap().stdout;
        let kilobytes: u32 = String::from_utf8(resident()).unwrap().trim().parse().unwrap();
        assert!(kilobytes < 20_000, "{specialism} holds {kilobytes} kB");
        drop(mock);
        assert_eq!(resident(), b"");
    }
}

#[tokio::test]
async fn it_prints_and_takes_its_credentials_and_ends_with_its_parent() {
    let mut command =
        command("signal-marketplace --port 0 --api-key k1 --control-token t1 --until-stdin-closes");
    let mut process =
        Process(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
    let printed = BufReader::new(process.0.stdout.take().unwrap());
    let lines: Vec<String> = printed.lines().take(3).map(Result::unwrap).collect();
    assert_eq!(lines[1..], ["Authorization: Bearer k1", "X-Mock-Control-Token: t1"]);
    let url = lines[0].rsplit(' ').next().unwrap();
    for (key, status) in [("k1", 200), ("mock_signal_market_key_do_not_use_in_prod", 401)] {
        let cohorts = http().get(format!("{url}/v2/cohorts")).header("x-operator-id", "op_summit");
        assert_eq!(answer(cohorts.bearer_auth(key)).await.0, status);
    }
    for (token, status) in [("t1", 200), ("t2", 404)] {
        let state =
            http().get(format!("{url}/_scenario/state")).header("x-mock-control-token", token);
        assert_eq!(answer(state).await.0, status);
    }
    assert!(TcpStream::connect(url.trim_start_matches("http://")).is_ok());
    drop(process.0.stdin.take());
    assert!(process.0.wait().unwrap().success());
}

#[test]
fn a_failure_to_start_names_its_cause() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    for (arguments, cause) in [
        (format!("sales-social --port {}", address.port()), format!("cannot listen on {address}")),
        ("sales-guarenteed".into(), "sales-guaranteed".into()),
        ("sales-social --port 70000".into(), "--port".into()),
    ] {
        let ended = command(&arguments).output().unwrap();
        assert!(!ended.status.success());
        assert!(String::from_utf8_lossy(&ended.stderr).contains(&cause), "{ended:?}");
    }
}

#[tokio::test]
async fn spawning_says_what_went_wrong() {
    let unknown = MockServer::spawn("brand-rights").await.unwrap_err().to_string();
    assert!(unknown.contains("no mock for \"brand-rights\""), "{unknown}");
    let folder = tempfile::tempdir().unwrap();
    let absent = MockServer::spawn_with(folder.path().join("absent"), "sales-social").await;
    assert!(absent.unwrap_err().to_string().contains("absent did not start a mock"));
}

#[tokio::test]
async fn mocks_run_side_by_side() {
    let spawn = || MockServer::spawn("sales-guaranteed");
    let (one, other) = tokio::try_join!(spawn(), spawn()).unwrap();
    assert_ne!(one.control_token(), other.control_token());
    assert_eq!(get(&one, "/v1/products").await.0, 200);
    assert_eq!(
        one.traffic().await.unwrap().routes().collect::<Vec<_>>(),
        [("GET /v1/products", 1)]
    );
    assert_eq!(other.traffic().await.unwrap().total(), 0);
}
