//! What an operator meets: the configuration file, the default log, and a vendor's session that ends.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use adcp::prelude::*;
use adcp::upstream::{Endpoint, Upstream};
use adcp_tests::programs::{self, Process};
use serde_json::json;

use crate::world::{Buyer, keys};

#[test]
fn a_wrong_file_is_refused_by_its_key_and_no_secret_is_repeated() {
    for (file, reason) in [
        ("[[caller]]\ntoken = 24681357", "line 2 (token): expected a string"),
        ("caller = '24681357'", "line 1 (caller): expected a sequence"),
        ("[upstream.live]\ntoken = '24681357", "line 2 (token)"),
        ("store_env = 'UNSET_STORE'", "store_env: the variable UNSET_STORE is not set"),
        ("store = 'postgres://a:24681357@db'\nstore_env = 'X'", "store and store_env are both"),
    ] {
        let error = file.parse::<Config>().err().unwrap().to_string();
        assert!(error.contains(reason) && !error.contains("24681357"), "{error}");
    }
}

#[tokio::test]
async fn the_store_comes_from_the_environment_and_the_default_log_names_the_call_that_failed() {
    let folder = tempfile::tempdir().unwrap();
    let file = "listen = '0'\nstore_env = 'THE_STORE'\n\
        caller = [{ name = 'agency', token = 'agency-key', tenant = 'n', accounts = { a9 = 'live' } }]";
    std::fs::write(folder.path().join("agent.toml"), file).unwrap();
    let mut command = Command::new(programs::example("guaranteed_seller"));
    command.args(["--config", "agent.toml"]).env("THE_STORE", "sqlite:chosen.db");
    let mut agent = Process(command.current_dir(&folder).stderr(Stdio::piped()).spawn().unwrap());
    let mut said = BufReader::new(agent.0.stderr.take().unwrap());
    let mut lines = said.by_ref().lines().map(Result::unwrap);
    let url = lines.find_map(|line| Some(line.split_once("listening on ")?.1.to_owned())).unwrap();
    assert!(folder.path().join("chosen.db").exists());

    let ask = adcp_tests::buyer::ask()
        .account(AccountRef::from_value(&json!({ "account_id": "a9" })).unwrap());
    let refused = Client::mcp(url).unwrap().bearer("agency-key").get_products(ask).await;
    assert_eq!(*refused.unwrap_err().code(), ErrorCode::ConfigurationError);
    drop(agent);
    let mut log = String::new();
    said.read_to_string(&mut log).unwrap();
    let span = r#"tool="get_products" caller="agency" account="a9" mode="live""#;
    let is_it = |line: &str| line.contains(span) && line.contains("upstream.live is not set");
    assert!(log.lines().any(is_it) && !log.contains("agency-key"), "{log}");
}

/// How many sessions the vendor has opened, and how many of those it has ended.
static OPENED: AtomicUsize = AtomicUsize::new(0);
static ENDED: AtomicUsize = AtomicUsize::new(0);

struct Session(usize);

impl Upstream for Session {
    async fn connect(_: &Endpoint) -> Result<Session> {
        tokio::task::yield_now().await;
        Ok(Session(OPENED.fetch_add(1, SeqCst)))
    }

    fn is_stale(&self) -> bool {
        self.0 < ENDED.load(SeqCst)
    }
}

struct Data;

#[adcp::platform]
impl Platform for Data {
    type Upstream = Session;

    async fn resolve(&self, who: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        Ok(Account::new(who.name(), Mode::Live, ()))
    }
}

#[adcp::platform]
impl Signals for Data {
    async fn get_signals(&self, _: GetSignalsRequest, cx: &Ctx<Self>) -> Reply<GetSignals> {
        let session = cx.upstream().0.to_string();
        let answer = json!({ "signals": [], "cache_scope": "public", "message": session });
        done(GetSignalsResponse::from_value(&answer)?)
    }
}

#[tokio::test]
async fn a_stale_client_is_replaced_once() {
    let server = Server::new(Data, keys()).live("https://data.example", Live::secret("l"));
    let agent = server.spawn().await.unwrap();
    let buyer = Buyer::of(&agent, "live");
    for session in 0..3 {
        ENDED.store(session, SeqCst);
        let asks = (0..5).map(|_| buyer.call("get_signals", json!({ "signal_spec": "cars" })));
        for answer in futures_util::future::join_all(asks).await {
            assert_eq!(answer["message"], session.to_string(), "{answer}");
        }
    }
    assert_eq!(OPENED.load(SeqCst), 3);
}
