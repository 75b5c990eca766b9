//! Headless Chromium, through ChromeDriver.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use adcp_tests::net;
use adcp_tests::programs::{Process, free_port};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";

pub struct Browser {
    driver: Process,
    session: String,
    _profile: TempDir,
}

impl Browser {
    pub async fn open() -> Browser {
        let (port, profile) = (free_port(), tempfile::tempdir().unwrap());
        let mut command = Command::new("chromedriver");
        command.arg(format!("--port={port}")).stdout(Stdio::null()).process_group(0);
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --no-proxy-server";
        let mut flags = Vec::from_iter(flags.split(' ').map(str::to_owned));
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        flags.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1".into());
        // Chromium's sandbox refuses to start as root.
        flags
            .extend((profile.path().metadata().unwrap().uid() == 0).then(|| "--no-sandbox".into()));
        let session = format!("http://127.0.0.1:{port}/session");
        let mut own =
            Browser { driver: Process::listening(&mut command, port), session, _profile: profile };
        let wanted =
            json!({ "goog:chromeOptions": { "args": flags }, "timeouts": { "implicit": 60_000 } });
        let made = own.send("", json!({ "capabilities": { "alwaysMatch": wanted } })).await;
        own.session += &format!("/{}", made["sessionId"].as_str().unwrap());
        own
    }

    async fn send(&self, path: &str, body: Value) -> Value {
        let response =
            net::http().post(format!("{}{path}", self.session)).json(&body).send().await.unwrap();
        let (status, mut answer) = (response.status(), response.json::<Value>().await.unwrap());
        assert!(status.is_success(), "{path} {body}: {}", answer["value"]["message"]);
        answer["value"].take()
    }

    pub async fn go(&self, url: &str) {
        self.send("/url", json!({ "url": url })).await;
    }

    pub async fn resize(&self, width: u32, height: u32) {
        let screen =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.send(
            "/goog/cdp/execute",
            json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": screen }),
        )
        .await;
    }

    /// Waits for an element, and gives its path in the session.
    pub async fn find(&self, xpath: &str) -> String {
        let found = self.send("/element", json!({ "using": "xpath", "value": xpath })).await;
        format!(
            "/element/{}",
            found.as_object().unwrap().values().next().unwrap().as_str().unwrap()
        )
    }

    pub async fn click(&self, xpath: &str) {
        self.send(&format!("{}/click", self.find(xpath).await), json!({})).await;
    }

    /// Presses each key in turn, wherever the focus is.
    pub async fn press(&self, keys: &str) {
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key })));
        self.send("/actions", json!({ "actions": [{ "type": "key", "id": "keys", "actions": Vec::from_iter(strokes) }] })).await;
    }

    /// Presses Tab until the focus is on something that matches a CSS selector.
    pub async fn tab_to(&self, selector: &str) {
        for _ in 0..60 {
            if self.eval(&format!("document.activeElement.matches({selector:?})")).await == true {
                return;
            }
            self.press(TAB).await;
        }
        panic!("the keyboard does not reach {selector}");
    }

    pub async fn eval(&self, expression: &str) -> Value {
        self.send("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
            .await
    }
}

impl Drop for Browser {
    /// The browser is in its driver's process group.
    fn drop(&mut self) {
        let _ = Command::new("bash")
            .args(["-c", &format!("kill -KILL -- -{}", self.driver.0.id())])
            .status();
    }
}
