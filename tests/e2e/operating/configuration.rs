//! The configuration file, and the signals that an agent takes.

use std::io::{BufRead, BufReader, Lines, Write};
use std::net::TcpStream;
use std::process::{ChildStderr, Command, Stdio};
use std::sync::Arc;

use adcp::wire::signing::{Algorithm, Signer, SigningKey};
use adcp_tests::net;
use adcp_tests::programs::{self, Process};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use tempfile::TempDir;
use tokio::sync::{Notify, mpsc};

use super::*;

fn caller(name: &str, credentials: &str) -> String {
    format!("[[caller]]\nname = '{name}'\ntenant = 'net'\nmode = 'mock'\n{credentials}\n")
}

/// The example seller as a process, on any free port.
struct Running {
    process: Process,
    said: Lines<BufReader<ChildStderr>>,
    folder: TempDir,
    origin: String,
}

impl Running {
    /// Starts it after the shell command `setup`.
    fn start(setup: &str, file: &str) -> Running {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("agent.toml"), format!("listen = 0\n{file}")).unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", &format!("{setup} && exec \"$0\" --config agent.toml")]);
        command.arg(programs::example("guaranteed_seller")).current_dir(&folder);
        let mut process = Process(command.stderr(Stdio::piped()).spawn().unwrap());
        let said = BufReader::new(process.0.stderr.take().unwrap()).lines();
        let mut own = Running { process, said, folder, origin: String::new() };
        own.origin = own.says("listening on ").replace("/mcp", "");
        own
    }

    /// Waits for a line with `words`, and gives what follows them.
    fn says(&mut self, words: &str) -> String {
        self.said.find_map(|line| Some(line.unwrap().split_once(words)?.1.to_owned())).expect(words)
    }

    fn signal(&self, name: &str) {
        let command = format!("kill -{name} {}", self.process.0.id());
        assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
    }

    fn reload(&mut self, file: &str, words: &str) {
        std::fs::write(self.folder.path().join("agent.toml"), file).unwrap();
        self.signal("HUP");
        self.says(words);
    }

    fn ask(&self, key: &str) -> reqwest::RequestBuilder {
        let call = json!({ "name": "get_products", "arguments": { "buying_mode": "wholesale" } });
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call });
        net::http().post(format!("{}/mcp", self.origin)).bearer_auth(key).json(&body)
    }

    async fn statuses<const N: usize>(&self, keys: [&str; N]) -> [u16; N] {
        let mut statuses = [0; N];
        for (status, key) in statuses.iter_mut().zip(keys) {
            *status = self.ask(key).send().await.unwrap().status().as_u16();
        }
        statuses
    }
}

#[test]
fn a_file_that_is_empty_or_has_a_guessable_or_shared_key_is_refused() {
    let operator = "[[operator]]\nname = 'ana'\ntoken = 'a-key-of-twenty-letters'\n";
    for (file, why) in [
        ("\u{feff}# nothing yet\r\n".to_owned(), "it is empty"),
        (caller("a", "token = '${AGENCY_TOKEN}'"), "caller[0].token is a placeholder"),
        (caller("a", "token = '$AGENCY_TOKEN'"), "caller[0].token is a placeholder"),
        (caller("a", "tokens = ['fine', '{{ key }}']"), "caller[0].token is a placeholder"),
        (caller("a", "tokens = []"), "caller[0].token is missing"),
        (
            caller("a", "token = 'k'") + &caller("b", "tokens = ['j', 'k']"),
            "caller[1].token is also",
        ),
        (
            caller("a", "token = 'a-key-of-twenty-letters'") + operator,
            "operator[0].token is also a caller's",
        ),
        (caller("a", "token = 'k'") + "[console]", "at least one [[operator]]"),
        (caller("a", "subject = 'a'"), "needs a [jwt] table"),
        ("keep_ended_buys_days = 0".to_owned(), "keep_ended_buys_days"),
        ("egress_proxy = 'proxy:3128'".to_owned(), "egress_proxy"),
    ] {
        let error = file.parse::<Config>().err().expect(&file).to_string();
        assert!(error.contains(why), "{error}");
    }
    assert_eq!("listen = 3000".parse::<Config>().unwrap().public_url(), "http://127.0.0.1:3000");
}

#[tokio::test]
async fn a_hangup_rotates_keys_and_a_bad_file_changes_nothing() {
    let keys = ["old", "new", "late"];
    let mut agent = Running::start(":", &caller("a", "token = 'old'"));
    assert_eq!(agent.statuses(keys).await, [200, 401, 401]);
    agent.reload(
        &(caller("a", "tokens = ['old', 'new']") + &caller("b", "token = 'late'")),
        "read again",
    );
    assert_eq!(agent.statuses(keys).await, [200, 200, 200]);
    for bad in [String::new(), "listen = 0".to_owned(), caller("a", "token = 'new'") + "[[caller"] {
        agent.reload(&bad, "stay as they were");
        assert_eq!(agent.statuses(keys).await, [200, 200, 200]);
    }
    std::fs::write(agent.folder.path().join("a.keys"), "\u{feff}# since March\r\nnew\r\n").unwrap();
    agent.reload(&caller("a", "token_file = 'a.keys'"), "read again");
    assert_eq!(agent.statuses(keys).await, [401, 200, 401]);
}

#[tokio::test]
async fn an_operator_who_is_removed_from_the_file_is_signed_out() {
    let operator = |name: &str| {
        format!("[[operator]]\nname = '{name}'\ntoken = 'the-key-of-{name}-0123456789'\n")
    };
    let port = programs::free_port();
    let rest = caller("a", "token = 'k'") + &format!("[console]\nlisten = {port}\n");
    let mut agent = Running::start(":", &(rest.clone() + &operator("ana")));
    let form = [("name", "ana"), ("key", "the-key-of-ana-0123456789")];
    let signed_in = net::http()
        .post(format!("http://127.0.0.1:{port}/sign-in"))
        .form(&form)
        .send()
        .await
        .unwrap();
    let cookie = signed_in.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    let inbox = || {
        net::http()
            .get(format!("http://127.0.0.1:{port}/live/inbox"))
            .header("cookie", cookie)
            .send()
    };
    assert_eq!(inbox().await.unwrap().status(), 200);
    agent.reload(&(rest + &operator("ben")), "read again");
    assert_eq!(inbox().await.unwrap().status(), 303);
}

#[tokio::test]
async fn the_file_takes_access_tokens_with_roles_and_with_no_key_id() {
    let (key, folder) =
        (SigningKey::generate(Algorithm::Es256).unwrap().0, tempfile::tempdir().unwrap());
    let keys = folder.path().join("issuer.json");
    std::fs::write(&keys, json!({ "keys": [key.public_key()] }).to_string()).unwrap();
    let jwt = format!(
        "[jwt]\nissuer = 'https://login.example'\naudience = 'ads'\nscopes = ['buy']\nkeys = {keys:?}\n"
    );
    let agent = Running::start(":", &(jwt + &caller("a", "subject = 'client-7'\ntoken = 'key'")));
    let token = async |subject: &str, claim: &str, granted: Value| {
        let claims = json!({ "iss": "https://login.example", "aud": "ads", "sub": subject, "exp": 4_000_000_000_u32, claim: granted });
        let signed = [json!({ "alg": "ES256" }), claims]
            .map(|own| BASE64_URL_SAFE_NO_PAD.encode(own.to_string()))
            .join(".");
        format!(
            "{signed}.{}",
            BASE64_URL_SAFE_NO_PAD.encode(key.sign(signed.as_bytes()).await.unwrap())
        )
    };
    let tokens = [
        &token("client-7", "scope", json!("buy")).await,
        &token("client-7", "roles", json!(["buy"])).await,
        &token("client-7", "scope", json!("read")).await,
        &token("stranger", "scope", json!("buy")).await,
        "key",
    ];
    assert_eq!(agent.statuses(tokens).await, [200, 200, 403, 401, 200]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stopping_agent_is_not_ready_and_waits_only_for_the_call_in_hand() {
    let ((tell, mut told), release) = (mpsc::unbounded_channel(), Arc::new(Notify::new()));
    let released = release.clone();
    let hold = async move |headers: axum::http::HeaderMap| {
        tell.send(headers).unwrap();
        released.notified().await;
        axum::http::StatusCode::BAD_REQUEST
    };
    let upstream = net::serve(|_| axum::Router::new().fallback(hold)).await;
    let mut agent = Running::start(
        ":",
        &format!("[upstream.mock]\nurl = '{upstream}'\n{}", caller("a", "token = 'k'")),
    );
    let mut half = TcpStream::connect(&agent.origin[7..]).unwrap();
    half.write_all(b"POST /mcp HTTP/1.1\r\nhost:").unwrap();
    let trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let call = tokio::spawn(agent.ask("k").header("traceparent", trace).send());
    assert_eq!(told.recv().await.unwrap()["traceparent"], trace);

    agent.signal("TERM");
    let ready = async || net::http().get(format!("{}/readyz", agent.origin)).send().await;
    until(async || ready().await.ok().filter(|own| own.status() == 503)).await;
    release.notify_one();
    assert_eq!(call.await.unwrap().unwrap().status(), 200);
    // The half of a header would hold it for 75 seconds.
    let ended = until(async || agent.process.0.try_wait().unwrap());
    assert!(tokio::time::timeout(Duration::from_secs(40), ended).await.unwrap().success());
}

#[tokio::test]
async fn a_low_soft_limit_on_open_files_is_raised() {
    let agent = Running::start("ulimit -Sn 64", &caller("a", "token = 'k'"));
    assert_eq!(agent.statuses(["k"]).await, [200]);
    let _idle = Vec::from_iter((0..100).map(|_| TcpStream::connect(&agent.origin[7..]).unwrap()));
    assert_eq!(agent.ask("k").timeout(Duration::from_secs(40)).send().await.unwrap().status(), 200);
}
