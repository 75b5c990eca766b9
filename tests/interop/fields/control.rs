//! Shows that the sweep can fail, on a seller whose declarations are false.

use adcp::prelude::*;
use adcp_tests::{buyer, net};
use axum::Router;
use serde_json::{Value, json};

use crate::agent::{self, Agent};
use crate::recorder::Recorder;
use crate::sweep;

struct Careless;

#[adcp::platform]
impl Platform for Careless {
    async fn resolve(&self, who: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        Ok(Account::new(who.name(), Mode::Live, ()))
    }
}

#[adcp::platform]
impl Sales for Careless {
    async fn get_products(&self, _: GetProductsRequest, _: &Ctx<Self>) -> Reply<GetProducts> {
        let product = Product::from_value(&buyer::product("sports"))?;
        done(GetProductsResponse::new().products([product]).cache_scope("public"))
    }

    /// It sends the pacing, only echoes the impressions, drops the cap, and refuses a name too late.
    #[applies(pacing, daily_budget_cap, packages(impressions))]
    async fn create_media_buy(
        &self,
        req: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        cx.upstream().post::<Value>(["orders"], &json!({ "pacing": req.pacing })).await?;
        if req.name.is_some() {
            return Err(Error::new(ErrorCode::UnsupportedFeature, "no names").at("/name"));
        }
        let mut package = Package::new("line");
        package.impressions = req.packages.iter().flatten().find_map(|own| own.impressions);
        done(CreateMediaBuySuccess::new("order", DateTime::now(), 1, [package]))
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_field_that_is_declared_and_dropped_fails_the_sweep() {
    let upstream = net::serve(|_| Router::new().fallback(async || "{}")).await;
    let recorder = Recorder::start(&upstream).await;
    let folder = tempfile::tempdir().unwrap();
    let (file, store) = (folder.path().join("agent.toml"), folder.path().join("agent.db"));
    let config = format!(
        "store = 'sqlite:{}'\n[upstream.live]\nurl = '{}'\n{}",
        store.display(),
        recorder.url(),
        agent::callers("network")
    );
    std::fs::write(&file, config).unwrap();
    let config = Config::load(file).unwrap();
    let seller = Server::new(Careless, config.api_keys()).configure(&config).spawn().await.unwrap();
    let agent = Agent::new("control", seller.url(), &store, recorder);

    let only = "create_media_buy name pacing daily_budget_cap packages.impressions packages.pacing";
    let findings = sweep::run(&agent, Some(only)).await;
    let mut verdicts: Vec<_> =
        findings.iter().map(|own| (&*own.path, own.verdict.name())).collect();
    verdicts.sort_unstable();
    assert_eq!(
        verdicts,
        [
            ("daily_budget_cap", "ACCEPTED IN SILENCE"),
            ("name", "REFUSED AFTER A WRITE"),
            ("pacing", "upstream"),
            ("packages.impressions", "ACCEPTED IN SILENCE"),
            ("packages.pacing", "refused"),
        ]
    );
}
