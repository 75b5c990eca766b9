//! The ways in which one mode's traffic has reached another's upstream in other SDKs.

use std::sync::atomic::Ordering;

use adcp::prelude::*;
use adcp::store::Store;
use axum::response::{IntoResponse, Redirect};
use serde_json::json;

use crate::seller::NEEDS_APPROVAL;
use crate::world::{Buyer, Recorder, World, buy, by_brand, by_id, code, refusal};

#[tokio::test]
async fn a_sandbox_buy_is_validated_and_never_reaches_production() {
    let world = World::new().await;
    let agent = world.server().spawn().await.unwrap();
    let buyer = Buyer::of(&agent, "live");
    for account in [by_id(Mode::Sandbox), by_brand(Mode::Sandbox)] {
        assert_eq!(
            code(&buyer.call("create_media_buy", buy(account.clone(), -5.0)).await),
            "INVALID_REQUEST"
        );
        assert_eq!(world.traffic(), [0, 0, 0]);
        let bought = buyer.call("create_media_buy", buy(account, 100.0)).await;
        assert_eq!(bought["sandbox"], true, "{bought}");
        assert!(bought["media_buy_id"].as_str().unwrap().starts_with("sandbox-"));
        assert_eq!(world.traffic(), [0, 1, 0]);
    }
    assert!(world.books.invoices.lock().is_empty());

    let bought = buyer.call("create_media_buy", buy(by_id(Mode::Live), 100.0)).await;
    assert_eq!(bought.get("sandbox"), None);
    assert_eq!(*world.books.invoices.lock(), ["live-0"]);
}

#[tokio::test]
async fn a_mode_without_an_upstream_never_falls_back() {
    let world = World::new().await;
    let agent = world
        .bare()
        .live(&world.upstream(Mode::Live).url, Live::secret("live-token"))
        .spawn()
        .await
        .unwrap();
    for caller in ["sandbox", "mock"] {
        assert_eq!(
            code(&Buyer::of(&agent, caller).products(None, "any").await),
            "CONFIGURATION_ERROR"
        );
    }
    assert_eq!(world.traffic(), [0, 0, 0]);
}

#[tokio::test]
async fn each_token_goes_only_to_its_own_upstream() {
    let world = World::new().await;
    let agent = world.server().spawn().await.unwrap();
    for mode in Mode::ALL {
        Buyer::of(&agent, mode.as_str()).products(None, "any").await;
        let seen = world.upstream(mode).take();
        assert_eq!(seen[0].header("authorization"), format!("Bearer {mode}-token"));
        assert_eq!(seen[0].header("signature"), "");
        assert_eq!(world.traffic(), [0, 0, 0]);
    }
}

#[tokio::test]
async fn the_live_token_cannot_be_given_to_a_test_upstream() {
    let world = World::new().await;
    let mock = &world.upstream(Mode::Mock).url;
    let why = refusal(world.server().mock(mock, Mock::secret("live-token"))).await;
    assert!(
        why.contains("upstream.mock has the secret of a live upstream")
            && !why.contains("live-token"),
        "{why}"
    );

    let agent = world.server().spawn().await.unwrap();
    for own in [(Mode::Mock, &**mock, "live-token"), (Mode::Live, mock, "another-live-token")] {
        world.books.set_own("mock", "home", "mock", own);
        assert_eq!(
            code(&Buyer::of(&agent, "mock").products(None, "any").await),
            "CONFIGURATION_ERROR"
        );
    }
    assert_eq!(world.traffic(), [0, 0, 0]);
}

#[tokio::test]
async fn a_misspelt_mode_is_an_error_and_an_absent_one_is_live() {
    let world = World::new().await;
    let agent = world.server().spawn().await.unwrap();
    for text in ["sandbx", "Mock", "test", " mock"] {
        world.books.set("mock", "home", text);
        assert_eq!(
            code(&Buyer::of(&agent, "mock").products(None, "any").await),
            "CONFIGURATION_ERROR"
        );
        let file = format!("[[caller]]\nname = 'a'\ntoken = 't'\ntenant = 'n'\nmode = '{text}'");
        assert!(file.parse::<Config>().err().unwrap().to_string().contains("line 5 (mode)"));
    }
    assert_eq!(world.traffic(), [0, 0, 0]);
    world.books.set("mock", "home", "");
    Buyer::of(&agent, "mock").products(None, "any").await;
    assert_eq!(world.traffic(), [1, 0, 0]);
}

#[tokio::test]
async fn no_path_leaves_the_base_url() {
    let world = World::new().await;
    let (live, mock) = (&world.upstream(Mode::Live).url, world.upstream(Mode::Mock));
    let agent = world
        .server()
        .mock(format!("{}/base", mock.url), Mock::secret("mock-token"))
        .spawn()
        .await
        .unwrap();
    let buyer = Buyer::of(&agent, "mock");
    for segment in [&format!("{live}/orders"), &live.replace("http:", ""), "a/b?c=d#e", "@other"] {
        buyer.products(None, segment).await;
        let target = &mock.take()[0].target;
        assert!(
            !target.strip_prefix("/base/products/").unwrap().contains(['/', '?', '#']),
            "{target}"
        );
    }
    for segment in ["..", ".", "%2e%2E", "../..", "a/../..", "..\\x", "..;x", ".\t."] {
        assert_eq!(code(&buyer.products(None, segment).await), "REFERENCE_NOT_FOUND", "{segment}");
    }
    assert_eq!(world.traffic(), [0, 0, 0]);
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let world = World::new().await;
    let live = world.upstream(Mode::Live).url.clone();
    let mock = Recorder::start(move |_| Redirect::temporary(&live).into_response()).await;
    let agent = world.server().mock(&mock.url, Mock::secret("mock-token")).spawn().await.unwrap();
    assert_eq!(code(&Buyer::of(&agent, "mock").products(None, "any").await), "CONFIGURATION_ERROR");
    assert_eq!((mock.take().len(), world.traffic()), (1, [0, 0, 0]));
}

#[tokio::test]
async fn a_test_upstream_cannot_be_at_the_live_origin() {
    let world = World::new().await;
    let live = &world.upstream(Mode::Live).url;
    for url in [live.clone(), format!("{live}/mock/"), live.replace("127.0.0.1", "LOCALHOST")] {
        let why =
            refusal(world.server().sandbox_on_live_host().mock(&url, Mock::secret("mock-token")))
                .await;
        assert!(why.contains("upstream.mock.url has the origin of a live upstream"), "{why}");
        assert!(
            refusal(world.server().sandbox(&url, Sandbox::secret("other")))
                .await
                .contains("upstream.sandbox.url")
        );
    }
    refusal(world.server().sandbox_on_live_host().sandbox(live, Sandbox::secret("live-token")))
        .await;
    refusal(world.server().sandbox_on_live_host().sandbox(live, Secret::none())).await;

    let agent = world
        .server()
        .sandbox_on_live_host()
        .sandbox(live, Sandbox::secret("other"))
        .spawn()
        .await
        .unwrap();
    world.books.set_own("mock", "home", "mock", (Mode::Mock, live, "tenant-token"));
    assert_eq!(code(&Buyer::of(&agent, "mock").products(None, "any").await), "CONFIGURATION_ERROR");
    assert_eq!(world.traffic(), [0, 0, 0]);
    Buyer::of(&agent, "sandbox").products(None, "any").await;
    assert_eq!(world.upstream(Mode::Live).take()[0].header("authorization"), "Bearer other");
}

#[tokio::test]
async fn a_job_stops_when_its_account_changes_mode() {
    let world = World::new().await;
    world.approving.store(false, Ordering::Relaxed);
    let agent = world.server().spawn().await.unwrap();
    let buyer = Buyer::of(&agent, "mock");
    let submitted = buyer.call("create_media_buy", buy(by_id(Mode::Mock), NEEDS_APPROVAL)).await;
    world.books.set("mock", "acct-mock", "live");
    let task = buyer.wait(&submitted).await;
    assert_eq!(
        (&task["status"], &task["error"]["code"]),
        (&json!("failed"), &json!("INVALID_STATE")),
        "{task}"
    );
    assert_eq!(world.traffic()[..2], [0, 0]);
    assert!(world.books.invoices.lock().is_empty());
}

#[tokio::test]
async fn a_job_keeps_its_mode_across_a_restart() {
    let (world, folder) = (World::new().await, tempfile::tempdir().unwrap());
    let start = async || {
        let store =
            Store::open(&format!("sqlite:{}/state.db", folder.path().display())).await.unwrap();
        world.server().store(store).spawn().await.unwrap()
    };
    world.approving.store(false, Ordering::Relaxed);
    let agent = start().await;
    let submitted = Buyer::of(&agent, "live")
        .call("create_media_buy", buy(by_id(Mode::Mock), NEEDS_APPROVAL))
        .await;
    agent.shutdown().await;

    world.approving.store(true, Ordering::Relaxed);
    let agent = start().await;
    let task = Buyer::of(&agent, "live").wait(&submitted).await;
    assert_eq!(
        (&task["result"]["media_buy_id"], &task["result"]["sandbox"]),
        (&json!("mock-0"), &json!(true)),
        "{task}"
    );
    assert_eq!(world.traffic()[..2], [0, 0]);
}
