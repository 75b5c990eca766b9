//! Where a request's mode comes from.

use std::sync::atomic::Ordering;

use adcp::prelude::*;
use serde_json::json;

use crate::seller::NEEDS_APPROVAL;
use crate::world::{Buyer, Recorder, World, buy, by_brand, by_id, code};

#[tokio::test]
async fn the_named_account_wins_over_the_home_one() {
    let world = World::new().await;
    let agent = world.server().spawn().await.unwrap();
    let buyer = Buyer::of(&agent, "live");
    buyer.products(None, "any").await;
    assert_eq!(world.traffic(), [1, 0, 0]);
    world.books.resolutions.store(0, Ordering::Relaxed);
    buyer.products(Some(by_brand(Mode::Mock)), "any").await;
    assert_eq!((world.traffic(), world.books.resolutions.load(Ordering::Relaxed)), ([0, 0, 1], 1));
    assert_eq!(
        code(&buyer.products(Some(json!({ "account_id": "unknown" })), "any").await),
        "ACCOUNT_NOT_FOUND"
    );
    assert_eq!(
        code(&Buyer::of(&agent, "stranger").products(None, "any").await),
        "ACCOUNT_NOT_FOUND"
    );
    assert_eq!(world.traffic(), [0, 0, 0]);
}

#[tokio::test]
async fn the_sandbox_flag_sets_no_mode() {
    let world = World::new().await;
    let agent = world.server().spawn().await.unwrap();
    let flagged = |mode, flag: bool| {
        let mut account = by_brand(mode);
        account["sandbox"] = flag.into();
        buy(account, 100.0)
    };
    let buyer = Buyer::of(&agent, "live");
    assert_eq!(
        code(&buyer.call("create_media_buy", flagged(Mode::Live, true)).await),
        "ACCOUNT_NOT_FOUND"
    );
    assert_eq!(buyer.call("create_media_buy", flagged(Mode::Mock, false)).await["sandbox"], true);
    assert_eq!(world.traffic(), [0, 0, 1]);
}

#[tokio::test]
async fn an_id_leads_to_the_account_that_made_it_and_is_found_in_no_other() {
    let world = World::new().await;
    let agent = world.server().spawn().await.unwrap();
    let buyer = Buyer::of(&agent, "live");
    let id =
        buyer.call("create_media_buy", buy(by_id(Mode::Mock), 100.0)).await["media_buy_id"].clone();
    let read = buyer.call("get_media_buys", json!({ "media_buy_ids": [id] })).await;
    assert_eq!(
        (&read["media_buys"][0]["media_buy_id"], &read["sandbox"]),
        (&id, &json!(true)),
        "{read}"
    );
    assert_eq!(world.traffic()[..2], [0, 0]);

    // A caller's mock accounts share their buys. Accounts with no overlay do not, even within a mode.
    let real = buyer.call("create_media_buy", buy(by_id(Mode::Live), 100.0)).await;
    assert_eq!(world.traffic(), [1, 0, 0]);
    let real = &real["media_buy_id"];
    for (id, other) in [
        (&id, by_id(Mode::Live)),
        (&id, by_id(Mode::Sandbox)),
        (real, by_id(Mode::Mock)),
        (real, by_brand(Mode::Live)),
    ] {
        let update = json!({ "idempotency_key": "an-update-0000001", "account": other, "media_buy_id": id, "paused": true });
        assert_eq!(code(&buyer.call("update_media_buy", update).await), "MEDIA_BUY_NOT_FOUND");
    }
    world.books.set("live", "acct-mock", "live");
    assert_eq!(
        code(&buyer.call("get_media_buys", json!({ "media_buy_ids": [id] })).await),
        "MEDIA_BUY_NOT_FOUND"
    );
    assert_eq!(world.traffic(), [0, 0, 0]);
}

#[tokio::test]
async fn an_id_that_two_modes_gave_out_needs_its_account_named() {
    let world = World::new().await;
    let (live, mock) = (
        Recorder::ad_server("order", &world.approving).await,
        Recorder::ad_server("order", &world.approving).await,
    );
    let server = world.bare().live(&live.url, Live::secret("a")).mock(&mock.url, Mock::secret("b"));
    let agent = server.spawn().await.unwrap();
    let buyer = Buyer::of(&agent, "live");
    for mode in [Mode::Live, Mode::Mock] {
        assert_eq!(
            buyer.call("create_media_buy", buy(by_id(mode), 100.0)).await["media_buy_id"],
            "order-0"
        );
    }
    let only_mock = buyer.call("create_media_buy", buy(by_id(Mode::Mock), 100.0)).await;
    live.take();
    for ids in [json!(["order-0"]), json!([only_mock["media_buy_id"], "order-0"])] {
        let read = buyer.call("get_media_buys", json!({ "media_buy_ids": ids })).await;
        assert_eq!(code(&read), "ACCOUNT_AMBIGUOUS");
    }
    let read = buyer
        .call(
            "get_media_buys",
            json!({ "media_buy_ids": ["order-0"], "account": by_id(Mode::Mock) }),
        )
        .await;
    assert_eq!((&read["sandbox"], live.take().len()), (&json!(true), 0));
}

#[tokio::test]
async fn tasks_and_keys_belong_to_one_mode() {
    let world = World::new().await;
    let agent = world.server().spawn().await.unwrap();
    let buyer = Buyer::of(&agent, "live");
    let request = buy(by_id(Mode::Mock), NEEDS_APPROVAL);
    let submitted = buyer.call("create_media_buy", request.clone()).await;
    assert_eq!(buyer.wait(&submitted).await["status"], "completed");
    let poll = async |id| {
        buyer.call("get_task_status", json!({ "task_id": id, "account": by_id(Mode::Live) })).await
    };
    assert_eq!(poll(submitted["task_id"].clone()).await, poll(json!("task_unknown")).await);
    assert_eq!(buyer.call("list_tasks", json!({})).await["tasks"], json!([]));
    assert_eq!(
        buyer.call("list_tasks", json!({ "account": by_id(Mode::Mock) })).await["tasks"][0]["task_id"],
        submitted["task_id"]
    );

    // Once the account is live, its mock answer is not replayed as if it were a real buy.
    assert_eq!(buyer.call("create_media_buy", request.clone()).await["replayed"], true);
    world.books.set("live", "acct-mock", "live");
    let again = buyer.call("create_media_buy", request).await;
    assert_eq!((again.get("replayed"), again.get("sandbox")), (None, None));
    assert_eq!(buyer.wait(&again).await["result"]["media_buy_id"], "live-0");
}

#[tokio::test]
async fn each_mock_tenant_has_its_own_upstream() {
    let world = World::new().await;
    let agent = world.server().spawn().await.unwrap();
    let mut tenants = Vec::new();
    for name in ["north", "south", "east"] {
        let upstream = Recorder::ad_server(name, &world.approving).await;
        world.books.set_own("live", name, "mock", (Mode::Mock, &upstream.url, name));
        tenants.push((name, upstream));
    }
    for (name, upstream) in &tenants {
        let bought = Buyer::of(&agent, "live")
            .call("create_media_buy", buy(json!({ "account_id": name }), 100.0))
            .await;
        assert_eq!(bought["media_buy_id"], format!("{name}-0"));
        assert_eq!(upstream.take()[0].header("authorization"), format!("Bearer {name}"));
    }
    assert_eq!(world.traffic(), [0, 0, 0]);
}

#[tokio::test]
async fn anonymous_callers_get_discovery_only_by_choice_and_through_the_resolver() {
    let world = World::new().await;
    let ask =
        json!({ "name": "get_products", "arguments": { "buying_mode": "brief", "brief": "any" } });
    let closed = world.server().spawn().await.unwrap();
    assert_eq!(Buyer::of(&closed, None).rpc("tools/call", ask.clone()).await.0, 401);
    assert_eq!(Buyer::of(&closed, "wrong").rpc("tools/list", json!({})).await.0, 401);

    let open = world.server().anonymous_discovery().spawn().await.unwrap();
    let buyer = Buyer::of(&open, None);
    assert_eq!(code(&buyer.products(None, "any").await), "ACCOUNT_NOT_FOUND");
    world.books.set("", "home", "sandbox");
    buyer.products(None, "any").await;
    assert_eq!(
        buyer.rpc("tools/call", json!({ "name": "create_media_buy", "arguments": {} })).await.0,
        401
    );
    assert_eq!(world.traffic(), [0, 1, 0]);
}
