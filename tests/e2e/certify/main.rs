//! `adcp certify` passes an agent that tells the truth, and names what one does not.

mod adapters;
mod examples;
mod foreign;
mod proxy;
mod soap;
mod twins;

use std::process::Output;

use adcp_tests::programs::binary;
use serde_json::Value;

/// What the command printed with `--json`.
struct Run {
    code: Option<i32>,
    json: Value,
}

async fn command(url: &str, token: &str, flags: &[&str]) -> Output {
    let mut command = tokio::process::Command::new(binary("adcp"));
    command.args(["certify", url, "--auth", token]).args(flags).output().await.unwrap()
}

async fn certify(url: &str, token: &str, flags: &[&str]) -> Run {
    let output = command(url, token, &[flags, &["--json"]].concat()).await;
    let errors = String::from_utf8_lossy(&output.stderr);
    let json =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("no report: {errors}"));
    Run { code: output.status.code(), json }
}

impl Run {
    /// Each field that `is_wanted`, as `TOOL FIELD` without the tool's `_media_buy`.
    fn named(&self, is_wanted: impl Fn(&Value) -> bool) -> Vec<String> {
        let name = |own: &Value| {
            let [tool, field] = ["tool", "field"].map(|key| own[key].as_str().unwrap());
            format!("{} {field}", tool.replace("_media_buy", ""))
        };
        self.json["fields"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|own| is_wanted(own))
            .map(name)
            .collect()
    }

    fn with(&self, verdict: &str) -> Vec<String> {
        self.named(|own| own["verdict"] == verdict)
    }

    #[track_caller]
    fn assert_proves(&self, fields: &[&str]) {
        let (all, proved) = (&self.json["fields"], self.with("proved"));
        assert_eq!(self.code, Some(0), "{all:#}\n{:#}", self.json["failures"]);
        assert!(fields.iter().all(|field| proved.iter().any(|own| own == field)), "{all:#}");
    }

    #[track_caller]
    fn assert_fails(&self, fields: &[&str]) {
        assert_eq!(self.with("failed"), fields, "{:#}", self.json["fields"]);
        assert_eq!((self.code, &self.json["certified"]), (Some(1), &false.into()));
    }
}
