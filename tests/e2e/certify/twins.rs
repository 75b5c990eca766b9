//! One caller with a sandbox account beside each live one.

use std::process::{Command, Stdio};

use adcp_tests::examples::Example;
use adcp_tests::net;
use adcp_tests::programs::{Process, binary, free_port};
use serde_json::{Value, json};

use crate::{certify, command};

/// An auction platform with a key of its own.
struct Upstream {
    mode: &'static str,
    url: String,
    _process: Process,
}

impl Upstream {
    fn start(mode: &'static str) -> Upstream {
        let (port, mut command) = (free_port(), Command::new(binary("adcp")));
        command.args([
            "mock-server",
            "sales-non-guaranteed",
            "--api-key",
            mode,
            "--port",
            &port.to_string(),
        ]);
        let _process = Process::listening(command.stdout(Stdio::null()), port);
        Upstream { mode, url: format!("http://127.0.0.1:{port}"), _process }
    }

    fn config(&self) -> String {
        format!("[upstream.{0}]\nurl = '{1}'\ntoken = '{0}'\n", self.mode, self.url)
    }

    async fn list(&self, kind: &str) -> Vec<Value> {
        let request = net::http().get(format!("{}/v1/{kind}", self.url)).bearer_auth(self.mode);
        let response = request.header("x-network-code", "net_acmeoutdoor").send().await.unwrap();
        response.json::<Value>().await.unwrap()[kind].as_array().unwrap().clone()
    }
}

struct World {
    live: Upstream,
    sandbox: Upstream,
    agent: Example,
}

fn world() -> World {
    let (live, sandbox) = (Upstream::start("live"), Upstream::start("sandbox"));
    let caller = |name| {
        format!("[[caller]]\nname = '{name}'\ntoken = '{name}-token'\ntenant = 'net_acmeoutdoor'\n")
    };
    let agent = Example::edited("non_guaranteed_seller", "", |shipped| {
        let head = shipped.split("[upstream.mock]").next().unwrap();
        let upstreams = live.config() + &sandbox.config();
        format!("{head}{upstreams}{}{}test_mode = 'sandbox'\n", caller("plain"), caller("twin"))
    });
    World { live, sandbox, agent }
}

fn account(sandbox: bool) -> Value {
    json!({ "brand": { "domain": "brand.example" }, "operator": "agency.example", "sandbox": sandbox })
}

fn order(sandbox: bool, brand: &str) -> Value {
    json!({
        "idempotency_key": format!("one-key-for-both-{brand}"), "account": account(sandbox), "brand": { "domain": brand },
        "start_time": "asap", "end_time": "2099-01-01T00:00:00Z",
        "packages": [{ "product_id": "acme_dooh_remnant_q2", "pricing_option_id": "cpm_fixed", "budget": 5000 }],
    })
}

impl World {
    async fn orders(&self) -> [usize; 2] {
        [self.live.list("orders").await.len(), self.sandbox.list("orders").await.len()]
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_flag_chooses_among_the_callers_own_accounts() {
    let world = world();
    let call = async |tool, request| world.agent.call("twin-token", tool, request).await;
    let test = call("create_media_buy", order(true, "brand.example")).await;
    assert_eq!((&test["sandbox"], world.orders().await), (&true.into(), [0, 1]), "{test}");
    let real = call("create_media_buy", order(false, "brand.example")).await;
    assert_eq!(
        (&real["sandbox"], &real["replayed"], world.orders().await),
        (&Value::Null, &Value::Null, [1, 1])
    );

    for (sandbox, own, other) in [(true, &test, &real), (false, &real, &test)] {
        let ids = [&own["media_buy_id"]];
        let mut request = json!({ "account": account(sandbox), "media_buy_ids": ids, "ext": { "adcp_rust": { "upstream_only": {} } } });
        let read = call("get_media_buys", request.clone()).await;
        let listed: Vec<_> =
            read["media_buys"].as_array().unwrap().iter().map(|row| &row["media_buy_id"]).collect();
        assert_eq!(listed, [&own["media_buy_id"]]);
        assert_eq!(read["ext"]["adcp_rust"]["upstream_only"].is_object(), sandbox, "{read}");
        request["media_buy_ids"][0] = other["media_buy_id"].clone();
        let crossed = call("get_media_buys", request).await;
        assert!(crossed["media_buys"][0].is_null(), "{crossed}");
    }
    let capabilities = call("get_adcp_capabilities", json!({})).await;
    assert!(
        capabilities["account"]["sandbox"] == true && capabilities["compliance_testing"].is_null()
    );

    let refused =
        world.agent.call("plain-token", "create_media_buy", order(true, "brand.example")).await;
    assert_eq!(
        (&refused["adcp_error"]["code"], world.orders().await),
        (&"ACCOUNT_NOT_FOUND".into(), [1, 1])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_production_address_is_certified_on_its_sandbox_account_alone() {
    let world = world();
    let live_account = account(false).to_string();
    for (token, flags) in [("plain-token", &[][..]), ("twin-token", &["--account", &live_account])]
    {
        let output = command(&world.agent.url(), token, flags).await;
        assert_eq!((output.status.code(), world.orders().await), (Some(1), [0, 0]));
        assert!(
            String::from_utf8_lossy(&output.stdout).contains("a live one is never certified"),
            "{output:?}"
        );
    }
    certify(&world.agent.url(), "twin-token", &[]).await.assert_proves(&["update canceled"]);
    assert_eq!(
        (world.live.list("orders").await.len(), world.live.list("creatives").await.len()),
        (0, 0)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_buys_brand_reaches_the_upstream_and_terms_that_would_not_are_refused() {
    let world = world();
    let mut request = order(false, "brand.example");
    request["packages"][0]["measurement_terms"] =
        json!({ "billing_measurement": { "vendor": { "domain": "counter.example" } } });
    let refused = world.agent.call("plain-token", "create_media_buy", request).await;
    assert_eq!(
        (&refused["adcp_error"]["code"], world.orders().await),
        (&"TERMS_REJECTED".into(), [0, 0])
    );

    let mut named = order(false, "other.example");
    named["name"] = "Spring".into();
    world.agent.call("plain-token", "create_media_buy", named).await;
    assert_eq!(world.live.list("orders").await[0]["name"], "other.example: Spring");

    let twice = json!({ "idempotency_key": "0123456789abcdef", "account": account(false), "brand": { "domain": "brand.example" } });
    let refused = world.agent.call("plain-token", "buy_products", twice).await;
    assert!(refused.to_string().contains("`account` has `brand` with `operator`"), "{refused}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_manifest_is_validated_against_a_kind_and_a_product() {
    let world = world();
    let validate = async |seconds: u32, targets: Value| {
        let video = json!({ "asset_type": "video", "url": "https://cdn.example/a.mp4", "width": 1920, "height": 1080, "duration_ms": seconds * 1000 });
        let manifest = json!({ "format_kind": "video_hosted", "assets": { "video_main": video } });
        let request =
            json!({ "account": account(false), "manifest": manifest, "targets": targets });
        world.agent.call("plain-token", "validate_input", request).await
    };
    let product = json!({ "kind": "product", "id": "acme_dooh_remnant_q2" });
    let targets = json!([{ "kind": "canonical", "id": "video_hosted" }, { "kind": "canonical", "id": "image" }, product]);
    let results = validate(7, targets).await["results"].take();
    let verdicts: Vec<_> = results
        .as_array()
        .unwrap()
        .iter()
        .map(|own| json!([own["result_kind"], own["violations"][0]["rule"]]))
        .collect();
    assert_eq!(
        json!(verdicts),
        json!([
            ["validated_pass", null],
            ["validated_fail", "format"],
            ["validated_fail", "duration_ms"]
        ])
    );
    assert_eq!(validate(15, json!([product])).await["results"][0]["result_kind"], "validated_pass");
    let unknown = validate(15, json!([product, { "kind": "product", "id": "other" }])).await;
    assert_eq!(
        [&unknown["adcp_error"]["code"], &unknown["adcp_error"]["field"]],
        ["PRODUCT_NOT_FOUND", "targets[1]"]
    );
}
